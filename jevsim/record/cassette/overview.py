"""What cassettes hold, for `jevsim cassette list` and `show`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import reading
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.lines import read_exchanges

# A stream names its model in its first event.
_STREAMED_MODEL = re.compile(r'"model(?:Version)?": ?"([^"]{1,200})"')
_OUR_LINE = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\{"v": ?\d+, ?"key"')


@dataclass
class Overview:
    exchanges: int = 0
    failed: int = 0
    simulated: int = 0
    keys: set[str] = field(default_factory=set)
    models: Counter[str] = field(default_factory=Counter)
    newest: str = ""


class _Named(msgspec.Struct):
    model: str | None = None
    version: str | None = msgspec.field(default=None, name="modelVersion")


class _Asking(msgspec.Struct):
    state: Any = None
    messages: list[Any] = []
    contents: list[Any] = []
    input: Any = None
    prompt: Any = None


def find_cassettes(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file that is named, and the cassettes in each folder, known by their first line."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        files = sorted(file for file in path.rglob("*.jsonl") if file.is_file())
        if not (found := list(filter(is_cassette, files))):
            raise InputError("this folder holds no cassette. Name a file or another folder.", path)
        yield from found


def is_cassette(path: Path) -> bool:
    with reading(path) as stream:
        start = stream.read(200)
    # A merge conflict may have put its marker first.
    return any(map(_OUR_LINE.match, start.splitlines()))


def overview(path: Path) -> Overview:
    result = Overview()
    for _, exchange in read_exchanges(path):
        result.exchanges += 1
        result.failed += exchange.failed
        result.simulated += exchange.as_reply().simulated
        result.keys.add(exchange.key)
        result.newest = max(result.newest, exchange.recorded_at or "")
        if model := answering_model(exchange):
            result.models[model] += 1
    return result


def answering_model(exchange: Exchange) -> str | None:
    if exchange.response.text:
        found = _STREAMED_MODEL.search(exchange.response.text)
        return found[1] if found else None
    try:
        named = msgspec.json.decode(exchange.response.body, type=_Named)
        return named.model or named.version
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return None


def subject(exchange: Exchange) -> str:
    """The part of a request that tells it from its neighbours: the state or the last message."""
    try:
        asking = msgspec.json.decode(exchange.request.body, type=_Asking)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return ""
    turns = asking.messages or asking.contents
    part = turns[-1] if turns else asking.state or asking.input or asking.prompt or ""
    if turns and isinstance(part, dict):
        part = part.get("content") or part.get("parts") or part
    return part if isinstance(part, str) else msgspec.json.encode(part).decode()


def select(path: Path, wanted: str) -> list[Exchange]:
    """The exchange on this line, or those whose key starts so. A key takes 8 characters."""
    by_line = len(wanted) < 8
    found = [
        exchange
        for line, exchange in read_exchanges(path)
        if (str(line) == wanted if by_line else exchange.key.startswith(wanted.lower()))
    ]
    if not found:
        raise InputError(
            f"no exchange has the {'line' if by_line else 'key'} {wanted!r}. Give a line number "
            "or at least 8 characters of a key, as `jevsim cassette show` lists them.",
            path,
        )
    return found
