"""Replacing the values that change from run to run by placeholders, and the reverse.

Users' keys depend on the placeholders and on what each kind matches, so neither may change.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote_plus, unquote_plus

import msgspec

from jevsim.core.wire.messages import Request, VolatileValues
from jevsim.record.cassette import volatile_kinds as kinds
from jevsim.record.cassette.volatile_kinds import FIELD, KINDS, PATTERN, Finder, Span
from jevsim.record.providers.routing import stored_route

PLACEHOLDER = re.compile(r"<jevsim:[a-z_]+(?::\d+)?>")

# Text that already looks like a placeholder is masked too, or it would pass for one.
_OPENING = re.compile("<jevsim:")
_LITERAL = Finder("literal", False, _OPENING, _OPENING)
# A date in one of these names a model or an API, and another one gives another answer.
_VERSIONED = re.compile("model|deployment|api|.*(?:version|beta)", re.IGNORECASE)
_VERSIONED_FIELDS = ("model", "modelId", "anthropic_version")


def is_id(placeholder: str) -> bool:
    """Tell whether a placeholder stands for an id. Those are numbered, and times are not."""
    return placeholder[-2].isdigit()


def without_overlaps(spans: Iterable[Span]) -> Iterable[Span]:
    """Yield the spans from left to right, leaving out those that overlap an earlier one.

    Of two that start together, the longer wins.
    """
    done = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= done:
            done = span.end
            yield span


class Volatile:
    """A `volatile` setting, ready to mask requests.

    Its entries come from `parse_volatile`, and their order plays no part.
    """

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self.entries = tuple(entries)
        named = sorted(
            entry.removeprefix(FIELD) for entry in self.entries if entry.startswith(FIELD)
        )
        self.fields: list[tuple[str, ...]] = [(name,) for name in named]
        self.fields += [tuple(name.split(".")) for name in named if "." in name]
        patterns = sorted(
            entry.removeprefix(PATTERN) for entry in self.entries if entry.startswith(PATTERN)
        )
        self.finders = [
            *(kinds.ready(kind) for kind in (*KINDS, kinds.TODAY) if kind in self.entries),
            *map(kinds.own_pattern, patterns),
            *map(kinds.field_in_text, named),
        ]

    def __bool__(self) -> bool:
        return bool(self.entries)

    def mask(self, request: Request) -> Request:
        """Replace a request's volatile values by placeholders, and keep them in its `volatile`."""
        if not self.entries:
            return request
        path = request.path
        body = request.body
        masking = _Masking(self, path + body.decode())
        if not masking.finders:
            return request
        if _is_resource(path):
            path = _change_path(path, masking.text)
        value = masking.value(msgspec.json.decode(body), ())
        if not masking.values:
            return request
        body = msgspec.json.encode(value)
        return msgspec.structs.replace(request, path=path, body=body, volatile=masking.values)


def unmasked(request: Request) -> Request:
    """Put a masked request's values back, which gives the request that `mask` was given."""
    if not request.volatile:
        return request
    values = request.volatile
    times = {mark: iter(found) for mark, found in values.items() if not is_id(mark)}

    def original(mark: str) -> Any:
        # A cassette may have been edited, and then a placeholder may lack its value.
        return next(times.get(mark) or iter(values.get(mark, ())), mark)

    def text(masked: str) -> str:
        return PLACEHOLDER.sub(lambda found: str(original(found[0])), masked)

    def restore(value: Any) -> Any:
        if isinstance(value, str):
            return original(value) if PLACEHOLDER.fullmatch(value) else text(value)
        if isinstance(value, dict):
            return {text(name): restore(item) for name, item in value.items()}
        return list(map(restore, value)) if isinstance(value, list) else value

    path = _change_path(request.path, text)
    body = msgspec.json.encode(restore(msgspec.json.decode(request.body)))
    return msgspec.structs.replace(request, path=path, body=body, volatile=None)


def loose_key(request: Request, entries: tuple[str, ...] = KINDS) -> str:
    """Return a request's key under another volatile setting, by default with every ready kind."""
    return _setting(entries).mask(unmasked(request)).key()


@cache
def _setting(entries: tuple[str, ...]) -> Volatile:
    return Volatile(entries)


class _Masking:
    """One walk through a request, in the order of its text."""

    def __init__(self, volatile: Volatile, whole: str) -> None:
        self.finders = [
            finder
            for finder in (*volatile.finders, _LITERAL)
            if finder.hint is None or finder.hint.search(whole)
        ]
        self.values: VolatileValues = {}
        self._fields = volatile.fields
        self._marks: dict[str | int, str] = {}
        self._counts: Counter[str] = Counter()

    def text(self, text: str, is_name: bool = False) -> str:
        spans: list[Span] = []
        for finder in self.finders:
            if finder.hint is None or finder.hint.search(text):
                spans += finder.spans(text)
        if not spans:
            return text
        parts: list[str] = []
        done = 0
        for start, end, name, numbered in without_overlaps(spans):
            # Two names of one object must not become the same.
            parts += text[done:start], self._mark(text[start:end], name, numbered or is_name)
            done = end
        return "".join(parts) + text[done:]

    def value(self, value: Any, names: tuple[str, ...]) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item, names) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            self.text(name, is_name=True): self._field(item, (*names, name))
            for name, item in value.items()
        }

    def _field(self, value: Any, names: tuple[str, ...]) -> Any:
        """Mask the value that these names lead to: as a whole if the setting names the field."""
        if len(names) == 1 and isinstance(value, dict | list) and self._is_steady(value):
            return value
        if value is None or not any(names[-len(field) :] == field for field in self._fields):
            is_version = names[-1] in _VERSIONED_FIELDS and isinstance(value, str)
            if is_version and not _OPENING.search(value):
                return value
            return self.value(value, names)
        if type(value) in (str, int) and not kinds.is_time(str(value), names[-1]):
            name = "id" if isinstance(value, str) else "number"
            return self._mark(value, name, numbered=True)
        return self._mark(value, "value", numbered=False)

    def _is_steady(self, value: Any) -> bool:
        """Tell by one search that a value holds nothing volatile.

        That spares the walk through tools and questions, which are many short texts.
        """
        text = msgspec.json.encode(value).decode()
        return all(finder.hint and not finder.hint.search(text) for finder in self.finders)

    def _mark(self, value: Any, name: str, numbered: bool) -> str:
        """Keep a value and return its placeholder. Equal `numbered` values share one."""
        if not numbered:
            mark = f"<jevsim:{name}>"
            self.values.setdefault(mark, []).append(value)
            return mark
        if value not in self._marks:
            self._counts[name] += 1
            self._marks[value] = f"<jevsim:{name}:{self._counts[name]}>"
            self.values[self._marks[value]] = [value]
        return self._marks[value]


@lru_cache(256)
def _is_resource(path: str) -> bool:
    """Tell whether a path may hold an id. Any other is an API's own, or names a model."""
    return stored_route(path).route.resource


def _change_path(path: str, change: Callable[[str], str]) -> str:
    """Apply `change` to a path's endpoint and to each of its query's values."""
    endpoint, mark, query = path.partition("?")
    parameters: Sequence[str] = query.split("&")
    return change(endpoint) + mark + "&".join(_change_parameter(p, change) for p in parameters)


def _change_parameter(parameter: str, change: Callable[[str], str]) -> str:
    name, _, quoted = parameter.partition("=")
    value = unquote_plus(quoted)
    if _VERSIONED.fullmatch(name):
        return parameter
    changed = change(value)
    if changed == value:
        return parameter
    return f"{name}={quote_plus(changed)}"
