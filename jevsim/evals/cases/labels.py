"""Labels: what each check should have said."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any, ClassVar, Literal, TypeVar

import msgspec

from jevsim.core.documents import fit
from jevsim.core.errors import InputError, line_of
from jevsim.core.spelling import fold
from jevsim.core.text import clip
from jevsim.evals.cases.cases import is_dataset_header, is_header_without_id, numbered_cases
from jevsim.evals.cases.cells import unguarded
from jevsim.evals.cases.chances import CHOSEN, DRAWN, allow_for_blanks, checked_inclusion
from jevsim.evals.cases.column_advice import advise_on_labels
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.layouts import JUDGED_FIELDS
from jevsim.evals.cases.offered import offered_in
from jevsim.evals.cases.records import (
    is_table,
    json_records,
    parse_cell,
    parse_object,
)
from jevsim.evals.cases.reviews import RowHistory, is_answer, typed_label
from jevsim.evals.cases.tables import read_table
from jevsim.evals.cases.totals import without_totals

K = TypeVar("K")
Expected = Literal["pass", "fail", "review", "skipped"]
LabelSource = Literal["synthetic", "human", "imported", "model"]

FINGERPRINT = re.compile("[0-9a-f]{16}")


class Label(msgspec.Struct, omit_defaults=True, rename="camel", gc=False):
    """The right result for one case under one rubric.

    `rubric_id` is a rubric's id, or `<rubric>#s3` for its third sentence.
    """

    case_id: str
    rubric_id: str
    expected: Expected | None = None
    answer: bool | int | float | str | None = None
    # Absent means synthetic. It has no default of its own, so that it is always written out.
    source: LabelSource | None = None
    reviewer: str | None = None
    note: str | None = None
    # The chance with which the check was chosen. `read_labels` turns it into the chance of being
    # chosen and labelled, which is less in an unfinished queue.
    inclusion: float | None = None
    # What the reviewer said before seeing the judge's verdict, if that was something else.
    revised_from: str | None = None
    # Set by `read_labels`: the rubric's blank rows of a queue since its previous label.
    blanks_above: int = 0
    # The digest of the text that was labelled.
    fingerprint: str | None = None
    # Whether it was given on the labelling page, where no row can be passed over.
    on_page: bool = False
    # In a queue, the text of a `Draw`.
    drawn: str | None = None
    # In a queue of two versions' outputs, the text of a `Chosen`.
    chosen_for: str | None = None
    # Set by `read_labels`: its round's blank rows have plainly other chances than its labels.
    lopsided: bool = False
    # In a queue, the answers that the row's question offers, one a line.
    answer_options: str | None = None
    # Set by `read_labels`: how many rows of a queue have no answer, as the reviewer was unsure.
    unsure_answers: int = 0
    # Set by `match_labels`: the case of equal text from which this one has its label.
    same_as: str | None = None

    aliases: ClassVar = {
        "id": "caseId",
        "case": "caseId",
        "rubric": "rubricId",
        "label": "expected",
        "status": "expected",
        "notes": "note",
    }

    def option(self, options: tuple[str, ...]) -> str | None:
        """Return the option that `answer` names, however a spreadsheet spelt it."""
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


class UnlabelledQueueError(InputError):
    """A queue whose rows are all blank."""


class _ExactLabel(Label, forbid_unknown_fields=True, gc=False):
    """A label for the fast decoder, which leaves other spellings of a field to `_label`."""


_decode = msgspec.json.Decoder(_ExactLabel).decode

# Folded names of columns.
_VERDICTS = {"expected", "label", "status", "answer"}
_CASE_IDS = {"caseid", "id", "case"}
_QUEUE_CELLS = _VERDICTS | {"inclusion"}
# What a queue writes in these columns.
_FORMS = {"fingerprint": FINGERPRINT, "drawn": DRAWN, "chosenfor": CHOSEN}


def read_labels(path: Source) -> Labels:
    """Read labels by their ids alone, as a published folder or a manifest has settled them.

    A user's labels may be for other texts, and are read with `match_labels`.
    """
    return _read(path, _key)


def read_versioned_labels(path: Source) -> list[Label]:
    """Read labels, among which a check may have one for each text that its case has had."""
    return list(_read(path, attrgetter("case_id", "rubric_id", "fingerprint")).values())


def read_label_rows(path: Source) -> list[Label]:
    """Read every row as it stands, with the blank ones of a queue."""
    return [label for _, label in _numbered_labels(path)]


def _read(path: Source, key_of: Callable[[Label], K]) -> dict[K, Label]:
    """Read JSON Lines, JSON or CSV labels, or the `expected` fields of a dataset."""
    labels: dict[K, Label] = {}
    blanks: dict[K, Label] = {}
    gaps: Counter[str] = Counter()
    is_queue = False
    is_fingerprint = FINGERPRINT.fullmatch
    for line, label in _numbered_labels(path):
        label.case_id = label.case_id.strip()
        label.rubric_id = label.rubric_id.strip()
        if label.fingerprint is not None and not is_fingerprint(label.fingerprint):
            label.fingerprint = None
        if label.inclusion is not None:
            is_queue = True
            checked_inclusion(label.inclusion, path, line)
        if label.expected is None and label.answer is None:
            if label.inclusion is None:
                raise InputError("the label needs `expected` or `answer`.", path, line)
            blanks[key_of(label)] = label
            if not label.unsure_answers:
                gaps[label.rubric_id] += 1
            continue
        # Reviewers who share a queue take turns at its rows, and one of them gets ahead.
        if gaps and not label.on_page:
            label.blanks_above = gaps.pop(label.rubric_id, 0)
        first = labels.setdefault(key_of(label), label)
        if first is not label:
            _merge_repeat(first, label, path, line)
    if blanks and not labels:
        raise UnlabelledQueueError(
            f"none of the queue's {len(blanks):,} rows is labelled yet. Fill in `expected` or "
            "`answer`, with `jevsim label` or a spreadsheet.",
            path,
        )
    if not labels:
        raise InputError("it holds no labels. Each needs caseId, rubricId, expected.", path)
    if is_queue:
        _refuse_pairs_without_history([*labels.values(), *blanks.values()], path)
    if blanks:
        next(iter(labels.values())).unsure_answers = sum(b.unsure_answers for b in blanks.values())
        chosen = [label for label in labels.values() if label.inclusion]
        allow_for_blanks(chosen, [blank for key, blank in blanks.items() if key not in labels])
    return labels


def _refuse_pairs_without_history(rows: list[Label], path: Source) -> None:
    """Refuse a queue of two versions that has lost the column which says how to weigh its rows.

    It is known by its pairs: two texts of one check, chosen with one chance.
    """
    chosen = [row for row in rows if row.inclusion and not row.chosen_for]
    texts = Counter(
        (row.case_id, row.rubric_id, row.inclusion) for row in chosen if row.fingerprint
    )
    paired = [key for key, count in texts.items() if count > 1]
    if 4 * len(paired) > len(chosen) and any((chance or 1) < 1 for _, _, chance in paired):
        raise InputError(
            "this is a queue of two versions' outputs whose `chosenFor` is missing, so its labels "
            "can't be weighted. Restore that column. The same `jevsim sample` commands write it "
            "again in a new queue.",
            path,
        )


def _merge_repeat(first: Label, label: Label, path: Source, line: int) -> None:
    """Accept a second label for one check only if it says the same as the first."""
    check = f"case {clip(label.case_id)!r}, rubric {clip(label.rubric_id)!r}"
    first.inclusion = first.inclusion or label.inclusion
    if label.inclusion and abs((first.inclusion or 0) / label.inclusion - 1) > 1e-3:
        raise InputError(
            f"{check} is here twice, with different `inclusion`. Queues can't be joined: add a "
            "round to one of them with `jevsim sample`.",
            path,
            line,
        )
    if (first.expected, first.answer) != (label.expected, label.answer):
        other = next(n for n, seen in _numbered_labels(path) if _key(seen) == _key(label))
        raise InputError(
            f"the label for {check} disagrees with the one on {line_of(path, other)}. Keep one.",
            path,
            line,
        )


def _with_answer(record: dict[str, Any], path: Source, line: int) -> dict[str, Any]:
    """Settle `answer` and `expected` in a queue's row that offers answers. Others stay as they are.

    Where the rubric has a pass rule, the verdict follows from the answer.
    """
    if "answerOptions" not in record:
        return record
    cells = {fold(name): str(cell).strip() for name, cell in record.items() if cell is not None}
    offered = offered_in(cells)
    if offered is None:
        return record
    try:
        label = typed_label(cells, offered)
    except ValueError as error:
        raise InputError(str(error), path, line) from None
    settled = {name: cell for name, cell in record.items() if fold(name) not in _VERDICTS}
    if is_answer(label, offered):
        settled["answer"] = label
        if offered.passing:
            settled["expected"] = "pass" if offered.passes(label) else "fail"
    elif label == "unsure" and not offered.passing:
        settled["unsureAnswers"] = 1
    elif label in ("pass", "fail") and not offered.passing:
        raise InputError(
            "this question has no pass or fail. Write one of its `answerOptions` under `answer`.",
            path,
            line,
        )
    else:
        settled["expected"] = label
    return settled


def _label(record: dict[str, Any], raw: bytes, path: Source, line: int) -> Label:
    """Read a record whose cells may be as a reviewer left them in a queue."""
    fields = {}
    for name, cell in _with_answer(record, path, line).items():
        # Outside a queue, a column of such a name is the user's own.
        folded = fold(name)
        if folded in _FORMS and not _FORMS[folded].fullmatch(str(cell)):
            continue
        fields[name] = cell
        if not isinstance(cell, str) or folded not in _QUEUE_CELLS:
            continue
        word = cell.strip().lower()
        if not word:
            del fields[name]
        elif folded == "inclusion":
            fields[name] = checked_inclusion(cell, path, line)
        elif folded != "answer" and word == "unsure":
            fields[name] = "review"
        elif folded != "answer" and word == "disputed":
            raise InputError(
                "reviewers disagree on this label. Settle it in `jevsim label`, or type pass or "
                "fail.",
                path,
                line,
            )
    label = fit(fields, Label, raw, path, line)
    if record.get("reviews"):
        # The page fills in `revisedFrom`, but the label may have been retyped since. A column of
        # that name which the page did not write means nothing.
        with suppress(ValueError):
            filled = ((name, cell) for name, cell in record.items() if cell not in (None, ""))
            cells = {fold(name): str(cell) for name, cell in filled}
            history = RowHistory.of_row(cells)
            label.revised_from = history.revised_from or None
            label.on_page = any(act.at and act.did == "label" for act in history.acts)
    return label


def _key(label: Label) -> tuple[str, str]:
    return label.case_id.strip(), label.rubric_id.strip()


def _numbered_labels(path: Source) -> Iterator[tuple[int, Label]]:
    """Yield each label of a file with its line, the blank rows of a queue included."""
    return _table_labels(path) if is_table(path) else _json_labels(path)


def _table_labels(path: Source) -> Iterator[tuple[int, Label]]:
    wanted = "`caseId`, `rubricId` and `expected`"
    for row in without_totals(read_table(path, _is_header, wanted, advise_on_labels), []):
        if not row.header.names & _CASE_IDS:
            yield from _labels_of_cases_without_ids(path)
            return
        line = row.line
        cells = {fold(title): cell for title, cell in row.cells.items()}
        expected = cells.get("expected")
        if isinstance(expected, str) and expected.startswith("{"):
            expected = parse_cell(expected, path, line)
        if isinstance(expected, dict):
            for record in _labels_in_case(cells | {"expected": expected}):
                yield line, fit(record, Label, b"", path, line)
        # A queue's row counts even while it has no verdict. Other blank rows don't.
        elif cells.get("inclusion", "") != "":
            plain = {k: unguarded(v) if isinstance(v, str) else v for k, v in row.cells.items()}
            yield line, _label(plain, b"", path, line)
        elif any(cells.get(name, "") != "" for name in _VERDICTS):
            yield line, _label(row.cells, b"", path, line)


def _json_labels(path: Source) -> Iterator[tuple[int, Label]]:
    for line, raw in json_records(path):
        try:
            yield line, _decode(raw)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            given = parse_object(raw, path, line)
            for record in _label_records(given):
                if record is not given and record["caseId"] is None:
                    yield from _labels_of_cases_without_ids(path)
                    return
                yield line, _label(record, raw, path, line)


def _labels_of_cases_without_ids(path: Source) -> Iterator[tuple[int, Label]]:
    """Yield the labels in a dataset's `expected`, under the ids that its cases are given."""
    for line, case in numbered_cases(path):
        for record in _labels_in_case({"id": case.id, "expected": case.expected}):
            yield line, _label(record, b"", path, line)


def _is_header(names: set[str]) -> bool:
    if "expected" in names and (is_dataset_header(names) or is_header_without_id(names)):
        return True
    return all(names & one for one in (_CASE_IDS, {"rubricid", "rubric"}, _VERDICTS))


def _label_records(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the labels in a JSON record, which is a label itself or a case with `expected`."""
    fields = {fold(key): value for key, value in record.items()}
    if fields.keys() & {"rubricid", "rubric"} or not fields.keys() & JUDGED_FIELDS:
        return [record]
    return _labels_in_case(fields)


def _labels_in_case(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the labels in a case's `expected`. `fields` are by their folded names."""
    expected = fields.get("expected")
    if not isinstance(expected, dict):
        return []
    case_id = fields.get("id", fields.get("caseid"))
    records = []
    for rubric, value in expected.items():
        verdict = value if isinstance(value, dict) else {"expected": value}
        records.append({"caseId": case_id, "rubricId": rubric} | verdict)
    return records
