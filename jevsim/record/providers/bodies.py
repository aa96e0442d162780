"""Decoding a request's body, without what differs between two sendings of the same request."""

import re
import sys
import zlib
from base64 import b64decode
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.limits import MAX_BODY_BYTES, too_deep

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)
_PART_NAME = re.compile(rb';\s*name="?([^";\r\n]+)', re.IGNORECASE)
_RANDOM_REFERENCE = re.compile(rb"<image:[0-9a-f]{32}>")
_MOST_PARTS = 1000
_MOST_FRAMES = 100


class RefusedRequestError(InputError):
    """A request that can't be read, with the HTTP status that a service gives it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def read_body(headers: Mapping[str, str], body: bytes, nesting: int) -> Any:
    """Decode a request's JSON, or return None if it has no body. Raises `RefusedRequestError`.

    An image is replaced by a digest of its content.
    """
    if not body:
        return None
    encoding = headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity") and len(body) <= MAX_BODY_BYTES:
        body = decompress(body, encoding)
    if len(body) > MAX_BODY_BYTES:
        raise RefusedRequestError(413, "the request is over the limit of 32 MiB. Send less.")
    parts: dict[str, bytes] = {}
    content_type = headers.get("content-type", "")
    if content_type.lower().startswith("multipart/"):
        parts = _split_parts(body, content_type)
        body = parts["request"]
    if too_deep(body, nesting):
        raise RefusedRequestError(400, f"the request nests deeper than {nesting} levels.")
    try:
        value = msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RefusedRequestError(400, f"the request's body is not JSON: {error}") from None
    if isinstance(value, dict) and isinstance(value.get("assets"), dict):
        return _with_stable_assets(value, parts)
    return value


def decompress(body: bytes, encoding: str) -> bytes:
    """Decompress a body, to at most one byte more than the limit, however much it would give."""
    if encoding not in ("zstd", "gzip", "x-gzip"):
        raise RefusedRequestError(415, f"the encoding {clip(encoding)!r} is not zstd or gzip.")
    content = b""
    for _ in range(_MOST_FRAMES):
        frame = zstd.ZstdDecompressor() if encoding == "zstd" else zlib.decompressobj(wbits=31)
        try:
            content += frame.decompress(body, MAX_BODY_BYTES + 1 - len(content))
        except (zstd.ZstdError, zlib.error):
            break
        if len(content) > MAX_BODY_BYTES or (frame.eof and not frame.unused_data):
            return content
        if not frame.eof:
            break
        body = frame.unused_data
    raise RefusedRequestError(400, f"the request's body is not valid {encoding}.")


def multipart(body: bytes, content_type: str) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield the name, head and content of each part of a body. One that is not whole has none."""
    boundary = _BOUNDARY.search(content_type)
    if not boundary:
        return
    pieces = (b"\r\n" + body).split(b"\r\n--" + boundary[1].strip().encode(), _MOST_PARTS + 1)
    if not pieces[-1].startswith(b"--"):
        return
    for piece in pieces[1:-1]:
        head, _, content = piece.partition(b"\r\n\r\n")
        named = _PART_NAME.search(head[:2000])
        name = named[1].decode("latin-1") if named else ""
        yield name, head[:2000], content


def _split_parts(body: bytes, content_type: str) -> dict[str, bytes]:
    parts = {name: content for name, _, content in multipart(body, content_type)}
    if "request" not in parts:
        raise RefusedRequestError(
            400,
            f"a multipart body must be whole, with a part named 'request' and at most "
            f"{_MOST_PARTS:,} in all.",
        )
    return parts


def _with_stable_assets(value: dict[str, Any], parts: dict[str, bytes]) -> Any:
    """Replace the random names by which Jev's SDK refers to images with digests of the images."""
    assets = value["assets"]
    references = {}
    digests = {name: sha256(content).hexdigest() for name, content in parts.items()}
    for name, asset in assets.items():
        if digest := _digest_of(asset, digests):
            assets[name] = {"type": "image", "sha256": digest}
            references[name.encode()] = f"<image:{digest[:32]}>".encode()
    encoded = msgspec.json.encode(value)
    stable = msgspec.json.decode(
        _RANDOM_REFERENCE.sub(lambda found: references.get(found[0], found[0]), encoded)
    )
    return stable | {"assets": dict(sorted(stable["assets"].items()))}


def _digest_of(asset: Any, digests: dict[str, str]) -> str | None:
    """Return the digest of an image, whether it is sent in a part or in base64."""
    match asset:
        case {"part": str(part)}:
            if part not in digests:
                raise RefusedRequestError(400, f"the request has no part named {clip(part)!r}.")
            return digests[part]
        case {"data_base64": str(data)}:
            try:
                return sha256(b64decode(data)).hexdigest()
            except ValueError:
                raise RefusedRequestError(400, "an image's data is not base64.") from None
    return None
