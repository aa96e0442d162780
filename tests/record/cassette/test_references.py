"""A cassette stores the long parts that requests repeat only once."""

import json
import random
from base64 import b64encode
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevsim.core.errors import InputError
from jevsim.core.files import write_lines
from jevsim.core.wire.messages import Reply
from jevsim.record.backends.offline import ReplayBackend
from jevsim.record.cassette import rewriting
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.references import shortened
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.verification import verify
from jevsim.record.providers.wire import json_request
from jevsim.record.pytest.drafts import draft_of, replace_with_draft

CHAT = "/v1/chat/completions"
FROZEN = Path(__file__).parents[2] / "frozen" / "cassette-v3-references.jsonl"
IMAGE = b64encode(random.Random(0).randbytes(30_000)).decode()


def exchange(body, path=CHAT, status=200):
    request = json_request("POST", path, body)
    content = b'{"answers":"%b"}' % request.key().encode()
    return make_exchange(request, Reply(status, {"content-type": "application/json"}, content))


def said(number, topic=""):
    role = "assistant" if number % 2 else "user"
    return {"role": role, "content": f"{topic} message {number} " + "so it goes " * 15}


def chat(turns, topic=""):
    return [
        exchange({"model": "m", "messages": [said(n, topic) for n in range(2 * turn + 1)]})
        for turn in range(turns)
    ]


def record(path, exchanges):
    cassette = Cassette(path)
    for one in exchanges:
        cassette.append(one)
    return path


def read(path):
    return [one for _, one in read_exchanges(path)]


def marked(messages):
    """Anthropic's clients move a mark for the cache to the last message."""
    return [*messages[:-1], messages[-1] | {"cache_control": {"type": "ephemeral"}}]


def few_words(count):
    return [{"role": "user", "content": "ab"[n.bit_count() % 2] * 150} for n in range(count)]


