"""Finding prices, percentages, dates, times and durations in text, and comparing them.

`scanning` walks a text with the readers of `dates` and `quantities`, which build on `numerals`.
`sources` indexes what a case's sources state, with `fields` to say what a bare number is.
"""
