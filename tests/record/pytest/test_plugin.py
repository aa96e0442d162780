"""The pytest plugin, run on small test files against a loopback server."""

import json

import pytest

from jevsim.record.pytest.cassette_names import own_cassette
from tests.record.clients import lines_of
from tests.record.pytest.suites import RECORD

TWO_TESTS = """
@pytest.mark.jevsim
def test_a():
    ask("A")

@pytest.mark.jevsim
def test_b():
    ask("B")
    assert not os.environ.get("BROKEN")
"""


def test_replay_is_the_default_and_each_test_has_a_cassette(project, jev):
    project.write(TWO_TESTS + '\ndef test_unmarked():\n    ask("live")')
    out = project.run(failed=2, passed=1)
    assert "pytest --jevsim-mode=record" in out
    assert "2 tests: 0 hits, 2 misses" in out
    assert not project.cassettes.exists()
    assert "2 recorded" in project.run(RECORD, passed=3)
    assert "2 tests: 2 hits, 0 misses" in project.run(passed=3)
    assert {path.name for path in project.cassettes.iterdir()} == {"test_a.jsonl", "test_b.jsonl"}
    assert [body["state"] for body in jev.requests] == ["live", "A", "B", "live", "live"]


def test_a_caught_miss_or_blocked_host_fails_the_test(project):
    project.write("""
import contextlib, socket
pytestmark = pytest.mark.jevsim

def quietly(state):
    with contextlib.suppress(Exception):
        ask(state)

@pytest.fixture
def before():
    quietly("before")

@pytest.fixture
def after():
    yield
    quietly("after")

def test_caught(): quietly("A")
def test_skipped(): quietly("A"); pytest.skip()
def test_setup(before): pass
def test_teardown(after): pass
def test_host():
    with contextlib.suppress(Exception):
        socket.getaddrinfo("shop.invalid", 80)
""")
    out = project.run(failed=3, passed=1, errors=2)
    assert "blocked a connection to shop.invalid" in out
    assert "4 misses" in out


def test_function_fixtures_are_inside_the_block_and_wider_ones_in_their_own(project, jev):
    project.write("""
@pytest.fixture(scope="module")
def wide():
    ask("wide")

@pytest.fixture
def narrow():
    ask("before")
    yield
    ask("after")

@pytest.mark.jevsim("record")
def test_a(narrow, wide):
    ask("A")
""")
    project.run(passed=1)
    stored = [
        line["request"]["body"]["state"] for line in lines_of(project.cassettes / "test_a.jsonl")
    ]
    assert stored == ["before", "A", "after"]
    assert "4 hits" in project.run("--jevsim-mode=replay", passed=1)


def test_the_fixture_shows_requests_and_steers_in_async_tests(project, jev):
    project.write("""
import asyncio

@pytest.mark.asyncio
@pytest.mark.jevsim("simulated")
async def test_steered(jevsim_controls):
    jevsim_controls.pin("polite", answer=0.25)
    assert await asyncio.get_running_loop().run_in_executor(None, ask, "A") == 0.25
    assert [sent.body["state"] for sent in jevsim_controls.requests] == ["A"]

def test_unmarked(jevsim_controls):
    print("answer", ask("A"), jevsim_controls.mode)
""")

    project.configure("asyncio_default_fixture_loop_scope = function")

    def answer(*args):
        out = project.run("-s", "-p", "asyncio", *args, passed=2)
        assert "2 simulated" in out
        return out.split("answer ")[1].split()[:2]

    first, mode = answer("--jevsim-mode=simulated", "--jevsim-seed=1")
    assert mode == "simulated"
    assert answer("--jevsim-simulate-misses", "--jevsim-seed=1") == [first, "replay"]
    assert answer("--jevsim-mode=simulated", "--jevsim-seed=2")[0] != first
    assert jev.requests == []


def test_options_come_from_markers_and_the_configuration(project, monkeypatch):
    monkeypatch.setenv("CUSTOMER", "Ann Example")
    project.configure("jevsim_redact = email\njevsim_secret_variables = CUSTOMER")
    project.write("""
pytestmark = pytest.mark.jevsim(cassette="all.jsonl", redact=["phone"])

@pytest.mark.jevsim(secrets="hunter2")
def test_a():
    ask({"email": "ann@example.com", "phone": "555-0100", "text": "Ann Example, hunter2, kept"})

@pytest.mark.jevsim(casette="x")
def test_misspelt(): pass
""")
    assert "Did you mean 'cassette'?" in project.run(RECORD, passed=1, errors=1)
    state = lines_of(project.path / "all.jsonl")[0]["request"]["body"]["state"]
    assert state["text"] == "[secret], [secret], kept"
    assert state["email"].startswith("redacted:") and state["phone"].startswith("redacted:")


