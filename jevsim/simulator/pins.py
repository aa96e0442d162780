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
class _Entry:
    """A pin as the test gave it, and whether any question has matched it."""

    answer: PinnedAnswer | None
    truth: Option | None
    matched: bool = False


class Pins:
    """The answers and truths that a test has fixed.

    A pin names a question by its id, its whole text, or a phrase of that text.
    """

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, name: str, answer: PinnedAnswer | None, truth: Option | None) -> None:
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"a pin needs a question's id or text, not {clip(repr(name))}.")
        if answer is None and truth is None:
            raise InputError(f"the pin for {clip(name)!r} fixes nothing. Give answer= or truth=.")
        # A new dict, because other threads may be reading the old one. The latest pin is first.
        earlier = {other: entry for other, entry in self._entries.items() if other != name}
        self._entries = {name: _Entry(answer, truth)} | earlier

    def unmatched(self) -> list[str]:
        """List the pins that no question has matched, in the order in which they were added."""
        return [name for name, entry in reversed(self._entries.items()) if not entry.matched]

    def for_query(self, query: Query) -> dict[str, Pin]:
        """Return the pins that apply to a query, by question id, checked against each question."""
        pins = dict(query.pins or {})
        for key, question in query.questionnaire.questions.items():
            if (name := self._name_for(key, question)) is None:
                continue
            entry = self._entries[name]
            entry.matched = True
            try:
                pins[key] = Pin(
                    None if entry.answer is None else _answer(question, entry.answer),
                    None if entry.truth is None else _option(question, entry.truth),
                )
            except InvalidAnswerError as error:
                raise InputError(
                    f"the pin for {clip(name)!r} does not fit the {question.type} question "
                    f"{clip(key)!r}: {error}"
                ) from None
        return pins

    def _name_for(self, key: str, question: Question) -> str | None:
        if key in self._entries:
            return key
        texts = list(strings_in(question.instructions))
        for name in self._entries:
            # One word is most likely an id, which must not catch every text that has that word.
            if name in texts or (" " in name and any(name in text for text in texts)):
                return name
        return None


def strings_in(value: Any) -> Iterator[str]:
    """Yield the strings among the values of decoded JSON, in order."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from strings_in(item)


def _option(question: Question, value: object) -> str:
    """Return the option that a pinned value names."""
    options = question.options()
    name = str(value)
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
    options = question.options()
    shares = _shares(question, value)
    if question.type == "noul" and len(shares) == 1:
        [(given, share)] = shares.items()
        shares = dict.fromkeys(options, round(1 - share, 12)) | {given: share}
    # As a choice, whatever the type, so that a noul's two shares must add up as well.
    checked = validate("choice", options, Answer(type="choice", probabilities=shares))
    return make_answer(question.type, options, list(checked.probabilities.values()))


def _shares(question: Question, value: PinnedAnswer) -> dict[str, float]:
    """Convert a pinned option, number or mapping to probabilities by option."""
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
    level = int(value)
    rest = round(value % 1.0, 12)
    shares = {str(level): round(1 - rest, 12)}
    if rest:
        shares[str(level + 1)] = rest
    return shares
