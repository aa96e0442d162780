"""A secret stays out wherever it turns up, replays with another, and is found in older files."""

import json
import os
import re
from contextlib import suppress

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

import jevsim
from jevsim.core.wire.messages import Reply
from jevsim.record.cassette import lines
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.cassette.learned import LearnedSecrets
from jevsim.record.providers.wire import json_request
from tests.record.clients import lines_of

SECRET, OTHER = "m4deUp9s3cret7v4lue2x", "an0ther5m4chine8k3y1z"
CHAT = "/v1/chat/completions"


def using(mode, tape, **options):
    return jevsim.use(mode, cassette=tape, record_hosts="localhost", **options)


@pytest.fixture
def web(web):
    web.serve(CHAT, {"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]})
    web.serve("/search", {}, 404)
    return web


def prompt(text):
    return {"model": "m", "messages": [{"role": "user", "content": text}]}


def ask(web, body):
    return requests.post(web.url + CHAT, json=body).json()["choices"][0]["message"]["content"]


def mcp(**settings):
    return prompt("Hi") | {"tools": [{"type": "mcp", "server_url": "https://m.test"} | settings]}


BODIES = {
    "server_url": lambda key: mcp(server_url=f"https://m.test/mcp?api_key={key}"),
    "header": lambda key: mcp(headers={"X-Service-Key": key}),
    "both": lambda key: mcp(server_url=f"https://m.test/?sig={key}", authorization="[secret]"),
    "image": lambda key: prompt(
        [{"image_url": f"https://s3.test/a.png?X-Amz-Date={key[:2]}&X-Amz-Signature={key}"}]
    ),
    "aws": lambda key: prompt("Hi") | {"aws_secret_access_key": key},
    "address": lambda key: prompt(f"Can't reach postgres://ann:{key}@db.test/shop."),
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_secret_in_a_model_call(web, tape, body):
    for mode, key in (("record", SECRET), ("replay", OTHER), ("replay", "dummy")):
        with using(mode, tape):
            assert ask(web, body(key)) == "ok"
    assert SECRET not in tape.read_text()


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_an_older_line_replays_and_is_found_and_mended(web, tape, cli, body):
    content = json.dumps(web.pages[CHAT](None)[2]).encode()
    reply = Reply(200, {"content-type": "application/json"}, content)
    lines.append(tape, make_exchange(json_request("POST", CHAT, body(SECRET)), reply))
    for command, code in (("verify", 1), ("prune", 0), ("verify", 0)):
        with using("replay", tape):
            assert ask(web, body(SECRET)) == "ok"
        assert cli("cassette", command, tape).code == code
    assert SECRET not in tape.read_text()


class Database:
    def __init__(self, dsn):
        self.dsn = dsn

    @jevsim.recorded
    def count(self):
        return f"3 rows in {self.dsn}"


@jevsim.recorded(ignore=["api_key"])
def refuse(api_key):
    raise PermissionError(f"{api_key} has expired")


@jevsim.recorded
def fetch(**options):
    return f"sent {options}"


def search(web, key):
    requests.get(f"{web.url}/search", params={"api_key": key}).raise_for_status()


TOOLS = {
    "status": search,
    "dsn": lambda _, key: Database(f"postgres://ann:{key}@db.test/shop").count(),
    "keywords": lambda _, key: Database(f"host=db.test password={key}").count(),
    "ignored": lambda _, key: refuse(key),
    "cookie": lambda _, key: fetch(headers={"Cookie": f"session={key}"}),
    "cookies": lambda _, key: fetch(cookies={"session": key}),
    "header": lambda _, key: fetch(headers={"X-Service-Key": key}),
}


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_a_tools_secret_stays_out_of_the_next_prompt(web, tape, cli, tool):
    for mode, key in (("record", SECRET), ("replay", OTHER)):
        with using(mode, tape):
            try:
                said = tool(web, key)
            except OSError as error:
                said = str(error)
            assert ask(web, prompt(f"The tool said: {said}. Its key is {key}.")) == "ok"
    assert SECRET not in tape.read_text()
    assert cli("cassette", "verify", tape).code == 0


def test_tokens_that_may_be_ids_keep_their_prompts_apart(web, tape, cli):
    with using("record", tape):
        for value in (SECRET, OTHER):
            fetch(token=value, auth=("ann", value[::-1]))
            ask(web, prompt(f"Describe {value}."))
    assert len({line["key"] for line in lines_of(tape)}) == 4
    assert not [value for value in (SECRET, SECRET[::-1]) if value in tape.read_text()]
    assert cli("cassette", "verify", tape).code == 0


def test_tokens_in_a_list_keep_their_calls_apart(web, tape):
    web.serve("/coins", [{"token": SECRET}, {"token": OTHER}])
    web.pages["/price"] = lambda request: (200, [], int(SECRET in request.path))

    def prices(order):
        coins = requests.get(f"{web.url}/coins").json()[::order]
        return [requests.get(f"{web.url}/price", params=coin).json() for coin in coins]

    with using("record", tape):
        assert prices(1) == [1, 0]
    with using("replay", tape):
        assert prices(-1) == [0, 1]
    assert SECRET not in tape.read_text()


def test_a_password_that_a_stream_splits_is_hidden_and_put_back(web, tape):
    deltas = [
        {"choices": [{"index": 0, "delta": {"content": p}}]} for p in (SECRET[:9], SECRET[9:])
    ]
    events = "".join(f"data: {data}\n\n" for data in (*map(json.dumps, deltas), "[DONE]"))
    web.serve(CHAT, events.encode(), headers=[("content-type", "text/event-stream")])
    for mode in ("record", "replay"):
        with using(mode, tape):
            fetch(password=SECRET)
            stream = requests.post(web.url + CHAT, json=prompt("Hi") | {"stream": True}).text
        assert "".join(re.findall(r'"content": ?"(.*?)"', stream)) == SECRET
    assert SECRET[9:] not in tape.read_text()


def test_a_key_among_an_objects_settings_is_not_needed(tape):
    for mode, key in (("record", SECRET), ("replay", None)):
        with using(mode, tape):
            assert "acme" in Database({"tenant": "acme", "api_key": key}).count()
    assert SECRET not in tape.read_text()


@jevsim.recorded
def sign_up(name):
    # A recorded function's own model call shows the key while that function is still running.
    requests.post(os.environ["SHOP"] + CHAT, json=prompt("Hi"), headers={"x-api-key": name})


def test_a_call_keeps_the_key_that_it_was_looked_up_by(web, tape, monkeypatch):
    monkeypatch.setenv("SHOP", web.url)
    for mode in ("record", "replay"):
        with using(mode, tape):
            sign_up(SECRET)
    assert web.seen == [CHAT]


def test_a_variable_that_is_loaded_inside_the_block(web, tape, monkeypatch):
    for mode, key in (("record", SECRET), ("replay", OTHER)):
        monkeypatch.delenv("GITHUB_TOKEN", raising=False)
        with using(mode, tape):
            monkeypatch.setenv("GITHUB_TOKEN", key)
            ask(web, prompt(f"Use {os.environ['GITHUB_TOKEN']}."))
    assert SECRET not in tape.read_text()


@pytest.mark.parametrize("path", [CHAT, "/search"])
@pytest.mark.parametrize("name", ["code", "auth_key"])
def test_a_miss_does_not_show_a_key_in_the_query(web, tape, path, name):
    with pytest.raises(jevsim.MissError) as caught, using("replay", tape), suppress(Exception):
        requests.post(web.url + path, params={name: SECRET}, json=prompt("Hi"))
    assert SECRET not in str(caught.value)


@given(st.integers(1, 60), st.text("ab ", max_size=9), st.text("ab ", max_size=9))
def test_a_secret_is_found_at_any_offset_among_any_number(count, before, after):
    learned = LearnedSecrets()
    for number in range(count):
        learned.add(f"k3y-{number:04}")
    text = f"{before}k3y-{count - 1:04}{after}"
    assert learned.hidden(text.encode()).decode() == f"{before}[secret]{after}"
