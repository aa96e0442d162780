"""The route for decisions of Vercel's AI Gateway, with the shapes of @ai-sdk/gateway 4.0.

Its earlier releases send a `state` to /evaluation-model, and later ones `stateParts` to
/decision-model, as the judge does.
"""

from typing import Any

import msgspec

from jevsim.core.wire.messages import Request
from jevsim.core.wire.questions import Question
from jevsim.record.providers.decisions.api import Asked
from jevsim.record.providers.decisions.gateway import Gateway, GatewayApi
from jevsim.record.providers.provider import Json

_MODEL_HEADER = "ai-model-id"


class Vercel(Gateway):
    name = "vercel"
    title = "Vercel's AI Gateway"
    url_variables = ("AI_GATEWAY_BASE_URL",)
    key_variable = "AI_GATEWAY_API_KEY"
    public_url = "https://ai-gateway.vercel.sh"
    key_headers = (_MODEL_HEADER,)

    def base_url(self, configured: str) -> str:
        return configured.rstrip("/").removesuffix("/v4/ai").removesuffix("/v1")

    def own_headers(self, key: str) -> dict[str, str]:
        return super().own_headers(key) | {
            "ai-gateway-auth-method": "api-key",
            "ai-gateway-protocol-version": "0.0.1",
            "ai-decision-model-specification-version": "4",
        }

    def live_path(self, endpoint: str, parameters: dict[str, str]) -> str | None:
        return endpoint if parameters.keys() == {_MODEL_HEADER} else None


class VercelDecisions(GatewayApi):
    """A header names the model, a noul is a boolean, and confidences stand apart from answers."""

    name = "vercel-decisions"
    default_model: str = "typesafe-ai/jev"
    provider = Vercel()
    endpoint = "/v4/ai/decision-model"
    pattern = "/v4/ai/(?:evaluation|decision)-model"
    endings = ("/evaluation-model", "/decision-model")

    def headers(self, model: str) -> dict[str, str]:
        return {_MODEL_HEADER: model}

    def requested_model(self, request: Request) -> str:
        return request.target.headers[_MODEL_HEADER] if request.target else self.default_model

    def write_request(self, asked: Asked) -> Json:
        questions = _renamed(asked.questions, "noul", "boolean")
        return {"stateParts": [_part_of(asked.state)], "questions": questions}

    def read_request(self, body: Json, model: str) -> Asked:
        questions = msgspec.convert(body["questions"], dict[str, Question])
        if any(question.type == "noul" for question in questions.values()):
            raise ValueError("here a noul has the type boolean")
        state = _state_of(body["stateParts"]) if "stateParts" in body else body["state"]
        return Asked(model, state, _renamed(questions, "boolean", "noul"))

    def write_reply(self, reply: Json, body: Json) -> Json:
        given = reply["answers"]
        confidences = {key: one["confidence"] for key, one in given.items() if "confidence" in one}
        return {
            "model": reply["model"],
            "answers": {key: _write_answer(answer) for key, answer in given.items()},
            "rounding": {"probabilityDecimals": 2, "scoreDecimals": 2},
            "providerMetadata": {"typesafe": {"confidence": confidences}},
            "usage": {"inputTokens": 0, "outputTokens": 0},
        }

    def read_reply(self, body: Json) -> Json:
        reply = super().read_reply(body)
        if usage := reply["usage"]:
            reply["usage"] = {
                "input_tokens": usage.get("inputTokens"),
                "output_tokens": usage.get("outputTokens"),
            }
        answers = reply["answers"] or {}
        for key, answer in answers.items():
            match answer, body:
                case {"type": "boolean"}, _:
                    answers[key] = {"type": "noul", "noul": answer.get("probability")}
                case dict(), {"providerMetadata": {"typesafe": {"confidence": dict(confidences)}}}:
                    answers[key] = answer | {"confidence": confidences.get(key)}
        return reply


def _renamed(questions: dict[str, Question], old: str, new: str) -> dict[str, Question]:
    return {
        key: msgspec.structs.replace(question, type=new) if question.type == old else question
        for key, question in questions.items()
    }


def _part_of(state: Any) -> Json:
    if isinstance(state, str):
        return {"type": "text", "text": state}
    return {"type": "json", "value": state}


def _state_of(parts: Any) -> Any:
    match parts:
        case [{"type": "json", "value": state}] | [{"type": "text", "text": state}]:
            return state
    return parts


def _write_answer(answer: Json) -> Json:
    if answer["type"] == "noul":
        return {"type": "boolean", "probability": answer["noul"]}
    return {name: value for name, value in answer.items() if name not in ("confidence", "legend")}
