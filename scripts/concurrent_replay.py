"""Record random concurrent programs once each, and count the replays that give another result.

    python -m scripts.concurrent_replay --programs 1000 --replays 10

A program is a tree of ways to run calls at once. Its server answers after a random delay, and never
says the same thing twice. Later prompts quote earlier answers, so a wrong order is also a miss.
"""

import argparse
import asyncio
import itertools
import json
import random
import ssl
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import httpx2

import jevsim

MOST_DELAY_S = 0.01
CALLS = ("chat", "chat", "stream", "host", "function")
IN_TASKS = ("chain", "gather", "group", "anyio", "completed", "race", "limit", "timeout", "thread")
IN_THREADS = ("chain", "pool", "threads", "completed", "race", "timeout", "loop")

_answers = itertools.count()
# Loading the certificates for each client would take longer than a program does.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Step(NamedTuple):
    """A call, or a way to run other steps. `seconds` is the length of a time-out."""

    kind: str
    prompt: str
    seconds: float
    steps: tuple["Step", ...]


def generate(draw: random.Random, depth: int, *, in_tasks: bool) -> Step:
    prompt = draw.choice("aaabc")
    seconds = draw.uniform(0.2, 2) * MOST_DELAY_S
    if depth == 0:
        return Step(draw.choice(CALLS), prompt, seconds, ())
    kind = draw.choice(IN_TASKS if in_tasks else IN_THREADS)
    count = 1 if kind in ("thread", "loop") else draw.randint(2, 3)
    in_tasks = kind == "loop" or (in_tasks and kind != "thread")
    depths = [draw.choice((0, depth - 1, depth - 1)) for _ in range(count)]
    return Step(kind, prompt, seconds, tuple(generate(draw, d, in_tasks=in_tasks) for d in depths))


def program(seed: int) -> Step:
    draw = random.Random(seed)
    if draw.random() < 0.6:
        return Step("loop", "", 0, (generate(draw, draw.randint(1, 3), in_tasks=True),))
    return generate(draw, draw.randint(1, 3), in_tasks=False)


def _delay() -> float:
    return random.uniform(0, MOST_DELAY_S)


