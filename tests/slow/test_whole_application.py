"""The tutorial's application replayed many times, and recordings killed at random moments."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.test_docs import ROOT, blocks_of, run_blocks

SHUFFLE = """
import os, random

def pytest_collection_modifyitems(items):
    random.Random(os.environ["ORDER"]).shuffle(items)
"""


def test_it_records_once_and_passes_twenty_times_with_its_servers_stopped(cli, jev):
    blocks = blocks_of(ROOT / "docs" / "test-an-application.md")
    recording = next(n for n, block in enumerate(blocks) if "--jevsim-mode record" in block[2])
    run_blocks(blocks[: recording + 1], jev)
    jev.stop()
    Path("conftest.py").write_text(SHUFFLE)

    def run(order, *flags):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:deepeval", *flags]
        env = os.environ | {"ORDER": str(order), "OPENAI_BASE_URL": f"{jev.url}/v1"}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=100)

    for order in range(20):
        done = run(order, *[["--noconftest"], [], ["-n", "2"]][order % 3])
        assert (done.returncode, "3 passed" in done.stdout) == (0, True), done.stdout
    Path("agent.py").write_text(Path("agent.py").read_text().replace("brief", "short"))
    assert "1 failed, 2 errors" in run(0).stdout


RECORDER = """
import multiprocessing, os, sys
import jevsim
from typesafe_sdk import TypeSafeClient

def ask(state):
    with TypeSafeClient() as client:
        reply = client.system_one(state, {"q": {"type": "noul", "instructions": "?"}})
    os.write(1, f"{state} {reply.nouls['q'].noul}\\n".encode())

if __name__ == "__main__":
    with jevsim.use("record", cassette="tape.jsonl"):
        with multiprocessing.get_context(sys.argv[2]).Pool(3) as pool:
            pool.map(ask, [f"{sys.argv[1]}-{n}" for n in range(10_000)], 1)
"""


@pytest.mark.skipif(os.name != "posix", reason="it kills a process group")
def test_nothing_that_was_answered_is_lost_in_fifty_kills(cli, jev):
    Path("recorder.py").write_text(RECORDER)
    rng, answered = random.Random(0), {}
    for number in range(50):
        command = [sys.executable, "recorder.py", str(number), ("fork", "spawn")[number % 2]]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(command, start_new_session=True, **pipes) as process:
            printed = process.stdout.readline()
            time.sleep(rng.random() * 0.3)
            os.killpg(process.pid, signal.SIGKILL)
            answered |= dict(map(str.split, (printed + process.stdout.read()).splitlines()))
    assert cli("cassette", "prune", "tape.jsonl").code == 0
    stored = {
        line["request"]["body"]["state"]: str(line["response"]["body"]["answers"]["q"]["noul"])
        for line in map(json.loads, Path("tape.jsonl").read_text().splitlines())
    }
    assert len(answered) > 50
    assert answered.items() <= stored.items()
