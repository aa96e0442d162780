"""A project as it was stored under version 1 of the formats. Never regenerate it.

A miss here means that a question's wording, the state or the key has changed, which would void
users' cassettes. A different simulated run means that seeds have changed their meaning.
"""

import msgspec
import pytest

from jevsim.evals.rubrics.catalogue import KINDS
from jevsim.evals.run.format import read_run
from tests.paths import FROZEN
from tests.project import read_json

PROJECT = FROZEN / "project-v1"


@pytest.mark.parametrize(
    ("stored", "flags"),
    [
        ("replayed.json", ["--mode", "replay"]),
        ("simulated.json", ["--mode", "simulated", "--seed", 7, "--repeats", 2]),
    ],
)
def test_it_still_gives_the_same_cases(cli, stored, flags):
    outcome = cli("run", "--config", PROJECT / "jevsim.toml", *flags, "-o", "run.json")
    assert outcome.code == 0, outcome.err
    assert read_json()["cases"] == read_json(PROJECT / stored)["cases"]
    assert {rubric["kind"] for rubric in read_json()["rubrics"]} == set(KINDS)


@pytest.mark.parametrize("stored", ["replayed.json", "simulated.json"])
def test_its_runs_open_whole(stored):
    assert msgspec.to_builtins(read_run(PROJECT / stored)) == read_json(PROJECT / stored)
