"""Workbooks as spreadsheets leave them.

LibreOffice Calc saved `files/libreoffice.xlsx`: a queue with bold words, and with Japanese and
Arabic beside Latin, which it stores as runs in different fonts.
"""

import io
import shutil
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.worksheet._reader import WorkSheetParser

from jevsim.evals.cases.labels import read_labels
from tests.evals.labelling.queues import Tab, column, make_queue, type_in

SAVED = Path(__file__).parent / "files" / "libreoffice.xlsx"
OUTPUTS = [
    "予約番号は LU15PA です。",
    "The refund is not due.",
    "رقم الحجز \u2066LU15PA\u2069 مؤكد",
    "=1+1",
]
NOTES = ["番号 OK です", "very wrong\nsee 規約", "لست متأكدة", ""]


def test_a_formatted_workbook_is_labelled_and_keeps_its_text_and_bold(tmp_path):
    queue = Path(shutil.copy(SAVED, tmp_path))
    assert Tab(queue).label("c3", "unsure")["tally"]["labelled"] == 3
    assert (column(queue, "output"), column(queue, "note")) == (OUTPUTS, NOTES)
    assert [(label.case_id, label.expected) for label in read_labels(queue).values()] == [
        ("007", "pass"),
        ("予約-2", "fail"),
        ("c3", "review"),
    ]
    runs = openpyxl.load_workbook(queue, rich_text=True).active["G3"].value
    assert [run.text for run in runs if run.font.b] == ["not"]
    # Excel drops a run's white space unless it is told to keep it.
    with ZipFile(queue) as archive:
        assert not any(b"<t> </t>" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize("part", ["xl/charts/chart1.xml", "xl/media/image1.png"])
def test_a_workbook_with_a_chart_or_picture_is_read_but_not_rewritten(part, tmp_path, cli):
    queue = Path(shutil.copy(SAVED, tmp_path / "queue.xlsx"))
    type_in(queue, 0, expected="")
    with ZipFile(queue, "a") as archive:
        archive.writestr(part, "drawn by the user")
    before = queue.read_bytes()
    result = cli("label", queue, "--merge", SAVED)
    assert result.code == 3
    assert "a chart or a picture" in result.err
    assert queue.read_bytes() == before
    assert [label.expected for label in read_labels(queue).values()] == ["fail"]


def test_a_formatted_workbook_merges(tmp_path, cli):
    queue = Path(shutil.copy(SAVED, tmp_path / "queue.xlsx"))
    for row in range(3):
        type_in(queue, row, expected="", note="")
    assert cli("label", queue, "--merge", SAVED).code == 0
    assert (column(queue, "expected"), column(queue, "note")) == (["pass", "fail", "", ""], NOTES)


def test_blank_formatted_rows_are_not_parsed_and_a_row_below_them_is(tmp_path, monkeypatch):
    queue = make_queue(tmp_path, "queue.xlsx", count=1)
    blank = '<row r="{0}"><c r="A{0}" s="1"/><c r="B{0}" s="1"/></row>'
    cell = '<c r="{}50000" t="inlineStr"><is><t>{}</t></is></c>'
    last = "".join(map(cell.format, "ABC", ["last", "r", "fail"]))
    rows = "".join(map(blank.format, range(3, 50_000))) + f'<row r="50000">{last}</row></sheetData>'
    with ZipFile(io.BytesIO(queue.read_bytes())) as source, ZipFile(queue, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData>", rows.encode()))
    parsed, parse = [], WorkSheetParser.parse_row
    monkeypatch.setattr(WorkSheetParser, "parse_row", lambda *row: parsed.append(1) or parse(*row))
    assert column(queue, "caseId") == ["000", "last"]
    assert list(read_labels(queue)) == [("last", "r")]
    assert len(parsed) < 10_000
