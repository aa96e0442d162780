"""`jevsim run --app`, against a loopback server that answers each repeat differently."""

import asyncio
import itertools
import json
import os
import socket
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

import jevsim
from jevsim.record.backends.order import timeline
from tests.paths import FROZEN

pytestmark = pytest.mark.filterwarnings("ignore:jevsim. the simulator does not read prompts")

RUBRICS = [
    {
        "id": "polite",
        "kind": "custom",
        "criterion": "The reply is polite.",
        "outcomes": {"acceptable": "It is polite.", "unacceptable": "It is rude."},
    }
]
CASES = [{"id": f"c{n}", "input": f"Question {n}?"} for n in range(4)]
ALIKE = [{"id": f"c{n}", "input": "The same question?"} for n in range(4)]
APP = ("--app", "python:tests.evals.run.test_application:answer")


def request_for(prompt):
    return {
        "url": os.environ.get("TYPESAFE_BASE_URL", "http://127.0.0.1:9") + "/v1/chat/completions",
        "headers": {"authorization": f"Bearer {os.environ.get('TYPESAFE_API_KEY')}"},
        "json": {"model": "m", "messages": [{"role": "user", "content": prompt}]},
    }


def ask(prompt):
    reply = httpx.post(**request_for(prompt), verify=False)
    return reply.json()["choices"][0]["message"]["content"]


async def ask_async(prompt):
    async with httpx.AsyncClient(verify=False) as client:
        reply = await client.post(**request_for(prompt))
    return reply.json()["choices"][0]["message"]["content"]


def answer(case):
    return ask(case["input"])


async def answer_async(case):
    drafts = asyncio.as_completed([ask_async(case["input"]) for _ in range(2)])
    return " ".join([await draft for draft in drafts])


def answer_in_threads(case):
    with ThreadPoolExecutor(2) as pool:
        return " ".join(pool.map(ask, [case["input"]] * 2))


@pytest.fixture
def llm(jev, cli):
    """The server, whose every chat reply is new, and a project in the working folder."""
    numbers = itertools.count()

    def respond(body):
        if "messages" in body:
            message = {"role": "assistant", "content": f"Reply {next(numbers)}."}
            return 200, {"model": "m", "choices": [{"index": 0, "message": message}]}
        return None

    jev.respond = respond
    write_project()
    return jev


def write_project(extra=""):
    Path("cases.json").write_text(json.dumps(CASES))
    Path("rubrics.json").write_text(json.dumps(RUBRICS))
    files = 'dataset = "cases.json"\nrubrics = "rubrics.json"\ncassette = "c.jsonl"\n'
    Path("jevsim.toml").write_text(files + extra)


def run(app, mode="simulated", cases=CASES, **options):
    if mode in ("record", "replay"):
        options["cassette"] = "c.jsonl"
    return jevsim.run(cases, RUBRICS, app=app, mode=mode, **options)


def outputs(result):
    return {case.case_id: case.case.output for case in result.cases}


def questions(server):
    return sum("questions" in body for body in server.requests)


@pytest.mark.parametrize("app", [answer, answer_async, answer_in_threads])
def test_each_case_replays_its_own_answers_in_any_order(app, llm, monkeypatch):
    # A wait for another case's events would now outlast the check below.
    monkeypatch.setattr(timeline, "GRACE_S", 20)
    llm.delay = 0.03
    recorded = outputs(run(app, "record", ALIKE))
    assert len(set(recorded.values())) == 4
    assert llm.most_busy > 1
    llm.requests.clear()
    start = time.monotonic()
    assert outputs(run(app, "replay", ALIKE[::-1], concurrency=1)) == recorded
    assert outputs(run(app, "replay", ALIKE[2:], limit=1)) == {"c2": recorded["c2"]}
    assert time.monotonic() - start < 20
    assert llm.requests == []


def test_a_new_case_does_not_take_the_recording_of_an_equal_one(llm):
    first = outputs(run(answer, "record", ALIKE[2:]))
    both = outputs(run(answer, "record", ALIKE))
    assert len(set(both.values())) == 4
    assert both.items() > first.items()
    assert outputs(run(answer, "replay", ALIKE[::-1])) == both