class _Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A caller that gives up closes its connection.
        with suppress(OSError, ValueError):
            super().handle()

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        pieces = [json.dumps({"choices": [{"message": {"content": str(next(_answers))}}]})]
        kind = "application/json"
        if request.get("stream"):
            deltas = [{"choices": [{"delta": {"content": str(next(_answers))}}]} for _ in "12"]
            pieces = [f"data: {data}\n\n" for data in (*map(json.dumps, deltas), "[DONE]")]
            kind = "text/event-stream"
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(sum(map(len, pieces))))
        self.end_headers()
        for piece in pieces:
            time.sleep(_delay() / len(pieces))
            self.wfile.write(piece.encode())

    def log_message(self, *_: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving() -> Iterator[str]:
    """Run the service, and yield its address."""
    with _Server(("127.0.0.1", 0), _Service) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@jevsim.recorded(version=1)
def look_up(prompt: str) -> int:
    time.sleep(_delay())
    return next(_answers)


@jevsim.recorded(version=1)
async def look_up_async(prompt: str) -> int:
    await asyncio.sleep(_delay())
    return next(_answers)


def _request(step: Step, said: object) -> dict[str, Any]:
    body = {"model": "m", "messages": [{"role": "user", "content": _prompt(step, said)}]}
    path = "/search" if step.kind == "host" else "/v1/chat/completions"
    return {"method": "POST", "url": path, "json": body | {"stream": step.kind == "stream"}}


def _prompt(step: Step, said: object) -> str:
    return f"{step.prompt} {sha256(repr(said).encode()).hexdigest()[:8]}"


class Runner:
    """Runs programs. Its `log` has every answer and event of a stream, in the order of arrival."""

    def __init__(self, url: str, *, on_uvloop: bool = False) -> None:
        self.log: list[str] = []
        self._run_loop = import_module("uvloop").run if on_uvloop else asyncio.run
        self._options: dict[str, Any] = {
            "base_url": url,
            "verify": _NO_CERTIFICATES,
            "trust_env": False,
            "timeout": None,
        }
        self.client = httpx2.Client(**self._options)

    def heard(self, answer: object) -> str:
        self.log.append(str(answer))
        return str(answer)

    def in_thread(self, step: Step, said: object = None) -> Any:
        match step.kind:
            case "function":
                return self.heard(look_up(_prompt(step, said)))
            case "chat" | "host":
                return self.heard(self.client.request(**_request(step, said)).json())
            case "stream":
                with self.client.stream(**_request(step, said)) as response:
                    return [self.heard(line) for line in response.iter_lines() if line]
            case "chain":
                for inner in step.steps:
                    said = self.in_thread(inner, said)
                return said
            case "loop":
                return self._run_loop(self._in_loop(step.steps[0], said))
            case "threads":
                return self._in_threads(step, said)
        return self._in_pool(step, said)

    def _in_threads(self, step: Step, said: object) -> Any:
        results: list[Any] = [None] * len(step.steps)

        def work(index: int) -> None:
            results[index] = self.in_thread(step.steps[index], said)

        threads = [threading.Thread(target=work, args=(n,)) for n in range(len(results))]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return results

    def _in_pool(self, step: Step, said: object) -> Any:
        with futures.ThreadPoolExecutor(2 if step.kind == "pool" else 3) as pool:
            if step.kind == "timeout":
                try:
                    return pool.submit(self.in_thread, step.steps[0], said).result(step.seconds)
                except TimeoutError:
                    return "late", self.in_thread(step.steps[1], said)
            jobs = [pool.submit(self.in_thread, inner, said) for inner in step.steps]
            if step.kind == "completed":
                return [job.result() for job in futures.as_completed(jobs)]
            if step.kind == "race":
                done, _ = futures.wait(jobs, return_when=futures.FIRST_COMPLETED)
                return [job.result() if job in done else None for job in jobs]
            return [job.result() for job in jobs]

    async def _in_loop(self, step: Step, said: object) -> Any:
        async with httpx2.AsyncClient(**self._options) as client:
            return await self.in_task(client, step, said)

    async def in_task(self, client: httpx2.AsyncClient, step: Step, said: object) -> Any:
        match step.kind:
            case "function":
                return self.heard(await look_up_async(_prompt(step, said)))
            case "chat" | "host":
                return self.heard((await client.request(**_request(step, said))).json())
            case "stream":
                async with client.stream(**_request(step, said)) as response:
                    return [self.heard(line) async for line in response.aiter_lines() if line]
            case "chain":
                for inner in step.steps:
                    said = await self.in_task(client, inner, said)
                return said
            case "thread":
                return await asyncio.to_thread(self.in_thread, step.steps[0], said)
            case "timeout":
                try:
                    first = self.in_task(client, step.steps[0], said)
                    return await asyncio.wait_for(first, step.seconds)
                except TimeoutError:
                    return "late", await self.in_task(client, step.steps[1], said)
        return await self._at_once(client, step, said)

    async def _at_once(self, client: httpx2.AsyncClient, step: Step, said: object) -> Any:
        limit = asyncio.Semaphore(2 if step.kind == "limit" else 3)
        results: list[Any] = [None] * len(step.steps)
        indices = range(len(results))

        async def work(index: int) -> Any:
            async with limit:
                results[index] = await self.in_task(client, step.steps[index], said)
            return index, results[index]

        match step.kind:
            case "group":
                async with asyncio.TaskGroup() as group:
                    for index in indices:
                        group.create_task(work(index))
            case "anyio":
                async with anyio.create_task_group() as tasks:
                    for index in indices:
                        tasks.start_soon(work, index)
            case "completed":
                racing = [asyncio.create_task(work(index)) for index in indices]
                try:
                    return [await first for first in asyncio.as_completed(racing)]
                finally:
                    await _cancel(racing)
            case "race":
                racing = [asyncio.create_task(work(index)) for index in indices]
                try:
                    await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
                    return list(results)
                finally:
                    await _cancel(racing)
            case _:
                await asyncio.gather(*map(work, indices))
        return results


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def run(runner: Runner, step: Step, mode: str, cassette: Path) -> object:
    """Run a program in a block. Returns its result and its log, or else what it raised."""
    runner.log = []
    try:
        with jevsim.use(mode, cassette=cassette, record_hosts=["127.0.0.1"]):
            result = runner.in_thread(step)
    except jevsim.JevsimError as error:
        return error
    return result, runner.log


def differing(runner: Runner, seed: int, replays: int, folder: Path) -> int:
    """Record a seed's program, and return how many of its replays differ."""
    cassette = folder / f"{seed}.jsonl"
    recorded = run(runner, program(seed), "record", cassette)
    return sum(run(runner, program(seed), "replay", cassette) != recorded for _ in range(replays))


def count_differing(seeds: range, replays: int, on_uvloop: bool) -> int:
    """Record and replay these seeds' programs, and print each that has a replay that differs."""
    total = 0
    with serving() as url, tempfile.TemporaryDirectory() as folder:
        runner = Runner(url, on_uvloop=on_uvloop)
        for seed in seeds:
            if count := differing(runner, seed, replays, Path(folder)):
                print(f"seed {seed}: {count} of {replays} replays differ", flush=True)
                total += count
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description="Replay random concurrent programs.")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--replays", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=4, help="A program mostly waits.")
    parser.add_argument("--uvloop", action="store_true", help="Run the tasks on uvloop.")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.programs)
    shares = [seeds[first :: arguments.processes] for first in range(arguments.processes)]
    count = partial(count_differing, replays=arguments.replays, on_uvloop=arguments.uvloop)
    with futures.ProcessPoolExecutor(arguments.processes) as pool:
        total = sum(pool.map(count, shares))
    print(f"{total} of {arguments.programs * arguments.replays} replays differ")
    return 1 if total else 0


if __name__ == "__main__":
    sys.exit(main())
