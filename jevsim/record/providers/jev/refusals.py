"""What the Jev API refuses, with its statuses and bodies.

The bodies for an empty choice, noul or id and for 413 are unpublished: their status and shape are
Jev's, and their wording is ours.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from jevsim.core.wire import limits
from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.core.wire.questions import NOUL_OPTIONS, QUESTION_TYPES

_FIELDS = {"state", "model", "questions", "assets"}
_CONTENT = (str, dict, list)
_LONG_CONTEXT_TOKENS = 262_000
# Versions later than those we know of pass, as do the names that gateways give to Jev.
_MODEL = re.compile(
    rf"jev-(latest|preview|1\.(1[3-9]|[2-9]\d)\.\d+|[2-9]\.\d+\.\d+)|{SIMULATED_MODEL}"
    r"|(~?typesafe(-ai)?/|system\.ai\.typesafeai-)jev[\w.-]*"
)


class Refusal(NamedTuple):
    """The status of an error reply, and its `detail` field."""

    status: int
    detail: Any


def refusal_of(body: Any, size: int, headers: Mapping[str, str]) -> Refusal | None:
    """Return Jev's refusal of this decoded request of `size` bytes, or None if it would answer."""
    if size > limits.MAX_BODY_BYTES:
        return Refusal(413, "Request body is too large. Must be at most 32 MiB.")
    if errors := list(_schema_errors(body)):
        return Refusal(422, errors)
    questions = body["questions"]
    types = [question["type"] for question in questions.values()]
    if body.keys() - _FIELDS or any(kind not in (*QUESTION_TYPES, "box") for kind in types):
        return _usage_error("Invalid request.")
    if not _MODEL.fullmatch(body["model"]):
        return _usage_error(f"Unknown model: {body['model']}")
    for key, question in questions.items():
        if rule := _broken_rule(key, question):
            return Refusal(400, rule)
    if _overflows(body, headers.get("typesafe-danger-zone-long-context") == "true"):
        return Refusal(400, {"error_type": "max_tokens_exceeded"})
    return None


def _usage_error(message: str) -> Refusal:
    return Refusal(400, {"error_type": "api_usage_error", "message": message})


def _error(kind: str, place: tuple[Any, ...], message: str, given: Any) -> dict[str, Any]:
    return {"type": kind, "loc": ["body", *place], "msg": message, "input": given}


def _field_errors(
    owner: dict[str, Any], place: tuple[Any, ...], types: tuple[type, ...]
) -> Iterator[dict[str, Any]]:
    """Yield the error of a field that is absent or of the wrong type. `place` ends in its name."""
    value = owner.get(place[-1])
    if place[-1] not in owner:
        yield _error("missing", place, "Field required", owner)
    elif not isinstance(value, types):
        kind = {"str": "string"}.get(types[0].__name__, types[0].__name__)
        noun = "dictionary" if kind == "dict" else kind
        yield _error(f"{kind}_type", place, f"Input should be a valid {noun}", value)


def _schema_errors(body: Any) -> Iterator[dict[str, Any]]:
    """Yield what is wrong with a request's shape, as Jev lists it in a 422."""
    if not isinstance(body, dict):
        yield _error("dict_type", (), "Input should be a valid dictionary", body)
        return
    yield from _field_errors(body, ("state",), _CONTENT)
    yield from _field_errors(body, ("model",), (str,))
    yield from _field_errors(body, ("questions",), (dict,))
    if body.get("assets") is not None:
        yield from _field_errors(body, ("assets",), (dict,))
    for name in ("questions", "assets"):
        if body.get(name) == {}:
            message = "Dictionary should have at least 1 item after validation, not 0"
            context = {"field_type": "Dictionary", "min_length": 1, "actual_length": 0}
            yield _error("too_short", (name,), message, {}) | {"ctx": context}
    if isinstance(questions := body.get("questions"), dict):
        for key in questions:
            yield from _question_errors(questions, key)


def _question_errors(questions: dict[str, Any], key: str) -> Iterator[dict[str, Any]]:
    question = questions[key]
    place = ("questions", key)
    yield from _field_errors(questions, place, (dict,))
    if not isinstance(question, dict):
        return
    yield from _field_errors(question, (*place, "type"), (str,))
    if question.get("instructions") is not None:
        yield from _field_errors(question, (*place, "instructions"), _CONTENT)
    kind = question.get("type")
    if kind == "score":
        yield from _field_errors(question, (*place, "criteria"), (list,))
    elif kind == "choice" or (kind == "noul" and question.get("criteria") is not None):
        yield from _field_errors(question, (*place, "criteria"), (dict,))
    yield from _description_errors(kind, question.get("criteria"), (*place, "criteria"))


def _description_errors(
    kind: Any, criteria: Any, place: tuple[Any, ...]
) -> Iterator[dict[str, Any]]:
    """Check the description of each option. Only a score's levels must have one."""
    described: dict[Any, Any] = {}
    if kind == "score" and isinstance(criteria, list):
        described = dict(enumerate(criteria))
    elif kind in ("choice", "noul") and isinstance(criteria, dict):
        names = criteria if kind == "choice" else NOUL_OPTIONS
        described = {name: criteria[name] for name in names if criteria.get(name) is not None}
    for name in described:
        yield from _field_errors(described, (*place, name), _CONTENT)


def _broken_rule(key: str, question: dict[str, Any]) -> str | None:
    """Return the message for a well-formed question that Jev still refuses."""
    kind = question["type"]
    criteria = question.get("criteria") or {}
    if not key:
        return "Question ids must not be empty."
    if kind == "noul" and not (question.get("instructions") or any(criteria.values())):
        return "A noul question must have instructions or criteria."
    if kind == "choice" and not criteria:
        return "Too few choices. Must have at least 1 choice."
    if kind == "choice" and len(criteria) > limits.MAX_OPTIONS:
        return f"Too many choices. Must have at most {limits.MAX_OPTIONS} choices."
    if kind == "score" and not criteria:
        return "Too few score levels. Must have at least 1 level."
    if kind == "score" and len(criteria) > limits.MAX_LEVELS:
        return f"Too many score levels. Must have at most {limits.MAX_LEVELS} levels."
    return None


def _overflows(body: dict[str, Any], long_context: bool) -> bool:
    """Whether a request is likely to have more tokens than Jev takes."""
    state, *questions = (
        limits.english_length(msgspec.json.encode(part))
        for part in (body["state"], *body["questions"].values())
    )
    if long_context:
        return limits.estimate_tokens(state + sum(questions)) > _LONG_CONTEXT_TOKENS
    return limits.overflows(state, questions)
