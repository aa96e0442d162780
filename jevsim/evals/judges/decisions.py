"""Any model behind a decision API as the judge, through that API's translation.

The model gets the same state and questions as Jev would. A case with more questions than the API
takes goes in several requests. A question that the model declines is that check's error, while one
that the API can't take, such as a choice with one option, stops the run. Each maker means something
else by `confidence`, so a run has it by Jev's formula.
"""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.answers import JevResponse, decode_response, make_answer, read_answers
from jevsim.core.wire.messages import UNUSABLE_HEADER, Reply, Request
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Questionnaire, is_jev
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.judges.jev import JEV_PRICING, size_refusal
from jevsim.evals.judges.judge import JudgeResult, JudgeSettings, joined
from jevsim.evals.judges.system_one import SystemOneJudge, only
from jevsim.evals.judges.usage import Pricing
from jevsim.record.backends.backend import Backend, Miss
from jevsim.record.backends.batch import Progress
from jevsim.record.backends.live import LiveClient, ServiceError
from jevsim.record.providers.decisions.api import Asked, DecisionApi
from jevsim.record.providers.jev.keys import jev_request
from jevsim.record.providers.transcript import UnreadableError
from jevsim.record.providers.wire import json_request


class DecisionJudge(SystemOneJudge):
    """Asks a decision API in its own format, and records the exchanges as its client would."""

    api: DecisionApi

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        model = model or self.api.default_model or ""
        if not model:
            raise InputError(f"the judge {self.name} needs a model. Write {self.form}.")
        super().__init__(model, settings)
        self._asks_jev = self.api.is_gateway and is_jev(model)
        self.has_token_limit = self._asks_jev
        self.sees_ids = not self._asks_jev
        self.answers_alone = self.api.answers_alone(model)
        provider = self.api.provider
        configured = os.environ.get(provider.url_variables[0], "").strip()
        self._client = LiveClient(
            provider,
            api_key=settings.api_key,
            base_url=settings.base_url or (configured and provider.base_url(configured)),
            timeout_s=settings.timeout_s,
            max_attempts=settings.max_attempts,
        )

    def check_key(self) -> None:
        self._client.check_key()

    def close(self) -> None:
        self._client.close()

    def answer(
        self,
        backend: Backend,
        queries: Sequence[Query],
        concurrency: int,
        progress: Progress | None,
    ) -> list[JudgeResult]:
        parts = list(map(self._parts, queries))
        every_part = [part for own in parts for part in own]
        answered = iter(super().answer(backend, every_part, concurrency, progress))
        results = []
        for own in parts:
            pairs = [(part.questionnaire.questions, next(answered)) for part in own]
            results.append(pairs[0][1] if len(pairs) == 1 else joined(pairs))
        return results

    def forecast(self, backend: Backend, queries: Iterable[Query]) -> Forecast:
        return super().forecast(backend, (part for query in queries for part in self._parts(query)))

    def refusal(self, query: Query) -> str | None:
        _check_questions(self.api, query.questionnaire)
        if not self._asks_jev:
            return None
        return size_refusal(msgspec.structs.replace(query, model=self.model))

    def send(self, query: Query) -> Reply:
        api = self.api
        questions = query.questionnaire.questions
        request = self._translated(Asked(self.model, msgspec.json.decode(query.state), questions))
        headers = api.headers(self.model)
        path = api.provider.live_path(api.endpoint, headers)
        assert path
        reply = self._client.post(path, request.body, headers)
        if reply.ok and not self._answers_all(query, reply):
            reply.headers[UNUSABLE_HEADER] = "true"
        return reply

    def maker(self, model: str) -> str:
        return "typesafe" if self.api.is_gateway and is_jev(model) else self.name

    def pricing(self, model: str) -> Pricing | None:
        if self.settings.pricing:
            return self.settings.pricing
        if self.api.is_gateway and is_jev(model):
            return JEV_PRICING
        published = self.api.prices.get(self.model)
        return Pricing(*published) if published else None

    def describe(self) -> dict[str, Any]:
        return {"judge": f"{self.name}:{self.model}"} | super().describe()

    def _parts(self, query: Query) -> list[Query]:
        """Split a query into requests that have no more questions than the API takes."""
        _check_questions(self.api, query.questionnaire)
        query = msgspec.structs.replace(query, model=self.model)
        keys = list(query.questionnaire.questions)
        most = self.api.most_questions
        if most is None or len(keys) <= most:
            return [query]
        keys.sort()
        return [only(query, keys[start : start + most]) for start in range(0, len(keys), most)]

    def _request(self, backend: Backend, query: Query) -> Request:
        # Redacted first: a translation may make the state a text, in which no field can be found.
        redacted = backend.redactor.redacted(self._as_jevs(query))
        return self._translated(msgspec.json.decode(redacted.body, type=Asked))

    def _pay_for(self, backend: Backend, query: Query) -> Reply:
        reply = super()._pay_for(backend, query)
        if reply.ok:
            return reply
        # An error may quote a redacted field, whose text the stored request no longer has.
        return backend.redactor.reply(self._as_jevs(query), reply)

    def _as_jevs(self, query: Query) -> Request:
        return jev_request(self.model, query.state, query.questionnaire, self._secrets)

    def _translated(self, asked: Asked) -> Request:
        """Write a request. Its questions are sorted, so that the rubrics' order plays no part."""
        in_order = Asked(self.model, asked.state, dict(sorted(asked.questions.items())))
        body = msgspec.to_builtins(self.api.write_request(in_order))
        return json_request("POST", self.api.key_path(self.model), body, self._secrets)

    def _decode(self, content: bytes) -> tuple[JevResponse, str | None]:
        try:
            reply = self.api.translated(content)
            model = reply.get("model") or self.model
            fields = {"model": model, "answers": reply.get("answers") or {}}
            response = decode_response(msgspec.json.encode(reply | fields))
        except (UnreadableError, msgspec.MsgspecError) as error:
            raise UnreadableError(f"the reply is not {self.name}'s: {error}") from None
        # Whatever a server calls its model, only a gateway passes on Jev's answers.
        if is_jev(response.model) and not self.api.is_gateway:
            response.model = f"{self.name}:{response.model}"
        return response, reply.get("problem")

    def _answers_all(self, query: Query, reply: Reply) -> bool:
        try:
            response, problem = self._decode(reply.content)
        except UnreadableError:
            return False
        return not (problem or read_answers(query.questionnaire, response)[1])

    def _read(
        self, query: Query, outcome: Reply | Miss | ServiceError, ids: dict[str, str] | None = None
    ) -> JudgeResult:
        """Read a reply. Makers differ on what `confidence` is, so Jev's formula gives it."""
        result = super()._read(query, outcome, ids)
        for answer in result.answers.values():
            if answer.type != "noul" and (answer.confidence is None or not self._asks_jev):
                options, shares = zip(*answer.probabilities.items(), strict=True)
                answer.confidence = make_answer(answer.type or "", options, shares).confidence
        return result


def judge_for(api: DecisionApi) -> type[DecisionJudge]:
    """Make the class of a decision API's judge."""
    form = f"{api.name}[:MODEL]" if api.default_model else f"{api.name}:MODEL"
    fields = {"api": api, "name": api.name, "form": form}
    return type(f"{type(api).__name__}Judge", (DecisionJudge,), fields)


@lru_cache(64)
def _check_questions(api: DecisionApi, questionnaire: Questionnaire) -> None:
    """Refuse a rubric that the API would turn away for every case."""
    for key, question in questionnaire.questions.items():
        if problem := api.question_problem(question):
            raise InputError(
                f"the judge {api.name} can't be asked {clip(key)!r}: {problem}. Change that "
                "question, or choose another judge."
            )
