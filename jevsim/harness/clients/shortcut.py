"""A cheap guess at a Jev request's canonical form, for replay.

The SDK mostly sends a state in canonical form already, so it need not be decoded. A guess is used
only if the cassette holds its key, which proves it equal to a request that was read in full.
"""

from functools import lru_cache

import msgspec

from jevsim.harness.bodies import RefusedRequestError, decompress
from jevsim.protocol.messages import SYSTEM_ONE, Request, json_request

_MOST_BYTES = 1 << 18
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class _Parts(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    model: msgspec.Raw
    questions: msgspec.Raw
    state: msgspec.Raw


_split = msgspec.json.Decoder(_Parts).decode


def guess_request(body: bytes) -> Request | None:
    if len(body) > _MOST_BYTES:
        return None
    try:
        parts = _split(decompress(body, "zstd") if body.startswith(_ZSTD_MAGIC) else body)
        if len(parts.questions) > _MOST_BYTES:
            return None
        questions = _canonical_field(bytes(parts.questions))
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError, RefusedRequestError):
        return None
    pieces = (b'{"model":', parts.model, b",", questions, b',"state":', parts.state, b"}")
    return Request("POST", SYSTEM_ONE, b"".join(pieces))


@lru_cache(32)
def _canonical_field(questions: bytes) -> bytes:
    alone = {"questions": msgspec.json.decode(questions)}
    return json_request("POST", SYSTEM_ONE, alone).body[1:-1]
