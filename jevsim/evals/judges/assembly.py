"""Finding recorded answers question by question, for a request that is not recorded whole.

Where a judge answers each question on its own, as Jev does, any exchange with the same API, model,
state and question will do. Answers are served in the order of the file, which later recordings
can't change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import msgspec

from jevsim.core.wire.messages import Reply, Request
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.jev.keys import SYSTEM_ONE, split_body
from jevsim.record.providers.routing import decision_api_of

# A state with more exchanges than this is likely to be asked about as often, so it is read once.
_MOST_REREAD = 8


class Piece(NamedTuple):
    """A recorded reply that answers some of a request's questions."""

    reply: Reply
    # By the id of each question that it answers, the id that the question was recorded with.
    ids: dict[str, str]
    # An exchange's tokens and time count once, however many requests it serves.
    is_first_use: bool


class Assembly(NamedTuple):
    """The recorded answers to one request, gathered from other exchanges."""

    pieces: list[Piece]
    # The ids of the questions that no piece answers.
    rest: list[str]
    # How many equal requests came before it.
    turn: int


class _Place(NamedTuple):
    """Where a question was answered: the exchange, and the question's id in it."""

    key: str
    occurrence: int
    id: str


_Places = dict[bytes, list[_Place]]


class Assembler:
    """Finds a request's answers among the exchanges that have the same model and state.

    It reads the whole cassette when it is made, and does not see what is recorded afterwards.
    `served` counts each key's exchanges that have been used, and this adds to it.
    """

    def __init__(self, cassette: Cassette, served: dict[str, int]) -> None:
        self._cassette = cassette
        self._served = served
        # By model and state, the key of each exchange.
        self._keys: defaultdict[bytes, list[str]] = defaultdict(list)
        # The places of the states that have many exchanges, kept so that they are read once.
        self._crowded: dict[bytes, _Places] = {}
        self._turns: Counter[str] = Counter()
        for _, exchange in cassette.exchanges():
            if not (exchange.failed or exchange.volatile):
                subject, _questions = _split(exchange.request.path, exchange.request.body)
                if subject:
                    self._keys[subject].append(exchange.key)

    def assemble(self, request: Request, *, again: bool, by_id: bool) -> Assembly | None:
        """Gather the recorded answers to a redacted request, or return None if there are none.

        The nth time that a request comes, it gets the nth answer to each question. With `again`,
        the last answer serves once they run out. With `by_id`, a question must also have the same
        id.
        """
        subject, encoded = _split(request.path, request.body)
        # Cases that differ only in volatile values have one subject, and must not share answers.
        if not subject or subject not in self._keys or request.volatile:
            return None
        key = request.key()
        # The backend has rules of its own for a request that failed, or that it can serve again.
        if self._cassette.failure(key):
            return None
        again = again and not self._cassette.count(key)
        turn = self._turns[key]
        self._turns[key] += 1
        replies: dict[tuple[str, int], Reply] = {}
        places = self._places(subject, replies)
        questions = _questions_in(bytes(encoded))
        pieces: dict[tuple[str, int], Piece] = {}
        rest = []
        for name, question in questions.items():
            others = (place for place in places.get(question, ()) if place.key != key)
            known = _one_per_exchange(others, name, by_id=by_id)
            if not known or (turn >= len(known) and not again):
                rest.append(name)
                continue
            place = known[min(turn, len(known) - 1)]
            source = place.key, place.occurrence
            if source not in pieces:
                reply = replies.get(source) or self._cassette.answer(*source).as_reply()
                served = self._served.get(place.key, 0)
                pieces[source] = Piece(reply, {}, is_first_use=place.occurrence >= served)
                self._served[place.key] = max(served, place.occurrence + 1)
            pieces[source].ids[name] = place.id
        return Assembly(list(pieces.values()), rest, turn) if pieces else None

    def _places(self, subject: bytes, replies: dict[tuple[str, int], Reply]) -> _Places:
        """Where each question about a state was answered. What is read is left in `replies`."""
        if subject in self._crowded:
            return self._crowded[subject]
        places: _Places = {}
        keys = self._keys[subject]
        seen: Counter[str] = Counter()
        for key in keys:
            occurrence = seen[key]
            seen[key] += 1
            # Another process may have written it since the cassette was opened.
            if occurrence >= self._cassette.count(key):
                continue
            exchange = self._cassette.whole(self._cassette.answer(key, occurrence))
            # A request that was edited by hand is not the one that was answered.
            if (request := exchange.as_request()).key() != key:
                continue
            replies[key, occurrence] = exchange.as_reply()
            _, encoded = _split(request.path, request.body)
            for name, question in _questions_in(bytes(encoded)).items():
                places.setdefault(question, []).append(_Place(key, occurrence, name))
        if len(keys) > _MOST_REREAD:
            self._crowded[subject] = places
        return places


def _one_per_exchange(places: Iterable[_Place], name: str, *, by_id: bool) -> list[_Place]:
    """Choose one place in each exchange, preferring the one with this question's id.

    So two rubrics that asked the same in one request keep their own answers.
    """
    chosen: dict[tuple[str, int], _Place] = {}
    for place in places:
        if place.id == name or not (by_id or (place.key, place.occurrence) in chosen):
            chosen[place.key, place.occurrence] = place
    return list(chosen.values())


def _split(path: str, body: bytes | msgspec.Raw) -> tuple[bytes, bytes | msgspec.Raw]:
    """Split a body into a digest of its model and state, and its questions.

    A request for no decisions gives an empty digest, as does one to Jev that has other fields.
    """
    if path != SYSTEM_ONE:
        return _split_translated(path, body)
    try:
        parts = split_body(body)
    except (msgspec.MsgspecError, RecursionError):
        return b"", msgspec.Raw()
    return sha256(b"".join((parts.model, parts.state))).digest()[:16], parts.questions


def _split_translated(path: str, body: bytes | msgspec.Raw) -> tuple[bytes, bytes]:
    """Split another API's request into a digest of all but its questions, and those."""
    if api := decision_api_of(path):
        decoded = msgspec.json.decode(body)
        if holder := api.questions_holder(decoded):
            questions = msgspec.json.encode(holder.pop("questions"))
            return sha256(msgspec.json.encode((path, decoded))).digest()[:16], questions
    return b"", b""


_decode_questions = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@lru_cache(64)
def _questions_in(encoded: bytes) -> dict[str, bytes]:
    try:
        return {name: bytes(raw) for name, raw in _decode_questions(encoded).items()}
    except msgspec.MsgspecError:
        return {}
