"""Requests that hold fresh ids and times, at each entry point."""

import json
import re
import shlex
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import httpx2
import pytest
from openai import OpenAI
from typesafe_sdk import TypeSafeClient

import jevsim
from tests.paths import FROZEN
from tests.project import POLITE, case, read_json, run_args, write_project
from tests.record.providers import services
from tests.record.providers.clients import CLIENTS, CREDENTIALS
from tests.record.providers.services import EVENTS, FRAMES, Answer, Service
from tests.serving import serving

BOTH = ["uuid", "timestamp"]
QUESTIONS = {"q": {"type": "noul", "instructions": "Urgent?"}}


@pytest.fixture
def service():
    with Service() as server:
        yield server


@pytest.fixture
def ask(service):
    """Sends a prompt. If the service is asked, it gives the `answer`."""
    llm = OpenAI(base_url=f"{service.url}/v1", api_key="made-up-key-0123456789")

    def send(prompt, answer="Hello."):
        service.script.clear()
        service.script.append(Answer({"choices": [{"message": {"content": answer}}]}))
        reply = llm.chat.completions.create(
            model="m", messages=[{"role": "user", "content": prompt}]
        )
        return reply.choices[0].message.content

    return send


def prompt(words="Be brief."):
    return f"It is {datetime.now()}. Session {uuid4()}. {words}"


def test_a_miss_gives_the_setting_and_the_command_that_make_it_a_hit(ask, tape, cli, service):
    with jevsim.use("record", cassette=tape):
        ask(prompt(), "Recorded.")
    before = tape.read_bytes()
    with pytest.raises(jevsim.MissError) as miss, jevsim.use("replay", cassette=tape):
        ask(prompt())
    setting = json.loads(re.search(r"volatile=(.*)", str(miss.value))[1])
    assert setting == BOTH
    with (
        pytest.raises(jevsim.MissError, match="another `volatile` setting"),
        jevsim.use("replay", cassette=tape, volatile=setting),
    ):
        ask(prompt())
    assert cli(*shlex.split(re.search(r"jevsim (cassette rekey.*)", str(miss.value))[1])).code == 0
    assert cli("cassette", "verify", tape).code == 0
    with jevsim.use("replay", cassette=tape, volatile=setting) as controls:
        assert ask(today := prompt()) == "Recorded."
    assert controls.requests[0].body["messages"][0]["content"] == today
    assert len(service.seen) == 1
    assert cli("cassette", "rekey", tape, "--undo").code == 0
    assert tape.read_bytes() == before


@pytest.mark.parametrize("volatile", [BOTH, []])
def test_one_changed_word_is_a_miss_with_no_such_advice(ask, tape, volatile):
    with jevsim.use("record", cassette=tape, volatile=volatile):
        ask(prompt())
    with (
        pytest.raises(jevsim.MissError, match="differs at") as miss,
        jevsim.use("replay", cassette=tape, volatile=volatile),
    ):
        ask(prompt("Be blunt."))
    assert "rekey" not in str(miss.value) and ("blunt" in str(miss.value) or not volatile)


def test_the_same_id_twice_is_not_two_ids(ask, tape):
    with jevsim.use("record", cassette=tape, volatile="uuid"):
        ask("{0} {0}".format(uuid4()), "One.")
        ask(f"{uuid4()} {uuid4()}", "Two.")
    with jevsim.use("replay", cassette=tape, volatile="uuid"):
        assert [ask(f"{uuid4()} {uuid4()}"), ask("{0} {0}".format(uuid4()))] == ["Two.", "One."]


@pytest.mark.parametrize("form", ["2026-03-0{}", "ORD-100{}"])
def test_those_with_one_key_replay_in_order_and_one_more_is_a_miss(ask, tape, form):
    options = {"cassette": tape, "volatile": ["date", re.compile(r"ORD-\d+")]}
    with jevsim.use("record", **options):
        ask(form.format(1), "First.")
        ask(form.format(2), "Second.")
    with pytest.raises(jevsim.MissError, match="recorded 2 times"), jevsim.use("replay", **options):
        assert [ask(form.format(2)), ask(form.format(3))] == ["First.", "Second."]
        ask(form.format(4))


