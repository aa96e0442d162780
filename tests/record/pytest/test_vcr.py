"""Adopting a suite that was written for vcrpy, and serving its marker afterwards."""

import json
from importlib import import_module
from importlib.util import find_spec

import pytest
import yaml

from jevsim.record.cassette.lines import read_exchanges

ADOPT = "--jevsim-adopt"
RECORDING = "-p", "pytest_recording.plugin"
HOST = "https://llm.example"
CHAT = "/v1/chat/completions"
KEY = "old-0123456789abcdefXYZ"
CLIENT = f"""
import json, os, httpx2

def chat(text="hi", url="{HOST}{CHAT}", **more):
    body = {{"model": "m", "messages": [{{"role": "user", "content": text}}], **more}}
    reply = httpx2.post(os.environ.get("CHAT_URL", url), json=body)
    return reply.json()["choices"][0]["message"]["content"]
"""


def interaction(said, text="hi", url=HOST + CHAT, **more):
    body = {"messages": [{"content": text, "role": "user"}], "model": "m", **more}
    reply = {"choices": [{"index": 0, "message": {"role": "assistant", "content": said}}]}
    return exchange("POST", url, json.dumps(body), reply)


def exchange(method, url, body, reply):
    headers = {"content-type": ["application/json"]}
    sent = headers | {"authorization": [f"Bearer {KEY}"]} if body else {}
    return {
        "request": {"method": method, "uri": url, "body": body, "headers": sent},
        "response": {
            "status": {"code": 200, "message": "OK"},
            "headers": headers | {"set-cookie": ["session=old-cookie-0123456789"]},
            "body": {"string": json.dumps(reply)},
        },
    }


class Suite:
    def __init__(self, project):
        self.project = project
        self.run = project.run
        project.pytester.makepyfile(client=CLIENT)

    def write(self, source, folder="cassettes/test_it", **old):
        self.project.write(
            f"import json, httpx2\nfrom client import chat\npytestmark = pytest.mark.vcr\n{source}"
        )
        home = self.project.path / folder
        home.mkdir(parents=True, exist_ok=True)
        for name, interactions in old.items():
            document = {"version": 1, "interactions": interactions}
            (home / f"{name}.yaml").write_text(yaml.safe_dump(document))

    def old_files(self):
        return {path: path.read_bytes() for path in self.project.path.rglob("*.yaml")}

    def move_over(self):
        self.project.configure("jevsim_vcr = true")
        for path in self.old_files():
            path.unlink()

    def stale(self, name):
        return [line.stale for _, line in read_exchanges(self.project.cassettes / f"{name}.jsonl")]


@pytest.fixture
def suite(project):
    # pytester forgets the modules that a run imports, and these are slow to import again.
    for name in (
        "pytest_recording.plugin",
        "pytest_recording._vcr",
        "jevsim.record.pytest.vcr.block",
    ):
        if find_spec(name.partition(".")[0]):
            import_module(name)
    return Suite(project)


@pytest.mark.parametrize(
    ("plugin", "folder", "fixture"),
    [
        ("pytest_recording.plugin", "cassettes/test_it", "vcr"),
        ("pytest_vcr", "cassettes", "vcr_cassette"),
        ("cassetter.pytest_plugin", "cassettes/test_it", "cassette"),
    ],
)
def test_a_suite_moves_over(suite, plugin, folder, fixture):
    if not find_spec(plugin.partition(".")[0]):
        pytest.skip("tests/slow runs this, where pytest-recording is not installed")
    suite.write(
        f"""
def test_one({fixture}):
    assert chat(max_tokens=64000) == "one"
    (request,) = {fixture}.requests
    assert (request.host, json.loads(request.body)["max_tokens"]) == ("llm.example", 64000)
    assert {fixture}.all_played and {fixture}.play_count == len({fixture}) == 1
    assert {fixture}.responses[0]["status"]["code"] == 200

def test_two():
    assert chat(max_tokens=64000) == "two"
    assert httpx2.get("https://files.example/a.json").json() == [1]
""",
        folder,
        test_one=[interaction("one", max_tokens=8192)],
        test_two=[
            interaction("two", max_tokens=64000),
            exchange("GET", "https://files.example/a.json", None, [1]),
        ],
    )
    before = suite.old_files()
    output = suite.run("-p", plugin, ADOPT, passed=2)
    assert "Adopted 2 of 2 tests, with 3 answers." in output
    assert "max_tokens: 1 test, such as test_it.py::test_one" in output
    assert "jevsim_vcr = true" in output
    assert suite.old_files() == before
    assert (suite.stale("test_one"), suite.stale("test_two")) == ([True], [False, False])
    suite.move_over()
    assert "Stale: 1 answer" in suite.run("-p", plugin, passed=2)
    if fixture != "cassette":
        suite.run(passed=2)


