import csv
import json
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from jevsim.core.wire.chat import MessageError
from jevsim.evals.importers.logs.speakers import TranscriptReader
from tests.evals.importers.helpers import read_json, read_jsonl, write_jsonl

EXPORT = [
    ["Conversation ID", "Date", "Channel", "Transcript"],
    *(
        [f"C-{n}", "2026-03-01", "web", f"Customer: Where is order {n}?\nAgent: On its way."]
        for n in range(12)
    ),
]


def sheet(name, rows):
    if name.endswith(".xlsx"):
        book = Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)
    else:
        with Path(name).open("w", newline="") as stream:
            csv.writer(stream).writerows(rows)
    return name


def suggested(outcome):
    line = next(x for x in (outcome.out + outcome.err).splitlines() if x.startswith("  jevsim "))
    return shlex.split(line)[1:]


def convert(cli, rows, *flags):
    return cli("dataset", "sheet", sheet("a.csv", rows), "-o", "out", "--holdout", "0", *flags)


def turns(text, *names):
    return [(said.role, said.text) for said in TranscriptReader(*names).read(text)]


@pytest.mark.parametrize("name", ["my export.csv", "my export.xlsx"])
def test_the_messages_lead_from_a_refusal_to_a_run(cli, name):
    Path("r.json").write_text('[{"id": "v", "version": "1", "kind": "grounded-values"}]')
    files = "--dataset", sheet(name, EXPORT), "--rubrics", "r.json"
    refused = cli("run", "--mode", "simulated", *files)
    assert refused.code == 3
    assert "'Conversation ID', 'Date', 'Channel', 'Transcript'" in refused.text
    converted = cli(*suggested(refused))
    maps = suggested(refused)[3:-4]
    assert cli("run", "--mode", "simulated", *files, *maps, "-o", "whole.json").code == 0
    assert [case["caseId"] for case in read_json("whole.json")["cases"]] == [
        row[0] for row in EXPORT[1:]
    ]
    assert cli("run", "--mode", "simulated", *files, *maps, "-o", name).code == 3
    assert cli(*suggested(converted)).code == 0
    folder = Path("my export-converted")
    case = read_jsonl(folder / "dataset.jsonl")[0]
    assert case["input"] == f"Where is order {case['id'][2:]}?"
    assert case["output"] == "On its way."
    assert case["metadata"] == {"Date": "2026-03-01", "Channel": "web"}
    assert "toolEvents" not in case
    assert read_json(folder / "run.json")["cases"][0]["caseId"] == case["id"]


def test_rows_without_ids_get_one_and_odd_columns_stay_unsent(cli):
    rows = [["Title"], ["Q", "A", "State", "Inputs"], ["Hi", "Yo", "Ohio", "3"], [], ["Eh", ""]]
    outcome = convert(cli, rows, "--map", "input=q", "--map", "output=A")
    assert read_jsonl("out/dataset.jsonl") == [
        {
            "id": "case-c4ce138adb0a",
            "input": "Hi",
            "output": "Yo",
            "metadata": {"State": "Ohio", "Inputs": "3"},
        },
        {"id": "case-df332191727c", "input": "Eh", "output": ""},
    ]
    assert cli(*suggested(outcome)).code == 0


def test_labels_come_from_a_column_a_rubric_in_the_sheets_own_words(cli):
    rows = [["id", "output", "Polite?"], ["a", "Hi", "Yes"], ["b", "Go", "no"], ["c", "Eh", ""]]
    flags = "--map", "label.tone=Polite?"
    assert "line 2: is the label 'Yes' a pass or a fail?" in convert(cli, rows, *flags).text
    assert convert(cli, rows, *flags, "--pass", "yes", "--fail", "No").code == 0
    written = read_jsonl("out/labels.jsonl")
    assert all(label.pop("fingerprint") for label in written)
    assert written == [
        {"caseId": "a", "rubricId": "tone", "expected": "pass", "source": "imported"},
        {"caseId": "b", "rubricId": "tone", "expected": "fail", "source": "imported"},
    ]
    assert "metadata" not in read_jsonl("out/dataset.jsonl")[0]


def test_a_sheet_of_labels_alone_with_a_row_a_rubric(cli):
    rows = [["Ticket", "Check", "Verdict"], ["7", "tone", "PASS"], ["7", "facts", "Failed"]]
    refused = cli("run", "--mode", "simulated", "--labels", sheet("a.xlsx", rows))
    assert cli(*suggested(refused)).code == 0
    labels = read_jsonl("a-converted/labels.jsonl")
    assert [(x["rubricId"], x["expected"]) for x in labels] == [("tone", "pass"), ("facts", "fail")]
    assert [path.name for path in Path("a-converted").iterdir()] == ["labels.jsonl"]


