"""Misses are grouped by cause, and the remedy that each is given does work."""

import json
import pickle
import re
import shlex
import sys

import httpx
import openai
import pytest

import jevsim
from jevsim.core.wire.messages import Reply
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.cassette.nearest import find_nearest
from jevsim.record.cassette.volatile import Volatile
from jevsim.record.cassette.volatile_advice import matching_setting
from jevsim.record.providers.wire import json_request
from tests.record.pytest.suites import RECORD, Project

CHAT = "/v1/chat/completions"
URL = f"http://127.0.0.1:9{CHAT}"
ACCEPT = "pytest --jevsim-accept"
SUITE = """
@pytest.mark.jevsim
@pytest.mark.parametrize("n", range(3))
def test_default(n):
    ask({"text": f"Hello {n}", "limit": LIMIT})

@pytest.mark.jevsim
def test_added():
    for text in ["First", "Second"][: 1 + (LIMIT > 1)]:
        ask(text)

@pytest.mark.jevsim
def test_ids():
    ask({"id": f"call_{os.urandom(4).hex()}"})
"""


def test_the_summary_has_one_entry_for_each_cause(cli, pytester, jev, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    project = Project(pytester)
    project.write(f"LIMIT = 1\n{SUITE}")
    project.run(RECORD, passed=5)
    project.write(f"LIMIT = 22\n{SUITE}")
    summary = project.run(failed=5).partition("Misses, by cause:\n")[2].partition("\n=")[0]
    default, added, ids = re.split(r"\n  (?=\S)", summary)
    assert "3 tests, such as test_it.py::test_default[0]: state.limit changed." in default
    assert (ACCEPT in default, ACCEPT in added, RECORD in added) == (True, False, True)
    assert RECORD not in ids and ACCEPT not in ids

    setting, command = re.search(r"volatile=(.*) and run: jevsim (.*)", ids).groups()
    assert cli(*shlex.split(command)).code == 0
    project.configure(f"jevsim_volatile = {json.loads(setting)[0]}")
    project.run("-k", "ids", passed=1, deselected=4)
    project.run("--jevsim-accept", passed=4, failed=1)


def chat(*messages):
    return json_request("POST", CHAT, {"model": "m", "messages": list(messages)})


@pytest.mark.parametrize(
    ("recorded", "sent", "expected"),
    [
        ("Use call_a1b2c3d4.", "Use call_aZ9y8x7w.", ("re:call_[A-Za-z0-9]{8}(?![A-Za-z0-9])",)),
        ({"run_id": "qwertyui"}, {"run_id": "asdfghjk"}, ("field:run_id",)),
        ("job 3fa9c01b", "job 77e0d2aa", ("re:(?<![A-Za-z0-9])[0-9a-f]{8}(?![A-Za-z0-9])",)),
        ("Use call_a1b2c3d4 now", "Use call_aZ9y8x7w later", None),
        ("Call get_weather", "Call get_traffic", None),
        ("Pay 120000", "Pay 990000", None),
    ],
)
def test_a_pattern_is_advised_only_for_random_ids(recorded, sent, expected):
    assert matching_setting(chat(recorded), chat(sent), ()) == expected


def test_a_long_chats_miss_is_explained_by_its_own_turn():
    def turn(count, run, last="Go on"):
        earlier = (f"Ticket {run:08x}-0000-4000-8000-{n:012x} is open" for n in range(count))
        return Volatile(["uuid"]).mask(chat(*earlier, last))

    lines = [(n, make_exchange(turn(n, 1), Reply(200, {}, b"{}"))) for n in range(1, 101)]
    assert find_nearest([turn(100, 2, "Stop")], lines)[0].line == 100


def test_misses_with_one_cause_are_shown_once_and_a_retry_is_not_counted(tape):
    with pytest.raises(jevsim.MissError) as caught, jevsim.use("replay", cassette=tape):
        for model, retry in ["a0", "a1", "a2", "b0"]:
            with pytest.raises(jevsim.MissError):
                httpx.post(URL, json={"model": model}, headers={"x-stainless-retry-count": retry})
    text = str(caught.value)
    assert text.startswith("2 requests") and text.count(CHAT) == 1 and "2 have this cause" in text


def test_openais_client_gets_a_miss_as_an_error_of_its_own(tape):
    """Its release 3.0.0 retries after any other."""
    with pytest.raises(openai.OpenAIError) as caught, jevsim.use("replay", cassette=tape):
        openai.OpenAI(base_url="http://127.0.0.1:9/v1").chat.completions.create(
            model="m", messages=[]
        )
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (jevsim.MissError, str(caught.value))
