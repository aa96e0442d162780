"""Test cases, ours or deepeval's, as the cases of a dataset."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.cases import Case, CaseTurn
from jevsim.evals.metrics.state import plain_field

# The fields that a dataset's case has under the same name, apart from its turns and metadata.
_SAME_NAME = (
    "input",
    "context",
    "scenario",
    "expected_outcome",
    "chatbot_role",
    "user_description",
    "expected_output",
    "retrieval_context",
    "tools_called",
    "expected_tools",
)
# What a metric may show to the judge, and a dataset's case has no field for.
_NO_FIELD = (
    "metadata",
    "tags",
    "mcp_servers",
    "mcp_tools_called",
    "mcp_resources_called",
    "mcp_prompts_called",
)
_LISTS_OF_TEXT = ("context", "retrieval_context")
_ID_DIGITS = 12


def is_test_case(value: object) -> bool:
    """Tell a test case from a row of a dataset. Both libraries' classes have these fields."""
    return hasattr(value, "flaky") and (hasattr(value, "turns") or hasattr(value, "actual_output"))


def as_cases(test_cases: Sequence[Any], metrics: Iterable[Any] = ()) -> list[Case]:
    """Make a dataset's case of each test case. `metrics` are those that will judge them.

    A case's id is its name. Without a name of its own it gets a digest of its content, so a label
    follows the text wherever it stands in the list.
    """
    listed = (getattr(metric, "evaluation_params", None) or () for metric in metrics)
    shown = {getattr(param, "value", param) for params in listed for param in params}
    extra = [name for name in _NO_FIELD if name in shown]
    cases = [_case(index, test_case, extra) for index, test_case in enumerate(test_cases)]
    names = Counter(case.id for case in cases)
    copies: Counter[str] = Counter()
    for case in cases:
        if case.id and names[case.id] == 1:
            continue
        stem = f"{case.id or 'case'}-{case.fingerprint()[:_ID_DIGITS]}"
        copies[stem] += 1
        case.id = stem if copies[stem] == 1 else f"{stem}-{copies[stem]}"
    return cases


def _case(index: int, test_case: Any, extra: list[str]) -> Case:
    if not is_test_case(test_case):
        raise InputError(
            f"cases[{index}] is {clip(repr(test_case))}, among test cases. Give only test cases, "
            "or only dicts."
        )
    try:
        record = {"id": str(test_case.name or "").strip(), **_fields(test_case, _SAME_NAME)}
        if hasattr(test_case, "turns"):
            record["turns"] = [_fields(t, CaseTurn.__struct_fields__) for t in test_case.turns]
        else:
            record["output"] = test_case.actual_output or ""
        notes = _fields(test_case, ("metadata", "tags"))
        record["metadata"] = notes.pop("metadata", {}) | notes or None
        # This makes them part of the fingerprint, as all that is judged must be.
        record["state"] = _fields(test_case, extra) or None
        return msgspec.json.decode(msgspec.json.encode(record), type=Case)
    except (InputError, TypeError, ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"cases[{index}] can't be stored as a case: {error}") from None


def _fields(owner: Any, names: Iterable[str]) -> dict[str, Any]:
    """Read the fields that are set, as JSON's types and in the shapes that a dataset has."""
    found = {}
    for name in names:
        if (value := getattr(owner, name, None)) is None:
            continue
        value = plain_field(name, value)
        if name in _LISTS_OF_TEXT:
            value = list(map(_text, value if isinstance(value, list) else [value]))
        elif name.startswith("mcp_"):
            value = [item if isinstance(item, dict) else {"value": item} for item in value]
        found[name] = value
    return found


def _text(item: Any) -> str:
    return item if isinstance(item, str) else msgspec.json.encode(item).decode()
