"""Several runs of the same cases, check beside check, and which of them each run got right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.text import plural
from jevsim.core.wire.answers import pick_of
from jevsim.evals.benchmark import cautions, gates
from jevsim.evals.benchmark.answers import read_picks, sole_answer
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.benchmark.rows import (
    ERROR,
    FAIL,
    REVIEW,
    SKIPPED,
    UNLABELLED,
    Rows,
    check_rows,
    groups,
    objects,
    respelt,
)
from jevsim.evals.benchmark.selection import select
from jevsim.evals.cases.labels import Labels
from jevsim.evals.compare.format import LETTERS
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.run.format import StoredRun, mixed_models
from jevsim.evals.stats.intervals import Flags, Floats, Ints

MIXED = "one run is simulated and the other is not"


class Aligned(NamedTuple):
    """Each run's rows for the checks that all hold, in the first's order and with its weights."""

    rows: list[Rows]
    # Why the runs can't be compared in full.
    problems: list[str]
    # Those of the problems that bend the figures, where the others only leave checks out.
    obstacles: list[str]
    notes: list[str]
    # Whether the labels may have been picked by verdict or by class, and nobody has said which.
    fits_both_readings: bool


class Marks(NamedTuple):
    """One run's checks against their labels."""

    # Where there is a label to hold the check to.
    known: Flags
    right: Flags
    # Where there is a likelier side or pick to hold to the label, and where that is wrong. No
    # threshold has a say in these.
    leans: Flags
    errs: Flags
    # The pick's probability where an `answer` label decides, and otherwise NaN.
    pick_chance: Floats

    def take(self, places: Ints) -> "Marks":
        return Marks._make(column[places] for column in self)


def align(
    runs: Sequence[StoredRun],
    labels: Labels | None,
    picked_by: PickedBy | None = None,
    *,
    shared: bool = False,
) -> Aligned:
    """Line up the checks that all the runs hold, and weigh their labels.

    With `shared`, a check that some run lacks is worth a note and no more.
    """
    if len(runs) > len(LETTERS):
        raise InputError(f"there are {len(runs)} runs. Compare at most {len(LETTERS)} at once.")
    labels = labels and respelt(labels, runs[0])
    tables, absent = _common([check_rows(run, labels or {}) for run in runs])
    fingerprints = [
        objects(case.fingerprint or "" for case in rows.run.cases)[rows.position] for rows in tables
    ]
    edited = np.zeros(len(tables[0]), dtype=bool)
    for place, old in enumerate(fingerprints):
        for new in fingerprints[:place]:
            edited |= (old != new) & (old != "") & (new != "")
    errors = np.any([rows.status == ERROR for rows in tables], axis=0)
    problems = _counted(
        (int(edited.sum()), "check", "of cases whose content changed"),
        (int(errors.sum()), "check", f"with an error in {' or '.join(LETTERS[: len(runs)])}"),
    )
    notes = [f"left out {gap}" for gap in absent] if shared else []
    fitted = zip(LETTERS, map(cautions.fitted_to_itself, runs), strict=False)
    notes += [f"in {letter}, {note}" for letter, note in fitted if note]
    if not len(tables[0]):
        problems.append("the runs share no check")
    elif absent and not shared:
        absent[-1] += "; add --shared to compare only the checks in common"
    obstacles = [MIXED] if len({run.simulated for run in runs}) > 1 else []
    obstacles += dict.fromkeys(filter(None, map(mixed_models, runs)))
    tables = [rows.take(~edited & ~errors) for rows in tables]
    either = False
    if labels and len(tables[0]):
        # Labels that went by a judge's verdict are taken to have gone by the first's.
        selection = select(tables[0], labels, picked_by)
        tables = [selection.rows, *map(selection.applied_to, tables[1:])]
        warnings = selection.warnings + cautions.queue_warnings(labels)
        warnings += cautions.unseen_labels(
            [rows.take(rows.expected != UNLABELLED) for rows in tables if rows.run.simulated]
        )
        notes += [warning.removesuffix(".") for warning in warnings]
        obstacles += selection.obstacles
        either = any(pool.basis == "either" for pool in selection.pools)
    if not shared:
        problems = absent + problems
    return Aligned(tables, problems + obstacles, obstacles, notes, either)


