"""Any sheet, or file of JSON records, as cases and labels, by a mapping of its columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.documents import fit
from jevsim.core.errors import InputError
from jevsim.core.spelling import fields_of, fold
from jevsim.core.text import clip, plural
from jevsim.core.wire.chat import LoggedMessage, MessageError, as_text
from jevsim.evals.cases.case_ids import CaseIds
from jevsim.evals.cases.cases import Case, case_of_row
from jevsim.evals.cases.column_advice import advise_on_cases, advise_on_labels
from jevsim.evals.cases.columns import Header, find_columns, read_map
from jevsim.evals.cases.given_rows import GivenRows, Source
from jevsim.evals.cases.json_rows import json_rows
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.layouts import ABOUT_ANNOTATION, DEEPEVAL, LABEL_STUDIO, PLAIN, layout_of
from jevsim.evals.cases.records import is_table
from jevsim.evals.cases.rows import Row
from jevsim.evals.cases.tables import naming_missing, read_table
from jevsim.evals.cases.totals import without_totals
from jevsim.evals.importers.examples import Converted, Example
from jevsim.evals.importers.ids import LabelSet
from jevsim.evals.importers.left_out import LeftOut
from jevsim.evals.importers.logs.conversations import TOOL_FAILURE, CaseBuilder
from jevsim.evals.importers.logs.speakers import TranscriptReader
from jevsim.evals.importers.starter_rubrics import starter_rubrics

_STATUSES = {
    **{status: status for status in ("pass", "fail", "review", "skipped")},
    "passed": "pass",
    "failed": "fail",
    "unsure": "review",
}
_EXCEL_CELL_LIMIT = 32_767
_DISPUTES_SHOWN = 20

_JUDGED = {"output", "transcript", "turns", "state"}
# These describe each label of a row.
_ABOUT_LABEL = ("rubric", "source", "reviewer", "note", "inclusion")
_VERDICTS = ("label", "answer")
_FIELDS = {name: info.encode_name for name, info in fields_of(Case).items()} | {
    name: name for name in ("transcript", *_ABOUT_LABEL, *_VERDICTS)
}
# The columns that need no --map. One named State or Policy is as often a place or a contract.
_USUAL = {"id": ("id", "caseId"), "input": ("input",)}
_USUAL_JUDGED = {"output": ("output", "actualOutput"), "transcript": ("transcript",)}


@dataclass(kw_only=True)
class SheetOptions:
    """How to read a sheet, as the options of `jevsim dataset sheet` say."""

    mapping: Mapping[str, str]
    sheet: str | None = None
    speakers: TranscriptReader = field(default_factory=TranscriptReader)
    failure: re.Pattern[str] = field(default_factory=partial(re.compile, TOOL_FAILURE))
    # The sheet's own words for the two labels.
    passes: Sequence[str] = ()
    fails: Sequence[str] = ()
    labels_only: bool = False
    # Without it an input is enough, for an application to answer.
    needs_output: bool = True
    # Whether the notes also say where each column went.
    verbose: bool = True


class _Columns:
    """Which column of a sheet holds which field. Columns go by their folded names."""

    def __init__(self, mapping: Mapping[str, str], *, needs_output: bool = True) -> None:
        # A case needs one of these fields.
        self.needed = _JUDGED if needs_output else {*_JUDGED, "input"}
        self.fields: dict[str, str] = {}
        # By `label` or `answer`, and by the rubric, which is empty if a column names it.
        self.verdicts: dict[tuple[str, str], str] = {}
        self.titles = list(mapping.values())
        for key, column in read_map(mapping, _FIELDS, per_rubric=_VERDICTS).items():
            name, _, rubric = key.partition(".")
            if name in _VERDICTS:
                self.verdicts[name, rubric] = fold(column)
            else:
                self.fields[name] = fold(column)
        if "rubric" not in self.fields and any(not rubric for _, rubric in self.verdicts):
            raise InputError(
                "say which rubric the labels are for: --map label.RUBRIC=COLUMN, or --map "
                "rubric=COLUMN if a column names it."
            )

    @property
    def has_cases(self) -> bool:
        return bool(self.fields.keys() & self.needed)

    @property
    def used(self) -> set[str]:
        return {*self.fields.values(), *self.verdicts.values()}

    def describe(self) -> str:
        """Name the wanted columns, for the message if no row has them."""
        wanted = [repr(title) for title in dict.fromkeys(self.titles)]
        if not self.has_cases and not self.verdicts:
            wanted.append("`output` or `transcript`")
        elif not self.has_cases and "id" not in self.fields:
            wanted.append("`id`")
        return " and ".join(wanted)

    def is_header(self, names: set[str]) -> bool:
        fields = self.with_usual(names)
        is_enough = bool(fields.keys() & self.needed or (self.verdicts and "id" in fields))
        return is_enough and self.used <= names

    def read_among(self, names: set[str]) -> set[str]:
        """Return the columns of this header that make a case or a label."""
        return self.used | set(self.with_usual(names).values())

    def with_usual(self, names: set[str]) -> dict[str, str]:
        """Return the mapped fields, and those that a header has under their usual names."""
        usual: dict[str, Sequence[str]] = dict(_USUAL)
        layout = layout_of(names)
        if not self.has_cases:
            usual |= _USUAL_JUDGED | dict(layout.columns)
        if layout is LABEL_STUDIO:
            usual["reviewer"] = ("annotator",)
        if self.verdicts:
            usual["inclusion"] = ("inclusion",)
        return find_columns(names - self.used, usual) | self.fields


def convert_sheet(path: Path, reading: SheetOptions) -> tuple[Converted, list[Label]]:
    """Return a sheet's cases, of which a sheet of labels has none, and its labels."""
    return _SheetReader(path, reading).read()


