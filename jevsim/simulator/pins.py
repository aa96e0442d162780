"""Pins as a test writes them, and what they mean for the questions that they meet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.core.wire.answers import Answer, InvalidAnswerError, make_answer, validate
from jevsim.core.wire.queries import Pin, Query
from jevsim.core.wire.questions import Question

Option = bool | int | str
PinnedAnswer = Option | float | Mapping[Any, float]

_NOUL_WORDS = {"yes": "true", "1": "true", "no": "false", "0": "false"}


@dataclass
class _Wish:
    answer: PinnedAnswer | None
    truth: Option | None
    matched: bool = False


class Pins:
    """A pin names a question by its id, its whole text, or a phrase of that text."""

    def __init__(self) -> None:
        self._wishes: dict[str, _Wish] = {}

    def __bool__(self) -> bool:
        return bool(self._wishes)

    def add(self, name: str, answer: PinnedAnswer | None, truth: Option | None) -> None:
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"a pin needs a question's id or text, not {clip(repr(name))}.")
        if answer is None and truth is None:
            raise InputError(f"the pin for {clip(name)!r} fixes nothing. Give answer= or truth=.")
        # A new dict, because other threads may be reading the old one. The latest pin is first.
        earlier = {other: wish for other, wish in self._wishes.items() if other != name}
        self._wishes = {name: _Wish(answer, truth)} | earlier

    def unmatched(self) -> list[str]:
        return [name for name, wish in reversed(self._wishes.items()) if not wish.matched]

    def for_ask(self, ask: Query) -> dict[str, Pin]:
        pins = dict(ask.pins or {})
        for key, question in ask.questionnaire.questions.items():
            if (name := self._name_for(key, question)) is None:
                continue
            wish = self._wishes[name]
            wish.matched = True
            try:
                pins[key] = Pin(
                    None if wish.answer is None else _answer(question, wish.answer),
                    None if wish.truth is None else _option(question, wish.truth),
                )
            except InvalidAnswerError as error:
                raise InputError(
                    f"the pin for {clip(name)!r} does not fit the {question.type} question "
                    f"{clip(key)!r}: {error}"
                ) from None
        return pins

    def _name_for(self, key: str, question: Question) -> str | None:
        if key in self._wishes:
            return key
        texts = list(strings_in(question.instructions))
        for name in self._wishes:
            # One word is most likely an id, which must not catch every text that has that word.
            if name in texts or (" " in name and any(name in text for text in texts)):
                return name
        return None


def strings_in(value: Any) -> Iterator[str]:
    """The strings among the values of decoded JSON, in order."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def _option(question: Question, value: object) -> str:
    options, name = question.options(), str(value)
    names = list(options)
    if question.type == "noul":
        name = _NOUL_WORDS.get(name.lower(), name.lower())
    elif question.type == "score":
        names += [level for level in question.criteria if isinstance(level, str)]
        if isinstance(value, str) and value in question.criteria:
            return str(question.criteria.index(value))
    if name not in options:
        raise InvalidAnswerError(f"{clip(name)!r} is not an option. {suggest(name, names)}")
    return name


def _answer(question: Question, value: PinnedAnswer) -> Answer:
    options, shares = question.options(), _shares(question, value)
    if question.type == "noul" and len(shares) == 1:
        [(given, share)] = shares.items()
        shares = dict.fromkeys(options, round(1 - share, 12)) | {given: share}
    # As a choice, whatever the type, so that a noul's two shares must add up as well.
    checked = validate("choice", options, Answer(type="choice", probabilities=shares))
    return make_answer(question.type, options, list(checked.probabilities.values()))


def _shares(question: Question, value: PinnedAnswer) -> dict[str, float]:
    if isinstance(value, Mapping):
        if not all(isinstance(share, int | float) for share in value.values()):
            raise InvalidAnswerError("the probabilities must be numbers")
        return {_option(question, name): float(share) for name, share in value.items()}
    if isinstance(value, bool) or not isinstance(value, int | float) or question.type == "choice":
        return {_option(question, value): 1.0}
    top = len(question.options()) - 1
    if not 0 <= value <= top:
        raise InvalidAnswerError(f"{value} lies outside 0 to {top}")
    if question.type == "noul":
        return {"true": float(value)}
    # A score between two levels is shared by them, so that it is the expected level.
    level, rest = int(value), round(value % 1.0, 12)
    return {str(level): round(1 - rest, 12)} | ({str(level + 1): rest} if rest else {})
