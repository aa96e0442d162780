"""A recording whose cassette can't be written, in code that catches every exception."""

import errno
import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import suppress

import httpx2
import pytest

import jevsim
from jevsim.core.errors import JevsimError
from tests.paths import ROOT
from tests.record.clients import HEADERS, POSTS, body_of, lines_of
from tests.record.pytest.suites import APP, RECORD

FULL = "No space left on device.*no more requests are sent"
CALLS = []


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture
def room_for_two(monkeypatch):
    """The third write fails. Later ones would succeed, and must not be tried."""
    writes = iter([os.fsync, os.fsync, no_space])
    fsync = os.fsync
    monkeypatch.setattr(os, "fsync", lambda descriptor: next(writes, fsync)(descriptor))


def carelessly(call):
    for number in range(6):
        with suppress(Exception):
            call(f"state {number}")


@pytest.mark.parametrize(
    "client", ["httpx2", "httpx2-async", "requests", "urllib", "aiohttp", "sdk"]
)
def test_the_first_loss_fails_the_block_and_ends_the_spending(client, jev, tape, room_for_two):
    with pytest.raises(JevsimError, match=FULL), jevsim.use("record", cassette=tape):
        carelessly(lambda state: POSTS[client](f"{jev.url}/v1/systemone", body_of(state)))
    assert (len(jev.requests), len(lines_of(tape))) == (3, 2)


@pytest.mark.parametrize("read", [list, next])
def test_a_stream(read, site, tape, room_for_two):
    site.stream(b'data: {"choices": []}\n\n', b"data: [DONE]\n\n")

    def chat(text):
        body = {"model": "m", "messages": [{"role": "user", "content": text}], "stream": True}
        with httpx2.stream("POST", f"{site.url}/v1/chat/completions", json=body) as reply:
            lines = reply.iter_lines()
            read(lines)

    with pytest.raises(JevsimError, match=FULL), jevsim.use("record", cassette=tape):
        carelessly(chat)
    assert len(site.paths) == 3


@jevsim.recorded
def tool(text):
    CALLS.append(text)


def test_a_tool(tape, room_for_two):
    CALLS.clear()
    with pytest.raises(JevsimError, match=FULL), jevsim.use("record", cassette=tape):
        carelessly(tool)
    assert len(CALLS) == 3


def test_a_child(jev, tape, room_for_two):
    def ask(state):
        POSTS["urllib"](f"{jev.url}/v1/systemone", body_of(state))

    with pytest.raises(JevsimError, match=FULL), jevsim.use("record", cassette=tape):
        child = multiprocessing.get_context("fork").Process(target=carelessly, args=(ask,))
        child.start()
        child.join()
    assert len(jev.requests) == 3


def test_a_transport(jev, tape, room_for_two):
    client = httpx2.Client(transport=jevsim.Transport("record", cassette=tape), headers=HEADERS)
    carelessly(lambda state: client.post(f"{jev.url}/v1/systemone", json=body_of(state)))
    with pytest.raises(JevsimError, match=FULL):
        client.close()
    assert len(jev.requests) == 3


def test_exec(cli, jev, tape, room_for_two):
    program = f"{APP}\nfor n in range(6):\n    try: ask(str(n))\n    except Exception: pass"
    outcome = cli("exec", "--mode=record", "--cassette", tape, sys.executable, "-c", program)
    assert (outcome.code, len(jev.requests)) == (2, 3)
    assert "No space left" in outcome.text


def test_a_disk_that_is_full_already_costs_no_test_a_request(project, jev, monkeypatch):
    project.write("""
@pytest.mark.jevsim
@pytest.mark.parametrize("state", "AB")
def test_a(state):
    try:
        ask(state)
    except Exception:
        pass
""")
    usual = tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **how: no_space() if "dir" in how else usual(**how)
    )
    assert "Free some space" in project.run(RECORD, failed=2)
    assert jev.requests == []


def test_a_folder_that_cannot_be_written_costs_no_request(jev, tmp_path):
    # Permissions don't bind root, but nobody can create a file under a file.
    (tmp_path / "file").touch()
    tape = tmp_path / "file" / "tape.jsonl"
    with pytest.raises(JevsimError, match="folder writable"), jevsim.use("record", cassette=tape):
        carelessly(lambda state: POSTS["urllib"](f"{jev.url}/v1/systemone", body_of(state)))
    assert jev.requests == []


LEFT_BEHIND = """
import os, sys, threading
hooks = []
sys.addaudithook(lambda event, _: event == "sys.addaudithook" and hooks.append(event))
import jevsim

def state():
    return dict(os.environ), threading.enumerate(), sorted(os.listdir("/dev/fd")), list(hooks)

before = state()
with jevsim.use("record", cassette="tape.jsonl") as controls:
    ask("A")
assert state() == before, (state()[1:], before[1:])
assert os.listdir() == ["tape.jsonl"]
"""


def test_a_recording_leaves_no_hook_thread_descriptor_variable_or_file(jev, tmp_path):
    environ = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", APP + LEFT_BEHIND], cwd=tmp_path, env=environ, check=True)
