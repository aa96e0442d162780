"""The labels of two versions' changed outputs, and how many outputs each stands for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark import cautions
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.benchmark.rows import CODES, ERROR, UNLABELLED, check_rows
from jevsim.evals.benchmark.selection import Selection, select
from jevsim.evals.cases.chances import Chosen
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.labels import Label, Labels, read_label_rows
from jevsim.evals.cases.matching import StaleLabelsError
from jevsim.evals.compare.versions.pairs import RubricPairs
from jevsim.evals.figures.gates import passed_over
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.labels import labels_of_versions
from jevsim.evals.stats.intervals import Floats, Ints

# A sample is not ready while a larger share of it is in rounds that nobody has begun to label.
_MOST_UNBEGUN = 0.05


class PairLabels(NamedTuple):
    """One rubric's labels, shaped (2, pairs). The weight is 0 where no label counts."""

    expected: Ints
    weights: Floats


class VersionLabels(NamedTuple):
    """The labels by rubric. A rubric is left out unless each version has a sample of its own."""

    rubrics: dict[str, PairLabels]
    problems: list[str]
    notes: list[str]


def weigh_labels(
    sources: tuple[Source, Source],
    runs: tuple[StoredRun, StoredRun],
    rubrics: Sequence[RubricPairs],
    picked_by: PickedBy | None,
) -> VersionLabels:
    """Match labels with each version's outputs, and weigh them by how they were chosen."""
    matched, stale = labels_of_versions(sources, runs)
    is_one_file = sources[0] == sources[1]
    rows: dict[str, list[Label]] = defaultdict(list)
    for source in sources[:1] if is_one_file else sources:
        for row in read_label_rows(source):
            rows[row.rubric_id.strip().casefold()].append(row)
    result = VersionLabels({}, [stale] if stale else [], [])
    # A label that no comparison chose is weighed as a benchmark of its own run would weigh it.
    plain = [{key: x for key, x in labels.items() if not x.chosen_for} for labels in matched]
    selections = [
        select(check_rows(run, labels), labels, picked_by)
        for run, labels in zip(runs, plain, strict=True)
    ]
    for pairs in rubrics:
        own_rows = rows[pairs.rubric_id.casefold()]
        if not (own_rows and pairs.has_verdicts and pairs.changed.any()):
            continue
        if is_one_file:
            _refuse_unmarked(pairs, own_rows, matched, sources[0])
        expected = np.array([_expected(pairs, labels) for labels in matched])
        known = expected < ERROR
        weights = _queue_weights(pairs, own_rows)
        if weights is None:
            weights = np.array([_own_weights(pairs, selection) for selection in selections])
            objections = [x for selection in selections for x in _objections(pairs, selection)]
        else:
            # The queue's other labels are known whatever was drawn, so each stands for itself.
            is_plain = np.array([_expected(pairs, labels) for labels in plain]) < ERROR
            weights[is_plain] = 1
            objections = _picked_over(pairs, matched) + _out_of_turn(pairs, own_rows)
        is_complete = (known | ~pairs.changed).all(axis=1)
        weights[is_complete] = 1
        weights *= known & pairs.changed
        has_sample = is_complete | (weights > 1).any(axis=1)
        if has_sample.all():
            result.rubrics[pairs.rubric_id] = PairLabels(expected, weights)
            if not is_complete.all():
                result.problems.extend(dict.fromkeys(objections))
        else:
            lacking = " or ".join(np.array(["A", "B"])[~has_sample])
            result.problems.append(
                f"{clip(pairs.rubric_id)}: the labels hold no fair sample of the changed outputs "
                f"of {lacking}, so none is used. Finish the queue, or add to it with "
                "`jevsim sample A B`, which takes up the labels that still hold"
            )
    if not any(rows[pairs.rubric_id.casefold()] for pairs in rubrics):
        result.problems.append("no label is for a rubric of these runs. Check the labels' file")
    distinct = {
        (case_id, f"{name} {label.fingerprint}"): label
        for labels in matched
        for (case_id, name), label in labels.items()
    }
    result.notes.extend(warning.removesuffix(".") for warning in cautions.queue_warnings(distinct))
    if by_model := sum(label.source == "model" for label in distinct.values()):
        result.notes.append(
            f"a model gave {plural(by_model, 'label')}, and may favour one version as a judge does"
        )
    return result


def _expected(pairs: RubricPairs, labels: Labels) -> list[int]:
    found = (labels.get((case_id, pairs.rubric_id)) for case_id in pairs.case_ids)
    return [CODES[label.expected] if label else UNLABELLED for label in found]


def _refuse_unmarked(
    pairs: RubricPairs, rows: list[Label], matched: Sequence[Labels], source: Source
) -> None:
    """Refuse a label that both versions take for their own, as it would hide their difference."""
    unmarked = {_case_of(row.case_id) for row in rows if not row.fingerprint}
    doubled = [
        case_id
        for case_id, has_changed in zip(pairs.case_ids, pairs.changed, strict=True)
        if has_changed
        and _case_of(case_id) in unmarked
        and all((case_id, pairs.rubric_id) in labels for labels in matched)
    ]
    if doubled:
        raise StaleLabelsError(
            f"{source}: the labels of {plural(len(doubled), 'changed case')}, such as "
            f"{clip(doubled[0])!r}, have no `fingerprint` to say which version's output they are "
            "for. Label a queue from `jevsim sample A B`, or give B's labels with --labels-b."
        )


