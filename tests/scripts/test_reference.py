"""docs/reference.md, which is written from the code."""

from scripts.reference import PAGE, render


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == render(), "Run `python -m scripts.reference`."
