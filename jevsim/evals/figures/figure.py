"""What is declared about a figure. The declarations themselves are in `table.py`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Command = Literal["benchmark", "compare", "cascade", "run", "experiment"]


@dataclass(frozen=True)
class GateRule:
    """How a user sets a limit on a figure, and what it means to miss that limit."""

    # The argument in Python, such as `min_recall`. The flag and the config's key follow from it.
    setting: str
    # What messages and stored verdicts call the figure, in the middle of a sentence.
    name: str
    # "incomplete" where a miss shows that verdicts are lacking, and not that they are bad.
    if_missed: Literal["failed", "incomplete"] = "failed"
    # Whether the whole interval must be within the limit, and not only the estimate. Such a gate
    # fails only if the whole interval is beyond it. In between it can't tell, and is incomplete.
    holds_interval: bool = False
    # What that interval must be wholly beyond for the gate to fail, if that is not the limit.
    fails_beyond: float | None = None

    @property
    def bound(self) -> Literal["least", "most"]:
        return "least" if self.setting.startswith("min_") else "most"

    @property
    def flag(self) -> str:
        return "--" + self.setting.replace("_", "-")

    @property
    def config_key(self) -> str:
        first, *rest = self.setting.split("_")
        return first + "".join(map(str.capitalize, rest))


@dataclass(frozen=True, kw_only=True)
class Figure:
    """One thing that jevsim measures."""

    # Its name in the `estimates` of a stored result.
    key: str
    name: str
    # One sentence for a reader who knows no statistics.
    meaning: str
    # How it is computed, and over which checks.
    method: str
    # A share is shown as a percentage, and a difference of two shares in points.
    unit: Literal["share", "points", "decimal", "count"] = "share"
    # None where neither direction is good in itself.
    better: Literal["high", "low"] | None
    # When a page gives it a tile. Figures that few runs have take no room in the others.
    tile: Literal["always", "if measured", "never"] = "always"
    # Its heading in tables of slices, thresholds or runs. Without one it is left out of them.
    column: str | None = None
    gate: GateRule | None = None
    # The key of the figure that pages show in its place, wherever a result has that one.
    replaced_by: str | None = None


class FigureGroup:
    """The figures that a command measures on the same thing, in the order that they are shown."""

    def __init__(self, title: str, command: Command, place: str, *figures: Figure) -> None:
        """`place` tells a reader of the docs where these figures are in the command's file."""
        self.title = title
        self.command = command
        self.place = place
        self._figures = figures

    def __iter__(self) -> Iterator[Figure]:
        return iter(self._figures)

    def __getitem__(self, key: str) -> Figure:
        return {figure.key: figure for figure in self}[key]

    def columns(self) -> dict[str, Figure]:
        """Return the figures that tables show, by their headings."""
        return {figure.column: figure for figure in self if figure.column}
