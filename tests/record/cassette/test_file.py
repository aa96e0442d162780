"""The cassette file: reading, appending, damage, and what a miss says."""

import json
import random
import subprocess
import sys

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.core.errors import InputError, MissError
from jevsim.core.wire.messages import Reply
from jevsim.record.backends.backend import Miss
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.jev.keys import SYSTEM_ONE
from jevsim.record.providers.wire import json_request
from tests.paths import ROOT


def request(state, **question):
    body = {"state": state, "model": "m", "questions": {"q": {"type": "noul"} | question}}
    return json_request("POST", SYSTEM_ONE, body)


def answer(p):
    body = b'{"model":"m","answers":{"q":{"type":"noul","noul":%b}}}' % str(p).encode()
    return Reply(200, {}, body)


def opened(mode, cassette, **options):
    return open_backend(Options(mode=mode, cassette=cassette, **options))


def record(path, pairs):
    with opened("record", cassette=path) as backend:
        for asked, reply in pairs:
            backend.keep(asked, reply)


def replay(path, *requests):
    with opened("replay", cassette=path) as backend:
        replies = [backend.look_up(asked) for asked in requests]
    return [None if isinstance(reply, Miss) else reply.content for reply in replies]


def miss_message(path, asked):
    with opened("replay", cassette=path) as backend, pytest.raises(MissError) as caught:
        backend.look_up(asked)
        raise backend.misses.error_for_all()
    return str(caught.value)


@pytest.fixture
def tape(tmp_path):
    path = tmp_path / "tape.jsonl"
    record(path, [(request(f"state {n}"), answer(n / 10)) for n in range(3)])
    return path


def test_repeats_replay_in_order_and_then_the_last_again(tape):
    record(tape, [(request("again"), answer(p)) for p in (0.61, 0.48, 0.55)])
    assert replay(tape, *[request("again")] * 4) == [
        answer(p).content for p in (0.61, 0.48, 0.55, 0.55)
    ]


def test_numbers_replay_digit_for_digit(tape):
    record(tape, [(request("x"), answer("0.47000000000000003")), (request("y"), answer("0.500"))])
    assert replay(tape, request("x"), request("y")) == [
        answer("0.47000000000000003").content,
        answer("0.500").content,
    ]


@pytest.mark.parametrize(
    "resave",
    [
        lambda b: b.replace(b"\n", b"\r\n"),
        lambda b: b"\xef\xbb\xbf" + b,
        bytes.rstrip,
        lambda b: b.replace(b"\n", b"\n\n"),
    ],
)
def test_a_resaved_cassette_replays_and_takes_more(tape, resave):
    tape.write_bytes(resave(tape.read_bytes()))
    record(tape, [(request("state 3"), answer(0.3))])
    states = [request(f"state {n}") for n in range(4)]
    assert replay(tape, *states) == [answer(n / 10).content for n in range(4)]


def test_a_line_torn_anywhere_is_passed_over_and_then_replaced(tape):
    whole = tape.read_bytes()
    last = whole.rindex(b"\n", 0, -1) + 1
    for cut in range(last + 1, len(whole) - 1, 17):
        tape.write_bytes(whole[:cut])
        assert replay(tape, request("state 1"), request("state 2")) == [answer(0.1).content, None]
        with opened("record", cassette=tape) as backend:
            backend.look_up(request("state 1"))
            backend.keep(request("state 2"), answer(0.9))
            assert (
                backend.cassette.answer(request("state 2").key(), 0).as_reply().content
                == answer(0.9).content
            )
        assert len([json.loads(line) for line in tape.read_bytes().splitlines()]) == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"<<<<<<< HEAD", "merge-conflict"),
        (b'{"v":1,"key":"ab', "torn"),
        (b'{"v":1,"key":ab}', "damaged"),
        (b'{"v":99}', "Upgrade"),
    ],
)
def test_a_bad_line_is_named(tape, line, cause):
    first, *rest = tape.read_bytes().splitlines(keepends=True)
    tape.write_bytes(b"".join([first, line + b"\n", *rest]))
    with pytest.raises(InputError, match=f"tape.jsonl, line 2: .*{cause}"):
        Cassette(tape)


def test_some_other_file_is_never_taken_for_a_torn_cassette(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my only notes")
    with pytest.raises(InputError, match="line 1"):
        opened("record", cassette=path)


@given(st.data())
def test_damage_gives_an_error_or_a_cassette_and_nothing_else(tmp_path_factory, data):
    line = msgspec.json.encode(make_exchange(request("é"), answer(0.5))) + b"\n"
    start = data.draw(st.integers(0, len(line)))
    damaged = (
        line[:start]
        + data.draw(st.binary(max_size=4))
        + line[start + data.draw(st.integers(0, 4)) :]
    )
    (path := tmp_path_factory.getbasetemp() / "damaged.jsonl").write_bytes(damaged + line)
    try:
        (content,) = replay(path, request("é"))
    except InputError as error:
        assert "line" in str(error)
    else:
        assert content is not None


WRITER = """
import sys
from pathlib import Path
from tests.record.cassette.test_file import answer, record, request
sys.stdin.read()
pairs = [(request(f"{sys.argv[2]}-{n}" + "x" * 9000), answer(n / 100)) for n in range(25)]
record(Path(sys.argv[1]), pairs)
"""


def test_eight_processes_record_to_one_file(tmp_path):
    path, root = tmp_path / "tape.jsonl", ROOT
    command = [sys.executable, "-c", WRITER, str(path)]
    writers = [
        subprocess.Popen([*command, str(n)], stdin=subprocess.PIPE, cwd=root) for n in range(8)
    ]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 8
    asked = [request(f"{w}-{n}" + "x" * 9000) for w in range(8) for n in range(25)]
    assert replay(path, *asked) == [answer(n / 100).content for n in range(25)] * 8


@pytest.mark.parametrize("shared_text", [True, False])
def test_a_miss_finds_one_changed_word_in_long_entries(tmp_path, shared_text):
    def text(entry):
        rng = random.Random(0 if shared_text else entry)
        words = rng.choices(["river", "stone", "lamp", "cloud"], k=3500)
        return " ".join([*words[:2000], "walnut", *words[2000:], f"entry-{entry}"])

    path = tmp_path / "tape.jsonl"
    record(path, [(request({"doc": [text(n)]}), answer(0.5)) for n in range(1, 21)])
    message = miss_message(path, request({"doc": [text(13).replace("walnut", "almond")]}))
    for part in ("tape.jsonl", "line 13", "$.state.doc[0]", "walnut", "almond", "record"):
        assert part in message
    assert len(message.splitlines()) < 20
    assert len(message) < 800


def test_a_miss_says_when_only_the_order_differs(tape):
    record(tape, [(request("s", criteria={"true": "a", "false": "b"}), answer(0.5))])
    message = miss_message(tape, request("s", criteria={"false": "b", "true": "a"}))
    assert "$.questions.q.criteria: only the order differs" in message


def test_a_miss_tells_a_number_from_its_text(tape):
    record(tape, [(request({"n": 1}), answer(0.5))])
    assert 'recorded: 1\n    sent:     "1"' in miss_message(tape, request({"n": "1"}))


def test_an_invalid_answer_is_asked_again_even_if_the_path_has_a_query():
    asked = msgspec.structs.replace(request("s"), path=f"{SYSTEM_ONE}?region=eu")
    assert [make_exchange(asked, answer(p)).failed for p in (0.5, 1.5)] == [False, True]