def test_an_answer_to_something_else_is_stale(suite):
    job = "https://jobs.example/1"
    suite.write(
        f"""
def test_swapped():
    assert [chat("b"), chat("a")] == ["to a", "to b"]

@pytest.mark.vcr(match_on=["method"])
def test_elsewhere():
    assert chat(url="https://other.example{CHAT}") == "x"
    assert chat(url="{HOST}/v1/other") == "y"

def test_reordered():
    assert httpx2.get("{job}").json() == "gone"
    assert httpx2.delete("{job}").json() == "deleted"

@pytest.mark.vcr(allow_playback_repeats=True)
def test_repeated():
    assert [chat(), chat()] == ["x", "x"]
""",
        test_swapped=[interaction("to a", "a"), interaction("to b", "b")],
        test_elsewhere=[interaction("x"), interaction("y")],
        test_reordered=[
            exchange("DELETE", job, None, "deleted"),
            exchange("GET", job, None, "gone"),
        ],
        test_repeated=[interaction("x")],
    )
    output = suite.run(*RECORDING, ADOPT, passed=4)
    assert suite.stale("test_swapped") == suite.stale("test_elsewhere") == [True, True]
    assert suite.stale("test_reordered") == suite.stale("test_repeated") == [False, True]
    assert "the host, which was llm.example: 1 test" in output
    assert f"the endpoint, which was POST {HOST}{CHAT}: 1 test" in output
    suite.move_over()
    suite.run(passed=4)


@pytest.mark.parametrize("mode", ["all", "rewrite"])
def test_adopting_never_goes_live_or_touches_an_old_file(suite, site, monkeypatch, mode):
    monkeypatch.setenv("CHAT_URL", site.url + CHAT)
    suite.write(
        f"""
pytestmark = []

@pytest.fixture
def vcr_config():
    return {{"record_mode": "{mode}"}}

@pytest.mark.vcr
def test_used_up():
    assert chat() == "x"
    try:
        chat()
    except Exception:
        pass

@pytest.mark.vcr
@pytest.mark.jevsim("record")
def test_no_cassette():
    chat()

def test_unmarked():
    chat()
""",
        test_used_up=[interaction("x", url=site.url + CHAT)],
    )
    before = suite.old_files()
    output = suite.run(*RECORDING, ADOPT, failed=2, deselected=1)
    assert "test_it.py::test_used_up: the old cassette has no answer to POST" in output
    assert (site.paths, suite.old_files()) == ([], before)
    assert not list(suite.project.path.rglob("*.jsonl"))


def test_a_random_id_is_volatile_only_where_it_has_changed(suite):
    old = "3f2b8c1e-9d4a-4e7b-8a61-0c5d2e9f7a13"
    source = """
import uuid

def test_random():
    assert [chat(f"order {{uuid.uuid4()}}"), chat(f"order {{uuid.uuid4()}}")] == ["x", "y"]

def test_fixed():
    assert chat("order {}") == "z"
"""
    suite.write(
        source.format(old),
        test_random=[interaction(said, f"order {old}") for said in "xy"],
        test_fixed=[interaction("z", f"order {old}")],
    )
    assert "'uuid' values, now volatile: 1 test" in suite.run(*RECORDING, ADOPT, passed=2)
    suite.move_over()
    suite.write(source.format(old.replace("3f", "4f")))
    assert "FAILED test_it.py::test_fixed" in suite.run(passed=1, failed=1)


