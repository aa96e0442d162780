import pytest

from tests.fake_decisions import FakeDecisions


@pytest.fixture
def llm(jev, monkeypatch):
    """The same server as `jev`, at the addresses of both LLM APIs. Set its `respond`."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{jev.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", jev.key)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", jev.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", jev.key)
    return jev


@pytest.fixture
def decisions(monkeypatch):
    """A server at the addresses of all the decision APIs."""
    with FakeDecisions() as server:
        for name, value in server.variables().items():
            monkeypatch.setenv(name, value)
        yield server
