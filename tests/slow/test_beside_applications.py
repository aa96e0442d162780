"""jevsim does not pick its user's versions. These tests ask the package index."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.paths import ROOT

PINS = [
    "openai<2",
    "openai<3",
    "langchain-openai<1",
    "fastapi==0.115.12",
    "numpy<2",
    "vcrpy<9",
    "fastapi==0.100.0",
    "click<8.2",
    "rich<14",
]

APPLICATION = """
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from langchain_openai import ChatOpenAI

import jevsim

app = FastAPI()


@app.get("/ask")
async def ask():
    return (await ChatOpenAI(model="any").ainvoke("Hello")).content


def test_recording_and_replaying():
    for mode in ("record", "replay", "replay"):
        with jevsim.use(mode, cassette="tape.jsonl"):
            assert TestClient(app).get("/ask").json() == "A made-up reply."


@pytest.mark.jevsim("simulated")
def test_simulating(jevsim_controls):
    jevsim_controls.script("Two words")
    assert "".join(part.content for part in ChatOpenAI(model="any").stream("Hi")) == "Two words"
"""

IMPORT_ALL = """
import importlib, pkgutil, jevsim
for module in pkgutil.walk_packages(jevsim.__path__, "jevsim."):
    if not module.name.startswith(("jevsim.__main__", "jevsim.record.pytest")):
        importlib.import_module(module.name)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def uv(*args, **options):
    return run(sys.executable, "-m", "uv", *args, **options)


def resolve(pin):
    return uv("pip", "compile", "--no-header", ROOT / "pyproject.toml", "-", input=pin)


@pytest.fixture
def install(tmp_path, monkeypatch, jev):
    """Installs jevsim and more in a new environment, and gives the path of its Python."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{jev.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", jev.key)

    def install(*others):
        uv("venv", "--python", sys.executable, "env")
        uv("pip", "install", "--python", "env", "--reinstall-package", "jevsim", ROOT, *others)
        return tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"

    return install


@pytest.mark.parametrize("pin", PINS)
def test_it_resolves_beside(pin):
    assert "typesafe-sdk==" in resolve(pin)


def test_a_pin_that_conflicts_is_noticed():
    with pytest.raises(AssertionError, match="No solution found"):
        resolve("pydantic<2")


def test_it_works_in_an_application_that_is_years_behind(install, jev):
    python = install(*PINS[:6], "click<8.2", "rich<14", "pytest<8")
    Path("test_application.py").write_text(APPLICATION, encoding="utf-8")
    assert "2 passed" in run(python, "-m", "pytest")
    assert len(jev.requests) == 1


def test_a_plain_install_needs_nothing_that_only_the_tests_have(install):
    python = install()
    run(python, "-c", IMPORT_ALL)
    for command in (
        "init",
        "run --mode record -o run.json",
        "run --mode replay -o run.json",
        "run --mode simulated -o simulated.json",
        "benchmark run.json --labels labels.tuning.jsonl --target-accuracy 0.9",
        "report run.json --labels labels.tuning.jsonl -o report.html",
        "exec --mode simulated -- echo served",
        "reproduce",
    ):
        run(python, "-m", "jevsim", *command.split())
    assert "<svg" in Path("report.html").read_text(encoding="utf-8")
