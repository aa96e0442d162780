"""`jevsim cassette list`, `show`, `verify`, `prune` and `merge`."""

import json
import shutil
import threading
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevsim.core.wire.messages import Reply
from jevsim.record.cassette import lines, rewriting
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.used_keys import read_used_keys, write_used_keys
from jevsim.record.providers.jev.keys import SYSTEM_ONE
from jevsim.record.providers.wire import json_request
from tests.paths import FROZEN
from tests.record.cassette.test_file import opened

TAPE = Path("tape.jsonl")
SAMPLE = FROZEN / "used-keys-v1.json"


def request(state):
    questions = {"q": {"type": "noul", "instructions": "Urgent?"}}
    body = {"model": "jev-latest", "state": state, "questions": questions}
    return json_request("POST", SYSTEM_ONE, body)


def exchange(state, noul=0.5, status=200):
    body = {"model": "fake-judge-1", "answers": {"q": {"type": "noul", "noul": noul}}, "usage": {}}
    reply = Reply(status, {}, json.dumps(body).encode(), 12.5, None, "2026-01-02T03:04:05.000Z")
    return make_exchange(request(state), reply)


def write(path, *exchanges):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(msgspec.json.encode(each) + b"\n" for each in exchanges))
    return path


def held(path):
    return [
        (line["request"]["body"]["state"], line["response"]["body"]["answers"]["q"]["noul"])
        for line in map(json.loads, path.read_text().splitlines())
    ]


def test_list_finds_cassettes_among_other_files(cli):
    write(Path("tests/a.jsonl"), exchange("a"), exchange("a"), exchange("b", status=400))
    Path("cases.jsonl").write_text('{"id": "x"}\n')
    text = cli("cassette", "list").text
    assert "3 exchanges of 2 requests, 1 failed, newest 2026-01-02" in text
    assert "fake-judge-1 (3)" in text and "cases" not in text


def test_show_lists_and_prints_by_line_or_key(cli):
    write(TAPE, exchange("first \x1b[2J"), exchange("second", 0.47000000000000003))
    index = cli("cassette", "show", TAPE).out
    assert "second" in index and "\x1b" not in index
    by_line = cli("cassette", "show", TAPE, 2)
    assert "0.47000000000000003" in by_line.out and "12.5 ms" in by_line.out
    assert cli("cassette", "show", TAPE, request("second").key()[:8]) == by_line
    assert cli("cassette", "show", TAPE, 3).code == 3


def test_verify_names_each_problem_and_repeats_no_secret(cli, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "made-up-key-0123")
    edited, cookie, wrong = exchange("a"), exchange("b"), exchange("c", 1.2)
    edited.request.body = msgspec.Raw(request("A").body)
    cookie.response.headers = {"set-cookie": "made-up-cookie"}
    wrong.failed = False
    leaks = exchange("made-up-key-0123"), exchange("key:\nsk-made-up-0123456789abcdefghijklm")
    fine = exchange("task-0123456789-0123456789-0123456789"), exchange("e", 7), exchange("e")
    write(TAPE, edited, cookie, wrong, exchange("d", 1.2), *leaks, *fine)
    with TAPE.open("ab") as stream:
        stream.write(b'=======\n\n{"v":1,"key":"ab')
    outcome = cli("cassette", "verify", TAPE)
    expected = {
        1: "was edited",
        2: "cookie",
        3: "stored as a good one",
        4: "invalid or missing",
        5: "holds a secret",
        6: "looks like a key",
        10: "merge-conflict",
        12: "torn",
    }
    *findings, total = outcome.out.splitlines()
    for (number, words), finding in zip(expected.items(), findings, strict=True):
        assert finding.startswith(f"{TAPE}, line {number}: ") and words in finding
    assert (outcome.code, total) == (1, f"{TAPE}: 9 exchanges, 8 problems.")
    assert "made-up" not in outcome.text


def test_a_reformatted_cassette_keeps_its_keys(cli):
    line = json.loads(write(TAPE, exchange("Zoë")).read_text())
    TAPE.write_text("\ufeff" + json.dumps(line) + "\r\n", encoding="utf-8")
    assert cli("cassette", "verify", TAPE).code == 0
    cli("cassette", "prune", TAPE)
    assert json.loads(TAPE.read_bytes()) == line


def test_prune_drops_only_failures_that_cannot_replay(cli):
    write(
        TAPE,
        *(exchange("a", 2), exchange("a", 0.61), exchange("b", 3), exchange("a", 0.48)),
        *(exchange("b", 4), exchange("a", 5), exchange("a", 0.55)),
    )
    before = TAPE.read_bytes()
    assert "would hold 4 exchanges" in cli("cassette", "prune", TAPE, "--dry-run").text
    assert TAPE.read_bytes() == before
    assert "3 dropped as superseded" in cli("cassette", "prune", TAPE).text
    assert held(TAPE) == [("a", 0.61), ("a", 0.48), ("b", 4), ("a", 0.55)]
    assert "no change" in cli("cassette", "prune", TAPE).text


