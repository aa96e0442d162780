"""The simulator as an HTTP service sees it: requests in, marked replies out."""

import math
import threading
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from jevsim.errors import JevsimError
from jevsim.protocol.answers import to_wire
from jevsim.protocol.messages import SIMULATED_HEADER, SIMULATED_MODEL, SYSTEM_ONE, Reply, Request
from jevsim.protocol.questions import Question, Questionnaire
from jevsim.simulator.judge import Simulator
from jevsim.simulator.script import Ask
from jevsim.simulator.service.faults import Fault, Faults, SimulatedTimeout
from jevsim.simulator.service.llm import Said, Scripts, ToolCalls, unscripted
from jevsim.simulator.service.llm_formats import FORMATS
from jevsim.simulator.service.pins import Option, PinnedAnswer, Pins
from jevsim.simulator.service.refusals import refusal_of
from jevsim.text import clip

__all__ = ["Faults", "SimulatedService", "SimulatedTimeout"]

_EPOCH = "1970-01-01T00:00:00+00:00"
_JEV_MODELS = [
    {"name": name, "description": f"Answers as {SIMULATED_MODEL}.", "release_date": _EPOCH}
    for name in ("jev-latest", "jev-preview")
]
_OPENAI_MODEL = {"id": SIMULATED_MODEL, "object": "model", "created": 0, "owned_by": "jevsim"}
_CLAUDE = {"id": SIMULATED_MODEL, "type": "model", "created_at": _EPOCH, "display_name": "jevsim"}
# The three APIs share this path. A door adds the query that tells them apart.
_MODEL_LISTS = {
    "typesafe": {"models": _JEV_MODELS},
    "openai": {"object": "list", "data": [_OPENAI_MODEL]},
    "anthropic": {"data": [_CLAUDE], "has_more": False, "first_id": None, "last_id": None},
}


