"""What jevsim costs someone who isn't using it."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.speed.measuring import JEVSIM, Cost, Line, best, process


def against_bare_tools(folder: Path, scale: float) -> Iterator[Line]:
    rounds = max(3, round(30 * scale))

    def cost(*command: str) -> Cost:
        return process(folder, *command)[0]

    click, ours = best(
        rounds, partial(cost, sys.executable, "-c", "import click"), partial(cost, JEVSIM, "--help")
    )
    ratio = ours.seconds / click.seconds
    measured = f"{ratio:.2f} times `import click` ({ours.seconds * 1000:.0f} ms)"
    yield Line("`jevsim --help`", measured, "at most 2", ratio <= 2)

    tests = "".join(f"def test_{number}(): assert {number + 1}\n" for number in range(100))
    (folder / "test_plain.py").write_text(tests)
    # Other plugins stay out, as their start-up time would hide ours.
    pytest = (sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload")
    bare, ours = best(rounds, partial(cost, *pytest), partial(cost, *pytest, "-p", "jevsim"))
    extra = ours.seconds / bare.seconds - 1
    measured = f"{extra:+.1%} ({ours.seconds * 1000:.0f} ms, {bare.seconds * 1000:.0f} ms)"
    yield Line("100 pytest tests that don't use the plugin", measured, "at most +5%", extra <= 0.05)