def test_cassette_names_are_distinct_stable_and_short(project):
    items = project.pytester.getitems("""
import pytest
IDS = ["a/b", "a:b", "A:b", "x" * 400, "x" * 401, "é" * 200, "è" * 200, "../.."]
@pytest.mark.parametrize("_", IDS, ids=IDS)
def test_it(_): pass
def test_plain(): pass
class TestOne:
    def test_plain(self): pass
""")
    paths = [own_cassette(item) for item in items]
    assert len({path.name.lower() for path in paths}) == 10
    assert len({path.parent for path in paths}) == 1
    assert max(len(path.name.encode()) for path in paths) < 120
    # The digest is the start of `printf 'test_it[a/b]' | sha256sum`.
    assert paths[0].name == "test_it-a-b-306b0382a15b.jsonl"
    assert paths[8].name == "test_plain.jsonl"


def test_a_shared_cassette_gives_the_same_answers_in_any_order(project, jev):
    project.configure("jevsim_cassette = shared.jsonl")
    project.write("""
@pytest.mark.jevsim
@pytest.mark.parametrize("n", range(8))
def test_it(n, request):
    answers = [ask("same") for _ in range(1 + n % 3)] + [ask(str(n))]
    path = request.config.rootpath / f"{n}.answers"
    if not path.exists():
        path.write_text(repr(answers))
    assert path.read_text() == repr(answers)
""")
    project.run(RECORD, passed=8)
    assert len(jev.requests) == 3 + 8
    project.run(*(f"test_it.py::test_it[{n}]" for n in (5, 2, 7, 0, 3, 6, 1, 4)), passed=8)
    out = project.run("-p", "xdist", "-n", "4", "--jevsim-used=used.json", passed=8)
    assert "8 tests: 23 hits, 0 misses" in out
    used = json.loads((project.path / "used.json").read_text())
    keys = sorted({line["key"] for line in lines_of(project.path / "shared.jsonl")})
    assert used == {
        "version": 2,
        "unused": {"shared.jsonl": {}},
        "cassettes": {"shared.jsonl": keys},
    }
    assert len(jev.requests) == 3 + 8


def test_recording_afresh_keeps_the_old_cassette_until_the_new_is_whole(project, jev, monkeypatch):
    project.write(TWO_TESTS)
    project.run(RECORD, passed=2)
    a, b = (project.cassettes / f"test_{name}.jsonl" for name in "ab")
    old_a, old_b = a.read_text(), b.read_text()
    monkeypatch.setenv("BROKEN", "1")
    assert "test_b.jsonl.new" in project.run("--jevsim-rerecord", passed=1, failed=1)
    assert a.read_text() != old_a and len(lines_of(a)) == 1
    assert b.read_text() == old_b
    monkeypatch.delenv("BROKEN")
    project.run("--jevsim-rerecord", "-k", "test_b", passed=1, deselected=1)
    assert b.read_text() != old_b and len(lines_of(b)) == 1
    assert len(jev.requests) == 4
    assert sorted(project.cassettes.iterdir()) == [a, b]


def test_a_passing_test_whose_request_was_refused_replaces_nothing(project, jev):
    project.write("""
@pytest.mark.jevsim
def test_a():
    ask("A")
    try:
        ask("B")
    except OSError:
        pass
""")
    project.run(RECORD, passed=1)
    old = (project.cassettes / "test_a.jsonl").read_text()
    jev.respond = lambda body: (402, {}) if body["state"] == "B" else None
    assert "the old cassettes stay" in project.run("--jevsim-rerecord", passed=1)
    assert (project.cassettes / "test_a.jsonl").read_text() == old


def test_recording_some_tests_afresh_keeps_the_others_in_a_shared_cassette(project):
    project.configure("jevsim_cassette = shared.jsonl")
    project.write(TWO_TESTS)
    project.run(RECORD, passed=2)
    old_a, old_b = lines_of(project.path / "shared.jsonl")
    project.run("--jevsim-rerecord", "test_it.py::test_a", passed=1)
    kept, new_a = lines_of(project.path / "shared.jsonl")
    assert kept == old_b
    assert new_a["key"] == old_a["key"] and new_a != old_a


