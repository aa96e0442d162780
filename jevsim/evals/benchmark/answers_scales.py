"""Reading a labels file's ratings by the scales of a run's score questions."""

import math
from collections.abc import Iterator

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.answers import Answer, pick_of
from jevsim.evals.cases.answer_labels import may_be_place, with_places
from jevsim.evals.cases.labels import Labels
from jevsim.evals.cases.ratings import Scale, number_in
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
        if rubric_id in unnamed or (scale.renumbered and may_be_place(rated[rubric_id])):
            _refuse_if_shifted(run, rubric_id, labels, places)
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


def _refuse_if_shifted(run: StoredRun, rubric_id: str, given: Labels, places: Labels) -> None:
    """Refuse ratings that were taken to count from 0, if they look to count from 1.

    They do if none is 0, and the judge picks the level below a rating far more often than it.
    """
    gaps = []
    for case_id, answer in _answers(run, rubric_id):
        label = places.get((case_id, rubric_id))
        if label is None or not isinstance(label.answer, int | float):
            continue
        if label.answer < 1 or number_in(str(given[case_id, rubric_id].answer)) != label.answer:
            return
        pick = number_in(pick_of(answer)[0])
        if pick is not None:
            gaps.append(round(label.answer - pick))
    lower, same = gaps.count(1), gaps.count(0)
    # A sign test, at three standard errors.
    if lower - same > 3 * math.sqrt(lower + same):
        raise InputError(
            f"the ratings of {clip(rubric_id)!r} could count from 0 or from 1: none is 0, and the "
            "judge mostly picks one level lower. Write each level's name, as text. If the run is "
            "an old one, which lacks the names, replay it, or import it with --levels."
        )
