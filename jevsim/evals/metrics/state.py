"""The state that Jev sees of a test case.

It is deepeval's, down to the order of keys, so that either tool replays the other's recordings.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from enum import Enum
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.evals.metrics.cases import MultiTurnParams, SingleTurnParams, ToolCall

_OF_EVERY_TURN = ("content", "role")
_OF_A_TURN = {
    *_OF_EVERY_TURN,
    "retrieval_context",
    "tools_called",
    "mcp_tools_called",
    "mcp_resources_called",
    "mcp_prompts_called",
}
_TOOL_LISTS = ("tools_called", "expected_tools")
_TOOL_FIELDS = tuple(field.name for field in fields(ToolCall))
_TEXTS = {
    *_OF_EVERY_TURN,
    "input",
    "actual_output",
    "expected_output",
    "scenario",
    "expected_outcome",
    "chatbot_role",
    "user_description",
}
_EMPTY: tuple[object, ...] = ("", [], {})


class MissingTestCaseParamsError(InputError):
    """A test case lacks a field that the metric lists."""


class StateBuilder:
    """Builds a state from the fields of a test case that a metric lists.

    `params` are enum members, ours or deepeval's, or their values.
    """

    def __init__(self, params: Iterable[Any] | None, *, conversational: bool) -> None:
        if isinstance(params, str | Enum):
            raise InputError("`evaluation_params` must be a list of fields. Put it in brackets.")
        known = MultiTurnParams if conversational else SingleTurnParams
        names = [_field_name(param, known) for param in params or ()]
        if not (names or conversational):
            raise InputError(
                "`evaluation_params` is empty. List the fields that the questions speak of, "
                "such as input and actual_output."
            )
        if conversational:
            names += _OF_EVERY_TURN
        self.names = tuple(dict.fromkeys(names))
        self._of_turns = tuple(name for name in self.names if conversational and name in _OF_A_TURN)
        self._of_case = tuple(name for name in self.names if name not in self._of_turns)

    def build(
        self, case: Any, turns: Sequence[Any] | None, get: Callable[[Any, str], Any]
    ) -> dict[str, Any]:
        """Return the state of a case, or raise `MissingTestCaseParamsError`.

        `turns` is None for a single-turn metric. `get` reads a field of the case.
        """
        found = {}
        for name in self._of_case:
            value = get(case, name)
            if _is_missing(name, value):
                raise self._lacking(case, get)
            plain = value if type(value) is str else plain_field(name, value)
            if value not in _EMPTY:
                found[name] = plain
        if turns is None:
            return {"test_case": found}
        shown = self._turns(turns)
        return {"turns": shown, "test_case": found} if found else {"turns": shown}

    def _turns(self, turns: Sequence[Any]) -> list[dict[str, Any]]:
        if self._of_turns == _OF_EVERY_TURN:
            return [{"content": turn.content, "role": turn.role} for turn in turns]
        return [
            {
                name: value if type(value) is str else plain_field(name, value)
                for name in self._of_turns
                if (value := getattr(turn, name, None)) is not None
            }
            for turn in turns
        ]

    def _lacking(self, case: Any, get: Callable[[Any, str], Any]) -> MissingTestCaseParamsError:
        lacking = [f"`{name}`" for name in self._of_case if _is_missing(name, get(case, name))]
        return MissingTestCaseParamsError(
            f"the case has no {' or '.join(lacking)}, which the metric lists in its evaluation "
            "params. Add it to the case, or take it off the list."
        )


def _is_missing(name: str, value: Any) -> bool:
    return value is None or (name == "actual_output" and not value)


def _field_name(param: Any, known: type[Enum]) -> str:
    name = str(getattr(param, "value", param))
    choices = [member.value for member in known]
    if name not in choices:
        raise InputError(f"{clip(name)!r} is not among {known.__name__}. {suggest(name, choices)}")
    return name


def plain_field(name: str, value: Any) -> Any:
    """Convert a field of a test case to what the judge is shown of it."""
    # Anything else would reach Jev as its repr, or a NaN as null, and be judged all the same.
    if not isinstance(value, str | dict | list | tuple):
        raise InputError(f"`{name}` must be {_expected_type(name)}, not {clip(repr(value))}.")
    if name in _TOOL_LISTS and isinstance(value, list | tuple):
        return [_tool_call(call) for call in value]
    return _plain(value)


def _expected_type(name: str) -> str:
    if name in _TEXTS:
        return "text"
    return "a dict" if name == "metadata" else "a list"


def _plain(value: Any, *, nested: bool = False) -> Any:
    """Convert a value to JSON's types, as deepeval does.

    A pydantic model becomes an object, unless it is `nested` in a dict, where it becomes text.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item, nested=nested) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item, nested=True) for key, item in value.items()}
    return str(value) if nested else _dump(value)


def _dump(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    return str(value)


def _tool_call(call: Any) -> Any:
    """Convert a tool call (ours, deepeval's or a mapping) to the object that deepeval sends."""
    if isinstance(call, ToolCall):
        call = vars(call)
    if not isinstance(call, Mapping):
        return _dump(call)
    if not call.get("name"):
        raise MissingTestCaseParamsError("a tool call of the case has no `name`. Give it one.")
    given = {"type": "FUNCTION", "input_parameters": call.get("inputParameters"), **call}
    shown = {name: given[name] for name in _TOOL_FIELDS if given.get(name) is not None}
    return msgspec.to_builtins(shown, enc_hook=_dump, str_keys=True)
