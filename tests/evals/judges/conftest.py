import pytest


@pytest.fixture
def llm(jev, monkeypatch):
    """The same server as `jev`, at the addresses of both LLM APIs. Set its `respond`."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{jev.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", jev.key)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", jev.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", jev.key)
    return jev
