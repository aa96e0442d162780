"""Any error can be recorded or scripted, and none takes a good answer's place."""

import json
from hashlib import sha256

import httpx
import openai
import pytest
from typesafe_sdk import TypeSafeAPIError, TypeSafeClient

import jevsim
from jevsim.core.files import write_lines
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.stale import as_stale
from tests.record.clients import lines_of
from tests.record.providers.services import Answer, Service

pytestmark = pytest.mark.filterwarnings("ignore:jevsim.*until it is recorded again")
KEY = "sk-proj-made-up-0123456789-Zq7x"


@pytest.fixture
def service():
    with Service() as server:
        yield server


def ask(service, prompt="Hi"):
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    headers = {"authorization": f"Bearer {KEY}"}
    return httpx.post(f"{service.url}/v1/chat/completions", json=body, headers=headers)


def error(status, message="No."):
    return Answer({"error": {"message": message}}, status=status)


@pytest.mark.parametrize(
    "shown", [KEY, "sk-proj-*******Zq7x", "sk-...Zq7x", sha256(KEY.encode()).hexdigest()]
)
def test_a_refused_key_replays_without_any_of_the_key(service, tape, cli, shown):
    service.script.append(error(401, f"Wait... wrong key:\n{shown}."))
    with pytest.warns(match="HTTP 401"), jevsim.use("record", cassette=tape):
        ask(service)
    with jevsim.use("replay", cassette=tape):
        reply = ask(service)
    assert reply.status_code == 401
    assert reply.json()["error"]["message"] == "Wait... wrong key:\n[secret]."
    assert lines_of(tape)[0]["failed"] and cli("cassette", "verify", tape).code == 0


def test_a_refused_key_leaves_a_stale_answer_standing(service, tape):
    with jevsim.use("record", cassette=tape):
        ask(service)
    write_lines(tape, [as_stale(exchange) for _, exchange in read_exchanges(tape)])
    service.script.append(error(401))
    for mode, status in [("record", 401), ("replay", 200)]:
        with jevsim.use(mode, cassette=tape):
            assert ask(service).status_code == status


@pytest.mark.parametrize("errors", [[400], [401], [400, 400], [400, 404]])
@pytest.mark.parametrize("between", [False, True])
def test_errors_and_then_an_answer_replay_in_order(service, tape, cli, errors, between):
    service.script += map(error, errors)
    for mode in ("record", "replay", "record", "replay"):
        with jevsim.use(mode, cassette=tape):
            assert [ask(service).status_code for _ in errors] == errors
            if between:
                ask(service, "Another")
            assert ask(service).status_code == 200
        assert cli("cassette", "verify", tape).code == cli("cassette", "prune", tape).code == 0
    assert len(lines_of(tape)) == len(errors) + between + 1


def test_an_error_is_scripted_with_a_message_or_a_whole_body(service):
    client = openai.OpenAI(base_url=f"{service.url}/v1", api_key=KEY)
    body = {"error": {"code": "context_length_exceeded"}}
    with jevsim.use("simulated") as controls:
        controls.script("Wrong key.", status=401)
        controls.script(body, status=400)
        controls.script(b"<h1>Down</h1>", status=502)
        controls.script("At last.")
        with pytest.raises(openai.AuthenticationError, match="Wrong key"):
            client.chat.completions.create(model="m", messages=[])
        replies = [ask(service) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [400, 502, 200]
    assert (json.loads(replies[0].text), replies[1].text) == (body, "<h1>Down</h1>")
    assert "At last." in replies[2].text


def test_a_scripted_error_reaches_jev_where_its_condition_is_met(jev):
    questions = {"q": {"type": "noul", "instructions": "Urgent?"}}
    with jevsim.use("simulated") as controls:
        controls.script(status=402, when="unpaid")
        TypeSafeClient().system_one("paid", questions)
        with pytest.raises(TypeSafeAPIError, match="402"):
            TypeSafeClient().system_one("unpaid", questions)


@pytest.mark.parametrize(
    "given", [{"status": 200}, {"status": "401"}, {"status": 400, "tool_calls": {"f": {}}}]
)
def test_what_is_no_error_is_refused(given):
    with jevsim.use("simulated") as controls, pytest.raises(jevsim.InputError, match="status="):
        controls.script(**given)
