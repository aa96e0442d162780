"""Filling a queue with the checks to label, and saying how many more an aim would take."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.build import benchmark
from jevsim.evals.benchmark.format import Certificate
from jevsim.evals.benchmark.rows import ERROR
from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.chances import Draw, checked_inclusion
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.labels import FINGERPRINT, UnlabelledQueueError
from jevsim.evals.cases.matching import StaleLabelsError
from jevsim.evals.labelling.questions import asked_question
from jevsim.evals.labelling.queues import LabelQueue, editing_queue, new_row
from jevsim.evals.labelling.rounds import (
    LabelForecast,
    QueueMismatchError,
    Round,
    candidates,
    draw_round,
    forecast,
)
from jevsim.evals.rubrics.checks import CheckId
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.labels import labels_of
from jevsim.evals.run.sources import RunSources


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
    run: StoredRun, path: Path, size: int, *, seed: int, only: Sequence[str], texts: RunSources
) -> QueueRound:
    """Draw `size` more of the run's checks, and add them to the queue at `path`."""
    pools = candidates(run, only)
    judged = {case.case_id: case.fingerprint for case in run.cases if case.fingerprint}
    with editing_queue(path) as queue:
        _refuse_other_texts(queue, judged)
        queued = _queued(queue)
        try:
            drawn = draw_round(pools, queued, size, seed)
        except QueueMismatchError as error:
            raise InputError(
                f"its rows for {clip(str(error))!r} do not fit this run: they are from another, or "
                "some were deleted or lost their `inclusion`. Give the run that they came from, or "
                "start a new queue.",
                path,
            ) from None
        cases: dict[str, Case] = {}
        rubrics: dict[str, Rubric] = {}
        if drawn.added:
            cases, rubrics = texts.find(run, drawn.added)
        rounds = _drawn_cells(queue, drawn)
        for index, row in enumerate(queue.rows):
            key = (row["caseId"], row["rubricId"])
            if chance := drawn.inclusion.get(key):
                queue.update(index, {"inclusion": chance, **rounds.get(key, {})})
        questions = {
            name: question
            for name in sorted({name for _, name in drawn.added})
            if (question := asked_question(pools[name], rubrics.get(name)))
        }
        for key in drawn.added:
            case_id, rubric_id = key
            case = cases.get(case_id)
            rubric = rubrics.get(rubric_id)
            cells = new_row(*key, drawn.inclusion[key], case=case, rubric=rubric)
            if case_id in judged:
                cells["fingerprint"] = judged[case_id]
            if rubric_id in questions:
                cells.update(questions[rubric_id].cells())
            queue.add(cells | rounds.get(key, {}), run=texts.run_path)
    warnings = [
        f"the run knows only those classes of {clip(name)!r} that the judge picked. Type any other "
        "under `answer` in a spreadsheet, or add it to `answerOptions` to have it on the page."
        for name, question in questions.items()
        if not question.complete
    ]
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


def _refuse_other_texts(queue: LabelQueue, judged: Mapping[str, str]) -> None:
    """Refuse to go on with a queue whose rows, labelled or not, show texts that have changed."""
    for row in queue.rows:
        shown = row.get("fingerprint", "")
        if FINGERPRINT.fullmatch(shown) and judged.get(row["caseId"], shown) != shown:
            raise StaleLabelsError(
                f"{queue.path}: it is stale, as the text of case {clip(row['caseId'])!r} has "
                "changed since it was drawn. Start a new queue for this run."
            )


def _drawn_cells(queue: LabelQueue, drawn: Round) -> dict[CheckId, dict[str, str]]:
    """Return the `drawn` cells, which keep each row's round and its chances in earlier rounds.

    A rubric needs them once a later round has made one of its checks certain to be chosen.
    """
    known = {(row["caseId"], row["rubricId"]): Draw.read(row.get("drawn")) for row in queue.rows}
    cells = {}
    for name in {name for _, name in drawn.before}:
        before = {key: chance for key, chance in drawn.before.items() if key[1] == name}
        # Chances below 1 have all grown by the same factors, so any one row's past gives all.
        past_factors = []
        for key, chance in before.items():
            if stored := known.get(key):
                past_factors = [earlier / chance for earlier in stored.earlier]
                break
        if not past_factors and all(drawn.inclusion[key] != 1 for key in before):
            continue
        for key, chance in before.items():
            if stored := known.get(key):
                number = stored.round
            elif key in known:
                number = 1
            else:
                number = len(past_factors) + 2
            chances = [chance * factor for factor in (*past_factors, 1)]
            cells[key] = {"drawn": str(Draw(number, chances))}
    return cells


def _queued(queue: LabelQueue) -> dict[CheckId, float | None]:
    """Return each queued check's `inclusion`, or None where the cell is empty."""
    queued: dict[CheckId, float | None] = {}
    for line, row in zip(queue.lines, queue.rows, strict=True):
        key = (row["caseId"], row["rubricId"])
        cell = row.get("inclusion")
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
    """Estimate how many labels in all would reach a margin, a certified threshold or both."""
    pools = candidates(run, only)
    measured = None
    with suppress(UnlabelledQueueError):
        if source is not None:
            labels = labels_of(source, run).labels
            measured = benchmark(run, labels, labels_path="", target_accuracy=target_accuracy)
    population = measured.result.population if measured else {}
    certified = measured.result.automation.certified if measured else None
    for_threshold = None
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
