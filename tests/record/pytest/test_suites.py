"""The plugin beyond one test: wider fixtures, imports, unmarked tests, workers and renames."""

import pytest

from tests.record.clients import lines_of
from tests.record.pytest.suites import RECORD

FIXTURES = """
@pytest.fixture(scope="session")
def widest():
    return ask("session")

@pytest.fixture(scope="module", params=["x", "y"])
def wide(request, widest):
    yield ask(f"module {request.param}")
    ask("goodbye")

@pytest.fixture(scope="class")
def narrow():
    return ask("class")

def test_unmarked(wide): pass

@pytest.mark.jevsim
def test_a(wide): ask(f"a {wide}")

@pytest.mark.jevsim
class TestGroup:
    def test_b(self, narrow, widest): ask(f"b {narrow} {widest}")
"""


def test_wider_fixtures_record_once_and_replay_for_any_selection(project, jev):
    project.write(FIXTURES)
    project.run(RECORD, passed=5)
    states = {body["state"] for body in jev.requests}
    assert {"session", "class", "module x", "module y", "goodbye"} < states
    names = {path.name for path in project.cassettes.iterdir()}
    assert {"fixture-wide.jsonl", "fixture-widest.jsonl"} < names
    jev.requests.clear()
    assert "Unused" not in project.run(passed=5)
    project.run("-k", "test_b", passed=1)
    project.run("test_it.py::test_a[y]", "test_it.py::TestGroup", passed=2)
    assert jev.requests == []


def test_a_fixtures_caught_miss_fails_every_test_that_uses_it(project, jev):
    project.write("""
pytestmark = pytest.mark.jevsim

@pytest.fixture(scope="module")
def wide():
    try:
        return ask("wide")
    except Exception:
        return 0.5

def test_a(wide): pass
@pytest.mark.xfail
def test_b(wide): pass
def test_c(wide): pass
""")
    out = project.run("-k", "not test_b", errors=2)
    assert "fixture-wide.jsonl" in out and "1 miss" in out
    project.run("-k", "test_b", errors=1)
    assert jev.requests == []


def test_a_fixture_takes_the_mode_that_its_tests_share(project, jev):
    project.write("""
@pytest.fixture(scope="session")
def wide(): return ask("wide")

@pytest.mark.jevsim("simulated")
def test_a(wide): pass
""")
    assert "1 simulated" in project.run(passed=1)
    assert jev.requests == []


def test_a_fixture_keeps_the_secrets_of_its_tests(project):
    project.write("""
@pytest.fixture(scope="session")
def wide(): return ask("the code is open-sesame-123")

@pytest.mark.jevsim(secrets=["open-sesame-123"])
def test_a(wide): pass
""")
    project.run(RECORD, passed=1)
    assert "sesame" not in (project.cassettes / "fixture-wide.jsonl").read_text()


@pytest.mark.parametrize("setting, outcome", [("", "passed"), ("jevsim_offline = true", "errors")])
def test_a_fixtures_other_traffic_goes_where_it_went(project, monkeypatch, setting, outcome):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: [])
    project.configure(setting)
    project.write("""
import socket

@pytest.fixture(scope="session")
def download(): socket.getaddrinfo("models.invalid", 443)

@pytest.mark.jevsim
def test_a(download): pass
""")
    project.run(**{outcome: 1})


def test_a_fixtures_mock_lasts_as_long_as_the_fixture(project, monkeypatch):
    monkeypatch.setattr("os.system", lambda _: 0)
    project.write("""
from unittest import mock

@pytest.fixture(scope="class")
def mocked():
    with mock.patch("os.system", return_value=7):
        yield

class TestInside:
    @pytest.mark.jevsim("simulated")
    def test_a(self, mocked): assert os.system("true") == 7
    def test_b(self, mocked): assert os.system("true") == 7

def test_after(): assert os.system("true") == 0
""")
    project.run(passed=3)


def test_a_client_that_is_built_at_import_needs_no_key(project):
    project.pytester.makeconftest("import os\nos.environ['ANTHROPIC_API_KEY']")
    project.write("""
KEY = os.environ["OPENAI_API_KEY"]

@pytest.mark.jevsim
def test_a(): pass

def test_unmarked(): assert not os.getenv("OPENAI_API_KEY")
""")
    project.run(passed=2)
    assert project.pytester.runpytest_inprocess(RECORD).ret == pytest.ExitCode.USAGE_ERROR