def test_vcrpys_own_spellings_of_a_request_match(suite):
    url = "https://files.example/a"
    suite.write(
        "@pytest.mark.vcr(match_on=['method', 'raw_body'])\n"
        f"def test_it():\n    assert [httpx2.get('{url}').json() for _ in 'ab'] == [1, 2]",
        test_it=[exchange("get", url, None, 1), exchange("GET", url, "", 2)],
    )
    suite.run(*RECORDING, ADOPT, passed=1)
    assert suite.stale("test_it") == [False, False]


def test_the_old_secrets_stay_behind(suite):
    suite.write(
        "@pytest.mark.vcr(match_on=['body'])\ndef test_it():\n    chat(chat())",
        test_it=[
            interaction(f"your key is {KEY}"),
            interaction("old-cookie-0123456789", f"your key is {KEY}"),
        ],
    )
    output = suite.run(*RECORDING, ADOPT, passed=1)
    stored = (suite.project.cassettes / "test_it.jsonl").read_text()
    assert KEY not in stored + output
    assert "old-cookie" not in stored + output


def test_a_suite_with_its_own_fixture_and_serializer_moves_over(suite):
    suite.project.pytester.makeconftest("""
import json, pytest, vcr

class Backwards:
    deserialize = staticmethod(lambda text: json.loads(text[::-1]))

@pytest.fixture(autouse=True)
def tape(request):
    recorder = vcr.VCR(serializer="backwards", filter_post_data_parameters=["user"])
    recorder.register_serializer("backwards", Backwards)
    with recorder.use_cassette("tape.txt") as cassette:
        yield cassette
""")
    old = suite.project.path / "tape.txt"
    old.write_text(json.dumps({"version": 1, "interactions": [interaction("x")]})[::-1])
    suite.write("def test_it(tape):\n    assert chat(user='u-77') == 'x' and tape.play_count == 1")
    assert "run: pytest --jevsim-adopt" in suite.run("-o", "jevsim_vcr=true", failed=1)
    suite.run(ADOPT, passed=1)
    assert "u-77" not in (suite.project.cassettes / "test_it.jsonl").read_text()
    old.unlink()
    suite.move_over()
    suite.run(passed=1)
    assert not old.exists()


def test_a_recording_asks_again_through_the_suites_filters(suite, site, monkeypatch):
    url = site.url + CHAT
    monkeypatch.setenv("CHAT_URL", f"{url}?tenant=acme-corp")
    suite.project.pytester.makeconftest("""
import pytest

def without_name(request):
    request.body = request.body.replace(b"Ada", b"NAME")
    return request

def without_town(response):
    response["body"]["string"] = response["body"]["string"].replace(b"Leeds", b"TOWN")
    return response

def pytest_recording_configure(config, vcr):
    vcr.register_matcher("any", lambda *_: True)
    vcr.before_record_request = without_name

@pytest.fixture(scope="module")
def vcr_config():
    return {
        "filter_query_parameters": ["tenant"],
        "filter_post_data_parameters": [("user", "USER")],
        "before_record_response": without_town,
    }
""")
    suite.write(
        "def test_it():\n    chat('same')\n    assert chat('Ada', user='u-77') == 'in TOWN'",
        test_it=[interaction("x", "same", url), interaction("in TOWN", "NAME", url)],
    )
    suite.run(*RECORDING, ADOPT, passed=1)
    assert suite.stale("test_it") == [False, True]
    suite.move_over()
    site.serve({"choices": [{"index": 0, "message": {"content": "in Leeds"}}]})
    suite.run(*RECORDING, "--block-network", "--jevsim-mode=record", passed=1)
    assert len(site.paths) == 1
    stored = (suite.project.cassettes / "test_it.jsonl").read_text()
    assert not any(private in stored for private in ("Ada", "Leeds", "u-77", "acme-corp"))
    assert "Stale" not in suite.run(passed=1)