def mapped_cases(
    sheet: Source | str | None,
    mapping: Mapping[str, str],
    *,
    verbose: bool = True,
    needs_output: bool = True,
) -> tuple[GivenRows, list[str]]:
    """Return a sheet's cases, for a run that reads it unconverted, and the notes on them."""
    path = _mappable(sheet, mapping)
    if _Columns(mapping).verdicts:
        raise InputError("a run maps only cases. Give the labels' --map to `jevsim benchmark`.")
    reading = SheetOptions(mapping=mapping, verbose=verbose, needs_output=needs_output)
    converted, _ = convert_sheet(path, reading)
    rows = [msgspec.json.encode(example.case) for example in converted.examples]
    return GivenRows(path.name, rows), converted.notes


def mapped_labels(sheet: Source, mapping: Mapping[str, str]) -> GivenRows:
    """Return a sheet's labels, for a benchmark that reads it unconverted."""
    path = _mappable(sheet, mapping)
    if not _Columns(mapping).verdicts:
        raise InputError("say which column holds the labels, with --map label.RUBRIC=COLUMN.")
    reader = _SheetReader(path, SheetOptions(mapping=mapping, labels_only=True))
    _, labels = reader.read()
    if disputes := reader.describe_disputes():
        # Leaving out the hard cases flatters a judge, so it is never done unasked.
        raise InputError(
            f"{disputes}\nSettle them, or convert the file with `jevsim dataset sheet`, which "
            "labels them `review`.",
            path,
        )
    return GivenRows(str(path), list(map(msgspec.json.encode, labels)), path=path)


def _mappable(sheet: Source | str | None, mapping: object) -> Path:
    """Check the arguments of a mapped read, and return the sheet's path."""
    texts = [*mapping, *mapping.values()] if isinstance(mapping, Mapping) else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError('`map` takes fields and their columns, as in {"output": "Reply"}.')
    if sheet is None:
        raise InputError("--map needs --dataset, the sheet of cases.")
    if isinstance(sheet, GivenRows):
        raise InputError("`map` is for a sheet's file. Rename these columns instead.", sheet)
    return Path(sheet)


