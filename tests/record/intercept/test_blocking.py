"""An offline async test passes under blockbuster, which fails any call that blocks its loop."""

import asyncio
import subprocess
import sys
from contextlib import nullcontext

import httpcore2  # noqa: F401 - the client would import it in the loop, which blockbuster refuses
import httpx2
import pytest
from blockbuster import blockbuster_ctx

import jevsim
from jevsim.core.errors import MissError

CHOICE = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hi."}}


@jevsim.recorded
async def weather(city):
    return f"Rain in {city}."


async def converse(url, opening="x" * 600_000):
    """Send more than the log keeps in memory, and then several requests at once."""
    async with httpx2.AsyncClient(base_url=url) as client:

        async def ask(*texts):
            messages = [{"role": "user", "content": text} for text in texts]
            body = {"model": "m", "messages": messages}
            return (await client.post("/v1/chat/completions", json=body)).json()["choices"]

        replies = [await ask(opening, *"abc"[:turn]) for turn in range(3)]
        return replies + await asyncio.gather(ask("one"), ask("two"))


@pytest.mark.parametrize("is_opened_in_the_loop", [False, True])
def test_the_offline_modes_pass(site, tmp_path, is_opened_in_the_loop):
    site.serve({"choices": [CHOICE]})

    def run(mode, *arguments):
        block = jevsim.use(mode, cassette=tmp_path / "new" / "tape.jsonl", run_tools=True)

        async def body(controls):
            replies = await converse(site.url, *arguments)
            assert await weather("Oslo") == "Rain in Oslo."
            assert len(controls.requests) >= 5
            return replies

        async def whole():
            async with block as controls:
                return await body(controls)

        # A recording syncs each exchange to disk before its caller sees it, which holds the loop.
        with nullcontext() if mode == "record" else blockbuster_ctx():
            if is_opened_in_the_loop:
                return asyncio.run(whole())
            with block as controls:
                return asyncio.run(body(controls))

    assert run("record") == run("replay") == [[CHOICE]] * 5
    assert len(run("simulated")) == 5
    with pytest.raises(MissError):
        run("replay", "Another opening.")


_FIRST_SCHEMA = """
import asyncio, blockbuster, jevsim
from jevsim.simulator.dialects import broken_keyword

async def main():
    assert broken_keyword(1, {"type": "string"}) == "type"

with jevsim.use("simulated"), blockbuster.blockbuster_ctx():
    asyncio.run(main())
"""


def test_the_validator_is_imported_before_the_loop_needs_it():
    subprocess.run([sys.executable, "-c", _FIRST_SCHEMA], check=True)
