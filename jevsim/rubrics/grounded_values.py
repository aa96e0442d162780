"""`grounded-values`: does each price, date and the like in the response occur in its sources?"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import msgspec

from jevsim.formats.cases import Case
from jevsim.formats.rubrics import Rubric, Typed
from jevsim.formats.runs import Check, Part, Thresholds
from jevsim.protocol.answers import Answer
from jevsim.rubrics.kind import Kind, Plan
from jevsim.rubrics.state import response_of
from jevsim.rubrics.values.matching import VALUE_KINDS, Grounds, ValueKind, find_values
from jevsim.text import clip, plural

_Source = Literal["context", "toolEvents", "input", "policy", "messages"]


class _ValueParams(Typed):
    value_kinds: list[ValueKind] = msgspec.field(default_factory=lambda: list(VALUE_KINDS))
    ground_in: list[_Source] = msgspec.field(
        default_factory=lambda: ["context", "toolEvents", "input", "policy"]
    )


class GroundedValues(Kind):
    def __init__(self, rubric: Rubric, thresholds: Thresholds) -> None:
        super().__init__(rubric, thresholds)
        self._params = self.params(_ValueParams)
        if not (self._params.value_kinds and self._params.ground_in):
            raise ValueError("`params.valueKinds` and `params.groundIn` can't be empty lists.")

    def plan(self, case: Case) -> Check:
        values = find_values(response_of(case) or "", self._params.value_kinds)
        if not values:
            return self.verdict(case, "skipped", "The response has no value to check.")
        grounds = Grounds(self._sources(case))
        parts = [
            Part(
                id=f"v{number}",
                text=value.text,
                start=value.start,
                end=value.end,
                status="pass" if grounds.holds(value) else "fail",
            )
            for number, value in enumerate(values, 1)
        ]
        if missing := [part.text for part in parts if part.status == "fail"]:
            reason = f"Not in the sources: {clip('; '.join(missing), 200)}"
            check = self.verdict(case, "fail", reason)
        else:
            check = self.verdict(
                case, "pass", f"Found in the sources: {plural(len(parts), 'value')}."
            )
        check.parts = parts
        return check

    def decide(self, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
        return self.plan(case)

    def _sources(self, case: Case) -> Iterator[str]:
        wanted = self._params.ground_in
        # The assistant's own words never ground a value.
        others = [m for m in case.messages or case.turns or () if m.role != "assistant"]
        if "context" in wanted:
            for item in case.context or ():
                yield from [item] if isinstance(item, str) else [item.title or "", item.content]
        if "toolEvents" in wanted:
            for event in case.tool_events or ():
                yield from map(_as_text, (event.input, event.output, event.error))
        if "input" in wanted:
            yield from (
                [case.input] if case.input else (m.content for m in others if m.role == "user")
            )
        if "policy" in wanted:
            yield case.policy or ""
        if "messages" in wanted:
            yield from (message.content for message in others)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
