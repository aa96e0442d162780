"""Google's Decisions API, with the shapes and limits that google-genai has in version 3.12."""

import re

import msgspec

from jevsim.core.wire.messages import HttpRequest
from jevsim.core.wire.questions import NOUL_OPTIONS, Question
from jevsim.record.providers.decisions.api import (
    Asked,
    DecisionApi,
    PublishedPrice,
    as_text,
    instructions_of,
)
from jevsim.record.providers.gemini import Gemini
from jevsim.record.providers.provider import Json

_NAMES_QUESTIONS = re.compile(rb'"questions"\s*:\s*\{')
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SIDES = {f"{side}_description": side for side in NOUL_OPTIONS}


class GeminiDecisions(DecisionApi):
    """Nearly Jev's format, but in plain text. A reply names no model, and may be blocked whole."""

    name = "gemini-decisions"
    provider = Gemini()
    # The version that Google's guide names. Its client asks /v1 by default.
    endpoint = "/v1beta/decisions"
    pattern = "/v1(?:alpha|beta)?/decisions"
    # The client states no limit. This one is from Google's guide.
    most_questions = 1000
    prices = {"gemini-decision-1": PublishedPrice(0.10, "2026-11", "Google's published rate")}

    def is_asked(self, sent: HttpRequest) -> bool:
        return b'"input"' in sent.body and bool(_NAMES_QUESTIONS.search(sent.body))

    def answers_alone(self, model: str) -> bool:
        # Google's guide says that questions can't see each other.
        return True

    def question_problem(self, question: Question) -> str | None:
        options = question.options()
        if not 2 <= len(options) <= 255:
            return f"a {question.type} needs 2 to 255 options"
        if question.type == "score" and not all(question.criteria):
            return "no level may be empty"
        for option in options:
            if not option or option != option.strip() or _CONTROL_CHARACTER.search(option):
                return "an option's name can't be empty, end in a space or have a control character"
        return None

    def write_request(self, asked: Asked) -> Json:
        questions = {key: _write_question(question) for key, question in asked.questions.items()}
        return {"model": asked.model, "input": as_text(asked.state), "questions": questions}

    def read_request(self, body: Json, model: str) -> Asked:
        given = msgspec.convert(body["questions"], dict[str, Question])
        return Asked(model, body["input"], {key: _read_question(q) for key, q in given.items()})

    def write_reply(self, reply: Json, body: Json) -> Json:
        answers = {key: _with_confidence(answer) for key, answer in reply["answers"].items()}
        usage = dict.fromkeys(("total_input_tokens", "total_output_tokens", "total_tokens"), 0)
        # The model is there only to mark the reply as simulated.
        return {"model": reply["model"], "answers": answers, "usage": usage}

    def read_reply(self, body: Json) -> Json:
        reply = super().read_reply(body)
        if usage := reply["usage"]:
            reply["usage"] = {
                "input_tokens": usage.get("total_input_tokens"),
                "output_tokens": usage.get("total_output_tokens"),
            }
        feedback = body.get("prompt_feedback") or {}
        if reason := feedback.get("block_reason"):
            message = feedback.get("block_reason_message") or ""
            reply["problem"] = f"Gemini blocked the input ({reason}). {message}".strip()
        return reply


def _write_question(question: Question) -> Json:
    written: Json = {"type": question.type, "instructions": instructions_of(question)}
    criteria = question.criteria or {}
    if question.type == "choice":
        written["criteria"] = {option: as_text(text) for option, text in criteria.items()}
    elif question.type == "score":
        written["criteria"] = list(map(as_text, criteria))
    elif sides := {name: as_text(criteria[s]) for name, s in _SIDES.items() if criteria.get(s)}:
        written["criteria"] = sides
    return written


def _read_question(question: Question) -> Question:
    criteria = question.criteria
    if not question.instructions:
        raise ValueError("a question needs instructions")
    if question.type == "choice":
        criteria = {option: description or None for option, description in criteria.items()}
    elif question.type == "noul" and criteria:
        if criteria.keys() - _SIDES.keys():
            raise ValueError("a noul's criteria are true_description and false_description")
        criteria = {_SIDES[name]: description for name, description in criteria.items()}
    return Question(question.type, question.instructions, criteria)


def _with_confidence(answer: Json) -> Json:
    """Give an answer Google's confidence, which is its highest probability."""
    if answer["type"] == "noul":
        yes = float(answer["noul"])
        return answer | {"confidence": max(yes, round(1 - yes, 12))}
    return answer | {"confidence": max(map(float, answer["probabilities"].values()))}