SHAPES = {
    "messages": lambda history: {"messages": history},
    "responses": lambda history: {"instructions": "Be brief. " * 200, "input": history},
    "gemini": lambda history: {"contents": [{"parts": [part]} for part in history]},
    "moving mark": lambda history: {"messages": marked(history)},
    "changing prompt": lambda history: {"messages": [said(len(history), "now"), *history]},
    "window": lambda history: {"messages": [said(0, "system"), *history[-30:]]},
    "equal turns": lambda history: {"messages": [said(n % 2) for n in range(len(history))]},
    "few words": lambda history: {"messages": few_words(len(history))},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_turns_take_at_most_twelve_times_the_bytes(tmp_path, shape):
    exchanges = [exchange(SHAPES[shape]([said(n) for n in range(2 * t + 1)])) for t in range(100)]
    write_lines(short := tmp_path / "short.jsonl", shortened(exchanges[:10]))
    write_lines(long := tmp_path / "long.jsonl", shortened(exchanges))
    assert long.stat().st_size <= 12 * short.stat().st_size
    assert read(long) == exchanges


def test_a_line_shows_its_new_turn_and_short_ones_stay_plain(tmp_path):
    exchanges = chat(12)
    tape = record(record(tmp_path / "tape.jsonl", exchanges[:-1]), exchanges[-1:])
    lines = [json.loads(line) for line in tape.read_text().splitlines()]
    history = {"$from": f"{exchanges[-2].key}/messages/0:21"}
    assert lines[-1]["request"]["body"]["messages"] == [history, said(21), said(22)]
    assert (lines[1]["v"], lines[-1]["v"]) == (1, 3)
    assert lines[1]["request"]["body"]["messages"] == [said(0), said(1), said(2)]
    assert read(tape) == exchanges


def test_an_image_is_stored_once_wherever_it_stands(tmp_path):
    bodies = [
        {"messages": [{"content": [{"text": "What?"}, {"data": IMAGE}]}]},
        {"messages": [said(0), {"content": [{"data": IMAGE, "detail": "low"}]}]},
        {"images": [IMAGE]},
    ]
    exchanges = [*map(exchange, bodies), exchange(bodies[0])]
    tape = record(tmp_path / "tape.jsonl", exchanges)
    assert tape.read_text().count(IMAGE) == 1
    assert read(tape) == exchanges


PARTS = st.sampled_from(["a" * 1100, "é\n" * 300, "b" * 400, 1.5, None, {"$from": "x/y"}, []])
NAMES = st.sampled_from(["messages", "0", "a/b", "0:1", ""])
VALUES = st.recursive(
    PARTS, lambda v: st.lists(v, max_size=6) | st.dictionaries(NAMES, v), max_leaves=8
)


@settings(max_examples=30)
@given(st.lists(VALUES, max_size=8), st.randoms(use_true_random=False))
def test_any_requests_come_back_exactly_in_any_order(tmp_path_factory, values, rng):
    tape = tmp_path_factory.getbasetemp() / "any.jsonl"
    exchanges = [exchange({"x": values[: n + 1], "y": value}) for n, value in enumerate(values)] * 2
    pairs = list(zip(exchanges, shortened(exchanges), strict=True))
    rng.shuffle(pairs)
    write_lines(tape, [line for _, line in pairs])
    assert read(tape) == [whole for whole, _ in pairs]


def test_two_recorders_and_a_kill(tmp_path):
    tape = record(tmp_path / "tape.jsonl", chat(5))
    first, second = Cassette(tape), Cassette(tape)
    for one, other in zip(chat(9)[5:], chat(4, "other " * 200), strict=True):
        first.append(one)
        second.append(other)
        with tape.open("ab") as stream:
            stream.write(b'{"v":3,"key":"ab')
    assert {one.key for one in read(tape)} == {one.key for one in chat(9) + chat(4, "other " * 200)}
    assert all(one.as_request().key() == one.key for one in read(tape))


def test_a_recorder_refers_to_nothing_that_a_rewrite_has_dropped(tmp_path):
    exchanges = chat(9)
    cassette = Cassette(tape := tmp_path / "tape.jsonl")
    for one in exchanges[:-1]:
        cassette.append(one)
    write_lines(tape, exchanges[:1])
    cassette.append(exchanges[-1])
    assert read(tape) == [exchanges[0], exchanges[-1]]


def test_a_shortened_failure_is_taken_back(tmp_path):
    cassette = Cassette(record(tmp_path / "tape.jsonl", chat(6)))
    failure = exchange({"model": "m", "messages": [said(n) for n in range(13)]}, status=503)
    cassette.append(failure)
    assert cassette.failure(failure.key).request.whole_v
    assert cassette.retract(failure)
    for one in chat(8)[6:]:
        cassette.append(one)
    assert read(cassette.path) == chat(8)


def test_a_deleted_line_is_a_miss_and_a_clear_error_until_it_is_recorded_again(tmp_path):
    exchanges = chat(9)
    tape = record(tmp_path / "tape.jsonl", exchanges)
    lines = tape.read_bytes().splitlines(keepends=True)
    tape.write_bytes(b"".join(lines[:5] + lines[6:]))
    with ReplayBackend(Redactor(), Cassette(tape), None) as replay:
        outcomes = [replay.look_up(one.as_request()) for one in exchanges]
        assert "9 items recorded" in str(replay.misses.error_for_all())
    assert not isinstance(outcomes.pop(5), Reply)
    others = exchanges[:5] + exchanges[6:]
    assert [reply.content for reply in outcomes] == [one.as_reply().content for one in others]
    before = tape.read_bytes()
    with pytest.raises(InputError, match=f"line 6: .*{exchanges[5].key}, which is gone"):
        rewriting.prune(tape, Redactor())
    assert tape.read_bytes() == before
    assert [finding.line for finding in verify(tape, Redactor()).findings] == [6, 7, 8]
    assert read(record(tape, [exchanges[5]])) == [*others, exchanges[5]]


def test_recording_afresh_gets_past_lines_that_have_lost_a_part(tmp_path):
    exchanges = chat(9)
    tape = record(tmp_path / "tape.jsonl", exchanges)
    tape.write_bytes(b"".join(tape.read_bytes().splitlines(keepends=True)[6:]))
    record(draft_of(tape), exchanges[:7])
    replace_with_draft(tape, keeps_old=True)
    assert read(tape) == exchanges[7:] + exchanges[:7]


def test_it_opens_as_an_editor_or_a_script_saves_it(tmp_path):
    tape = record(tmp_path / "tape.jsonl", chat(8))
    spaced = [json.dumps(json.loads(line)) for line in tape.read_text().splitlines()]
    tape.write_text("\r\n\r\n".join(reversed(spaced)), encoding="utf-8-sig")
    assert verify(tape, Redactor()) == (8, [])
    assert [rewriting.keyed_request(one) for one in read(tape)[::-1]] == [
        one.as_request() for one in chat(8)
    ]


def test_a_reader_follows_a_recording(tmp_path):
    tape = record(tmp_path / "tape.jsonl", chat(6))
    reader = (one for _, one in read_exchanges(tape))
    first = [next(reader) for _ in range(6)]
    record(tape, chat(9)[6:])
    assert [*first, *reader] == chat(9)


def test_rewriting_keeps_it_whole_and_short(tmp_path):
    tape = record(tmp_path / "tape.jsonl", chat(12, "hunter2-hunter2"))
    before = tape.read_bytes()
    assert rewriting.prune(tape, Redactor()).rewritten == 0
    assert rewriting.rekey(tape, Redactor()).rewritten == 0
    assert rewriting.add(tape, [read(tape)], Redactor()).duplicates == 12
    assert tape.read_bytes() == before
    redactor = Redactor(secrets=["hunter2-hunter2"])
    assert len(verify(tape, redactor).findings) == 12
    assert rewriting.prune(tape, redactor).rewritten == 12
    assert b"hunter2" not in tape.read_bytes()
    assert tape.read_bytes().count(b"$from") == before.count(b"$from")
    assert verify(tape, redactor) == (12, [])


def test_references_that_double_a_request_are_refused(tmp_path):
    lines = [{"messages": ["x" * 2_000_000]}]
    lines += [{"messages": [{"$from": f"k{n}/messages"}] * 8} for n in range(20)]
    tape = tmp_path / "tape.jsonl"
    common = {"v": 3, "recordedAt": None, "latencyMs": None, "response": {"status": 200}}
    request = {"method": "POST", "path": CHAT, "wholeV": 1}
    stored = [{"key": f"k{n}", "request": request | {"body": one}} for n, one in enumerate(lines)]
    write_lines(tape, [common | line for line in stored])
    with pytest.raises(InputError, match=r"line 3: .*over the limit"):
        read(tape)


def test_the_frozen_sample_opens_whole():
    exchanges = read(FROZEN)
    assert FROZEN.read_text().count("$from") == 5
    assert [one.as_request().key() for one in exchanges] == [one.key for one in exchanges]
    assert json.loads(exchanges[5].as_request().body)["messages"] == [said(n) for n in range(11)]
