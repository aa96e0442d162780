"""Amazon's binary event stream, in which each frame has headers, a payload and two checksums."""

import struct
from collections.abc import Mapping
from zlib import crc32

MEDIA_TYPE = "application/vnd.amazon.eventstream"

_PRELUDE = 12
_STRING = 7
# By a header's type, the size of its value. The other types give their own.
_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def frame(headers: Mapping[str, str], payload: bytes) -> bytes:
    """Encode one frame, whose headers are all text."""
    encoded = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), _STRING, len(value))
        + value.encode()
        for name, value in headers.items()
    )
    return _assemble(encoded, payload)


def frame_end(content: bytes | bytearray, start: int) -> int | None:
    """Find the end of the frame that begins at `start`, or return None if it isn't all there."""
    size = int.from_bytes(content[start : start + 4])
    return start + size if _PRELUDE + 4 <= size <= len(content) - start else None


def headers_of(whole: bytes) -> dict[str, str]:
    """Decode those headers of a frame whose values are text."""
    rest = _parts(whole)[0]
    found = {}
    while len(rest) > 1 and len(rest) > rest[0] + 1:
        name_end = rest[0] + 1
        name = rest[1:name_end]
        kind = rest[name_end]
        rest = rest[name_end + 1 :]
        size = _SIZES.get(kind, 2 + int.from_bytes(rest[:2]))
        if kind == _STRING:
            found[name.decode(errors="replace")] = rest[2:size].decode(errors="replace")
        rest = rest[size:]
    return found


def payload_of(whole: bytes) -> bytes:
    return _parts(whole)[1]


def with_payload(whole: bytes, payload: bytes) -> bytes:
    """Replace a frame's payload, and renew its sizes and checksums."""
    return _assemble(_parts(whole)[0], payload)


def _parts(whole: bytes) -> tuple[bytes, bytes]:
    """Split a frame into its encoded headers and its payload."""
    middle = _PRELUDE + int.from_bytes(whole[4:8])
    return whole[_PRELUDE:middle], whole[middle:-4]


def _assemble(headers: bytes, payload: bytes) -> bytes:
    sizes = struct.pack(">II", _PRELUDE + len(headers) + len(payload) + 4, len(headers))
    body = sizes + crc32(sizes).to_bytes(4) + headers + payload
    return body + crc32(body).to_bytes(4)
