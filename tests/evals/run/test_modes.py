"""`jevsim run` in its four modes, with the real SDK against a server on loopback."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import (
    FILES,
    POLITE,
    SUPPORT,
    case,
    choice,
    read_json,
    read_lines,
    reply,
    run_args,
    statuses,
    write_lines,
    write_project,
)

GOOD = reply(support=choice(supported=0.9, contradicted=0.05, not_covered=0.05))


def test_a_mode_is_never_guessed(cli, jev):
    write_project(1)
    outcome = cli("run", *FILES)
    assert (outcome.code, jev.requests) == (3, [])
    assert "--mode" in outcome.err


def test_the_example_is_never_sent_to_the_service(cli, jev):
    assert (cli("run", "--mode", "live").code, jev.requests) == (3, [])


def test_live_asks_all_of_a_cases_rubrics_at_once_and_stores_nothing(cli, jev):
    write_project(12, [SUPPORT, POLITE])
    jev.delay = 0.05
    assert cli(*run_args("live", "--concurrency", 3)).code == 0
    assert [list(body["questions"]) for body in jev.requests] == [["support", "polite"]] * 12
    assert 1 < jev.most_busy <= 3
    assert sorted(path.name for path in Path().iterdir()) == [
        "cases.jsonl",
        "rubrics.json",
        "run.json",
    ]
    summary = read_json()["summary"]
    assert summary["usage"]["inputTokens"] == sum(len(raw) // 4 for raw in jev.raw)
    assert summary["latencyMs"]["count"] == 12
    assert summary["latencyMs"]["p50"] >= 50


def test_replay_gives_what_was_recorded_with_no_key_or_server(cli, jev, monkeypatch):
    # Equal cases get different answers, which must come back to the same cases.
    write_project([case(n % 3, id=f"c{n}") for n in range(12)])
    assert cli(*run_args("record", "--concurrency", 8, out="recorded.json")).code == 0
    jev.stop()
    monkeypatch.delenv("TYPESAFE_API_KEY")
    outcome = cli(*run_args("replay"))
    recorded, replayed = read_json("recorded.json"), read_json()
    assert (outcome.code, len(jev.requests)) == (0, 12)
    assert "as recorded" in outcome.out
    assert len({json.dumps(c["checks"][0]["answers"]) for c in recorded["cases"]}) == 12
    assert replayed == recorded | {"mode": "replay", "runId": replayed["runId"]}
    assert replayed["createdAt"] == max(line["recordedAt"] for line in read_lines("tape.jsonl"))
    assert replayed["provider"]["model"] == jev.model


@pytest.mark.parametrize("mode", ["replay", "simulated"])
def test_offline_runs_repeat_byte_for_byte_in_another_process_and_folder(cli, jev, tmp_path, mode):
    write_project(20, [SUPPORT, POLITE])
    cli(*run_args("record"))
    cli(*run_args(mode, "--concurrency", 1))
    args = [str(tmp_path / a) if "." in a else a for a in run_args(mode, out="again.json")]
    script = "import sys; from jevsim.cli import invoke; invoke(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, *args, "--concurrency", "9"]
    modules = subprocess.check_output(command, cwd=tmp_path.parent, text=True).split()
    assert Path("again.json").read_bytes() == Path("run.json").read_bytes()
    assert not {"typesafe_sdk", "httpx2", "openai", "scipy"} & set(modules)


def test_misses_are_listed_and_explained_and_never_go_live(cli, jev):
    write_project(3)
    cli(*run_args("record"))
    write_project([case(0), case(1, output="Shop 1 opens at ten."), case(2)])
    outcome = cli(*run_args("replay"))
    assert (outcome.code, len(jev.requests)) == (2, 3)
    assert [status == "error" for status in statuses()] == [False, True, False]
    for part in ("with a miss: c1", "$.state.assistant_response", "nine", "ten", "--mode record"):
        assert part in outcome.err
    assert (cli(*run_args("record")).code, len(jev.requests)) == (0, 4)


def test_an_edited_threshold_replays_and_an_edited_criterion_misses(cli, jev):
    write_project(1)
    jev.script.append(GOOD)
    cli(*run_args("record"))
    write_project(1, [SUPPORT | {"thresholds": {"pass": 0.95}, "severity": "minor"}])
    assert (cli(*run_args("replay")).code, statuses()) == (0, ["review"])
    write_project(1, [SUPPORT | {"criterion": "Claims match the source."}])
    assert cli(*run_args("replay")).code == 2


@pytest.mark.parametrize("mode", ["live", "record"])
def test_no_label_or_metadata_reaches_a_request(cli, jev, mode):
    hidden = {
        "metadata": {"note": "canary"},
        "expected": {"support": {"status": "fail", "note": "canary"}},
        "verdict": "canary",
    }
    write_project([case(0, id="canary") | hidden])
    write_lines("labels.jsonl", [{"caseId": "canary", "rubricId": "support", "expected": "fail"}])
    assert cli(*run_args(mode, "--truth", "labels.jsonl", "--labels", "labels.jsonl")).code == 0
    write_project([case(0)])
    cli(*run_args("live"))
    assert jev.raw[0] == jev.raw[1]
    assert b"canary" not in jev.raw[0]


@pytest.mark.parametrize("status", [401, 402, 403])
def test_a_refused_key_stops_the_run_with_one_message(cli, jev, status):
    write_project(50)
    jev.respond = lambda body: (status, {"detail": f"Bad key {jev.key}"})
    outcome = cli(*run_args("record"))
    assert (outcome.code, len(outcome.err.splitlines())) == (3, 1)
    assert len(jev.requests) <= 4
    assert jev.key not in outcome.text
    assert (read_lines("tape.jsonl"), Path("run.json").exists()) == ([], False)


def test_a_missing_key_is_named(cli, jev, monkeypatch):
    write_project(1)
    monkeypatch.delenv("TYPESAFE_API_KEY")
    outcome = cli(*run_args("live"))
    assert outcome.code == 3
    assert "TYPESAFE_API_KEY" in outcome.err


def test_only_the_answer_after_the_retries_is_stored(cli, jev):
    write_project(1)
    jev.script.extend([(429, {}, {"retry-after-ms": "1"})] * 2)
    assert cli(*run_args("record")).code == 0
    assert [(x["response"]["status"], x["attempts"]) for x in read_lines("tape.jsonl")] == [
        (200, 3)
    ]


@pytest.mark.parametrize(
    "bad",
    [
        (400, {"detail": {"error_type": "max_tokens_exceeded"}}),
        (200, b"<html>a proxy's page</html>"),
        (
            200,
            b'{"model":"m","answers":{"support":{"type":"choice","probabilities":{"supported":NaN}}}}',
        ),
        reply(),
        reply(support=choice(supported=1.2)),
        reply(support=choice(yes=1.0)),
    ],
)
def test_a_bad_reply_is_one_cases_error_and_is_asked_again(cli, jev, bad):
    write_project(3)
    jev.respond = lambda body: bad if "Shop 1" in str(body) else GOOD
    for mode in ("record", "record", "replay"):
        outcome = cli(*run_args(mode))
        assert (outcome.code, statuses()) == (2, ["pass", "error", "pass"])
        assert read_json()["cases"][1]["error"] in outcome.text
    assert (len(jev.requests), len(read_lines("tape.jsonl"))) == (4, 3)
    jev.respond = lambda body: GOOD
    for mode in ("record", "replay"):
        assert (cli(*run_args(mode)).code, statuses()) == (0, ["pass"] * 3)


def test_a_bad_answer_spoils_only_its_own_check(cli, jev):
    write_project(1, [SUPPORT, POLITE])
    jev.script.append(GOOD)
    assert (cli(*run_args("live")).code, statuses()) == (2, ["pass", "error"])


def test_a_time_out_is_the_cases_error(cli, jev):
    write_project(1)
    Path("jevsim.toml").write_text("timeoutMs = 30\nmaxAttempts = 1")
    jev.delay = 0.5
    assert cli(*run_args("live")).code == 2
    assert "timed out" in read_json()["cases"][0]["error"]


def test_a_service_that_is_down_is_not_tried_for_every_case(cli, jev):
    write_project(40)
    Path("jevsim.toml").write_text("maxAttempts = 1")
    jev.stop()
    assert (cli(*run_args("live")).code, statuses()) == (2, ["error"] * 40)
    assert "not sent" in read_json()["cases"][-1]["error"]


def test_no_secret_is_written_and_redacted_fields_stay_distinct(cli, jev, monkeypatch):
    monkeypatch.setenv("CRM_PASSWORD", "hunter-2000")
    states = [{"email": f"{name}@example.com", "log": f"{jev.key} hunter-2000"} for name in "ab"]
    write_project(
        [{"id": f"c{n}", "state": s} for n, s in enumerate([*states, {"email": "c@example.com"}])],
        [POLITE],
    )
    Path("jevsim.toml").write_text(
        '[redact]\nfields = ["email"]\nsecretVariables = ["CRM_PASSWORD"]'
    )
    jev.respond = lambda body: (
        "log" not in body["state"] and (400, {"detail": f"echo {jev.key} c@example.com"})
    )
    printed = cli(*run_args("record")).text
    written = printed + Path("tape.jsonl").read_text() + Path("run.json").read_text()
    for secret in (jev.key, "hunter-2000", "example.com", "made-up-cookie"):
        assert secret not in written
    assert len({line["key"] for line in read_lines("tape.jsonl")}) == 3
    assert "miss" not in cli(*run_args("replay")).err
    monkeypatch.delenv("CRM_PASSWORD")
    assert (cli(*run_args("record")).code, len(jev.requests)) == (3, 3)


@pytest.mark.parametrize("mode", ["live", "simulated"])
def test_a_request_over_the_limit_is_refused_unsent(cli, jev, monkeypatch, mode):
    monkeypatch.setattr("jevsim.evals.judges.jev.MAX_BODY_BYTES", 2000)
    write_project([case(0, output="x" * 2000)])
    assert (cli(*run_args(mode)).code, statuses(), jev.requests) == (2, ["error"], [])
    assert "32 MiB" in read_json()["cases"][0]["error"]


def test_repeats_are_recorded_apart_and_more_of_them_are_misses(cli, jev):
    write_project(2)
    cli(*run_args("record", "--repeats", 3, out="recorded.json"))
    assert cli(*run_args("replay", "--repeats", 3)).code == 0
    cases = read_json()["cases"]
    assert cases == read_json("recorded.json")["cases"]
    assert [(c["caseId"], c.get("repeat", 0)) for c in cases] == [
        (f"c{n}", r) for n in range(2) for r in range(3)
    ]
    assert len({json.dumps(c["checks"][0]["answers"]) for c in cases}) == 6
    outcome = cli(*run_args("replay", "--repeats", 4))
    assert (outcome.code, statuses().count("error")) == (2, 2)
    assert "recorded 3 times" in outcome.err


def test_one_simulated_miss_marks_the_whole_run(cli, jev):
    write_project(3)
    cli(*run_args("record", "--limit", 2))
    outcome = cli(*run_args("replay", "--simulate-misses"))
    run = read_json()
    assert [c["request"]["simulated"] for c in run["cases"]] == [False, False, True]
    assert (outcome.code, run["simulated"], run["summary"]["usage"]) == (0, True, None)
    assert "SIMULATED" in outcome.out


def test_a_dry_run_counts_and_estimates_and_sends_nothing(cli, jev):
    write_project(5)
    cli(*run_args("record", "--limit", 2, out="first.json"))
    outcome = cli(*run_args("record", "--dry-run"))
    assert (outcome.code, len(jev.requests), Path("run.json").exists()) == (0, 2, False)
    tokens = 3 * round(270 + len(jev.raw[0]) / 4.5)
    for part in ("Recorded: 2", "Would go live: 3", "an estimate", f"{tokens:,} input tokens"):
        assert part in outcome.text


def test_max_usd_refuses_to_start_and_counts_only_what_is_not_recorded(cli, jev):
    write_project(5)
    outcome = cli(*run_args("record", "--max-usd", 0.00001))
    assert (outcome.code, jev.requests) == (3, [])
    assert "estimated" in outcome.err
    assert cli(*run_args("record", "--max-usd", 0.01)).code == 0
    assert cli(*run_args("record", "--max-usd", 0)).code == 0


def test_a_bad_last_line_costs_nothing(cli, jev):
    write_project([*map(case, range(2500)), {"id": "empty"}])
    outcome = cli(*run_args("record"))
    assert (outcome.code, jev.requests) == (3, [])
    assert "cases.jsonl, line 2501" in outcome.err


def test_cost_is_at_jevs_price_only_where_jev_answered(cli, jev):
    write_project(2)
    jev.respond = lambda body: GOOD
    cli(*run_args("live"))
    assert (read_json()["cost"], read_json()["provider"]["id"]) == (None, "system-one")
    jev.respond = lambda body: (200, GOOD[1] | {"model": "jev-1.14.0"})
    cli(*run_args("live"))
    assert read_json()["cost"]["estimatedUsd"] == pytest.approx(200 * 0.042 / 1e6)
    assert read_json()["provider"]["id"] == "typesafe"


@pytest.mark.parametrize("name", ["cases.jsonl", "tape.jsonl", "rubrics.json"])
def test_a_run_never_replaces_its_input(cli, jev, name):
    write_project(1)
    cli(*run_args("record"))
    before = Path(name).read_bytes()
    assert cli(*run_args("replay", out=name)).code == 3
    assert Path(name).read_bytes() == before


EXPLAINED = {
    "id": "helps",
    "kind": "jev-eval",
    "params": {"evaluationParams": ["input"], "questions": [{"type": "noul", "statement": "Ok."}]},
}


def test_no_llm_is_paid_to_explain_a_simulated_answer(cli, jev, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{jev.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", jev.key)
    write_project(1, [EXPLAINED])
    jev.model = "jevsim-simulated"
    assert (cli(*run_args("record")).code, len(jev.requests)) == (0, 1)
    assert read_json()["cases"][0]["checks"][0]["reason"].startswith("Simulated")


def test_a_simulated_reason_for_a_recorded_answer_marks_the_run(cli, jev):
    write_project(1, [EXPLAINED | {"params": EXPLAINED["params"] | {"includeReason": False}}])
    cli(*run_args("record"))
    write_project(1, [EXPLAINED])
    assert (cli(*run_args("replay")).code, read_json()["simulated"]) == (2, False)
    assert (cli(*run_args("replay", "--simulate-misses")).code, read_json()["simulated"]) == (
        0,
        True,
    )
