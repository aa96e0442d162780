"""An LLM as the judge: one question a request, whatever the API."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import msgspec

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.text import clip
from jevsim.core.wire.answers import Answer, InvalidAnswerError, make_answer
from jevsim.core.wire.messages import SIMULATED_MODEL, UNUSABLE_HEADER, Reply, Request
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Question, is_jev
from jevsim.evals.judges.costs import Forecast, usd_of
from jevsim.evals.judges.judge import (
    SIMULATED_INFO,
    Judge,
    Judged,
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

Way = frozenset[str]
"""The features that a request uses, of those that not every server or model has."""

LOGPROBS, SCHEMA = "logprobs", "schema"
# No API lists more rivals of a token than this.
MOST_RIVALS = 20
_MOST_TRIALS = 3
_CHARACTERS_A_TOKEN = 3.5


class Completion(NamedTuple):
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
    fresh: bool


class ChatJudge(Judge):
    """What a server lacks is found out from its first reply, and a replay goes by the cassette."""

    provider: Provider
    endpoint: str
    # The best first.
    ways: tuple[Way, ...]
    # By feature, the words of an error that show it to be lacking.
    complaints: ClassVar[dict[str, tuple[bytes, ...]]]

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
            options=self.complaints.get(LOGPROBS, ()),
        )
        self._lacks: set[str] = set()
        self._trials = _MOST_TRIALS
        self._sources: set[str] = set()
        self._spent = 0.0
        self._spending = threading.Lock()
        self._trying = threading.Lock()

    def body(self, prompt: ChatPrompt, way: Way, options: int) -> Json:
        raise NotImplementedError

    def completion(self, content: bytes) -> Completion:
        """Raises whatever msgspec raises."""
        raise NotImplementedError

    def close(self) -> None:
        self._client.close()

    def maker(self, model: str) -> str:
        return self.provider.name

    def describe(self) -> dict[str, Any]:
        sources = " and ".join(sorted(self._sources))
        return super().describe() | ({"probabilities": sources} if sources else {})

    def warnings(self) -> list[str]:
        warnings, pricing = super().warnings(), self.settings.pricing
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
        self, backend: Backend, asks: Sequence[Query], concurrency: int, progress: Progress | None
    ) -> list[Judged]:
        items = [item for ask in asks for item in _items(backend, ask)]
        recorded = [self._recorded_way(backend, item) for item in items]
        unknown = [index for index, way in enumerate(recorded) if way is None]
        if not backend.offline and backend.cassette and unknown:
            backend.cassette.check_writable()
        # The requests of a trial are kept at once, since the next may end the run.
        outcomes: dict[int, Reply | Miss | ServiceError] = {}
        ways: dict[int, Way] = {}
        for index in () if backend.offline else unknown:
            with self._trying:
                if not self._trials:
                    break
                ways[index], call = self._trial(items[index])
            [outcomes[index]] = exchange(backend, [call], 1, progress)
        calls = {}
        for index, (item, way) in enumerate(zip(items, recorded, strict=True)):
            if index not in outcomes:
                ways[index] = way = self._best_way(item) if way is None else way
                send = partial(self._send, item, way)
                calls[index] = Call(self._request(item, way), send, item.fresh)
        sent = exchange(backend, list(calls.values()), concurrency, progress)
        outcomes.update(zip(calls, sent, strict=True))
        order = iter(range(len(items)))
        return [
            joined(
                [
                    ([key], self._read(key, question, ways[index], outcomes[index]))
                    for (key, question), index in zip(
                        ask.questionnaire.questions.items(), order, strict=False
                    )
                ]
            )
            for ask in asks
        ]

    def forecast(self, backend: Backend, asks: Iterable[Query]) -> Forecast:
        result, cassette = Forecast(pricing=self.settings.pricing), backend.cassette
        occurrences: Counter[str] = Counter()
        for item in (item for ask in asks for item in _items(backend, ask)):
            way = self._recorded_way(backend, item)
            request = self._request(item, self._best_way(item) if way is None else way)
            occurrences[key := backend.redactor.request(request).key()] += 1
            needed = 1 if backend.offline and not item.fresh else occurrences[key]
            result.requests += 1
            if cassette and cassette.count(key) >= needed:
                result.recorded += 1
            else:
                result.input_tokens += round(len(request.body) / _CHARACTERS_A_TOKEN)
                # Enough for stated probabilities, in case the server has no others.
                result.output_tokens += 4 + 8 * len(item.sent[1].options())
        result.questions, result.unrecorded_questions = result.requests, result.unrecorded
        return result

    def _usable_ways(self, item: _Item) -> list[Way]:
        too_many = len(item.sent[1].options()) > MOST_RIVALS
        return [way for way in self.ways if not (too_many and LOGPROBS in way)]

    def _best_way(self, item: _Item) -> Way:
        return next(way for way in self._usable_ways(item) if not way & self._lacks)

    def _recorded_way(self, backend: Backend, item: _Item) -> Way | None:
        if not (cassette := backend.cassette):
            return None
        failed = None
        for way in self._usable_ways(item):
            key = backend.redactor.request(self._request(item, way)).key()
            if cassette.count(key):
                # New questions are then asked as these were, and a miss is explained by them.
                if self._usable_ways(item)[0] == self.ways[0]:
                    self._lacks = set(self.ways[0] - way)
                return way
            if backend.offline and cassette.failure(key):
                failed = way
        return failed

    def _request(self, item: _Item, way: Way) -> Request:
        body = self._body(*item.stored, way)
        return json_request("POST", self.endpoint, body, self._client.secrets)

    def _body(self, state: bytes, question: Question, way: Way) -> Json:
        prompt = write_prompt(state, question, stated=LOGPROBS not in way)
        return self.body(prompt, way, len(question.options()))

    def _trial(self, item: _Item) -> tuple[Way, Call]:
        """Send one request, doing without each feature that the server turns out to lack."""
        self._trials -= 1
        known = set(self._lacks)
        while True:
            way = self._best_way(item)
            try:
                with unhooked():
                    outcome: Reply | ServiceError = self._send(item, way)
            except ServiceError as error:
                outcome = error
            if not (isinstance(outcome, Reply) and (lacking := self._lacking(way, outcome))):
                break
            self._lacks.add(lacking)
        if not (isinstance(outcome, Reply) and outcome.ok):
            # Doing without didn't help, so the fault was this request's: too long, say.
            self._lacks = known
        elif UNUSABLE_HEADER not in outcome.headers:
            self._trials = 0 if self._usable_ways(item)[0] == self.ways[0] else self._trials + 1
        return way, Call(self._request(item, way), partial(_given, outcome), item.fresh)

    def _lacking(self, way: Way, reply: Reply) -> str | None:
        if reply.status in (400, 403, 422, 500, 501):
            said = reply.content.lower()
            blamed = (f for f in sorted(way) if any(map(said.__contains__, self.complaints[f])))
            return next(blamed, None)
        if not (reply.ok and LOGPROBS in way):
            return None
        completion = self._completion(reply)
        return None if completion.tokens or completion.problem else LOGPROBS

    def _send(self, item: _Item, way: Way) -> Reply:
        most = self.settings.max_usd
        if most is not None and self._spent > most:
            raise JevsimError(
                f"the judge's replies have cost ${self._spent:.6f}, over --max-usd {most:g}, so "
                "the run was stopped. They were longer than estimated, as when a model reasons. "
                "A recording keeps them, and resumes."
            )
        body = msgspec.json.encode(self._body(*item.sent, way))
        reply = self._client.post(self.endpoint, body)
        if reply.ok:
            completion = self._completion(reply)
            with self._spending:
                self._spent += usd_of(completion.usage, self.settings.pricing) or 0
            if isinstance(_answer(item.sent[1], way, completion), str):
                reply.headers[UNUSABLE_HEADER] = "true"
        return reply

    def _completion(self, reply: Reply) -> Completion:
        try:
            return self.completion(reply.content)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            said = reply.describe_error()
            return Completion(None, None, "", problem=f"the reply is not a chat's: {said}")

    def _read(
        self, key: str, question: Question, way: Way, outcome: Reply | Miss | ServiceError
    ) -> Judged:
        if not isinstance(outcome, Reply) or outcome is UNWRITTEN or not outcome.ok:
            return unanswered(outcome)
        completion = self._completion(outcome)
        judged = Judged(info=SIMULATED_INFO)
        if isinstance(answer := _answer(question, way, completion), str):
            judged.problems[key] = answer
        else:
            judged.answers[key] = answer
        if outcome.simulated or completion.model == SIMULATED_MODEL:
            return judged
        judged.recorded_at = outcome.recorded_at
        if completion.problem and not (completion.model or completion.usage):
            judged.info = None
            return judged
        model = completion.model or self.model
        # Whatever a server calls its model, this is not Jev.
        model = f"{self.name}:{model}" if is_jev(model) else model
        self.answered_by[self.model].add(model)
        if judged.answers:
            self._sources.add("logprobs" if LOGPROBS in way else "stated")
        judged.info = RequestInfo(
            provider=self.maker(model),
            model=model,
            latency_ms=outcome.latency_ms,
            usage=completion.usage,
            attempts=outcome.attempts,
        )
        return judged


def refusal(words: str) -> str:
    return f"the model refused: {clip(words, 200)!r}" if words else "the model refused"


def _answer(question: Question, way: Way, completion: Completion) -> Answer | str:
    """The answer, or why there is none."""
    if completion.problem:
        return completion.problem
    options, text = question.options(), completion.text.strip()
    try:
        if LOGPROBS in way:
            shares = token_probabilities(text, completion.tokens, len(options))
        else:
            shares = stated_probabilities(text, len(options))
    except InvalidAnswerError as error:
        return str(error)
    return make_answer(question.type, options, shares)


def _given(outcome: Reply | ServiceError) -> Reply:
    if isinstance(outcome, ServiceError):
        raise outcome
    return outcome


def _items(backend: Backend, ask: Query) -> Iterator[_Item]:
    """Inside a prompt the state is text, in which the redactor would no longer find its fields."""
    state, questions = ask.state, ask.questionnaire.questions
    plain = jev_request(ask.model, state, ask.questionnaire)
    if (redacted := backend.redactor.request(plain)).body != plain.body:
        parts = split_body(redacted.body)
        state = bytes(parts.state)
        questions = msgspec.json.decode(parts.questions, type=dict[str, Question])
    for key, question in ask.questionnaire.questions.items():
        yield _Item((ask.state, question), (state, questions[key]), ask.repeat > 0)
