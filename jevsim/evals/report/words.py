"""Marking the words in which two texts differ."""

import re
from difflib import SequenceMatcher
from itertools import groupby

from jevsim.evals.report.blocks import Mark, Span

# Each word takes the space before it. In Chinese and Japanese, each sign counts as a word.
_WORD = re.compile(r"\s*(?:[^\W\u3040-\u9fff]+|\S)")
# Between two changes, fewer shared words than this are a coincidence, and are marked with them.
_LEAST_SHARED = 3


def marked_changes(before: str, after: str) -> tuple[list[Span], list[Span]]:
    """Return both texts as spans, with the words that the other lacks marked."""
    words = [_WORD.findall(text.rstrip()) for text in (before, after)]
    old, new = ([word.strip() for word in own] for own in words)
    shared: list[set[int]] = [set(), set()]
    for i, j, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        is_at_an_end = (i, j) == (0, 0) or (i + size, j + size) == (len(old), len(new))
        if size >= _LEAST_SHARED or is_at_an_end:
            shared[0].update(range(i, i + size))
            shared[1].update(range(j, j + size))
    return _spans(words[0], shared[0], "removed"), _spans(words[1], shared[1], "added")


def _spans(words: list[str], shared: set[int], mark: Mark) -> list[Span]:
    spans = []
    for is_shared, places in groupby(range(len(words)), shared.__contains__):
        text = "".join(words[place] for place in places)
        if is_shared:
            spans.append(Span(text))
        else:
            spans += [Span(text.removesuffix(text.lstrip())), Span(text.lstrip(), mark)]
    return [span for span in spans if span.text]
