import zipfile
from datetime import datetime

import pytest
from openpyxl import Workbook

from jevsim.core.errors import InputError
from jevsim.evals.cases import tables, workbooks
from jevsim.evals.cases.cases import read_cases
from jevsim.evals.cases.labels import read_labels
from jevsim.evals.labelling.queues import editing_queue

CASES = [["id", "output"], ["a", "Hello."]]


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if name == "hidden":
            sheet.sheet_state = "hidden"
    book.save(path)
    return path


def rewrite(path, old, new):
    """Change the sheet's XML to what another program writes."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))


def refusal(path):
    with pytest.raises(InputError) as caught:
        list(read_cases(path))
    return str(caught.value)


def test_a_workbook_reads_as_its_csv_does(tmp_path):
    rows = [
        ["March export"],
        [],
        ["ID", "Output", "Day", "Seen", "Share"],
        [7, "One_x000D_\ntwo", datetime(2026, 3, 1), True, 0.1 + 0.2],
        [],
        [8.0, None, datetime(2026, 3, 1, 9, 30)],
    ]
    csv = tmp_path / "a.csv"
    csv.write_bytes(
        b'ID,Output,Day,Seen,Share\n7,"One\r\ntwo",2026-03-01,TRUE,0.3\n8,,2026-03-01 09:30:00\n'
    )
    assert list(read_cases(workbook(tmp_path / "a.xlsx", s=rows))) == list(read_cases(csv))


def test_each_reader_finds_its_own_sheet(tmp_path):
    labels = [["caseId", "rubricId", "expected"], ["a", "tone", "FAIL"]]
    path = workbook(tmp_path / "a.xlsx", about=[["Notes"]], hidden=CASES, c=CASES, labels=labels)
    assert [case.id for case in read_cases(path)] == ["a"]
    assert read_labels(path)["a", "tone"].expected == "fail"
    assert "'may' and 'june' both have" in refusal(workbook(path, may=CASES, june=CASES))


def test_a_formula_gives_its_saved_result_and_never_an_empty_response(tmp_path):
    path = workbook(tmp_path / "a.xlsx", s=[*CASES, ["b", "=1+1"]])
    assert "cell B3 is a formula with no saved result" in refusal(path)
    rewrite(path, b"</f>", b"</f><v>2</v>")
    assert [case.output for case in read_cases(path)] == ["Hello.", "2"]


def test_a_wrong_stated_size_loses_no_rows(tmp_path):
    path = workbook(tmp_path / "a.xlsx", s=CASES)
    rewrite(path, b'ref="A1:B2"', b'ref="A1"')
    assert len(list(read_cases(path))) == 1


def test_workbooks_that_cannot_be_read_say_why(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", s=CASES)
    rewrite(path, b"</sheetData>", b"</oops>")
    assert "a damaged one" in refusal(path)
    monkeypatch.setattr(workbooks, "MAX_DOCUMENT_BYTES", 100)
    assert "over the limit of 2 GiB" in refusal(path)
    path.write_bytes(path.read_bytes()[:300])
    assert "a damaged one" in refusal(path)
    path.write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    assert "old .xls workbook" in refusal(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'```json\n{"id": "a", "output": "x"}\n```\n', "line 1: a Markdown fence"),
        (b'Here it is:\n\n```\n[{"id": "a", "output": "x"}]\n```\n', "line 3: a Markdown fence"),
        (b'~~~\n{"id": "a", "output": "x"}\n~~~\n', "line 1: a Markdown fence"),
        (b"```csv\nid,output\na,x\n```\nEnjoy, and good luck.\n", "line 4: a Markdown fence"),
        (b'My cases\n{"id": "a", "output": "x"}\n', "line 2: JSON starts here"),
        (b'{"id": "a", "output": "x\0"}\n', "line 1: the line holds a NUL byte"),
        (b'{"id": "a", "output": "%b\0"}\n' % (b"x" * 300), "line 1: the line holds a NUL byte"),
        (b'[{"id": "a",\n"output": "x"}]\0\0', "line 2: the line holds a NUL byte"),
        (b"id,output\na,%b\n\0\0\0" % (b"x" * 300), "line 3: the line holds a NUL byte"),
        (b"\x1f\x8b\x08\0", "the file is compressed"),
        (b'{"id": "a", "output": "x"}\r{"id": "b"}\r', "a bare carriage return"),
        (b'Ref,Text\n1,"Run:\n```\nls\n```\n"\n', "columns are 'Ref', 'Text'."),
        (b"Export, May;;\nRef;Day;Text\n1;x;a, b, c, d\n", "columns are 'Ref', 'Day', 'Text'."),
    ],
)
def test_the_true_cause_is_named(tmp_path, content, cause):
    (tmp_path / "cases").write_bytes(content)
    assert cause in refusal(tmp_path / "cases")


def test_a_table_alone_in_a_fence_is_read(tmp_path):
    (tmp_path / "a.csv").write_text("```csv\nid,output\na,x\n```\n")
    assert [case.id for case in read_cases(tmp_path / "a.csv")] == ["a"]


def test_a_cell_over_the_limit_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_LINE_BYTES", 1 << 17)
    (tmp_path / "a.csv").write_text(f"id,output\na,x\nb,{'x' * (1 << 18)}\n")
    assert "line 3: a cell is over the limit of 64 MiB" in refusal(tmp_path / "a.csv")


def test_a_queue_is_edited_on_the_sheet_that_its_labels_are_read_from(tmp_path):
    rows = [["caseId", "rubricId", "expected", "inclusion"], ["a", "tone", None, 0.5]]
    path = workbook(tmp_path / "q.xlsx", about=[["Notes"]], hidden=rows, queue=rows)
    with editing_queue(path) as queue:
        queue.update(0, {"expected": "fail"})
    assert read_labels(path)["a", "tone"].expected == "fail"


def test_a_queue_and_its_labels_split_a_row_alike(tmp_path):
    path = tmp_path / "q.csv"
    path.write_text('"My queue\n"\ncaseId, note, rubricId, expected\na, "one, two", tone, pass\n')
    with editing_queue(path) as queue:
        assert queue.lines == [4]
        queue.update(0, {"expected": "fail"})
    label = read_labels(path)["a", "tone"]
    assert (label.expected, label.note) == ("fail", "one, two")
    assert path.read_text(encoding="utf-8-sig").startswith('"My queue\n"\n')
