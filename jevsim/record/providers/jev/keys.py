"""Putting a Jev request into canonical form, from its decoded body or by two quicker ways."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from jevsim.core.wire.messages import Request
from jevsim.core.wire.questions import Questionnaire, canonical_question
from jevsim.record.providers.bodies import RefusedRequestError, decompress
from jevsim.record.providers.provider import Json

SYSTEM_ONE = "/v1/systemone"

_MOST_BYTES = 1 << 18
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class _Parts(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    model: msgspec.Raw
    questions: msgspec.Raw
    state: msgspec.Raw


split_body = msgspec.json.Decoder(_Parts).decode


def canonical_body(body: Json) -> Json:
    """Sort a request's top-level fields and its questions.

    The order of options and of keys inside the state is kept, because Jev's answer depends on it.
    """
    body = dict(sorted(body.items()))
    if isinstance(questions := body.get("questions"), Mapping):
        body["questions"] = {
            key: canonical_question(question) if isinstance(question, Mapping) else question
            for key, question in sorted(questions.items())
        }
    return body


def jev_request(
    model: str, state: bytes, questionnaire: Questionnaire, secrets: tuple[str, ...] = ()
) -> Request:
    """Make a canonical request from a state and questions that are already encoded."""
    parts = (msgspec.json.encode(model), questionnaire.canonical, state)
    return Request("POST", SYSTEM_ONE, b'{"model":%b,"questions":%b,"state":%b}' % parts, secrets)


def guess_request(body: bytes) -> Request | None:
    """Guess a request's canonical form without decoding its state.

    The SDK mostly sends a state in canonical form already. A guess is used only if the cassette
    holds its key, which proves it equal to a request that was read in full.
    """
    if len(body) > _MOST_BYTES:
        return None
    try:
        parts = split_body(decompress(body, "zstd") if body.startswith(_ZSTD_MAGIC) else body)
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
    return msgspec.json.encode(canonical_body(alone))[1:-1]
