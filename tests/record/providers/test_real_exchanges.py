"""Real exchanges with each kind of endpoint, which pydantic-ai recorded (MIT)."""

import base64
import json
from pathlib import Path

import httpx2
import pytest
import yaml

import jevsim
from tests.serving import serving


def content(part):
    return base64.b64decode(part["base64"]) if "base64" in part else part["text"].encode()


def url(call):
    return f"https://{call['host']}{call['path']}"


@pytest.fixture
def calls(shared):
    lines = (shared / "provider-exchanges.jsonl").read_text("utf-8").splitlines()
    return [call for call in map(json.loads, lines) if call["path"] != "/mcp"]


def check(client, calls):
    assert len(calls) == 43
    for call in calls:
        asked, expected = call["request"], call["response"]
        headers = {"content-type": asked["contentType"]}
        got = client.request(call["method"], url(call), content=content(asked), headers=headers)
        if "json" in expected["contentType"]:
            assert got.json() == json.loads(content(expected)), call["path"]
        else:
            assert got.content == content(expected), call["path"]


def unreachable(request):
    pytest.fail(f"{request.url} was not caught")


def replaying(tape):
    upstream = httpx2.MockTransport(unreachable)
    return httpx2.Client(transport=jevsim.Transport("replay", cassette=tape, upstream=upstream))


def test_each_records_and_replays(calls, tape):
    answers = (call["response"] for call in calls)

    def answer(_):
        reply = next(answers)
        headers = {"content-type": reply["contentType"]}
        return httpx2.Response(200, headers=headers, content=content(reply))

    transport = jevsim.Transport("record", cassette=tape, upstream=httpx2.MockTransport(answer))
    with pytest.warns(match="no whole answer"), httpx2.Client(transport=transport) as client:
        check(client, calls)
    with replaying(tape) as client:
        check(client, calls)
    failed = [line for line in tape.read_text("utf-8").splitlines() if '"failed":true' in line]
    assert ["tool_use_failed" in line for line in failed] == [True]


def test_each_imports_and_replays_at_the_server_too(calls, tape, cli):
    interactions = [
        {
            "request": {
                "method": call["method"],
                "uri": url(call),
                "headers": {"content-type": [call["request"]["contentType"]]},
                "body": content(call["request"]),
            },
            "response": {
                "status": {"code": 200},
                "headers": {"content-type": [call["response"]["contentType"]]},
                "body": {"string": content(call["response"])},
            },
        }
        for call in calls
    ]
    Path("old.yaml").write_text(yaml.dump({"interactions": interactions}, Dumper=yaml.CSafeDumper))
    assert "43 added" in cli("cassette", "import", "old.yaml", "-o", tape).text
    assert cli("cassette", "verify", tape).code == 0
    with replaying(tape) as client:
        check(client, calls)
    with serving("replay", "--cassette", tape) as server:
        ours = httpx2.URL(server.url)

        def to_the_server(request):
            request.url = ours.copy_with(raw_path=request.url.raw_path)
            request.headers["host"] = ours.netloc.decode()

        with httpx2.Client(event_hooks={"request": [to_the_server]}) as client:
            check(client, calls)
