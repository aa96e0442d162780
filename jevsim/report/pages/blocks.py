"""What a page is made of. Every string is plain text, which the renderers escape."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Tone = Literal["plain", "quiet", "strong", "warning", "good", "bad"]
Colour = Literal["first", "second", "muted"]
Mark = Literal["judge", "label"]


class Text(NamedTuple):
    text: str
    tone: Tone = "plain"


class Code(NamedTuple):
    text: str


class Tile(NamedTuple):
    name: str
    value: str
    interval: str
    basis: str


class Tiles(NamedTuple):
    """The headline figures."""

    tiles: list[Tile]


class Cell(NamedTuple):
    text: str
    # In smaller type. It may break into lines after a semicolon.
    note: str = ""
    # A share from 0 to 1 with the ends of its interval, to be drawn beneath the text.
    bar: tuple[float, float, float] | None = None
    tone: Tone = "plain"
    # How strongly the tone fills the cell, from 0 to 1.
    shade: float = 0


class Table(NamedTuple):
    """The first column names the rows. A `folded` table is shown on a click."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False


class Series(NamedTuple):
    name: str
    xs: Sequence[float]
    ys: Sequence[float | None]
    ranges: Sequence[tuple[float | None, float | None]] = ()
    colour: Colour = "first"
    style: Literal["line", "points", "bars", "reference"] = "line"


class Guide(NamedTuple):
    """A named line across a chart, at a value of one axis."""

    name: str
    axis: Literal["x", "y"]
    value: float


class Axis(NamedTuple):
    name: str
    percent: bool = False
    limits: tuple[float, float | None] | None = None
    ticks: Sequence[float] = ()
    log: bool = False


class Chart(NamedTuple):
    """Markdown has no charts, so tables on the same page give the figures that matter."""

    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    guides: Sequence[Guide] = ()


class Charts(NamedTuple):
    """Side by side, where there is room."""

    charts: Sequence[Chart]


class Span(NamedTuple):
    """A piece of a response. `mark` says who fails it."""

    text: str
    mark: Mark | None = None


MARK_LEGEND = (Span("the judge fails this", "judge"), Span("only the labels fail this", "label"))


class Finding(NamedTuple):
    """One check that is worth reading."""

    case: str
    rubric: str
    # Each is a status, and the words that show it.
    verdicts: list[tuple[str, str]]
    spans: list[Span]
    remarks: list[tuple[str, str]]


class Findings(NamedTuple):
    title: str
    findings: list[Finding]


Block = Text | Code | Tiles | Table | Charts | Findings


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


@dataclass(kw_only=True)
class Page:
    kind: str
    title: str
    simulated: bool
    facts: dict[str, str]
    alerts: list[Text] = field(default_factory=list)
    sections: list[Section]
