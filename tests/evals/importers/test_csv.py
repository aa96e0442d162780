from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.core.bundled import FIXTURES
from jevsim.evals.cases.rows import parse_share
from tests.evals.importers.helpers import benchmark, read_json, read_jsonl

# Jevals (jevals.com), release 2026-09-18, suite 0.1.0. CC-BY-4.0.
FIGURES = "accuracy", "expectedCalibrationError", "loss", "decisionScore", "flipRate"
PUBLISHED = {
    "jev-pubmedqa": ((0.9127, 0.0504, 0.1459, 69.0274, 0), 0, (0.49, 0.9864)),
    "jev-helpsteer2": ((0.4127, 0.1966, 0.1489, 9.2034, 0.0233), 0.0033, None),
}


def load(cli, text, *arguments):
    Path("t.csv").write_text(text, encoding="utf-8")
    return cli("import", "csv", "t.csv", "-o", "run.json", "--labels-out", "l.jsonl", *arguments)


def checks():
    return [check for case in read_json("run.json")["cases"] for check in case["checks"]]


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_answers_give_the_published_figures(cli, name):
    load(cli, (FIXTURES / f"published/{name}.csv").read_text(), "--rubric", name)
    answers = benchmark(cli, "run.json", "l.jsonl", "--confidence", 0.91)["answers"][name]
    figures, certain, at_91 = PUBLISHED[name]
    assert tuple(round(answers[figure], 4) for figure in FIGURES) == figures
    points = {point["confidence"]: point for point in answers["byConfidence"]}
    assert round(points[1]["coverage"], 4) == certain
    if at_91:
        assert (points[0.91]["coverage"], round(points[0.91]["accuracy"], 4)) == at_91


def test_verdicts_from_a_spreadsheet(cli):
    text = (
        "Judge results\n\nTicket;Check;Decision;Risk;Gold;Latency ms;Input tokens;Team\n"
        "7;tone;FAIL ;0,9;Fail;120,5;1.200;north\n"
        "7;facts;;10 %;pass;;;north\n"
        "8;tone;;0,4;;;;south\n"
        "9;tone;pass;1,2;pass;;;\n"
        "10;tone;;NaN;pass;;;\n"
        "Total;;;2,6;;;;\n"
    )
    mapping = "case=Ticket rubric=check status=Decision fail-probability=Risk label=Gold"
    outcome = load(cli, text, "--judge", "mine", *(f"--map={pair}" for pair in mapping.split()))
    assert "2 errors" in outcome.err
    assert [check["status"] for check in checks()] == ["fail", "pass", "review", "error", "error"]
    assert checks()[0]["scores"] == {"acceptable": 0.1, "unacceptable": 0.9}
    run = read_json("run.json")
    assert run["provider"]["id"] == "mine"
    assert run["provenance"] == {"importedFrom": "csv", "source": "t.csv"}
    assert run["cases"][0]["metadata"] == {"Team": "north"}
    assert run["summary"]["latencyMs"]["max"] == 120.5
    assert run["summary"]["usage"] == {"requests": 1, "inputTokens": 1200, "outputTokens": None}
    assert [label["expected"] for label in read_jsonl("l.jsonl")] == ["fail"] + ["pass"] * 3


def test_choices_with_repeats_counted_from_one(cli):
    text = "id,repeat,a,other,target\nx,1,0.5,0.5,Billing\nx,2,0.1,0.9,billing\ny,1,0.9,0.9,other\n"
    load(cli, text, "--map", "choice=billing:a,other")
    run = read_json("run.json")
    assert [case.get("repeat", 0) for case in run["cases"]] == [0, 1, 0]
    assert [check.get("outcome", check["status"]) for check in checks()] == [
        "billing",
        "other",
        "error",
    ]
    assert [label["answer"] for label in read_jsonl("l.jsonl")] == ["billing", "other"]
    assert run["summary"]["latencyMs"] is run["summary"]["usage"] is run["cost"] is None


@pytest.mark.parametrize(
    ("text", "mapping", "message"),
    [
        ("", [], "the file is empty"),
        ("id,status\n", [], "no results to import"),
        ("id,score\n1,2\n", [], "no header row with `caseId` and a result"),
        ("id,status\n1,pass\n", ["label=gold"], "'gold' (your label)"),
        ("id,status\n1,pass\n", ["stats=x"], "Did you mean 'status'?"),
        ("id,status\n1,pass\n", ["status"], "FIELD=COLUMN"),
        ("id,status\n1,pass\n", ["status=status", "noul=id"], "map either verdicts"),
        ("id,status\n1,passs\n", [], "line 2: `status` can't be 'passs'. Did you mean 'pass'?"),
        ("id,status\n,pass\n", [], "line 2: the row has no case id"),
        ("id,p_yes,p yes\n1,0,1\n", [], "too alike"),
        ("id,a,b\n1,pass,fail\n", ["status=a", "Status=b"], "mapped twice"),
        ("id,status\n1,pass\n1,fail\n", [], "line 3: repeat 0 of case '1', rubric 't' is also on"),
        ("id,status,label\n1,pass,1\n", [], "`label` can't be '1'. Use one of: pass, fail"),
        ("id,p_yes\n1,high\n", [], "`p_yes` can't be 'high'. Write a number."),
        ("id,p0,p1,target\n1,1,0,2\n", [], "`target` can't be '2'"),
        ("id,repeat,p_yes\n1,-1,1\n", [], "Write a whole number"),
        ("id;status;latencyMs\n1;pass;1,200\n", [], "thousands or decimals"),
        ("id,repeat,p_yes,label\n1,0,1,yes\n1,1,1,no\n", [], "disagrees with the one on line 2"),
    ],
)
def test_a_bad_table_gets_a_message(cli, text, mapping, message):
    outcome = load(cli, text, *(f"--map={pair}" for pair in mapping))
    assert outcome.code == 3
    assert message in outcome.text
    assert not Path("run.json").exists()


def test_neither_the_source_nor_other_labels_are_replaced(cli):
    text = "id,status,label\n1,pass,fail\n"
    Path("l.jsonl").write_text("mine")
    assert load(cli, text).code == 3
    assert load(cli, text, "--force", "-o", "t.csv").code == 3
    assert (Path("l.jsonl").read_text(), Path("t.csv").read_text()) == ("mine", text)
    assert load(cli, text, "--force").code == 0


@given(st.floats(0, 1))
def test_a_probability_is_read_exactly_with_either_decimal_mark(value):
    assert parse_share(repr(value)) == parse_share(repr(value).replace(".", ",")) == value
