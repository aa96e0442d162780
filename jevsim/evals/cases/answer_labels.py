"""Turning the `answer` labels of score questions into places on their scales."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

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
            groups[key[1], is_stored_place(label, scales[key[1]])].append(key)
    placed = dict(labels)
    for (rubric_id, stored), keys in groups.items():
        scale = scales[rubric_id]
        ratings = [labels[key].answer or 0 for key in keys]
        if stored and _are_places(ratings, scale):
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


def is_stored_place(label: Label, scale: Scale) -> bool:
    """Tell whether a label is as `--truth-out` and `--labels-out` write a place.

    They write a JSON number under one of two sources. A level's own number they write as text.
    """
    kinds = (int,) if scale.numbers else (int, float)
    return label.source in ("synthetic", "imported") and type(label.answer) in kinds


def _are_places(ratings: Sequence[object], scale: Scale) -> bool:
    return all(isinstance(r, int | float) and 0 <= r <= scale.top for r in ratings)
