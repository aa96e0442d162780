"""Any judge's table of verdicts or answers as a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast, get_args

from jevsim.core.errors import InputError
from jevsim.core.text import suggest
from jevsim.core.wire.queries import Expected
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.tables import read_table
from jevsim.evals.importers.csv_cells import Row
from jevsim.evals.importers.csv_columns import ColumnMapping, Columns
from jevsim.evals.importers.ids import Ids, LabelSet
from jevsim.evals.importers.imported import (
    Imported,
    answer_check,
    answer_label,
    assemble,
    count_repeats_from_zero,
    error_check,
)
from jevsim.evals.judges.usage import RequestInfo, Usage
from jevsim.evals.rubrics.checks import STATUSES, Check, Scores, Status, Thresholds
from jevsim.evals.run.format import CaseResult, RubricInfo

_THRESHOLDS = Thresholds()
_FOOTERS = ("total", "totals", "grand total", "sum", "average", "```")


def import_csv(
    path: Path,
    columns: Mapping[str, str] | None = None,
    *,
    rubric: str | None = None,
    judge: str | None = None,
) -> Imported:
    """Read a table with one check a row.

    `columns` maps the fields of `csv_columns.FIELDS` to column names, as `--map` does. `rubric`
    is for rows that name none, and is by default the file's name.
    """
    mapped, rows = _read(path, ColumnMapping(columns or {}))
    cases: dict[tuple[str, int], CaseResult] = {}
    ids, labels = Ids(path), LabelSet(path)
    for row in rows:
        if (case_id := row.text(mapped.single["case"])) is None:
            raise InputError("the row has no case id. Give it one, or delete it.", path, row.line)
        rubric_id = row.text(mapped.single.get("rubric")) or rubric or path.stem
        repeat = row.count(mapped.single.get("repeat")) or 0
        ids.claim(
            f"repeat {repeat} of case {case_id!r}, rubric {rubric_id!r}",
            row.line,
            "Keep one, or --map the `repeat` or `rubric` column that tells them apart.",
        )
        case = cases.setdefault(
            (case_id, repeat), CaseResult(case_id=case_id, repeat=repeat, checks=[])
        )
        case.checks.append((_answer if mapped.kind else _verdict)(row, mapped, case_id, rubric_id))
        case.request = case.request or _request(row, mapped)
        case.metadata = case.metadata or row.others(mapped.used) or None
        if label := _label(row, mapped, case_id, rubric_id):
            labels.add(label, row.line)
    results = list(cases.values())
    count_repeats_from_zero(results)
    rubric_ids = dict.fromkeys(check.rubric_id for case in results for check in case.checks)
    rubrics = [RubricInfo(id=id_, kind=mapped.kind and "question") for id_ in rubric_ids]
    run = assemble("csv", path, judge, rubrics, results)
    return Imported(run, labels.listed(), [f"Columns: {_describe(mapped, rows[0])}."])


def _read(path: Path, mapping: ColumnMapping) -> tuple[Columns, list[Row]]:
    resolved: list[Columns] = []

    def is_header(names: set[str]) -> bool:
        if columns := mapping.resolve(names):
            resolved.append(columns)
        return columns is not None

    rows = [Row(cells, path, n) for n, cells in read_table(path, is_header, mapping.describe())]
    if rows and _is_footer(rows[-1], resolved[0]):
        rows.pop()
    return resolved[0], rows


def _is_footer(row: Row, columns: Columns) -> bool:
    """A spreadsheet's row of totals, or the fence that closes a table pasted from Markdown."""
    name = (row.text(columns.single["case"]) or "").lower().rstrip(":")
    return name in _FOOTERS and row.text(columns.single.get("status")) is None


def _describe(columns: Columns, row: Row) -> str:
    names = {field: row.name(column) for field, column in columns.single.items()}
    if columns.kind:
        names[columns.kind] = ",".join(map(row.name, columns.probabilities.values()))
    return ", ".join(f"{field}={name}" for field, name in names.items())


def _answer(row: Row, columns: Columns, case_id: str, rubric_id: str) -> Check:
    kind = str(columns.kind)
    cells = {option: row.probability(name) for option, name in columns.probabilities.items()}
    filled = {option: value for option, value in cells.items() if value is not None}
    given: dict[str, Any] = {"type": kind}
    given |= {"noul": cells["true"]} if kind == "noul" else {"probabilities": filled}
    return answer_check(case_id, rubric_id, kind, columns.options, given if filled else None)


def _verdict(row: Row, columns: Columns, case_id: str, rubric_id: str) -> Check:
    status = cast(Status | None, row.word(columns.single.get("status"), STATUSES))
    failing = row.probability(columns.single.get("fail-probability"))
    if failing is None:
        if status is None:
            return error_check(case_id, rubric_id, "The judge gave no verdict.")
        return Check(case_id=case_id, rubric_id=rubric_id, status=status)
    if not 0 <= failing <= 1:
        return error_check(case_id, rubric_id, f"Invalid answer: {failing} is no probability.")
    scores = Scores(round(1 - failing, 12), failing)
    return Check(
        case_id=case_id,
        rubric_id=rubric_id,
        status=status or _THRESHOLDS.status(scores),
        scores=scores,
        thresholds=None if status else _THRESHOLDS,
    )


def _request(row: Row, columns: Columns) -> RequestInfo | None:
    latency = row.measure(columns.single.get("latency-ms"))
    tokens = [row.count(columns.single.get(field)) for field in ("input-tokens", "output-tokens")]
    usage = None if tokens == [None, None] else Usage(*tokens)
    return RequestInfo(latency_ms=latency, usage=usage) if usage or latency is not None else None


def _label(row: Row, columns: Columns, case_id: str, rubric_id: str) -> Label | None:
    column = columns.single.get("label")
    if columns.kind is None:
        expected = cast(Expected | None, row.word(column, get_args(Expected)))
        return Label(case_id, rubric_id, expected, source="imported") if expected else None
    text = row.text(column)
    if option := Label(case_id, rubric_id, answer=text).option(columns.options):
        return answer_label(case_id, rubric_id, columns.kind, option)
    if text and row.filled(column):
        row.refuse(column, suggest(text, columns.options))
    return None
