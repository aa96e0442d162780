"""Adopting from pytest-vcr and from cassetter, which can't be installed beside pytest-recording."""

import os
import sys
from pathlib import Path

import pytest

from tests.slow.test_beside_applications import ROOT, run, uv

NEEDED = ("pytest", "hypothesis", "pyyaml", "httpx", "httpx2", "requests")
TEST = "tests/record/pytest/test_vcr.py::test_a_suite_moves_over"


@pytest.mark.parametrize(
    ("package", "case"), [("pytest-vcr", "pytest_vcr"), ("cassetter", "cassetter")]
)
def test_a_suite_moves_over(tmp_path, package, case):
    uv("venv", "--python", sys.executable, tmp_path)
    python = Path(tmp_path, "Scripts" if os.name == "nt" else "bin", "python")
    uv("pip", "install", "--python", python, "-e", ROOT, *NEEDED, package)
    # The test gives the plugin to the suite that it writes. This run must do without it.
    flags = ("-p", "jevsim", "-p", "no:cacheprovider", "-k", case)
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert "1 passed" in run(python, "-m", "pytest", *flags, TEST, cwd=ROOT, env=variables)
