import csv
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevsim.core.errors import InputError
from jevsim.evals.cases.cases import Case, CaseTurn, Document, Message, ToolEvent
from jevsim.evals.cases.cells import guarded, unguarded
from jevsim.evals.labelling.passages import join_passages, split_passages
from jevsim.evals.labelling.queues import editing_queue, new_row, read_queue
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.run.case_view import Passage

KINDS = pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
AWKWARD = ["007", "1e5", "=1+1", "-3", "@a", "1-2", "MAR1", "TRUE", "1234567890123", "'007", "#N/A"]
RUBRIC = Rubric(id="r", kind="custom", description="Is true.", criterion="Nothing is made up.")


def fill(path, *cases, **more):
    with editing_queue(path) as queue:
        for case in cases:
            queue.add(new_row(case.id, "r", 0.125, case=case, rubric=RUBRIC), **more)


def grid(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream, delimiter=separator))


@KINDS
def test_a_row_holds_the_case_and_rubric_but_no_metadata(tmp_path, suffix):
    path = tmp_path / "labels" / f"queue{suffix}"
    case = Case(
        id="a",
        input="Où?",
        output="Here\x1b[0m\x00\uffff",
        messages=[Message(role="user", content="Hello")],
        context=[Document(title="Map", content="It is here."), "More"],
        tool_events=[ToolEvent(name="find", status="failure", input={"q": 1}, error="down")],
        metadata={"truth": "fail"},
        expected={"r": "fail"},
    )
    fill(path, case, run=tmp_path / "run.json")
    queue = read_queue(path)
    assert queue.rows == [
        {
            "caseId": "a",
            "rubricId": "r",
            "criterion": "Is true.\n\n[[ Criterion ]]\nNothing is made up.",
            "input": "Où?",
            "output": r"Here\x1b[0m\x00\uffff",
            "conversation": "[[ user ]]\nHello",
            "sources": "[[ Map ]]\nIt is here.\n\n[[ source 2 ]]\nMore",
            "toolCalls": '[[ tool: find (failed) ]]\ninput: {"q": 1}\nerror: down',
            "source": "human",
            "inclusion": "0.125",
            "fingerprint": case.fingerprint(),
            "run": "../run.json",
        }
    ]
    assert queue.run_path().resolve() == tmp_path / "run.json"


@KINDS
def test_awkward_and_long_text_comes_back_whole(tmp_path, suffix):
    path = tmp_path / f"queue{suffix}"
    long = "😀 =" * 20_000
    fill(path, *(Case(id=text, output=text) for text in AWKWARD))
    fill(path, Case(id="long", output=long))
    rows = read_queue(path).rows
    assert [row["caseId"] for row in rows] == [*AWKWARD, "long"]
    assert [row["output"] for row in rows] == [*AWKWARD, long]
    if suffix == ".xlsx":
        cells = [c for row in openpyxl.load_workbook(path).active for c in row if c.value]
        assert {cell.data_type for cell in cells if cell.value != 0.125} == {"s"}
    if suffix == ".csv":
        assert [row[0] for row in grid(path)[1:-1]] == ["'" + text for text in AWKWARD]
        assert max(len(cell.encode("utf-16-le")) for cell in grid(path)[-1]) <= 2 * 32_767


def test_a_resaved_csv_keeps_its_title_separator_and_added_columns(tmp_path):
    path = tmp_path / "queue.csv"
    path.write_text(
        "Week 3\n\nMine;Case ID;rubric_id;Expected;inclusion\n=A1;'007;r;PASS;0,5;stray\n;;;;\n"
    )
    fill(path, Case(id="b", output="Yes"))
    title, _, header, first, _, last = grid(path, ";")
    assert title == ["Week 3"]
    assert header[:6] == ["Mine", "Case ID", "rubric_id", "Expected", "inclusion", ""]
    assert first[:7] == ["=A1", "'007", "r", "PASS", "0,5", "stray", ""]
    assert last[:6] == ["", "b", "r", "", "0,125", ""]
    assert [row["caseId"] for row in read_queue(path).rows] == ["007", "b"]


def test_a_workbook_keeps_added_sheets_and_formulas(tmp_path):
    path = tmp_path / "queue.xlsx"
    fill(path, Case(id="a", output="Yes"))
    book = openpyxl.load_workbook(path)
    book["Queue"]["Z1"], book["Queue"]["Z2"] = "length", "=LEN(F2)"
    book.create_sheet("Read me", 0)["A1"] = "Be strict"
    book.save(path)
    with editing_queue(path) as queue:
        queue.update(0, {"expected": "fail", "round": 2})
    book = openpyxl.load_workbook(path)
    assert book["Read me"]["A1"].value == "Be strict"
    assert [book["Queue"][at].value for at in ("C2", "Z2", "AA2")] == ["fail", "=LEN(F2)", 2]
    assert book["Queue"]["Z2"].data_type == "f"


def test_json_lines_keep_added_fields(tmp_path):
    path = tmp_path / "queue.jsonl"
    record = {"caseId": 7, "rubricId": "r", "expected": None, "mine": {"a": [1]}}
    path.write_text(json.dumps(record))
    with editing_queue(path) as queue:
        queue.update(0, {"expected": "pass"})
    assert json.loads(path.read_text()) == record | {"expected": "pass"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "id,output\n1,a\n", "not a queue"),
        ("q.csv", "caseId,rubricId,expected,Expected\n", "two columns"),
        ("q.csv", 'caseId,rubricId,expected\n"a', "line 2: not valid CSV"),
        ("q.csv", "caseId,rubricId,expected,inclusion\n,r,,1\n", "line 2: the row has lost"),
        ("q.xlsx", "text", "not an .xlsx workbook"),
        ("q.jsonl", '{"id": 1}', "not a queue"),
        ("q.txt", "", "must end in"),
    ],
)
def test_another_file_is_refused_and_left_alone(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        fill(tmp_path / name, Case(id="a", output=""))
    assert (tmp_path / name).read_text() == content


def test_an_id_that_a_cell_would_change_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Use a \.jsonl queue"):
        fill(tmp_path / "q.xlsx", Case(id="a\x01", output=""))
    fill(tmp_path / "q.jsonl", Case(id="a\x01", output=""))
    assert read_queue(tmp_path / "q.jsonl").rows[0]["caseId"] == "a\x01"


@settings(derandomize=True, max_examples=60)
@given(st.text("'=01e-a \t", max_size=6))
def test_guarding_can_be_undone(text):
    assert unguarded(guarded(text)) == text
    assert not guarded(text).lstrip().startswith(("=", "-"))


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.lists(st.sampled_from(["[[ user ]]", "\n", " ", "a"])).map("".join), max_size=3))
def test_text_cannot_pose_as_another_passage(texts):
    passages = [Passage("assistant", text.strip()) for text in texts]
    assert split_passages(join_passages(passages)) == passages


def test_a_transcript_shows_once_with_its_tool_calls_in_place():
    asked = Message(role="user", content="Book it")
    pointer = Message(role="tool", content="See t1.", tool_event_id="t1")
    event = ToolEvent(id="t1", name="book", status="success", output="ok")
    turns = [CaseTurn("user", "Book it"), CaseTurn("assistant", "Done")]
    case = Case(id="a", output="Done", messages=[asked, pointer], tool_events=[event], turns=turns)
    row = new_row("a", "r", 1, case=case)
    assert split_passages(row["conversation"]) == [
        ("user", "Book it"),
        ("tool: book", "output: ok"),
        ("assistant (judged reply)", "Done"),
    ]
    assert "toolCalls" not in row
