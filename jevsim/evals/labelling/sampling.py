"""Filling a queue with the checks to label, and saying how many more an aim would take."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.build import benchmark
from jevsim.evals.benchmark.format import Certificate
from jevsim.evals.benchmark.rows import ERROR
from jevsim.evals.cases.chances import Choosing, checked_inclusion
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.labels import UnlabelledQueueError, read_labels
from jevsim.evals.labelling.queues import LabelQueue, editing_queue, new_row
from jevsim.evals.labelling.rounds import (
    CheckId,
    ForeignQueueError,
    LabelForecast,
    Round,
    candidates,
    draw_round,
    forecast,
)
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.texts import Texts


@dataclass(frozen=True, kw_only=True)
class QueueRound:
    """What `Run.sample` did. The first three count the queue's rows."""

    added: int
    total: int
    blank: int
    # How many of the run's checks could have been chosen.
    candidates: int
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class MoreLabels:
    """What `Run.more_labels` found."""

    # By rubric, if a margin was given.
    failure_rate: dict[str, LabelForecast]
    # If a target accuracy was given, and there are labels.
    certified: Certificate | None
    # With no certified threshold: about how many labels in all would give one.
    for_threshold: int | None
    labelled: int
    candidates: int
    warnings: list[str]


def add_round(
    run: StoredRun, path: Path, size: int, *, seed: int, only: Sequence[str], texts: Texts
) -> QueueRound:
    pools = candidates(run, only)
    with editing_queue(path) as queue:
        queued = _queued(queue)
        try:
            drawn = draw_round(pools, queued, size, seed)
        except ForeignQueueError as error:
            raise InputError(
                f"its rows for {clip(str(error))!r} do not fit this run: they are from another, or "
                "some were deleted or lost their `inclusion`. Give the run that they came from, or "
                "start a new queue.",
                path,
            ) from None
        cases, rubrics = texts.find(run, drawn.added) if drawn.added else ({}, {})
        rounds = _rounds(queue, drawn)
        for index, row in enumerate(queue.rows):
            if chance := drawn.inclusion.get(key := (row["caseId"], row["rubricId"])):
                queue.update(index, {"inclusion": chance, **rounds.get(key, {})})
        for key in drawn.added:
            case, rubric = cases.get(key[0]), rubrics.get(key[1])
            cells = new_row(*key, drawn.inclusion[key], case=case, rubric=rubric)
            queue.add(cells | rounds.get(key, {}), run=texts.run_path)
    warnings = []
    if len(drawn.added) < size:
        warnings.append(
            f"only {plural(len(drawn.added), 'check')} could be added, as the queue now has all."
        )
    if drawn.added and not (cases and rubrics):
        what, flag = ("rubrics", "--rubrics") if cases else ("cases", "--dataset")
        remedy = "name them in the next round" if queued else "delete it and run this again"
        warnings.append(
            f"the run's {what} were not found, so the queue lacks their text. To have it, {remedy} "
            f"with {flag}."
        )
    errors = sum(int((rows.status == ERROR).sum()) for rows in pools.values())
    if drawn.added and errors:
        warnings.append(
            f"{errors:,} of the {plural(drawn.candidates, 'check')} ended in an error, so the "
            "judge could not help to choose among them, and no gate passes while a labelled one "
            "has an error. Before you label, mend the run and draw a new queue from it."
        )
    if drawn.added and run.simulated:
        warnings.append(
            "the run is simulated, so its doubts say nothing about these cases. The queue is "
            "still a fair sample, but one drawn from a real judge's run saves more labels."
        )
    return QueueRound(
        added=len(drawn.added),
        total=len(queue.rows),
        blank=sum(not row.keys() & {"expected", "answer"} for row in queue.rows),
        candidates=drawn.candidates,
        warnings=warnings,
    )


def _rounds(queue: LabelQueue, drawn: Round) -> dict[CheckId, dict[str, str]]:
    """The `drawn` cells, for the rubrics that need them."""
    known = {
        (row["caseId"], row["rubricId"]): Choosing.read(row.get("drawn")) for row in queue.rows
    }
    cells = {}
    for name in {name for _, name in drawn.before}:
        before = {key: chance for key, chance in drawn.before.items() if key[1] == name}
        # Chances below 1 have all grown by the same factors, so any one row's past gives all.
        past = next(([c / before[k] for c in d.earlier] for k in before if (d := known.get(k))), [])
        if past or any(drawn.inclusion[key] == 1 for key in before):
            for key, chance in before.items():
                first = 1 if key in known else len(past) + 2
                number = old.round if (old := known.get(key)) else first
                cells[key] = {"drawn": str(Choosing(number, [chance * x for x in (*past, 1)]))}
    return cells


def _queued(queue: LabelQueue) -> dict[CheckId, float | None]:
    queued: dict[CheckId, float | None] = {}
    for line, row in zip(queue.lines, queue.rows, strict=True):
        key, cell = (row["caseId"], row["rubricId"]), row.get("inclusion")
        queued[key] = checked_inclusion(cell, queue.path, line) if cell else queued.get(key)
    return queued


def more_labels(
    run: StoredRun,
    source: Source | None,
    *,
    margin: float | None,
    target_accuracy: float | None,
    only: Sequence[str],
) -> MoreLabels:
    pools, measured = candidates(run, only), None
    with suppress(UnlabelledQueueError):
        if source is not None:
            labels = read_labels(source)
            measured = benchmark(run, labels, labels_path="", target_accuracy=target_accuracy)
    population = measured.result.population if measured else {}
    certified, for_threshold = measured.result.automation.certified if measured else None, None
    if measured and certified and certified.labels_needed:
        # That counts only the labels on the curve, and a queue brings others too.
        on_curve = measured.result.automation.sample / measured.result.sample_count
        for_threshold = math.ceil(certified.labels_needed / on_curve)
    return MoreLabels(
        failure_rate={
            name: forecast(len(rows), population.get(name), margin)
            for name, rows in pools.items()
            if margin
        },
        certified=certified,
        for_threshold=for_threshold,
        labelled=sum(found.label_count for found in population.values()),
        candidates=sum(map(len, pools.values())),
        warnings=measured.warnings if measured else [],
    )
