"""The one join of a run with its labels, into numpy columns."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.benchmark.answers_scales import placed
from jevsim.evals.cases.labels import Labels
from jevsim.evals.rubrics.checks import STATUSES, Scores
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.groups import group_leaders
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Ints

K = TypeVar("K", bound=Hashable)
Objects = NDArray[np.object_]

PASS, FAIL, REVIEW, SKIPPED, ERROR = range(5)
# Beyond the statuses, `expected` is one of these: a label with only an `answer`, or no label.
ANSWER_ONLY, UNLABELLED = 5, 6
CODES: dict[str | None, int] = {None: ANSWER_ONLY} | {s: i for i, s in enumerate(STATUSES)}

# Labels that were picked by verdict may hold no check with some verdict.
UNSEEN_ABSTENTIONS, UNSEEN_DECISIONS = 1, 2

_NO_SCORES = Scores(np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Rows:
    """One row for each check of a run, or for each sentence."""

    run: StoredRun
    rubric_ids: list[str]
    # What labels call the rows: rubric ids, or `rubric#s3`.
    names: list[str]
    position: Ints  # In `run.cases`.
    case: Ints  # The same for all repeats of a case.
    group: Ints  # The same for all cases of a group.
    repeat: Ints
    rubric: Ints
    name: Ints
    status: Ints
    expected: Ints
    pass_mass: Floats  # NaN without scores.
    fail_mass: Floats
    checks: Objects
    items: Objects  # The check again, or its part.
    labels: Objects
    # These two are neutral until `selection.select` sets them.
    weight: Floats  # How many checks the row's label stands for.
    gap: Ints  # 0, or what the labels of the row's rubric have not seen.

    def __len__(self) -> int:
        return len(self.status)

    def take(self, which: Flags | Ints) -> Self:
        """Keep the rows that a mask or a list of places names."""
        if which.dtype == bool and which.all():
            return self
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {
            name: column[which] for name, column in columns.items() if type(column) is np.ndarray
        }
        return replace(self, **arrays)

    @cached_property
    def clusters(self) -> Clusters:
        """The rows in their independent units, a case or a group, with the labels' weights."""
        return Clusters(self.group, self.weight)

    @property
    def case_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.case)))

    @cached_property
    def unweighted(self) -> Clusters:
        return Clusters(self.group)

    @cached_property
    def units(self) -> Clusters:
        """The rows grouped by check. The repeats of a check share one label."""
        unit = np.unique(self.case * len(self.names) + self.name, return_inverse=True)[1]
        return Clusters(unit, self.weight)

    @cached_property
    def heads(self) -> Ints:
        """For each row, the row of its check's earliest repeat."""
        if not self.repeat.any():
            return np.arange(len(self))
        order = np.lexsort((self.repeat, self.units.ids))
        firsts: Ints = order[np.cumsum(self.units.sizes) - self.units.sizes]
        return firsts[self.units.ids]

    @property
    def is_head(self) -> Flags:
        return np.equal(self.heads, np.arange(len(self)))

    @property
    def applicable(self) -> Flags:
        """Which rows their rubric applies to. The others were skipped without a question."""
        applies: Flags = (self.status != SKIPPED) | ~np.isnan(self.fail_mass)
        for row in np.flatnonzero(~applies).tolist():
            check = self.checks[row]
            applies[row] = bool(check.answers) or check.score is not None
        return applies

    @property
    def fail_chance(self) -> Floats:
        """The fail mass, or what the status says where there is none."""
        by_status = np.array([0, 1, 0.5, 0, 0.5])[self.status]
        return np.where(np.isnan(self.fail_mass), by_status, self.fail_mass)

    @property
    def everything(self) -> Flags:
        return np.ones(len(self), dtype=bool)

    @property
    def failing(self) -> Flags:
        return np.equal(self.expected, FAIL)

    @cached_property
    def scored(self) -> Self:
        """The rows that are labelled pass or fail and that a threshold could decide."""
        decidable = (self.status <= REVIEW) & ~np.isnan(self.fail_mass)
        return self.take((self.expected <= FAIL) & decidable & (self.gap == 0))

    def key(self, row: int) -> tuple[str, str]:
        """Return the key of a row's label."""
        return self.run.cases[self.position[row]].case_id, self.names[self.name[row]]

    def describe(self, row: int) -> str:
        case_id, name = self.key(row)
        return f"case {clip(case_id)!r}, rubric {clip(name)!r}"