def mark(tables: Sequence[Rows]) -> list[Marks]:
    """Mark each run's checks against the labels.

    A question that only some of the runs answer counts against the others. A check that no run
    judged, and that its label doesn't say to pass or fail, is to no judge's credit.
    """
    marks = list(map(marks_of, tables))
    known = np.any([each.known for each in marks], axis=0)
    known &= np.any([rows.applicable for rows in tables], axis=0) | (tables[0].expected <= FAIL)
    if not known.any():
        raise InputError(
            f"no label matches a check of {'both' if len(tables) == 2 else 'all the'} runs, such "
            f"as {tables[0].describe(0)}. Check that these are the labels of the runs' dataset."
        )
    return [each._replace(known=known) for each in marks]


def verdict_of(check: Check) -> str:
    """Return what can flip in a check: its status, or the pick of a question with no pass rule.

    Such a question is always skipped.
    """
    if check.status == "skipped" and check.scores is None and (answer := sole_answer(check)):
        return pick_of(answer)[0]
    return check.status


def _common(tables: list[Rows]) -> tuple[list[Rows], list[str]]:
    """Keep the checks that all the runs hold, and say what each run lacks."""
    places = [{key: row for row, key in enumerate(_keys(rows))} for rows in tables]
    partners = [np.array([own.get(key, -1) for key in places[0]], dtype=np.intp) for own in places]
    counts = []
    for letter, rows, partner in zip(LETTERS[1:], tables[1:], partners[1:], strict=False):
        both = int(np.count_nonzero(partner >= 0))
        counts.append((len(partner) - both, "check", f"of A missing from {letter}"))
        counts.append((len(rows) - both, "check", f"of {letter} missing from A"))
    for letter, rows in zip(LETTERS, tables, strict=False):
        counts.append(
            (gates.absent_cases(rows.run), "case", f"of its dataset missing from {letter}")
        )
    kept = np.min(partners, axis=0) >= 0
    common = [rows.take(partner[kept]) for rows, partner in zip(tables, partners, strict=True)]
    return common, _counted(*counts)


def _counted(*counts: tuple[int, str, str]) -> list[str]:
    return [f"{plural(count, noun)} {what}" for count, noun, what in counts if count]


def _keys(rows: Rows) -> list[tuple[str, int, str]]:
    return [(c.case_id, c.repeat, check.rubric_id) for c in rows.run.cases for check in c.checks]


def marks_of(rows: Rows) -> Marks:
    """Mark one run's checks, by their `expected` labels or else by their `answer` labels."""
    known = rows.expected < ERROR
    right = known & (rows.status == rows.expected)
    right |= np.isin(rows.expected, (REVIEW, SKIPPED)) & np.isin(rows.status, (REVIEW, SKIPPED))
    scored = ~np.isnan(rows.fail_mass)
    leans = (rows.expected <= FAIL) & (scored | (rows.status <= FAIL))
    to_fail = np.where(scored, rows.fail_mass >= rows.pass_mass, rows.status == FAIL)
    errs = leans & (to_fail != rows.failing)
    chance = np.full(len(rows), np.nan)
    answers = {
        row: answer
        for row in np.flatnonzero(~known).tolist()
        if rows.expected[row] != UNLABELLED and (answer := sole_answer(rows.checks[row]))
    }
    answered = np.array(list(answers), dtype=np.intp)
    for _, among in groups(rows.rubric[answered]):
        places = answered[among]
        picks = read_picks(rows.take(places), [answers[row] for row in places])
        known[places] = leans[places] = True
        right[places] = picks.pick == picks.target
        chance[places] = picks.confidence
        errs[places] = ~right[places]
    return Marks(known, right, leans, errs, chance)
