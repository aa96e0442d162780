"""Filling a queue with two versions' outputs, so that nothing in it tells which wrote which."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.text import plural
from jevsim.evals.cases.chances import Choice, Chosen
from jevsim.evals.compare.versions.pairs import NOT_FOUND, RubricPairs, Version, pair_versions
from jevsim.evals.labelling.questions import asked_question
from jevsim.evals.labelling.queues import LabelQueue, editing_queue, new_row
from jevsim.evals.labelling.rounds import doubt_of
from jevsim.evals.labelling.sampling import QueueRound
from jevsim.evals.stats import pair_sampling
from jevsim.evals.stats.sampling import shares

# A case's id, a rubric's id and the fingerprint of one version's text.
OutputId = tuple[str, str, str]


class _Drawn(NamedTuple):
    """One output of a round's sample, which may be in the queue already."""

    output: OutputId
    pairs: RubricPairs
    version: int
    chance: float


def add_version_round(
    versions: tuple[Version, Version], path: Path, size: int, *, seed: int, only: Sequence[str]
) -> QueueRound:
    """Add `size` outputs to the queue at `path`, besides those of the sample that it has."""
    if not all(version.cases for version in versions):
        raise InputError(f"the outputs were not found as they were judged. {NOT_FOUND}.")
    pairing = pair_versions(*versions, only, shared=False)
    rubrics = [pairs for pairs in pairing.rubrics if pairs.has_verdicts and pairs.changed.any()]
    if not rubrics:
        reason = next(iter(pairing.problems), "no output that gets a verdict has changed")
        raise InputError(f"there is nothing to label: {reason}.")
    warnings = [
        f"{problem}. Mend that first, or the comparison will need another round."
        for problem in (problem.partition("; add")[0] for problem in pairing.problems)
    ]
    with editing_queue(path) as queue:
        places = _places(queue)
        histories = list(filter(None, (Chosen.read(row.get("chosenFor")) for row in queue.rows)))
        # The same random numbers bring the sample back to the outputs that are labelled already.
        seed = histories[0].seed if histories else seed
        number = 1 + max((x.round for history in histories for x in history.choices), default=0)
        outputs = [_changed_outputs(pairs) for pairs in rubrics]
        room = [len(own - places.keys()) for own in outputs]
        sample = []
        for pairs, count in zip(rubrics, shares(size, room), strict=True):
            sample += _draw(pairs, places, count, seed)
        sample.sort(key=lambda drawn: _uniform(seed, number, drawn.output))
        added = 0
        for drawn in sample:
            pairs = drawn.pairs
            choice = Choice(number, pairs.digest, drawn.chance, int(pairs.changed.sum()))
            if drawn.output in places:
                _choose_again(queue, places[drawn.output], seed, choice)
            else:
                _add(queue, drawn, versions, Chosen(seed, [choice]))
                added += 1
    blank = {output for output, place in places.items() if not _is_labelled(queue.rows[place])}
    compared = {pairs.rubric_id for pairs in rubrics}
    unused = {output for output in blank if output[1] in compared} - {x.output for x in sample}
    if unused:
        warnings.append(
            f"this comparison has no use for {plural(len(unused), 'blank row')} of earlier rounds."
        )
    if added < size:
        warnings.append(f"only {plural(added, 'output')} could be added, as the queue now has all.")
    if not any(version.rubrics for version in versions):
        warnings.append(
            "the runs' rubrics were not found, so the new rows lack their text. Name them with "
            "--rubrics."
        )
    return QueueRound(
        added=added,
        total=len(queue.rows),
        blank=len(blank) + added,
        candidates=sum(map(len, outputs)),
        warnings=warnings,
    )


def _places(queue: LabelQueue) -> dict[OutputId, int]:
    """Return where each output is among the queue's rows."""
    places = {}
    for place, (line, row) in enumerate(zip(queue.lines, queue.rows, strict=True)):
        if "fingerprint" not in row:
            raise InputError(
                "the row has no `fingerprint` to say which version's output it is. Start a new "
                "queue.",
                queue.path,
                line,
            )
        places[row["caseId"], row["rubricId"], row["fingerprint"]] = place
    return places


def _output(pairs: RubricPairs, version: int, place: int) -> OutputId:
    return pairs.case_ids[place], pairs.rubric_id, pairs.fingerprints[version][place]


def _changed_outputs(pairs: RubricPairs) -> set[OutputId]:
    places = np.flatnonzero(pairs.changed).tolist()
    return {_output(pairs, version, place) for place in places for version in (0, 1)}


def _draw(pairs: RubricPairs, queued: Collection[OutputId], count: int, seed: int) -> list[_Drawn]:
    """Take pairs in their turn, until they hold `count` outputs that are not in the queue."""
    doubt = np.array([doubt_of(rows) for rows in pairs.rows])
    priority = pair_sampling.pair_priorities(doubt, pairs.changed)
    numbers = np.array([_uniform(seed, case_id, pairs.rubric_id) for case_id in pairs.case_ids])
    order = np.argsort(pair_sampling.turns(priority, numbers))[: int(pairs.changed.sum())]
    taken: list[tuple[int, int]] = []
    for place in order.tolist():
        new = [version for version in (0, 1) if _output(pairs, version, place) not in queued]
        if len(new) > count:
            # An odd count ends on half a pair.
            new.sort(key=lambda version: _uniform(seed, _output(pairs, version, place)))
            taken += [(version, place) for version in new[:count]]
            break
        taken += [(0, place), (1, place)]
        count -= len(new)
    _, chance = pair_sampling.take_first(priority, numbers, len({place for _, place in taken}))
    return [
        _Drawn(_output(pairs, version, place), pairs, version, float(f"{chance[place]:.9g}"))
        for version, place in taken
    ]


def _uniform(*names: object) -> float:
    """Return the random number, above 0 and below 1, that belongs to these names."""
    digest = hashlib.sha256(repr(names).encode()).digest()
    return (int.from_bytes(digest[:6]) + 0.5) / 2**48


def _is_labelled(row: dict[str, str]) -> bool:
    return bool(row.keys() & {"expected", "answer"})


def _choose_again(queue: LabelQueue, place: int, seed: int, choice: Choice) -> None:
    """Note that a row is in this round's sample too."""
    row = queue.rows[place]
    earlier = Chosen.read(row.get("chosenFor"))
    # A label from outside any comparison counts whether it is drawn or not.
    if earlier or not _is_labelled(row):
        chosen = Chosen(seed, [*(earlier.choices if earlier else ()), choice])
        queue.update(place, {"inclusion": choice.chance, "chosenFor": str(chosen)})


def _add(
    queue: LabelQueue, drawn: _Drawn, versions: tuple[Version, Version], chosen: Chosen
) -> None:
    """Add a row. It names no run, and takes its rubric from either, so as to tell no version."""
    case_id, rubric_id, _ = drawn.output
    rubric = (versions[0].rubrics or versions[1].rubrics).get(rubric_id)
    case = versions[drawn.version].cases[case_id]
    cells = new_row(case_id, rubric_id, drawn.chance, case=case, rubric=rubric)
    if rubric and (question := asked_question(drawn.pairs.rows[0], rubric)):
        cells.update(question.cells())
    queue.add(cells | {"chosenFor": str(chosen)})