class _SheetReader:
    """Reads one sheet's rows as cases and labels, and keeps what the notes will report."""

    def __init__(self, path: Path, reading: SheetOptions) -> None:
        self._path = path
        self._reading = reading
        self._columns = _Columns(reading.mapping, needs_output=reading.needs_output)
        self._maker = CaseBuilder(reading.failure)
        self._left_out = LeftOut("row")
        self._statuses = _STATUSES | {word.strip().lower(): "pass" for word in reading.passes}
        self._statuses |= {word.strip().lower(): "fail" for word in reading.fails}
        # By id, each with the line on which it first stands.
        self._examples: dict[str, tuple[int, Example]] = {}
        self._label_set = LabelSet(path)
        self._is_table = is_table(path)
        self._layout = PLAIN
        self._checks_retrieved = False
        self._ids = CaseIds()
        # In a sheet that repeats its cases and has no ids, each one's id by its fingerprint.
        self._known: dict[str, str] = {}
        self._totals: list[str] = []
        self._full_cells = 0
        # The lines whose transcripts can't be read, each with the cause.
        self._unread: list[tuple[int, str]] = []

    def read(self) -> tuple[Converted, list[Label]]:
        columns = self._columns
        rows = self._rows()
        if not rows:
            raise InputError("the sheet has a header, but no row below it.", self._path)
        header = rows[0].header
        self._layout = layout_of(header.names)
        if self._reading.needs_output and not columns.has_cases:
            has_id = "id" in columns.with_usual(header.names)
            self._checks_retrieved = self._layout.checks_retrieved(has_id=has_id)
        columns.fields = columns.with_usual(header.names)
        self._ids.count_names(self._layout.name_in(row.cells) for row in rows)
        for row in rows:
            self._read_row(row)
        examples = [example for _, example in self._examples.values()]
        labels = self._label_set.listed()
        if len(self._unread) > len(examples):
            # A few odd rows are usual in an export; this many need another mapping.
            line, cause = self._unread[0]
            raise InputError(cause, self._path, line)
        if not examples and not labels:
            wanted = "a reply to judge" if self._wants_cases else "a label"
            raise InputError(
                " ".join([f"no row has {wanted}.", *self._left_out.notes()]), self._path
            )
        converted = Converted(examples=examples, rubrics={}, notes=self._notes(header))
        if examples:
            converted.rubrics["rubrics"] = starter_rubrics([example.case for example in examples])
        return converted, labels

    @property
    def _wants_cases(self) -> bool:
        return self._columns.has_cases and not self._reading.labels_only

    @property
    def _repeats_cases(self) -> bool:
        """Whether a case may have several rows: one for each rubric, or for each reviewer."""
        return bool(self._columns.fields.keys() & {"rubric", "reviewer"})

    def describe_disputes(self) -> str:
        """Name the labels on which reviewers disagree, if there are any."""
        disputes = self._label_set.disputes()
        if not disputes:
            return ""
        lines = [f"Reviewers disagree on {plural(len(disputes), 'label')}:"]
        lines += disputes[:_DISPUTES_SHOWN]
        if len(disputes) > _DISPUTES_SHOWN:
            lines.append(f"and {len(disputes) - _DISPUTES_SHOWN:,} more")
        return "\n  ".join(lines)

    def _rows(self) -> list[Row]:
        columns = self._columns
        advice = advise_on_labels if columns.verdicts else advise_on_cases
        wanted = self._path, columns.is_header, columns.describe(), advice
        with naming_missing(columns.titles):
            if not self._is_table:
                return json_rows(*wanted)
            rows = read_table(*wanted, self._reading.sheet)
            return list(without_totals(rows, self._totals, columns.read_among))

    def _new_id(self, case: Case, row: Row) -> str:
        fingerprint = case.fingerprint()
        if not (self._repeats_cases and fingerprint in self._known):
            name = self._layout.name_in(row.cells)
            self._known[fingerprint] = self._ids.new(case.input_digest(), name)
        return self._known[fingerprint]

    def _read_row(self, row: Row) -> None:
        columns = self._columns
        texts = [cell for cell in row.cells.values() if isinstance(cell, str)]
        self._full_cells += sum(len(text) == _EXCEL_CELL_LIMIT for text in texts)
        row.cells = self._layout.unpack(row.cells)
        titles = {name: row.header.title(column) for name, column in columns.fields.items()}
        given = {name: row.cells[title] for name, title in titles.items() if title in row.cells}
        lacks_id = "id" not in columns.fields
        case_id = as_text(given.get("id"))
        if isinstance(given.get("id"), float):
            # Data frames write the id 7 as 7.0.
            case_id = case_id.removesuffix(".0")
        case = None
        if self._wants_cases or lacks_id:
            case = self._case(case_id, given, row)
            if case is None:
                return
            if lacks_id:
                case_id = case.id = self._new_id(case, row)
            if self._checks_retrieved:
                case.default_to_retrieved()
        labels = list(self._labels(case_id, row, given))
        if not case_id and (case or labels):
            raise InputError("the row has no id. Give it one, or delete it.", self._path, row.line)
        for label in labels:
            self._label_set.add(label, row.line)
        if case and self._wants_cases:
            self._keep(case, row)

    def _keep(self, case: Case, row: Row) -> None:
        """Keep a row's case with the other cells as its metadata, unless an earlier row had it."""
        others = row.others(self._not_metadata)
        if self._layout is DEEPEVAL:
            others |= others.pop("metadata", {})
        case.metadata = (others | (case.metadata or {})) or None
        has_id = "id" in self._columns.fields
        example = Example(case=case, source=case.id if has_id else case.fingerprint())
        first_line, first = self._examples.setdefault(case.id, (row.line, example))
        if first is example:
            return
        if not (self._repeats_cases and first.case.fingerprint() == case.fingerprint()):
            raise InputError(
                f"the id {clip(case.id)!r} is also on line {first_line}. Give each case its own, "
                "or leave `id` unmapped to have ids made, and --group them by this column.",
                self._path,
                row.line,
            )
        if self._layout is LABEL_STUDIO:
            # What differs between annotators says nothing of the case.
            earlier = first.case.metadata or {}
            first.case.metadata = {k: v for k, v in earlier.items() if others.get(k) == v} or None

    @property
    def _not_metadata(self) -> set[str]:
        used = self._columns.used
        return used | ABOUT_ANNOTATION if self._layout is LABEL_STUDIO else used

    def _case(self, case_id: str, given: dict[str, Any], row: Row) -> Case | None:
        """Make a row's case from its cells by field. Return None if the row is left out."""
        line = row.line
        fields = {name: cell for name, cell in given.items() if name not in _ABOUT_LABEL}
        if not fields.keys() & self._columns.needed:
            # A sheet can't tell an empty response from a missing one, but JSON can.
            may_be_empty = self._is_table and self._layout.has_responses(row.header.names)
            if not (may_be_empty and "output" in self._columns.fields and fields.keys() - {"id"}):
                self._left_out.add("with nothing to judge", f"line {line}")
                return None
            # An empty response is worth judging.
            fields["output"] = ""
        transcript = fields.pop("transcript", None)
        turns = fields.get("turns")
        if transcript is None and isinstance(turns, str) and not re.match(r"\[\s*[{\]]", turns):
            transcript = fields.pop("turns")
        case = case_of_row(fields | {"id": case_id}, self._path, line)
        if transcript is None:
            return case
        try:
            messages = self._reading.speakers.read(as_text(transcript))
        except MessageError as error:
            self._unread.append((line, str(error)))
            return None
        # With an output of its own, the row's transcript is what came before.
        if case.output and not (messages and messages[-1].text == case.output):
            if case.input and not (messages and messages[-1].text == case.input):
                messages.append(LoggedMessage("user", case.input))
            messages.append(LoggedMessage("assistant", case.output))
        if (made := self._maker.case(case_id, messages)) is None:
            self._left_out.add("with no reply", f"line {line}")
            return None
        # A transcript that shows no tool calls doesn't say that there were none.
        made.tool_events = made.tool_events or None
        own = {k: v for k, v in msgspec.structs.asdict(case).items() if v is not None}
        return msgspec.structs.replace(made, **own)

    def _labels(self, case_id: str, row: Row, given: dict[str, Any]) -> Iterator[Label]:
        line = row.line
        about = {"source": "imported"} | {k: v for k, v in given.items() if k in _ABOUT_LABEL}
        records: dict[str, dict[str, str]] = {}
        for (kind, rubric), column in self._columns.verdicts.items():
            if not (cell := (row.text(column) or "").strip()):
                continue
            rubric = rubric or as_text(given.get("rubric"))
            if not rubric:
                raise InputError("the label has no rubric. Give it one.", self._path, line)
            record = records.setdefault(rubric, about | {"case": case_id, "rubric": rubric})
            if kind == "answer":
                record["answer"] = cell
            elif status := self._statuses.get(cell.lower()):
                record["expected"] = status
            else:
                raise InputError(
                    f"is the label {clip(cell)!r} a pass or a fail? Name the sheet's words with "
                    "--pass WORD and --fail WORD of `jevsim dataset sheet`.",
                    self._path,
                    line,
                )
        return (fit(record, Label, b"", self._path, line) for record in records.values())

    def _column_notes(self, header: Header) -> list[str]:
        """Say where each column went."""
        columns = self._columns
        taken = [f"{name} from {header.title(column)!r}" for name, column in columns.fields.items()]
        notes = [f"Took {', '.join(taken)}."]
        others = [
            repr(title)
            for title in header.titles
            if title and fold(title) not in self._not_metadata
        ]
        if others and columns.has_cases:
            notes.append(f"Kept as metadata, which no judge sees: {clip(', '.join(others), 400)}.")
        return notes

    def _notes(self, header: Header) -> list[str]:
        notes = self._column_notes(header) if self._reading.verbose else []
        notes += self._totals
        if disputes := self.describe_disputes():
            notes.append(f"{disputes}\nEach is labelled `review` until you settle it.")
        if self._full_cells:
            notes.append(
                f"Found {plural(self._full_cells, 'cell')} of 32,767 characters, which is where "
                "Excel cuts text off. Check that no ending is missing."
            )
        if self._unread:
            unread = LeftOut("row")
            for line, _ in self._unread:
                unread.add("whose transcript can't be read", f"line {line}")
            first_line, cause = self._unread[0]
            notes.append(f"{unread.notes()[0]} On line {first_line}, {cause}")
        return notes + self._reading.speakers.notes() + self._left_out.notes() + self._maker.notes()
