"""Recording afresh without losing a good answer, and finding the cassettes of deleted tests."""

import json

import pytest

from tests.record.clients import lines_of
from tests.record.pytest.suites import RECORD
from tests.windows import imitate_windows, needs_proc

AFRESH = "--jevsim-rerecord"
FALLBACK = """
@pytest.mark.jevsim
def test_a():
    try:
        ask(os.environ.get("STATE", "A"))
    except OSError:
        pass
"""
THRICE = """
@pytest.mark.jevsim
def test_a():
    for _ in range(3):
        once()
"""


@pytest.mark.parametrize(("status", "state"), [(429, "A"), (404, "A"), (503, "a new prompt")])
def test_a_failure_does_not_replace_a_good_answer(project, jev, monkeypatch, status, state):
    project.write(FALLBACK)
    project.run(RECORD, passed=1)
    cassette = project.cassettes / "test_a.jsonl"
    good = cassette.read_text()
    monkeypatch.setenv("STATE", state)
    jev.script.append((status, {}))
    out = project.run(AFRESH, "--jevsim-used=used.json", passed=1)
    assert f"got HTTP {status}" in out and "old cassettes stay" in out
    assert cassette.read_text() == good
    assert json.loads((project.path / "used.json").read_text())["cassettes"] == {}
    assert "1 cassette recorded afresh" in project.run(AFRESH, passed=1)
    assert lines_of(cassette)[-1]["response"]["status"] == 200


@pytest.mark.parametrize("first", [[], [(400, {})]])
def test_a_refusal_of_a_later_repeat_is_asked_again(project, jev, first):
    project.write(FALLBACK.replace("def test_a", "def once") + THRICE)
    jev.script.extend(first)
    project.run(RECORD, passed=1)
    second = len(jev.requests) + 2
    jev.respond = lambda _: (401, {}) if len(jev.requests) == second else None
    assert "got HTTP 401" in project.run(AFRESH, passed=1)
    assert "1 cassette recorded afresh" in project.run(AFRESH, passed=1)
    lines = lines_of(project.cassettes / "test_a.jsonl")
    assert [line["response"]["status"] for line in lines if not line.get("failed")] == [200] * 3


def test_a_failure_that_the_test_is_about_is_recorded_afresh(project, jev):
    project.write(FALLBACK)
    jev.respond = lambda _: (429, {})
    project.run(RECORD, passed=1)
    assert "1 cassette recorded afresh" in project.run(AFRESH, passed=1)


@needs_proc
@pytest.mark.parametrize("settings", ["", "jevsim_cassette = shared.jsonl"])
def test_recording_afresh_under_windows_rules(project, monkeypatch, settings):
    project.configure(settings)
    project.write(FALLBACK)
    project.run(RECORD, passed=1)
    imitate_windows(monkeypatch)
    assert "1 cassette recorded afresh" in project.run(AFRESH, passed=1)


def test_a_skipped_test_hides_only_what_it_may_need(project):
    source = """
pytestmark = pytest.mark.jevsim
@pytest.fixture(scope="module")
def wide(): ask("W")
def test_a(): ask("A")
{skip}
def test_b(wide): ask("B")
@pytest.mark.parametrize("state", {states})
def test_c(state): ask(state)
"""
    project.write(source.format(skip="", states=["x"]) + 'def test_b_deleted(): ask("D")')
    project.run(RECORD, passed=4)
    project.write(source.format(skip="@pytest.mark.skip", states=[]))
    out = project.run("--jevsim-used=used.json", passed=1, skipped=2)
    assert "test_b_deleted.jsonl: no test has this name" in out
    listed = json.loads((project.path / "used.json").read_text())["cassettes"]
    assert [name for name, keys in listed.items() if not keys] == [
        "cassettes/test_it/test_b_deleted.jsonl"
    ]


def test_a_block_of_the_tests_own_keeps_its_recordings(project):
    project.write("""
import jevsim
def own_block():
    return jevsim.use("record", cassette="cassettes/test_it/test_a.jsonl")
with own_block(): ask("at import")
@pytest.mark.jevsim
def test_a(): ask("A")
def test_b():
    with own_block(): ask("B")
""")
    cassette = project.cassettes / "test_a.jsonl"
    for flag in (RECORD, "--jevsim-mode=replay", AFRESH):
        assert "Unused" not in project.run(flag, "--jevsim-used=used.json", passed=2)
        (listed,) = json.loads((project.path / "used.json").read_text())["cassettes"].values()
        assert listed == sorted(line["key"] for line in lines_of(cassette))
        assert len(listed) == 3


def test_every_test_that_a_fixtures_miss_stops_is_counted(project):
    project.write("""
pytestmark = pytest.mark.jevsim
@pytest.fixture(scope="module")
def wide(): ask("W")
@pytest.mark.parametrize("n", range(3))
def test_a(wide, n): pass
""")
    assert "3 tests: 0 hits, 1 miss" in project.run(errors=3)
