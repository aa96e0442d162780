"""What the importers of other judges' output have in common."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.wire.answers import Answer, InvalidAnswerError, validate
from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.evals.cases.labels import Label
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.run.format import CaseResult, DatasetInfo, ProviderInfo, RubricInfo, StoredRun
from jevsim.evals.run.summary import Tally

NO_RESULTS = "there are no results to import. Check that this is the right file."


@dataclass
class Imported:
    """Another judge's output as a run, with the labels that came with it."""

    run: StoredRun
    labels: list[Label] = field(default_factory=list)
    # What the user should know about how the source was read.
    notes: list[str] = field(default_factory=list)


def provenance(tool: str, path: Path) -> dict[str, Any]:
    """Describe the source by its name alone, so that a run is the same wherever it was imported."""
    return {"importedFrom": tool, "source": path.absolute().name}


def assemble(
    tool: str, path: Path, judge: str | None, rubrics: list[RubricInfo], cases: list[CaseResult]
) -> StoredRun:
    """Build an imported run, with its summary, from the results of its cases."""
    if not cases:
        raise InputError(NO_RESULTS, path)
    tally = Tally(simulated=judge == SIMULATED_MODEL)
    for case in cases:
        if case.request:
            case.request.simulated = case.request.model == SIMULATED_MODEL
        tally.add(case)
    model = ", ".join(sorted(tally.models)) or judge
    run = StoredRun(
        mode="imported",
        simulated=tally.simulated,
        provider=ProviderInfo(id=judge or model, model=model),
        provenance=provenance(tool, path),
        dataset=DatasetInfo(case_count=len({case.case_id for case in cases})),
        rubrics=rubrics,
        summary=tally.summary(),
        cases=cases,
    )
    drop_simulated_measurements(run)
    return run


def drop_simulated_measurements(run: StoredRun) -> None:
    """Remove a simulated run's times, tokens and cost, which other tools make up."""
    if not run.simulated:
        return
    run.cost = None
    if run.summary:
        run.summary.latency_ms = run.summary.usage = None
    for case in run.cases:
        if case.request:
            case.request.latency_ms = case.request.usage = None


def count_repeats_from_zero(cases: list[CaseResult]) -> None:
    """Renumber the repeats from 0. Some tools start at 1, and flip rates compare 0 and 1."""
    first = min((case.repeat for case in cases), default=0)
    for case in cases:
        case.repeat -= first


def answer_check(
    case_id: str, rubric_id: str, kind: str, options: tuple[str, ...], given: Any
) -> Check:
    """Make a check that keeps an answer, given as on the wire, and neither passes nor fails it."""
    if given is None:
        return error_check(case_id, rubric_id, "The judge gave no answer.")
    try:
        answer = validate(kind, options, msgspec.convert(given, Answer, strict=False))
    except (InvalidAnswerError, msgspec.ValidationError) as error:
        return error_check(case_id, rubric_id, f"Invalid answer: {error}.")
    return ungraded_check(case_id, rubric_id, answer)


def ungraded_check(case_id: str, rubric_id: str, answer: Answer) -> Check:
    return Check(
        case_id=case_id,
        rubric_id=rubric_id,
        status="skipped",
        outcome=answer.choice,
        question_keys=[rubric_id],
        answers={rubric_id: answer},
    )


def error_check(case_id: str, rubric_id: str, reason: str) -> Check:
    return Check(case_id=case_id, rubric_id=rubric_id, status="error", reason=reason)


def answer_label(case_id: str, rubric_id: str, kind: str, option: str) -> Label:
    """Make the label for an option: true or false for a noul, a score's level, or its name."""
    answer: bool | int | str = option
    if kind == "noul":
        answer = option == "true"
    elif kind == "score":
        answer = int(option)
    return Label(case_id, rubric_id, answer=answer, source="imported")
