"""An LLM as the judge: one question a request, whatever the API."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.answers import Answer, InvalidAnswerError, make_answer
from jevsim.core.wire.messages import SIMULATED_MODEL, UNUSABLE_HEADER, Reply, Request
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Question, is_jev
from jevsim.evals.judges.budget import charge_for
from jevsim.evals.judges.costs import Forecast, chat_tokens
from jevsim.evals.judges.judge import (
    SIMULATED_INFO,
    Judge,
    JudgeResult,
    JudgeSettings,
    joined,
    unanswered,
)
from jevsim.evals.judges.prompts import (
    ChatPrompt,
    Token,
    stated_probabilities,
    token_probabilities,
    write_prompt,
)
from jevsim.evals.judges.usage import RequestInfo, Usage
from jevsim.record.backends.backend import UNWRITTEN, Backend, Miss
from jevsim.record.backends.batch import Call, Progress, exchange
from jevsim.record.backends.context import unhooked
from jevsim.record.backends.live import LiveClient, ServiceError
from jevsim.record.providers.jev.keys import jev_request, split_body
from jevsim.record.providers.provider import Json, Provider
from jevsim.record.providers.wire import json_request

Features = frozenset[str]
"""The features that a request uses, of those that not every server or model has."""

LOGPROBS, SCHEMA = "logprobs", "schema"
# No API lists more alternatives to a token than this.
MAX_TOP_LOGPROBS = 20
# How many questions are sent alone, at most, to find out which features the server has.
_MAX_PROBES = 3


class Completion(NamedTuple):
    """A chat reply, in terms that every API shares."""

    model: str | None
    usage: Usage | None
    text: str
    tokens: Sequence[Token] = ()
    # Why there is no answer, if the API says: a refusal, say.
    problem: str | None = None


class _Item(NamedTuple):
    """One question about one state, as it is sent and as it is stored."""

    sent: tuple[bytes, Question]
    stored: tuple[bytes, Question]
    # Whether it is a repeat, which needs an answer of its own.
    fresh: bool


class ChatJudge(Judge):
    """The base class of LLM judges, of which each API gives `body` and `completion`.

    The first request finds out which features the server lacks, such as log-probabilities. A replay
    uses the features that were recorded.
    """

    provider: Provider
    endpoint: str
    # The combinations of features to try, the best first.
    feature_sets: tuple[Features, ...]
    # By feature, the words of an error that show it to be lacking.
    error_words: ClassVar[dict[str, tuple[bytes, ...]]]

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        if not model:
            raise InputError(f"the judge names no model. Write {self.form}.")
        super().__init__(model, settings)
        self._client = LiveClient(
            self.provider,
            api_key=settings.api_key,
            base_url=settings.base_url,
            timeout_s=settings.timeout_s,
            max_attempts=settings.max_attempts,
            options=self.error_words.get(LOGPROBS, ()),
        )
        self._unsupported: set[str] = set()
        self._probes_left = _MAX_PROBES
        # Where the probabilities came from: "logprobs", "stated" or both.
        self._sources: set[str] = set()
        self._probe_lock = threading.Lock()

    def body(self, prompt: ChatPrompt, features: Features, options: int) -> Json:
        """The body of the request for a question that has so many options."""
        raise NotImplementedError

    def completion(self, content: bytes) -> Completion:
        """Read a reply's body. One that is malformed raises msgspec's error."""
        raise NotImplementedError

    def close(self) -> None:
        self._client.close()

    def maker(self, model: str) -> str:
        return self.provider.name

    def describe(self) -> dict[str, Any]:
        description = super().describe()
        if self._sources:
            description["probabilities"] = " and ".join(sorted(self._sources))
        return description

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        pricing = self.settings.pricing
        if len(self._sources) > 1:
            warnings.append(
                "some probabilities are from log-probabilities and some were stated, and one "
                f"threshold may not suit both. --judge {self.name}-stated:MODEL has all stated."
            )
        if pricing and pricing.output_per_million_tokens_usd is None and self._sources:
            warnings.append(
                "the cost leaves out output tokens, as `pricing` has no "
                "`outputPerMillionTokensUsd`. Give this judge's own prices with --price IN,OUT."
            )
        return warnings

    def answer(
        self,
        backend: Backend,
        queries: Sequence[Query],
        concurrency: int,
        progress: Progress | None,
    ) -> list[JudgeResult]:
        items = [item for query in queries for item in _items(backend, query)]
        replies = iter(self._exchange_all(backend, items, concurrency, progress))
        results = []
        for query in queries:
            parts = []
            for key, question in query.questionnaire.questions.items():
                features, outcome = next(replies)
                parts.append(([key], self._read(key, question, features, outcome)))
            results.append(joined(parts))
        return results

    def _exchange_all(
        self, backend: Backend, items: list[_Item], concurrency: int, progress: Progress | None
    ) -> list[tuple[Features, Reply | Miss | ServiceError]]:
        """Get each item's reply, with the features that its request used."""
        used: dict[int, Features] = {}
        for index, item in enumerate(items):
            if (features := self._recorded_features(backend, item)) is not None:
                used[index] = features
        unrecorded = [index for index in range(len(items)) if index not in used]
        outcomes: dict[int, Reply | Miss | ServiceError] = {}
        if unrecorded and not backend.offline:
            backend.check_storable()
            for index in unrecorded:
                with self._probe_lock:
                    if not self._probes_left:
                        break
                    used[index], call = self._probe(items[index])
                # Its reply is stored at once, since the next probe may end the run.
                [outcomes[index]] = exchange(backend, [call], 1, progress)
        calls = {}
        for index, item in enumerate(items):
            if index in outcomes:
                continue
            if index not in used:
                used[index] = self._best_features(item)
            send = partial(self._send, item, used[index])
            calls[index] = Call(self._request(item, used[index]), send, item.fresh)
        sent = exchange(backend, list(calls.values()), concurrency, progress)
        outcomes.update(zip(calls, sent, strict=True))
        return [(used[index], outcomes[index]) for index in range(len(items))]

    def forecast(self, backend: Backend, queries: Iterable[Query]) -> Forecast:
        result = Forecast(pricing=self.settings.pricing)
        cassette = backend.cassette
        occurrences: Counter[str] = Counter()
        for item in (item for query in queries for item in _items(backend, query)):
            features = self._recorded_features(backend, item)
            request = self._request(
                item, self._best_features(item) if features is None else features
            )
            key = backend.redactor.request(request).key()
            occurrences[key] += 1
            needed = 1 if backend.offline and not item.fresh else occurrences[key]
            result.requests += 1
            if cassette and cassette.count(key) >= needed:
                result.recorded += 1
            else:
                result.input_tokens += chat_tokens(request.body)
                # Enough for stated probabilities, in case the server has no others.
                result.output_tokens += 4 + 8 * len(item.sent[1].options())
        result.questions = result.requests
        result.unrecorded_questions = result.unrecorded
        return result

    def _usable_feature_sets(self, item: _Item) -> list[Features]:
        too_many = len(item.sent[1].options()) > MAX_TOP_LOGPROBS
        if too_many:
            return [features for features in self.feature_sets if LOGPROBS not in features]
        return list(self.feature_sets)

    def _best_features(self, item: _Item) -> Features:
        return next(
            features
            for features in self._usable_feature_sets(item)
            if not features & self._unsupported
        )

    def _recorded_features(self, backend: Backend, item: _Item) -> Features | None:
        """The features with which the cassette holds this question, or None if it doesn't."""
        if not (cassette := backend.cassette):
            return None
        failed = None
        for features in self._usable_feature_sets(item):
            key = backend.redactor.request(self._request(item, features)).key()
            if cassette.count(key):
                # New questions are then asked as these were, and a miss is explained by them.
                if self._usable_feature_sets(item)[0] == self.feature_sets[0]:
                    self._unsupported = set(self.feature_sets[0] - features)
                return features
            if backend.offline and cassette.failure(key):
                failed = features
        return failed

    def _request(self, item: _Item, features: Features) -> Request:
        body = self._body(*item.stored, features)
        return json_request("POST", self.endpoint, body, self._client.secrets)

    def _body(self, state: bytes, question: Question, features: Features) -> Json:
        prompt = write_prompt(state, question, stated=LOGPROBS not in features)
        return self.body(prompt, features, len(question.options()))

    def _probe(self, item: _Item) -> tuple[Features, Call]:
        """Send one request, doing without each feature that the server turns out to lack."""
        self._probes_left -= 1
        known = set(self._unsupported)
        while True:
            features = self._best_features(item)
            try:
                with unhooked():
                    outcome: Reply | ServiceError = self._send(item, features)
            except ServiceError as error:
                outcome = error
            lacking = (
                self._missing_feature(features, outcome) if isinstance(outcome, Reply) else None
            )
            if not lacking:
                break
            self._unsupported.add(lacking)
        if not (isinstance(outcome, Reply) and outcome.ok):
            # Doing without didn't help, so the fault was this request's: too long, say.
            self._unsupported = known
        elif UNUSABLE_HEADER not in outcome.headers:
            if self._usable_feature_sets(item)[0] == self.feature_sets[0]:
                self._probes_left = 0
            else:
                # This question could not try every feature, so it does not count as a probe.
                self._probes_left += 1
        return features, Call(
            self._request(item, features), partial(_reply_or_raise, outcome), item.fresh
        )

    def _missing_feature(self, features: Features, reply: Reply) -> str | None:
        """The feature that this reply shows the server to lack, if any."""
        if reply.status in (400, 403, 422, 500, 501):
            message = reply.content.lower()
            for feature in sorted(features):
                if any(word in message for word in self.error_words[feature]):
                    return feature
            return None
        if not (reply.ok and LOGPROBS in features):
            return None
        completion = self._completion(reply)
        return None if completion.tokens or completion.problem else LOGPROBS

    def _send(self, item: _Item, features: Features) -> Reply:
        """Send one question live, within the run's budget if it has one."""
        body = msgspec.json.encode(self._body(*item.sent, features))
        send = partial(self._client.post, self.endpoint, body)
        budget = self.settings.budget
        reply = budget.pay(send, partial(self._cost, body)) if budget else send()
        if reply.ok and isinstance(_answer(item.sent[1], features, self._completion(reply)), str):
            reply.headers[UNUSABLE_HEADER] = "true"
        return reply

    def _cost(self, body: bytes, reply: Reply) -> float:
        completion = self._completion(reply)
        estimated = Usage(chat_tokens(body), chat_tokens(completion.text.encode()))
        return charge_for(completion.usage, estimated, self.settings.pricing)

    def _completion(self, reply: Reply) -> Completion:
        try:
            return self.completion(reply.content)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            message = reply.describe_error()
            return Completion(None, None, "", problem=f"the reply is not a chat's: {message}")

    def _read(
        self, key: str, question: Question, features: Features, outcome: Reply | Miss | ServiceError
    ) -> JudgeResult:
        """Turn the reply to one question into its answer, or into why it has none."""
        if not isinstance(outcome, Reply) or outcome is UNWRITTEN or not outcome.ok:
            return unanswered(outcome)
        completion = self._completion(outcome)
        result = JudgeResult(info=SIMULATED_INFO)
        if isinstance(answer := _answer(question, features, completion), str):
            result.problems[key] = answer
        else:
            result.answers[key] = answer
        if outcome.simulated or completion.model == SIMULATED_MODEL:
            return result
        result.recorded_at = outcome.recorded_at
        if completion.problem and not (completion.model or completion.usage):
            result.info = None
            return result
        model = completion.model or self.model
        # Whatever a server calls its model, this is not Jev.
        if is_jev(model):
            model = f"{self.name}:{model}"
        self.answered_by[self.model].add(model)
        if result.answers:
            self._sources.add("logprobs" if LOGPROBS in features else "stated")
        result.info = RequestInfo(
            provider=self.maker(model),
            model=model,
            latency_ms=outcome.latency_ms,
            usage=completion.usage,
            attempts=outcome.attempts,
        )
        return result


