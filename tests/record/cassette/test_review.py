"""`jevsim cassette diff` and `drift`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevsim.cli.cassette_changes import changed_words
from jevsim.core.wire.messages import Reply
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.providers.wire import json_request
from tests.record.cassette.test_cassette_commands import exchange, write

OLD, NEW = Path("old.jsonl"), Path("new.jsonl")
POLICY = " ".join(f"Rule {number} holds." for number in range(900))


def chat(system, user, answer, *, id="1", pieces=None):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    request = json_request("POST", "/v1/chat/completions", {"model": "m", "messages": messages})
    if pieces is None:
        choice = {"index": 0, "message": {"content": answer}, "finish_reason": "stop"}
        body = json.dumps({"id": id, "choices": [choice], "usage": {"total_tokens": len(id)}})
        return make_exchange(request, Reply(200, {}, body.encode()))
    deltas = [{"content": answer[at : at + pieces]} for at in range(0, len(answer), pieces)]
    events = [json.dumps({"id": id, "choices": [{"index": 0, "delta": d}]}) for d in deltas]
    stream = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
    return make_exchange(
        request, Reply(200, {"content-type": "text/event-stream"}, stream.encode())
    )


def test_one_word_of_a_long_prompt_shows_once_however_many_requests_have_it(cli):
    def recorded(word, orders):
        system = f"{POLICY} Be {word} to all. {POLICY}"
        return [chat(system, f"Where is order A{n}?", "Soon.", id=word) for n in orders]

    write(OLD, *recorded("kind", range(40)))
    write(NEW, *recorded("brief", reversed(range(40))))
    code, out, _ = cli("cassette", "diff", OLD, NEW)
    assert (code, out.count("Be [-kind-]{+brief+} to all."), len(out) < 500) == (1, 1, True)
    assert "also in 39 later requests" in out
    assert "40 exchanges: 40 changed." in out


def test_a_stream_is_compared_as_its_text(cli):
    write(OLD, chat("s", "u", "It ships on Monday.", pieces=3))
    write(NEW, chat("s", "u", "It ships on Monday.", id="other", pieces=5))
    assert cli("cassette", "diff", OLD, NEW).code == 0
    write(NEW, chat("s", "u", "It ships on Friday.", pieces=5))
    assert "It ships on [-Monday-]{+Friday+}." in cli("cassette", "diff", OLD, NEW).out


def test_repeats_pair_in_order_and_the_rest_is_added_or_removed(cli):
    write(OLD, exchange("a", 0.1), exchange("a", 0.2), chat("s", "gone", "Bye."))
    write(NEW, exchange("a", 0.1), exchange("a", 0.9), exchange("a", 0.3))
    out = cli("cassette", "diff", OLD, NEW).out
    assert "reply answers.q.noul: [-0.2-]{+0.9+}" in out
    assert re.search(r"Removed, line 3: .* gone\n.*\[-\"Bye.\"-\]", out)
    assert "4 exchanges: 1 added, 1 changed, 1 removed, 1 the same." in out


def test_what_changes_a_key_or_is_the_users_own_is_never_left_aside(cli):
    def call(order):
        body = {"content": [{"type": "tool_use", "id": "t", "input": {"id": order}}]}
        request = json_request("POST", "/v1/messages", {"model": "m"})
        return make_exchange(request, Reply(200, {}, json.dumps(body).encode()))

    write(OLD, exchange({"a": 1, "b": 2}), call(7))
    write(NEW, exchange({"b": 2, "a": 1}), call(8))
    out = cli("cassette", "diff", OLD, NEW).out
    assert "in the order or spelling" in out
    assert "content[0].input.id: [-7-]{+8+}" in out


def test_users_text_stays_text(cli):
    write(OLD, chat("s", "u", "fine"))
    write(NEW, chat("s", "u", "\x1b[2J\n::error::x"))
    out = cli("cassette", "diff", OLD, NEW).out
    assert r"{+\x1b[2J\n::error::x+}" in out


@settings(max_examples=100, derandomize=True)
@given(*[st.lists(st.sampled_from(["a", "bb", "c", "1.5"]), min_size=1, max_size=5)] * 2)
def test_both_texts_can_be_read_from_the_marks(old, new):
    shown = changed_words(" ".join(old), " ".join(new)).plain

    def side(dropped):
        return re.sub(r"\[-|-\]|\{\+|\+\}", " ", re.sub(dropped, " ", shown)).split()

    assert (side(r"\{\+.*?\+\}"), side(r"\[-.*?-\]")) == (old, new)


def test_git_diff_reads_this_way_after_the_line_in_the_help(cli):
    line = re.search(r"git config.*gitattributes", cli("cassette", "diff", "--help").text)[0]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def shell(command):
        done = subprocess.run(command, shell=True, env=env, check=True, capture_output=True)
        return done.stdout.decode()

    tape = write(Path("cassettes/a.jsonl"), chat("Be kind.", "u", "Hi."))
    shell(f"git init -q . && {line} && git add cassettes")
    write(tape, chat("Be brief.", "u", "Hi."))
    assert "Be [-kind-]{+brief+}." in shell("git diff")
    assert "1 exchange: 1 added." in shell("git diff --cached")


def answer(noul, model="fake-judge-1"):
    return 200, {"model": model, "answers": {"q": {"type": "noul", "noul": noul}}, "usage": {}}


@pytest.mark.parametrize(
    ("today", "code", "shown"),
    [
        (answer(0.56), 0, "1 answer: 1 the same."),
        (answer(0.85), 0, "1 answer: 1 the same."),
        (answer(0.1), 1, "answers.q.noul: [-0.5-]{+0.1+}"),
        (answer(0.5, "fake-judge-2"), 1, "fake-judge-[-1-]{+2+}"),
        ((503, {"error": "busy"}, {"retry-after": "0"}), 2, "did not answer the request on line 1"),
    ],
)
def test_drift_asks_each_request_once_and_leaves_the_cassette(cli, jev, today, code, shown):
    before = write(OLD, exchange("a", 0.5), exchange("a", 0.8)).read_bytes()
    jev.respond = lambda _: today
    result = cli("cassette", "drift", OLD)
    assert (result.code, OLD.read_bytes()) == (code, before)
    assert shown in result.text


def test_drift_says_what_it_does_not_check(cli, jev):
    fetch = make_exchange(json_request("POST", "https://shop.test/pay", {}), Reply(200, {}, b"{}"))
    write(OLD, fetch, exchange("key [secret]"), exchange("a"), exchange("b"))
    text = cli("cassette", "drift", OLD, "--limit", 1, "--dry-run").text
    assert text.count("1 exchange not checked") == 3
    assert f"Would send 1 request to 127.0.0.1:{jev.server_port}." in text
    assert cli("cassette", "drift", write(NEW, fetch)).code == 3
    assert jev.requests == []
