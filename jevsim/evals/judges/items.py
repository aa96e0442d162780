"""The questions that an LLM judge asks one by one, and finding their recordings."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from jevsim.core.wire.messages import Reply, Request
from jevsim.core.wire.questions import Question
from jevsim.evals.judges.features import LOGPROBS, Features, Support, given_up
from jevsim.evals.judges.prompts import ChatPrompt, write_prompt
from jevsim.evals.judges.usage import Usage
from jevsim.record.backends.backend import Backend, Miss
from jevsim.record.backends.live import ServiceError
from jevsim.record.cassette.store import Cassette


@dataclass(eq=False)
class Item:
    """One question about one state, as it is sent and as it is stored, and how it has fared."""

    sent: tuple[bytes, Question]
    stored: tuple[bytes, Question]
    # Whether it is a repeat, which needs an answer of its own.
    fresh: bool
    ways: Sequence[Features]
    # Its whole query in Jev's format, in which the redactor can find the state's fields.
    query: Request
    # The features that it must do without. Items with one key share them, so that a later one is
    # never asked in an earlier way, and a replay deals their answers in the same order.
    refused: set[str] = field(default_factory=set)
    # The features of its latest request.
    features: Features = frozenset()
    # In a replay, the way in which it is recorded to have failed.
    failed_as: Features | None = None
    # The tokens of the replies that were paid for, and asked for again in another way.
    discarded: Usage | None = None
    outcome: Reply | Miss | ServiceError | None = None


class Search:
    """Finds the ways in which a cassette holds the items of one batch."""

    def __init__(
        self,
        backend: Backend,
        support: Support,
        request: Callable[[ChatPrompt, Features, int], Request],
    ) -> None:
        self._backend = backend
        self._support = support
        self._request = request
        # Most ways to ask use log-probabilities, and each costs a key to look for.
        cassette = backend.cassette
        self._skips_logprobs = bool(backend.offline and cassette and not _has_logprobs(cassette))
        # By key, how many of its answers the items so far have taken.
        self._taken: Counter[str] = Counter()
        # By the key of their best way, the `refused` of equal items.
        self._refused: dict[str, set[str]] = {}

    def find(self, item: Item) -> bool:
        """Whether the cassette answers an item, whose `features` are then those of its recording.

        Equal items take the answers of each way in turn.
        """
        backend = self._backend
        if not (cassette := backend.cassette):
            return False
        answered = None
        for features, key in self._keys(item):
            if features == item.ways[0]:
                item.refused = self._refused.setdefault(key, item.refused)
            if count := cassette.count(key):
                answered = item.features = features
                item.failed_as = None
                # New questions are then asked as these were, and a miss is explained by them.
                item.refused |= given_up(item.ways, features)
                self._support.note(features, item.refused)
                if backend.served.get(key, 0) + self._taken[key] < count:
                    self._taken[key] += 1
                    return True
            if backend.offline and (failure := cassette.failure(key)) and failure.after >= count:
                item.failed_as = features
        may_repeat = backend.offline and not item.fresh and item.failed_as is None
        return may_repeat and answered is not None

    def _keys(self, item: Item) -> Iterator[tuple[Features, str]]:
        """Each way to ask an item, with the key of its request."""
        options = len(item.stored[1].options())
        for stated, ways in groupby(item.ways, lambda way: LOGPROBS not in way):
            if self._skips_logprobs and not stated:
                continue
            prompt = write_prompt(*item.stored, stated=stated)
            # These differ only in our parameters, so if one has nothing to redact, none has.
            is_clean = False
            for features in ways:
                request = self._request(prompt, features, options)
                stored = request if is_clean else self._backend.redactor.request(request)
                is_clean = stored == request
                yield features, stored.key()


def _has_logprobs(cassette: Cassette) -> bool:
    """Tell whether any request in a cassette may have asked for log-probabilities."""
    try:
        status = cassette.location.stat()
        return _mentions_logprobs(cassette.location, status.st_size, status.st_mtime_ns)
    except OSError:
        return True


@lru_cache(16)
def _mentions_logprobs(path: Path, _size: int, _changed_ns: int) -> bool:
    with path.open("rb") as lines:
        return any(b"top_logprobs" in line for line in lines)
