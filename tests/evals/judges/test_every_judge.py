"""What all judges have in common: each rubric kind, each mode, and never passing for Jev."""

import json
import sys
from pathlib import Path

import pytest

from jevsim.core.bundled import FIXTURES
from tests import fake_decisions
from tests.evals.judges.replies import first_option
from tests.project import case, read_json, run_args, statuses, write_project

MINE = """
def judge(state, questions):
    answers = {}
    for key, question in questions.items():
        if question["type"] == "noul":
            answers[key] = 0.2
        elif question["type"] == "score":
            answers[key] = {0: 0.8, 1: 0.2}
        else:
            answers[key] = dict(zip(question["criteria"], (0.8, 0.2)))
    return answers
"""
METRIC = {
    "id": "metric",
    "kind": "jev-eval",
    "params": {
        "evaluationParams": ["input", "output"],
        "includeReason": False,
        "questions": [
            {"type": "noul", "statement": "It answers."},
            {"type": "score", "question": "How clear?", "levels": ["muddy", "fair", "clear"]},
            {"type": "choice", "question": "Which tone?", "options": {"warm": 1, "cold": 0}},
        ],
    },
}
JUDGES = ["openai:m", "openai-stated:m", "anthropic:m", "python:every_mine:judge"]
JUDGES += fake_decisions.JUDGES


@pytest.fixture
def project(cli, llm, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "every_mine", raising=False)
    Path("every_mine.py").write_text(MINE)
    llm.respond = first_option
    example = FIXTURES / "example"
    lines = (example / "dataset.holdout.jsonl").read_text().splitlines()
    rubrics = json.loads((example / "rubrics.json").read_text())
    write_project([*map(json.loads, lines[::12]), case(0)], [*rubrics, METRIC])


@pytest.mark.parametrize("judge", JUDGES)
def test_a_judge_answers_every_kind_in_every_mode(cli, llm, project, judge, request):
    if judge in fake_decisions.JUDGES:
        llm = request.getfixturevalue("decisions")
    assert cli(*run_args("record", "--judge", judge, out="recorded.json")).code == 0
    recorded, sent = read_json("recorded.json"), len(llm.requests)
    checks = [check for one in recorded["cases"] for check in one["checks"]]
    answers = [answer for check in checks for answer in check.get("answers", {}).values()]
    assert {answer["type"] for answer in answers} == {"noul", "score", "choice"}
    assert {tuple(answer["probabilities"].values())[:2] for answer in answers} == {(0.8, 0.2)}
    if "typesafe" in judge:
        assert (recorded["provider"]["id"], recorded["settings"]["judge"]) == ("typesafe", judge)
    else:
        assert recorded["provider"]["id"] == judge.split(":")[0].removesuffix("-stated")
        assert "jev-" not in json.dumps(recorded["provider"])
    assert (recorded["cost"] is not None) == (judge in fake_decisions.JUDGES)

    assert cli(*run_args("replay", "--judge", judge)).code == 0
    assert read_json()["cases"] == recorded["cases"]
    assert cli(*run_args("simulated", "--judge", judge)).code == 0
    assert (read_json()["simulated"], read_json()["provider"]["id"]) == (True, "jevsim")
    assert len(llm.requests) == sent
    assert cli(*run_args("live", "--judge", judge, "--limit", 1)).code == 0
    assert statuses() == statuses("recorded.json")[: len(statuses())]
    assert cli(*run_args("replay")).code == 2
    assert cli("cassette", "verify", "tape.jsonl").code == 0
