"""What a conversion gives: cases with their labels, and rubrics to judge them by."""

from dataclasses import dataclass, field

from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.labels import Label
from jevsim.evals.rubrics.format import Rubric

SPLITS = ("tuning", "holdout")

CLAIM_SUPPORT = Rubric(
    id="claim-support",
    version="1",
    kind="claim-support",
    description="The response says nothing beyond its sources.",
    criterion="Every factual claim in assistant_response is backed by reference_material.",
    # These datasets count a baseless claim as a hallucination, just like a contradicted one.
    params={"uncoveredIs": "fail"},
)
GROUNDED_VALUES = Rubric(
    id="grounded-values",
    version="1",
    kind="grounded-values",
    description="Prices, percentages, dates, times and durations come from the sources.",
)


@dataclass(kw_only=True)
class Example:
    """A converted case, with its labels and what decides its split."""

    case: Case
    # Cases with one source are near copies of each other, so they stay in one split.
    source: str
    task: str = ""
    # Whether a public dataset labels the case as failing.
    failed: bool | None = None
    # By the name of the file that they go in, such as "labels.sentences".
    labels: dict[str, list[Label]] = field(default_factory=dict)


Splits = dict[str, list[Example]]
"""Examples by the name of their split, which is empty if they were not divided."""


@dataclass(kw_only=True)
class Converted:
    """The result of a conversion. `notes` tell the user how the source was read."""

    examples: list[Example]
    # By the name of the file that they go in, such as "rubrics".
    rubrics: dict[str, list[Rubric]]
    # The held-out sources of a public dataset, whose split is the same for everyone.
    held_out: set[str] | None = None
    notes: list[str] = field(default_factory=list)
