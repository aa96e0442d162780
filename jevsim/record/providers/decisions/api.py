"""The base class of decision APIs, each a translation between Jev's format and its own."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec

from jevsim.core.text import clip
from jevsim.core.wire.messages import SIMULATED_MODEL, HttpRequest, Reply, Request
from jevsim.core.wire.questions import QUESTION_TYPES, Question
from jevsim.record.providers.jev.simulated import simulated_answers
from jevsim.record.providers.provider import Json, Provider, Route, SimulatedCall
from jevsim.record.providers.transcript import Reader, Transcript, UnreadableError, usage_in
from jevsim.simulator.faults import Fault

# What a translation raises on JSON in another shape.
_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Asked(msgspec.Struct):
    """A request for decisions, in Jev's terms."""

    model: str
    state: Any
    questions: dict[str, Question]


class PublishedPrice(NamedTuple):
    """What a model's maker charges for input. Output is free."""

    usd_per_million_tokens: float
    as_of: str
    source: str


class DecisionApi:
    """An API that answers bounded questions with probabilities.

    A subclass translates in both directions. The judge uses `write_request` and `read_reply`, and
    the simulator `read_request` and `write_reply`. Each default is Jev's own format.
    """

    # What comes before the colon in `--judge`, and the model if nothing need follow it.
    name: str
    default_model: str | None = None
    # Who serves it. One that has no package of its own is defined in the API's module.
    provider: Provider
    # The path that the judge asks, as it stands in a key, and the pattern of all its spellings.
    endpoint: str
    pattern: str
    # The ends of the keys' paths, if the pattern allows more than the endpoint's last step.
    endings: tuple[str, ...] = ()
    # The field of a request that has its `questions`, if the body does not have them itself.
    envelope: str | None = None
    most_questions: int | None = None
    prices: Mapping[str, PublishedPrice] = {}
    # Whether it passes requests on to other makers' models, so that Jev itself may answer.
    is_gateway = False

    def is_asked(self, sent: HttpRequest) -> bool:
        """Whether a request that only has the route's path is in this API's format."""
        return b'"questions"' in sent.body or "content-encoding" in sent.headers

    def answers_alone(self, model: str) -> bool:
        """Whether the API says that no answer depends on the request's other questions."""
        return False

    def question_problem(self, question: Question) -> str | None:
        """Say why the API would not take a question, if it wouldn't."""
        return None

    def request_problem(self, asked: Asked) -> str | None:
        """Say why the API would not take a request whose questions are each in order."""
        return None

    def write_request(self, asked: Asked) -> Json:
        return {"model": asked.model, "state": asked.state, "questions": asked.questions}

    def headers(self, model: str) -> dict[str, str]:
        """Return the further headers that a request for this model needs."""
        return {}

    def requested_model(self, request: Request) -> str:
        """Find the model that a request names."""
        return str(msgspec.json.decode(request.body)["model"])

    def read_request(self, body: Json, model: str) -> Asked:
        """Translate a request. It may raise any error of the wrong shape."""
        return msgspec.convert(body | {"model": model}, Asked)

    def write_reply(self, reply: Json, body: Json) -> Json:
        """Translate Jev's reply to the request that has this `body`."""
        return reply

    def read_reply(self, body: Json) -> Json:
        """Translate a reply into Jev's `model`, `answers` and `usage`.

        A question that was declined has an answer of the type "refusal". If the whole request got
        no answers, `problem` says why.
        """
        return {name: body.get(name) for name in ("model", "answers", "usage")}

    @cached_property
    def route(self) -> Route:
        return Route(self.pattern, self.is_asked, self._simulate, json_only=True)

    def add_to(self, provider: Provider) -> None:
        """Give a provider this API's route, ahead of its wider ones, and its reader."""
        endings = self.endings or ("/" + self.endpoint.rpartition("/")[2],)
        provider.routes = (self.route, *provider.routes)
        provider.readers = {**provider.readers, **dict.fromkeys(endings, Reader(self._transcript))}

    def key_path(self, model: str) -> str:
        """Return the path by which a request for this model is keyed, whoever sends it."""
        headers = self.headers(model)
        keyed = [(name, headers[name]) for name in self.provider.key_headers if name in headers]
        return f"{self.endpoint}?{urlencode(sorted([('api', self.provider.api), *keyed]))}"

    def translated(self, content: bytes) -> Json:
        """Decode a reply into Jev's format. Raises `UnreadableError`."""
        try:
            reply = self.read_reply(msgspec.json.decode(content))
        except _WRONG_SHAPE as error:
            raise UnreadableError(_describe(error)) from None
        if not (isinstance(reply.get("answers"), dict) or reply.get("problem")):
            raise UnreadableError("it has no answers")
        return reply

    def questions_holder(self, body: Any) -> Json | None:
        """Find the object in a request's body that has its questions."""
        if self.envelope and isinstance(body, dict):
            body = body.get(self.envelope)
        return body if isinstance(body, dict) and "questions" in body else None

    def _transcript(self, asked: Json, body: Json) -> Transcript:
        reply = self.read_reply(body)
        return Transcript(
            answers=reply.get("answers") or {},
            model=reply.get("model"),
            finish_reason=reply.get("problem"),
            usage=usage_in(reply.get("usage"), "input_tokens", "output_tokens"),
        )

    def _simulate(self, draft: SimulatedCall) -> Reply:
        body = draft.body()
        try:
            asked = self.read_request(body, self.requested_model(draft.request))
        except _WRONG_SHAPE as error:
            return draft.error(400, "invalid_request_error", f"Invalid request: {_describe(error)}")
        if problem := self._problem(asked):
            return draft.error(400, "invalid_request_error", f"Invalid request: {problem}")

        def answer(fault: Fault | None) -> Reply:
            answers = simulated_answers(draft, asked.model, asked.state, asked.questions, fault)
            usage = {"input_tokens": 0, "output_tokens": 0}
            reply = {"model": SIMULATED_MODEL, "answers": answers, "usage": usage}
            return draft.json(self.write_reply(reply, body))

        return draft.attempt(answer)

    def _problem(self, asked: Asked) -> str | None:
        if not asked.questions:
            return "ask at least one question"
        if self.most_questions and len(asked.questions) > self.most_questions:
            return f"ask at most {self.most_questions} questions"
        for key, question in asked.questions.items():
            if question.type not in QUESTION_TYPES:
                return f"{clip(key)!r}: the simulator answers no question of this type"
            if problem := self.question_problem(question):
                return f"{clip(key)!r}: {problem}"
            if not question.options():
                return f"{clip(key)!r}: it has no options"
        return self.request_problem(asked)


def as_text(content: Any) -> str:
    """Write a state, an instruction or a description for an API that takes only text."""
    if content is None:
        return ""
    return content if isinstance(content, str) else msgspec.json.encode(content).decode()


def instructions_of(question: Question) -> str:
    """Write a question's instructions for an API that, unlike Jev, can't do without them."""
    if question.instructions:
        return as_text(question.instructions)
    if question.type == "noul":
        return "Is the following true of the input?"
    return "Which option describes the input best?"


def _describe(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else clip(str(error), 200)
