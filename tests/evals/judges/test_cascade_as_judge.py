"""A run whose judge is a cascade does what `jevsim cascade` worked out."""

from pathlib import Path

import pytest

import jevsim
from jevsim.core.errors import InputError
from tests.evals.judges.replies import first_option
from tests.project import POLITE, SUPPORT, read_json, run_args, write_lines, write_project

CASCADE = ("--judge", "cascade:mix.json")


@pytest.fixture
def mix(cli, llm):
    """The first judge's answers are made up at random, and the second passes everything."""
    llm.respond = lambda body: first_option(body) if "messages" in body else None
    write_project(30, [SUPPORT, POLITE])
    labels = [
        {"caseId": f"c{n}", "rubricId": rubric, "expected": "fail" if n % 3 else "pass"}
        for n in range(30)
        for rubric in ("support", "polite")
    ]
    write_lines("labels.jsonl", labels)
    assert cli(*run_args("record", "--price", "1,0", out="a.json")).code == 0
    assert (
        cli(*run_args("record", "--judge", "openai:m", "--price", "10,0", out="b.json")).code == 0
    )

    def make(first="a.json"):
        chosen = ("--labels", "labels.jsonl", "--threshold", 0.8, "-o", "mix.json")
        assert cli("cascade", first, "b.json", *chosen).code == 0
        return next(m for m in read_json("mix.json")["curve"] if m["threshold"] == 0.8)

    llm.requests.clear()
    return make


def checks(name="run.json"):
    return [check for case in read_json(name)["cases"] for check in case["checks"]]


def test_it_replays_from_the_two_recordings_with_the_verdicts_and_cost_of_the_curve(cli, llm, mix):
    point = mix()
    result = cli(*run_args("replay", *CASCADE))
    assert (result.code, llm.requests) == (0, [])
    unsure = [max(check["scores"].values()) < 0.8 - 1e-9 for check in checks("a.json")]
    assert 0 < sum(unsure) == round(60 * point["escalated"]) < 60
    for ours, first, second, went in zip(
        checks(), checks("a.json"), checks("b.json"), unsure, strict=True
    ):
        assert ours["scores"] == (second if went else first)["scores"]
        assert ours.get("escalated", False) == went
    assert read_json()["cost"]["estimatedUsd"] == pytest.approx(0.06 * point["usdPerThousand"])
    assert read_json()["provider"]["id"] == "cascade"
    assert f"{sum(unsure)} checks went on to the second judge" in result.text


def test_live_only_the_unsure_checks_reach_the_second_judge(cli, llm, mix):
    mix()
    assert "second judge gets 60 more" in cli(*run_args("live", *CASCADE, "--dry-run")).text
    assert "if every check escalates" in cli(*run_args("live", *CASCADE, "--max-usd", 0.02)).text
    assert cli(*run_args("live", *CASCADE)).code == 0
    escalated = sum(check.get("escalated", False) for check in checks())
    assert 0 < sum("messages" in body for body in llm.requests) == escalated < 60


def test_a_second_judge_that_fails_is_an_error_and_not_the_firsts_verdict(cli, llm, mix):
    mix()
    llm.respond = lambda body: (400, {"error": "Too long."}) if "messages" in body else None
    assert cli(*run_args("live", *CASCADE)).code == 2
    assert {check["status"] for check in checks() if check.get("escalated")} == {"error"}


def test_a_recalibrated_first_judge_stays_so_and_the_run_can_be_published(cli, mix):
    cli(
        "recalibrate",
        "a.json",
        "--tuned-on",
        "a.json",
        "--tuned-labels",
        "labels.jsonl",
        "-o",
        "c.json",
    )
    point = mix("c.json")
    assert cli(*run_args("replay", *CASCADE)).code == 0
    assert read_json()["settings"]["escalated"] == round(60 * point["escalated"])
    Path("mix.json").unlink()
    files = ("--dataset", "cases.jsonl", "--rubrics", "rubrics.json", "--cassette", "tape.jsonl")
    for run in ("run", "c"):
        assert (
            cli("publish", f"{run}.json", "--labels", "labels.jsonl", *files, "-o", run).code == 0
        )
        assert cli("reproduce", run).code == 0


def test_from_python_and_where_it_cannot_serve(cli, mix):
    first = jevsim.Run.load("a.json")
    chosen = first.cascade("b.json", "labels.jsonl", threshold=0.8)
    files = "cases.jsonl", "rubrics.json"
    run = jevsim.run(*files, mode="replay", cassette="tape.jsonl", judge=chosen)
    assert run.model == "fake-judge-1, made-up-llm"
    with pytest.warns(UserWarning, match="nothing escalated"):
        jevsim.run(*files, mode="simulated", judge=chosen)
    with pytest.raises(InputError, match="has no threshold"):
        jevsim.run(*files, mode="simulated", judge=first.cascade(first, "labels.jsonl"))
