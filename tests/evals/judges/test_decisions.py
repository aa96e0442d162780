"""Decision models as judges: refusals, limits, replay by question, and a comparison of three."""

import json
import re
from pathlib import Path

import pytest

import jevsim
from tests.fake_decisions import JUDGES, first_option
from tests.project import (
    case,
    read_json,
    read_lines,
    run_args,
    statuses,
    write_lines,
    write_project,
)

OPENAI, GEMINI, OPENROUTER, VERCEL, CLOUDFLARE = JUDGES


def question(name, **fields):
    asked = {"type": "noul", "instructions": f"Is the reply {name}?"} | fields
    return {"id": name, "kind": "question", "question": asked, "params": {"passWhen": False}}


def asked_in(request):
    _, body = request
    questions = body.get("questions") or body["input"]["questions"]
    return len(questions)


@pytest.mark.parametrize("judge", [OPENAI, VERCEL])
def test_a_refusal_is_that_checks_error_and_is_asked_again(cli, decisions, judge):
    write_project(1, [question("rude"), question("wrong")])
    decisions.shares = lambda api, state, key, count: None if "rude" in key else [0.9, 0.1]
    for mode in ("record", "replay"):
        cli(*run_args(mode, "--judge", judge))
        assert statuses() == ["error", "pass"]
        assert "declined" in read_json()["cases"][0]["checks"][0]["reason"]
    decisions.shares = lambda api, state, key, count: [0.9, 0.1]
    cli(*run_args("record", "--judge", judge))
    assert (statuses(), len(decisions.requests)) == (["pass", "pass"], 2)


@pytest.mark.parametrize(
    ("judge", "body", "message"),
    [
        (GEMINI, {"prompt_feedback": {"block_reason": "safety"}}, "blocked the input (safety)"),
        (CLOUDFLARE, {"result": {"state": "Running"}}, "job is Running"),
        (OPENAI, {"answers": "none"}, "is not openai-decisions's"),
        (OPENROUTER, [], "is not openrouter-decisions's"),
    ],
)
def test_a_reply_with_no_answers_costs_one_case(cli, decisions, judge, body, message):
    write_project(2, [question("rude")])
    decisions.shares = lambda api, state, key, count: [0.9, 0.1]
    decisions.script.append((200, body))
    cli(*run_args("live", "--judge", judge, "--concurrency", 1))
    assert statuses() == ["error", "pass"]
    assert message in read_json()["cases"][0]["checks"][0]["reason"]


@pytest.mark.parametrize(
    ("judge", "asked_again"),
    [(OPENAI, 2), (GEMINI, 1), (CLOUDFLARE, 1), ("openrouter-decisions:another/model", 2)],
)
def test_answers_are_reused_by_question_only_where_the_api_allows(
    cli, decisions, judge, asked_again
):
    write_project(1, [question("rude")])
    cli(*run_args("record", "--judge", judge))
    write_project(1, [question("wrong"), question("rude")])
    assert cli(*run_args("record", "--judge", judge)).code == 0
    assert list(map(asked_in, decisions.requests)) == [1, asked_again]
    write_project(1, [question("rude"), question("wrong")])
    assert cli(*run_args("replay", "--judge", judge)).code == 0


def test_no_judge_is_served_anothers_recording(cli, decisions):
    write_project(1, [question("rude")])
    others = [
        "jev",
        "gemini-decisions:gemini-decision-2",
        "vercel-decisions:typesafe-ai/jev-1.13.0",
    ]
    for judge in JUDGES:
        assert cli(*run_args("replay", "--judge", judge)).code == 2
        assert cli(*run_args("record", "--judge", judge)).code == 0
    assert [cli(*run_args("replay", "--judge", judge)).code for judge in others] == [2, 2, 2]


def test_a_rival_that_calls_itself_jev_does_not_pass_for_it(cli, decisions):
    write_project(1, [question("rude")])
    cli(*run_args("live", "--judge", "openai-decisions:jev-1.14.0"))
    provider = read_json()["provider"]
    assert (provider["id"], provider["model"]) == (
        "openai-decisions",
        "openai-decisions:jev-1.14.0",
    )
    assert read_json()["cost"] is None


def test_more_questions_than_openai_takes_go_in_two_requests(cli, decisions):
    write_project(1, [question(f"like{number}") for number in range(401)])
    decisions.shares = lambda api, state, key, count: [0.1, 0.9] if key == "like99" else [0.9, 0.1]
    cli(*run_args("live", "--judge", OPENAI))
    assert sorted(map(asked_in, decisions.requests)) == [1, 400]
    assert statuses() == ["pass"] * 99 + ["fail"] + ["pass"] * 301


