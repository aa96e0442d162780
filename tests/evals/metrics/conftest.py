import pytest

from tests.fake_jev import FakeJev


@pytest.fixture
def llm(monkeypatch):
    """An OpenAI-shaped server on loopback that numbers its replies."""
    with FakeJev() as server:

        def respond(body):
            message = {"role": "assistant", "content": f"Turn 2 shows it ({len(server.requests)})."}
            return 200, {"model": body["model"], "choices": [{"index": 0, "message": message}]}

        server.respond = respond
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        yield server


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.jsonl"