def test_setting_up_replays_in_whichever_case_comes_first(llm):
    def make_app():
        index = []

        def app(case):
            index[:] = index or [ask("Set up.")]
            return index[0] + answer(case)

        return app

    recorded = outputs(run(make_app(), "record", concurrency=1))
    assert outputs(run(make_app(), "replay", CASES[::-1])) == recorded


def test_outputs_that_did_not_change_cost_no_question(llm):
    run(answer, "record")
    run(lambda case: answer(case) + "!" * (case["id"] == "c1"), "record")
    assert questions(llm) == 5
    assert len(llm.requests) == 9


def test_nor_do_they_within_one_block(llm):
    def versions(mode):
        with jevsim.use(mode, cassette="block.jsonl"):
            a = run(lambda case: "Hello.", None)
            b = run(lambda case: answer(case) if case["id"] == "c1" else "Hello.", None)
        return a.rows(), b.rows(), outputs(b)

    assert versions("record") == versions("replay")
    assert questions(llm) == 5


def test_an_exception_is_an_error_of_its_case_alone(cli):
    async def app(case):
        if case["id"] == "c1":
            raise ValueError("no stock")
        if case["id"] == "c2":
            sys.exit(1)
        return "Hello."

    with pytest.raises(
        jevsim.IncompleteRunError, match=r"ValueError at test_app.*no stock"
    ) as info:
        run(app)
    statuses = [row["status"] == "error" for row in info.value.run.rows()]
    assert statuses == [False, True, True, False]


def test_a_miss_that_the_application_catches_is_still_one(llm):
    def app(case):
        try:
            return answer(case)
        except Exception:
            return "Sorry."

    run(app, "record", CASES[:3])
    run(lambda case: "Sorry.", "record")
    with pytest.raises(jevsim.MissError, match="Question 3"):
        run(app, "replay", allow_errors=True)


def test_so_is_a_blocked_host(cli):
    def app(case):
        try:
            socket.create_connection(("shop.invalid", 80))
        except Exception:
            return "Sorry."

    with pytest.raises(jevsim.IncompleteRunError, match=r"blocked .* shop\.invalid") as info:
        run(app, allow_errors=True)
    assert info.value.run.counts["error"] == 4


def test_simulated_outputs_mark_a_run_whose_judge_was_recorded(llm):
    run(lambda case: "Hello.", "record")
    result = run(lambda case: answer(case) and "Hello.", "replay", simulate_misses=True)
    assert result.simulated
    assert "outputs come from simulated replies" in result.report()


def test_the_application_sees_no_label_and_no_earlier_output(cli):
    given = {"id": "a", "input": "Hi", "context": ["Facts."], "tier": "gold"}
    hidden = {
        "output": "Old.",
        "toolEvents": [{"name": "old", "status": "success"}],
        "expected": {"polite": "pass"},
        "expected_output": "Hello.",
        "Human label": "pass",
        "ground_truth": "Hello.",
    }
    seen = []
    result = run(lambda case: seen.append(case) or "New.", cases=[given | hidden])
    assert seen == [{"id": "a", "input": "Hi", "context": ["Facts."], "metadata": {"tier": "gold"}}]
    kept = result.cases[0].case
    assert (kept.output, kept.tool_events, kept.expected_output) == ("New.", None, "Hello.")


@dataclass
class Answer:
    output: str
    context: list


async def stream(case):
    for word in ("Hel", "lo."):
        yield word


@pytest.mark.parametrize(
    ("app", "output", "context"),
    [
        (lambda case: case | {"output": "Hello."}, "Hello.", None),
        (lambda case: {"actual_output": "Hello.", "context": "Facts."}, "Hello.", ["Facts."]),
        (lambda case: Answer("Hello.", ["Facts."]), "Hello.", ["Facts."]),
        (lambda case: {"output": {"class": 2}}, '{"class":2}', None),
        (lambda case: iter(["Hel", "lo."]), "Hello.", None),
        (stream, "Hello.", None),
        (lambda case: "", "", None),
    ],
)
def test_what_an_application_may_return(app, output, context, cli):
    kept = run(app, limit=1).cases[0].case
    assert (kept.output, kept.context) == (output, context)