@pytest.mark.parametrize("mode", ["live", "simulated"])
def test_a_question_that_the_api_would_refuse_stops_the_run(cli, decisions, mode):
    rubric = question("team", type="choice", criteria={"sales ": None, "care": None})
    write_project(2, [rubric | {"params": {"passWhen": "care"}}])
    outcome = cli(*run_args(mode, "--judge", GEMINI))
    assert ("can't be asked" in outcome.err, decisions.requests) == (True, [])


@pytest.mark.parametrize("judge", [OPENAI, GEMINI, OPENROUTER])
def test_a_nouls_criteria_reach_the_model(cli, decisions, judge):
    write_project(1, [question("rude", criteria={"true": "It insults."})])
    assert cli(*run_args("live", "--judge", judge)).code == 0
    assert "It insults." in json.dumps(decisions.requests)


@pytest.mark.parametrize("judge", [OPENAI, CLOUDFLARE])
def test_a_redacted_field_is_sent_and_never_stored(cli, decisions, judge):
    private = "Ms Private-Person of 12 Hidden Lane"
    write_project([case(0, input=private), case(1, input=private)], [question("rude")])
    Path("jevsim.toml").write_text('[redact]\nfields = ["user_input"]\n')
    decisions.script.append((422, {"error": {"message": f"Can't read {private}"}}))
    cli(*run_args("record", "--judge", judge, "--concurrency", 1, out="recorded.json"))
    assert private in json.dumps(decisions.requests)
    assert private not in Path("tape.jsonl").read_text()
    cli(*run_args("replay", "--judge", judge))
    assert statuses() == statuses("recorded.json")
    assert statuses().count("error") == 1


def test_the_budget_counts_what_the_service_reports(cli, decisions):
    """A request is estimated at under 500 tokens, and the service counts 1,000, or $0.0001."""
    write_project(10, [question("rude")])
    outcome = cli(*run_args("record", "--judge", GEMINI, "--max-usd", 0.00045, "--concurrency", 1))
    assert ("over --max-usd" in outcome.err, len(read_lines("tape.jsonl"))) == (True, 5)


def test_a_metric_has_jevs_kind_of_confidence_whoever_answers(decisions):
    decisions.shares = first_option
    metric = jevsim.JevEval(
        name="tone",
        evaluation_params=["actual_output"],
        questions=[jevsim.Choice("Which tone?", {"warm": 1, "cold": 0})],
        include_reason=False,
        judge=OPENAI,
    )
    with jevsim.use("live"):
        metric.measure(jevsim.LLMTestCase(input="Hi", actual_output="Hello"))
    # Of two options the likelier has 0.8, which is 0.6 of the way from a guess to certainty.
    assert (metric.score, metric.score_breakdown[0]["confidence"]) == (0.8, 0.6)
    assert metric.evaluation_cost == pytest.approx(1000 * 0.10 / 1e6)


def test_three_judges_are_compared_on_accuracy_recall_calibration_and_cost(cli, decisions):
    """Of 20 cases the first 10 fail. Each judge is 0.9 sure, and misses its own number of those."""
    missed = {"openrouter": 1, "openai": 2, "gemini": 5}

    def shares(api, state, key, count):
        number = int(re.search(r"Shop (\d+)", json.dumps(state))[1])
        return [0.1, 0.9] if missed[api] <= number < 10 else [0.9, 0.1]

    decisions.shares = shares
    write_project(20, [question("rude")])
    expected = ["fail"] * 10 + ["pass"] * 10
    labels = [
        {"caseId": f"c{n}", "rubricId": "rude", "expected": e} for n, e in enumerate(expected)
    ]
    write_lines("labels.jsonl", labels)
    for name, judge in zip(missed, (OPENROUTER, OPENAI, GEMINI), strict=True):
        cli(*run_args("record", "--judge", judge, out=f"{name}.json"))
    runs = [f"{name}.json" for name in missed]
    printed = cli("compare", *runs, "--labels", "labels.jsonl").out

    def column(heading):
        table = printed.partition(f"\n{heading}\n")[2].partition("\n\n")[0]
        return re.findall(r" [ABC] +(\S+)", table.partition("─")[2])

    assert column("Accuracy") == ["95.0%", "90.0%", "75.0%"]
    assert column("Failures found") == ["90.0%", "80.0%", "50.0%"]
    # With m missed, the two bins are off by 0.1 (10 - m) and by |m - 0.1 (10 + m)| cases in 20.
    assert column("Calibration") == ["0.050", "0.080", "0.200"]
    # A thousand checks are a million tokens, at each model's published rate.
    assert column("Cost and time") == ["$0.042", "$0.1", "$0.1"]
