"""`grounded-values`: does each price, date and the like in the response occur in its sources?

Tool events, and JSON inside any source, are read as data. A number with no unit grounds a price or
a percentage only where its field's name, its tool's name or the words before it say that it is one.

    Response       Source                            Status
    $12.50         {"total_cents": 1250}             pass
    $5             {"price": 5, "currency": "EUR"}   fail: the currency differs
    15%            {"discount": 0.15}                pass: a rate may be a fraction
    $30            Order #30                         review: nothing says that 30 is a price
    down 5%        +5%                               fail, though no sign would match either
    $20            $19.99                            fail, unless "about" comes first
    $1 million     $600,000                          fail: one digit must be within a tenth

The period in a name such as "52-week high" is not checked. Both readings of "1.200 €" count.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import msgspec

from jevsim.core.documents import StrictStruct
from jevsim.core.text import clip, plural
from jevsim.core.wire.answers import Answer
from jevsim.evals.cases.cases import Case
from jevsim.evals.rubrics.checks import Check, Part, Status, Thresholds
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.rubrics.state import response_of
from jevsim.evals.rubrics.values.scanning import (
    MAX_IN_RESPONSE,
    USUAL_KINDS,
    TooManyValuesError,
    ValueKind,
    find_values,
)
from jevsim.evals.rubrics.values.sources import MAX_IN_SOURCES, SourceValues

_Source = Literal["context", "toolEvents", "input", "policy", "messages"]
_FINDINGS: dict[Status, str] = {
    "fail": "Not in the sources",
    "review": "The sources have the number, but don't say that it is a price or percentage",
}


class _ValueParams(StrictStruct):
    value_kinds: list[ValueKind] = msgspec.field(default_factory=lambda: list(USUAL_KINDS))
    ground_in: list[_Source] = msgspec.field(
        default_factory=lambda: ["context", "toolEvents", "input", "policy"]
    )


class GroundedValues(Kind):
    """Looks up each value of the response in the sources. It asks the judge nothing."""

    def __init__(self, rubric: Rubric, thresholds: Thresholds) -> None:
        super().__init__(rubric, thresholds)
        self._params = self.params(_ValueParams)
        if not (self._params.value_kinds and self._params.ground_in):
            raise ValueError("`params.valueKinds` and `params.groundIn` can't be empty lists.")

    def plan(self, case: Case) -> Check:
        try:
            values = find_values(response_of(case) or "", self._params.value_kinds)
        except TooManyValuesError:
            return self._refusal(case, "response has", MAX_IN_RESPONSE)
        if not values:
            return self.verdict(case, "skipped", "The response has no value to check.")
        try:
            in_sources = SourceValues(self._sources(case))
        except TooManyValuesError:
            return self._refusal(case, "sources have", MAX_IN_SOURCES)
        parts = [
            Part(
                id=f"v{number}",
                text=value.text,
                start=value.start,
                end=value.end,
                status=in_sources.status(value),
            )
            for number, value in enumerate(values, 1)
        ]
        check = self.verdict(case, *_decision(parts))
        check.parts = parts
        return check

    def decide(self, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
        return self.plan(case)

    def _refusal(self, case: Case, subject: str, limit: int) -> Check:
        reason = f"The {subject} over {limit:,} numbers and currency signs, which is the limit."
        return self.verdict(case, "error", f"{reason} Split the case.")

    def _sources(self, case: Case) -> Iterator[Any]:
        """Yield the texts and data of the case that `groundIn` names."""
        wanted = self._params.ground_in
        # The assistant's own words never ground a value.
        others = [m for m in case.messages or case.turns or () if m.role != "assistant"]
        if "context" in wanted:
            for item in case.context or ():
                if isinstance(item, str):
                    yield item
                else:
                    yield from (item.title or "", item.content)
        if "toolEvents" in wanted:
            for event in case.tool_events or ():
                # A tool's name, such as `get_price`, says what a lone number in its output is.
                lone = isinstance(event.output, int | float) or (
                    isinstance(event.output, str) and event.output[:1].isdecimal()
                )
                yield {event.name: event.output} if lone else event.output
                yield from (event.input, event.error)
        if "input" in wanted:
            if case.input:
                yield case.input
            else:
                yield from (message.content for message in others if message.role == "user")
        if "policy" in wanted:
            yield case.policy or ""
        if "messages" in wanted:
            yield from (message.content for message in others)


def _decision(parts: list[Part]) -> tuple[Status, str]:
    for status, finding in _FINDINGS.items():
        if texts := [part.text for part in parts if part.status == status]:
            return status, f"{finding}: {clip('; '.join(texts), 200)}"
    return "pass", f"Found in the sources: {plural(len(parts), 'value')}."
