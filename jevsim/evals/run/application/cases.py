"""What an application is given of a case, and the case that its result makes."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.spelling import fields_of, fold
from jevsim.evals.cases.cases import Case, CaseTurn, read_cases
from jevsim.evals.cases.given_rows import GivenRows, source_of
from jevsim.evals.run.format import KeptCase
from jevsim.record.cassette.quotes import Quotes, digest_of_field, hidden

# The fields that an application may return. The others are what it was asked and is held to.
_RETURNED = (
    "output",
    "turns",
    "state",
    "messages",
    "context",
    "retrieval_context",
    "tool_events",
    "tools_called",
)
# A dataset's other columns become metadata, and those with such names give the answer away.
_LABEL = re.compile(
    r"(expected|label|gold|groundtruth|ideal).*|.*(labels?|verdicts?)"
    r"|truth|(is)?correct|pass(ed|es)?|fail(ed|s)?|grade|score|rating|target|reference"
    r"|(correct|reference|true|target|actual)?(answers?|output|response)"
)
# What a judge's state calls a case's fields, which is how `redact.fields` may name them.
_IN_STATE = {
    "input": ("user_input",),
    "output": ("assistant_response", "actual_output"),
    "messages": ("conversation",),
    "turns": ("conversation",),
    "context": ("reference_material",),
    "toolEvents": ("tool_events",),
}
# The roles and statuses. A case with a digest in their place could not be read.
_KEYWORDS = ("system", "user", "assistant", "tool", "success", "failure")
# How a model of pydantic's, a dataclass and a struct are known.
_RECORD_MARKS = ("model_dump", "__dataclass_fields__", "__struct_fields__")
_STAND_IN = "This sentence stands in for one that the application will write, to count tokens. " * 5
_HOW_TO_RETURN = "Return text, or a dict with `output`."


def unanswered(case: Case) -> Case:
    """Return a case without what an earlier version said and did, which must not be judged."""
    if case.output is not None:
        return replace(
            case, output=None, tool_events=None, tools_called=None, retrieval_context=None
        )
    turns = list(case.turns or ())
    if turns and turns[-1].role == "assistant":
        while turns and turns[-1].role == "assistant":
            turns.pop()
        return replace(case, turns=turns, tool_events=None, tools_called=None)
    return case


def argument_for(case: Case) -> dict[str, Any]:
    """Return a case as a dict of its own, without its labels and expected results."""
    metadata = {
        name: value
        for name, value in (case.metadata or {}).items()
        if not _LABEL.fullmatch(fold(name))
    }
    shown = replace(
        case,
        metadata=metadata or None,
        expected=None,
        expected_output=None,
        expected_outcome=None,
        expected_tools=None,
    )
    argument: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(shown))
    return argument


def as_record(result: Any) -> dict[str, Any]:
    """Copy what an application returned into a dict of JSON's types, or raise `InputError`."""
    if isinstance(result, str):
        result = {"output": "".join(result)}
    if not (isinstance(result, Mapping) or any(hasattr(result, mark) for mark in _RECORD_MARKS)):
        kind = "None" if result is None else f"a value of type {type(result).__name__}"
        raise InputError(f"it returned {kind}. {_HOW_TO_RETURN}")
    rows = source_of("result", [result])
    assert isinstance(rows, GivenRows)
    return msgspec.json.decode(rows.rows[0], type=dict[str, Any])


def answered(case: Case, result: dict[str, Any], hide: Callable[[str], str]) -> Case:
    """Make the case to judge from what the application returned, with its secrets hidden.

    Raises `InputError` if that holds no output, or changes what the case asks.
    """
    returned = _read_result(case, result, hide)
    changes = {name: getattr(returned, name) for name in _RETURNED}
    changes = {name: value for name, value in changes.items() if value is not None}
    for name in sorted(set(Case.__struct_fields__) - {*_RETURNED, "id", "metadata"}):
        if getattr(returned, name) is not None:
            raise InputError(f"it returned another `{name}`, which only the dataset may give.")
    if case.state is not None and returned.state is None:
        raise InputError("the judge sees only this case's `state`. Return a dict with a new one.")
    if returned.output is None and not returned.turns and returned.state is None:
        raise InputError(f"it returned no `output`, `turns` or `state`. {_HOW_TO_RETURN}")
    if case.turns and not (case.input or returned.turns) and returned.output is not None:
        changes["turns"] = [*case.turns, CaseTurn("assistant", changes.pop("output"))]
    metadata = (returned.metadata or {}) | (case.metadata or {})
    return replace(case, metadata=metadata or None, **changes)


def _read_result(case: Case, result: dict[str, Any], hide: Callable[[str], str]) -> Case:
    """Read a result as a dataset's row, leaving out what it only repeats of the argument."""
    given = argument_for(case)
    row = {"id": case.id}
    for name, value in result.items():
        field = fields_of(Case).get(fold(name))
        if value is None or value == given.get(name) or (field and field.name == "id"):
            continue
        row[name] = _with_texts(value, hide)
        if field and field.name == "output" and not isinstance(value, str):
            row[name] = msgspec.json.encode(row[name]).decode()
    return next(read_cases(GivenRows("result", [msgspec.json.encode(row)]), needs_output=False))


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {name: _with_texts(item, change) for name, item in value.items()}
    return change(value) if isinstance(value, str) else value


def with_stand_in(case: Case) -> Case:
    """Give a case a made-up output and all evidence, so that a dry run counts every request."""
    asked = unanswered(case)
    if asked.state is None:
        asked = answered(asked, {"output": case.output or _STAND_IN}, str)
    return replace(asked, context=asked.context or [_STAND_IN], tool_events=case.tool_events or [])


def kept(given: Case, judged: Case, redacted: Collection[str]) -> KeptCase:
    """Return the copy of a case that its run holds, with digests for the `redacted` fields."""
    record = msgspec.to_builtins(replace(judged, metadata=None, expected=None))
    if redacted:
        own = {name for name, others in _IN_STATE.items() if set(others) & set(redacted)}
        fields = {*redacted, *own}
        marks = Quotes(fields, ()).marks_for(msgspec.json.decode(msgspec.json.encode(record)))
        record = hidden(without_fields(record, fields), marks) | {"id": judged.id}
    digests = {"givenAs": given.fingerprint(), "judgedAs": judged.fingerprint()}
    return msgspec.convert(record | digests, KeptCase)


def without_fields(value: Any, fields: Collection[str], *, is_named: bool = False) -> Any:
    """Put a digest in place of each value that lies under one of these fields."""
    if isinstance(value, list | tuple):
        return [without_fields(item, fields, is_named=is_named) for item in value]
    if isinstance(value, dict):
        return {
            name: without_fields(item, fields, is_named=is_named or name in fields)
            for name, item in value.items()
        }
    if is_named and value is not None and value not in _KEYWORDS:
        return digest_of_field(value)
    return value
