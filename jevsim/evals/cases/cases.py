"""Datasets: the cases to judge."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar, Literal
from unicodedata import normalize

import msgspec

from jevsim.core.documents import TOO_DEEP, fit
from jevsim.core.errors import InputError, line_of
from jevsim.core.spelling import fields_of, fold
from jevsim.core.text import clip, closest
from jevsim.core.wire.limits import too_deep
from jevsim.evals.cases.case_ids import CaseIds
from jevsim.evals.cases.column_advice import advise_on_cases
from jevsim.evals.cases.columns import find_columns
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.layouts import (
    ABOUT_ANNOTATION,
    JUDGED_FIELDS,
    LABEL_STUDIO,
    PLAIN,
    Layout,
    flat_records,
    layout_of,
)
from jevsim.evals.cases.records import (
    is_table,
    json_records,
    parse_cell,
    parse_object,
)
from jevsim.evals.cases.rows import Row
from jevsim.evals.cases.tables import NoHeaderError, read_table
from jevsim.evals.cases.totals import without_totals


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

    def input_digest(self) -> str:
        """Return a digest of what the case asks, which every version of an application shares.

        Ids are made of it, so it must never change.
        """
        asked = [self.input or "", self.scenario or ""]
        asked += [message.content for message in self.messages or () if message.role == "user"]
        if not self.scenario:
            # What a user says later depends on the replies.
            asked += [turn.content for turn in self.turns or () if turn.role == "user"][:1]
        asked += [item if isinstance(item, str) else item.content for item in self.context or ()]
        state = self.state.get("input", self.state) if isinstance(self.state, dict) else self.state
        if not any(asked) and state is None:
            return self.fingerprint()
        # A sheet drops the spaces around a cell, and may spell line ends and accents otherwise.
        words = [" ".join(normalize("NFC", text).split()) for text in asked]
        return sha256(msgspec.json.encode([words, state])).hexdigest()[:16]

    def sources(self) -> list[Document | str]:
        """Return the `context`, and then whatever else was retrieved."""
        context = self.context or []
        return [*context, *(text for text in self.retrieval_context or () if text not in context)]

    def default_to_retrieved(self) -> None:
        """Take what was retrieved for the sources that rubrics check, unless there are others."""
        if not self.context and self.retrieval_context:
            self.context = [*self.retrieval_context]


_decode = msgspec.json.Decoder(Case).decode
_PARTS = {"messages": Message, "context": Document, "toolEvents": ToolEvent, "turns": CaseTurn}
_LISTS_OF_TEXT = ("context", "retrieval_context")
# Columns whose cells always hold JSON.
_NESTED = {"messages", "toolEvents", "turns", "tools_called", "expected_tools", "metadata"}
_LIST = re.compile(r'\[\s*(?:["{]|\]$)')
_LIST_OR_OBJECT = re.compile(rf'{_LIST.pattern}|\{{\s*(?:"|\}}$)')
_LIST_OR_PRINTED = re.compile(rf"""{_LIST.pattern}|\[(?:np\.str_\()?'.*['")]\]$""", re.DOTALL)
# Columns that hold plain text unless the cell starts like this.
_MAYBE_NESTED: dict[str | None, re.Pattern[str]] = {
    "context": _LIST_OR_PRINTED,
    "retrieval_context": _LIST_OR_PRINTED,
    "state": _LIST_OR_OBJECT,
    "expected": _LIST_OR_OBJECT,
}
_ID_FIELDS = {"id", "caseid"}


class _ReadCase(msgspec.Struct, gc=False):
    """A case as its file has it."""

    line: int
    case: Case
    layout: Layout = PLAIN
    has_id: bool = True
    # What the tool that saved it calls it.
    name: str = ""


def read_cases(
    path: Source, *, needs_output: bool = True, notes: list[str] | None = None
) -> Iterator[Case]:
    """Stream the cases of a JSON Lines, JSON or CSV file, or of given rows.

    Without `needs_output` they may be mere inputs, for an application to answer. Rows that are left
    out are named in `notes`.
    """
    return (case for _, case in numbered_cases(path, needs_output=needs_output, notes=notes))


def numbered_cases(
    path: Source, *, needs_output: bool = True, notes: list[str] | None = None
) -> Iterator[tuple[int, Case]]:
    """Read as `read_cases` does, and yield each case with its line."""
    lines: dict[str, int] = {}
    tasks: dict[str, str] = {}
    if is_table(path):
        read = _table_cases(path, needs_output, [] if notes is None else notes)
    else:
        read = _json_cases(path)
    for item in _with_ids(read):
        line, case, layout = item.line, item.case, item.layout
        case.id = case.id.strip()
        if not case.id:
            raise InputError("the case's `id` is empty. Give it one.", path, line)
        if layout is LABEL_STUDIO:
            # A task comes once for each annotator.
            if tasks.get(case.id) == case.fingerprint():
                continue
            tasks[case.id] = case.fingerprint()
        if case.id in lines:
            raise InputError(
                f"the id {clip(case.id)!r} is also on {line_of(path, lines[case.id])}. "
                "Give each case its own id.",
                path,
                line,
            )
        if needs_output and case.output is None and not case.turns and case.state is None:
            raise InputError(_why_nothing_to_judge(case, path), path, line)
        if not isinstance(case.state, str | dict | list | None):
            raise InputError("`state` must be text, an object or a list.", path, line)
        # An application that is run anew does its own retrieving.
        if layout is not PLAIN and needs_output and layout.checks_retrieved(has_id=item.has_id):
            case.default_to_retrieved()
        lines[case.id] = line
        yield line, case


def _why_nothing_to_judge(case: Case, path: Source) -> str:
    cause = (
        "the case has nothing to judge. Add `output`, `turns` or `state`, or name the "
        "application that answers it with --app."
    )
    if isinstance(path, Path) and case.metadata and case.input is None:
        advice = advise_on_cases(path, list(case.metadata))
        return f"{cause} Are its fields named otherwise? {advice}"
    return cause


def _with_ids(read: Iterator[_ReadCase]) -> Iterator[_ReadCase]:
    """Give an id to each case that has none."""
    ids = CaseIds()
    rest: list[_ReadCase] = []
    for item in read:
        if item.name and not item.has_id:
            # Only the whole file shows whether a name is unique.
            rest = [item, *read]
            break
        if not item.has_id:
            item.case.id = ids.new(item.case.input_digest())
        yield item
    ids.count_names(item.name for item in rest)
    for item in rest:
        if not item.has_id:
            item.case.id = ids.new(item.case.input_digest(), item.name)
        yield item


def _json_cases(path: Source) -> Iterator[_ReadCase]:
    for line, raw in json_records(path):
        if too_deep(raw):
            raise InputError(TOO_DEEP, path, line)
        try:
            case = _decode(raw)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            yield _tolerant_case(next(flat_records(parse_object(raw, path, line))), raw, path, line)
        else:
            yield _ReadCase(line, case)


def _tolerant_case(record: dict[str, Any], raw: bytes, path: Source, line: int) -> _ReadCase:
    names = set(map(fold, record))
    layout = layout_of(names)
    if layout is not PLAIN:
        return _laid_out_case(record, layout, names, path, line)
    has_id = bool(names & _ID_FIELDS)
    if not has_id:
        record["id"] = ""
    case = _pruned_case(record) or _loose_case(record, raw, path, line)
    return _ReadCase(line, case, has_id=has_id)


def _laid_out_case(
    cells: dict[str, Any], layout: Layout, names: set[str], path: Source, line: int
) -> _ReadCase:
    """Build a case from cells in this layout. `names` are all of the file's columns, folded."""
    fields = cells if layout is PLAIN else layout.as_fields(cells)
    if layout is LABEL_STUDIO:
        fields = {key: cell for key, cell in fields.items() if fold(key) not in ABOUT_ANNOTATION}
    has_id = bool(names & _ID_FIELDS)
    case = case_of_row(fields if has_id else fields | {"id": ""}, path, line)
    return _ReadCase(line, case, layout, has_id, layout.name_in(cells))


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
    return bool(names & _ID_FIELDS and names & JUDGED_FIELDS)


def is_header_without_id(names: set[str]) -> bool:
    """Tell whether these columns make cases with no id. A lone `Output` says too little."""
    if layout_of(names).columns or "turns" in names:
        return True
    return bool("input" in names and names & JUDGED_FIELDS)


def _dataset_rows(path: Source, needs_output: bool) -> Iterator[Row]:
    """Read a table's rows. A header or a sheet with ids is preferred to one without."""

    def has_ids(names: set[str]) -> bool:
        return is_dataset_header(names) if needs_output else bool(names & _ID_FIELDS)

    def has_no_ids(names: set[str]) -> bool:
        return is_header_without_id(names) or (not needs_output and "input" in names)

    expected = "`input` and `output`" if needs_output else "`input`"
    try:
        rows = read_table(path, has_ids, "`id` and `output`" if needs_output else "`id`")
        return chain(list(islice(rows, 1)), rows)
    except NoHeaderError:
        return read_table(path, has_no_ids, expected, advise_on_cases)


def _case_columns(names: set[str]) -> set[str]:
    """Return the columns that hold a case's fields, by our names or by another tool's."""
    return {*fields_of(Case), *find_columns(names, layout_of(names).columns).values()}


def _table_cases(path: Source, needs_output: bool, notes: list[str]) -> Iterator[_ReadCase]:
    for row in without_totals(_dataset_rows(path, needs_output), notes, _case_columns):
        names = row.header.names
        read = _laid_out_case(row.cells, layout_of(names), names, path, row.line)
        case = read.case
        is_blank = case.output is None and case.turns is None and case.state is None
        # An empty cell is an empty response, which is worth judging. A lone cell may be a footer,
        # and a frame's NaN is a response that is missing.
        if is_blank and len(row.cells) > 1 and needs_output and isinstance(path, Path):
            case.output = "" if read.layout.has_responses(names) else None
        yield read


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