def test_conversations_may_interleave_in_another_order(ask, tape):
    for mode, order in (("record", "ab"), ("replay", "ba")):
        ids = {name: uuid4() for name in "ab"}
        with jevsim.use(mode, cassette=tape, volatile="uuid"):
            for name in "ab":
                ask(f"Start {name} as {ids[name]}.")
            assert [ask(f"Go on with {ids[name]}.", name) for name in order] == list(order)


def test_another_id_that_the_service_handed_out_is_another_question(ask, tape):
    first, second = uuid4(), uuid4()
    with jevsim.use("record", cassette=tape, volatile="uuid"):
        ask("List.", f"{first} {second}")
        ask(f"Delete {first}.")
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape, volatile="uuid"):
        ask(f"Delete {ask('List.').split()[1]}.")


def test_a_reply_has_todays_ids(ask, tape, tmp_path_factory):
    volatile = ["uuid", "tmp_path", r"re:ticket (?P<id>\w+)"]
    for mode in ("record", "replay"):
        one, folder, ticket = uuid4(), tmp_path_factory.mktemp("files"), uuid4().hex[:8]
        said = json.dumps({"path": f"{folder}/a.txt", "note": f"See\n{ticket}", "id": str(one)})
        with jevsim.use(mode, cassette=tape, volatile=volatile):
            assert ask(f"{one} in {folder}, ticket {ticket}", said) == said
            assert ask("And the id?", f"It was {one}.") == f"It was {one}."


STREAMS = {
    "openai": lambda words: Answer(services.chat_events(words), EVENTS),
    "anthropic": lambda words: Answer(services.sse(*services.claude_events(words)), EVENTS),
    "converse": lambda words: Answer(services.converse_frames(words), FRAMES),
}


@pytest.mark.parametrize("name", STREAMS)
def test_an_id_that_a_stream_splits_is_todays_too(name, service, tape, monkeypatch):
    for variable, value in CREDENTIALS.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    for mode in ("record", "replay"):
        said = f"It is {(one := uuid4())}, yes."
        asked = [{"role": "user", "content": [{"type": "text", "text": str(one)}]}]
        service.script.append(STREAMS[name](re.findall(".{1,5}", said)))
        monkeypatch.setattr("tests.record.providers.clients.ASKED", asked)
        monkeypatch.setattr(
            "tests.record.providers.clients.CLAUDE",
            {"model": "m", "max_tokens": 9, "messages": asked},
        )
        with jevsim.use(mode, cassette=tape, volatile="uuid"):
            got = (
                converse(service, one)
                if name == "converse"
                else CLIENTS[name](service.url, True, False)
            )
        assert got == said
    assert len(service.seen) == 1


def converse(service, one):
    import boto3

    client = boto3.client("bedrock-runtime", endpoint_url=service.url)
    asked = [{"role": "user", "content": [{"text": str(one)}]}]
    events = client.converse_stream(modelId="m", messages=asked)["stream"]
    return "".join(
        e["contentBlockDelta"]["delta"]["text"] for e in events if "contentBlockDelta" in e
    )


def test_topping_up_asks_only_for_what_is_new(ask, tape, service):
    for mode, count in (("record", 1), ("record", 3), ("replay", 3)):
        with jevsim.use(mode, cassette=tape, volatile=BOTH):
            assert [ask(prompt(), str(n)) for n in range(count)] == list("012"[:count])
    assert len(service.seen) == 3


def test_jev_may_choose_among_ids(jev, tape):
    picks = []
    for mode in ("record", "replay"):
        options = [str(uuid4()) for _ in range(3)]
        question = {"type": "choice", "instructions": "Which?", "criteria": dict.fromkeys(options)}
        with jevsim.use(mode, cassette=tape, volatile="uuid"), TypeSafeClient() as client:
            picks.append(
                options.index(client.system_one("Hi", {"q": question}).answers["q"].choice)
            )
    assert picks[0] == picks[1] and "failed" not in json.loads(tape.read_text())


