"""Labels: what each check should have said."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import msgspec

from jevsim.errors import InputError, line_of
from jevsim.formats.cases import JUDGED_FIELDS, is_dataset_header
from jevsim.formats.documents import fit
from jevsim.formats.given_rows import Source
from jevsim.formats.records import is_table, json_records, parse_cell, parse_object, table_records
from jevsim.formats.spelling import fold
from jevsim.text import clip

Expected = Literal["pass", "fail", "review", "skipped"]
LabelSource = Literal["synthetic", "human", "imported", "model"]


class Label(msgspec.Struct, omit_defaults=True, rename="camel", gc=False):
    """`rubric_id` is a rubric's id, or `<rubric>#s3` for its third sentence."""

    case_id: str
    rubric_id: str
    expected: Expected | None = None
    answer: bool | int | str | None = None
    # Absent means synthetic. It has no default of its own, so that it is always written out.
    source: LabelSource | None = None
    reviewer: str | None = None
    note: str | None = None

    aliases: ClassVar = {
        "id": "caseId",
        "case": "caseId",
        "rubric": "rubricId",
        "label": "expected",
        "status": "expected",
        "notes": "note",
    }

    def option(self, options: tuple[str, ...]) -> str | None:
        """Which of a question's options `answer` names, however a spreadsheet spelt it."""
        if self.answer is None:
            return None
        text = str(self.answer).strip()
        if text in options:
            return text
        text = text.lower().removesuffix(".0")
        if set(options) == {"false", "true"}:
            text = {"yes": "true", "1": "true", "no": "false", "0": "false"}.get(text, text)
        matches = [option for option in options if option.lower() == text]
        return matches[0] if len(matches) == 1 else None


Labels = dict[tuple[str, str], Label]
"""Labels by case id and rubric id."""


class _ExactLabel(Label, forbid_unknown_fields=True, gc=False):
    """Refuses other spellings of a field, which sends the line down the tolerant path."""


_decode = msgspec.json.Decoder(_ExactLabel).decode


def read_labels(path: Source) -> Labels:
    """Read JSON Lines, JSON or CSV labels, or the `expected` fields of a dataset."""
    labels: Labels = {}
    for line, label in _numbered_labels(path):
        if label.expected is None and label.answer is None:
            raise InputError("the label needs `expected` or `answer`.", path, line)
        first = labels.setdefault(_key(label), label)
        if first is not label and (first.expected, first.answer) != (label.expected, label.answer):
            other = next(n for n, seen in _numbered_labels(path) if _key(seen) == _key(label))
            raise InputError(
                f"the label for case {clip(label.case_id)!r}, rubric {clip(label.rubric_id)!r} "
                f"disagrees with the one on {line_of(path, other)}. Keep one.",
                path,
                line,
            )
    if not labels:
        raise InputError("it holds no labels. Each needs caseId, rubricId, expected.", path)
    return labels


def _key(label: Label) -> tuple[str, str]:
    return label.case_id.strip(), label.rubric_id.strip()


def _numbered_labels(path: Source) -> Iterator[tuple[int, Label]]:
    if is_table(path):
        for line, row in table_records(path, _is_header, "`caseId`, `rubricId` and `expected`"):
            cells = {fold(column): cell for column, cell in row.items()}
            expected = cells.get("expected")
            if isinstance(expected, str) and expected.startswith("{"):
                expected = parse_cell(expected, path, line)
            if isinstance(expected, dict):
                for record in _labels_in_case(cells | {"expected": expected}):
                    yield line, fit(record, Label, b"", path, line)
            # A sheet that is still being filled in has rows with no verdict yet.
            elif any(cells.get(name, "") != "" for name in _VERDICTS):
                yield line, fit(row, Label, b"", path, line)
        return
    for line, raw in json_records(path):
        try:
            yield line, _decode(raw)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            for record in _label_records(parse_object(raw, path, line)):
                yield line, fit(record, Label, raw, path, line)


_VERDICTS = {"expected", "label", "status", "answer"}


def _is_header(names: set[str]) -> bool:
    if "expected" in names and is_dataset_header(names):
        return True
    return all(names & one for one in ({"caseid", "id", "case"}, {"rubricid", "rubric"}, _VERDICTS))


def _label_records(record: dict[str, Any]) -> list[dict[str, Any]]:
    fields = {fold(key): value for key, value in record.items()}
    if fields.keys() & {"rubricid", "rubric"} or not fields.keys() & JUDGED_FIELDS:
        return [record]
    return _labels_in_case(fields)


def _labels_in_case(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """`fields` are a case's, by their folded names."""
    expected = fields.get("expected")
    return [
        {"caseId": fields.get("id", fields.get("caseid")), "rubricId": rubric}
        | (value if isinstance(value, dict) else {"expected": value})
        for rubric, value in (expected.items() if isinstance(expected, dict) else ())
    ]
