"""Splitting a response into the sentences that are judged one by one.

The sentences go into requests, and labels count them. A change to these rules voids users'
cassettes and sentence labels.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sentencex import get_sentence_boundaries

MAX_SENTENCES = 40


class Sentence(NamedTuple):
    """`text` is the response's characters from `start` up to `end`."""

    text: str
    start: int
    end: int


_NUMBERING = r"\(?(?:\d{1,3}|[a-z])[.)]"
_BARE_MARKER = re.compile(rf"[*_]*+{_NUMBERING}[*_]*+")
_LEADING_MARKERS = re.compile(rf"(?:(?:[-*+•>]|#{{1,6}}|{_NUMBERING})[ \t]++)*+")
# Lists and headings often lack full stops, so a line stands alone, unless the next one starts in
# lower case as wrapped prose does.
_PARAGRAPH = re.compile(rf"\S[^\n]*+(?:\n[ \t]*+(?!{_NUMBERING}\s)[a-z][^\n]*+)*+")
_ALPHANUMERIC = re.compile(r"[^\W_]")
# sentencex refuses lone surrogates, and panics on some white space of several bytes.
_UNSAFE = re.compile(r"[\ud800-\udfff]|[^\S\x00-\x7f]")
# Reading a long paragraph in windows lets a limit stop the work early.
_WINDOW = 10_000


def split_sentences(text: str, limit: int | None = None) -> list[Sentence]:
    """The sentences of `text`. Past `limit`, the last one takes in the rest of the text."""
    if limit is None:
        return list(_sentences(text))
    if limit < 1:
        raise ValueError(f"the limit on sentences must be at least 1, not {limit}")
    sentences = list(islice(_sentences(text), min(limit, len(text)) + 1))
    if len(sentences) > limit:
        sentences[limit - 1 :] = [_stripped(text, sentences[limit - 1].start, len(text))]
    return sentences


def _sentences(text: str) -> Iterator[Sentence]:
    in_list = False
    # A closing "42." is an answer, unless a list came before it.
    number = None
    for paragraph in _PARAGRAPH.finditer(text):
        markers = _LEADING_MARKERS.match(text, paragraph.start(), paragraph.end())
        start = markers.end() if markers else paragraph.start()
        in_list |= start > paragraph.start()
        for piece in _pieces(text, start, paragraph.end()):
            if not _ALPHANUMERIC.search(piece.text):
                continue
            in_list |= number is not None
            number = piece if _BARE_MARKER.fullmatch(piece.text) else None
            if number is None:
                yield piece
    if number and not in_list:
        yield number


def _pieces(text: str, start: int, end: int) -> Iterator[Sentence]:
    """Yield the sentences that sentencex finds between two offsets."""
    while start < end:
        stop = min(start + _WINDOW, end)
        found = get_sentence_boundaries("en", _UNSAFE.sub(" ", text[start:stop]))
        starts = [start, *(start + boundary["start_index"] for boundary in found[1:])]
        if stop < end and starts[-1] - start > _WINDOW // 2:
            # The window's edge may have cut its last sentence, so the next window reads it again.
            stop = starts.pop()
        for first, last in zip(starts, [*starts[1:], stop], strict=True):
            yield _stripped(text, first, last)
        start = stop


def _stripped(text: str, start: int, end: int) -> Sentence:
    rest = text[start:end].lstrip()
    start = end - len(rest)
    rest = rest.rstrip()
    return Sentence(rest, start, start + len(rest))