def test_what_vcrpy_restores_on_loading_is_not_stored(suite):
    suite.write(
        """
@pytest.mark.vcr(filter_sensitive_data={"<TEAM>": "acme-corp"})
def test_it():
    chat("I am acme-corp")
""",
        test_it=[interaction("hello <TEAM>", "I am <TEAM>")],
    )
    suite.run(*RECORDING, ADOPT, passed=1)
    assert suite.stale("test_it") == [False]
    assert "acme-corp" not in (suite.project.cassettes / "test_it.jsonl").read_text()


def test_a_recording_refuses_a_scrubber_that_it_cannot_apply(suite, site, monkeypatch):
    monkeypatch.setenv("CHAT_URL", site.url + CHAT)
    suite.write("@pytest.mark.vcr(before_save_interaction=print)\ndef test_it():\n    chat()")
    suite.move_over()
    assert "can't apply this suite's before_save" in suite.run("--jevsim-mode=record", failed=1)
    assert site.paths == []


def test_adopting_refuses_a_request_that_such_a_scrubber_may_have_changed(suite):
    suite.write(
        "pytestmark = pytest.mark.vcr(before_save_interaction=print)\n"
        "def test_same():\n    chat()\ndef test_changed():\n    chat('Ada')",
        test_same=[interaction("x")],
        test_changed=[interaction("x", "NAME")],
    )
    assert "can't apply this suite's before" in suite.run(*RECORDING, ADOPT, passed=1, failed=1)
    assert [path.stem for path in suite.project.path.rglob("*.jsonl")] == ["test_same"]


def test_an_unmarked_test_keeps_the_other_plugins_fixture(suite):
    suite.project.pytester.makepyfile(
        other="import pytest\n@pytest.fixture\ndef vcr_cassette():\n    return 'its own'"
    )
    suite.project.pytester.syspathinsert()
    suite.write(
        "pytestmark = []\ndef test_it(vcr, vcr_cassette):\n"
        "    assert (vcr, vcr_cassette) == (None, 'its own')"
    )
    suite.move_over()
    suite.run("-p", "other", passed=1)


def test_ignored_traffic_passes_and_is_not_stored(suite, site):
    suite.write(f"""
@pytest.mark.vcr(ignore_localhost=True)
def test_it(vcr):
    assert httpx2.get("{site.url}/health").json() == {{"from": "the site"}}
    assert vcr.requests == []
""")
    suite.move_over()
    suite.run(passed=1)
    assert site.paths == ["/health"]


@pytest.mark.parametrize(
    "flags", [["--jevsim-mode=record"], ["--jevsim-accept"], [*RECORDING, "--record-mode=rewrite"]]
)
def test_a_flag_that_contradicts_adopting_is_refused(suite, flags):
    result = suite.project.pytester.runpytest_inprocess(ADOPT, *flags)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert flags[-1] in result.stderr.str()


SERIALIZER = """
import json, yaml

class Scrubbing:
    @staticmethod
    def serialize(document):
        document["interactions"][0]["request"]["headers"].pop("x-tenant", None)
        return json.dumps(document).replace("Ada", "NAME").replace("acmecorp", "<TEAM>")

    @staticmethod
    def deserialize(text):
        return yaml.safe_load(text.replace("<TEAM>", "acmecorp"))

def pytest_recording_configure(config, vcr):
    vcr.register_serializer("yaml", Scrubbing)
"""


