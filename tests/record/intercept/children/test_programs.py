"""Programs that are started in a block, in Python and in other languages."""

import asyncio
import gc
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import jevsim
from tests.record.clients import lines_of
from tests.record.intercept.children import work
from tests.record.intercept.children.work import QUESTIONS, ask

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="these need curl and a shell")


def curl(state):
    body = json.dumps({"state": state, "model": "jev-latest", "questions": QUESTIONS})
    key = '-H "authorization: Bearer $TYPESAFE_API_KEY"'
    return f"curl -s {key} -H content-type:application/json -d '{body}' $TYPESAFE_BASE_URL/v1/systemone"  # noqa: E501


def noul_of(text):
    return json.loads(text)["answers"]["polite"]["noul"]


def shell(line, **options):
    return subprocess.check_output(line, shell=True, text=True, **options)


def test_python_under_a_shell_records_once_and_replays(jev, tape):
    line = f"{sys.executable} {work.__file__} hello; true"
    with jevsim.use("record", cassette=tape):
        recorded = json.loads(shell(line))
    assert len(lines_of(tape)) == len(jev.requests) == 1
    own = {"TYPESAFE_BASE_URL": jev.url}
    with jevsim.use("replay", cassette=tape) as controls:
        assert json.loads(shell(line, env=own)) == recorded
    assert [sent.source for sent in controls.requests] == ["cassette"]


def test_python_keeps_its_variables_and_its_own_sitecustomize(jev, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code = (
        "import os, sitecustomize, sys; e = os.environ; "
        "print(sitecustomize.mark, e['TYPESAFE_BASE_URL'], e['TYPESAFE_API_KEY'], "
        "'OPENAI_BASE_URL' in e, any('startup' in path for path in sys.path))"
    )
    with jevsim.use("simulated"):
        printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["theirs", jev.url, "jevsim-placeholder-key", "False", "False"]


def test_a_python_that_cannot_join_is_served_like_any_program(jev):
    with jevsim.use("simulated", seed=2):
        printed = subprocess.check_output([sys.executable, "-E", work.__file__, "state"])
        assert json.loads(printed) == ask("state")
    assert jev.requests == []


def test_another_language_records_once_and_replays(jev, tape):
    with jevsim.use("record", cassette=tape):
        recorded = noul_of(shell(curl("hello")))
    assert len(lines_of(tape)) == len(jev.requests) == 1
    with jevsim.use("replay", cassette=tape, allow_repeats=True) as controls:
        assert noul_of(shell(curl("hello"))) == ask("hello") == recorded
        assert jev.key not in shell("env")
    assert [sent.source for sent in controls.requests] == ["cassette"] * 2


def test_its_miss_fails_the_block(jev, tape):
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape):
        assert "jevsim_miss" in shell(curl("hello"))


def test_its_call_of_an_unknown_api_fails_the_block():
    with pytest.raises(jevsim.JevsimError, match="child process"), jevsim.use("simulated"):
        shell("curl -s -d {} $OPENAI_BASE_URL/unheard-of")


def by_asyncio(line):
    async def run():
        await (await asyncio.create_subprocess_shell(line)).wait()

    asyncio.run(run())


WAYS = [
    by_asyncio,
    lambda line: os.system(line),
    lambda line: os.waitpid(os.posix_spawnp("sh", ["sh", "-c", line], os.environ), 0),
    lambda line: os.spawnlp(os.P_WAIT, "sh", "sh", "-c", line),
    lambda line: subprocess.run(["/bin/sh", "-c", line], close_fds=False),
    lambda line: subprocess.run(line, shell=True, preexec_fn=os.getpid),
]


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_every_way_to_start_a_program(jev, tmp_path):
    with jevsim.use("simulated") as controls:
        for number, start in enumerate(WAYS):
            start(f"{curl(f'way {number}')} > {tmp_path}/out")
    assert jev.requests == []
    assert len(controls.requests) == len(WAYS)
    assert "JEVSIM" not in shell("env")


def test_a_program_that_lasts_follows_the_next_block(jev):
    line = f"while read _; do {curl('state')}; echo; done"
    with jevsim.use("simulated"):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen(line, shell=True, text=True, **pipes)

    def call():
        print(file=process.stdin, flush=True)
        return process.stdout.readline()

    with process:
        for answer in (0.2, 0.7):
            assert call() == "\n"
            with jevsim.use("simulated") as controls:
                controls.pin("polite", answer=answer)
                assert noul_of(call()) == answer
    assert jev.requests == []


def test_nothing_outlives_the_block(jev):
    def state():
        descriptors = len(list(Path("/dev/fd").iterdir()))
        return set(threading.enumerate()), descriptors, dict(os.environ), os.system

    # The hooks stay while the context of an earlier test's task does.
    gc.collect()
    with jevsim.use("simulated"):
        pass
    before = state()
    with jevsim.use("simulated"):
        shell(curl("state"))
    threads, descriptors, *rest = state()
    assert threads <= before[0] and descriptors <= before[1] and tuple(rest) == before[2:]
