"""Stale lines replay until a recording has asked again."""

import json

import pytest

from jevsim.core.files import write_lines
from jevsim.core.wire.messages import Reply
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.rewriting import add, prune, rekey
from jevsim.record.cassette.stale import as_stale
from jevsim.record.cassette.verification import verify
from jevsim.record.providers.wire import json_request
from tests.paths import FROZEN

REQUEST = json_request("POST", "/v1/chat/completions", {"model": "m", "messages": []})


def reply(word, status=200):
    return Reply(status, {"content-type": "application/json"}, b'{"said":"%b"}' % word)


@pytest.fixture
def cassette(tmp_path):
    path = tmp_path / "c.jsonl"
    write_lines(path, [as_stale(make_exchange(REQUEST, reply(word))) for word in (b"a", b"b")])
    return path


def record(cassette, answer):
    with open_backend(Options(mode="record", cassette=cassette)) as backend:
        forward = backend.look_up(REQUEST)
        assert isinstance(forward, Forward)
        forward.keep(REQUEST, answer)


def replayed(cassette):
    with open_backend(Options(mode="replay", cassette=cassette)) as backend:
        return backend.look_up(REQUEST).content, backend.stale_hits


@pytest.mark.parametrize("status", [200, 400])
def test_a_recording_takes_the_place_of_stale_lines(cassette, status):
    assert replayed(cassette) == (b'{"said":"a"}', 1)
    record(cassette, reply(b"new", status))
    assert replayed(cassette) == (b'{"said":"new"}', 0)
    prune(cassette, Redactor())
    assert [line.response.status for _, line in read_exchanges(cassette)] == [status]


def test_the_frozen_sample_replays():
    assert replayed(FROZEN / "cassette-v3-stale.jsonl") == (b'{"said":"a"}', 1)


def test_an_outage_leaves_the_stale_answer(cassette):
    record(cassette, reply(b"down", 503))
    assert replayed(cassette) == (b'{"said":"a"}', 1)


def test_upkeep_leaves_a_line_stale(cassette, tmp_path):
    prune(cassette, Redactor())
    rekey(cassette, Redactor(volatile=["uuid"]))
    merged = tmp_path / "merged.jsonl"
    add(merged, [[line for _, line in read_exchanges(cassette)]], Redactor())
    assert [(line.v, line.stale) for _, line in read_exchanges(merged)] == [(3, True)] * 2
    assert verify(merged, Redactor()).findings == []


def simulated(word, status=200):
    answer = reply(word, status)
    answer.headers["x-jevsim-simulated"] = "true"
    return answer


def ask_in_turn(cassette, mode, answers):
    """Send the request once for each of the service's answers, and return what the caller saw."""
    seen = []
    with open_backend(Options(mode=mode, cassette=cassette)) as backend:
        for answer in answers:
            outcome = backend.look_up(REQUEST)
            if isinstance(outcome, Forward):
                outcome = outcome.keep(REQUEST, answer)
            seen.append(json.loads(outcome.content)["said"])
    return "".join(seen)


def test_a_real_answer_takes_the_place_of_simulated_ones(tape):
    assert ask_in_turn(tape, "record", map(simulated, (b"a", b"b"))) == "ab"
    record(tape, reply(b"!", 503))
    assert ask_in_turn(tape, "replay", range(2)) == "ab"
    assert ask_in_turn(tape, "record", map(reply, (b"x", b"y"))) == "xy"
    assert ask_in_turn(tape, "replay", range(2)) == "xy"
    assert ask_in_turn(tape, "record", map(simulated, (b"a", b"b"))) == "xy"
    prune(tape, Redactor())
    assert len(list(read_exchanges(tape))) == 2


def test_recording_the_simulator_again_adds_only_what_is_new(tape):
    ask_in_turn(tape, "record", map(simulated, (b"a", b"b")))
    assert ask_in_turn(tape, "record", map(simulated, (b"c", b"d", b"e"))) == "abe"
    assert ask_in_turn(tape, "replay", range(3)) == "abe"
    assert len(list(read_exchanges(tape))) == 3


def test_a_simulated_failure_is_stored_once(tape):
    for _ in range(2):
        record(tape, simulated(b"no", 400))
    assert len(list(read_exchanges(tape))) == 1
