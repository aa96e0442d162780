"""A project's `[redact]` holds for every run, whether or not the run names its file."""

from pathlib import Path

import pytest

import jevsim
from tests.project import POLITE, run_args, write_lines, write_project

CASES = [{"id": "c0", "state": {"email": "ann@example.com", "assistant_response": "Hello."}}]
REDACT = '[redact]\nfields = ["email"]\n'


@pytest.fixture(autouse=True)
def in_a_subfolder(cli, monkeypatch, tmp_path):
    """It comes after `cli`, which also changes the working directory."""
    (tmp_path / "project" / "evals").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project" / "evals")
    write_project(CASES, [POLITE])


def assert_redacted():
    stored = Path("tape.jsonl").read_text()
    assert "Hello." in stored
    assert "ann@example.com" not in stored


def test_the_command_obeys_a_file_above_it(cli, jev):
    Path("../jevsim.toml").write_text(REDACT)
    assert cli(*run_args("record")).code == 0
    assert_redacted()


def test_python_obeys_a_file_that_it_does_not_name(jev):
    Path("../jevsim.toml").write_text(REDACT)
    jevsim.run(CASES, [POLITE], mode="record", cassette="tape.jsonl")
    assert_redacted()


def test_a_run_follows_a_block_that_redacts_as_much(jev):
    Path("jevsim.toml").write_text(REDACT)
    with jevsim.use("record", cassette="tape.jsonl"):
        jevsim.run(CASES, [POLITE], config="jevsim.toml")
    assert_redacted()


@pytest.mark.parametrize("redact", [REDACT, '[redact]\nsecretVariables = ["SHOP_WORD"]'])
def test_a_run_does_not_follow_a_block_that_redacts_less(jev, monkeypatch, redact):
    monkeypatch.setenv("SHOP_WORD", "ann@example.com")
    Path("strict.toml").write_text(redact)
    with (
        jevsim.use("record", cassette="tape.jsonl"),
        pytest.raises(jevsim.InputError, match="does not redact all"),
    ):
        jevsim.run(CASES, [POLITE], config="strict.toml")
    assert jev.requests == []


def test_publishing_obeys_the_project_and_checking_ignores_it(cli, jev):
    write_lines("labels.jsonl", [{"caseId": "c0", "rubricId": "polite", "expected": "pass"}])
    cli(*run_args("record"))
    files = ("--labels", "labels.jsonl", "--rubrics", "rubrics.json", "--cassette", "tape.jsonl")
    assert cli("publish", "run.json", *files, "-o", "before").code == 0
    Path("../jevsim.toml").write_text(REDACT)
    assert cli("reproduce", "before").code == 0
    assert "`redact.fields`" in cli("publish", "run.json", *files, "-o", "after").err
    assert not Path("after").exists()
