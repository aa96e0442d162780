"""`jevsim serve` and `jevsim exec` as a user runs them."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.cassette.used_keys import read_used_keys
from jevsim.record.intercept.server.command import environment_for
from tests.serving import upstream_flags

# It catches every error, as careless code does.
CLIENT = """
import http.client, json, os, sys
for state in sys.argv[2:]:
    questions = {"q": {"type": state if state == "box" else "noul", "instructions": "Urgent?"}}
    body = json.dumps({"model": "jev-latest", "state": state, "questions": questions})
    connection = http.client.HTTPConnection(os.environ["TYPESAFE_BASE_URL"].split("//")[1])
    key = {"authorization": "Bearer " + os.environ["TYPESAFE_API_KEY"]}
    connection.request("POST", "/v1/systemone", body, key)
    with open("answers.txt", "a") as answers:
        print(json.load(connection.getresponse()).get("answers"), file=answers)
sys.exit(int(sys.argv[1]))
"""


def program(*states, code=0):
    return "--", sys.executable, "-S", "-c", CLIENT, code, *states


@pytest.fixture
def upstreams(jev, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{jev.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", jev.url)
    return jev


def test_exec_records_through_the_variables_it_replaces(cli, upstreams, monkeypatch):
    recorded = cli("exec", "--mode", "record", "--cassette", "c.jsonl", *program("a", "b"))
    assert (recorded.code, recorded.out) == (0, "")
    assert "2 sent live, 2 recorded" in recorded.text
    monkeypatch.delenv("TYPESAFE_API_KEY")
    replay = ("exec", "--mode", "replay", "--cassette", "c.jsonl")
    assert cli(*replay, "--used", "used.json", *program("b")).code == 0
    first, second, again = Path("answers.txt").read_text().splitlines()
    assert (first != second == again, len(upstreams.requests)) == (True, 2)

    assert "1 dropped as unused" in cli("cassette", "prune", "--used", "used.json").text
    missed = cli(*replay, *program("a", "b"))
    assert missed.code == 2
    assert "$.state" in missed.text and "1 replayed, 1 missed" in missed.text


def test_exec_passes_on_the_exit_code_and_lists_no_keys_of_a_failed_run(cli):
    flags = ("--mode", "replay", "--cassette", "c.jsonl", "--used", "used.json")
    outcome = cli("exec", *flags, "--simulate-misses", *program("a", code=7))
    assert (outcome.code, "SIMULATED" in outcome.text) == (7, True)
    assert not Path("used.json").exists()


def test_exec_replaces_only_a_list_of_keys_and_leaves_no_stale_one(cli):
    flags = ("--mode", "replay", "--cassette", "c.jsonl", "--used", "used.json")
    assert (cli("exec", *flags, "true").code, Path("used.json").exists()) == (0, True)
    assert (cli("exec", *flags, "false").code, Path("used.json").exists()) == (1, False)
    Path("used.json").write_text('{"name": "mine"}')
    assert cli("exec", *flags, "true").code == 3
    assert Path("used.json").read_text() == '{"name": "mine"}'


@pytest.mark.parametrize(("mode", "code"), [("replay", 2), ("simulated", 0)])
def test_exec_fails_on_a_request_that_no_cassette_can_hold(cli, monkeypatch, mode, code):
    def caught(_, environ):
        url = environ["TYPESAFE_BASE_URL"] + "/v1/systemone"
        with suppress(OSError):
            urlopen(url, b'{"state": "half an emoji: \\ud83d"}')
        return 0

    monkeypatch.setattr("jevsim.cli.exec.run_command", caught)
    outcome = cli("exec", "--mode", mode, "--cassette", "c.jsonl", "true")
    assert (outcome.code, "not JSON" in outcome.text) == (code, True)


def test_exec_passes_a_signal_on_to_its_command(cli):
    script = f"kill -TERM {os.getpid()}; exec sleep 20"
    outcome = cli("exec", "--mode", "simulated", "sh", "-c", script)
    assert outcome.code == 128 + signal.SIGTERM


def test_exec_fails_on_what_cannot_be_simulated(cli):
    outcome = cli("exec", "--mode", "simulated", *program("box"))
    assert (outcome.code, "'box'" in outcome.text) == (2, True)


def test_offline_commands_get_no_real_key_and_no_way_round(monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", "x")
    given = {"OPENAI_API_KEY": "real", "OPENAI_API_BASE": "x", "http_proxy": "p", "no_proxy": "n"}
    environ = environment_for("http://127.0.0.1:9", given, open_backend(Options(mode="simulated")))
    assert "real" not in environ.values()
    assert environ["OPENAI_API_BASE"] == environ["OPENAI_BASE_URL"] == "http://127.0.0.1:9/v1"
    assert environ["no_proxy"] == "n,127.0.0.1"
    online = environment_for("http://127.0.0.1:9", given, open_backend(Options(mode="live")))
    assert (online["OPENAI_API_KEY"], "TYPESAFE_API_KEY" in online) == ("real", False)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--mode replay true", "needs --cassette"),
        ("--mode simulated --simulate-misses true", "goes with --mode replay"),
        ("--mode simulated --fault timeuot=1 true", "Did you mean 'timeout'"),
        ("--mode simulated --fault timeout true", "give a number"),
        ("--mode simulated --fault timeout=nan true", "from 0 to 1"),
        ("--mode simulated no-such-program", "can't run 'no-such-program'"),
        ("--mode replay --cassette . true", "folder"),
        ("--mode replay --cassette c --used c true", "another path"),
        ("--mode live --openai-upstream 127.0.0.1:9 true", "--openai-upstream is not"),
        ("--mode live --openai-upstream http://me:hush@127.0.0.1 true", "has a user"),
        ("--mode record --cassette c --secret-variable hush true", "not set"),
    ],
)
def test_bad_usage_is_named(cli, upstreams, flags, words):
    outcome = cli("exec", *flags.split())
    assert (outcome.code, words in outcome.text, "hush" in outcome.text) == (3, True, False)


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("serve", "--mode", "simulated", "--port", taken.getsockname()[1])
    assert (outcome.code, "already in use" in outcome.text) == (3, True)


def test_a_run_recorded_from_the_simulating_server_stays_simulated(cli, monkeypatch):
    cli("init")
    words = [sys.executable, "-m", "jevsim", "serve", "--mode", "simulated", "--port", "0"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as serve:
        try:
            url = serve.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            monkeypatch.setenv("TYPESAFE_BASE_URL", url)
            monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
            monkeypatch.setenv("TYPESAFE_API_KEY", "none")
            monkeypatch.setenv("OPENAI_API_KEY", "none")
            recorded = cli("run", "--mode", "record", "-o", "record.json")
        finally:
            serve.terminate()
        assert ("SIMULATED" in serve.communicate()[1], serve.returncode) == (True, 0)
    replayed = cli("run", "--mode", "replay", "-o", "replay.json")
    for name, outcome in (("record", recorded), ("replay", replayed)):
        assert (outcome.code, "SIMULATED" in outcome.text) == (0, True)
        run = json.loads(Path(f"{name}.json").read_text())
        assert (run["mode"], run["simulated"]) == (name, True)
        assert (run["summary"]["latencyMs"], run["summary"]["usage"]) == (None, None)
    assert "SIMULATED" in cli("cassette", "list").text


WITH_SDK = """
import { choice, TypeSafeClient } from "@typesafe-ai/sdk";
const questions = { team: choice("Which team?", { billing: null, repairs: null }) };
const reply = await new TypeSafeClient().systemOne({ state: process.argv[2], questions });
"""
WITH_FETCH = """
const criteria = { billing: null, repairs: null };
const questions = { team: { type: "choice", instructions: "Which team?", criteria } };
const response = await fetch(`${process.env.TYPESAFE_BASE_URL}/v1/systemone`, {
  method: "POST",
  headers: { authorization: `Bearer ${process.env.TYPESAFE_API_KEY}` },
  body: JSON.stringify({ model: "jev-latest", state: process.argv[2], questions }),
});
const reply = await response.json();
"""
SAVE = """
import { appendFileSync } from "node:fs";
appendFileSync("answers.txt", JSON.stringify([reply.model, reply.answers]) + "\\n");
"""


def install_sdk():
    words = "npm install --prefix . --no-audit --no-fund --ignore-scripts --prefer-offline".split()  # noqa: SIM905
    environ = os.environ | {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "10000"}
    try:
        subprocess.run(
            [*words, "@typesafe-ai/sdk@0.6"],
            env=environ,
            capture_output=True,
            check=True,
            timeout=60,
        )
    except (OSError, subprocess.SubprocessError):
        pytest.skip("@typesafe-ai/sdk could not be installed")


@pytest.mark.skipif(not shutil.which("node"), reason="Node is absent")
@pytest.mark.parametrize("script", [WITH_SDK, WITH_FETCH], ids=["sdk", "fetch"])
def test_javascript_records_and_replays(cli, jev, monkeypatch, script):
    if script is WITH_SDK:
        install_sdk()
    Path("ask.mjs").write_text(script + SAVE)

    def node(mode, state):
        flags = ("--mode", mode, "--cassette", "c.jsonl", "--used", "used.json")
        return cli("exec", *flags, *upstream_flags(jev.url), "--", "node", "ask.mjs", state)

    assert node("record", "Charged twice").code == 0
    monkeypatch.delenv("TYPESAFE_API_KEY")
    assert node("replay", "Charged twice").code == 0
    recorded, replayed = Path("answers.txt").read_text().splitlines()
    assert (recorded, json.loads(recorded)[0], len(jev.requests)) == (replayed, jev.model, 1)
    assert [len(one.used) for one in read_used_keys([Path("used.json")]).values()] == [1]
    missed = node("replay", "Charged thrice")
    assert (missed.code, "1 missed" in missed.text) == (2, True)
