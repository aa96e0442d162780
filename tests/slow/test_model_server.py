"""A real model server, recorded and replayed.

Start one that speaks OpenAI's API on loopback, such as llama.cpp's `llama-server`, and run this
with MODEL_SERVER_URL=http://127.0.0.1:8080.
"""

import asyncio
import os

import pytest

import jevsim
from tests.project import POLITE, SUPPORT, case, read_json
from tests.record.clients import lines_of
from tests.serving import serving

URL = os.environ.get("MODEL_SERVER_URL", "")
pytestmark = pytest.mark.skipif(
    not URL.startswith("http://127.0.0.1:"), reason="MODEL_SERVER_URL names no server on loopback"
)
# Nothing listens here, so a replay that is not caught fails.
NOWHERE = "http://127.0.0.1:9"


def conversation(url):
    """Sampled at a high temperature, so that only a replay can give the same twice."""
    import openai

    settings = {"base_url": f"{url}/v1", "api_key": "none"}
    client = openai.OpenAI(**settings)
    model = client.models.list().data[0].id
    messages = [{"role": "user", "content": "Name a colour and an animal."}]
    asked = {"model": model, "messages": messages, "max_tokens": 12, "temperature": 1.5}

    async def streamed():
        async with openai.AsyncOpenAI(**settings) as other:
            events = await other.chat.completions.create(**asked, stream=True)
            return [event.model_dump() async for event in events]

    return [
        client.chat.completions.create(**asked, logprobs=True).model_dump(),
        [event.model_dump() for event in client.chat.completions.create(**asked, stream=True)],
        asyncio.run(streamed()),
        client.completions.create(model=model, prompt="Once", max_tokens=8).model_dump(),
    ]


def test_a_block_and_the_server_replay_what_either_recorded(tmp_path):
    first, second = tmp_path / "block.jsonl", tmp_path / "server.jsonl"
    with jevsim.use("record", cassette=first):
        recorded = {first: conversation(URL)}
    with serving("record", "--cassette", second, upstream=URL) as server:
        recorded[second] = conversation(server.url)
    assert recorded[first] != recorded[second]
    for tape, replies in recorded.items():
        assert ["failed" in line for line in lines_of(tape)] == [False] * 5
        assert len(replies[1]) > 2
        with jevsim.use("replay", cassette=tape):
            assert conversation(NOWHERE) == replies
        with serving("replay", "--cassette", tape) as server:
            assert conversation(server.url) == replies


def test_its_model_judges_by_log_probabilities_and_that_replays(tmp_path, monkeypatch):
    """SmolLM2-360M-Instruct is large enough. The 135M one doesn't answer with a letter."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{URL}/v1")
    inputs = [case(number) for number in range(6)], [SUPPORT, POLITE]
    settings = {"judge": "openai:local", "cassette": tmp_path / "tape.jsonl"}
    recorded = jevsim.run(*inputs, mode="record", out=tmp_path / "run.json", **settings)
    assert read_json(tmp_path / "run.json")["settings"]["probabilities"] == "logprobs"
    assert all(0 < row["p_fail"] < 1 for row in recorded.rows())
    monkeypatch.setenv("OPENAI_BASE_URL", NOWHERE)
    assert jevsim.run(*inputs, mode="replay", **settings).rows() == recorded.rows()
