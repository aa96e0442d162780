"""Any sheet as cases and labels, by a mapping of its columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from jevsim.core.documents import fit
from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import clip, plural
from jevsim.evals.cases.cases import Case, case_of_row
from jevsim.evals.cases.column_advice import advise_on_cases, advise_on_labels
from jevsim.evals.cases.given_rows import GivenRows, Source
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.records import first_character, is_table
from jevsim.evals.cases.tables import read_table
from jevsim.evals.importers.chat_rubrics import starter_rubrics
from jevsim.evals.importers.conversations import TOOL_FAILURE, CaseMaker
from jevsim.evals.importers.examples import Converted, Example
from jevsim.evals.importers.ids import LabelSet
from jevsim.evals.importers.left_out import LeftOut
from jevsim.evals.importers.messages import LoggedMessage, MessageError
from jevsim.evals.importers.sheet_columns import JUDGED, OF_LABEL, SheetColumns
from jevsim.evals.importers.speakers import Speakers

_STATUSES = {
    **{status: status for status in ("pass", "fail", "review", "skipped")},
    "passed": "pass",
    "failed": "fail",
    "unsure": "review",
}
_EXCEL_CELL_LIMIT = 32_767


@dataclass(kw_only=True)
class SheetReading:
    mapping: Mapping[str, str]
    sheet: str | None = None
    speakers: Speakers = field(default_factory=Speakers)
    failure: re.Pattern[str] = field(default_factory=partial(re.compile, TOOL_FAILURE))
    # The sheet's own words for the two labels.
    passes: Sequence[str] = ()
    fails: Sequence[str] = ()
    labels_only: bool = False
    # Whether the notes also say where each column went.
    verbose: bool = True


def convert_sheet(path: Path, reading: SheetReading) -> tuple[Converted, list[Label]]:
    """The cases, of which there are none in a sheet of labels, and the labels."""
    if not is_table(path):
        is_empty = not first_character(path)
        cause = "the file is empty." if is_empty else "this is JSON. Give a CSV or .xlsx sheet."
        raise InputError(cause, path)
    return _SheetReader(path, reading).read()


def mapped_cases(
    sheet: Source | str | None, mapping: Mapping[str, str], *, verbose: bool = True
) -> tuple[GivenRows, list[str]]:
    """A sheet's cases, for a run that reads it unconverted, and the notes on them."""
    path = _mappable(sheet, mapping)
    if SheetColumns(mapping).verdicts:
        raise InputError("a run maps only cases. Give the labels' --map to `jevsim benchmark`.")
    converted, _ = convert_sheet(path, SheetReading(mapping=mapping, verbose=verbose))
    rows = [msgspec.json.encode(example.case) for example in converted.examples]
    return GivenRows(path.name, rows), converted.notes


def mapped_labels(sheet: Source, mapping: Mapping[str, str]) -> GivenRows:
    path = _mappable(sheet, mapping)
    if not SheetColumns(mapping).verdicts:
        raise InputError("say which column holds the labels, with --map label.RUBRIC=COLUMN.")
    _, labels = convert_sheet(path, SheetReading(mapping=mapping, labels_only=True))
    return GivenRows(str(path), list(map(msgspec.json.encode, labels)))


def _mappable(sheet: Source | str | None, mapping: object) -> Path:
    if not isinstance(mapping, Mapping) or {*map(type, (*mapping, *mapping.values()))} != {str}:
        raise InputError('`map` takes fields and their columns, as in {"output": "Reply"}.')
    if sheet is None:
        raise InputError("--map needs --dataset, the sheet of cases.")
    if isinstance(sheet, GivenRows):
        raise InputError("`map` is for a sheet's file. Rename these columns instead.", sheet)
    return Path(sheet)