def describe_refusal(words: str) -> str:
    return f"the model refused: {clip(words, 200)!r}" if words else "the model refused"


def _answer(question: Question, features: Features, completion: Completion) -> Answer | str:
    """The answer, or why there is none."""
    if completion.problem:
        return completion.problem
    options = question.options()
    text = completion.text.strip()
    try:
        if LOGPROBS in features:
            shares = token_probabilities(text, completion.tokens, len(options))
        else:
            shares = stated_probabilities(text, len(options))
    except InvalidAnswerError as error:
        return str(error)
    return make_answer(question.type, options, shares)


def _reply_or_raise(outcome: Reply | ServiceError) -> Reply:
    if isinstance(outcome, ServiceError):
        raise outcome
    return outcome


def _items(backend: Backend, query: Query) -> Iterator[_Item]:
    """Split a query into its questions, each as it is sent and as it is stored.

    The state is redacted here, since inside a prompt it is text, in which the redactor would no
    longer find its fields.
    """
    state = query.state
    questions = query.questionnaire.questions
    plain = jev_request(query.model, state, query.questionnaire)
    if (redacted := backend.redactor.request(plain)).body != plain.body:
        parts = split_body(redacted.body)
        state = bytes(parts.state)
        questions = msgspec.json.decode(parts.questions, type=dict[str, Question])
    for key, question in query.questionnaire.questions.items():
        yield _Item((query.state, question), (state, questions[key]), query.repeat > 0)