class SimulatedService:
    """Jev and the LLM routes, answered by a simulator. Safe to share between threads."""

    def __init__(self, simulator: Simulator, faults: Faults | None = None) -> None:
        self.simulator = simulator
        self.faults = faults
        self._pins = Pins()
        self._scripts = Scripts()
        self._attempts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def pin(
        self, question: str, *, answer: PinnedAnswer | None = None, truth: Option | None = None
    ) -> None:
        """Fix the answer to a question, or only its truth, by its id or a phrase of its text.

        A truth is an option: True or False, a choice's name, a score's level or its text. An
        answer is an option, a noul's probability, a score, or a dict of probabilities.
        """
        self._pins.add(question, answer, truth)
        self.simulator.steer = self._pins

    def script(
        self, reply: Any = None, *, tool_calls: ToolCalls | None = None, when: str | None = None
    ) -> None:
        """Queue an LLM's reply: text, a value to send as JSON, or calls as `{name: arguments}`.

        With `when` it is only for prompts that contain that text. Replies with the same `when`
        are served in order, and the last one from then on.
        """
        self._scripts.add(reply, tool_calls, when)

    def unmatched_pins(self) -> list[str]:
        """The pins that no question has met, which are often misspelt."""
        return self._pins.unmatched()

    def unused_scripts(self) -> list[str]:
        """The start of each scripted reply that has not been served."""
        return self._scripts.unused()

    def reply(self, request: Request, headers: Mapping[str, str] | None = None) -> Reply:
        """Raises `SimulatedTimeout` for that fault, and `JevsimError` for what has no simulation.

        The request's `headers`, with lower-case names, can lift Jev's limit on tokens.
        """
        endpoint, _, query = request.path.partition("?")
        route = (request.method, endpoint)
        if route == ("GET", "/v1/models"):
            api = dict(parse_qsl(query)).get("api", "")
            return self._json(request, 200, _MODEL_LISTS.get(api, _MODEL_LISTS["typesafe"]))
        if route == ("POST", SYSTEM_ONE):
            return self._jev(request, headers or {})
        if request.method == "POST" and request.path in FORMATS:
            return self._llm(request)
        raise JevsimError(
            f"the simulator can't answer {request.method} {clip(request.path)}. It answers "
            f"{', '.join([SYSTEM_ONE, '/v1/models', *FORMATS])}. Record this request instead."
        )

    def _jev(self, request: Request, headers: Mapping[str, str]) -> Reply:
        body = msgspec.json.decode(request.body)
        if refusal := refusal_of(body, len(request.body), headers):
            return self._json(request, refusal.status, {"detail": refusal.detail})
        fault = self._next_fault(request)
        if fault and (turned_away := self._turn_away(request, fault)):
            return turned_away
        questions = msgspec.convert(body["questions"], dict[str, Question])
        ask = Ask(body["model"], msgspec.json.encode(body["state"]), Questionnaire(questions))
        [result] = self.simulator.answer([ask])
        answers = {key: to_wire(questions[key], result.answers[key]) for key in questions}
        if fault:
            _damage_answer(answers, fault)
        usage = {"input_tokens": None, "output_tokens": None}
        content = {"model": SIMULATED_MODEL, "answers": answers, "usage": usage}
        return self._json(request, 200, content)

    def _llm(self, request: Request) -> Reply:
        wire, body = FORMATS[request.path], msgspec.json.decode(request.body)
        if not isinstance(body, dict):
            return self._error(request, 400, "invalid_request_error", "Send a JSON object.")
        if absent := [name for name in wire.required if name not in body]:
            message = f"Missing required parameter: '{absent[0]}'."
            return self._error(request, 400, "invalid_request_error", message)
        fault = self._next_fault(request)
        if fault and (turned_away := self._turn_away(request, fault)):
            return turned_away
        # A fault uses up no script, so that the retry gets it.
        said = _damaged_reply(fault) if fault else self._scripts.next_for(body) or unscripted(body)
        whole = wire.whole(said, self._stem(request)[:24], body)
        if body.get("stream"):
            return self._marked(request, 200, wire.events(whole), "text/event-stream")
        return self._json(request, 200, whole)

    def _next_fault(self, request: Request) -> Fault | None:
        if self.faults is None:
            return None
        key = request.key()
        with self._lock:
            attempt = self._attempts[key]
            self._attempts[key] += 1
        return self.faults.draw(self.simulator.seed, key, attempt)

    def _turn_away(self, request: Request, fault: Fault) -> Reply | None:
        """The error for a fault that leaves no answer at all."""
        if fault.kind == "timeout":
            raise SimulatedTimeout(f"simulated time-out of {request.method} {request.path}")
        to_jev = request.path == SYSTEM_ONE
        if fault.kind == "overloaded":
            kind = "system_overloaded" if to_jev else "overloaded_error"
            return self._error(request, 529, kind, "Simulated overload. Try again.")
        if fault.kind == "rate_limit":
            assert self.faults is not None
            reply = self._error(request, 429, "rate_limit_error", "Simulated rate limit.")
            reply.headers["retry-after"] = str(math.ceil(self.faults.retry_after))
            reply.headers["retry-after-ms"] = str(math.ceil(self.faults.retry_after * 1000))
            return reply
        return None

    def _error(self, request: Request, status: int, kind: str, message: str) -> Reply:
        if request.path == SYSTEM_ONE:
            return self._json(request, status, {"detail": {"error_type": kind, "message": message}})
        error = {"type": "error", "error": {"type": kind, "message": message}}
        return self._json(request, status, error)

    def _json(self, request: Request, status: int, content: object) -> Reply:
        return self._marked(request, status, msgspec.json.encode(content), "application/json")

    def _marked(self, request: Request, status: int, content: bytes, media_type: str) -> Reply:
        id_header = "x-typesafe-request-id"
        if request.path in FORMATS:
            id_header = "request-id" if request.path == "/v1/messages" else "x-request-id"
        headers = {"content-type": media_type, id_header: f"req_{self._stem(request)}"}
        return Reply(status, headers | {SIMULATED_HEADER: "true"}, content)

    def _stem(self, request: Request) -> str:
        return sha256(f"{self.simulator.seed}\n{request.key()}".encode()).hexdigest()[:32]


def _damage_answer(answers: dict[str, dict[str, Any]], fault: Fault) -> None:
    way, index = divmod(fault.detail, len(answers))
    key = sorted(answers)[index]
    if fault.kind == "missing":
        del answers[key]
        return
    # Jev's SDK refuses a quoted number, but lets one that is out of range through.
    bad = (1.2, -0.1, "0.5")[way % 3]
    if shares := answers[key].get("probabilities"):
        answers[key]["probabilities"] = shares | {next(iter(shares)): bad}
    else:
        answers[key]["noul"] = bad


def _damaged_reply(fault: Fault) -> Said:
    return Said('{"simulated": "a reply that breaks o' if fault.kind == "malformed" else "")
