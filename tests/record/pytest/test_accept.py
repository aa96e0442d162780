"""`--jevsim-accept`: keeping the old answers through a harmless change."""

import pytest

from jevsim.record.cassette.lines import read_exchanges
from tests.record.pytest.suites import RECORD

ACCEPT = "--jevsim-accept"
STATES = ["a tale of a fox", "news of the harbour", "a list of rivers"]


def write(project, states, check="True"):
    project.write(f"""
def test_it():
    answers = {{state.rstrip("!"): ask(state) for state in {states}}}
    with open("answers", "a") as file:
        print(sorted(answers.items()), file=file)
    assert {check}

pytestmark = pytest.mark.jevsim
""")


def lines(path):
    return [line for _, line in read_exchanges(path)]


@pytest.fixture
def cassette(project):
    write(project, STATES)
    project.run(RECORD, passed=1)
    return project.cassettes / "test_it.jsonl"


def test_each_changed_request_keeps_its_own_answer_until_it_is_recorded(project, cassette, jev):
    write(project, [STATES[2] + "!", STATES[1], STATES[0] + "!"])
    output = project.run(ACCEPT, passed=1)
    assert "Accepted 2 changed requests in 1 test" in output
    assert "state: 1 test, such as test_it.py::test_it" in output
    assert [line.stale for line in lines(cassette)] == [True, False, True]
    output = project.run(passed=1)
    assert "Stale: 2 answers" in output
    assert "Unused" not in output
    assert len(set((project.path / "answers").read_text().splitlines())) == 1
    assert "2 sent live" in project.run(RECORD, passed=1)
    assert "Stale" not in project.run(passed=1)


@pytest.mark.parametrize(
    ("states", "check"),
    [
        ([STATES[0] + "!"], "False"),
        ([*STATES, "one more"], "True"),
        ([STATES[0] + "!", *STATES], "True"),
    ],
    ids=["the test fails", "a request is added at the end", "a request is added at the start"],
)
def test_nothing_is_accepted(project, cassette, states, check):
    before = cassette.read_bytes()
    write(project, states, check)
    assert "Nothing was accepted for the 1 test that failed" in project.run(ACCEPT, failed=1)
    assert cassette.read_bytes() == before


def test_a_shared_cassette_keeps_the_lines_that_other_tests_may_need(project):
    project.configure("jevsim_cassette = all.jsonl")
    write(project, STATES[:1])
    project.run(RECORD, passed=1)
    write(project, [STATES[0] + "!"])
    project.run(ACCEPT, passed=1)
    assert [line.stale for line in lines(project.path / "all.jsonl")] == [False, True]
    project.run(passed=1)
