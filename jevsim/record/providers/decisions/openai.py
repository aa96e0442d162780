"""OpenAI's Decisions API, with the shapes and limits that its client has in version 3.76."""

import re
from collections import Counter
from typing import Any

from jevsim.core.wire.messages import HttpRequest
from jevsim.core.wire.questions import Question
from jevsim.record.providers.decisions.api import (
    Asked,
    DecisionApi,
    PublishedPrice,
    as_text,
    instructions_of,
)
from jevsim.record.providers.openai import OpenAI
from jevsim.record.providers.provider import Json

_LISTS_QUESTIONS = re.compile(rb'"questions"\s*:\s*\[')


class OpenAIDecisions(DecisionApi):
    """Questions and answers are lists, and a noul is a predicate, which has no criteria."""

    name = "openai-decisions"
    provider = OpenAI()
    endpoint = "/v1/decisions"
    # Neither OpenRouter's route, nor the report of an organisation's usage.
    pattern = "(?<!/alpha)(?<!/usage)/decisions"
    most_questions = 400
    prices = {"gpt-6-luna": PublishedPrice(0.10, "2026-10", "OpenAI's published rate")}

    def is_asked(self, sent: HttpRequest) -> bool:
        return b'"model"' in sent.body and bool(_LISTS_QUESTIONS.search(sent.body))

    def question_problem(self, question: Question) -> str | None:
        if question.type == "choice" and not 2 <= len(question.options()) <= 255:
            return "a choice needs 2 to 255 options"
        return None

    def write_request(self, asked: Asked) -> Json:
        questions = [_write_question(*entry) for entry in asked.questions.items()]
        return {"model": asked.model, "input": as_text(asked.state), "questions": questions}

    def read_request(self, body: Json, model: str) -> Asked:
        questions = _by_id(body["questions"])
        return Asked(model, body["input"], {k: _read_question(q) for k, q in questions.items()})

    def write_reply(self, reply: Json, body: Json) -> Json:
        answers = [
            {"name": question.get("name")} | _write_answer(question, reply["answers"].get(key))
            for key, question in _by_id(body["questions"]).items()
        ]
        usage = reply["usage"] | {
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 0,
        }
        return {"model": reply["model"], "answers": answers, "usage": usage}

    def read_reply(self, body: Json) -> Json:
        reply = super().read_reply(body)
        if reply["answers"] is not None:
            reply["answers"] = {k: _read_answer(a) for k, a in _by_id(reply["answers"]).items()}
        return reply


def _by_id(entries: list[Json]) -> dict[str, Json]:
    """Key questions or answers by name, or by place where a name is absent or shared."""
    counts = Counter(entry.get("name") for entry in entries)
    found = {}
    for place, entry in enumerate(entries):
        name = entry.get("name")
        found[name if name and counts[name] == 1 else f"[{place}]"] = entry
    return found


def _option_names(entries: list[Json]) -> list[str]:
    """Name each choice. A boolean and a text that is spelt like it are different choices."""
    texts = {entry["value"] for entry in entries if isinstance(entry["value"], str)}
    names = []
    for entry in entries:
        name = str(entry["value"])
        is_taken = name in texts and not isinstance(entry["value"], str)
        names.append(f"{name} (boolean)" if is_taken else name)
    return names


def _write_question(key: str, question: Question) -> Json:
    written: Json = {"type": question.type, "name": key, "instructions": instructions_of(question)}
    if question.type == "choice":
        written["choices"] = [_write_choice(*option) for option in question.criteria.items()]
    elif question.type == "score":
        written["levels"] = [{"label": as_text(level)} for level in question.criteria]
    else:
        written["type"] = "predicate"
        for side in ("true", "false"):
            if description := (question.criteria or {}).get(side):
                written["instructions"] += f"\n{side.title()} means: {as_text(description)}"
    return written


def _write_choice(value: str, description: Any) -> Json:
    if description:
        return {"value": value, "description": as_text(description)}
    return {"value": value}


def _read_question(question: Json) -> Question:
    kind = question["type"]
    instructions = question["instructions"]
    if kind == "predicate":
        return Question("noul", instructions)
    if kind == "score":
        return Question(kind, instructions, [level["label"] for level in question["levels"]])
    if kind != "choice":
        raise ValueError("a question's type must be predicate, choice or score")
    choices = question["choices"]
    descriptions = (choice.get("description") for choice in choices)
    criteria = dict(zip(_option_names(choices), descriptions, strict=True))
    if len(criteria) < len(choices):
        raise ValueError("each choice must be unique")
    return Question(kind, instructions, criteria)


def _write_answer(question: Json, answer: Json | None) -> Json:
    if answer is None:
        return {"type": "refusal"}
    if answer["type"] == "noul":
        return {"type": "predicate", "probability": answer["noul"]}
    written = {"type": answer["type"], "confidence": answer["confidence"]}
    shares = answer["probabilities"]
    if answer["type"] == "score":
        levels = [
            {"label": level["label"], "value": place, "probability": shares[str(place)]}
            for place, level in enumerate(question["levels"])
        ]
        return written | {"score": answer["score"], "probabilities": levels}
    choices = question["choices"]
    values = {name: c["value"] for name, c in zip(_option_names(choices), choices, strict=True)}
    listed = [{"value": value, "probability": shares[name]} for name, value in values.items()]
    return written | {"choice": values[answer["choice"]], "probabilities": listed}


def _read_answer(answer: Json) -> Json:
    if answer.get("type") == "predicate":
        return {"type": "noul", "noul": answer.get("probability")}
    read = {field: value for field, value in answer.items() if field != "name"}
    if "choice" in read:
        read["choice"] = str(read["choice"])
    listed = read.get("probabilities")
    # An answer in another shape stays as it is, and so spoils no other.
    if isinstance(listed, list) and all(isinstance(e, dict) and "value" in e for e in listed):
        shares = (entry.get("probability") for entry in listed)
        read["probabilities"] = dict(zip(_option_names(listed), shares, strict=True))
    return read
