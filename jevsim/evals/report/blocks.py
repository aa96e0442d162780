"""What a report is made of. Every string is plain text, which each renderer escapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jevsim.evals.report.check_list import CheckList

Tone = Literal["plain", "quiet", "strong", "warning", "good", "bad"]
Mark = Literal["judge", "label", "removed", "added"]


class Heading(NamedTuple):
    text: str


class Text(NamedTuple):
    text: str
    tone: Tone = "plain"


class Code(NamedTuple):
    text: str


class Cell(NamedTuple):
    """One cell of a table, with what a page may draw in it."""

    text: str
    # In smaller type, or in brackets. It may break into lines after a semicolon.
    note: str = ""
    # The lines that stand for both where a terminal has no room for them.
    narrow: Sequence[str] = ()
    # A share from 0 to 1 with the ends of its interval, to be drawn beneath the text.
    bar: tuple[float, float, float] | None = None
    tone: Tone = "plain"
    # How strongly the tone fills the cell, from 0 to 1.
    shade: float = 0
    # The name of the checks that it counts. A page that lists them links to them.
    selection: str = ""
    # The place of the judge that it names. A page shows that judge's name and colour instead.
    judge: int | None = None

    def __str__(self) -> str:
        return f"{self.text} ({self.note})" if self.note else self.text


class Grid(NamedTuple):
    """A table. Its first `left` columns are text, and the others figures.

    A page shows a "folded" table on a click, and each row of "tiles" as a headline figure.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    look: Literal["open", "folded", "tiles"] = "open"
    left: int = 1
    # The name of each column or tile that a page explains, and its meaning in a sentence.
    meanings: Sequence[tuple[str, str]] = ()

    def is_wide(self) -> bool:
        """Tell whether it may be too wide for a phone."""
        cells = [cell for row in self.cells() for cell in row[1:]]
        if any(cell.note for cell in cells):
            return len(self.header) > 2
        is_terse = all(len(text) < 9 for text in (*self.header, *(cell.text for cell in cells)))
        return len(self.header) > (5 if is_terse else 3)

    def cells(self) -> list[list[Cell]]:
        """Return the rows, with each plain string made a cell."""
        return [[Cell(x) if isinstance(x, str) else x for x in row] for row in self.rows]


class Series(NamedTuple):
    """One line, or set of points or bars, in a chart.

    `ranges` are intervals, drawn as a band round a line or as whiskers through points.
    """

    name: str
    xs: Sequence[float]
    ys: Sequence[float | None]
    ranges: Sequence[tuple[float | None, float | None]] = ()
    style: Literal["line", "points", "bars", "reference"] = "line"
    # For each point, the name of the checks that it stands for.
    selections: Sequence[str] = ()
    # The place of the judge whose colour it has. Beside such series, any other is in plain ink.
    judge: int | None = None


class Guide(NamedTuple):
    """A named line across a chart, at a value of one axis."""

    name: str
    axis: Literal["x", "y"]
    value: float


class Axis(NamedTuple):
    """One axis of a chart. Without `limits` it fits the data, and a y axis starts at 0."""

    name: str
    percent: bool = False
    limits: tuple[float, float] | None = None
    ticks: Sequence[float] = ()
    log: bool = False
    # Whether ticks may fall between whole numbers.
    fractions: bool = False


class Chart(NamedTuple):
    """A chart. Only HTML draws it, so a table in the same report gives the figures that matter."""

    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    guides: Sequence[Guide] = ()


class Span(NamedTuple):
    """A piece of a response. `mark` says who fails it, or that only one of two texts has it."""

    text: str
    mark: Mark | None = None


class Quote(NamedTuple):
    """One check that is worth reading."""

    case: str
    rubric: str
    # Each is a status, and the words that show it.
    verdicts: list[tuple[str, str]]
    spans: list[Span]
    remarks: list[tuple[str, str]]


class Quotes(NamedTuple):
    """A titled list of checks that are worth reading."""

    title: str
    findings: list[Quote]

    def first(self) -> list[Quote]:
        """Return the checks that are shown without a click, in every format."""
        return self.findings[:5]

    def legend(self) -> list[Span]:
        """Return a sample of each kind of mark that the checks have."""
        marks = {span.mark for finding in self.findings for span in finding.spans}
        both = (Span("the judge fails this", "judge"), Span("only the labels fail this", "label"))
        return [span for span in both if span.mark in marks]


class Side(NamedTuple):
    """One of two texts that stand side by side."""

    name: str
    # Each is a status, and the words that show it.
    verdicts: list[tuple[str, str]]
    spans: list[Span]


class Contrast(NamedTuple):
    """Two texts for one case, with the words in which they differ marked."""

    case: str
    # What both texts answer.
    context: str
    sides: tuple[Side, Side]

    def without_text(self) -> "Contrast":
        first, second = (side._replace(spans=[]) for side in self.sides)
        return Contrast(self.case, "", (first, second))


class Contrasts(NamedTuple):
    """A titled list of pairs of texts, each pair side by side."""

    title: str
    pairs: list[Contrast]

    def first(self) -> list[Contrast]:
        """Return the pairs that are shown without a click, in every format."""
        return self.pairs[:5]


ReportBlock = Heading | Text | Code | Grid | Chart | Quotes | Contrasts


@dataclass(kw_only=True)
class ReportContent:
    """What a report says, in the form that each renderer draws."""

    kind: str
    title: str
    simulated: bool = False
    facts: dict[str, str] = field(default_factory=dict)
    # The names of the judges that it compares. The first facts describe them, in this order.
    judges: list[str] = field(default_factory=list)
    # What was found or what to choose, in a sentence or two.
    verdict: str = ""
    # The few figures that a page shows under the verdict. The blocks hold them too.
    headline: Grid | None = None
    # Makes the list of checks, which takes long and is for an HTML file alone.
    checks: Callable[[], CheckList] | None = None
    # The gist, in a few sentences that a newcomer understands.
    lead: list[str] = field(default_factory=list)
    blocks: list[ReportBlock]
    # These two must be seen, so they come first on a page and last on a terminal.
    alerts: list[Text] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def cautions(self) -> list[Text]:
        """Return the warnings and then the alerts."""
        warnings = (Text(f"Warning: {warning}", "warning") for warning in self.warnings)
        return [*warnings, *self.alerts]

    def top(self) -> list[Text]:
        """Return the text that opens a page: the verdict, the cautions and then the gist."""
        verdict = [Text(self.verdict, "strong")] if self.verdict else []
        gist = [Text(" ".join(self.lead))] if self.lead else []
        return [*verdict, *self.cautions(), *gist]
