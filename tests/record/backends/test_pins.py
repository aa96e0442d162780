"""Users' cassettes depend on these keys, and their tests on what a seed gives."""

import json
from functools import cache

import httpx2
import pytest

import jevsim
from tests.paths import FROZEN
from tests.record.backends.traffic import CAUGHT, FAULTY, SIMULATED, outcome, record, simulate

SAMPLE = FROZEN / "wire-v1"
# The intended differences from the sample. In it, these model lists have Jev's id header.
OWN_ID_HEADERS = {"models of openai": "x-request-id", "models of anthropic": "request-id"}
# And it lacks values that clients need. Each entry has the released text and today's.
NEEDED_BY_CLIENTS = {
    "Jev's token counts": (
        '"usage":{"input_tokens":null,"output_tokens":null}',
        '"usage":{"input_tokens":0,"output_tokens":0}',
    ),
    "the stage of an Anthropic model's life": (
        '"display_name":"jevsim"',
        '"display_name":"jevsim","lifecycle":"active"',
    ),
}
CHAT_COUNTS = '"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}'
RESPONSE_COUNTS = (
    '"usage":{"input_tokens":0,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},'
    '"output_tokens":0,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":0}'
)


@cache
def frozen(name):
    """The lines of a frozen file, by their case."""
    lines = (SAMPLE / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return {json.loads(line).get("case") or case_of(line): line for line in lines}


def case_of(line):
    return json.loads(line)["response"]["body"]["case"]


def replies(name, case):
    released = json.loads(frozen(name)[case])["replies"]
    return [one if one == "timeout" else one | {"text": today(one["text"])} for one in released]


def today(text):
    """Add to a released reply what its clients need."""
    for released, new in NEEDED_BY_CLIENTS.values():
        text = text.replace(released, new)
    if '"object":"chat.completion",' in text:
        return f"{text[:-1]},{CHAT_COUNTS}}}"
    if '"object":"response",' in text:
        # Of a stream, only the last event has the counts.
        before, _, after = text.rpartition('"usage":null')
        return before + RESPONSE_COUNTS + after
    return text


def unreachable(request):
    pytest.fail(f"{request.url} went live")


@pytest.fixture(scope="module")
def client():
    with httpx2.Client(verify=False, trust_env=False) as client:
        yield client


def test_every_frozen_case_is_still_run():
    assert frozen("cassette").keys() == CAUGHT.keys()
    assert frozen("simulated").keys() == SIMULATED.keys()
    assert frozen("faults").keys() == FAULTY.keys()


@pytest.mark.parametrize("case", CAUGHT)
def test_a_request_is_keyed_and_stored_as_released(case, tmp_path):
    record(case, tmp_path / "tape.jsonl")
    # Pairs, since the order of a body's fields is part of its key.
    new, old = (
        dict(json.loads(line, object_pairs_hook=list))
        for line in ((tmp_path / "tape.jsonl").read_bytes(), frozen("cassette")[case])
    )
    assert new["request"] == old["request"]
    assert new["key"] == old["key"]


@pytest.mark.parametrize("case", CAUGHT)
def test_a_released_recording_replays(case, tmp_path, client):
    tape, sent = tmp_path / "tape.jsonl", CAUGHT[case]
    tape.write_text(frozen("cassette")[case] + "\n", encoding="utf-8")
    upstream = httpx2.MockTransport(unreachable)
    transport = jevsim.Transport("replay", cassette=tape, upstream=upstream, **sent.options)
    with httpx2.Client(transport=transport) as own_client:
        assert sent.by(own_client).json() == {"case": case}
    with jevsim.use("replay", cassette=tape, **sent.options):
        assert sent.by(client).json() == {"case": case}


@pytest.mark.parametrize("case", SIMULATED)
def test_a_simulated_reply_is_as_released(case, client):
    sent, expected = SIMULATED[case], replies("simulated", case)
    if case in OWN_ID_HEADERS:
        headers = expected[0]["headers"]
        headers[OWN_ID_HEADERS[case]] = headers.pop("x-typesafe-request-id")
    assert simulate(sent, len(expected)) == expected
    with jevsim.use("simulated", **sent.options) as controls:
        for script in sent.scripts:
            controls.script(**script)
        assert [outcome(sent, client) for _ in expected] == expected


@pytest.mark.parametrize("case", FAULTY)
def test_faults_come_in_the_released_order(case):
    expected = replies("faults", case)
    assert simulate(FAULTY[case], len(expected)) == expected
