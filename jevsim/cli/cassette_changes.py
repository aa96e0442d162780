"""What changed between recordings, word by word."""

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
    """Print those that differ, and count them by kind. A change that recurs is printed once."""
    counts: Counter[str] = Counter()
    seen: set[str] = set()
    recurring = 0
    for pair in pairs:
        kind = "added" if not pair.old else "removed" if not pair.new else "changed"
        if kind != "changed":
            _show(kind, pair, list(_lone_reply(pair)))
        elif not pair.changes:
            kind = "the same"
        else:
            lines = list(map(_line, pair.changes))
            # An edit to a prompt is in every request, while each answer is news.
            fresh = [line for line in lines if line.plain not in seen]
            seen.update(line.plain for line in fresh if line.plain.startswith("  request"))
            recurring += len(fresh) < len(lines)
            if fresh:
                _show(kind, pair, fresh)
        counts[kind] += 1
    if recurring:
        say(f"A change above is also in {plural(recurring, 'later request')}.")
    return counts


def _show(kind: str, pair: Pair, lines: list[Text]) -> None:
    line, exchange = pair.shown
    request = exchange.as_request()
    title = f"{kind.capitalize()}, line {line}: {request.method} {clip(request.endpoint)}"
    heading = Text(one_line(title), "bold").append(f"  {one_line(clip(subject(exchange), 60))}")
    heading.rstrip()
    draw(Text("\n").join([heading, *lines]), wrap=False)


def _lone_reply(pair: Pair) -> Iterator[Text]:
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
    """As `git diff --word-diff` marks them, with a few words around each change."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    start, end = shared_ends(before, after)
    removed, added = before[start : len(before) - end], after[start : len(after) - end]
    steps: list[Any] = [("replace", 0, len(removed), 0, len(added))]
    if max(len(removed), len(added)) <= _MOST_TOKENS_MATCHED:
        matcher = SequenceMatcher(None, removed, added)
        # The few words that two different answers share would only chop both up.
        steps = matcher.get_opcodes() if matcher.ratio() >= 0.5 else steps
    text = Text("... " * (start > _CONTEXT_TOKENS))
    text.append(one_line("".join(before[max(0, start - _CONTEXT_TOKENS) : start]).lstrip()))
    for step, i, j, k, m in steps:
        if step != "equal":
            text.append(_marked("".join(removed[i:j]), "".join(added[k:m])))
        elif j - i > 3 * _CONTEXT_TOKENS:
            kept = *removed[i : i + _CONTEXT_TOKENS], " ...", *removed[j - _CONTEXT_TOKENS : j]
            text.append(one_line("".join(kept)))
        else:
            text.append(one_line("".join(removed[i:j])))
    text.append(one_line("".join(before[len(before) - end :][:_CONTEXT_TOKENS])))
    return text.append(" ..." * (end > _CONTEXT_TOKENS))


def _marked(old: str, new: str) -> Text:
    # A space before both words is no part of the change.
    spaced = all(text[:1] == " " and text.strip() for text in (old, new) if text)
    marked = Text(" " * spaced)
    for text, marks, colour in ((old, "[-{}-]", "red"), (new, "{{+{}+}}", "green")):
        if text:
            left_out = len(text) - _MOST_CHARACTERS_SHOWN
            rest = f" ... and {plural(left_out, 'character')}" if left_out > 0 else ""
            marked.append(
                marks.format(one_line(text[spaced:_MOST_CHARACTERS_SHOWN]) + rest), colour
            )
    return marked


def _spelt(value: Any) -> str:
    if is_vector(value):
        return f"{len(value):,} numbers"
    return "" if value is UNSET else msgspec.json.encode(value).decode()
