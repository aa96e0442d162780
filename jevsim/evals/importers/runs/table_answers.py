"""The picks and the true answers in a table of another judge's answers."""

from collections.abc import Iterator, Mapping, Sequence

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.core.wire.answers import Answer
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.ratings import RatingError, Scale, number_in
from jevsim.evals.cases.rows import Row
from jevsim.evals.importers.runs.imported import answer_label, error_check, ungraded_check
from jevsim.evals.rubrics.checks import Check

# Elsewhere this stands for a missing value, but it is a common name for a class.
_CLASS_NAMES = ("none",)


def checked_levels(levels: Sequence[str]) -> list[str]:
    """Tidy the names in `--levels`, and refuse those that make no scale."""
    names = [name.strip() for name in levels]
    distinct = {name.casefold() for name in names if name}
    if names and len(distinct) < max(len(names), 2):
        raise InputError("--levels needs two or more different names, such as poor,fair,good.")
    return names


class TableAnswers:
    """Reads the `pick` and `label` columns. What a number in one means depends on all its cells."""

    def __init__(
        self,
        rows: Sequence[Row],
        columns: Mapping[str, str],
        kind: str,
        options: tuple[str, ...],
        levels: Sequence[str],
    ) -> None:
        self.scale = Scale(levels) if levels else None
        self._columns = columns
        self._kind = kind
        self._options = options
        # Each class's first spelling, by its plainest one.
        self._classes: dict[str, str] = {}
        self._places = {field: self._read_places(rows, field) for field in ("pick", "label")}

    def pick_check(self, row: Row, case_id: str, rubric_id: str) -> Check:
        """Read a row that holds a pick, and perhaps its probability."""
        if (text := self._cell(row, "pick")) is None:
            return error_check(case_id, rubric_id, "The judge gave no answer.")
        answer = Answer(
            p=row.probability(self._columns.get("p")),
            confidence=row.probability(self._columns.get("confidence")),
        )
        for share in (answer.p, answer.confidence):
            if share is not None and not 0 <= share <= 1:
                return error_check(
                    case_id, rubric_id, f"Invalid answer: {share} is no probability."
                )
        if not self.scale:
            answer.type, answer.choice = "choice", self._class(text)
            return ungraded_check(case_id, rubric_id, answer)
        place = self._places["pick"][text]
        if place % 1:
            row.refuse(self._columns["pick"], "A pick is one level, and this lies between two.")
        answer.type, answer.choice = "score", str(int(place))
        return ungraded_check(case_id, rubric_id, answer)

    def label(self, row: Row, case_id: str, rubric_id: str) -> Label | None:
        """Read a row's true answer, if it has one."""
        column = self._columns.get("label")
        if self.scale or self._kind == "pick":
            if (text := self._cell(row, "label")) is None:
                return None
            if self.scale:
                rating = self.scale.spelling(self._places["label"][text])
                return Label(case_id, rubric_id, answer=rating, source="imported")
            return answer_label(case_id, rubric_id, "choice", self._class(text))
        text = row.text(column)
        if option := Label(case_id, rubric_id, answer=text).option(self._options):
            return answer_label(case_id, rubric_id, self._kind, option)
        if text and row.filled(column):
            row.refuse(column, suggest(text, self._options))
        return None

    def notes(self) -> Iterator[str]:
        """Say how picks were read, where the user may have meant something else."""
        if self._kind != "pick":
            return
        if "p" not in self._columns:
            yield "There is no column `p`, so the picks have no probability. --map p= names one."
        if len(self._classes) > 2 and None not in map(number_in, self._classes):
            yield "The picks are read as classes. If they are grades, give their --levels."

    def _cell(self, row: Row, field: str) -> str | None:
        column = self._columns.get(field)
        text = row.text(column)
        if text and self.scale:
            is_name = self.scale.place(text) is not None
        else:
            is_name = (text or "").lower() in _CLASS_NAMES
        return text if is_name else row.filled(column)

    def _class(self, text: str) -> str:
        """Spell a class as it was first spelt, whatever its letter case or a spreadsheet did."""
        if number_in(text) is not None:
            text = text.removesuffix(".0")
        return self._classes.setdefault(text.casefold(), text)

    def _read_places(self, rows: Sequence[Row], field: str) -> dict[str, float]:
        """Find the place on the scale of each distinct cell in a column."""
        if not self.scale:
            return {}
        cells: dict[str, Row] = {}
        for row in rows:
            if text := self._cell(row, field):
                cells.setdefault(text, row)
        try:
            return dict(zip(cells, self.scale.places(list(cells)), strict=True))
        except RatingError as error:
            text, row = list(cells.items())[error.index]
            title = row.header.title(self._columns[field])
            raise InputError(
                f"`{title}` can't be {clip(text)!r}: {error} --levels names the levels.",
                row.header.source,
                row.line,
            ) from None
