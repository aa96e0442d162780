"""Any judge's table of verdicts or answers as a run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, cast, get_args

from msgspec import UNSET

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.wire.queries import Expected
from jevsim.core.wire.questions import NOUL_OPTIONS, QUESTION_TYPES
from jevsim.evals.cases.columns import Header, find_columns, read_map
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.rows import Row
from jevsim.evals.cases.tables import naming_missing, read_table
from jevsim.evals.importers.ids import LabelSet, SeenIds
from jevsim.evals.importers.runs.imported import (
    NO_RESULTS,
    Imported,
    answer_check,
    assemble,
    count_repeats_from_zero,
    error_check,
)
from jevsim.evals.importers.runs.table_answers import TableAnswers, checked_levels
from jevsim.evals.judges.usage import RequestInfo, Usage
from jevsim.evals.rubrics.checks import STATUSES, Check, Scores, Status, Thresholds
from jevsim.evals.run.format import CaseResult, RubricInfo

_THRESHOLDS = Thresholds()
# The `p` of a column such as `p_good` or `p3`, whose rest names a level.
_LEVEL_PREFIX = re.compile(r"^p(?:[_ ](?=.)|(?=\d))", re.IGNORECASE)
_FOOTERS = ("total", "totals", "grand total", "sum", "average", "```")
# Each field, with the names under which its column is found unasked.
FIELDS = {
    "case": ("caseId", "case", "id", "item", "itemId"),
    "rubric": ("rubricId", "rubric"),
    "repeat": ("repeat", "epoch"),
    "status": ("status", "verdict", "prediction", "predicted"),
    "fail-probability": ("failProbability", "pFail", "unacceptable"),
    "noul": ("noul", "pYes", "pTrue"),
    "score": (),
    "choice": (),
    "pick": ("pick",),
    "p": ("p",),
    "confidence": ("confidence",),
    "label": ("label", "expected", "target"),
    "latency-ms": ("latencyMs",),
    "input-tokens": ("inputTokens",),
    "output-tokens": ("outputTokens",),
}
_VERDICTS = ("status", "fail-probability")
_ANSWERS = (*QUESTION_TYPES, "pick")
_RESULTS = (*_VERDICTS, *_ANSWERS)
# These are read only beside `pick`.
_OF_PICK = ("p", "confidence")


@dataclass
class Columns:
    """Which column of another judge's table holds what. The names are folded, as by `fold`."""

    single: dict[str, str]
    # The type of the question or "pick", if the table holds answers and not verdicts.
    kind: str | None
    # The column of each option's probability. A noul has one, for "true".
    probabilities: dict[str, str]

    @property
    def options(self) -> tuple[str, ...]:
        return NOUL_OPTIONS if self.kind == "noul" else tuple(self.probabilities)

    @property
    def used(self) -> set[str]:
        return {*self.single.values(), *self.probabilities.values()}


class ColumnMapping:
    """What the user mapped, to be completed from a table's header."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self._given = read_map(mapping, {fold(field): field for field in FIELDS})
        kinds = [field for field in _ANSWERS if field in self._given]
        if kinds and len(self._given.keys() & _RESULTS) > 1:
            raise InputError(
                "map either verdicts (status, fail-probability) or one of noul, score, choice and "
                "pick."
            )

    def describe(self) -> str:
        """Name the wanted columns, for the message if no row has them."""
        wanted = [f"{column!r} (your {field})" for field, column in self._given.items()]
        if "case" not in self._given:
            wanted.append("`caseId`")
        if not self._given.keys() & _RESULTS:
            wanted.append("a result such as `status`, `failProbability`, `p_yes` or `pick`")
        return f"{' and '.join(wanted)} (--map FIELD=COLUMN takes other names)"

    def is_header(self, names: set[str]) -> bool:
        columns = self.resolve(names)
        has_result = columns.kind is not None or not columns.single.keys().isdisjoint(_VERDICTS)
        return "case" in columns.single and has_result and columns.used <= names

    def resolve(self, names: set[str]) -> Columns:
        """Complete the mapping with the columns that a header has under their usual names."""
        free = names - {fold(column) for column in self._given.values()}
        found = find_columns(free, FIELDS)
        if levels := list(takewhile(free.__contains__, (f"p{level}" for level in count()))):
            found["score"] = ",".join(levels)
        # A table is read as verdicts or as answers to one question. What the user mapped decides.
        results = [field for known in (self._given, found) for field in _RESULTS if field in known]
        found |= self._given
        kind = None
        probabilities = {}
        ignored: tuple[str, ...] = (*_ANSWERS, *_OF_PICK)
        if results and results[0] == "pick":
            kind = "pick"
            ignored = (*_VERDICTS, *QUESTION_TYPES)
        elif results and results[0] in QUESTION_TYPES:
            kind = results[0]
            probabilities = _option_columns(kind, found[kind])
            ignored = (*_RESULTS, *_OF_PICK)
        single = {field: fold(name) for field, name in found.items() if field not in ignored}
        return Columns(single, kind, probabilities)


def _option_columns(kind: str, listed: str) -> dict[str, str]:
    """Return the column of each option's probability, from a `--map` value such as `a:p_a,b`."""
    if kind == "noul":
        return {"true": fold(listed)}
    entries = [entry.strip() for entry in listed.split(",")]
    if kind == "score":
        return {str(level): fold(entry) for level, entry in enumerate(entries)}
    return {entry.split(":")[0].strip(): fold(entry.split(":")[-1]) for entry in entries}


