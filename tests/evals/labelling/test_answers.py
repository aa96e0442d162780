"""Queues for score and choice questions."""

import json
from pathlib import Path

import pytest

from jevsim.evals.labelling.queues import editing_queue, read_queue
from tests.evals.importers.helpers import benchmark, read_jsonl
from tests.evals.labelling.queues import Tab

LEVELS = ["1", "2", "3", "4", "5"]
TEAMS = {"billing": None, "legal": None, "other": None}


def sampled(cli, name, kind, criteria, **params):
    """Queue all the checks of a perfect judge, and return each case's true answer."""
    question = {"type": kind, "instructions": "Which?", "criteria": criteria}
    rubric = {"id": "r", "kind": "question", "question": question, "params": params}
    Path("rubrics.json").write_text(json.dumps([rubric]))
    cases = (json.dumps({"id": f"c{n}", "input": f"Q{n}", "output": f"A{n}"}) for n in range(12))
    Path("cases.jsonl").write_text("\n".join(cases))
    files = ("--dataset", "cases.jsonl", "--rubrics", "rubrics.json")
    simulated = ("--mode", "simulated", "--accuracy", 1, "--truth-out", "truth.jsonl")
    cli("run", *files, *simulated, "-o", "run.json")
    assert cli("sample", "run.json", "-n", 12, "-o", name).code == 0
    return {label["caseId"]: label["answer"] for label in read_jsonl("truth.jsonl")}


@pytest.mark.parametrize(
    ("name", "column"), [("q.csv", "answer"), ("q.xlsx", "expected"), ("q.jsonl", "answer")]
)
def test_a_score_is_labelled_in_a_spreadsheet(cli, name, column):
    truth = sampled(cli, name, "score", LEVELS)
    with editing_queue(Path(name)) as queue:
        for index, row in enumerate(queue.rows):
            queue.update(index, {column: int(truth[row["caseId"]]) if index else "Unsure"})
    found = benchmark(cli, "run.json", name)["answers"]["r"]
    assert (found["sample"], found["accuracy"]) == (11, 1)
    assert "1 row whose answer is `unsure`" in cli("benchmark", "run.json", "--labels", name).err


@pytest.mark.parametrize(
    ("kind", "criteria", "params"),
    [("score", LEVELS, {}), ("choice", TEAMS, {"passWhen": "billing"})],
)
def test_answers_are_given_on_the_page(cli, kind, criteria, params):
    truth = sampled(cli, "q.csv", kind, criteria, **params)
    tab = Tab(Path("q.csv"))
    assert tab.post("/show")["check"]["choices"][: len(criteria)] == list(criteria)
    assert "no label" in tab.label("c0", "6")["error"]
    for case, answer in truth.items():
        tab.label(case, answer)
    assert tab.post("/review", reveal=True)["judge"]["agreed"] == 12
    result = benchmark(cli, "run.json", "q.csv")
    assert result["answers"]["r"]["accuracy"] == 1
    # A pass rule turns each answer into a verdict as well.
    assert result["failureDetection"]["accuracy"] == (1 if params else None)


def test_a_pass_rule_names_numbered_levels_by_their_text(cli):
    sampled(cli, "q.csv", "score", LEVELS, passWhen=["4", "5"])
    assert read_queue(Path("q.csv")).rows[0]["passingAnswers"].split() == ["4", "5"]


def test_two_reviewers_who_give_other_grades_dispute_them(cli):
    sampled(cli, "q.csv", "score", LEVELS)
    ana, bob = Tab(Path("q.csv")), Tab(Path("q.csv"), "bob", secondOpinion=True)
    for case, grades in {"c0": "22", "c1": "34"}.items():
        ana.label(case, grades[0])
        bob.label(case, grades[1])
    [pair] = ana.post("/review")["pairs"]
    assert (pair["checks"], pair["agreed"]) == (2, 1)
    typed = {row["caseId"]: row for row in read_queue(Path("q.csv")).rows}
    assert (typed["c0"]["answer"], typed["c1"]["expected"]) == ("2", "disputed")
    assert "disagree" in cli("benchmark", "run.json", "--labels", "q.csv").err
