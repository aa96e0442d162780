import subprocess
import sys

import pytest

import jevsim
from jevsim.cli import _COMMANDS


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_command_has_help(cli, name):
    outcome = cli(name, "--help")
    assert outcome.code == 0
    assert outcome.out.startswith(f"Usage: jevsim {name}")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["rnu"], "Did you mean 'run'?"),
        (["run", "--mode", "fast"], "'fast'"),
        (["run", "--limit", "0"], "--limit"),
    ],
)
def test_bad_usage_exits_with_3(cli, args, message):
    outcome = cli(*args)
    assert outcome.code == 3
    assert message in outcome.err


@pytest.mark.parametrize("args", [[], ["cassette"]])
def test_a_missing_command_shows_the_help_and_fails(cli, args):
    outcome = cli(*args)
    assert outcome.code == 3
    assert "Usage:" in outcome.text


def test_help_groups_the_commands_by_job(cli):
    sections = cli("--help").out.split("\n\n")
    (recording,) = [part for part in sections if part.startswith("Record and replay an")]
    assert [line.split()[0] for line in recording.splitlines()[1:]] == ["exec", "serve", "cassette"]


def test_help_imports_nothing_heavy():
    script = "import sys; from jevsim.cli import invoke; invoke(['--help']); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "click" in modules
    assert not modules & {"msgspec", "numpy", "rich", "typesafe_sdk"}


@pytest.mark.parametrize("name", jevsim.__all__)
def test_every_public_name_loads(name):
    assert getattr(jevsim, name).__name__ == name
