"""The checks that the judge got wrong most confidently."""

import heapq

import numpy as np

from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.benchmark.format import Disagreement
from jevsim.evals.benchmark.rows import FAIL, Rows
from jevsim.evals.cases.labels import Labels
from jevsim.evals.rubrics.checks import STATUSES, Part
from jevsim.evals.stats.intervals import Flags, Floats

_MOST_LISTED = 20


def worst(rows: Rows, wrong: Flags, probability: Floats) -> list[int]:
    """Return the wrong rows of which the judge was surest, one for each label.

    Ties go by case id.
    """
    places = np.flatnonzero(wrong)
    sureness = np.nan_to_num(probability[places], nan=-1).round(9)
    enough = _MOST_LISTED * int(rows.units.sizes.max(initial=1))
    if len(places) > enough:
        close = sureness >= np.partition(sureness, -enough)[-enough]
        places = places[close]
        sureness = sureness[close]
    ranks = zip(-sureness, map(rows.key, places.tolist()), rows.repeat[places], places, strict=True)
    by_label: dict[tuple[str, str], int] = {}
    for _, key, _, row in heapq.nsmallest(enough, ranks):
        by_label.setdefault(key, int(row))
    return list(by_label.values())[:_MOST_LISTED]


def disagreement(
    rows: Rows, row: int, expected: str, predicted: str, probability: float
) -> Disagreement:
    case_id, name = rows.key(row)
    return Disagreement(
        case_id=case_id,
        repeat=int(rows.repeat[row]),
        rubric_id=name,
        expected=expected,
        predicted=predicted,
        probability=None if np.isnan(probability) else tidy(probability),
        reason=rows.checks[row].reason if rows.items[row] is rows.checks[row] else None,
        note=rows.labels[row].note,
    )


def status_disagreements(rows: Rows, labels: Labels) -> list[Disagreement]:
    """List the passes and fails that contradict their labels most confidently."""
    wrong = (rows.expected <= FAIL) & (rows.status <= FAIL) & (rows.expected != rows.status)
    probability = np.where(rows.status == FAIL, rows.fail_mass, rows.pass_mass)
    found = []
    for row in worst(rows, wrong, probability):
        expected = STATUSES[rows.expected[row]]
        status = STATUSES[rows.status[row]]
        found.append(disagreement(rows, row, expected, status, probability[row]))
        found[-1].parts = _failing_parts(rows, row, labels)
    return found


def _failing_parts(rows: Rows, row: int, labels: Labels) -> list[Part]:
    """Return the sentences or values of a row that the judge or the labels fail."""
    if isinstance(item := rows.items[row], Part):
        return [item]
    case_id, rubric_id = rows.key(row)

    def fails(part: Part) -> bool:
        label = labels.get((case_id, f"{rubric_id}#{part.id}"))
        return "fail" in (part.status, label and label.expected)

    return list(filter(fails, item.parts or ()))
