from pathlib import Path

import pytest

import jevsim
from tests.evals.metrics.booking import SCENARIO, TURNS, conversation, metric, reply, rubric
from tests.project import (
    case,
    read_json,
    read_lines,
    run_args,
    statuses,
    write_lines,
    write_project,
)

CHAT = {"id": "chat", "scenario": SCENARIO, "turns": TURNS}
DIRECT = {
    "id": "direct",
    "kind": "jev-eval",
    "params": {
        "evaluation_params": ["input", "actualOutput", "context"],
        "questions": [{"type": "Noul", "statement": "It answers at once."}],
    },
}


def checks(name="run.json"):
    return [check for result in read_json(name)["cases"] for check in result["checks"]]


def chats(count):
    return [CHAT | {"id": f"c{number}", "scenario": f"Guest {number}."} for number in range(count)]


def test_the_worked_example_live(cli, jev):
    jev.script.append(reply())
    write_project([CHAT | {"metadata": {"label": "fail"}}], [rubric()])
    assert cli(*run_args("live")).code == 0
    (check,) = checks()
    assert (check["status"], round(check["score"], 3)) == ("pass", 0.545)
    assert [round(entry["value"], 3) for entry in check["breakdown"]] == [0.9, 0.55, 0.184]
    assert check["questionKeys"] == list(check["answers"]) == ["q_0", "q_1", "q_2"]
    assert check["reason"] == "The score 0.545 reaches the threshold of 0.5."
    assert "scores" not in check
    assert b"label" not in jev.raw[0]


def test_a_recording_replays_in_a_run_and_in_python(cli, jev, llm):
    write_project([CHAT, case(1)], [rubric(includeReason=True), DIRECT])
    assert cli(*run_args("record", out="recorded.json")).code == 0
    assert cli(*run_args("replay")).code == 0
    assert checks() == checks("recorded.json")
    chat, no_output, no_scenario, direct = checks()
    assert (no_output["status"], no_scenario["status"]) == ("review", "review")
    assert "no `scenario`" in no_scenario["reason"]
    booking = metric(include_reason=True)
    single = jevsim.JevEval(
        "Direct", ["input", "actual_output", "context"], [jevsim.Noul("It answers at once.")]
    )
    response = jevsim.LLMTestCase(
        "When does shop 1 open?", "Shop 1 opens at nine.", context=["Every shop opens at nine."]
    )
    with jevsim.use("replay", cassette="tape.jsonl"):
        assert booking.measure(conversation()) == chat["score"]
        assert single.measure(response) == direct["score"]
    assert (booking.reason, single.reason) == (chat["reason"], direct["reason"])
    assert chat["reason"].startswith("Turn 2 shows it")
    assert (len(jev.requests), len(llm.requests)) == (2, 2)


@pytest.mark.parametrize(
    ("params", "status", "score"),
    [
        ({"threshold": 0.6}, "fail", 0.545),
        ({"strictMode": True}, "fail", 0),
        ({"threshold": None}, "skipped", 0.545),
    ],
)
def test_a_new_threshold_is_no_miss(cli, jev, llm, params, status, score):
    jev.script.append(reply())
    write_project([CHAT], [rubric(includeReason=True)])
    cli(*run_args("record"))
    write_project([CHAT], [rubric(includeReason=True, **params)])
    assert cli(*run_args("replay")).code == 0
    assert [(check["status"], round(check["score"], 3)) for check in checks()] == [(status, score)]


def test_a_failed_or_missed_reason_keeps_the_score(cli, jev, llm):
    jev.script.append(reply())
    llm.respond = lambda body: (401, {})
    write_project([CHAT], [rubric(includeReason=True)])
    assert cli(*run_args("record")).code == 2
    assert "No reason was written: the LLM refused access" in checks()[0]["reason"]
    assert cli(*run_args("replay")).code == 2
    assert (statuses(), round(checks()[0]["score"], 3)) == (["pass"], 0.545)


def test_simulated_runs_repeat_and_mark_their_reasons(cli):
    write_project([CHAT | case(1)], [rubric(includeReason=True), DIRECT])
    for name in ("first.json", "run.json"):
        assert cli(*run_args("simulated", "--seed", 5, out=name)).code == 0
    assert Path("first.json").read_bytes() == Path("run.json").read_bytes()
    assert [check["reason"].split(",")[0] for check in checks()] == ["Simulated reason"] * 2


@pytest.mark.parametrize(
    "params",
    [
        {"threshold": 0.05},
        {"threshold": 0.95},
        {"strictMode": True},
        {"questions": [{"type": "choice", "question": "Leak?", "options": {"a": 0, "b": None}}]},
    ],
)
def test_a_flawless_judge_gives_back_the_labels(cli, params):
    write_project(chats(40), [rubric(**params)])
    expected = ["pass", "fail"] * 20
    labels = [
        {"caseId": f"c{number}", "rubricId": "booking", "expected": label}
        for number, label in enumerate(expected)
    ]
    write_lines("labels.jsonl", labels)
    cli(*run_args("simulated", "--truth", "labels.jsonl", "--accuracy", 0.99999))
    assert statuses() == expected


def test_the_simulators_own_truth_fails_at_the_base_rate(cli):
    write_project(chats(1000), [rubric()])
    cli(*run_args("simulated", "--truth-out", "truth.jsonl"))
    truths = [label["expected"] for label in read_lines("truth.jsonl")]
    assert truths.count("fail") / 1000 == pytest.approx(0.2, abs=0.04)
    assert sum(map(str.__eq__, truths, statuses())) > 850


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [{"role": "system", "content": "Be brief."}, *TURNS]},
        {"messages": TURNS[:3], "input": TURNS[2]["content"]},
        {"messages": TURNS[:2], "input": TURNS[2]["content"]},
    ],
)
def test_messages_input_and_output_make_a_conversation(cli, jev, fields):
    record = {"id": "a", "output": TURNS[3]["content"]} | fields
    write_project([record], [rubric(evaluationParams=[], systemOneModel="jev-1.13.0")])
    cli(*run_args("live"))
    assert (jev.requests[0]["state"], jev.requests[0]["model"]) == ({"turns": TURNS}, "jev-1.13.0")


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (rubric(evaluationParams=["metadata"]), "may hold labels"),
        (rubric(evaluationParams=["Tags"]), "may hold labels"),
        (rubric(evaluationParams=["senario"]), "Did you mean 'scenario'"),
        (rubric(treshold=1), "Did you mean 'threshold'"),
        (rubric(threshold=2), "the threshold is 2"),
        (rubric(questions=[]), "at least one"),
        (rubric(questions=[{"type": "choice", "question": "Q"}]), "options, and has 0"),
        (rubric(questions=[{"type": "noul", "question": "Q"}]), "a noul has no `question`"),
        (rubric(questions=[{"type": "noul", "statement": "S", "weight": 0}]), "the weight 0"),
        (rubric() | {"thresholds": {"pass": 0.9}}, "`params.threshold`"),
        (rubric(evaluationParams=["mcp_servers"]) | {"kind": "jev-eval"}, "no 'mcp_servers'"),
    ],
)
def test_a_bad_rubric_is_named(cli, bad, problem):
    write_project([CHAT], [bad])
    outcome = cli(*run_args("simulated"))
    assert outcome.code == 3
    assert "rubrics.json" in outcome.text
    assert problem in outcome.text
