"""A project's `jevsim.toml`, at every entry point."""

import json
import runpy
import sys
from pathlib import Path

import httpx2
import pytest

import jevsim
from jevsim.core.project import read_project_file
from jevsim.evals.run.config import Config, Digest, Gates, ProviderSetting
from tests.record.clients import HEADERS, body_of
from tests.record.pytest.suites import APP, RECORD

EMAIL = "ann@example.com"
REDACT = '[redact]\nfields = ["email"]\n'
RUBRIC = {
    "id": "polite",
    "kind": "custom",
    "criterion": "The reply is polite.",
    "outcomes": {"acceptable": "Polite.", "unacceptable": "Rude."},
}
RUN_STRUCTS = (Config, Digest, Gates, ProviderSetting)
FILES = {
    "jevsim.toml": REDACT,
    "pyproject.toml": REDACT.replace("[redact]", "[tool.jevsim.redact]"),
    "jevsim.json": '{"redact": {"fields": ["email"]}}',
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A project's folder, which is the working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def post(jev, state, transport=None):
    with httpx2.Client(transport=transport) as client:
        return client.post(f"{jev.url}/v1/systemone", json=body_of(state), headers=HEADERS).json()


def is_redacted(cassette):
    text = Path(cassette).read_text()
    return "redacted:" in text and EMAIL not in text


@pytest.mark.parametrize("name", FILES)
def test_use_and_transport_add_to_the_projects_redaction(name, root, jev):
    Path(name).write_text(FILES[name])
    state = {"email": EMAIL, "phone": "555-0100"}
    with jevsim.use("record", cassette="a.jsonl", redact=["phone"]):
        recorded = post(jev, state)
    post(jev, state, jevsim.Transport("record", cassette="b.jsonl"))
    assert is_redacted("a.jsonl")
    assert is_redacted("b.jsonl")
    assert "555-0100" not in Path("a.jsonl").read_text()
    with jevsim.use("replay", cassette="a.jsonl", redact=["phone"]):
        assert post(jev, state) == recorded


@pytest.mark.parametrize("inside", ["script", "cassette", "cwd"])
def test_the_file_is_found_from_below(inside, root, jev, monkeypatch):
    below = root / "shop" / "deep" / "down"
    below.mkdir(parents=True)
    (root / "shop" / "jevsim.toml").write_text(REDACT)
    (below / "jevsim.toml").write_text("seed = 3")
    place = dict.fromkeys(["script", "cassette", "cwd"], root) | {inside: below}
    script, cassette = place["script"] / "main.py", place["cassette"] / "c.jsonl"
    call = f"with jevsim.use('record', cassette={str(cassette)!r}): ask({{'email': {EMAIL!r}}})"
    script.write_text(f"{APP}\nimport jevsim\n{call}")
    monkeypatch.chdir(place["cwd"])
    runpy.run_path(str(script))
    assert is_redacted(cassette)


def test_the_search_ends_at_a_repositorys_root(root, monkeypatch):
    Path("jevsim.toml").write_text("not = [toml")
    Path("other/.git").mkdir(parents=True)
    monkeypatch.chdir("other")
    with jevsim.use("live") as controls:
        assert controls.mode == "live"


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("jevsim.toml", '[redact\nfields = ["email"]', "not valid TOML"),
        ("jevsim.toml", '[redact]\nfeilds = ["email"]', "line 2: unknown key 'feilds'"),
        ("jevsim.toml", '[redact]\nfields = "email"', "Expected a list"),
        ("jevsim.toml", 'redact = ["email"]', "Expected an object"),
        ("jevsim.toml", '[redaction]\nfields = ["email"]', "`redaction` is not read"),
        ("jevsim.toml", '[ci]\nredact.fields = ["email"]', "`ci.redact` is not read"),
        ("jevsim.toml", FILES["pyproject.toml"], "`tool.jevsim.redact` is not read"),
        ("jevsim.toml", '[record]\nmode = "live"', "unknown key 'mode'"),
        ("jevsim.toml", '[record]\nallow_hosts = ["db:5432"]', "record.allow_hosts has"),
        ("jevsim.toml", '[recrod]\nallow_hosts = ["db"]', "`recrod` is not read"),
        ("jevsim.toml", '[redact]\nsecretVariables = ["UNSET_ONE"]', "is not set"),
        ("pyproject.toml", '[tool.jevsim.redact\nfields = ["email"]', "not valid TOML"),
        ("pyproject.toml", '[jevsim.redact]\nfields = ["email"]', "Write `[tool.jevsim]`"),
    ],
)
def test_a_broken_file_stops_the_recording(name, text, complaint, root):
    Path(name).write_text(text)
    with pytest.raises(jevsim.InputError) as raised, jevsim.use("record", cassette="c.jsonl"):
        pytest.fail("the block was entered")
    assert str(raised.value).startswith(str(root / name))
    assert complaint in str(raised.value)


