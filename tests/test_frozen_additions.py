"""A cascade and a cassette of tools, as they were first stored. Never regenerate them."""

import httpx2

import jevsim
from tests.paths import FROZEN

# Empty, so that a real call fails. The function's code is part of its key.
TICKETS = []


@jevsim.recorded
def next_ticket():
    return TICKETS.pop()


def ask(name):
    body = {"model": "m", "messages": [{"role": "user", "content": f"I am {name}."}]}
    httpx2.post("http://127.0.0.1:9/v1/chat/completions", json=body).raise_for_status()


def test_a_cascade_is_still_a_judge(cli):
    stored = FROZEN / "cascade-v1.json"
    cli("init")
    outcome = cli("run", "--config", "open-judges.toml", "--judge", f"cascade:{stored}")
    # The stored curve escalates 3.3% of 300 checks at its threshold.
    assert "10 checks went on to the second judge" in outcome.out + outcome.err


def test_a_tool_answers_by_the_model_call_that_it_followed():
    tape, tickets = FROZEN / "cassette-tools.jsonl", {}
    with jevsim.use("replay", cassette=tape, record_hosts=["127.0.0.1"]):
        # They were recorded in the other order.
        for name in ("Bo", "Ann"):
            ask(name)
            tickets[name] = next_ticket()
        assert httpx2.get("http://127.0.0.1:8643/logo.bin").content == b"\x00\xff\x10"
    assert tickets == {"Ann": 1, "Bo": 2}
