"""The errors that say something about a request or its key, and not about the moment.

Such an error is stored as failed. But if its caller sent the request again and got an answer, the
error is one of that request's replies: it is stored like an answer, and replays in its place.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256

from msgspec.structs import replace

from jevsim.core.secrets import SCRUBBED
from jevsim.record.cassette.exchange import Exchange, is_transient
from jevsim.record.providers.tools import is_tool

# An escape of JSON's, which is to be left whole, or a word that may have a gap in it.
_WORD = re.compile(rb"\\u\w{4}|\\.|(?:[\w*-]|\.{3}|\xe2\x80\xa6)+")
_GAP = re.compile(rb"\*{3,}|\.{3}|\xe2\x80\xa6")
_SHORTEST_HINT = 3
_VERSION_OF_AFTER = 2


def is_rejection(exchange: Exchange) -> bool:
    """Tell whether a model's service turned a request down, in a way that no SDK retries."""
    response = exchange.response
    return not (is_transient(response.status) or response.broken or is_tool(exchange.request.path))


def as_answer(rejection: Exchange) -> Exchange:
    """Return the line of an error that an answer followed."""
    return replace(rejection, failed=False, after=0)


def without_key_hints(content: bytes, secrets: Sequence[str]) -> bytes:
    """Remove what a refusal of access shows of a key: its two ends, or its hash."""
    keys = [secret.encode() for secret in secrets]
    hashes = {sha256(key).hexdigest().encode() for key in keys}

    def is_hint(word: bytes) -> bool:
        start, *rest = _GAP.split(word)
        if not rest:
            return word in hashes
        end = rest[-1]
        if len(start + end) < _SHORTEST_HINT:
            return False
        # Stars say so themselves, which matters where an imported request has lost its key.
        return b"***" in word or any(key.startswith(start) and key.endswith(end) for key in keys)

    return _WORD.sub(lambda found: SCRUBBED.encode() if is_hint(found[0]) else found[0], content)


def keeping_place(old: Exchange, remade: Exchange) -> Exchange:
    """Return a line that was made again, still as an answer if it was an error stored as one."""
    return as_answer(remade) if is_rejection(old) and not old.failed else remade


def in_sequence(exchanges: Iterable[Exchange]) -> list[Exchange]:
    """Give each failure among one run's exchanges its place among the answers to its request."""
    placed = list(exchanges)
    last_answers = {one.key: index for index, one in enumerate(placed) if not one.failed}
    answers: Counter[str] = Counter()
    for index, one in enumerate(placed):
        if not one.failed:
            answers[one.key] += 1
        elif is_rejection(one) and index < last_answers.get(one.key, 0):
            placed[index] = as_answer(one)
            answers[one.key] += 1
        elif answers[one.key]:
            placed[index] = replace(one, v=max(one.v, _VERSION_OF_AFTER), after=answers[one.key])
    return placed