def _case_of(case_id: str) -> str:
    """Spell an id in one way, though a spreadsheet may have saved 12 as 12.0."""
    whole = case_id.strip().removesuffix(".0")
    return whole if whole.isdecimal() else case_id.strip()


def _queue_weights(pairs: RubricPairs, rows: list[Label]) -> Floats | None:
    """Weigh the rows that were drawn for these very pairs, or return None if there are none.

    Each round's sample takes in the earlier ones, and is fair on its own. So this uses the one
    whose labels are worth the most, which is the latest unless that is hardly begun.
    """
    places = {
        (_case_of(case_id), fingerprint): (version, place)
        for version, fingerprints in enumerate(pairs.fingerprints)
        for place, (case_id, fingerprint) in enumerate(
            zip(pairs.case_ids, fingerprints, strict=True)
        )
    }
    samples: dict[int, list[_Member]] = defaultdict(list)
    for row in rows:
        chosen = Chosen.read(row.chosen_for)
        output = places.get((_case_of(row.case_id), row.fingerprint or ""))
        if not (chosen and output):
            continue
        for choice in chosen.choices:
            if choice.comparison == pairs.digest:
                member = _Member(output, choice.chance, chosen.choices[0].round, bool(row.expected))
                samples[choice.round].append(member)
    candidates = (_sample_weights(members, len(pairs.case_ids)) for members in samples.values())
    return max(candidates, key=_worth, default=None)


class _Member(NamedTuple):
    """One output of a round's sample."""

    # Its version, and its place among the pairs.
    output: tuple[int, int]
    chance: float
    # The round that put it in the queue.
    added_in: int
    is_labelled: bool


def _sample_weights(members: list[_Member], pair_count: int) -> Floats:
    """Weigh a sample's labels, each of which also stands for the blank rows added with it.

    The baseline's earlier labels must not stand for the blank rows, which are of other cases.
    """
    rows = Counter(member.added_in for member in members)
    done = Counter(member.added_in for member in members if member.is_labelled)
    weights = np.zeros((2, pair_count))
    if sum(rows[number] for number in rows if not done[number]) > _MOST_UNBEGUN * len(members):
        return weights
    for output, chance, added_in, is_labelled in members:
        if is_labelled:
            weights[output] = rows[added_in] / done[added_in] / chance
    return weights


def _worth(weights: Floats) -> float:
    """Return Kish's effective sample size, of the version that has the smaller."""
    return float((weights.sum(axis=1) ** 2 / np.maximum((weights**2).sum(axis=1), 1e-300)).min())


def _picked_over(pairs: RubricPairs, matched: Sequence[Labels]) -> list[str]:
    """Object to an unfinished queue that was not labelled from the top."""
    own = (x for labels in matched for x in labels.values() if x.rubric_id == pairs.rubric_id)
    # Several comparisons' rows differ in `inclusion` for that reason alone.
    histories = [(Chosen.read(label.chosen_for), label.lopsided) for label in own]
    rounds = {choice.round for chosen, _ in histories if chosen for choice in chosen.choices}
    if len(rounds) > 1 or not any(is_lopsided for _, is_lopsided in histories):
        return []
    return [
        f"{clip(pairs.rubric_id)}: the labelled rows of the queue differ plainly from the blank "
        "ones in `inclusion`, as if it had been sorted or picked over. Finish the queue"
    ]


def _out_of_turn(pairs: RubricPairs, rows: list[Label]) -> list[str]:
    """Object if many rows were left blank above later labels, since those tend to be the hard ones.

    Only the rows that one round added for these pairs are in an order to be labelled in.
    """
    waiting: Counter[int] = Counter()
    passed = labelled = 0
    for row in rows:
        chosen = Chosen.read(row.chosen_for)
        if not chosen or all(choice.comparison != pairs.digest for choice in chosen.choices):
            continue
        added_in = chosen.choices[0].round
        if not row.expected:
            waiting[added_in] += 1
            continue
        labelled += 1
        # The page lets nobody pass over a row.
        if not row.on_page:
            passed += waiting.pop(added_in, 0)
    return passed_over(pairs.rubric_id, passed, labelled)


def _own_weights(pairs: RubricPairs, selection: Selection) -> Floats:
    """Return the weights of one run's labels, as a benchmark of that run has them."""
    weights = {}
    for pool in selection.pools:
        if pool.rubric_id == pairs.rubric_id:
            for row in np.flatnonzero(pool.labelled).tolist():
                weights[pool.rows.key(row)[0]] = float(pool.rows.weight[row])
    return np.array([weights.get(case_id, 0.0) for case_id in pairs.case_ids])


def _objections(pairs: RubricPairs, selection: Selection) -> list[str]:
    """List the reasons why one run's own labels may be no fair sample of it."""
    name = clip(pairs.rubric_id)
    found = [obstacle for obstacle in selection.obstacles if obstacle.startswith(f"{name}: ")]
    for pool in selection.pools:
        if pool.rubric_id == pairs.rubric_id and (
            pool.basis in ("class", "either") or pool.rows.gap.any()
        ):
            found.append(f"{name}: the labels are no random sample. Use `jevsim sample A B`")
    return found
