"""Suites that were written for vcrpy: serving their marker, and adopting their cassettes.

`fixtures.py` takes the place of the other plugin's fixtures. `block.py` is a marked test's block,
which applies the `filters.py` and `serializers.py` among the suite's `options.py`, and shows the
test a `view.py` of its traffic. While a suite is adopted, `players.py` asks the old cassettes, and
`adopting.py` keeps what they say.
"""
