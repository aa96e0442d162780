"""Pairing two versions' checks by case and rubric, and accounting for those that have no pair."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural, suggest
from jevsim.evals.benchmark.gates import absent_cases, repeats_of
from jevsim.evals.benchmark.rows import ERROR, REVIEW, Rows, check_rows, groups, numbered
from jevsim.evals.cases.cases import Case
from jevsim.evals.compare.versions.sameness import have_same_input, input_of, refuse_unless_versions
from jevsim.evals.rubrics.checks import CheckId
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.run.format import StoredRun, mixed_models
from jevsim.evals.run.groups import EqualInputs, group_leaders
from jevsim.evals.run.sources import RunSources
from jevsim.evals.stats.intervals import Flags, Floats, Ints

NOT_FOUND = "Name both runs' datasets, A's first, with --dataset twice"


class Version(NamedTuple):
    """One run, with its cases and rubrics by id. Either is empty if it was not found."""

    run: StoredRun
    cases: dict[str, Case]
    rubrics: dict[str, Rubric]


def find_version(run: StoredRun, sources: RunSources) -> Version:
    checks = [(case.case_id, check.rubric_id) for case in run.cases for check in case.checks]
    return Version(run, *sources.find(run, checks))


@dataclass(frozen=True, eq=False)
class RubricPairs:
    """One rubric's checks in both versions, in the order of their cases' ids.

    Arrays of outputs are shaped (2, pairs), with A first.
    """

    rubric_id: str
    case_ids: list[str]
    rows: tuple[Rows, Rows]
    # The same for all the cases of a group.
    groups: Ints

    @cached_property
    def fingerprints(self) -> list[list[str]]:
        return [
            [rows.run.cases[place].fingerprint or "" for place in rows.position.tolist()]
            for rows in self.rows
        ]

    @cached_property
    def changed(self) -> Flags:
        return np.array([old != new for old, new in zip(*self.fingerprints, strict=True)])

    @cached_property
    def status(self) -> Ints:
        return np.array([rows.status for rows in self.rows])

    @cached_property
    def fail_chance(self) -> Floats:
        return np.array([rows.fail_chance for rows in self.rows])

    @property
    def has_verdicts(self) -> bool:
        """Whether the rubric passes and fails anything, as one with no pass rule does not."""
        return bool((self.status <= REVIEW).any())

    @cached_property
    def digest(self) -> str:
        """Name the changed pairs, in a way that does not tell which version is which."""
        lines = [
            f"{self.case_ids[place]} {sorted(own[place] for own in self.fingerprints)}"
            for place in np.flatnonzero(self.changed).tolist()
        ]
        return hashlib.sha256(repr(lines).encode()).hexdigest()[:12]


@dataclass
class Pairing:
    """Each rubric's pairs, and what kept other checks from having one."""

    rubrics: list[RubricPairs] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def pair_versions(a: Version, b: Version, only: Sequence[str], *, shared: bool) -> Pairing:
    """Pair the checks that both runs hold for the same input, under the rubrics in `only` or all.

    Whatever is left out is a problem. With `shared`, an input that only one run has is a note.
    """
    refuse_unless_versions(a.run, b.run)
    tables = [_first_repeats(version.run) for version in (a, b)]
    known = list(dict.fromkeys(name for rows in tables for name in rows.rubric_ids))
    for name in only:
        if name not in known:
            raise InputError(f"the runs have no rubric {clip(name)!r}. {suggest(name, known)}")
    in_a, in_b = (_places(rows, only) for rows in tables)
    common = sorted(in_a.keys() & in_b.keys())
    moved = _with_other_input(a, b)
    errors = [_errors(rows, own) for rows, own in zip(tables, (in_a, in_b), strict=True)]

    pairing = Pairing()
    gaps = [
        _some_cases(in_a.keys() - in_b.keys(), "with checks in A that B lacks"),
        _some_cases(in_b.keys() - in_a.keys(), "with checks in B that A lacks"),
        _some_cases({key for key in common if key[0] in moved}, "whose input changed"),
    ]
    for letter, version, own in zip("AB", (a, b), errors, strict=True):
        if absent := absent_cases(version.run):
            gaps.append(f"{plural(absent, 'case')} of its dataset missing from {letter}")
        if own:
            pairing.problems.append(
                f"the figures leave out {_some_cases(own, f'with an error in {letter}')}"
            )
        if mixed := mixed_models(version.run):
            pairing.problems.append(f"in {letter}, {mixed}")
        if repeats_of(version.run) > 1:
            pairing.notes.append(f"of each case's repeats in {letter}, only the first counts")
    pairing.problems += _under_other_ids(a, b)
    for gap in filter(None, gaps):
        if shared:
            pairing.notes.append(f"the figures leave out {gap}")
        else:
            pairing.problems.append(f"the figures leave out {gap}; add --shared to allow that")

    failed = errors[0] | errors[1]
    kept = [key for key in common if key[0] not in moved and key not in failed]
    old, new = (
        rows.take(np.array([own[key] for key in kept], dtype=np.intp))
        for rows, own in zip(tables, (in_a, in_b), strict=True)
    )
    group = _groups([case_id for case_id, _ in kept], a, b)
    applies = old.applicable | new.applicable
    for rubric, places in groups(old.rubric):
        if len(own_places := places[applies[places]]):
            case_ids = [kept[place][0] for place in own_places.tolist()]
            both = old.take(own_places), new.take(own_places)
            pairing.rubrics.append(
                RubricPairs(old.rubric_ids[rubric], case_ids, both, group[own_places])
            )
    if not pairing.rubrics:
        pairing.problems.append("the runs share no check that was judged")
    if any(pairs.changed.any() for pairs in pairing.rubrics) and not (a.cases and b.cases):
        pairing.problems.append(
            f"the cases of {'B' if a.cases else 'A'} were not found as they were judged, so the "
            f"two runs are not known to have the same inputs. {NOT_FOUND}"
        )
    return pairing


