"""Rubric files: what to check in each case."""

from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import msgspec

from jevsim.core.documents import Probability, StrictStruct
from jevsim.core.errors import InputError, line_of
from jevsim.core.text import clip
from jevsim.core.tolerance import reaches
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.records import read_records
from jevsim.evals.rubrics.checks import Severity, Thresholds

Evidence = Literal["policy", "context", "toolEvents", "messages"]


class ThresholdSetting(StrictStruct):
    """Thresholds as a user writes them, where either may be left out."""

    pass_: Probability | None = msgspec.field(default=None, name="pass")
    fail: Probability | None = None

    def over(self, base: Thresholds) -> Thresholds:
        """Fill in what is left out from `base`. Raises `ValueError` if the two overlap."""
        merged = Thresholds(
            base.pass_ if self.pass_ is None else self.pass_,
            base.fail if self.fail is None else self.fail,
        )
        if not reaches(merged.pass_ + merged.fail, 1):
            raise ValueError(
                f"the thresholds pass {merged.pass_} and fail {merged.fail} sum to less than 1, "
                "so one answer could both pass and fail. Raise one."
            )
        return merged


class Outcomes(StrictStruct):
    """A rubric's own descriptions of the answers that the judge chooses between."""

    acceptable: str | None = None
    unacceptable: str | None = None
    insufficient: str | None = None


class Applicability(StrictStruct):
    """The evidence that a rubric needs, and the metadata of the cases that it applies to."""

    requires: list[Evidence] = []
    only_when_metadata: dict[str, Any] = {}


class Rubric(StrictStruct, kw_only=True):
    """One entry of a rubric file."""

    id: str
    version: str | int | float | None = None
    kind: str
    description: str | None = None
    criterion: str | None = None
    severity: Severity = "major"
    required: bool = True
    thresholds: ThresholdSetting | None = None
    outcomes: Outcomes | None = None
    applicability: Applicability | None = None
    question: dict[str, Any] | None = None
    # Each kind checks its own.
    params: dict[str, Any] = {}

    def fingerprint(self) -> str:
        """Return a digest of what the rubric asks, to tell whether two runs asked the same."""
        # Thresholds and severity change no question, so runs that differ in them stay comparable.
        asked = (self.kind, self.criterion, self.outcomes, self.question, self.params)
        return sha256(msgspec.json.encode(asked)).hexdigest()[:16]


def read_rubrics(path: Source) -> list[tuple[int, Rubric]]:
    """Read JSON or YAML rubrics in file order, each with the line on which it starts."""
    if isinstance(path, Path) and path.suffix.lower() in (".yaml", ".yml"):
        # Imported here, so that a run with JSON rubrics does not load PyYAML.
        from jevsim.evals.rubrics.yaml_file import read_yaml_records

        rubrics = list(read_yaml_records(path, Rubric, "rubrics"))
    else:
        rubrics = list(read_records(path, Rubric))
    if not rubrics:
        raise InputError("it holds no rubrics. Write a list of them.", path)
    lines: dict[str, int] = {}
    for line, rubric in rubrics:
        if not rubric.id.strip() or "#" in rubric.id:
            raise InputError("a rubric's `id` must be some text without '#'.", path, line)
        if rubric.id in lines:
            raise InputError(
                f"the id {clip(rubric.id)!r} is also on {line_of(path, lines[rubric.id])}. "
                "Give each rubric its own id.",
                path,
                line,
            )
        lines[rubric.id] = line
    return rubrics
