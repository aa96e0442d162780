"""A finalizer may start a task, as that of OpenAI's asynchronous client does."""

import os
import subprocess
import sys

# Python 3.11 collects garbage in the middle of `ContextVar.set`. If a finalizer then sets another
# variable of the same context, the first call goes on with memory that has been freed.
PROGRAM = """
import asyncio, contextvars, gc, jevsim

variables = [contextvars.ContextVar(f"v{number}") for number in range(40)]

async def close():
    pass

class Client:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        asyncio.get_running_loop().create_task(close())

async def main():
    for number in range(2000):
        gc.set_threshold(1 + number % 7, 1000, 1000)
        Client()
        variables[number % 40].set(number)
        assert variables[number % 40] in contextvars.copy_context()
        await asyncio.sleep(0)
    gc.collect()
    await asyncio.sleep(0)

with jevsim.use("record", cassette="tape.jsonl"):
    asyncio.run(main())
"""


def test_a_task_that_a_finalizer_starts_does_not_crash_python(tmp_path):
    environment = os.environ | {"PYTHONMALLOC": "debug"}
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, check=True)
