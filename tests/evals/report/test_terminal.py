"""What commands print on a terminal, in a log and into a pipe."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.cli import cli as commands
from jevsim.cli import invoke
from jevsim.core.text import message
from tests.evals.report.test_pages import case, counted_run, write_lines, write_run
from tests.project import POLITE

OBEYED = re.compile(r"(?m)^\s*::|##(vso|teamcity)?\[")


@pytest.fixture
def terminal(cli, monkeypatch):
    def run(*args):
        with monkeypatch.context() as patch:
            patch.setattr(sys.stdout, "isatty", lambda: True)
            patch.setenv("TERM", "dumb")
            return cli(*args)

    return run


def test_a_terminal_gets_the_gist_and_a_next_step_that_works(cli, terminal):
    cli("init")
    args = ("run", "--mode", "simulated", "-o", "my run.json")
    brief, whole, log = terminal(*args), terminal(*args, "--details"), cli(*args)
    assert len(brief.out.splitlines()) <= 24
    for words in ("30 cases", "SIMULATED", "is right on 89.7% (52 of 58;"):
        assert words in brief.text and words in log.text
    assert "By rubric" not in brief.text
    assert "By rubric" in whole.text and "AUROC" in whole.text and "AUROC" in log.text
    (step,) = re.findall("jevsim (report .*)", brief.out)
    assert cli(*shlex.split(step)).code == 0
    assert "Failure recall" in Path("report.html").read_text(encoding="utf-8")


def test_each_next_step_of_the_bundled_example_works(cli, terminal):
    steps = re.findall(r"(?m): +jevsim (.*)", terminal("run", "--mode", "simulated").out)
    assert [step.split()[0] for step in steps] == ["report", "run", "init"]
    assert [cli(*shlex.split(step)).code for step in steps] == [0, 0, 0]


def test_a_page_keeps_the_warnings_of_its_run(cli):
    write_run([case("a", 0.1)], settings={"warnings": ["it was cut."], "simulation": 7})
    assert "Warning: it was cut." in cli("report", "run.json", "-o", "-").out


def test_the_gist_keeps_the_warnings_the_gates_and_the_exit_code(cli, terminal):
    cli("init")
    write_lines("other.jsonl", [{"caseId": "none", "rubricId": "tone", "expected": "pass"}])
    args = ("run", "--mode", "simulated", "--truth", "other.jsonl", "--bias", "ton=1", "--ci")
    brief, log = terminal(*args), cli(*args)
    assert (brief.code, brief.err.split()) == (log.code, log.err.split())
    for words in ("Warning: no label in", "Did you mean 'tone'?", "CI gates: not passed"):
        assert words in brief.text


@pytest.mark.parametrize(
    "name",
    ["a\n::error::b", "::error::b", "a" * 9 + " ::error::b" * 9, "a ##[error]b", "a\nForged"],
)
def test_users_text_starts_no_line_and_gives_ci_no_command(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "30" if "::" in name else "120")
    write_run([case(name, 0.1, "r")])
    Path("run.json").rename("a.json")
    write_run([case(name, 0.9, "r", metadata={"team": name})], provider={"model": name})
    write_lines("labels.jsonl", [{"caseId": name, "rubricId": "r", "expected": "pass"}])
    write_lines("cases.jsonl", [{"id": name, "input": "a", "output": "b"}])
    write_lines("twice.jsonl", [{"id": name, "output": "b"}] * 2)
    Path("rubrics.json").write_text(json.dumps([POLITE]))
    Path("empty.jsonl").touch()
    run = ("run", "--rubrics", "rubrics.json", "--dataset")
    for args in (
        ("benchmark", "run.json", "--labels", "labels.jsonl", "--by", "team"),
        ("compare", "a.json", "run.json"),
        (*run, "cases.jsonl", "--mode", "replay", "--cassette", "empty.jsonl"),
        (*run, "twice.jsonl", "--mode", "simulated"),
        ("benchmark", name, "--labels", name),
        ("benchmark", "a.json", name, "--labels", name),
    ):
        done = cli(*args)
        assert re.search(r"error::|error]|Forged", "".join(done.text.split())), done
        assert not OBEYED.search(done.out + done.err), done
        assert "\nForged" not in done.out + done.err


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_a_printed_page_gives_ci_no_command(cli, form):
    result, text = case("::error::a", 0.9), "b\n::error::c ##[error]d"
    result["checks"][0]["parts"] = [{"id": "s1", "text": text, "status": "fail"}]
    write_run([result])
    page = cli("report", "run.json", "--format", form, "-o", "-").out
    assert not OBEYED.search(page)
    assert form == "markdown" or text in json.loads(re.search(r'"texts":(.*?"])', page)[1])


@given(st.text(":#[ \t\n\r\x85\u2028a", max_size=12))
def test_no_message_holds_a_command(text):
    assert not OBEYED.search(message(text))


def test_a_closed_pipe_changes_neither_the_files_nor_the_exit_code(cli, monkeypatch, capsys):
    files = counted_run()
    for args, code in (
        (["benchmark", *files, "--min-recall", "0.99", "-o", "b.json"], 1),
        (["benchmark", *files], 0),
        (["report", *files, "-o", "-"], 2),
    ):
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "w") as closed, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", closed)
            assert invoke(args) == code
        assert "Error" not in capsys.readouterr().err
    assert Path("b.json").is_file()


def test_ranges_are_in_words(cli):
    for name in commands.list_commands(None):
        for child in [None, *getattr(commands.get_command(None, name), "commands", ())]:
            text = cli(name, *filter(None, [child]), "--help").text
            assert not re.search(r"<=?x|x[<>]|\d{11}|RANGE", text), text
    assert "first N cases. [at least 1]" in cli("run", "--help").text
    refused = cli("run", "--repeats", "0")
    assert (refused.code, "from 1 to 1000." in refused.text) == (3, True)


def test_too_few_cases_are_called_cases(cli):
    answer = {"type": "choice", "probabilities": {"a": 0.9, "b": 0.1}}
    checks = [{"rubricId": "r", "status": "skipped", "answers": {"r": answer}}]
    names = [f"c{n}" for n in range(11)]
    write_run([{"caseId": c, "repeat": n, "checks": checks} for c in names for n in (0, 1)])
    write_lines("labels.jsonl", [{"caseId": c, "rubricId": "r", "answer": "a"} for c in names])
    text = cli("benchmark", "run.json", "--labels", "labels.jsonl").text
    assert "it takes labelled answers from 20 cases, and these are from 11" in text