def test_no_key_of_a_run_is_taken_for_a_misspelt_redact(root):
    stage = {"judge": "jev", "recalibration": {"secrets": {}}}
    keys = {name: {} for struct in RUN_STRUCTS for name in struct.__struct_encode_fields__}
    keys |= {"judge": {"first": stage, "second": stage}, "cassette": "c.jsonl", "volatile": []}
    Path("jevsim.json").write_text(json.dumps(keys | {"redact": {"fields": ["email"]}}))
    assert read_project_file(root / "jevsim.json").settings == {"redact": ["email"]}


def test_a_runs_keys_leave_blocks_alone_and_record_reaches_them(root, jev):
    def answer(**settings):
        with jevsim.use("simulated", **settings):
            return post(jev, "Hello")

    usual, seeded = answer(), answer(seed=7)
    assert usual != seeded
    Path("jevsim.toml").write_text('seed = 7\ncassette = "run.jsonl"\nvolatile = ["date"]')
    assert answer() == usual
    with jevsim.use("record", cassette="own.jsonl"):
        post(jev, "On 2025-01-01")
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette="own.jsonl"):
        post(jev, "On 2025-01-02")
    Path("jevsim.toml").write_text("[record]\nseed = 7")
    assert answer() == seeded
    assert answer(seed=0) == usual


def test_pytest_finds_the_file_from_a_subfolder(project, monkeypatch):
    (project.path / "jevsim.toml").write_text(REDACT)
    project.configure("jevsim_redact = phone, city\npythonpath = .")
    state = {"email": EMAIL, "phone": "555-0100", "name": "Ann Lee"}
    project.write(f"@pytest.mark.jevsim(redact='name')\ndef test_a():\n    ask({state})")
    monkeypatch.chdir(project.pytester.mkdir("below"))
    project.run(RECORD, "../test_it.py", passed=1)
    stored = (project.cassettes / "test_a.jsonl").read_text()
    assert not [value for value in state.values() if value in stored]
    monkeypatch.chdir(project.path)
    project.run(passed=1)
    (project.path / "jevsim.toml").write_text("[redact")
    assert "not valid TOML" in project.run(RECORD, errors=1)


def test_a_marker_beats_a_flag_then_pytests_configuration_then_the_file(project):
    project.write("""
import jevsim

def seeded(seed):
    with jevsim.use("simulated", seed=seed):
        return [ask(letter) for letter in "ABC"]

@pytest.mark.jevsim("simulated")
def test_plain():
    assert [ask(letter) for letter in "ABC"] == seeded(int(os.environ["EXPECTED"])) != seeded(0)

@pytest.mark.jevsim("simulated", seed=4)
def test_marked():
    assert [ask(letter) for letter in "ABC"] == seeded(4)
""")
    (project.path / "jevsim.toml").write_text("[record]\nseed = 1")
    for expected, key, flags in [(1, "", []), (2, "2", []), (3, "2", ["--jevsim-seed=3"])]:
        project.configure(f"jevsim_seed = {key}" if key else "")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("EXPECTED", str(expected))
            project.run(*flags, passed=2)


def test_exec_replays_what_a_run_recorded(cli, jev):
    keys = 'dataset = "d.jsonl"\nrubrics = "r.json"\ncassette = "c.jsonl"\nvolatile = ["date"]\n'
    Path("pyproject.toml").write_text(f"[tool.jevsim]\n{keys}{FILES['pyproject.toml']}")
    state = {"email": EMAIL, "text": "Due on 2025-01-01."}
    Path("d.jsonl").write_text(json.dumps({"id": "a", "state": state}))
    Path("r.json").write_text(json.dumps([RUBRIC]))
    outcome = cli("run", "--mode", "record")
    assert outcome.code == 0, outcome.text
    assert is_redacted("c.jsonl")
    [body] = jev.requests
    send = (
        "import os, sys, urllib.request as web\n"
        "url = os.environ['TYPESAFE_BASE_URL'] + '/v1/systemone'\n"
        f"web.urlopen(web.Request(url, sys.argv[1].encode(), {HEADERS}))"
    )
    flags = ("--mode", "replay", "--cassette", "c.jsonl")
    outcome = cli("exec", *flags, "--", sys.executable, "-c", send, json.dumps(body))
    assert (outcome.code, len(jev.requests)) == (0, 1), outcome.text


def test_a_run_in_python_redacts_with_no_config_named(root, jev):
    Path("jevsim.toml").write_text(REDACT)
    jevsim.run(
        [{"id": "a", "state": {"email": EMAIL}}], [RUBRIC], mode="record", cassette="c.jsonl"
    )
    assert is_redacted("c.jsonl")


def test_verify_finds_and_prune_removes_what_the_project_redacts(cli, jev):
    with jevsim.use("record", cassette="shop/c.jsonl"):
        post(jev, {"email": EMAIL})
    assert cli("cassette", "verify", "shop").code == 0
    Path("shop/jevsim.toml").write_text(REDACT + 'secret_variables = ["UNSET_ONE"]')
    assert cli("cassette", "verify", "shop").code == 1
    assert cli("cassette", "prune", "shop").code == 0
    assert is_redacted("shop/c.jsonl")
    with jevsim.use("replay", cassette="shop/c.jsonl"):
        post(jev, {"email": EMAIL})
