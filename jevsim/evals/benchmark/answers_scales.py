"""Reading a labels file's ratings by the scales of a run's score questions."""

import math
from collections.abc import Iterator

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.answers import Answer, pick_of
from jevsim.evals.cases.answer_labels import are_places, may_be_place, with_places
from jevsim.evals.cases.labels import Label, Labels
from jevsim.evals.cases.ratings import Scale, nearest_level, number_in
from jevsim.evals.run.format import StoredRun


def level_names_in(run: StoredRun) -> dict[str, list[str]]:
    """Return the names of the levels, for each score question of which the run has them."""
    return {rubric.id: rubric.levels for rubric in run.rubrics if rubric.levels}


def placed(labels: Labels, run: StoredRun) -> Labels:
    """Return the labels with each rating replaced by its place on the question's scale.

    Where the run doesn't name the levels, a queue's rows do. Failing that, they count from 0.
    """
    rated = {key[1]: label for key, label in labels.items() if label.answer is not None}
    named = level_names_in(run)
    scales = {}
    unnamed = set()
    for rubric_id, label in rated.items():
        first = next((answer for _, answer in _answers(run, rubric_id)), None)
        if first is None or first.type != "score":
            continue
        names = named.get(rubric_id) or (label.answer_options or "").splitlines()
        if not names:
            names = list(map(str, range(len(first.probabilities))))
            if set(names) != first.probabilities.keys():
                # Another tool's run may have the levels' names as its options.
                continue
            unnamed.add(rubric_id)
        scales[rubric_id] = Scale(names)
    places = with_places(labels, scales)
    for rubric_id, scale in scales.items():
        ratings = {
            case_id: label
            for (case_id, name), label in labels.items()
            if name == rubric_id and label.answer is not None
        }
        if rubric_id in unnamed:
            _refuse_if_shifted(run, rubric_id, ratings, Scale([""] * len(scale.names)))
        elif scale.renumbered or not scale.numbers:
            stored = {case_id: label for case_id, label in ratings.items() if may_be_place(label)}
            if are_places(stored.values(), scale):
                _refuse_if_shifted(run, rubric_id, stored, scale)
    return places


def name_levels_by_place(run: StoredRun) -> None:
    """Name each score's levels 0, 1 and so on, as the first edition of the methods read ratings."""
    for rubric in run.rubrics:
        first = next((answer for _, answer in _answers(run, rubric.id)), None)
        if first and first.type == "score" and first.probabilities:
            rubric.levels = list(map(str, range(len(first.probabilities))))


def _answers(run: StoredRun, rubric_id: str) -> Iterator[tuple[str, Answer]]:
    """Yield each case's id and its answer to a rubric that asks one question."""
    for case in run.cases:
        for check in case.checks:
            if check.rubric_id == rubric_id and check.answers and len(check.answers) == 1:
                [answer] = check.answers.values()
                yield case.case_id, answer


def _refuse_if_shifted(
    run: StoredRun, rubric_id: str, ratings: dict[str, Label], scale: Scale
) -> None:
    """Refuse numbers that were taken as places from 0, if they may mean other levels.

    The judge's picks tell the two readings apart. On numbered levels they must plainly favour the
    places, since the other reading is the natural one. Elsewhere they must not plainly oppose them.
    """
    as_place = as_other = 0
    for case_id, answer in _answers(run, rubric_id):
        if case_id not in ratings:
            continue
        number = number_in(str(ratings[case_id].answer))
        if number is None:
            return
        other = scale.place(number) if scale.numbers else number - 1
        if other is None or other < 0:
            return
        pick = number_in(pick_of(answer)[0])
        as_place += pick == nearest_level(number)
        as_other += pick == nearest_level(other)
    # A sign test, at two standard errors.
    margin = 2 * math.sqrt(as_place + as_other)
    if scale.numbers and ratings and as_place - as_other <= margin:
        raise InputError(
            f"the ratings of {clip(rubric_id)!r} could count from 0 or be the levels' own numbers, "
            "as they are JSON numbers whose `source` is synthetic or imported. Write each level's "
            f'name as text, such as "{clip(scale.names[0], 30)}".'
        )
    if as_other - as_place > margin:
        raise InputError(
            f"the ratings of {clip(rubric_id)!r} could count from 0 or from 1: none is 0, and the "
            "judge mostly picks one level lower. Write each level's name, as text. If the run is "
            "an old one, which lacks the names, replay it, or import it with --levels."
        )