def test_prune_keeps_what_any_list_uses_and_cassettes_that_none_names(cli):
    write(TAPE, *map(exchange, "abc"))
    other = write(Path("other.jsonl"), exchange("z"))
    write_used_keys(Path("lists/1.json"), {TAPE: [request("a").key()]})
    write_used_keys(Path("2.json"), {TAPE: [request("c").key()]})
    outcome = cli("cassette", "prune", ".", "--used", "lists/1.json", "--used", "2.json")
    assert (held(TAPE), held(other)) == ([("a", 0.5), ("c", 0.5)], [("z", 0.5)])
    assert "says nothing of other.jsonl" in outcome.text


def test_the_frozen_list_of_used_keys_still_reads(tmp_path):
    used = read_used_keys([Path(shutil.copy(SAMPLE, tmp_path))])
    assert list(used) == [tmp_path.resolve() / "cassettes" / "a.jsonl"]
    assert [listed.used for listed in used.values()] == [{"0123456789abcdef" * 2}]


def test_prune_scrubs_again_and_the_result_replays(cli, monkeypatch):
    states = [{"email": f"{name}@example.com", "note": "open sesame"} for name in ("ann", "bo")]
    write(TAPE, exchange(states[0], 0.1), exchange(states[1], 0.9))
    monkeypatch.setenv("DOOR_CODE", "open sesame")
    flags = ("--secret-variable", "DOOR_CODE", "--redact-field", "email")
    assert cli("cassette", "verify", TAPE, *flags).code == 1
    assert "2 scrubbed" in cli("cassette", "prune", TAPE, *flags).text
    assert "sesame" not in TAPE.read_text() and "example.com" not in TAPE.read_text()
    assert cli("cassette", "verify", TAPE, *flags).code == 0
    with opened("replay", TAPE, secrets=["open sesame"], redact=["email"]) as backend:
        assert b"0.9" in backend.look_up(request(states[1])).content


def test_a_failed_rewrite_changes_nothing(cli):
    with write(TAPE, exchange("a", 2), exchange("a")).open("ab") as stream:
        stream.write(b"damage\n")
    before = TAPE.read_bytes()
    good = write(Path("good.jsonl"), exchange("b"))
    for words in (["prune", TAPE], ["merge", good, "-o", TAPE], ["merge", TAPE, "-o", "new"]):
        outcome = cli("cassette", *words)
        assert (outcome.code, "line 3" in outcome.text) == (3, True)
    assert cli("cassette", "prune", "absent.jsonl").code == 3
    assert cli("cassette", "merge", good, "-o", ".").code == 3
    assert (TAPE.read_bytes(), sorted(Path().iterdir())) == (before, [good, TAPE])


def test_exchanges_that_lost_their_line_ends_are_not_dropped_as_torn(cli):
    joined = write(TAPE, exchange("a"), exchange("b")).read_bytes().replace(b"\n", b"\r")
    TAPE.write_bytes(joined)
    assert (cli("cassette", "prune", TAPE).code, TAPE.read_bytes()) == (3, joined)


def test_nothing_recorded_during_a_prune_is_lost(tmp_path):
    path = write(tmp_path / TAPE, exchange("start"))
    writer = threading.Thread(target=lambda: [lines.append(path, exchange(n)) for n in range(40)])
    writer.start()
    while writer.is_alive():
        rewriting.prune(path, Redactor())
    assert [state for state, _ in held(path)] == ["start", *range(40)]


def test_merge_adds_what_is_new_and_keeps_equal_repeats(cli):
    write(TAPE, exchange("a", 0.6))
    branch = write(Path("b/1.jsonl"), exchange("a", 0.6), exchange("a", 0.4), exchange("a", 0.6))
    write(Path("b/2.jsonl"), exchange("b"), exchange("a", 0.4))
    assert "3 added, 2 already there" in cli("cassette", "merge", "b", "-o", TAPE).text
    assert held(TAPE) == [("a", 0.6), ("a", 0.4), ("a", 0.6), ("b", 0.5)]
    assert "added" not in cli("cassette", "merge", branch, TAPE, "-o", TAPE).text


PAIRS = st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([0.1, 0.9, 2])), max_size=5)


@settings(max_examples=25)
@given(PAIRS, PAIRS)
def test_merging_is_idempotent_and_loses_nothing(tmp_path_factory, first, second):
    path = write(tmp_path_factory.mktemp("merge") / TAPE, *(exchange(*pair) for pair in first))
    source = [exchange(*pair) for pair in second]
    rewriting.add(path, [source], Redactor())
    merged = held(path)
    assert merged[: len(first)] == first
    assert all(merged.count(p) == max(first.count(p), second.count(p)) for p in first + second)
    assert rewriting.add(path, [source], Redactor()).added == 0


@pytest.mark.parametrize("content", ["", "[]", '{"version": 9, "cassettes": {}}', '{"version": 1}'])
def test_a_bad_list_of_used_keys_prunes_nothing(cli, content):
    write(TAPE, exchange("a"))
    Path("used.json").write_text(content)
    assert cli("cassette", "prune", TAPE, "--used", "used.json").code == 3
    assert len(held(TAPE)) == 1
