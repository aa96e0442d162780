"""A small project that uses the plugin, for pytester to run."""

import urllib3  # noqa: F401

# pytester forgets the modules that a run imports, and these can't be imported twice.
import jevsim.record.pytest.blocks
import jevsim.record.pytest.collecting
import jevsim.simulator.judge  # noqa: F401
from tests.record.clients import HEADERS, QUESTIONS

APP = f"""
import json, os, urllib.request

def ask(state):
    body = json.dumps({{"state": state, "model": "jev-latest", "questions": {QUESTIONS}}})
    url = os.environ["TYPESAFE_BASE_URL"] + "/v1/systemone"
    with urllib.request.urlopen(urllib.request.Request(url, body.encode(), {HEADERS})) as reply:
        return json.load(reply)["answers"]["polite"]["noul"]
"""
RECORD = "--jevsim-mode=record"


class Project:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        self.cassettes = pytester.path / "cassettes" / "test_it"
        pytester.makepyfile(app=APP)
        self.configure()

    def configure(self, settings=""):
        plugins = "-p jevsim -p no:cacheprovider -p no:unraisableexception --assert=plain"
        self.pytester.makeini(f"[pytest]\naddopts = {plugins} --strict-markers\n{settings}")

    def write(self, source):
        self.pytester.makepyfile(test_it=f"import os, pytest\nfrom app import ask\n{source}")

    def run(self, *args, **outcomes):
        result = self.pytester.runpytest_inprocess(*args)
        result.assert_outcomes(**outcomes)
        return result.stdout.str()
