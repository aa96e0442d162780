"""Turning the `answer` labels of score questions into places on their scales."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.labels import Label, Labels
from jevsim.evals.cases.ratings import RatingError, Scale


def with_places(labels: Labels, scales: Mapping[str, Scale]) -> Labels:
    """Return the labels with each rating of these rubrics replaced by its place, from 0."""
    if not scales:
        return labels
    groups: defaultdict[tuple[str, bool], list[tuple[str, str]]] = defaultdict(list)
    for key, label in labels.items():
        if label.answer is not None and key[1] in scales:
            groups[key[1], may_be_place(label)].append(key)
    placed = dict(labels)
    for (rubric_id, stored), keys in groups.items():
        scale = scales[rubric_id]
        if stored and are_places(map(labels.__getitem__, keys), scale):
            continue
        try:
            places = scale.places([str(labels[key].answer) for key in keys])
        except RatingError as error:
            case = clip(keys[error.index][0])
            raise InputError(
                f"in the labels of rubric {clip(rubric_id)!r}, as at case {case!r}: {error}"
            ) from None
        for key, place in zip(keys, places, strict=True):
            placed[key] = replace(labels[key], answer=int(place) if place % 1 == 0 else place)
    return placed


def may_be_place(label: Label) -> bool:
    """Tell whether a label is as `--truth-out` and `--labels-out` write a place.

    They write a JSON number under one of two sources. A level's own number they write as text.
    """
    return label.source in ("synthetic", "imported") and type(label.answer) in (int, float)


def are_places(labels: Iterable[Label], scale: Scale) -> bool:
    """Tell whether the answers of these labels can all be places on a scale."""
    return all(_is_place(label.answer, scale) for label in labels)


def _is_place(answer: object, scale: Scale) -> bool:
    # On a scale with its own numbers, no place between two levels was ever written.
    if isinstance(answer, float) and scale.renumbered:
        return False
    return isinstance(answer, int | float) and 0 <= answer <= scale.top