@pytest.mark.parametrize(
    ("rows", "maps", "cause"),
    [
        (EXPORT, ["transcript=Text"], "no header row with 'Text'. Its columns are"),
        (EXPORT, ["transcrpt=Transcript"], "Did you mean 'transcript'?"),
        (EXPORT, ["Transcript"], "write FIELD=COLUMN"),
        (EXPORT, ["label=Channel"], "say which rubric"),
        (EXPORT, ["id=Channel"], "line 4: the id 'web' is also on line 2"),
        ([["id", "output"], ["", "x"]], [], "line 2: the row has no id"),
        ([["transcript"], ["Ann: Hi\nBo: Hello"]], [], "among 'Ann', 'Bo'. Name them with"),
        ([["transcript"], ["Ann: Hi\nAgent: Hello"]], [], "among 'Ann', 'Agent'"),
        ([["transcript"], ["Just words."]], [], "map the column to `output`"),
        ([["transcript"], ['[{"role": "user", "con']], [], "no whole list of messages"),
        ([["transcript"], ["Customer: Anyone?"]], [], "Left out 1 row with no reply: line 2"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(cli, rows, maps, cause):
    outcome = convert(cli, rows, *(f"--map={pair}" for pair in maps))
    assert outcome.code == 3
    assert cause in outcome.text


@pytest.mark.parametrize(
    "text",
    [
        "User: Hi\nAssistant: Hello.",
        "Chat started\r\nCUSTOMER : Hi\r\n\r\nagent:Hello.",
        "[10:02] Customer: Hi\n[10:03] Bot: Hello.",
        "2026-03-01 10:02:11 - Visitor 1234: Hi\n(10:03 AM) Agent Sam: Hello.",
        "**Customer (10:02):** Hi\n**Support:** Hello.",
        "<p><b>Customer:</b> Hi<br>Agent: Hello.</p>",
        "Customer: Hi | Agent: Hello.",
        "Customer: Hi Agent: Hello.",
        json.dumps([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]),
        json.dumps([{"speaker": "Customer", "text": "Hi"}, {"speaker": "Agent", "text": "Hello."}]),
    ],
)
def test_ways_to_write_one_transcript(text):
    assert turns(text) == [("user", "Hi"), ("assistant", "Hello.")]


def test_a_few_unreadable_transcripts_are_left_out_and_named(cli):
    outcome = convert(cli, [*EXPORT, ["C-x", "", "", "(none)"]])
    assert "Left out 1 row whose transcript can't be read: line 26. On line 26, no" in outcome.text
    assert len(read_jsonl("out/dataset.jsonl")) == 12


def test_a_reply_keeps_its_bubbles_and_its_own_colons():
    speakers = TranscriptReader()
    said = speakers.read("Log\nUser: Hi\nAgent: Found it.\nModel: X2\nTotal: $18\nAgent: Bye.")
    assert [message.text for message in said] == ["Hi", "Found it.\nModel: X2\nTotal: $18\nBye."]
    assert "2 lines with an opening such as 'Model:', 'Total:'" in speakers.notes()[1]
    assert "above the first speaker in 1 transcript, such as 'Log'" in speakers.notes()[0]


def test_speakers_can_be_named():
    assert turns("Ann Lee: Hi\nBo: Yo", ["*"], ["bo"]) == [("user", "Hi"), ("assistant", "Yo")]


@given(st.lists(st.sampled_from(["User:", "Bot: ", "Al:", "[", "{", "1", "\n", " ", "*", "x"])))
def test_any_cell_is_read_or_refused(pieces):
    try:
        said = TranscriptReader().read("".join(pieces))
    except MessageError:
        return
    assert "".join(message.text for message in said).count("x") <= pieces.count("x")
    assert {message.role for message in said} <= {"user", "assistant"}


def held_out(cli, cases, *flags):
    shutil.rmtree("out", ignore_errors=True)
    source = write_jsonl("all.jsonl", cases)
    assert cli("dataset", "split", source, "-o", "out", "--force", *flags).code == 0
    return {case["id"] for case in read_jsonl("out/dataset.holdout.jsonl")}


def test_the_split_is_seeded_keeps_groups_whole_and_survives_more_logs(cli):
    cases = [{"id": str(n), "output": str(n), "User ID": n % 200} for n in range(600)]
    flags = "--group", "user_id", "--holdout", "30%"
    held = held_out(cli, cases, *flags)
    users = {int(id_) % 200 for id_ in held}
    assert len(held) == 3 * len(users)
    # Three standard deviations of a binomial count around 60.
    assert 40 < len(users) < 80
    assert held_out(cli, cases[149::-1], *flags) == {id_ for id_ in held if int(id_) < 150}
    assert held_out(cli, cases, *flags, "--seed", "1") != held


def test_labels_follow_their_cases_and_copies_across_the_splits_are_named(cli):
    write_jsonl("all.jsonl", [{"id": str(n), "output": "Same."} for n in range(20)])
    labels = [{"caseId": str(n), "rubricId": "r", "expected": "pass"} for n in range(21)]
    flags = "all.jsonl", "-o", "out", "--labels", write_jsonl("l.jsonl", labels)
    text = cli("dataset", "split", *flags).text
    assert "Left out 1 label" in text
    assert "The tuning split has a copy" in text
    for split in ("tuning", "holdout"):
        ids = [case["id"] for case in read_jsonl(f"out/dataset.{split}.jsonl")]
        assert [label["caseId"] for label in read_jsonl(f"out/labels.{split}.jsonl")] == ids
    assert "no case has 'user'" in cli("dataset", "split", *flags, "--group", "user").text
    assert cli("dataset", "split", *flags, "--holdout", "nan").code == 3
