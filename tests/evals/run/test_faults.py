"""What happens to a run, and to what it has paid for, when its surroundings fail."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from jevsim.record.cassette.store import Cassette
from tests.paths import ROOT
from tests.project import read_lines, run_args, statuses, write_project
from tests.record.cassette.test_file import request

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")


def start(*args, prelude="", **options):
    script = f"from jevsim.cli import main\n{prelude}\nmain()"
    # Under a limit on file size, Python would cache cut-off bytecode and break other tests.
    command = [sys.executable, "-B", "-c", script, *map(str, args)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def test_ctrl_c_keeps_every_answer_and_the_same_command_resumes(cli, jev):
    write_project(200)
    jev.delay = 0.05
    # A shell starts background jobs with the signal ignored.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start(*run_args("record"), prelude=listen)
    while len(jev.requests) < 10 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    error = process.communicate()[1]
    kept = len(read_lines("tape.jsonl"))
    assert (process.returncode, len(error.splitlines())) == (2, 1)
    assert 10 <= kept == len(jev.requests) < 200
    assert f"{kept} new exchanges kept in tape.jsonl. Run the same command to resume." in error
    jev.delay = 0
    assert (cli(*run_args("record")).code, len(jev.requests)) == (0, 200)


# Forks a recorder, kills it at a random moment, and so on. Each answer that the recorder is handed
# is noted in `seen`. Forking keeps the imports, which would otherwise take all the time.
KILLER = """
import os, random, signal, time
from pathlib import Path
from jevsim.record.backends.batch import Call, exchange
from tests.record.cassette.test_file import answer, opened, request

rng, seen = random.Random(0), os.open("seen", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
for life in range(100):
    ready, tell = os.pipe()
    if (child := os.fork()) == 0:
        backend = opened("record", "tape.jsonl")
        for n in range(100_000):
            exchange(backend, [Call(request(f"{life}-{n}" + "x" * 20_000), lambda: answer(0.5))], 1)
            os.write(seen, f"{life}-{n}\\n".encode())
            os.write(tell, b".")
        os._exit(1)
    os.close(tell)
    assert os.read(ready, 1), "the cassette did not open"
    time.sleep(rng.random() * 0.004)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    os.close(ready)
"""


def test_a_recording_killed_at_100_random_moments_loses_no_answer_that_was_seen(tmp_path):
    root = str(ROOT)
    environment = os.environ | {"PYTHONPATH": root}
    subprocess.run([sys.executable, "-c", KILLER], cwd=tmp_path, env=environment, check=True)
    cassette = Cassette(tmp_path / "tape.jsonl")
    cassette.close()
    seen = (tmp_path / "seen").read_text().split()
    assert len(seen) >= 100
    assert [name for name in seen if not cassette.count(request(name + "x" * 20_000).key())] == []


def test_after_a_torn_line_only_the_rest_is_asked_for(cli, jev):
    write_project(60)
    cli(*run_args("record", "--limit", 51))
    tape = Path("tape.jsonl")
    tape.write_bytes(tape.read_bytes()[:-40])
    assert (cli(*run_args("replay")).code, statuses().count("error")) == (2, 10)
    assert (cli(*run_args("record")).code, len(jev.requests)) == (0, 51 + 10)
    assert len(read_lines("tape.jsonl")) == 60


@pytest.mark.parametrize("mode", ["record", "simulated"])
def test_a_full_disk_gives_one_line_and_damages_nothing(cli, jev, mode):
    write_project(100)
    Path("run.json").write_text("the last good run")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))"
    process = start(*run_args(mode), prelude=limit)
    error = process.communicate()[1]
    assert (process.returncode, len(error.splitlines())) == (2, 1)
    assert "Free some space" in error
    assert Path("run.json").read_text() == "the last good run"
    assert not list(Path().glob(".*"))
    if mode == "record":
        assert 0 < len(read_lines("tape.jsonl")) >= len(jev.requests) - 4


@pytest.mark.parametrize("flag", ["--cassette", "-o"])
def test_a_read_only_folder_gives_one_line_before_anything_is_paid_for(cli, jev, flag):
    write_project(3)
    Path("locked").mkdir(mode=0o555)
    if os.geteuid() == 0:
        # Permissions don't bind root, but nobody can create a file under a file.
        Path("locked").rmdir()
        Path("locked").touch()
    outcome = cli(*run_args("record", flag, "locked/file.json"))
    assert (outcome.code, len(outcome.err.splitlines()), jev.requests) == (3, 1, [])
    assert "locked" in outcome.err


def test_a_closed_pipe_gives_one_line_and_the_run_is_still_written(cli):
    write_project(3)
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*run_args("simulated"), stdout=writer)
    os.close(writer)
    error = process.communicate()[1]
    assert (process.returncode, error) == (0, "")
    assert len(statuses()) == 3
