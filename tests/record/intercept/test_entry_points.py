"""One cassette, recorded at any entry point, replays at the other three."""

import json
from pathlib import Path

import pytest
from typesafe_sdk import TypeSafeClient

import jevsim
from tests.serving import serving

QUESTION = {
    "type": "choice",
    "instructions": "Which team?",
    "criteria": {"sales": None, "bills": "€"},
}
# The SDK compresses the second, and the third is a repeat of the first.
STATES = [{"z": "Zoë", "a": [1, 2.5]}, {"text": "long " * 400}, {"z": "Zoë", "a": [1, 2.5]}]
TAPE = Path("tape.jsonl")


def with_sdk(**options):
    with TypeSafeClient(**options) as client:
        replies = [client.system_one(state, {"team": QUESTION}) for state in STATES]
    return [dict(reply.answers["team"].probabilities) for reply in replies]


def runner(mode, jev, cli):
    cases = [json.dumps({"id": f"c{index}", "state": state}) for index, state in enumerate(STATES)]
    Path("cases.jsonl").write_text("\n".join(cases))
    rubric = {"id": "team", "version": "1", "kind": "question", "question": QUESTION}
    Path("rubrics.json").write_text(json.dumps([rubric]))
    files = ("--dataset", "cases.jsonl", "--rubrics", "rubrics.json", "--cassette", TAPE)
    outcome = cli("run", "--mode", mode, *files, "-o", "run.json")
    assert outcome.code == 0, outcome.text
    run = json.loads(Path("run.json").read_text())
    return [case["checks"][0]["answers"]["team"]["probabilities"] for case in run["cases"]]


def transport(mode, jev, cli):
    return with_sdk(transport=jevsim.Transport(mode, cassette=TAPE))


def use(mode, jev, cli):
    with jevsim.use(mode, cassette=TAPE):
        return with_sdk()


def server(mode, jev, cli):
    with serving(mode, "--cassette", TAPE, upstream=jev.url) as running:
        return with_sdk(base_url=running.url)


ENTRY_POINTS = [runner, transport, use, server]


@pytest.mark.parametrize("recorder", ENTRY_POINTS)
def test_a_cassette_from_one_entry_point_replays_at_the_others(recorder, jev, cli):
    recorded = recorder("record", jev, cli)
    assert recorded[0] != recorded[2]
    for entry_point in ENTRY_POINTS:
        if entry_point is not recorder:
            assert entry_point("replay", jev, cli) == recorded, entry_point.__name__
    assert len(jev.requests) == len(STATES)


def test_the_http_entry_points_simulate_alike(jev, cli):
    assert transport("simulated", jev, cli) == use("simulated", jev, cli)
    assert server("simulated", jev, cli) == use("simulated", jev, cli)
    assert not jev.requests
