import ssl
import sys
import time

import pytest

from tests.record.clients import Site
from tests.record.pytest.suites import Project


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch):
    """Few tests speak TLS, and loading the certificates is most of what a new client costs."""
    for name in ("load_default_certs", "load_verify_locations", "set_default_verify_paths"):
        monkeypatch.setattr(ssl.SSLContext, name, lambda *_, **__: None)


@pytest.fixture
def site():
    with Site() as server:
        yield server


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.jsonl"


@pytest.fixture
def no_sleep(monkeypatch):
    """Fails a test in which a client waits to retry."""

    def refuse(seconds):
        assert not seconds, f"a client slept for {seconds} s"

    monkeypatch.setattr(time, "sleep", refuse)


@pytest.fixture
def project(pytester, jev, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return Project(pytester)
