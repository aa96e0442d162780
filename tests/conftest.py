import gc
import ipaddress
import os
import socket
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from jevsim.cli import invoke
from tests.fake_jev import FakeJev

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

os.environ |= {"DEEPEVAL_TELEMETRY_OPT_OUT": "1", "DEEPEVAL_DISABLE_DOTENV": "1"}
# numpy's idle threads spin in every process that a test starts.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

CLIENT_VARIABLES = (
    *("TYPESAFE_", "OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "JEVSIM_"),
    *("GOOGLE_", "GEMINI_", "AWS_", "OLLAMA_", "CO_API_", "COHERE_"),
)
SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_collection_finish():
    """The oracles are millions of objects, which each full collection would walk again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No test sees a real key, and none can look up a host beyond this machine."""
    for name in list(os.environ):
        if name.startswith(CLIENT_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("COLUMNS", "120")
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        name = host.decode() if isinstance(host, bytes) else host
        if name not in (None, "localhost"):
            try:
                local = ipaddress.ip_address(name).is_loopback
            except ValueError:
                local = False
            if not local:
                pytest.fail(f"a test tried to reach {name}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, which the project may read but not hold."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside data in ../shared is absent")
    return SHARED / "data"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def text(self):
        """Both streams, without the line breaks and padding of the layout."""
        return " ".join((self.out + self.err).split())


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run a jevsim command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capsys.readouterr()
        code = invoke([str(arg) for arg in args])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def jev(monkeypatch):
    """A Jev-shaped server on loopback, with the SDK's variables pointing at it."""
    with FakeJev() as server:
        monkeypatch.setenv("TYPESAFE_BASE_URL", server.url)
        monkeypatch.setenv("TYPESAFE_API_KEY", server.key)
        # It speaks no TLS, and a file of certificates takes each new client 30 ms to load.
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        yield server