class _SheetReader:
    def __init__(self, path: Path, reading: SheetReading) -> None:
        self._path, self._reading = path, reading
        self._columns = SheetColumns(reading.mapping)
        self._maker, self._left_out = CaseMaker(reading.failure), LeftOut("row")
        self._statuses = _STATUSES | {word.strip().lower(): "pass" for word in reading.passes}
        self._statuses |= {word.strip().lower(): "fail" for word in reading.fails}
        self._titles: dict[str, str] = {}
        self._full_cells = 0
        self._unread: list[tuple[int, str]] = []

    def read(self) -> tuple[Converted, list[Label]]:
        path, columns = self._path, self._columns
        advice = advise_on_labels if columns.verdicts else advise_on_cases
        rows = read_table(path, columns.is_header, columns.describe(), advice, self._reading.sheet)
        examples: dict[str, tuple[int, Example]] = {}
        labels = LabelSet(path)
        for number, (line, row) in enumerate(rows, 1):
            cells = self._folded(row, line)
            given = {f: cells[column] for f, column in columns.fields.items() if column in cells}
            numbered = "id" not in columns.fields
            case_id = f"row-{number}" if numbered else given.get("id", "")
            has_cases = columns.has_cases and not self._reading.labels_only
            case = self._case(case_id, given, line) if has_cases else None
            if has_cases and case is None:
                continue
            marks = list(self._labels(case_id, cells, given, line))
            if not case_id and (case or marks):
                raise InputError("the row has no id. Give it one, or delete it.", path, line)
            for label in marks:
                labels.add(label, line)
            if case:
                used = columns.used
                others = {title: cell for title, cell in row.items() if fold(title) not in used}
                case.metadata = others | (case.metadata or {}) or None
                # A row's number changes with the sheet's order; its split should not.
                example = Example(case=case, source=case.fingerprint() if numbered else case_id)
                first_line, first = examples.setdefault(case_id, (line, example))
                self._refuse_repeat(case, first.case, first_line, line)
        listed = [example for _, example in examples.values()]
        if len(self._unread) > len(listed):
            # A few odd rows are usual in an export; this many need another mapping.
            raise InputError(self._unread[0][1], path, self._unread[0][0])
        if not listed and not labels.listed():
            is_for_labels = self._reading.labels_only or not columns.has_cases
            cause = f"no row has {'a label' if is_for_labels else 'a reply to judge'}."
            raise InputError(" ".join([cause, *self._left_out.notes()]), path)
        rubrics = {"rubrics": starter_rubrics([e.case for e in listed])} if listed else {}
        return Converted(examples=listed, rubrics=rubrics, notes=self._notes()), labels.listed()

    def _folded(self, row: dict[str, str], line: int) -> dict[str, str]:
        for title, cell in row.items():
            other = self._titles.setdefault(fold(title), title)
            if other != title and fold(title) in self._columns.used:
                message = f"the columns {other!r} and {title!r} are too alike to map. Rename one."
                raise InputError(message, self._path, line)
            self._full_cells += len(cell) == _EXCEL_CELL_LIMIT
        return {fold(title): cell for title, cell in row.items()}

    def _case(self, case_id: str, given: dict[str, str], line: int) -> Case | None:
        fields = {name: cell for name, cell in given.items() if name not in OF_LABEL}
        if not fields.keys() & JUDGED:
            if "output" not in self._columns.fields or not fields.keys() - {"id"}:
                self._left_out.add("with nothing to judge", f"line {line}")
                return None
            # An empty response is worth judging.
            fields["output"] = ""
        transcript = fields.pop("transcript", None)
        if transcript is None and not re.match(r"\[\s*[{\]]", fields.get("turns", "[]")):
            transcript = fields.pop("turns")
        case = case_of_row(fields | {"id": case_id}, self._path, line)
        if transcript is None:
            return case
        try:
            said = self._reading.speakers.read(transcript)
        except MessageError as error:
            self._unread.append((line, str(error)))
            return None
        # With an output of its own, the row's transcript is what came before.
        if case.output and not (said and said[-1].text == case.output):
            asked = case.input and not (said and said[-1].text == case.input)
            said += [LoggedMessage("user", case.input or "")] if asked else []
            said.append(LoggedMessage("assistant", case.output))
        if (made := self._maker.case(case_id, said)) is None:
            self._left_out.add("with no reply", f"line {line}")
            return None
        # A transcript that shows no tool calls doesn't say that there were none.
        made.tool_events = made.tool_events or None
        own = {k: v for k, v in msgspec.structs.asdict(case).items() if v is not None}
        return msgspec.structs.replace(made, **own)

    def _refuse_repeat(self, case: Case, first: Case, first_line: int, line: int) -> None:
        """A sheet with a row for each rubric gives each case several times."""
        by_rubric = "rubric" in self._columns.fields
        if first is not case and not (by_rubric and first.fingerprint() == case.fingerprint()):
            raise InputError(
                f"the id {clip(case.id)!r} is also on line {first_line}. Give each case its own, "
                "or leave `id` unmapped to number the rows, and --group them by this column.",
                self._path,
                line,
            )

    def _labels(
        self, case_id: str, cells: dict[str, str], given: dict[str, str], line: int
    ) -> Iterator[Label]:
        about = {"source": "imported"} | {k: v for k, v in given.items() if k in OF_LABEL}
        records: dict[str, dict[str, str]] = {}
        for (kind, rubric), column in self._columns.verdicts.items():
            if (cell := cells.get(column)) is None:
                continue
            if not (rubric := rubric or given.get("rubric", "")):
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

    def _notes(self) -> list[str]:
        columns, notes = self._columns, []
        taken = [
            f"{f} from {self._titles[c]!r}" for f, c in columns.fields.items() if c in self._titles
        ]
        notes.append(f"Took {', '.join(taken)}.")
        others = [repr(title) for name, title in self._titles.items() if name not in columns.used]
        if others and columns.has_cases:
            notes.append(f"Kept as metadata, which no judge sees: {clip(', '.join(others), 400)}.")
        notes = notes if self._reading.verbose else []
        if "id" not in columns.fields:
            notes.append(
                "The ids are row-1, row-2 and so on. Sorting the sheet would change them, and "
                "labels would no longer match; --map id=COLUMN avoids that."
            )
        if self._full_cells:
            notes.append(
                f"Found {plural(self._full_cells, 'cell')} of 32,767 characters, which is where "
                "Excel cuts text off. Check that no ending is missing."
            )
        if self._unread:
            unread = LeftOut("row")
            for line, _ in self._unread:
                unread.add("whose transcript can't be read", f"line {line}")
            notes.append("{} On line {}, {}".format(*unread.notes(), *self._unread[0]))
        return notes + self._reading.speakers.notes() + self._left_out.notes() + self._maker.notes()
