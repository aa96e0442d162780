"""Cascades: one judge for every check, and a second for those that the first is unsure of."""

from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from jevsim.evals.benchmark.format import read_versioned
from jevsim.evals.compare.format import ComparedRun, from_version_1
from jevsim.evals.figures.format import Estimates, Section

SCHEMA_VERSION = 2

Advice = Literal["cascade", "first", "second", "unknown"]


class CascadePoint(Section, kw_only=True):
    """The cascade at one threshold or, where that is null, one judge alone."""

    threshold: float | None
    # Of all the checks.
    escalated: float
    # Of the labelled ones. To abstain on a pass or a fail is not to be right.
    accuracy_on_all: float | None
    usd_per_thousand: float | None
    mean_ms: float | None
    # Of the one-sided test that it beats the first judge alone, allowing for the others tried.
    p_value: float
    # Whether any lead over the first judge comes only from passing more checks.
    owed_to_passing: bool | UnsetType = UNSET
    estimates: Estimates


class Stage(ComparedRun):
    """A run, with what it takes to ask its judge again."""

    # As `--judge` takes it. Null for a run that was imported or simulated.
    judge: str | None
    pricing: dict[str, Any] | None
    # Set if the run was recalibrated.
    recalibration: dict[str, Any] | None = None


class Cascade(Section, kw_only=True):
    """The whole file that `jevsim cascade` writes."""

    schema_version: int = SCHEMA_VERSION
    first: Stage
    second: Stage
    simulated: bool
    problems: list[str]
    notes: list[str]
    compared: int
    # The loss of accuracy that counts as none.
    margin: float
    advice: Advice
    reason: str
    # The threshold that is advised, and the one that a run uses, which the user may have set.
    recommended: float | None
    threshold: float | None
    first_alone: CascadePoint
    second_alone: CascadePoint
    curve: list[CascadePoint]


def read_cascade(path: Path) -> Cascade:
    return read_versioned(path, Cascade, "cascade", "curve", SCHEMA_VERSION, {1: from_version_1})
