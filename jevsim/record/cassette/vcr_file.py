"""Reading a vcrpy cassette without running anything that it holds.

Besides vcrpy's own YAML and JSON, this reads the layouts of pydantic-ai, LangChain and cassetter.
A body in any other layout is refused, since it would replay as an empty one.
"""

import gzip
import re
import tomllib
import zlib
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import httpx2
import msgspec
import yaml

from jevsim.core.documents import TOO_DEEP, parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import MAX_LINE_BYTES, decode_text, read_document, reading
from jevsim.core.text import clip
from jevsim.core.wire.limits import MAX_NESTING
from jevsim.record.cassette.lines import LFS_POINTER

# Small, so that the limit is checked before a compressed body can grow far beyond it.
_PIECE_BYTES = 512
_MOST_UNPACKED_BYTES = 256 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_SUFFIXES = (".yaml", ".yml", ".json", ".toml")
_LISTS = re.compile(
    rb"""(?m)^(?:\xef\xbb\xbf)?(?:\w*interactions:|\[\[interactions|requests:\s+- )"""
    rb"""|"interactions"\s*:"""
)
_OTHER_PROTOCOLS = {"grpc_interactions": "gRPC", "ws_interactions": "WebSocket"}


# The C loader is some twenty times faster, and absent from a few builds of PyYAML.
class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads a plain scalar as text, unless it is one of JSON's values as cassettes write them.

    cassetter writes YAML 1.2, and so leaves bare the 1:30 that PyYAML would read as 90.
    """

    yaml_implicit_resolvers: ClassVar[dict[str | None, list[tuple[str, re.Pattern[str]]]]] = {
        None: [
            (f"tag:yaml.org,2002:{name}", re.compile(f"(?:{pattern})$"))
            for name, pattern in {
                "null": "null|~|",
                "bool": "true|false",
                "int": "-?(?:0|[1-9][0-9]*)",
                "float": r"-?[0-9]+\.[0-9]+(?:e[-+][0-9]+)?",
            }.items()
        ]
    }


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
    # Whether the request was stored with its JSON keys sorted, and not as it was sent.
    is_sorted: bool = False


def find_vcr_files(folder: Path) -> list[Path]:
    """List the files under a folder that are cassettes, by their names and how they start."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and _may_be_cassette(path))


def read_interactions(path: Path, skipped: Counter[str]) -> Iterator[Interaction]:
    """Yield a cassette's HTTP interactions, in order, and count the others as `skipped`."""
    document = _parse(path)
    match document:
        case {"interactions": list(listed)}:
            pass
        case {"requests": list(requests), "responses": list(responses)}:
            if len(requests) != len(responses):
                raise InputError("it has not one response for each request. Record it again.", path)
            pairs = zip(requests, responses, strict=True)
            listed = [{"request": request, "response": response} for request, response in pairs]
        case _:
            raise InputError(
                "it has no list of `interactions`. Name a vcrpy cassette or a folder of them, a "
                "jevkit .jevl file or the folder of a jevassert pack.",
                path,
            )
    for name, protocol in _OTHER_PROTOCOLS.items():
        if others := document.get(name):
            skipped[f"{protocol}, which jevsim does not replay"] += len(others)
    for number, given in enumerate(listed, 1):
        try:
            yield _interaction(given)
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"interaction {number} {error}", path) from None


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


def _may_be_cassette(path: Path) -> bool:
    name = path.name.lower()
    if not name.removesuffix(".gz").endswith(_SUFFIXES):
        return False
    with reading(path) as stream:
        start = stream.read(4096)
    # What can't be looked into may be a cassette, and must not pass unmentioned.
    if start.startswith((_GZIP_MAGIC, LFS_POINTER)):
        return True
    return bool(_LISTS.search(start))


