"""Upkeep that must cost no recording: stale lists, Windows' rules, and files that tools changed."""

import json
import os
import shutil
import threading
from pathlib import Path

import msgspec
import pytest

from jevsim.core.errors import InputError
from jevsim.record.cassette import rewriting
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.used_keys import read_used_keys, write_used_keys
from tests.paths import FROZEN
from tests.record.cassette.test_cassette_commands import TAPE, exchange, held, request, write
from tests.record.cassette.test_cassette_import import interaction
from tests.windows import imitate_windows, needs_proc

USED = Path("used.json")
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1234\n"


def later(state):
    return msgspec.structs.replace(exchange(state), recorded_at="2026-02-02T00:00:00.000Z")


def states():
    return "".join(state for state, _ in held(TAPE))


@pytest.mark.parametrize(
    ("now", "left"),
    [
        ([exchange("a"), exchange("b"), later("c")], "ac"),
        # Merged in from a branch, with an old date.
        ([exchange("c"), exchange("a"), exchange("b")], "ca"),
        ([later("b"), later("a")], "ba"),
    ],
)
def test_prune_keeps_what_came_after_its_list(cli, now, left):
    write(TAPE, exchange("a"), exchange("b"))
    write_used_keys(USED, {TAPE: [request("a").key()]})
    write(TAPE, *now)
    # As a checkout does.
    USED.touch()
    assert "kept 1 exchange that may be newer" in cli("cassette", "prune", "--used", USED).text
    assert states() == left


def test_a_cassette_that_was_an_orphan_stays_once_it_is_recorded_again(cli):
    write_used_keys(USED, {write(TAPE, exchange("a")): []})
    write(TAPE, later("a"))
    assert cli("cassette", "prune", "--used", USED).code == 0
    assert states() == "a"


def test_a_list_of_version_1_drops_only_what_is_older_than_something_that_it_uses(cli):
    write(TAPE, exchange("b"), later("c"), exchange("a"), exchange("d"))
    USED.write_text(json.dumps({"version": 1, "cassettes": {TAPE.name: [request("a").key()]}}))
    assert "kept 2 exchanges" in cli("cassette", "prune", "--used", USED).text
    assert states() == "cad"


def test_the_frozen_list_of_version_2_still_reads(tmp_path):
    [listed] = read_used_keys([Path(shutil.copy(FROZEN / "used-keys-v2.json", tmp_path))]).values()
    assert len(listed.used) == 1
    [[(key, times)]] = map(dict.items, listed.passed_over)
    assert (key not in listed.used, times) == (True, ["2026-01-02T03:04:05.000Z"])


@needs_proc
def test_every_command_rewrites_under_windows_rules(cli, monkeypatch):
    imitate_windows(monkeypatch)
    write(TAPE, exchange("a"), exchange("b"))
    with TAPE.open(), pytest.raises(PermissionError):
        TAPE.unlink()
    write_used_keys(USED, {TAPE: [request("a").key()], write(Path("old.jsonl"), exchange("z")): []})
    Path("vcr.json").write_text(json.dumps({"version": 1, "interactions": [interaction()]}))
    for words, says in [
        (["prune", "--used", USED], "old.jsonl is deleted"),
        (["merge", write(Path("more.jsonl"), exchange("c")), TAPE, "-o", TAPE], "1 added"),
        (["rekey", TAPE, "--volatile", "uuid"], "holds 2 exchanges"),
        (["import", "vcr.json", "-o", TAPE], "holds 3 exchanges"),
    ]:
        assert says in cli("cassette", *words).text
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("on_windows", [False, pytest.param(True, marks=needs_proc)])
def test_an_open_recording_loses_nothing_to_rewrites(on_windows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if on_windows:
        imitate_windows(monkeypatch)
    cassette = Cassette(write(TAPE, exchange("first")))
    cassette.check_writable()
    names = [f"state {number}" for number in range(20)]

    def record():
        for name in names:
            # Pruning the failure moves the lines after it.
            cassette.append(exchange(name, status=500))
            cassette.append(exchange(name))

    recording = threading.Thread(target=record)
    recording.start()
    while recording.is_alive():
        rewriting.prune(TAPE, Redactor())
    rewriting.prune(TAPE, Redactor())
    assert [state for state, _ in held(TAPE)] == ["first", *names]
    for name in names:
        assert cassette.answer(request(name).key(), 0) == exchange(name)


def test_exec_finds_a_program_by_its_windows_extension(cli, monkeypatch):
    Path("npm.cmd").write_text("#!/bin/sh\nexit 7\n")
    Path("npm.cmd").chmod(0o755)
    monkeypatch.setenv("PATH", os.fspath(Path.cwd()))
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **how: which(f"{name}.cmd", **how))
    assert cli("exec", "--mode=simulated", "--", "npm", "test").code == 7


def pretty(**layout):
    return json.dumps(msgspec.json.decode(msgspec.json.encode(exchange("a"))), **layout)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (POINTER, "git lfs pull"),
        (pretty(indent=2), "pretty-printed"),
        ("\ufeff" + pretty(indent="\t").replace("\n", "\r\n"), "pretty-printed"),
        (f"[\n  {pretty(indent=2)}\n]\n", "pretty-printed"),
        (f"[{pretty()}, {pretty()}]", "JSON array"),
    ],
    ids=["lfs", "spaces", "tabs", "array", "one line"],
)
def test_a_file_that_a_tool_changed_is_explained_and_left_alone(cli, content, cause):
    TAPE.write_bytes(content.encode())
    with pytest.raises(InputError, match=cause):
        Cassette(TAPE)
    for command in ("verify", "prune", "list"):
        outcome = cli("cassette", command, ".")
        assert outcome.code and cause in outcome.text
        assert "delete" not in outcome.text.lower() and "torn" not in outcome.text
    assert TAPE.read_bytes() == content.encode()
