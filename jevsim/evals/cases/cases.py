"""Datasets: the cases to judge."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec

from jevsim.core.documents import TOO_DEEP, fit
from jevsim.core.errors import InputError, line_of
from jevsim.core.spelling import fields_of, fold
from jevsim.core.text import clip, closest
from jevsim.core.wire.limits import too_deep
from jevsim.evals.cases.column_advice import advise_on_cases
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.records import (
    is_table,
    json_records,
    parse_cell,
    parse_object,
)
from jevsim.evals.cases.tables import read_table


class _Part(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The base of a case's parts.

    An unknown key fails the fast decoder, and the tolerant one then respells it or passes it over.
    """

    passes_over_unknown: ClassVar = True


class Message(_Part, kw_only=True, rename="camel"):
    """A message that came before the judged response."""

    id: str | None = None
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    name: str | None = None
    tool_event_id: str | None = None


class Document(_Part, kw_only=True):
    """A source that the response should be grounded in."""

    id: str | None = None
    title: str | None = None
    content: str

    aliases: ClassVar = {"text": "content"}


class ToolEvent(_Part, kw_only=True):
    """A call to a tool, with its result."""

    id: str | None = None
    name: str
    status: Literal["success", "failure"]
    input: Any = None
    output: Any = None
    error: Any = None


class CaseTurn(_Part):
    """A turn of a conversation, with deepeval's field names."""

    role: Literal["user", "assistant"]
    content: str
    retrieval_context: list[str] | None = None
    tools_called: list[dict[str, Any]] | None = None
    mcp_tools_called: list[dict[str, Any]] | None = None
    mcp_resources_called: list[dict[str, Any]] | None = None
    mcp_prompts_called: list[dict[str, Any]] | None = None