def _parse(path: Path) -> Any:
    data = read_document(path)
    if data.startswith(LFS_POINTER):
        raise InputError("this is a Git LFS pointer, not the cassette. Run `git lfs pull`.", path)
    if data.startswith(_GZIP_MAGIC):
        data = _unpacked(data, path)
    if data.lstrip().startswith(b"{"):
        return parse_json(data, path)
    text = decode_text(data, path)
    if path.suffix.lower() != ".toml":
        return _parse_yaml(text, path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not TOML ({clip(str(error), 120)}). Correct it.", path) from None


def _unpacked(data: bytes, path: Path) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=BytesIO(data)).read(_MOST_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError("the compressed file is damaged. Restore it.", path) from None
    if len(content) > _MOST_UNPACKED_BYTES:
        raise InputError("unpacked, the file is over the limit of 256 MiB. Split it.", path)
    return content


def _parse_yaml(text: str, path: Path) -> Any:
    try:
        _check_size(text, path)
        return yaml.load(text, _Loader)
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
    for event in yaml.parse(text, _Loader):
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


def _interaction(given: Any) -> Interaction:
    """Read one entry of a cassette. Raises `ValueError`, with what is wrong with it."""
    match given:
        case {
            "request": {"method": str(method), "uri": str(url)} as request,
            # The second form is what vcrpy once wrote for httpx, and the third is cassetter's.
            "response": (
                {"status": {"code": int(status)}}
                | {"status_code": int(status)}
                | {"status": int(status)}
            ) as reply,
        }:
            body = _body(request)
            if body is None and isinstance(request.get("body"), dict | list):
                # vcrpy keeps the value that aiohttp was given as `json=`.
                body = _json(request["body"])
            content = _body(reply)
            if content is None:
                raise ValueError(
                    "has its reply in a layout that jevsim does not know. `pytest --jevsim-adopt` "
                    "reads it through the suite's own serializer."
                )
            return Interaction(
                method,
                url,
                _headers(request.get("headers")),
                body or b"",
                status,
                _headers(reply.get("headers")),
                content,
                is_sorted="parsed_body" in request,
            )
    raise ValueError(
        "lacks a request with `method` and `uri`, or a response with a status. Record it again "
        "with vcrpy."
    )


def _body(message: dict[str, Any]) -> bytes | None:
    """Read the body of a request or a reply, or return None if it has none in a known layout."""
    if message.get("parsed_body") is not None:
        return _json(message["parsed_body"])
    match message:
        case {"body_type": "none"} | {"body": {"type": "none"}}:
            return b""
        case {"body": {"type": "json", "content": value}}:
            return _json(value)
        case {"body_type": "binary", "body_content": str(digits)} | {
            "body": {"type": "binary", "content": str(digits)}
        }:
            return bytes.fromhex(digits)
        case (
            {"body_type": "json" | "text", "body_content": content}
            | {"body": {"type": "text", "content": content}}
            | {"body": {"string": content}}
            | {"body": content}
            | {"content": content}
        ) if isinstance(content, str | bytes | None):
            return _bytes(content)
    return None


def _json(value: Any) -> bytes:
    """Encode a body that is stored as a value. YAML's aliases may make it of any size."""
    room = MAX_LINE_BYTES
    waiting = [value]
    while waiting:
        item = waiting.pop()
        room -= len(item) if isinstance(item, str | bytes) else 0
        if isinstance(item, dict | list):
            # The weight keeps this walk short, and still allows four million values.
            room -= 16 * len(item)
            waiting += [*item, *item.values()] if isinstance(item, dict) else item
        if room < 0:
            raise ValueError("has a body over the limit of 64 MiB. Delete it.")
    return msgspec.json.encode(value)


def _headers(given: Any) -> dict[str, str]:
    if not isinstance(given, dict):
        return {}
    headers = {}
    for name, value in given.items():
        values = value if type(value) is list else [value]
        headers[str(name).lower()] = ", ".join(_bytes(one).decode("latin-1") for one in values)
    return headers


def _bytes(given: Any) -> bytes:
    if isinstance(given, str):
        return given.encode(errors="replace")
    return given if isinstance(given, bytes) else b""
