"""Hiding a redacted field's value where its own request, or the reply to that, quotes it.

Each quote becomes a mark with the value's digest. A replay puts the value back into the reply,
since its request has brought the value again. Other requests play no part, so a request has the
same key whatever was asked before it.
"""

import re
from collections.abc import Collection, Iterator
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_plus

import msgspec

from jevsim.core.secrets import looks_like_a_key
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.cassette.echoes import Edit, edit_content

MARK_START = b"[redacted:"
_MARK = re.compile(r"\[redacted:[0-9a-f]{32}]")
_FIELD_DIGEST = re.compile(r"redacted:[0-9a-f]{32}")
# What already stands for a value: a mark, a field's digest or a concealed secret.
_STAND_IN = re.compile(r"\[?redacted:[0-9a-f]{32}]?|\[secret(:[0-9a-f]{32})?]")
_ADDRESS = re.compile(r"(https?://[^/]*)([^?]*)\??(.*)", re.DOTALL)


def digest_of_field(value: Any) -> str:
    """Return what is stored in place of a named field's value."""
    if isinstance(value, str) and _FIELD_DIGEST.fullmatch(value):
        return value
    return "redacted:" + sha256(msgspec.json.encode(value)).hexdigest()[:32]


def texts_under(
    fields: Collection[str], value: Any, *, skipping: Collection[str] = (), inside: bool = False
) -> Iterator[str]:
    """Yield the strings of decoded JSON that lie under one of the fields, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from texts_under(fields, item, skipping=skipping, inside=inside)
    elif isinstance(value, dict):
        for name, item in value.items():
            if name not in skipping:
                is_inside = inside or name in fields
                yield from texts_under(fields, item, skipping=skipping, inside=is_inside)
    elif inside and isinstance(value, str):
        yield value


class Quotes:
    """Hides the quotes of some fields' values, and restores them in replies."""

    def __init__(self, fields: Collection[str], volatile_fields: Collection[str]) -> None:
        self._fields = fields
        # Such a value is new on every run, so a mark made of it would never match.
        self._volatile_fields = volatile_fields
        # The value behind each mark that a request has given rise to.
        self._values: dict[str, str] = {}

    def marks_for(self, data: Any) -> dict[str, str]:
        """Give a mark to each of the fields' values that is too long to be any ordinary word."""
        texts = texts_under(self._fields, data, skipping=self._volatile_fields)
        marks = {
            text: _mark_of(text)
            for text in texts
            if looks_like_a_key(text.strip()) and not _STAND_IN.fullmatch(text)
        }
        self._values.update({mark: text for text, mark in marks.items()})
        return marks

    def marks_of(self, request: Request) -> dict[str, str]:
        """Give marks to the values in a request's body, and in its query if it is a web tool's."""
        address = _ADDRESS.fullmatch(request.path)
        query = [{name: value} for name, value in parse_qsl(address[3])] if address else []
        return self.marks_for([msgspec.json.decode(request.body), query])

    def hidden_in_address(self, path: str, marks: dict[str, str]) -> str:
        """Hide the fields in a web tool's query, and the quotes there and in its path."""
        address = _ADDRESS.fullmatch(path)
        if not address:
            return path
        origin, endpoint, query = address.groups()
        for text in sorted(marks, key=len, reverse=True):
            for spelling in (text, quote(text, safe=""), quote(text, safe="/@:+")):
                endpoint = endpoint.replace(spelling, marks[text])
        parameters = [self._hidden_parameter(one, marks) for one in query.split("&")]
        return f"{origin}{endpoint}?{'&'.join(parameters)}" if query else origin + endpoint

    def _hidden_parameter(self, parameter: str, marks: dict[str, str]) -> str:
        written_name, _, written = parameter.partition("=")
        name, value = unquote_plus(written_name), unquote_plus(written)
        is_named = name in self._fields and name not in self._volatile_fields
        if is_named and value and not _STAND_IN.fullmatch(value):
            return f"{written_name}={_mark_of(value)}"
        if (changed := hidden(value, marks)) != value:
            return f"{written_name}={quote(changed, safe='[:]')}"
        return parameter

    def restored_in(self, reply: Reply) -> bytes:
        """Return a reply's content with the values in place of their marks."""

        def edits(text: str) -> Iterator[Edit]:
            for found in _MARK.finditer(text):
                if found[0] in self._values:
                    yield Edit(*found.span(), self._values[found[0]])

        return edit_content(reply, edits)


def hidden(value: Any, marks: dict[str, str]) -> Any:
    """Return decoded JSON with the marks in place of their texts."""
    if not marks:
        return value
    encoded = msgspec.json.encode(value)
    quoted = [text for text in marks if msgspec.json.encode(text)[1:-1] in encoded]
    if not quoted:
        return value
    pattern = _any_of(quoted)

    def hide(item: Any) -> Any:
        if isinstance(item, str):
            return pattern.sub(lambda found: marks[found[0]], item)
        if isinstance(item, dict):
            return {hide(name): hide(inner) for name, inner in item.items()}
        return list(map(hide, item)) if isinstance(item, list) else item

    return hide(value)


def hidden_in(reply: Reply, marks: dict[str, str]) -> bytes:
    """Return a reply's content with the marks in place of their texts, even split ones."""
    if not marks:
        return reply.content
    pattern = _any_of(marks)
    return edit_content(
        reply,
        lambda text: (Edit(*found.span(), marks[found[0]]) for found in pattern.finditer(text)),
    )


def _mark_of(text: str) -> str:
    return f"[{digest_of_field(text)}]"


def _any_of(texts: Collection[str]) -> re.Pattern[str]:
    # Longest first, as one value may contain another.
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))
