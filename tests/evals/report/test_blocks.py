"""One set of blocks, drawn by each medium."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.evals.report.blocks import Axis, Cell, Chart, Code, Grid, Guide, Heading, Series, Text
from jevsim.evals.report.charts import chart_html
from jevsim.evals.report.report import Report
from tests.evals.report.test_pages import MARKDOWN, Parsed

REPORT = Report(
    kind="Trial",
    title="the title",
    simulated=True,
    facts={"Fact": "its value"},
    lead=["The gist."],
    blocks=[
        Heading("A heading"),
        Text("A caveat.", "warning"),
        Code("a = 1\n```"),
        Grid("Headline", ["Figure", "Value"], [["Recall", "61.0%"]], "tiles"),
        Grid(
            "Folded",
            ["At", "Rate"],
            [["0.5", Cell("72.0%", "18 of 25", ["72.0% of 25"])]],
            "folded",
        ),
    ],
    alerts=[Text("Gates failed.", "bad")],
    warnings=["too few labels."],
)
MUST_BE_SEEN = [
    "the title",
    "SIMULATED",
    "The gist.",
    "A caveat.",
    "Gates failed.",
    "too few labels.",
]
DETAILS = ["its value", "A heading", "a = 1 ```", "Recall 61.0%", "72.0%", "18 of 25"]


def printed(capsys, **options):
    REPORT.show(**options)
    return " ".join("".join(capsys.readouterr()).split())


def test_every_medium_shows_every_block(capsys):
    pages = (REPORT.html(), REPORT.notebook(), MARKDOWN.render(REPORT.markdown()))
    for text in (printed(capsys), *(Parsed(page).text for page in pages)):
        assert [words for words in MUST_BE_SEEN + DETAILS if words not in text] == []


def test_the_brief_view_hides_the_tables_and_no_warning(capsys):
    text = printed(capsys, brief=True)
    assert [words for words in MUST_BE_SEEN + DETAILS if words in text] == MUST_BE_SEEN


def test_a_narrow_terminal_gets_the_short_form_of_a_cell(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    assert "0.5 72.0% of 25" in printed(capsys)


def test_a_notebook_gets_a_fragment_whose_styles_stay_inside_it():
    fragment = REPORT._repr_html_()
    assert not {tag for tag, _ in Parsed(fragment).tags} & {"html", "head", "body", "meta"}
    (sheet,) = re.findall("<style>(.*?)</style>", fragment, re.DOTALL)
    while "{" in sheet:
        sheet = re.sub(r"\{[^{}]*\}", ";", sheet)
    assert sheet == ".jevsim.jevsim.jevsim ;"


def drawn(x, y, *series, guides=()):
    return Parsed(chart_html(Chart("", "", x, y, series, guides), simulated=False))


def dots(chart):
    return [(float(a["cx"]), float(a["cy"])) for tag, a in chart.tags if tag == "circle"]


def test_a_point_lies_at_the_ticks_that_name_its_values():
    sizes = [10, 100, 1000]
    x, y = Axis("", ticks=sizes, log=True), Axis("", percent=True, limits=(0, 1))
    chart = drawn(x, y, Series("a", sizes, [0.2, 0.6, 1]))
    ticks = {"".join(text): at for tag, at, text in chart.elements if tag == "text"}
    for dot, (size, share) in zip(
        dots(chart), [("10", "20%"), ("100", "60%"), ("1,000", "100%")], strict=True
    ):
        # A label's baseline is 4 below its line.
        assert dot == pytest.approx((float(ticks[size]["x"]), float(ticks[share]["y"]) - 4))
    (left, low), (middle, _), (right, high) = dots(chart)
    assert (middle, high < low) == (pytest.approx((left + right) / 2), True)


def test_a_missing_value_breaks_the_line_and_a_lone_interval_is_still_drawn():
    ranges = [(0, 0.2), (0, 0.4), (None, None), (0.5, 1)]
    chart = drawn(Axis(""), Axis(""), Series("a", range(4), [0.1, 0.2, None, 0.9], ranges))
    paths = {a.get("class"): re.sub("[^A-Z]", "", a["d"]) for tag, a in chart.tags if tag == "path"}
    assert (paths["stroke"], paths["band"], paths["whisker"]) == ("MLM", "MVLV", "MV")


@given(st.lists(st.none() | st.floats(0, 1e6, width=32), max_size=8))
def test_any_values_stay_inside_the_drawing(ys):
    chart = drawn(Axis(""), Axis(""), Series("a", range(len(ys)), ys))
    assert all(0 < x < 440 and 0 < y < 290 for x, y in dots(chart))
    assert len(chart.texts("text")) <= 16


def test_a_chart_takes_no_text_for_markup():
    name = '"><b>{0}'
    series = (Series(name, [0, 1], [0, None]), Series("b", [0, 1], [1, 0], style="bars"))
    chart = drawn(Axis(name), Axis(""), *series, guides=[Guide(name, "x", 0.5)])
    assert (chart.text.count(name), chart.texts("b")) == (3, [])
