"""The list of one run's checks, with those that each cell and bin of its report counts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jevsim.evals.benchmark import answers, links, probabilities
from jevsim.evals.benchmark.answers_report import option_names
from jevsim.evals.benchmark.format import Level, Result
from jevsim.evals.benchmark.listing import list_checks
from jevsim.evals.benchmark.rows import ERROR, Rows, check_rows, respelt, sentence_rows
from jevsim.evals.cases.labels import Labels
from jevsim.evals.report.check_list import CheckList
from jevsim.evals.rubrics.checks import STATUSES
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.page_text import PageText
from jevsim.evals.stats.calibration import bin_of
from jevsim.evals.stats.intervals import Floats

# A selection's name, and the row of one of its checks.
_Member = tuple[str, int]


def list_run(
    run: StoredRun, labels: Labels, result: Result | None, text: PageText | None
) -> CheckList:
    """List a run's checks. `result` is its benchmark against these labels, if it has one."""
    labels = respelt(labels, run)
    rows = check_rows(run, labels)
    members = _by_rubric(rows) if result is None else _benchmarked(rows, labels, result)
    return list_checks([rows], labels, text, members)


def _by_rubric(rows: Rows) -> Iterator[_Member]:
    for row, check in enumerate(rows.checks):
        yield links.of_rubric(check.rubric_id, check.status), row


def _benchmarked(rows: Rows, labels: Labels, result: Result) -> Iterator[_Member]:
    # The rows' numbers ride in a column that is not needed here, to be kept through each `take`.
    rows = replace(rows, group=np.arange(len(rows)))
    for level in result.levels():
        if level.level == "case":
            yield from _of_level(rows, level)
        else:
            rubric_ids = {name.partition("#")[0] for _, name in labels if "#" in name}
            yield from _of_level(sentence_rows(rows, labels, rubric_ids), level)
    for rubric_id in result.answers:
        yield from _of_answers(rows, rubric_id, result)


def _of_level(rows: Rows, level: Level) -> Iterator[_Member]:
    """Yield the members of a level's confusion table and of its reliability chart."""
    sentences = level.level != "case"
    labelled = rows.take(rows.expected < ERROR)
    for label, status, row in zip(labelled.expected, labelled.status, labelled.group, strict=True):
        yield links.of_statuses(STATUSES[label], STATUSES[status], sentences=sentences), int(row)
    binned = probabilities.calibrated_rows(rows, level.calibration.excluded)
    for edges, row in zip(_bins(binned.fail_mass, probabilities.BINS), binned.group, strict=True):
        yield links.of_fail_chance(*edges, sentences=sentences), int(row)


def _of_answers(rows: Rows, rubric_id: str, result: Result) -> Iterator[_Member]:
    """Yield the members of one question's confusion table and of its reliability chart."""
    found = {
        row: answer
        for row, (check, label) in enumerate(zip(rows.checks, rows.labels, strict=True))
        if check.rubric_id == rubric_id and label and label.answer is not None
        if (answer := answers.sole_answer(check))
    }
    if not found:
        return
    picks = answers.read_picks(rows.take(np.array(list(found))), list(found.values()))
    names = option_names(result.answers[rubric_id])
    for row, *pair in zip(found, picks.target, picks.pick, strict=True):
        label, pick = (names.get(picks.options[place], picks.options[place]) for place in pair)
        yield links.of_picks(rubric_id, label, pick), row
    if not np.isnan(picks.confidence).any():
        for row, edges in zip(found, _bins(picks.confidence, answers.BINS), strict=True):
            yield links.of_pick_chance(rubric_id, *edges), row


def _bins(chances: Floats, count: int) -> list[tuple[float, float]]:
    """Return the edges of the bin that each probability falls in."""
    return [(place / count, (place + 1) / count) for place in bin_of(chances, count).tolist()]
