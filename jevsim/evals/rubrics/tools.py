"""What a case's tool events say about an action."""

from contextlib import suppress
from typing import Any

import msgspec

from jevsim.core.documents import StrictStruct
from jevsim.core.tolerance import reaches
from jevsim.core.wire.answers import Answer
from jevsim.evals.cases.cases import Case

_ABSENT = object()


class SuccessWhen(StrictStruct):
    """A dotted path into the tool's output, and the value there that means success."""

    path: str
    equals: Any

    def holds(self, output: Any) -> bool:
        if isinstance(output, str):
            with suppress(msgspec.DecodeError, RecursionError):
                output = msgspec.json.decode(output)
        steps = self.path.removeprefix("$.").split(".")
        found = _follow(output, steps)
        if found is _ABSENT:
            found = _follow({"output": output}, steps)
        # In Python, unlike JSON, true equals 1.
        return bool(found == self.equals) and (type(found) is bool) == (type(self.equals) is bool)


class ToolParams(StrictStruct):
    """The `params` of `tool-claim` and `escalation`: the tool, and how to tell that it worked."""

    tool_name: str
    action: str | None = None
    success_when: SuccessWhen | None = None

    def succeeded(self, case: Case) -> bool | None:
        """Whether the tool's last call worked, or None if it was never called."""
        for event in reversed(case.tool_events or ()):
            if event.name == self.tool_name:
                rule = self.success_when
                return event.status == "success" and (rule is None or rule.holds(event.output))
        return None


def clear_choice(answer: Answer, threshold: float) -> str | None:
    """Return the likeliest option if it reaches the threshold, and otherwise None."""
    choice = answer.choice or ""
    return choice if reaches(answer.probabilities[choice], threshold) else None


def _follow(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step, _ABSENT)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return _ABSENT
    return value
