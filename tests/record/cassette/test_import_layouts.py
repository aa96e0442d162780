"""`jevsim cassette import` reads each layout whole, or refuses it."""

import gzip
import json
from pathlib import Path

import httpx
import pytest
import yaml

import jevsim
from tests.record.cassette.test_cassette_import import TAPE, import_yaml, interaction, stored

URL = "http://127.0.0.1:9/v1/chat/completions"
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
SAID = {"at": "1:30", "on": "2026-01-01", "n": 1e-7, "none": None, "yes": True}
REQUEST = {"method": "POST", "uri": URL}
OK = {"status": {"code": 200}}
PARSED = {"request": REQUEST | {"parsed_body": ASKED}, "response": OK | {"parsed_body": SAID}}
LISTS = {
    "requests": [REQUEST | {"body": json.dumps(ASKED).encode()}],
    "responses": [OK | {"body": {"string": json.dumps(SAID).encode()}}],
}
CASSETTER_YAML = f"""version: 1
interactions:
- request:
    method: POST
    uri: {URL}
    body: {{type: json, content: {json.dumps(ASKED)}}}
  response:
    status: 200
    body:
      type: json
      content:
        at: 1:30
        "on": 2026-01-01
        "n": 1.0e-7
        none: null
        "yes": true
"""
CASSETTER_TOML = f"""version = 1
[[interactions]]
[interactions.request]
method = "POST"
uri = "{URL}"
body_type = "json"
body_content = '{json.dumps(ASKED)}'
[interactions.response]
status = 200
body_type = "binary"
body_content = "{json.dumps(SAID).encode().hex()}"
"""
LAYOUTS = {
    "parsed.yaml": yaml.safe_dump({"interactions": [PARSED]}).encode(),
    "lists.yaml.gz": gzip.compress(yaml.safe_dump(LISTS).encode()),
    "cassetter.yaml": CASSETTER_YAML.encode(),
    "other.toml": CASSETTER_TOML.encode(),
}


def write(path, *interactions):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(yaml.safe_dump({"interactions": list(interactions)}))


def ask():
    return httpx.post(URL, json={"model": "m", "messages": ["Hi"]})


def test_a_folder_of_every_layout_replays_whole(cli):
    Path("old/test_a").mkdir(parents=True)
    Path("old/settings.yaml").write_text("colour: red")
    for name, content in LAYOUTS.items():
        Path("old/test_a", name).write_bytes(content)
    assert cli("cassette", "import", "old", "-o", "new").code == 0
    for name in LAYOUTS:
        with jevsim.use("replay", cassette=f"new/test_a/{name.partition('.')[0]}.jsonl"):
            assert httpx.post(URL, json=ASKED).json() == SAID


def test_two_tests_with_different_replies_each_keep_their_own(cli):
    write("a.yaml", interaction(content="1"))
    write("b.yaml", interaction(content="2"))
    refused = cli("cassette", "import", "a.yaml", "b.yaml", "-o", TAPE)
    assert (refused.code, "-o FOLDER/" in refused.text, TAPE.exists()) == (3, True, False)
    assert [cli("cassette", "import", f"{n}.yaml", "-o", TAPE).code for n in "ab"] == [0, 3]
    assert cli("cassette", "import", "a.yaml", "b.yaml", "-o", "new/").code == 0
    for name, reply in [("a", 1), ("b", 2)]:
        with jevsim.use("replay", cassette=f"new/{name}.jsonl"):
            assert ask().json() == reply


def test_tests_that_had_the_same_replies_share_them(cli):
    write("old/a.yaml", interaction(content="1", Date="Tue, 13 May 2025 19:07:32 GMT"))
    write("old/b.yaml", interaction(content="1"), interaction(content="2"))
    cli("cassette", "import", "old", "-o", TAPE)
    assert [line["response"]["body"] for line in stored()] == [1, 2]


@pytest.mark.parametrize("statuses", [[400, 200], [401, 200, 400], [200, 400, 200]])
def test_errors_and_answers_replay_in_order(cli, statuses):
    import_yaml(cli, *(interaction(status=status) for status in statuses))
    with jevsim.use("replay", cassette=TAPE):
        assert [ask().status_code for _ in statuses] == statuses


def test_a_list_of_models_with_no_user_agent_is_its_hosts(cli):
    import openai

    listing = interaction(content='{"data": [{"id": "m"}]}', content_type="application/json")
    listing["request"] = {"method": "GET", "uri": "https://api.openai.com/v1/models", "body": None}
    import_yaml(cli, listing)
    with jevsim.use("replay", cassette=TAPE):
        models = openai.OpenAI(base_url="http://127.0.0.1:9/v1").models.list()
    assert models.data[0].id == "m"


@pytest.mark.parametrize("reply", [{"body": {"base64_string": "e30="}}, {"json": {}}])
def test_a_reply_in_an_unknown_layout_is_refused(cli, reply):
    outcome = import_yaml(cli, interaction() | {"response": OK | reply})
    assert (outcome.code, "layout" in outcome.text, TAPE.exists()) == (3, True, False)


def test_a_body_that_aliases_blow_up_is_refused(cli):
    body = ["x" * 1000]
    for _ in range(12):
        body = [body] * 9
    outcome = import_yaml(cli, interaction() | {"response": OK | {"parsed_body": body}})
    assert (outcome.code, "64 MiB" in outcome.text) == (3, True)
