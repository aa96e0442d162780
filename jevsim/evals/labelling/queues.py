"""Queues: labels files that are yet to be filled in, with the text that a reviewer needs.

A queue holds no verdict of the judge's. People also edit it in a spreadsheet, so a change touches
only its own cells.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.files import reading, remove_drafts, replacing
from jevsim.core.locks import locked
from jevsim.core.secrets import Scrubber
from jevsim.core.spelling import fold
from jevsim.core.text import clip
from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.cells import pieces, storable
from jevsim.evals.cases.reviews import CHOICES
from jevsim.evals.labelling.passages import case_cells, rubric_cell
from jevsim.evals.labelling.sheets import CellValue, has_drawings, open_sheet
from jevsim.evals.rubrics.format import Rubric

TEXT_COLUMNS = ("input", "output", "state", "conversation", "sources", "toolCalls", "background")

# Our columns in their order, with their widths in a workbook.
_WIDTHS = (
    {"caseId": 16, "rubricId": 18, "expected": 11, "answer": 16, "note": 24}
    | {"answerOptions": 24, "passingAnswers": 18, "criterion": 40}
    | dict.fromkeys(TEXT_COLUMNS, 60)
    | dict.fromkeys(("reviewer", "source", "inclusion", "drawn", "fingerprint", "run"), 18)
    | {"chosenFor": 18}
    | {"revisedFrom": 13, "reviews": 40}
)
_NAMES = {fold(name): name for name in _WIDTHS}
# What does not fit one cell goes on in `output (2)`, `output (3)` and so on.
_CONTINUED = re.compile(r"(.+) \((\d+)\)")
# Excel's limit on the text of a cell's menu.
_LONGEST_MENU = 255


# A row's case and rubric. Where a case has a row for each version, its fingerprint follows.
RowKey = tuple[str, ...]


def key_of(row: Mapping[str, str]) -> RowKey:
    """Return what tells a row from the others of its queue."""
    if "chosenFor" in row:
        return row["caseId"], row["rubricId"], row.get("fingerprint", "")
    return row["caseId"], row["rubricId"]


def new_row(
    case_id: str,
    rubric_id: str,
    inclusion: float,
    *,
    case: Case | None = None,
    rubric: Rubric | None = None,
) -> dict[str, CellValue]:
    """Return the cells of an unlabelled row. `inclusion` is the chance that it was chosen."""
    row: dict[str, CellValue] = {"caseId": case_id, "rubricId": rubric_id}
    row |= {"expected": "", "note": ""}
    if rubric:
        row["criterion"] = rubric_cell(rubric)
    if case:
        row |= case_cells(Scrubber().copy(case))
    # A label without a source would count as synthetic.
    row |= {"reviewer": "", "source": "human", "inclusion": inclusion}
    if case:
        row["fingerprint"] = case.fingerprint()
    return row


class LabelQueue:
    """A queue's file, opened for reading and changing.

    `rows` has each row's non-empty cells, as text. Changes reach the file with `save`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sheet = open_sheet(path, _is_header)
        self._columns = self._find_columns()
        self._changes: dict[int, dict[str, CellValue]] = {}
        self.rows: list[dict[str, str]] = []
        # Where each saved row is in the file.
        self.lines: list[int] = []
        for line, cells in self._sheet.rows().items():
            row = self._join(cells)
            if "caseId" in row and "rubricId" in row:
                self.rows.append(row)
                self.lines.append(line)
            elif "inclusion" in row:
                raise InputError("the row has lost its `caseId` or `rubricId`.", path, line)

    def add(self, row: Mapping[str, CellValue], *, run: Path | None = None) -> None:
        """Append a row. With `run`, the labelling page can find the judge's verdict."""
        for name in map(str, (row["caseId"], row["rubricId"])):
            if self._sheet.limits_cells and (storable(name) != name or len(pieces(name)) > 1):
                raise InputError(
                    f"a spreadsheet can't hold the id {clip(name)!r}. Use a .jsonl queue.",
                    self.path,
                )
        if run:
            row = {**row, "run": self.relative(run)}
        self.rows.append({})
        self.update(len(self.rows) - 1, row)

    def update(self, index: int, cells: Mapping[str, CellValue]) -> None:
        """Change some cells of the row at this index of `rows`."""
        self._changes.setdefault(index, {}).update(cells)
        merged = self.rows[index] | {name: str(value) for name, value in cells.items()}
        self.rows[index] = {name: text for name, text in merged.items() if text}

    @property
    def compares_versions(self) -> bool:
        return any("chosenFor" in row for row in self.rows)

    def run_path(self) -> Path | None:
        """The run that the latest rows were chosen from."""
        named = next((row["run"] for row in reversed(self.rows) if "run" in row), None)
        return self.path.parent / named if named else None

    def save(self) -> None:
        """Write the changed cells, with any new rows and columns, and replace the file."""
        if not self._changes:
            return
        check_writable(self.path)
        order = {name: place for place, name in enumerate(_WIDTHS)}
        names = dict.fromkeys(name for cells in self._changes.values() for name in cells)
        for name in sorted(names, key=lambda name: order.get(name, len(order))):
            self._column(name, 0)
        while len(self.lines) < len(self.rows):
            self.lines.append(self._sheet.add_row())
        for index, cells in self._changes.items():
            for name, value in cells.items():
                self._put(self.lines[index], name, value)
        with replacing(self.path) as stream:
            self._sheet.write(stream)
        self._changes.clear()

    def relative(self, path: Path) -> str:
        """Return another file's path from the queue's folder."""
        try:
            return Path(os.path.relpath(path.resolve(), self.path.parent.resolve())).as_posix()
        except ValueError:  # On another drive.
            return path.resolve().as_posix()

    def _find_columns(self) -> dict[str, dict[int, int]]:
        """Map each column's name to its parts, and each part to its place in the header."""
        header = [name.strip() for name in self._sheet.header]
        if self.path.exists() and not _is_header(set(map(fold, header))):
            raise InputError(
                "this is not a queue: it needs the columns `caseId`, `rubricId` and `expected`. "
                "Make one with `jevsim sample`.",
                self.path,
            )
        columns: dict[str, dict[int, int]] = {}
        for place, title in enumerate(header):
            name, part = _NAMES.get(fold(title), title), 0
            if (found := _CONTINUED.fullmatch(title)) and found[1] in _WIDTHS:
                name, part = found[1], int(found[2]) - 1
            if name and columns.setdefault(name, {}).setdefault(part, place) != place:
                raise InputError(f"two columns are named {clip(title)!r}. Rename one.", self.path)
        return {name: dict(sorted(places.items())) for name, places in columns.items()}

    def _join(self, cells: list[str]) -> dict[str, str]:
        """Return a row's non-empty cells by name, with continued ones joined again."""
        return {
            name: text
            for name, places in self._columns.items()
            if (text := "".join(cells[place] for place in places.values()).strip())
        }

    def _column(self, name: str, part: int) -> int:
        """Return the place of one part of a column, adding it to the file if it is new."""
        places = self._columns.setdefault(name, {})
        if part not in places:
            places[part] = len(self._sheet.header)
            title = f"{name} ({part + 1})" if part else name
            self._sheet.add_column(title, _WIDTHS.get(name, 12), self._menu(name))
        return places[part]

    def _menu(self, name: str) -> Sequence[str]:
        """Return what a workbook offers in a column's cells. One menu serves all its rows."""
        if name == "expected":
            return CHOICES
        offers = {row["answerOptions"] for row in self.rows if "answerOptions" in row}
        if name != "answer" or len(offers) != 1:
            return ()
        menu = offers.pop() + "\nunsure"
        if len(menu) > _LONGEST_MENU or "," in menu or '"' in menu:
            return ()
        return storable(menu).splitlines()

    def _put(self, line: int, name: str, value: CellValue) -> None:
        parts: list[CellValue] = [value]
        if isinstance(value, str) and self._sheet.limits_cells:
            parts = list(pieces(storable(value)))
        # The blanks clear what a longer text left behind.
        cells = dict.fromkeys(self._columns[name], "") | dict(enumerate(parts))
        for part, cell in cells.items():
            self._sheet.put(line, self._column(name, part), cell)


def _is_header(names: set[str]) -> bool:
    return names >= {"caseid", "rubricid", "expected"}


def check_writable(path: Path) -> None:
    """Raise if a queue is marked read-only, or holds something that saving it would lose."""
    # The mark alone would not stop the file's being replaced.
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError("the queue is read-only. Make it writable, or work on a copy.", path)
    if has_drawings(path):
        raise InputError(
            "the workbook has a chart or a picture, which saving it here could lose. Move those to "
            "another workbook, or save the queue's sheet as CSV and use that.",
            path,
        )


def read_queue(path: Path) -> LabelQueue:
    with reading(path):
        return LabelQueue(path)


@contextmanager
def editing_queue(path: Path) -> Iterator[LabelQueue]:
    """Open a new or existing queue, and save it if the `with` ends without an error."""
    with locked(path):
        remove_drafts(path)
        queue = LabelQueue(path)
        yield queue
        queue.save()
