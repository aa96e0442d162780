"""Sentences as jeval numbers them, for labels and fixtures that were made with it."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from jevsim.evals.rubrics.sentences import Sentence

_SHORT = 20
_STOP = re.compile(r"\n|[.!?](?=\s)")
_LAST_WORD = re.compile(r"\S*\Z")
_NO_LETTER = re.compile(r"[^a-z.]")
_ABBREVIATION = re.compile(
    r"[a-z]|approx|co|dr|e\.g|etc|fig|i\.e|inc|jr|ltd|mrs?|ms|no|prof|sr|st|vs"
)
_BETWEEN_DIGITS = re.compile(r"(?<=[0-9]).\s[0-9]")
_BULLETS = re.compile(r"[\s•*-]*+")

NUMBERING_REMEDY = (
    'If they were made with jeval, set the rubric\'s `params.split` to "jeval"; if not, to '
    '"jevsim".'
)


def split_as_jeval(text: str, limit: int | None = None) -> list[Sentence]:
    """Split a text into sentences as jeval does.

    A piece under 20 characters joins a neighbour. Past `limit`, the last takes in the rest.
    """
    spans: list[tuple[int, int]] = []
    for start, end in _pieces(text):
        if spans and (
            len(spans) == limit or _is_short(text, start, end) or _is_short(text, *spans[-1])
        ):
            start = spans.pop()[0]
        spans.append((start, end))
    return [Sentence(text[start:end], start, end) for start, end in spans]


def first_difference(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> int | None:
    """The number of the first sentence that is not the same in both splits of one text."""
    for number, (one, other) in enumerate(zip(ours, theirs, strict=False), 1):
        # The two differ on list markers and such, which moves no label.
        following = slice(number, number + 1)
        if _overlaps(one, theirs[following]) or _overlaps(other, ours[following]):
            return number
    return None if len(ours) == len(theirs) else min(len(ours), len(theirs)) + 1


def _overlaps(sentence: Sentence, following: Sequence[Sentence]) -> bool:
    return any(other.start < sentence.end for other in following)


def _pieces(text: str) -> Iterator[tuple[int, int]]:
    cuts = [stop.end() for stop in _STOP.finditer(text) if _ends_sentence(text, stop.start())]
    for start, end in pairwise([0, *cuts, len(text)]):
        bullets = _BULLETS.match(text, start, end)
        if bullets:
            start = bullets.end()
        if piece := text[start:end].rstrip():
            yield start, start + len(piece)


def _ends_sentence(text: str, place: int) -> bool:
    if text[place] == "\n":
        return True
    word = _LAST_WORD.search(text, max(place - 8, 0), place)
    letters = _NO_LETTER.sub("", word[0].lower()) if word else ""
    return not (_ABBREVIATION.fullmatch(letters) or _BETWEEN_DIGITS.match(text, place))


def _is_short(text: str, start: int, end: int) -> bool:
    # JavaScript counts an emoji as two characters.
    return end - start < _SHORT and sum(1 + (c > "\uffff") for c in text[start:end]) < _SHORT