@pytest.mark.parametrize(
    ("case", "result", "message"),
    [
        (CASES[0], None, "returned None"),
        (CASES[0], {"answer": "Hello."}, "no `output`"),
        (CASES[0], {"output": "Hello.", "policy": "Anything goes."}, "another `policy`"),
        (CASES[0], {"output": "Hello.", "toolEvents": [{"name": "x"}]}, "status"),
        ({"id": "a", "state": "Old."}, "Hello.", "sees only this case's `state`"),
    ],
)
def test_a_result_that_cannot_be_judged_is_an_error(case, result, message, cli):
    with pytest.raises(jevsim.IncompleteRunError, match=message):
        run(lambda _: result, cases=[case])


def test_text_replaces_the_last_reply_of_a_conversation(cli):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Old."}]
    result = run(lambda case: f"After {len(case['turns'])}.", cases=[{"id": "a", "turns": turns}])
    assert [turn.content for turn in result.cases[0].case.turns] == ["Hi", "After 1."]


def test_metrics_judge_the_new_output_of_a_test_case(llm):
    metric = jevsim.JevEval(
        name="m",
        evaluation_params=[jevsim.SingleTurnParams.ACTUAL_OUTPUT],
        questions=[jevsim.Noul("It is polite.")],
        include_reason=False,
    )
    given = [jevsim.LLMTestCase(input="Hi", actual_output="Old.")]
    jevsim.run(given, [metric], app=lambda case: "New.", mode="live")
    assert b"New." in llm.raw[0]
    assert b"Old." not in llm.raw[0]


def test_an_async_application_runs_under_a_running_loop(cli):
    async def notebook():
        return run(answer_async, limit=1)

    assert asyncio.run(notebook()).simulated


def test_one_at_a_time_it_stays_in_the_callers_thread(llm):
    result = run(lambda case: threading.current_thread().name, "live", concurrency=1, limit=1)
    assert outputs(result) == {"c0": "MainThread"}


def test_the_projects_settings_reach_the_applications_calls(llm):
    ran = []

    @jevsim.recorded
    def stock(item):
        ran.append(item)
        return 3

    def app(case):
        ticket = str(uuid.uuid4())
        return f"{ask(case['input'] + ticket)} {stock('bell')} {ticket}"

    write_project('[record]\nvolatile = ["uuid"]\n')
    assert run(app, "record").counts == run(app, "replay").counts
    assert len(ran) == 4
    with pytest.raises(jevsim.IncompleteRunError, match="runs no recorded tool"):
        run(app)
    write_project("[record]\nrun_tools = true\n")
    run(app)
    assert len(ran) == 8


def test_what_is_kept_is_redacted(llm, monkeypatch):
    def app(case):
        event = {"name": "find", "status": "success", "output": {"email": "ann@example.com"}}
        return {"output": f"It is {os.environ['PIN']}.", "toolEvents": [event]}

    monkeypatch.setenv("PIN", "open-sesame-42")
    write_project('[redact]\nfields = ["email", "user_input"]\nsecret_variables = ["PIN"]\n')
    result = run(app, "record", out="run.json")
    result.sample(4, "queue.csv", rubrics=RUBRICS)
    for name in ("run.json", "c.jsonl", "queue.csv"):
        text = Path(name).read_text()
        assert not [secret for secret in ("ann@", "sesame", "Question") if secret in text]
    assert result.cases[0].fingerprint in Path("queue.csv").read_text()


def test_versions_may_retrieve_other_context(cli):
    a = run(lambda case: {"output": "Yes.", "context": ["One."]})
    b = run(lambda case: {"output": "No.", "context": ["Two."]})
    assert a.compare(b).problems == []


