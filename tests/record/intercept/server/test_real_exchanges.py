"""Real recordings of Jev and OpenAI, replayed through the real SDKs."""

import json
from pathlib import Path

import httpx2
import openai
import pytest
import yaml
from typesafe_sdk import TypeSafeClient

import jevsim
from tests.serving import serving

TAPE = Path("tape.jsonl")


def shape(value):
    if isinstance(value, dict):
        return {name: shape(item) for name, item in value.items()}
    return [shape(item) for item in value] if isinstance(value, list) else type(value).__name__


def replaying(url):
    return TypeSafeClient(
        api_key="none", base_url=url, transport=jevsim.Transport("replay", cassette=TAPE)
    )


@pytest.fixture(scope="module")
def exchanges(shared):
    return [json.loads(path.read_text()) for path in sorted(shared.glob("jev-exchanges/*.json"))]


@pytest.fixture(scope="module")
def simulator():
    with serving("simulated") as server, httpx2.Client(base_url=server.url) as client:
        yield client


def test_jevs_exchanges_replay_through_its_sdk(cli, jev, exchanges):
    interactions = [
        {
            "request": {
                "method": exchange["request"]["method"],
                "uri": "https://jev.test" + exchange["request"]["path"],
                "body": exchange["request"]["json"] and json.dumps(exchange["request"]["json"]),
            },
            "response": {
                "status": {"code": exchange["status"]},
                "headers": exchange["headers"],
                "body": {"string": json.dumps(exchange["body"])},
            },
        }
        for exchange in exchanges
    ]
    Path("vcr.json").write_text(json.dumps({"interactions": interactions}))
    assert cli("cassette", "import", "vcr.json", "-o", TAPE).code == 0
    successes = [exchange for exchange in exchanges if exchange["status"] == 200]
    with replaying(jev.url) as sdk:
        for exchange in successes:
            body = exchange["request"]["json"]
            reply = sdk.system_one(**body) if body else sdk.models.list()
            assert reply.model_dump(mode="json", exclude_unset=True) == exchange["body"]
            assert reply.request_id == exchange["headers"]["x-typesafe-request-id"]
    assert (len(successes), jev.requests) == (5, [])


def test_the_simulator_has_jevs_statuses_and_shapes(simulator, exchanges):
    # Offline there is no key to refuse.
    compared = [exchange for exchange in exchanges if exchange["status"] != 401]
    for exchange in compared:
        sent, real = exchange["request"], exchange["body"]
        reply = simulator.request(sent["method"], sent["path"], json=sent["json"])
        assert reply.status_code == exchange["status"]
        assert reply.headers.keys() >= exchange["headers"].keys()
        assert shape(reply.json()) == shape(real)
        if reply.status_code == 422:
            assert reply.json() == real
    assert len(compared) == 6


def pack_calls(folder):
    """Each request and prediction, put together without jevsim's reader."""
    questions = {}
    for key, given in yaml.safe_load((folder / "pack.yaml").read_text())["questions"].items():
        questions[key] = {"type": given["type"], "instructions": given["instructions"]}
        if given["type"] == "score":
            questions[key]["criteria"] = [given["level_descriptions"][n] for n in given["levels"]]
        elif given["type"] == "choice":
            questions[key]["criteria"] = given["options"]
    cases, predictions = (
        list(map(json.loads, (folder / name).read_text().splitlines()))
        for name in ("cases.jsonl", "predictions.jsonl")
    )
    states = {case["id"]: case["state"] for case in cases}
    for prediction in predictions:
        state = states[prediction["case_id"]]
        yield {"model": "jev-latest", "state": state, "questions": questions}, prediction


@pytest.mark.parametrize("name", ["demo-triage", "demo-relevance"])
def test_jevassert_packs_replay_and_simulate_alike(cli, jev, shared, simulator, name):
    folder = shared / "jevassert" / name
    assert cli("cassette", "import", folder, "-o", TAPE).code == 0
    calls = list(pack_calls(folder))
    with replaying(jev.url) as sdk:
        for body, prediction in calls:
            reply = sdk.system_one(**body).model_dump(mode="json", exclude_unset=True)
            assert reply == {field: prediction[field] for field in ("model", "answers", "usage")}
            simulated = simulator.post("/v1/systemone", json=body).json()
            assert shape(simulated["answers"]) == shape(prediction["answers"])
    lines = [json.loads(line) for line in TAPE.read_text().splitlines()]
    times = [(line["recordedAt"], line["latencyMs"]) for line in lines]
    assert times == [(None, prediction["latency_ms"]) for _, prediction in calls] != []


def test_openai_cassettes_import_and_replay_with_no_cookie_left(cli, shared):
    sources = sorted(shared.glob("openai-cassettes/*.yaml"))
    assert "5 added" in cli("cassette", "import", *sources, "-o", TAPE).text
    assert not any(w in TAPE.read_text().lower() for w in ("cookie", "must-not-be", "example-org"))
    said = []
    with (
        serving("replay", "--cassette", TAPE) as server,
        openai.OpenAI(api_key="none", base_url=f"{server.url}/v1") as llm,
    ):
        for source in sources:
            for interaction in yaml.safe_load(source.read_text())["interactions"]:
                body = json.loads(interaction["request"]["body"])
                reply = llm.chat.completions.create(**body)
                if body["stream"]:
                    parts = [choice.delta for chunk in reply for choice in chunk.choices]
                else:
                    parts = [reply.choices[0].message]
                calls = [call.function for part in parts for call in part.tool_calls or ()]
                text = "".join(part.content or "" for part in parts)
                said.append(text + "".join((call.name or "") + call.arguments for call in calls))
    assert said[0] == 'multiply{"a":1231,"b":2331}'
    assert "2,869,461" in said[1]
    assert said[2:] == [
        'lookup_population{"country":"Crumpet"}',
        'can_have_dragons{"population":123124}',
        "YES",
    ]
