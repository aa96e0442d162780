"""The checks that the judge got wrong most confidently."""

import heapq

import numpy as np

from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.benchmark.format import Disagreement
from jevsim.evals.benchmark.rows import FAIL, Rows
from jevsim.evals.cases.labels import Labels
from jevsim.evals.rubrics.checks import STATUSES, Part
from jevsim.evals.stats.intervals import Flags, Floats

KEPT = 20


def worst(rows: Rows, wrong: Flags, probability: Floats) -> list[int]:
    """The surest of the wrong rows, one for each label, ties going by case id."""
    places = np.flatnonzero(wrong)
    sureness = np.nan_to_num(probability[places], nan=-1).round(9)
    enough = KEPT * int(rows.units.sizes.max(initial=1))
    if len(places) > enough:
        close = sureness >= np.partition(sureness, -enough)[-enough]
        places, sureness = places[close], sureness[close]
    ranks = zip(-sureness, map(rows.key, places.tolist()), rows.repeat[places], places, strict=True)
    by_label: dict[tuple[str, str], int] = {}
    for _, key, _, row in heapq.nsmallest(enough, ranks):
        by_label.setdefault(key, int(row))
    return list(by_label.values())[:KEPT]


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
    wrong = (rows.expected <= FAIL) & (rows.status <= FAIL) & (rows.expected != rows.status)
    probability = np.where(rows.status == FAIL, rows.fail_mass, rows.pass_mass)
    found = []
    for row in worst(rows, wrong, probability):
        expected, status = STATUSES[rows.expected[row]], STATUSES[rows.status[row]]
        found.append(disagreement(rows, row, expected, status, probability[row]))
        found[-1].parts = _failing_parts(rows, row, labels)
    return found


def _failing_parts(rows: Rows, row: int, labels: Labels) -> list[Part]:
    if isinstance(item := rows.items[row], Part):
        return [item]
    case_id, rubric_id = rows.key(row)

    def fails(part: Part) -> bool:
        label = labels.get((case_id, f"{rubric_id}#{part.id}"))
        return "fail" in (part.status, label and label.expected)

    return list(filter(fails, item.parts or ()))
