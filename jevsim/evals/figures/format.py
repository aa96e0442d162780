"""How a measured figure and the outcome of its gate are stored, in every kind of result."""

from typing import Literal

import msgspec

from jevsim.core.errors import GATE_FAILED, INCOMPLETE

Outcome = Literal["passed", "failed", "incomplete"]
EXIT_CODES: dict[Outcome, int] = {"passed": 0, "failed": GATE_FAILED, "incomplete": INCOMPLETE}


class Section(msgspec.Struct, rename="camel"):
    """A part of a stored result."""


class Estimate(Section, omit_defaults=True):
    """A figure's value with its 95% interval, or the reason why it has none."""

    value: float | None
    low: float | None
    high: float | None
    total: int
    # The numerator, where the figure is an unweighted share of `total`.
    count: int | None = None
    reason: str | None = None


# By the keys in `table.py`.
Estimates = dict[str, Estimate]


class Gate(Section):
    """One figure, held to its limit."""

    name: str
    bound: Literal["least", "most"]
    limit: float
    value: float | None
    passed: bool
    reason: str | None = None
    # The figure's interval, where the gate holds that and not `value`.
    low: float | msgspec.UnsetType = msgspec.UNSET
    high: float | msgspec.UnsetType = msgspec.UNSET


class Verdict(Section):
    """The outcome of all of a command's gates."""

    outcome: Outcome
    gates: list[Gate]
    # Why no gate can pass, whatever its figure.
    obstacles: list[str]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]