def test_a_suite_without_jevsim_gets_no_placeholder(project):
    project.write('KEY = os.getenv("OPENAI_API_KEY")\ndef test_a(): assert KEY is None')
    project.run(passed=1)


def test_a_test_that_skips_without_a_key_still_does(project):
    project.write("""
@pytest.mark.jevsim
def test_a(): pass

@pytest.mark.skipif(not os.getenv("OPENAI_API_KEY"), reason="it is live")
def test_live(): assert False
""")
    project.run(passed=1, skipped=1)


@pytest.mark.parametrize("flag", ["--jevsim-mode=replay", RECORD])
def test_an_offline_suite_refuses_what_has_no_marker(project, jev, flag):
    project.configure("jevsim_offline = true")
    project.write("""
import contextlib, jevsim, multiprocessing
from concurrent.futures import ThreadPoolExecutor

@pytest.fixture(scope="module")
def wide(): ask("wide")

def test_plain(): pass
def test_unmarked(): ask("A")
def test_fixture(wide): pass
def test_caught():
    with contextlib.suppress(Exception):
        ask("A")

def test_child():
    child = multiprocessing.get_context("fork").Process(target=ask, args=["A"])
    child.start()
    child.join()

def test_metric():
    metric = jevsim.JevEval("m", ["actual_output"], [jevsim.Noul("Kind?")], include_reason=False)
    with contextlib.suppress(Exception):
        metric.measure(jevsim.LLMTestCase("Hi", "Hello."))

def test_own_block():
    with jevsim.use("simulated"), ThreadPoolExecutor() as threads:
        threads.submit(ask, "A").result()
""")
    out = project.run(flag, passed=2, failed=4, errors=1)
    assert "Mark the test with @pytest.mark.jevsim" in out
    assert jev.requests == []


def test_an_offline_suite_refuses_a_call_at_import(project, jev):
    project.configure("jevsim_offline = true")
    project.write('try:\n    ask("A")\nexcept Exception:\n    pass\ndef test_a(): pass')
    assert "Move the call into a marked test" in project.run(errors=1)
    assert jev.requests == []


def test_the_summary_counts_calls_to_allowed_hosts(project, jev):
    project.configure("jevsim_offline = true\njevsim_allow_hosts = 127.0.0.1")
    project.write('def test_a(): ask("A")')
    assert "1 model call went live" in project.run(passed=1)


def test_the_summary_has_a_recordings_warnings(project, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: [])
    project.write("""
@pytest.mark.jevsim
def test_a(): __import__("socket").getaddrinfo("tokenizer.invalid", 443)
""")
    assert "reached tokenizer.invalid, which a replay will block" in project.run(RECORD, passed=1)


def test_workers_record_what_a_serial_run_would(project, jev):
    jev.delay = 0.05
    project.configure("jevsim_cassette = all.jsonl")
    project.write("""
pytestmark = pytest.mark.jevsim

@pytest.fixture(scope="session")
def wide(): return ask("wide")

@pytest.mark.parametrize("n", range(6))
def test_a(n, wide): ask(f"next {wide} {ask('same')} {ask('same')} {n % 2}")
""")
    project.run(RECORD, "-p", "xdist.plugin", "-n", "2", passed=6)
    assert len(jev.requests) == len(lines_of(project.path / "all.jsonl")) == 5
    assert "0 misses" in project.run(passed=6)


def test_a_renamed_test_is_told_of_its_old_cassette_which_can_be_pruned(project, cli, monkeypatch):
    source = """
import jevsim

@pytest.mark.jevsim
def test_old(): ask("A")

def test_by_hand():
    with jevsim.use("record", cassette="cassettes/test_it/test_mine.jsonl"):
        ask("B")
"""
    monkeypatch.chdir(project.path)
    project.write(source)
    project.run(RECORD, passed=2)
    project.write(source.replace("test_old", "test_new"))
    assert "It is in cassettes/test_it/test_old.jsonl" in project.run(failed=1, passed=1)
    out = project.run(RECORD, "--jevsim-used=used.json", passed=2)
    assert "test_old.jsonl: no test has this name" in out
    assert cli("cassette", "prune", "--used", "used.json").code == 0
    assert {p.stem for p in project.cassettes.iterdir()} == {"test_new", "test_mine"}