def check_rows(run: StoredRun, labels: Labels) -> Rows:
    """Make a row for each check of a run, with its label if it has one."""
    labels = placed(labels, run)
    by_case = list(map(attrgetter("checks"), run.cases))
    checks = objects(chain.from_iterable(by_case))
    position = np.repeat(np.arange(len(by_case)), _ints(map(len, by_case)))
    rubric_ids, rubric = numbered(list(map(attrgetter("rubric_id"), checks)))
    case_ids = objects(map(attrgetter("case_id"), run.cases))
    try:
        repeat = _ints(map(attrgetter("repeat"), run.cases))
    except OverflowError:
        raise InputError("a `repeat` in the run is too large. Number them from 0.") from None
    case = numbered(case_ids.tolist())[1] if repeat.any() else np.arange(len(by_case))
    group = case
    if leaders := group_leaders(run):
        group = numbered([leaders.get(case_id, case_id) for case_id in case_ids])[1]
    keys = zip(case_ids[position], objects(rubric_ids)[rubric], strict=True)
    rows = Rows(
        run=run,
        rubric_ids=rubric_ids,
        names=rubric_ids,
        position=position,
        case=case[position],
        group=group[position],
        repeat=repeat[position],
        rubric=rubric,
        name=rubric,
        checks=checks,
        **_joined(checks, keys, labels),
    )
    return _checked(rows)


def sentence_rows(checks: Rows, labels: Labels, rubric_ids: set[str]) -> Rows:
    """Make a row for each sentence or value in the checks of these rubrics."""
    wanted = np.array([rubric_id in rubric_ids for rubric_id in checks.rubric_ids], dtype=bool)
    checks = checks.take(wanted[checks.rubric])
    parts = [check.parts or () for check in checks.checks]
    rows = checks.take(np.repeat(np.arange(len(checks)), _ints(map(len, parts))))
    named = [
        f"{check.rubric_id}#{part.id}" for check in checks.checks for part in check.parts or ()
    ]
    case_ids = objects(map(attrgetter("case_id"), checks.run.cases))[rows.position]
    names, name = numbered(named)
    joined = _joined(objects(chain.from_iterable(parts)), zip(case_ids, named, strict=True), labels)
    return _checked(replace(rows, names=names, name=name, **joined))


def respelt(labels: Labels, run: StoredRun) -> Labels:
    """Mend the ids of labels that a spreadsheet saved as 12.0 for case 12.

    It returns `labels` itself if none is like that.
    """
    suspects = [key for key in labels if key[0].endswith(".0") and key[0][:-2].isdecimal()]
    ids = {case.case_id for case in run.cases} if suspects else set()
    moved = {}
    for case_id, name in suspects:
        whole = case_id.removesuffix(".0")
        if case_id not in ids and whole in ids and (whole, name) not in labels:
            moved[case_id, name] = whole, name
    return {moved.get(key, key): label for key, label in labels.items()} if moved else labels


def _joined(items: Objects, keys: Iterator[tuple[str, str]], labels: Labels) -> dict[str, Any]:
    """Make the columns that come from each check or part and its label."""
    found = list(map(labels.get, keys))
    scores = [item.scores or _NO_SCORES for item in items]
    return {
        "items": items,
        "labels": objects(found),
        "weight": np.ones(len(items)),
        "gap": np.zeros(len(items), dtype=np.intp),
        "status": _ints([CODES[item.status] for item in items]),
        "expected": _ints([CODES[label.expected] if label else UNLABELLED for label in found]),
        "pass_mass": np.fromiter(map(attrgetter("acceptable"), scores), float),
        "fail_mass": np.fromiter(map(attrgetter("unacceptable"), scores), float),
    }


def _checked(rows: Rows) -> Rows:
    """Refuse scores that are no probabilities, and a check that is judged twice."""
    # A side may be the sum of several rounded probabilities, and so a little over 1.
    low = np.minimum(rows.pass_mass, rows.fail_mass)
    high = np.maximum(rows.pass_mass, rows.fail_mass)
    invalid = (low < -1e-9) | (high > 1.05)
    if invalid.any():
        raise InputError(
            f"in the run, the scores of {rows.describe(int(invalid.argmax()))} are not "
            "probabilities. Write them from 0 to 1."
        )
    np.clip(rows.pass_mass, 0, 1, out=rows.pass_mass)
    np.clip(rows.fail_mass, 0, 1, out=rows.fail_mass)
    slots = rows.position * len(rows.names) + rows.name
    order = np.argsort(slots, kind="stable")
    twice = np.diff(slots[order]) == 0
    if twice.any():
        raise InputError(
            f"the run judges {rows.describe(int(order[twice.argmax()]))} twice. Keep one check."
        )
    return rows


def numbered(values: Sequence[K]) -> tuple[list[K], Ints]:
    """Return the distinct values in order of appearance, and each value's place among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), _ints(map(places.__getitem__, values))


def groups(numbers: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each distinct number, with the places at which it stands."""
    order = np.argsort(numbers, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        if len(places):
            yield int(numbers[places[0]]), places


def objects(values: Iterable[object]) -> Objects:
    return np.fromiter(values, dtype=object)


def _ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, dtype=np.intp)
