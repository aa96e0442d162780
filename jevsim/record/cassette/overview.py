"""What cassettes hold, for `jevsim cassette list` and `show`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import reading
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.lines import LFS_POINTER, read_exchanges
from jevsim.record.providers.routing import decision_api_of, stored_route
from jevsim.record.providers.transcript import UnreadableError

# A stream names its model in its first event.
_STREAMED_MODEL = re.compile(r'"model(?:Version)?": ?"([^"]{1,200})"')
_OUR_LINE = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\{"v": ?\d+, ?"key"')
_OURS_REFORMATTED = re.compile(rb'(?:\{\s+|\A\[ ?\{)"v": ?\d+,\s*"key"')


@dataclass
class Overview:
    """A summary of one cassette: its counts, the models that answered and its newest time."""

    exchanges: int = 0
    failed: int = 0
    simulated: int = 0
    keys: set[str] = field(default_factory=set)
    models: Counter[str] = field(default_factory=Counter)
    newest: str = ""


class _ModelFields(msgspec.Struct):
    model: str | None = None
    version: str | None = msgspec.field(default=None, name="modelVersion")


class _PromptFields(msgspec.Struct):
    state: Any = None
    input: Any = None
    prompt: Any = None


def find_cassettes(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield each file that is named, and the cassettes under each folder."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        files = sorted(file for file in path.rglob("*.jsonl") if file.is_file())
        if not (found := list(filter(_may_be_cassette, files))):
            raise InputError("this folder holds no cassette. Name a file or another folder.", path)
        yield from found


def is_cassette(path: Path) -> bool:
    """Tell by its first lines whether a file is a jevsim cassette."""
    with reading(path) as stream:
        start = stream.read(200)
    # A merge conflict may have put its marker first.
    return any(map(_OUR_LINE.match, start.splitlines()))


def _may_be_cassette(path: Path) -> bool:
    """Also take a cassette that can't be read as it is, which must not pass unmentioned."""
    with reading(path) as stream:
        start = stream.read(200)
    return (
        is_cassette(path) or start.startswith(LFS_POINTER) or bool(_OURS_REFORMATTED.search(start))
    )


def overview(path: Path) -> Overview:
    """Read a whole cassette and sum it up."""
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
    """Return the model that a reply says it came from, if it names one."""
    if exchange.response.text:
        found = _STREAMED_MODEL.search(exchange.response.text)
        return found[1] if found else None
    if api := decision_api_of(exchange.request.path):
        with suppress(UnreadableError):
            model = api.translated(exchange.as_reply().content).get("model")
            return model if isinstance(model, str) else None
    try:
        named = msgspec.json.decode(exchange.response.body, type=_ModelFields)
        return named.model or named.version
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return None


def subject(exchange: Exchange) -> str:
    """Return what tells a request from its neighbours: its state or its last message."""
    request = exchange.as_request()
    provider = stored_route(request.path).provider
    with suppress(UnreadableError):
        transcript = provider.read(request, exchange.as_reply())
        if transcript and transcript.prompt:
            return transcript.prompt[-1].text
    try:
        fields = msgspec.json.decode(request.body, type=_PromptFields)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return ""
    part = fields.state or fields.input or fields.prompt or ""
    return part if isinstance(part, str) else msgspec.json.encode(part).decode()


def select(path: Path, wanted: str) -> list[Exchange]:
    """Find the exchange on a line, or those whose key starts with 8 or more given characters."""
    exchanges = read_exchanges(path)
    if len(wanted) < 8:
        kind = "line"
        found = [exchange for line, exchange in exchanges if str(line) == wanted]
    else:
        kind = "key"
        found = [exchange for _, exchange in exchanges if exchange.key.startswith(wanted.lower())]
    if not found:
        raise InputError(
            f"no exchange has the {kind} {wanted!r}. Give a line number "
            "or at least 8 characters of a key, as `jevsim cassette show` lists them.",
            path,
        )
    return found
