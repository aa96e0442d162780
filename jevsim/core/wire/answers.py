"""Answers: their wire form, their validation, and Jev's formulas for the derived fields."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec

from jevsim.core.text import clip
from jevsim.core.tolerance import EPSILON
from jevsim.core.wire.questions import Question, Questionnaire


class Answer(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One answer, on the wire or in a run.

    Once validated it has `probabilities` for every option in declared order, a noul's under
    "false" and "true", and `choice` is the likeliest option, a tie going to the first. An imported
    answer may instead have only its `choice` and, in `p`, the probability of that.
    """

    type: str | None = None
    choice: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] = {}
    noul: float | None = None
    score: float | None = None
    p: float | None = None


class TokenUsage(msgspec.Struct, gc=False):
    """The token counts that a service reported, each None if it reported none."""

    input_tokens: int | None = None
    output_tokens: int | None = None


class JevResponse(msgspec.Struct, gc=False):
    """The body of Jev's reply. Its answers stay undecoded, so that a bad one spoils no other."""

    model: str
    answers: dict[str, msgspec.Raw]
    usage: TokenUsage | None = None


class InvalidAnswerError(ValueError):
    """An answer that must never become a score."""


decode_response = msgspec.json.Decoder(JevResponse).decode
_decode_answer = msgspec.json.Decoder(Answer).decode


def read_answers(
    questionnaire: Questionnaire, response: JevResponse
) -> tuple[dict[str, Answer], dict[str, str]]:
    """Return the valid answers by question id, and what is wrong with each of the others."""
    answers = {}
    problems = {}
    for key, question in questionnaire.questions.items():
        if (raw := response.answers.get(key)) is None:
            problems[key] = "the reply has no answer to it"
            continue
        try:
            answers[key] = validate(question.type, questionnaire.options[key], _decode_answer(raw))
        except (InvalidAnswerError, msgspec.MsgspecError) as error:
            problems[key] = str(error)
    return answers, problems


def validate(kind: str, options: tuple[str, ...], answer: Answer) -> Answer:
    """Check an answer against its question's type and options, and complete it in place."""
    if answer.type == "refusal":
        raise InvalidAnswerError("the judge declined to answer it")
    if answer.type != kind:
        raise InvalidAnswerError(f"a {kind} question got an answer of type {answer.type!r}")
    if kind == "noul":
        if answer.noul is None or not 0 <= answer.noul <= 1:
            raise InvalidAnswerError(f"noul is {answer.noul}, not a probability")
        return noul_answer(answer.noul)
    given = answer.probabilities
    if tuple(given) != options:
        if unknown := sorted(given.keys() - options):
            raise InvalidAnswerError(f"{clip(unknown[0])!r} is not an option that was offered")
        given = answer.probabilities = {option: given.get(option, 0.0) for option in options}
    if answer.choice is not None and answer.choice not in given:
        raise InvalidAnswerError(f"{clip(answer.choice)!r} is not an option that was offered")
    values = list(given.values())
    total = sum(values)
    top = max(values, default=0.0)
    if top > 1 or min(values, default=0.0) < 0:
        raise InvalidAnswerError("a probability lies outside 0 to 1")
    # Jev rounds each probability to two decimals, so each may be off by half a hundredth.
    if not (total > 0 and abs(total - 1) <= 0.005 * len(values) + EPSILON):
        raise InvalidAnswerError(f"the probabilities sum to {total:.4g}, not 1")
    if answer.confidence is not None and not 0 <= answer.confidence <= 1:
        raise InvalidAnswerError(f"confidence is {answer.confidence}, outside 0 to 1")
    if kind == "score":
        if answer.score is None:
            answer.score = expected_level(values)
        elif not 0 <= answer.score <= (len(values) - 1) * 1.01 + EPSILON:
            raise InvalidAnswerError(f"score is {answer.score}, outside the levels offered")
    answer.choice = options[values.index(top)]
    return answer


def pick_of(answer: Answer) -> tuple[str, float | None]:
    """Return the option that an answer picks, and its probability if that is known."""
    if not answer.probabilities:
        return answer.choice or "", answer.p
    pick = max(answer.probabilities, key=answer.probabilities.__getitem__)
    return pick, answer.probabilities[pick]


def noul_answer(yes: float) -> Answer:
    """Make the whole answer to a noul from its probability of being true."""
    return Answer(
        type="noul",
        choice="true" if yes > 0.5 else "false",
        probabilities={"false": round(1 - yes, 12), "true": yes},
        noul=yes,
    )


def make_answer(kind: str, options: tuple[str, ...], probabilities: Sequence[float]) -> Answer:
    """Make the answer that Jev gives for these probabilities, with its derived fields."""
    if kind == "noul":
        return noul_answer(probabilities[1])
    count = len(options)
    top = max(probabilities)
    pick = probabilities.index(top)
    score = None
    if kind == "score":
        score = round(min(expected_level(probabilities), count - 1.0), 2)
    if count == 1:
        confidence = 1.0
    elif kind == "score":
        spread = math.fsum([p * abs(level - pick) for level, p in enumerate(probabilities)])
        # The mean distance from the middle level, had every level the same probability.
        confidence = 1 - spread / (count * count // 4 / count)
    else:
        confidence = (count * top - 1) / (count - 1)
    return Answer(
        type=kind,
        choice=options[pick],
        confidence=round(confidence, 2) if confidence > 0 else 0.0,
        probabilities=dict(zip(options, probabilities, strict=True)),
        score=score,
    )


def expected_level(probabilities: Sequence[float]) -> float:
    """Compute a score: the mean of the levels, weighted by their probabilities."""
    return sum([level * p for level, p in enumerate(probabilities)])


def to_wire(question: Question, answer: Answer) -> dict[str, Any]:
    """Write a validated answer with just the fields that Jev sends for its type."""
    if question.type == "noul":
        return {"type": "noul", "noul": answer.noul}
    wire: dict[str, Any] = {"type": question.type}
    if question.type == "choice":
        wire |= {"choice": answer.choice, "confidence": answer.confidence}
    else:
        legend = dict(zip(question.options(), question.criteria, strict=True))
        wire |= {"score": answer.score, "confidence": answer.confidence, "legend": legend}
    return wire | {"probabilities": answer.probabilities}
