"""`jevsim cassette import`."""

import gzip
import json
from pathlib import Path

import pytest
import vcr
import yaml
from typesafe_sdk import TypeSafeClient

import jevsim

TAPE = Path("tape.jsonl")
KEY = "sk-made-up-0123456789"
QUESTIONS = {"q": {"type": "noul", "instructions": "Urgent?"}}


def stored():
    return [json.loads(line) for line in TAPE.read_text().splitlines()]


def replay(jev, state, model="jev-latest"):
    with jevsim.use("replay", cassette=TAPE), TypeSafeClient(base_url=jev.url) as client:
        return client.system_one(state, QUESTIONS, model=model).answers["q"].noul


@pytest.mark.parametrize(("serializer", "state"), [("yaml", "long " * 400), ("json", "Zoë")])
def test_what_vcrpy_records_replays_here(cli, jev, serializer, state):
    with vcr.use_cassette("old", serializer=serializer), TypeSafeClient() as client:
        recorded = client.system_one(state, QUESTIONS).answers["q"].noul
    assert jev.key in Path("old").read_text()
    assert "1 added" in cli("cassette", "import", "old", "-o", TAPE).text
    once = TAPE.read_bytes()
    assert "1 already there" in cli("cassette", "import", "old", "-o", TAPE).text
    assert (TAPE.read_bytes(), b"made-up" in once) == (once, False)
    assert (replay(jev, state), len(jev.requests)) == (recorded, 1)
    assert stored()[0]["latencyMs"] is None


def interaction(prompt="Hi", content="{}", *, path="/v1/chat/completions", status=200, **headers):
    body = json.dumps({"model": "m", "messages": [prompt]})
    return {
        "request": {"method": "POST", "uri": f"https://llm.test{path}", "body": body},
        "response": {
            "status": {"code": status},
            "headers": {name.replace("_", "-"): [value] for name, value in headers.items()},
            "body": {"string": content},
        },
    }


def import_yaml(cli, *interactions):
    Path("old.yaml").write_text(yaml.safe_dump({"interactions": list(interactions)}))
    return cli("cassette", "import", "old.yaml", "-o", TAPE)


def test_no_credential_survives(cli):
    sender, filtered = interaction(), interaction("a REDACTED page")
    sender["request"]["headers"] = {"X-Api-Key": [KEY]}
    filtered["request"]["headers"] = {"Authorization": ["REDACTED"]}
    import_yaml(
        cli,
        interaction(f"my key is {KEY}", f'{{"error": "bad key {KEY}"}}', status=400),
        interaction("a", '"made-up-query-1"', path="/v1/responses?key=made-up-query-1"),
        interaction("b", '"made-up-cookie-1"', Set_Cookie="id=made-up-cookie-1; Path=/"),
        sender,
        filtered,
    )
    assert len(stored()) == 5
    assert "made-up" not in TAPE.read_text() and "a REDACTED page" in TAPE.read_text()


def test_what_cannot_replay_is_left_out_and_counted(cli):
    events = {"Content_Type": "text/event-stream"}
    outcome = import_yaml(
        cli,
        interaction(path="/login"),
        interaction(status=401),
        interaction("b", status=429),
        interaction("a", "data: {}\n\n", **events),
        interaction("b", "data: {}\n\ndata: [DONE]\n\n", **events),
    )
    for reason in ("neither Jev nor an LLM", "failed, and then asked again"):
        assert f"1 left out: {reason}" in outcome.text
    kept = [(line["request"]["body"]["messages"], "failed" in line) for line in stored()]
    assert kept == [(["Hi"], True), (["a"], True), (["b"], False)]


def test_replies_are_stored_readable_with_their_date(cli):
    old_httpx = interaction("c")
    old_httpx["response"] = {"status_code": 200, "content": '{"n": 3}', "headers": {}}
    import_yaml(
        cli,
        interaction("a", gzip.compress(b'{"n": 1}'), Content_Encoding="gzip", Date="soon"),
        interaction("b", '{"n": 2}', Content_Encoding="gzip", Date="Tue, 13 May 2025 19:07:32 GMT"),
        old_httpx,
    )
    assert [(line["response"]["body"]["n"], line["recordedAt"]) for line in stored()] == [
        (1, None),
        (2, "2025-05-13T19:07:32.000Z"),
        (3, None),
    ]


def test_jevkit_records_replay_and_the_last_duplicate_wins(cli, jev):
    def record(name, noul, **more):
        request = {"state": name, "questions": QUESTIONS}
        answers = {"q": {"type": "noul", "noul": noul}}
        fields = {"v": 1, "id": name, "model": "jev-1.13.0", "request": request, "answers": answers}
        return json.dumps(fields | more)

    asked = {"meta": {"requested_model": "jev-latest"}, "ts": "2026-09-01T12:00:00+02:00"}
    Path("old.jevl").write_text(
        "\n".join([record("a", 0.1), record("b", 0.2), record("a", 0.3, **asked)])
    )
    assert "2 added" in cli("cassette", "import", "old.jevl", "-o", TAPE).text
    assert (replay(jev, "a"), replay(jev, "b", "jev-1.13.0")) == (0.3, 0.2)
    times = [(line["recordedAt"], line["latencyMs"]) for line in stored()]
    assert times == [("2026-09-01T10:00:00.000Z", None), (None, None)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no list of `interactions`"),
        ("interactions: []", "no Jev or LLM exchange"),
        ("interactions:\n- request: {}", "interaction 1 lacks"),
        ("interactions: [\n", "line 2"),
        ("interactions: !!python/object/apply:builtins.list []", "never loaded"),
        ("interactions: " + "[" * 100 + "]" * 100, "nests deeper"),
        ("a: &a {b: 1}\nc: {<<: *a}", "merge keys"),
        ("a: !!timestamp 2026-13-45", "not plain YAML"),
        ('{"v":1,"key":"a"}', "cassette merge"),
        (
            yaml.safe_dump({"interactions": [interaction("a", b"\xff", Content_Encoding="gzip")]}),
            "can't be decoded as 'gzip'",
        ),
    ],
    ids=range(10),
)
def test_a_bad_source_is_named_and_nothing_is_written(cli, content, words):
    Path("old.yaml").write_text(content)
    outcome = cli("cassette", "import", "old.yaml", "-o", TAPE)
    assert (outcome.code, words in outcome.text, TAPE.exists()) == (3, True, False), outcome.text


def test_other_traffic_is_kept_for_the_hosts_that_are_named(cli):
    import httpx

    search = interaction(content='{"hits": 3}', path="/search", content_type="application/json")
    search["request"] |= {"method": "GET", "uri": "http://127.0.0.1:9/s?q=tea", "body": None}
    Path("old.json").write_text(json.dumps({"interactions": [search]}))
    assert "add --record-host 127.0.0.1" in cli("cassette", "import", "old.json", "-o", TAPE).text
    assert cli("cassette", "import", "old.json", "-o", TAPE, "--record-host", "localhost").code == 0
    with jevsim.use("replay", cassette=TAPE, record_hosts=["127.0.0.1"]):
        assert httpx.get("http://127.0.0.1:9/s?q=tea").json() == {"hits": 3}