def test_what_a_serializer_removes_stays_out(suite, site, monkeypatch):
    url = site.url + CHAT
    monkeypatch.setenv("CHAT_URL", url)
    suite.project.pytester.makeconftest(SERIALIZER)
    source = "def test_it():\n    assert 'hello NAME' in chat('I am Ada of acmecorp{}')"
    old = interaction("hello NAME of <TEAM>", "I am NAME of <TEAM>", url)
    suite.write(source.format(""), test_it=[old])
    cassette = suite.project.cassettes / "test_it.jsonl"
    suite.run(*RECORDING, ADOPT, passed=1)
    adopted = cassette.read_text()
    suite.move_over()
    suite.run(passed=1)
    suite.write(source.format(" still"))
    suite.run(failed=1)
    site.serve({"choices": [{"index": 0, "message": {"content": "hello Ada of acmecorp"}}]})
    suite.run("--jevsim-mode=record", passed=1)
    suite.run(passed=1)
    assert len(site.paths) == 1
    assert not any(private in adopted + cassette.read_text() for private in ("Ada", "acmecorp"))


def test_a_header_that_a_serializer_drops_is_not_stored_but_still_counts(suite, site):
    suite.project.pytester.makeconftest(SERIALIZER)
    source = f"def test_it():\n    httpx2.get('{site.url}/a', headers={{'x-tenant': 'initech'}})"
    suite.write(source)
    suite.move_over()
    suite.run("--jevsim-mode=record", passed=1)
    assert "initech" not in (suite.project.cassettes / "test_it.jsonl").read_text()
    suite.run(passed=1)
    suite.write(source.replace("initech", "umbrella"))
    suite.run(failed=1)


def test_a_recording_refuses_a_persister_that_may_scrub(suite, site, monkeypatch):
    monkeypatch.setenv("CHAT_URL", site.url + CHAT)
    suite.project.pytester.makeconftest("""
class Persister:
    def save_cassette(path, cassette, serializer): ...

def pytest_recording_configure(config, vcr):
    vcr.register_persister(Persister)
""")
    suite.write("def test_it():\n    chat()")
    suite.move_over()
    assert "can't apply this suite's persister" in suite.run("--jevsim-mode=record", failed=1)
    assert site.paths == []


def test_adopting_sends_no_call_that_is_made_at_import(suite, site, monkeypatch):
    monkeypatch.setenv("CHAT_URL", site.url + CHAT)
    suite.write("chat()\ndef test_it():\n    pass")
    assert "--jevsim-adopt is set, so" in suite.run(*RECORDING, ADOPT, errors=1)
    assert site.paths == []


def test_a_wider_fixtures_own_cassette_sends_nothing_offline(suite, site, monkeypatch):
    monkeypatch.setenv("CHAT_URL", site.url + CHAT)
    site.serve({"choices": [{"index": 0, "message": {"content": "warm"}}]})
    suite.write("""
import vcr

@pytest.fixture(scope="module")
def warm():
    with vcr.use_cassette("warm.yaml"):
        return chat()

def test_it(warm):
    assert warm == "warm"
""")
    suite.run(*RECORDING, ADOPT, errors=1)
    suite.move_over()
    suite.run(errors=1)
    assert site.paths == []
    suite.run("--jevsim-mode=record", passed=1)
    suite.run(passed=1)
    assert len(site.paths) == 1


def test_a_chosen_date_or_id_does_not_become_volatile(suite):
    source = """
import datetime

def test_date():
    chat(f"It is {{datetime.datetime.now()}}. Book 2024-0{0}-01.")

def test_id():
    chat("order {0}f2b8c1e-9d4a-4e7b-8a61-0c5d2e9f7a13")
"""
    suite.write(
        source.format(2),
        test_date=[interaction("x", "It is 2023-05-06 10:00:00.123456. Book 2024-01-01.")],
        test_id=[interaction("y", "order 1f2b8c1e-9d4a-4e7b-8a61-0c5d2e9f7a13")],
    )
    suite.run(*RECORDING, ADOPT, passed=2)
    suite.move_over()
    suite.run(passed=2)
    suite.write(source.format(3) + "\n")
    suite.run(failed=2)