def _first_repeats(run: StoredRun) -> Rows:
    rows = check_rows(run, {})
    return rows.take(rows.is_head)


def _places(rows: Rows, only: Sequence[str]) -> dict[CheckId, int]:
    keys = map(rows.key, range(len(rows)))
    return {key: row for row, key in enumerate(keys) if not only or key[1] in only}


def _errors(rows: Rows, places: dict[CheckId, int]) -> set[CheckId]:
    """Return the checks that ended in an error, and the cases that did before any check."""
    errors = {key for key, row in places.items() if rows.status[row] == ERROR}
    return errors | {(c.case_id, "") for c in rows.run.cases if c.error and not c.checks}


def _with_other_input(a: Version, b: Version) -> set[str]:
    shared = a.cases.keys() & b.cases.keys()
    return {name for name in shared if not have_same_input(a.cases[name], b.cases[name])}


def _under_other_ids(a: Version, b: Version) -> list[str]:
    """Object to cases that may have no partner only because their id changed with their output.

    Leaving those out would leave just the outputs that stayed the same.
    """
    in_a, in_b = ({case.case_id for case in version.run.cases} for version in (a, b))
    only_a, only_b = in_a - in_b, in_b - in_a
    if only_a <= a.cases.keys() and only_b <= b.cases.keys():
        inputs = {msgspec.json.encode(input_of(a.cases[name])) for name in only_a}
        only_b = {name for name in only_b if msgspec.json.encode(input_of(b.cases[name])) in inputs}
    if not (only_a and only_b):
        return []
    return [
        f"{plural(len(only_b), 'case')} of B, such as {clip(min(only_b), 40)!r}, may be in A under "
        "another id. Give each input one id, or each test case one `name`, in both versions"
    ]


def _some_cases(checks: set[CheckId], what: str) -> str | None:
    """Count the cases of these checks and name the first, or return None if there is none."""
    case_ids = sorted({case_id for case_id, _ in checks})
    if not case_ids:
        return None
    named = ", ".join(repr(clip(case_id, 40)) for case_id in case_ids[:3])
    return f"{plural(len(case_ids), 'case')} {what} ({named}{', ...' if case_ids[3:] else ''})"


def _groups(case_ids: list[str], *versions: Version) -> Ints:
    """Number the groups of these cases. Two cases are of one group if either run has them so."""
    parents: dict[str, str] = {}

    def root(case_id: str) -> str:
        while (parent := parents.get(case_id, case_id)) != case_id:
            parents[case_id] = parents.get(parent, parent)
            case_id = parents[case_id]
        return case_id

    for run, cases, _ in versions:
        # The first release's runs do not say which cases have equal inputs, but their datasets do.
        inputs = EqualInputs()
        firsts = {case_id: inputs.earlier(case) for case_id, case in cases.items()}
        results = [
            replace(c, grouped_with=firsts.get(c.case_id, c.grouped_with)) for c in run.cases
        ]
        for case_id, first in group_leaders(replace(run, cases=results)).items():
            parents[root(case_id)] = root(first)
    return numbered(list(map(root, case_ids)))[1]