def test_unused_recordings_are_listed_and_can_be_pruned(project, cli, monkeypatch):
    monkeypatch.chdir(project.path)
    project.write(TWO_TESTS)
    project.run(RECORD, passed=2)
    project.write('@pytest.mark.jevsim\ndef test_a():\n    ask("C")')
    out = project.run(RECORD, "--jevsim-used=used.json", passed=1)
    assert "test_a.jsonl: 1 recording" in out
    assert "test_b.jsonl: no test has this name" in out
    assert cli("cassette", "prune", "--used", "used.json").code == 0
    [line] = lines_of(project.cassettes / "test_a.jsonl")
    assert line["request"]["body"]["state"] == "C"


def test_only_a_whole_passing_run_lists_the_used_recordings(project, monkeypatch):
    project.configure("jevsim_cassette = shared.jsonl")
    project.write(TWO_TESTS)
    used, flag = project.path / "used.json", "--jevsim-used=used.json"
    project.run(RECORD, flag, passed=2)
    assert used.exists()
    for args in (["-k", "test_a"], ["test_it.py::test_a"], ["--jevsim-mode=simulated"], ["--co"]):
        out = project.pytester.runpytest_inprocess(flag, *args).stdout.str()
        assert "was not written" in out and "Unused" not in out
        assert not used.exists()
    monkeypatch.setenv("BROKEN", "1")
    project.run(flag, passed=1, failed=1)
    assert not used.exists()
    project.write(TWO_TESTS + "test_b = pytest.mark.skip(test_b)")
    project.run(flag, passed=1, skipped=1)
    assert json.loads(used.read_text())["cassettes"] == {}
    refused = project.pytester.runpytest_inprocess("--jevsim-used=shared.jsonl")
    assert refused.ret == pytest.ExitCode.USAGE_ERROR
    assert len(lines_of(project.path / "shared.jsonl")) == 2


def test_it_loads_beside_other_recorders_and_imports_nothing_unless_used(project):
    project.pytester.makeconftest("""
def pytest_addoption(parser):
    for flag in ("--record-mode", "--block-network", "--allowed-hosts", "--disable-recording"):
        parser.addoption(flag)
""")
    project.write("""
import sys

def test_light(request):
    loaded = {name for name in sys.modules if name.startswith(("jevsim", "msgspec", "numpy"))}
    plugin = ("", ".core", ".core.settings", ".record", ".record.pytest", ".record.pytest.suite")
    assert loaded == {"jevsim" + name for name in plugin}
    assert not any("jevsim" in name for name in request.fixturenames)
""")
    result = project.pytester.runpytest_subprocess("--record-mode=none")
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*= jevsim =*")


def test_the_traceback_of_a_miss_shows_no_key(project, jev):
    project.write("""
import urllib3

@pytest.mark.jevsim
def test_a():
    url = os.environ["TYPESAFE_BASE_URL"] + "/v1/systemone"
    urllib3.request("POST", url, json={}, headers={"x-api-key": os.environ["TYPESAFE_API_KEY"]})
""")
    out = project.run(failed=1)
    assert "not in the cassette" in out
    assert jev.key not in out


def test_an_expected_failure_hides_no_miss_and_can_be_recorded_afresh(project):
    project.write("""
pytestmark = [pytest.mark.jevsim, pytest.mark.xfail]

def test_raised():
    assert ask("A") > 1

def test_caught():
    with pytest.raises(Exception):
        assert ask("A") > 1
    assert False
""")
    assert "not in the cassette" in project.run(failed=2)
    assert "2 cassettes recorded afresh" in project.run("--jevsim-rerecord", xfailed=2)
    project.run(xfailed=2)


def test_recording_needs_each_secret_variable(project, jev):
    project.configure("jevsim_secret_variables = TYPESAFE_API_KEY MISSPELT")
    project.write(TWO_TESTS)
    assert "entry 2 of jevsim_secret_variables" in project.run(RECORD, errors=2)
    assert not jev.requests
    project.run("--jevsim-mode=simulated", passed=2)


def test_volatile_values_of_the_config_and_of_the_marker_add_up(project, jev):
    project.configure("jevsim_volatile = uuid, re:run number \\d+")
    project.write("""
import datetime, tempfile, time, uuid

@pytest.mark.jevsim(volatile=["timestamp", "tmp_path"])
def test_a():
    ask(f"{uuid.uuid4()} {datetime.datetime.now()} {tempfile.mktemp()} run number {time.time_ns()}")
""")
    project.run(RECORD, passed=1)
    project.run(passed=1)
    assert len(jev.requests) == 1
