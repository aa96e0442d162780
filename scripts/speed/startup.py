"""What jevsim adds to starting a command, and to a test."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.speed import inputs
from scripts.speed.measuring import JEVSIM, Cost, Line, best, process, typical


def against_bare_tools(folder: Path, scale: float) -> Iterator[Line]:
    rounds = max(3, round(30 * scale))

    def cost(*command: str) -> Cost:
        return process(folder, *command)[0]

    click, ours = typical(
        rounds, partial(cost, sys.executable, "-c", "import click"), partial(cost, JEVSIM, "--help")
    )
    ratio = ours.seconds / click.seconds
    measured = f"{ratio:.2f} times `import click` ({ours.seconds * 1000:.0f} ms)"
    yield Line("`jevsim --help`", measured, "at most 2", ratio <= 2)

    tests = "".join(f"def test_{number}(): assert {number + 1}\n" for number in range(100))
    (folder / "test_plain.py").write_text(tests)
    # Other plugins stay out, as their start-up time would hide ours.
    pytest = (sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload")
    bare, ours = typical(3 * rounds, partial(cost, *pytest), partial(cost, *pytest, "-p", "jevsim"))
    extra = ours.seconds / bare.seconds - 1
    measured = f"{extra:+.1%} ({ours.seconds * 1000:.0f} ms, {bare.seconds * 1000:.0f} ms)"
    yield Line("100 pytest tests that don't use the plugin", measured, "at most +5%", extra <= 0.05)


_ONE_CALL = """
import httpx2, pytest
from typesafe_sdk import TypeSafeClient
from scripts.speed import inputs

client = TypeSafeClient({transport})

{marker}
@pytest.mark.parametrize("number", range({count}))
def test_call(number):
    assert client.system_one(inputs.long_state(number), inputs.QUESTIONS).nouls["q_0"].noul == 0.9
"""
_CONSTANT = "transport=httpx2.MockTransport(lambda _: httpx2.Response(200, content=inputs.REPLY))"


def marked_tests(folder: Path, scale: float) -> Iterator[Line]:
    count = max(10, round(1000 * scale))
    files = {"test_bare.py": (_CONSTANT, ""), "test_marked.py": ("", "@pytest.mark.jevsim")}
    for name, (transport, marker) in files.items():
        (folder / name).write_text(
            _ONE_CALL.format(transport=transport, marker=marker, count=count)
        )
    pytest = (sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload")
    marked = (*pytest, "-p", "jevsim", "test_marked.py")
    with inputs.server(0, []) as url:
        process(folder, *marked, "--jevsim-mode=record", url=url)
    bare, ours = best(
        5, lambda: process(folder, *pytest, "test_bare.py")[0], lambda: process(folder, *marked)[0]
    )
    added = (ours.seconds - bare.seconds) / count * 1000
    measured = f"{ours.seconds / bare.seconds:.2f} times as long, or +{added:.1f} ms a test"
    yield Line(f"{count:,} marked tests that make one call", measured, "under 5 ms", added < 5)


_OWN_CLIENT = """
import pytest
from typesafe_sdk import TypeSafeClient
from scripts.speed import inputs

@pytest.mark.{marker}
@pytest.mark.parametrize("number", range({count}))
def test_call(number):
    with TypeSafeClient(compression=False) as client:
        reply = client.system_one(inputs.long_state(number), inputs.QUESTIONS)
    assert reply.nouls["q_0"].noul == 0.9
"""


def tests_with_own_clients(folder: Path, scale: float) -> Iterator[Line]:
    count = max(10, round(300 * scale))
    for marker in ("jevsim", "vcr"):
        (folder / f"test_{marker}.py").write_text(_OWN_CLIENT.format(marker=marker, count=count))
    pytest = (sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "-p")
    with_jevsim = (*pytest, "jevsim", "test_jevsim.py")
    with_vcrpy = (*pytest, "pytest_recording.plugin", "test_vcr.py")
    with inputs.server(0, []) as url:
        process(folder, *with_jevsim, "--jevsim-mode=record", url=url)
        process(folder, *with_vcrpy, "--record-mode=once", url=url)
    ours, theirs = best(
        max(1, round(3 * scale)),
        lambda: process(folder, *with_jevsim, url=url)[0],
        lambda: process(folder, *with_vcrpy, url=url)[0],
    )
    ratio = ours.seconds / theirs.seconds
    work = f"{count} tests that each build a client and make one call, whole process"
    measured = f"{ratio:.2f} of vcrpy's time ({ours.seconds:.1f} s, {theirs.seconds:.1f} s)"
    yield Line(work, measured, "at most 0.4", ratio <= 0.4)
