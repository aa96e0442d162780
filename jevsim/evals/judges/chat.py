"""An LLM as the judge: one question a request, whatever the API."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.answers import Answer, InvalidAnswerError, make_answer
from jevsim.core.wire.messages import (
    DISCARDED_HEADER,
    SIMULATED_MODEL,
    UNUSABLE_HEADER,
    Reply,
    Request,
)
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Question, is_jev
from jevsim.evals.judges.budget import charge_for
from jevsim.evals.judges.costs import Forecast, chat_tokens
from jevsim.evals.judges.features import LOGPROBS, Features, Support, feature_sets
from jevsim.evals.judges.items import Item, Search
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
from jevsim.record.backends.backend import UNWRITTEN, Backend
from jevsim.record.backends.batch import Call, Progress, WithdrawnError, exchange
from jevsim.record.backends.faults import is_about_the_text
from jevsim.record.backends.live import LiveClient
from jevsim.record.providers.jev.keys import jev_request, split_body
from jevsim.record.providers.provider import Json, Provider
from jevsim.record.providers.wire import json_request

_RAN_OUT = "the model ran out of tokens before it answered (max_tokens)"
# The statuses with which servers refuse a parameter.
_REFUSING = (400, 403, 404, 422, 500, 501)
# Enough for a trial to take in a whole batch.
_MOST_DOUBLINGS = 20
_TOKEN_PAIR = re.compile(r"([0-9]{1,12}),([0-9]{1,12})")


class Completion(NamedTuple):
    """A chat reply, in terms that every API shares."""

    model: str | None
    usage: Usage | None
    text: str
    tokens: Sequence[Token] = ()
    # Why there is no answer, if the API says: a refusal, say.
    problem: str | None = None
    # Whether the model reached the request's limit on tokens.
    is_cut_short: bool = False


class ChatJudge(Judge):
    """The base class of LLM judges, of which each API gives `body` and `completion`.

    A question that is refused for one of its features, such as log-probabilities, is asked again
    without it. Only the last request is stored, and a replay finds it among the ways to ask.
    """

    provider: Provider
    endpoint: str
    offered: Features
    # By feature, the words of an error that show it to be lacking. The first that fits is dropped.
    error_words: ClassVar[dict[str, tuple[bytes, ...]]]
    # The words of a reply that may be no answer, though a cassette holds it as one.
    unusable_words: ClassVar[tuple[bytes, ...]] = ()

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
            is_expected=self._refuses_a_feature,
        )
        self._support = Support()
        # Where the probabilities came from: "logprobs", "stated" or both.
        self._sources: set[str] = set()
        self._trial_lock = threading.Lock()

    def body(self, prompt: ChatPrompt, features: Features, options: int) -> Json:
        """The body of the request for a question that has so many options."""
        raise NotImplementedError

    def completion(self, content: bytes) -> Completion:
        """Read a reply's body. One that is malformed raises msgspec's error."""
        raise NotImplementedError

    def check_key(self) -> None:
        self._client.check_key()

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
        groups = [list(self._items(backend, query)) for query in queries]
        items = [item for group in groups for item in group]
        recorded = self._settle(backend, items, concurrency, progress)
        # An earlier release stored some replies as answers that are none. A later line may follow.
        if unusable := list(filter(self._passes_for_an_answer, recorded)):
            for item in unusable:
                item.outcome = None
            self._settle(backend, unusable, concurrency, None)
        results = []
        for query, group in zip(queries, groups, strict=True):
            keys = query.questionnaire.questions
            parts = [([key], self._read(key, item)) for key, item in zip(keys, group, strict=True)]
            results.append(joined(parts))
        return results

    def _settle(
        self, backend: Backend, items: list[Item], concurrency: int, progress: Progress | None
    ) -> list[Item]:
        """Give each item its outcome, and return those that the cassette has answered."""
        search = Search(backend, self._support, self._request_of)
        recorded: list[Item] = []
        unrecorded: list[Item] = []
        for item in items:
            (recorded if search.find(item) else unrecorded).append(item)
        self._exchange(backend, recorded, concurrency, progress)
        while unrecorded:
            self._ask_some(backend, unrecorded, concurrency, progress)
            unrecorded = [item for item in unrecorded if item.outcome is None]
        return recorded

    def _passes_for_an_answer(self, item: Item) -> bool:
        reply = item.outcome
        if not (isinstance(reply, Reply) and reply.ok) or UNUSABLE_HEADER in reply.headers:
            return False
        is_suspect = any(word in reply.content for word in self.unusable_words)
        return is_suspect and self._completion(reply).problem is not None

    def forecast(self, backend: Backend, queries: Iterable[Query]) -> Forecast:
        result = Forecast(pricing=self.settings.pricing)
        search = Search(backend, self._support, self._request_of)
        for item in (item for query in queries for item in self._items(backend, query)):
            result.requests += 1
            if search.find(item):
                result.recorded += 1
            else:
                features = self._support.best(item.ways, item.refused)
                result.input_tokens += chat_tokens(self._request(item, features).body)
                # Enough for stated probabilities, in case the server has no others.
                result.output_tokens += 4 + 8 * len(item.sent[1].options())
        result.questions = result.requests
        result.unrecorded_questions = result.unrecorded
        return result

    def _items(self, backend: Backend, query: Query) -> Iterator[Item]:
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
            ways = feature_sets(self.offered, len(question.options()))
            yield Item(
                (query.state, question), (state, questions[key]), query.repeat > 0, ways, plain
            )

    def _ask_some(
        self, backend: Backend, items: list[Item], concurrency: int, progress: Progress | None
    ) -> None:
        """Ask some of the items that the cassette does not answer, the first among them.

        A way that has given no answer yet is tried on one item, then on two, four and so on. So a
        feature that the server lacks costs one request, and a bad first case delays little.
        """
        support = self._support
        with self._trial_lock:
            for item in items:
                item.features = support.best(item.ways, item.refused)
                if item.failed_as is not None:
                    item.features = item.failed_as
            first = items[0].features
            if not (backend.offline or first in support.proven):
                alike = [item for item in items if item.features == first]
                tried = alike[: 2 ** support.trials[first]]
                support.trials[first] = min(support.trials[first] + 1, _MOST_DOUBLINGS)
                self._exchange(backend, tried, concurrency, progress)
                return
        if not backend.offline:
            items = [item for item in items if item.features in support.proven]
        self._exchange(backend, items, concurrency, progress)

    def _exchange(
        self, backend: Backend, items: list[Item], concurrency: int, progress: Progress | None
    ) -> None:
        """Give each item its outcome, unless it is to be asked again in another way."""
        calls = [
            Call(
                self._request(item, item.features),
                partial(self._send, backend, item),
                item.fresh,
                subject=None if self._support.proven else item.sent[0],
            )
            for item in items
        ]
        outcomes = exchange(backend, calls, concurrency, progress)
        for item, outcome in zip(items, outcomes, strict=True):
            if not isinstance(outcome, WithdrawnError):
                item.outcome = outcome

    def _request(self, item: Item, features: Features) -> Request:
        prompt = write_prompt(*item.stored, stated=LOGPROBS not in features)
        return self._request_of(prompt, features, len(item.stored[1].options()))

    def _request_of(self, prompt: ChatPrompt, features: Features, options: int) -> Request:
        body = self.body(prompt, features, options)
        return json_request("POST", self.endpoint, body, self._client.secrets)

    def _send(self, backend: Backend, item: Item) -> Reply:
        """Send one question live, within the run's budget, and learn from its reply."""
        features = item.features
        if features & item.refused:
            raise WithdrawnError
        prompt = write_prompt(*item.sent, stated=LOGPROBS not in features)
        body = msgspec.json.encode(self.body(prompt, features, len(item.sent[1].options())))
        send = partial(self._client.post, self.endpoint, body)
        budget = self.settings.budget
        reply = budget.pay(send, partial(self._cost, body)) if budget else send()
        if earlier := item.discarded:
            reply.headers[DISCARDED_HEADER] = f"{earlier.input_tokens},{earlier.output_tokens}"
        if reply.ok:
            completion = self._completion(reply)
            if not isinstance(_answer(item.sent[1], features, completion), str):
                self._support.note(features, item.refused)
                self._support.proven.add(features)
                return reply
            reply.headers[UNUSABLE_HEADER] = "true"
            # A model that thinks first spends on that the few tokens which a pick is given.
            is_no_use = completion.is_cut_short or not (completion.tokens or completion.problem)
            lacking = LOGPROBS if LOGPROBS in features and is_no_use else None
            if lacking and completion.usage:
                item.discarded = _added(item.discarded or Usage(0, 0), completion.usage)
        else:
            lacking = self._refused_feature(reply, features)
        if lacking:
            item.refused.add(lacking)
            raise WithdrawnError
        # An error may quote a redacted field, whose text the stored request no longer has.
        return reply if reply.ok else backend.redactor.reply(item.query, reply)

    def _refused_feature(self, reply: Reply, features: Features) -> str | None:
        """The one of these features that an error refuses, if any."""
        if reply.status not in _REFUSING or is_about_the_text(reply):
            return None
        message = reply.content.lower()
        for feature, words in self.error_words.items():
            if feature in features and any(word in message for word in words):
                return feature
        return None

    def _refuses_a_feature(self, reply: Reply) -> bool:
        return self._refused_feature(reply, self.offered) is not None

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

    def _read(self, key: str, item: Item) -> JudgeResult:
        """Turn the reply to one question into its answer, or into why it has none."""
        question, features, outcome = item.sent[1], item.features, item.outcome
        assert outcome is not None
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
            usage=_added(completion.usage, _discarded_before(outcome)),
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
    # What was cut short may be thinking, in which a draft would pass for the answer.
    in_prose = not completion.is_cut_short
    try:
        if LOGPROBS in features:
            shares = token_probabilities(text, completion.tokens, len(options), in_prose=in_prose)
        else:
            shares = stated_probabilities(text, len(options), in_prose=in_prose)
    except InvalidAnswerError as error:
        return _RAN_OUT if completion.is_cut_short else str(error)
    return make_answer(question.type, options, shares)


def _added(usage: Usage | None, more: Usage | None) -> Usage | None:
    """Add the tokens that were counted of `more`. What is unmeasured of `usage` stays so."""
    if usage is None or more is None:
        return usage
    pairs = zip(msgspec.structs.astuple(usage), msgspec.structs.astuple(more), strict=True)
    return Usage(*(None if own is None else own + (other or 0) for own, other in pairs))


def _discarded_before(reply: Reply) -> Usage | None:
    found = _TOKEN_PAIR.fullmatch(reply.headers.get(DISCARDED_HEADER, ""))
    return Usage(int(found[1]), int(found[2])) if found else None
