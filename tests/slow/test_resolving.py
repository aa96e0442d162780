"""jevsim does not pick its user's versions. These tests ask the package index."""

import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2] / "pyproject.toml"


def resolve(*pins):
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", PROJECT, "-"]
    return subprocess.run(command, input="\n".join(pins), capture_output=True, text=True)


def test_a_pin_that_conflicts_is_noticed():
    assert "No solution found" in resolve("pydantic<2").stderr
