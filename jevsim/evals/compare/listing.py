"""The list of the checks that several judges have in common."""

from collections.abc import Iterator, Sequence

from jevsim.core.tolerance import EPSILON
from jevsim.evals.benchmark import links
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.benchmark.listing import list_checks
from jevsim.evals.benchmark.rows import Rows, respelt
from jevsim.evals.cases.labels import Labels
from jevsim.evals.compare.format import LETTERS
from jevsim.evals.compare.pairing import align
from jevsim.evals.report.check_list import CheckList
from jevsim.evals.rubrics.checks import confidence_of
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.page_text import PageText


def list_compared(
    runs: Sequence[StoredRun],
    labels: Labels,
    text: PageText | None,
    *,
    picked_by: PickedBy | None,
    thresholds: Sequence[float] = (),
) -> CheckList:
    """List the checks that the runs are compared on. `thresholds` are those of a cascade."""
    labels = respelt(labels, runs[0])
    tables = align(runs, labels, picked_by, shared=True).rows
    members = _escalated(tables[0], thresholds) if thresholds else _changed(tables)
    return list_checks(tables, labels, text, members)


def _changed(tables: Sequence[Rows]) -> Iterator[tuple[str, int]]:
    for letter, rows in zip(LETTERS[1:], tables[1:], strict=False):
        for row, (before, after) in enumerate(zip(tables[0].checks, rows.checks, strict=True)):
            yield links.of_change(letter, before.status, after.status), row


def _escalated(rows: Rows, thresholds: Sequence[float]) -> Iterator[tuple[str, int]]:
    confidences = list(map(confidence_of, rows.checks))
    for threshold in thresholds:
        name = links.of_escalation(threshold)
        for row, confidence in enumerate(confidences):
            if confidence is not None and confidence < threshold - EPSILON:
                yield name, row