def import_csv(
    path: Path,
    columns: Mapping[str, str] | None = None,
    *,
    rubric: str | None = None,
    judge: str | None = None,
    levels: Sequence[str] = (),
) -> Imported:
    """Read a table with one check a row.

    `columns` maps the fields of `FIELDS` to column names, as `--map` does. `rubric`
    is for rows that name none, and is by default the file's name. `levels` names the levels of a
    score, lowest first.
    """
    mapping = ColumnMapping(columns or {})
    with naming_missing((columns or {}).values()):
        rows = list(read_table(path, mapping.is_header, mapping.describe()))
    if not rows:
        raise InputError(NO_RESULTS, path)
    header = rows[0].header
    mapped = mapping.resolve(header.names)
    if _is_footer(rows[-1], mapped):
        rows.pop()
    answers = _answer_reader(rows, mapped, checked_levels(levels))
    cases: dict[tuple[str, int], CaseResult] = {}
    ids = SeenIds(path)
    labels = LabelSet(path)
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
        if answers and mapped.kind == "pick":
            case.checks.append(answers.pick_check(row, case_id, rubric_id))
        else:
            read_check = _answer if answers else _verdict
            case.checks.append(read_check(row, mapped, case_id, rubric_id))
        case.request = case.request or _request(row, mapped)
        case.metadata = case.metadata or row.others(mapped.used) or None
        if answers:
            label = answers.label(row, case_id, rubric_id)
        else:
            label = _verdict_label(row, mapped, case_id, rubric_id)
        if label:
            labels.add(label, row.line)
    results = list(cases.values())
    count_repeats_from_zero(results)
    rubric_ids = dict.fromkeys(check.rubric_id for case in results for check in case.checks)
    names = answers.scale.names if answers and answers.scale else UNSET
    kind = "question" if answers else None
    rubrics = [RubricInfo(id=id_, kind=kind, levels=names) for id_ in rubric_ids]
    run = assemble("csv", path, judge, rubrics, results)
    notes = [f"Columns: {_describe(mapped, header)}.", *(answers.notes() if answers else ())]
    return Imported(run, labels.listed(), notes)


def _answer_reader(rows: list[Row], columns: Columns, levels: list[str]) -> TableAnswers | None:
    """Make the reader of a table's picks and true answers, unless it holds verdicts."""
    if levels and columns.kind not in ("pick", "score"):
        raise InputError(
            "--levels names the levels of a score. It needs a `pick` column, or a column for each "
            "level in `--map score=`."
        )
    if columns.kind is None:
        return None
    if columns.kind == "score":
        titles = [str(rows[0].header.title(name)) for name in columns.probabilities.values()]
        levels = levels or [_LEVEL_PREFIX.sub("", title) for title in titles]
        if len(levels) != len(titles):
            raise InputError(
                f"--levels has {len(levels)} names, and the table has the probabilities of "
                f"{len(titles)} levels. Name each."
            )
    return TableAnswers(rows, columns.single, columns.kind, columns.options, levels)


def _is_footer(row: Row, columns: Columns) -> bool:
    """Tell whether this is a row of totals, or the fence that closes a table from Markdown."""
    name = (row.text(columns.single["case"]) or "").lower().rstrip(":")
    return name in _FOOTERS and row.text(columns.single.get("status")) is None


def _describe(columns: Columns, header: Header) -> str:
    """Say which column each field was read from, in the form that `--map` takes."""
    names = {field: header.title(column) for field, column in columns.single.items()}
    if columns.probabilities and columns.kind:
        names[columns.kind] = ",".join(str(header.title(c)) for c in columns.probabilities.values())
    return ", ".join(f"{field}={name}" for field, name in names.items())


def _answer(row: Row, columns: Columns, case_id: str, rubric_id: str) -> Check:
    """Read a row that holds the probabilities of a question's options."""
    kind = str(columns.kind)
    cells = {option: row.probability(name) for option, name in columns.probabilities.items()}
    filled = {option: value for option, value in cells.items() if value is not None}
    given: dict[str, Any] = {"type": kind}
    if kind == "noul":
        given["noul"] = cells["true"]
    else:
        given["probabilities"] = filled
    return answer_check(case_id, rubric_id, kind, columns.options, given if filled else None)


def _verdict(row: Row, columns: Columns, case_id: str, rubric_id: str) -> Check:
    """Read a row that holds a status, a probability of failing, or both."""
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


def _verdict_label(row: Row, columns: Columns, case_id: str, rubric_id: str) -> Label | None:
    expected = cast(Expected | None, row.word(columns.single.get("label"), get_args(Expected)))
    return Label(case_id, rubric_id, expected, source="imported") if expected else None