class Case(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One thing to judge: a response (`output`), a conversation (`turns`) or a `state`.

    `metadata` and `expected` are never sent to a judge.
    """

    id: str
    input: str | None = None
    output: str | None = None
    messages: list[Message] | None = None
    context: list[Document | str] | None = None
    policy: str | None = None
    tool_events: list[ToolEvent] | None = msgspec.field(default=None, name="toolEvents")
    turns: list[CaseTurn] | None = None
    scenario: str | None = None
    expected_outcome: str | None = None
    chatbot_role: str | None = None
    user_description: str | None = None
    expected_output: str | None = None
    retrieval_context: list[str] | None = None
    tools_called: list[dict[str, Any]] | None = None
    expected_tools: list[dict[str, Any]] | None = None
    state: Any = None
    metadata: dict[str, Any] | None = None
    expected: dict[str, Any] | None = None

    aliases: ClassVar = {"caseId": "id", "actual_output": "output"}

    def fingerprint(self) -> str:
        """Return a digest of what there is to judge, whatever the case is called or labelled."""
        content = msgspec.structs.replace(self, id="", metadata=None, expected=None)
        return sha256(msgspec.json.encode(content)).hexdigest()[:16]


_decode = msgspec.json.Decoder(Case).decode
_PARTS = {"messages": Message, "context": Document, "toolEvents": ToolEvent, "turns": CaseTurn}
_LISTS_OF_TEXT = ("context", "retrieval_context")
# Columns whose cells always hold JSON.
_NESTED = {"messages", "toolEvents", "turns", "tools_called", "expected_tools", "metadata"}
_LIST = re.compile(r'\[\s*(?:["{]|\]$)')
_LIST_OR_OBJECT = re.compile(rf'{_LIST.pattern}|\{{\s*(?:"|\}}$)')
# Columns that hold plain text unless the cell starts like this.
_MAYBE_NESTED: dict[str | None, re.Pattern[str]] = {
    "context": _LIST,
    "retrieval_context": _LIST,
    "state": _LIST_OR_OBJECT,
    "expected": _LIST_OR_OBJECT,
}
# The folded names of the fields of which a case needs one.
JUDGED_FIELDS = {"output", "actualoutput", "turns", "state"}


def read_cases(path: Source, *, needs_output: bool = True) -> Iterator[Case]:
    """Stream the cases of a JSON Lines, JSON or CSV file, or of given rows.

    Without `needs_output` they may be mere inputs, for an application to answer.
    """
    lines: dict[str, int] = {}
    read = _table_cases(path, needs_output) if is_table(path) else _json_cases(path)
    for line, case in read:
        case.id = case.id.strip()
        if not case.id:
            raise InputError("the case's `id` is empty. Give it one.", path, line)
        if case.id in lines:
            raise InputError(
                f"the id {clip(case.id)!r} is also on {line_of(path, lines[case.id])}. "
                "Give each case its own id.",
                path,
                line,
            )
        if needs_output and case.output is None and not case.turns and case.state is None:
            raise InputError(
                "the case has nothing to judge. Add `output`, `turns` or `state`, or name the "
                "application that answers it with --app.",
                path,
                line,
            )
        if not isinstance(case.state, str | dict | list | None):
            raise InputError("`state` must be text, an object or a list.", path, line)
        lines[case.id] = line
        yield case


def _json_cases(path: Source) -> Iterator[tuple[int, Case]]:
    for line, raw in json_records(path):
        if too_deep(raw):
            raise InputError(TOO_DEEP, path, line)
        try:
            case = _decode(raw)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            record = parse_object(raw, path, line)
            case = _pruned_case(record) or _loose_case(record, raw, path, line)
        yield line, case


def _pruned_case(record: dict[str, Any]) -> Case | None:
    """Build a case whose parts have extra fields, such as timestamps, by dropping those.

    This spares the slow respelling. Return None if the record needs that all the same.
    """
    for name, part in _PARTS.items():
        if isinstance(items := record.get(name), list):
            fields = fields_of(part)
            record[name] = [_known_fields(item, fields) for item in items]
    try:
        return msgspec.convert(record, Case)
    except msgspec.ValidationError:
        return None


def _known_fields(item: Any, fields: Container[str]) -> Any:
    if not isinstance(item, dict):
        return item
    return {key: value for key, value in item.items() if fold(key) in fields}


def is_dataset_header(names: set[str]) -> bool:
    return bool(names & {"id", "caseid"} and names & JUDGED_FIELDS)


def _is_header_of_inputs(names: set[str]) -> bool:
    return bool(names & {"id", "caseid"})


def _table_cases(path: Source, needs_output: bool) -> Iterator[tuple[int, Case]]:
    if needs_output:
        rows = read_table(path, is_dataset_header, "`id` and `output`", advise_on_cases)
    else:
        rows = read_table(path, _is_header_of_inputs, "`id` and `input`")
    for row in rows:
        cells = row.cells
        blank = len(cells) > 1 and not any(fold(title) in JUDGED_FIELDS for title in cells)
        if blank and needs_output and isinstance(path, Path):
            # An empty cell is an empty response, which is worth judging. A lone cell is no case,
            # and a frame's NaN is a response that is missing.
            cells["output"] = ""
        yield row.line, case_of_row(cells, path, row.line)


def case_of_row(row: dict[str, Any], path: Source, line: int) -> Case:
    """Build a case from a row's cells, parsing those that hold JSON."""
    fields = fields_of(Case)
    record: dict[str, Any] = {}
    for column, cell in row.items():
        name = fields[fold(column)].encode_name if fold(column) in fields else None
        if isinstance(cell, str) and _holds_json(name, cell):
            record[column] = parse_cell(cell, path, line)
        else:
            record[column] = cell
    return _loose_case(record, b"", path, line)


def _holds_json(name: str | None, cell: str) -> bool:
    return name in _NESTED or (name in _MAYBE_NESTED and bool(_MAYBE_NESTED[name].match(cell)))


def _loose_case(record: dict[str, Any], raw: bytes, path: Source, line: int) -> Case:
    """Build a case from a loosely spelt record.

    Fields that we don't know become metadata, so they can slice a benchmark and stay unsent.
    """
    fields = fields_of(Case)
    known = {}
    extra = {}
    present = set()
    for key, value in record.items():
        field = fields.get(fold(key))
        if field is None or (field.name == "expected" and not isinstance(value, dict)):
            extra[key] = value
            continue
        present.add(field.encode_name)
        known[key] = _reshape(field.name, value)
    for key in extra:
        if (meant := _misspelt(key)) and meant not in present:
            raise InputError(
                f"unknown field {clip(key)!r}. Did you mean {meant!r}? "
                "If not, move it into `metadata`.",
                path,
                line,
            )
    case = fit(known, Case, raw, path, line)
    if extra:
        case.metadata = extra | (case.metadata or {})
    return case


def _reshape(name: str, value: Any) -> Any:
    """Accept a lone text for a list of texts, and null for a message's content."""
    if name in _LISTS_OF_TEXT and isinstance(value, str):
        return [value]
    if name in ("messages", "turns") and isinstance(value, list):
        # Chat APIs give a turn that only calls a tool null for its content.
        return [_with_text_content(item) for item in value]
    return value


def _with_text_content(message: Any) -> Any:
    if isinstance(message, dict) and message.get("content", "") is None:
        return message | {"content": ""}
    return message


@lru_cache(maxsize=1024)
def _misspelt(key: str) -> str | None:
    """Return the field that an unknown key is probably a typo of."""
    sent = set(Case.__struct_encode_fields__) - {"id", "expected"}
    return closest(key, sent, cutoff=0.9 if fold(key).startswith("expected") else 0.83)
