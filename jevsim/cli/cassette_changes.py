"""Printing what changed between recordings, word by word."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Any

import msgspec
from msgspec import UNSET
from rich.text import Text

from jevsim.core.text import clip, one_line, plural
from jevsim.evals.report.console import draw, say
from jevsim.record.cassette.comparing import Change, Pair
from jevsim.record.cassette.differences import shared_ends
from jevsim.record.cassette.overview import subject
from jevsim.record.cassette.readable import is_vector, reply_values

_TOKEN = re.compile(r"\s*(?:\w+(?:[.,']\w+)*|\S)|\s+")
_CONTEXT_TOKENS = 6
# Past this, matching would take seconds, and a text is shown as replaced.
_MOST_TOKENS_MATCHED = 20_000
_MOST_CHARACTERS_SHOWN = 2000


def show_pairs(pairs: Iterable[Pair]) -> Counter[str]:
    """Print the pairs that differ, and count all by kind. A recurring change is printed once."""
    counts: Counter[str] = Counter()
    seen: set[str] = set()
    recurring = 0
    for pair in pairs:
        kind = _kind_of(pair)
        if kind in ("added", "removed"):
            _show(kind, pair, list(_lone_reply(pair)))
        elif kind == "changed":
            lines = list(map(_line, pair.changes))
            # An edit to a prompt is in every request, while each answer is news.
            fresh = [line for line in lines if line.plain not in seen]
            seen.update(line.plain for line in fresh if line.plain.startswith("  request"))
            if len(fresh) < len(lines):
                recurring += 1
            if fresh:
                _show(kind, pair, fresh)
        counts[kind] += 1
    if recurring:
        say(f"A change above is also in {plural(recurring, 'later request')}.")
    return counts


def _kind_of(pair: Pair) -> str:
    if not pair.old:
        return "added"
    if not pair.new:
        return "removed"
    return "changed" if pair.changes else "the same"


def _show(kind: str, pair: Pair, lines: list[Text]) -> None:
    line, exchange = pair.shown
    request = exchange.as_request()
    title = f"{kind.capitalize()}, line {line}: {request.method} {clip(request.endpoint)}"
    heading = Text(one_line(title), "bold").append(f"  {one_line(clip(subject(exchange), 60))}")
    heading.rstrip()
    draw(Text("\n").join([heading, *lines]), wrap=False)


def _lone_reply(pair: Pair) -> Iterator[Text]:
    """Yield a line for each value in the reply of an exchange that was added or removed."""
    _, exchange = pair.shown
    for path, value in reply_values(exchange.request.path, exchange.as_reply()).items():
        if (path, value) != ("HTTP status", 200):
            sides = (UNSET, value) if pair.new else (value, UNSET)
            yield _line(Change(f"reply {path}", *sides))


def _line(change: Change) -> Text:
    line = Text(f"  {one_line(clip(change.where, 120))}: ")
    if is_vector(change.old) and is_vector(change.new):
        return line.append(f"other numbers, {len(change.old):,} before and {len(change.new):,} now")
    if isinstance(change.old, str) and isinstance(change.new, str):
        return line.append(changed_words(change.old, change.new))
    return line.append(_marked(_spelt(change.old), _spelt(change.new)))


def changed_words(old: str, new: str) -> Text:
    """Mark the changed words as `git diff --word-diff` does, with a few words around each."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    start, end = shared_ends(before, after)
    removed = before[start : len(before) - end]
    added = after[start : len(after) - end]
    steps: list[Any] = [("replace", 0, len(removed), 0, len(added))]
    if max(len(removed), len(added)) <= _MOST_TOKENS_MATCHED:
        matcher = SequenceMatcher(None, removed, added)
        # The few words that two different answers share would only chop both up.
        if matcher.ratio() >= 0.5:
            steps = matcher.get_opcodes()
    text = Text("... " if start > _CONTEXT_TOKENS else "")
    text.append(one_line("".join(before[max(0, start - _CONTEXT_TOKENS) : start]).lstrip()))
    for step, old_start, old_end, new_start, new_end in steps:
        tokens = removed[old_start:old_end]
        if step != "equal":
            text.append(_marked("".join(tokens), "".join(added[new_start:new_end])))
            continue
        if len(tokens) > 3 * _CONTEXT_TOKENS:
            tokens = [*tokens[:_CONTEXT_TOKENS], " ...", *tokens[-_CONTEXT_TOKENS:]]
        text.append(one_line("".join(tokens)))
    text.append(one_line("".join(before[len(before) - end :][:_CONTEXT_TOKENS])))
    if end > _CONTEXT_TOKENS:
        text.append(" ...")
    return text


def _marked(old: str, new: str) -> Text:
    """Show a replacement as [-old-]{+new+}, leaving out a side that is empty."""
    # A space before both words is no part of the change.
    both_spaced = all(text[:1] == " " and text.strip() for text in (old, new) if text)
    space = " " if both_spaced else ""
    marked = Text(space)
    for text, marks, colour in ((old, "[-{}-]", "red"), (new, "{{+{}+}}", "green")):
        if not text:
            continue
        shown = one_line(text[len(space) : _MOST_CHARACTERS_SHOWN])
        left_out = len(text) - _MOST_CHARACTERS_SHOWN
        if left_out > 0:
            shown += f" ... and {plural(left_out, 'character')}"
        marked.append(marks.format(shown), colour)
    return marked


def _spelt(value: Any) -> str:
    if is_vector(value):
        return f"{len(value):,} numbers"
    return "" if value is UNSET else msgspec.json.encode(value).decode()