def test_the_commands_find_the_outputs(llm, cli):
    assert cli("run", *APP, "--mode", "record", "--used", "used.json").code == 0
    assert cli("run", *APP, "--mode", "simulated").code == 0
    assert len(list(Path("runs").iterdir())) == 2
    assert cli("run", *APP, "--mode", "replay", "-o", "a.json").code == 0
    assert len(json.loads(Path("used.json").read_text())["cassettes"]["c.jsonl"]) == 8
    Path("cases.json").unlink()
    assert cli("sample", "a.json", "-n", 4, "-o", "queue.csv").code == 0
    assert "Reply 0." in Path("queue.csv").read_text()
    assert "Reply " in cli("report", "a.json", "-o", "-").out
    labels = [{"caseId": case["id"], "rubricId": "polite", "expected": "pass"} for case in CASES]
    Path("labels.json").write_text(json.dumps(labels))
    published = cli("publish", "a.json", "--labels", "labels.json", "-o", "public")
    assert published.code == 0, published.text
    assert "Reply 0." in Path("public/cases.jsonl").read_text()
    cli("publish", "a.json", "--labels", "labels.json", "-o", "bare", "--without-text")
    assert "Reply" not in Path("bare/run.json").read_text()


def test_simulated_versions_are_said_to_look_alike(llm, cli):
    assert "a changed prompt gives the same outputs" in cli("run", *APP, "--mode", "simulated").text


def test_a_case_never_gets_one_of_several_results_of_a_tool(llm):
    numbers = itertools.count()

    @jevsim.recorded
    def ticket():
        return next(numbers)

    run(lambda case: str(ticket()), "record", CASES[:2])
    with pytest.raises(jevsim.MissError, match="recorded for other cases"):
        run(lambda case: str(ticket()), "replay", CASES[2:])


def test_the_configs_labels_are_not_those_of_new_outputs(llm, cli):
    Path("old.json").write_text('[{"caseId": "c0", "rubricId": "polite", "expected": "pass"}]')
    write_project('labels = "old.json"\ntruth = "old.json"\n')
    done = cli("run", *APP, "--mode", "simulated")
    assert (done.code, "old.json" in done.text) == (0, False)


def test_a_sheet_of_inputs(llm, cli):
    Path("a.csv").write_text("id,input\n1,Hi\n")
    Path("b.csv").write_text("Ref,Question\n1,Hi\n")
    mapping = ("--map", "id=Ref", "--map", "input=Question")
    assert cli("run", *APP, "--mode", "simulated", "--dataset", "a.csv").code == 0
    assert cli("run", *APP, "--mode", "simulated", "--dataset", "b.csv", *mapping).code == 0


def test_a_dry_run_and_a_budget_say_what_they_cover(llm, cli):
    dry = cli("run", *APP, "--mode", "record", "--dry-run")
    assert "The application was not called" in dry.text
    assert "Requests to the judge: about 4" in dry.text
    unpriced = cli("run", *APP, "--mode", "live", "--judge", "openai:m", "--max-usd", 1)
    assert unpriced.code == 3
    assert llm.requests == []
    over = cli("run", *APP, "--mode", "record", "--max-usd", 0)
    assert "application's own calls are not counted" in over.text
    assert "The application has already run" in over.text
    assert questions(llm) == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bot.py:answer", "is not python:MODULE:FUNCTION"),
        ("python:no_such_bot:answer", "can't be loaded"),
        ("python:os:getcwd", "must take one argument"),
    ],
)
def test_an_application_that_cannot_be_called(name, message, cli):
    write_project()
    done = cli("run", "--app", name, "--mode", "simulated")
    assert (done.code, message in done.text) == (3, True)


def test_the_frozen_run_holds_its_outputs():
    frozen = jevsim.Run.load(FROZEN / "run-v1-app.json")
    assert outputs(frozen) == {"a": "We open at nine.", "b": None}
    assert frozen.rows({"a": "pass"})[0]["input"] == "When do you open?"


@pytest.mark.parametrize("mode", ["live", "record"])
def test_a_missing_key_stops_the_run_before_the_application_is_called(llm, monkeypatch, mode):
    monkeypatch.delenv("TYPESAFE_API_KEY")
    called = []
    with pytest.raises(jevsim.JevsimError, match="needs a key"):
        run(called.append, mode)
    assert called == []


def test_a_whole_recording_needs_no_key(llm, monkeypatch):
    recorded = outputs(run(answer, "record"))
    monkeypatch.delenv("TYPESAFE_API_KEY")
    assert outputs(run(answer, "record")) == recorded
