"""The name after -o chooses the format, on every command."""

import json
from pathlib import Path

import click
import pytest

from jevsim.cli import cli as top
from jevsim.cli.output import DataPath

LABELS = ("--labels", "labels.tuning.jsonl")
WITH_PAGES = {
    "benchmark": ("run.json", *LABELS),
    "compare": ("run.json", "run.json"),
    "cascade": ("run.json", "run.json", *LABELS),
    "experiment": ("labels-needed", "--trials", "5", "--sizes", "50"),
}


@pytest.fixture
def example(cli):
    cli("init")
    assert cli("run", "--mode", "simulated", "-o", "run.json").code == 0


@pytest.mark.parametrize("name", WITH_PAGES)
def test_a_result_is_written_as_its_name_asks(cli, example, name):
    for out in ("x.HTML", "x.md", "x.json"):
        cli(name, *WITH_PAGES[name], "-o", out)
    assert Path("x.HTML").read_text(encoding="utf-8").lstrip().startswith("<!DOCTYPE html>")
    assert Path("x.md").read_text(encoding="utf-8").startswith("## ")
    printed = json.loads(cli(name, *WITH_PAGES[name], "-o", "-").out)
    assert printed.keys() == json.loads(Path("x.json").read_bytes()).keys()
    assert not Path("-").exists()


@pytest.mark.parametrize("out", ["x.html", "-"])
def test_a_run_refuses_a_name_that_it_cant_honour(cli, out):
    outcome = cli("run", "--mode", "simulated", "-o", out)
    assert outcome.code == 3
    assert "jevsim report" in outcome.text
    assert list(Path().iterdir()) == []


def test_a_report_is_not_written_under_the_name_of_data(cli, example):
    assert cli("report", "run.json", "-o", "x.json").code == 3
    assert not Path("x.json").exists()


def commands_under(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_under(command)
        else:
            yield group.name, command


def test_every_command_without_a_page_refuses_the_name_of_one():
    unguarded = {
        command.name if group == top.name else group
        for group, command in commands_under(top)
        for option in command.params
        if "-o" in option.opts and not isinstance(option.type, DataPath)
    }
    assert unguarded == {*WITH_PAGES, "report"}
