"""Groups of cases that are no independent draws, such as several trials of one task."""

from collections import Counter
from operator import attrgetter

import msgspec

from jevsim.core.spelling import fold
from jevsim.core.wire.chat import as_text
from jevsim.evals.cases.cases import Case
from jevsim.evals.run.format import CaseResult, StoredRun

# The fields of the metadata that name a group. `jevsim dataset` writes the first, and
# the last for RAGTruth.
_FIELDS = ("groupid", "group", "sourceid")
# A group with more than this share of the cases, and more than this many, is a category or a
# fixed prompt. So few clusters would leave nothing to estimate a variance from.
_MAX_SHARE = 0.2
_ALWAYS_A_GROUP = 10
# A shorter first message, such as a greeting, opens conversations that have nothing in common.
_MIN_OPENING_WORDS = 5


class EqualInputs:
    """Finds the cases that have the same input, as a dataset streams by."""

    def __init__(self) -> None:
        # A hash stands for each input, so that no text is kept.
        self._first: dict[int, tuple[str, object]] = {}
        self._source_sizes: Counter[str] = Counter()

    def earlier(self, case: Case) -> str | None:
        """Return the id of the first case with this input, if the run has to note it.

        It need not for that case itself, nor where a shared `sourceId` makes the two a cluster.
        """
        source = (case.metadata or {}).get("sourceId")
        digest = hash(msgspec.json.encode(_input_of(case)))
        first_id, first_source = self._first.setdefault(digest, (case.id, source))
        if first_id == case.id:
            return None
        if isinstance(source, str) and source == first_source:
            self._source_sizes[source] += 1
            if self._source_sizes[source] < _ALWAYS_A_GROUP:
                return None
        return first_id


def _input_of(case: Case) -> object:
    """Return what a case was asked, without anything that the application did about it."""
    history = case.messages or case.turns or []
    opening = next((message.content for message in history if message.role == "user"), "")
    if len(opening.split(maxsplit=_MIN_OPENING_WORDS)) >= _MIN_OPENING_WORDS:
        return opening, case.context, case.scenario
    if case.scenario:
        return case.scenario, case.user_description, case.context
    if case.input:
        return case.input, history, case.context
    return case.fingerprint()


def group_leaders(run: StoredRun) -> dict[str, str]:
    """Map the id of each case that is in an earlier case's group to the group's first id.

    Cases are of one group if their metadata say so, or else if their inputs are equal.
    """
    names = {name for case in run.cases if case.metadata for name in case.metadata}
    leaders: dict[str, str] = {}
    cases = len({case.case_id for case in run.cases})
    for field in _FIELDS:
        if spellings := sorted(name for name in names if fold(name) == field):
            leaders = _clusters_only(_by_metadata(run.cases, spellings), cases) | leaders
    named = leaders.keys() | leaders.values()
    for case_id, first in _clusters_only(_by_input(run.cases), cases).items():
        if case_id not in named:
            leaders[case_id] = first
    # A group's first case may itself belong to another group, which then takes in both.
    return {case_id: leaders.get(first, first) for case_id, first in leaders.items()}


def _by_input(cases: list[CaseResult]) -> dict[str, str]:
    """Map each case to the first with its input. An older run shows only which are copies."""
    first_ids: dict[str, str] = {}
    leaders: dict[str, str] = {}
    are_distinct = len(set(map(attrgetter("fingerprint"), cases))) == len(cases)
    if are_distinct and not any(map(attrgetter("grouped_with"), cases)):
        return leaders
    for case in cases:
        first = case.grouped_with
        if first is None and case.fingerprint:
            first = first_ids.setdefault(case.fingerprint, case.case_id)
        if first and first != case.case_id:
            leaders[case.case_id] = first
    return leaders


def _by_metadata(cases: list[CaseResult], spellings: list[str]) -> dict[str, str]:
    """Map each case to the first that has the same value in a field of its metadata."""
    first_ids: dict[str, str] = {}
    leaders = {}
    for case in cases:
        metadata = case.metadata or {}
        value = next((metadata[name] for name in spellings if name in metadata), None)
        # Data frames write 7 as 7.0.
        if name := as_text(value).strip().lower().removesuffix(".0"):
            first = first_ids.setdefault(name, case.case_id)
            if first != case.case_id:
                leaders[case.case_id] = first
    return leaders


def _clusters_only(leaders: dict[str, str], cases: int) -> dict[str, str]:
    """Leave out the groups that are too large to be clusters."""
    followers = Counter(leaders.values())
    largest = max(_MAX_SHARE * cases, _ALWAYS_A_GROUP)
    return {case_id: first for case_id, first in leaders.items() if followers[first] + 1 <= largest}
