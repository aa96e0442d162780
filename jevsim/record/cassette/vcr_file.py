"""Reading a vcrpy cassette, in YAML or JSON, without running anything that it holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import yaml

from jevsim.core.documents import TOO_DEEP, parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import MAX_LINE_BYTES, decode_text, read_document
from jevsim.core.text import clip
from jevsim.core.wire.limits import MAX_NESTING

# The C loader is some twenty times faster, and absent from a few builds of PyYAML.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Small, so that the limit is checked before a compressed body can grow far beyond it.
_PIECE_BYTES = 512


class Interaction(NamedTuple):
    """One request and its reply, as vcrpy stored them.

    Header names are in lower case. Neither body has been decompressed.
    """

    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    status: int
    reply_headers: dict[str, str]
    content: bytes


def read_interactions(path: Path) -> Iterator[Interaction]:
    """Yield a vcrpy cassette's interactions, in order."""
    data = read_document(path)
    is_json = data.lstrip().startswith(b"{")
    document = parse_json(data, path) if is_json else _parse_yaml(decode_text(data, path), path)
    if not (isinstance(document, dict) and isinstance(document.get("interactions"), list)):
        raise InputError(
            "it has no list of `interactions`. Name a vcrpy cassette, a jevkit .jevl file or the "
            "folder of a jevassert pack.",
            path,
        )
    for number, given in enumerate(document["interactions"], 1):
        if (interaction := _interaction(given)) is None:
            raise InputError(
                f"interaction {number} lacks a request with `method` and `uri`, or a response "
                "with a status. Record it again with vcrpy.",
                path,
            )
        yield interaction


def decoded_content(interaction: Interaction) -> bytes:
    """Return the reply's body, decompressed. Raises `ValueError` if that can't be done."""
    encoding = interaction.reply_headers.get("content-encoding", "")
    packed = interaction.content
    # Some versions of vcrpy store the decoded text and keep the header.
    if not encoding or _is_text(packed):
        return packed
    pieces = (packed[at : at + _PIECE_BYTES] for at in range(0, len(packed), _PIECE_BYTES))
    response = httpx2.Response(200, headers={"content-encoding": encoding}, content=pieces)
    content = bytearray()
    try:
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > MAX_LINE_BYTES:
                raise ValueError("the reply is over the limit of 64 MiB. Delete it.")
    except httpx2.DecodingError:
        content = bytearray(packed)
    # Older releases of httpx2 raise nothing for a body that breaks off.
    if not content or content == packed:
        remedy = "Install brotli" if encoding == "br" else "Record it again"
        raise ValueError(f"the reply can't be decoded as {clip(encoding)!r}. {remedy}.")
    return bytes(content)


def _is_text(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _parse_yaml(text: str, path: Path) -> Any:
    try:
        _check_size(text, path)
        return yaml.load(text, _LOADER)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = clip(getattr(error, "problem", None) or type(error).__name__, 120)
        raise InputError(
            f"not plain YAML ({cause}). Correct that line; Python objects are never loaded.",
            path,
            mark and mark.line + 1,
        ) from None


def _check_size(text: str, path: Path) -> None:
    """Refuse deep nesting, which overflows the C loader, and merge keys, which can explode."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        line = event.start_mark.line + 1 if event.start_mark else None
        if depth > MAX_NESTING:
            raise InputError(TOO_DEEP, path, line)
        if isinstance(event, yaml.ScalarEvent) and (
            (event.value == "<<" and event.implicit[0]) or (event.tag or "").endswith(":merge")
        ):
            raise InputError("vcrpy writes no merge keys. Write the fields out.", path, line)


def _interaction(given: Any) -> Interaction | None:
    match given:
        case {
            "request": {"method": str(method), "uri": str(url)} as request,
            # The second form is what vcrpy once wrote for httpx.
            "response": ({"status": {"code": int(status)}} | {"status_code": int(status)}) as reply,
        }:
            return Interaction(
                method,
                url,
                _headers(request.get("headers")),
                _bytes(request.get("body")),
                status,
                _headers(reply.get("headers")),
                _bytes(reply.get("body", reply.get("content"))),
            )
    return None


def _headers(given: Any) -> dict[str, str]:
    if not isinstance(given, dict):
        return {}
    headers = {}
    for name, value in given.items():
        values = value if type(value) is list else [value]
        headers[str(name).lower()] = ", ".join(_bytes(one).decode("latin-1") for one in values)
    return headers


def _bytes(given: Any) -> bytes:
    if isinstance(given, dict):
        given = given.get("string")
    if isinstance(given, str):
        return given.encode(errors="replace")
    return given if isinstance(given, bytes) else b""