def test_a_transport_and_the_server_share_the_keys(jev, tape):
    def noul(**options):
        return TypeSafeClient(**options).system_one(prompt(), QUESTIONS).answers["q"].noul

    recorded = noul(transport=jevsim.Transport("record", cassette=tape, volatile=BOTH))
    flags = ("--volatile", "timestamp", "--volatile", "uuid")
    with serving("replay", "--cassette", tape, *flags) as server:
        assert noul(base_url=server.url) == recorded


def test_simulated_answers_do_not_depend_on_them(ask):
    def answers(volatile):
        questions = [jevsim.Noul(f"Statement {n} of {uuid4()}.") for n in range(8)]
        metric = jevsim.JevEval(
            name="m", evaluation_params=["input"], questions=questions, include_reason=False
        )
        with jevsim.use("simulated", volatile=volatile):
            client = TypeSafeClient(base_url="http://127.0.0.1:9")
            nouls = [client.system_one(prompt(str(n)), QUESTIONS).nouls["q"].noul for n in range(8)]
            metric.measure(jevsim.LLMTestCase(input=prompt(), actual_output="Yes."))
            said = ask(prompt())
        assert "<jevsim:" not in said
        return nouls, metric.score

    assert answers(BOTH) == answers(BOTH)
    assert answers([]) != answers([])


def test_a_run_takes_it_from_the_config(cli, jev):
    def run(mode, count):
        write_project([case(n, input=prompt(), output="Yes.") for n in range(count)], [POLITE])
        done = cli(*run_args(mode))
        return done.code, [one["checks"] for one in read_json()["cases"]]

    Path("jevsim.toml").write_text('volatile = ["uuid", "timestamp"]')
    recorded = run("record", 3)
    assert recorded[0] == 0 and len(jev.requests) == 3
    assert run("replay", 3) == recorded
    assert run("replay", 4)[0] == 2
    assert run("simulated", 3) == run("simulated", 3)


def test_prune_keeps_the_placeholders_and_refuses_a_list_from_before_a_rekey(
    ask, tape, cli, monkeypatch
):
    monkeypatch.setenv("PASSWORD", "hunter2-hunter2")
    with jevsim.use("record", cassette=tape):
        ask(prompt("hunter2-hunter2"), "Recorded.")
    used = {"version": 1, "cassettes": {str(tape): [json.loads(tape.read_text())["key"]]}}
    Path("used.json").write_text(json.dumps(used))
    cli("cassette", "rekey", tape, "--volatile", "uuid", "--volatile", "timestamp")
    assert "Write that list again" in cli("cassette", "prune", "--used", "used.json").text
    assert cli("cassette", "prune", tape, "--secret-variable", "PASSWORD").code == 0
    assert "hunter2" not in tape.read_text()
    with jevsim.use("replay", cassette=tape, volatile=BOTH, secrets="hunter2-hunter2"):
        assert ask(prompt("hunter2-hunter2")) == "Recorded."


def test_a_secret_that_looks_volatile_is_not_stored(ask, tape):
    with jevsim.use("record", cassette=tape, volatile="uuid", secrets=(secret := str(uuid4()))):
        ask(f"{secret} {uuid4()}", secret)
    assert secret not in tape.read_text()


def test_a_frozen_cassette_replays():
    frozen = FROZEN / "cassette-volatile.jsonl"
    volatile = [*BOTH, "date", "uuid_hex", "tmp_path", r"re:ORD-\d+", "field:seed"]
    text = f"{(one := uuid4())} {uuid4().hex} {datetime.now()} 2031-01-02 /tmp/tmp12345678 ORD-99"
    body = {"model": "m", "seed": 5, "messages": [{"role": "user", "content": text}]}
    with jevsim.use("replay", cassette=frozen, volatile=volatile):
        reply = httpx2.post("http://127.0.0.1:9/v1/chat/completions", json=body).json()
    assert reply["choices"][0]["message"]["content"] == f"ORD-99 is {one}."
