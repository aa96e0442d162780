"""`jevsim serve` against aimock, for one client on loopback."""

import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from jevsim.core.files import write_json, write_lines
from jevsim.core.wire.messages import Reply
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.providers.wire import json_request
from scripts.speed import inputs
from scripts.speed.measuring import JEVSIM, Cost, Line, best

_PATH = "/v1/chat/completions"
_HEADERS = {"content-type": "application/json", "authorization": "Bearer made-up-key-0123456789"}
_REQUESTS = 5000


def against_aimock(folder: Path, scale: float) -> Iterator[Line]:
    for recordings in (100, 5000):
        work = f"`jevsim serve`, 1 kB requests among {recordings:,} recordings"
        if not (rival := shutil.which("llmock")):
            yield Line(
                work, "not measured: aimock's `llmock` is not on the path", "at most 0.7", False
            )
            continue
        _write(folder, recordings)
        ours = (JEVSIM, "serve", "--mode", "replay", "--cassette", "tape.jsonl")
        theirs = (rival, "--fixtures", "fixtures.json", "--log-level", "silent", "--strict")
        count = max(100, round(_REQUESTS * scale))
        with _serving(folder, ours) as first, _serving(folder, theirs) as second:
            costs = best(5, *(partial(_ask, port, recordings, count) for port in (first, second)))
        each = [cost.seconds / count * 1e6 for cost in costs]
        ratio = each[0] / each[1]
        measured = f"{ratio:.2f} of aimock's time ({each[0]:.0f} µs, {each[1]:.0f} µs a request)"
        yield Line(work, measured, "at most 0.7", ratio <= 0.7)


def _body(number: int) -> dict[str, Any]:
    content = f"{inputs.text(number, 930)}."
    return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": content}]}


def _write(folder: Path, recordings: int) -> None:
    exchanges, fixtures = [], []
    for number in range(recordings):
        body, message = _body(number), {"role": "assistant", "content": f"Answer {number}."}
        reply = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        stored = Reply(200, {"content-type": "application/json"}, json.dumps(reply).encode())
        exchanges.append(make_exchange(json_request("POST", _PATH, body), stored))
        match = {"userMessage": body["messages"][0]["content"]}
        fixtures.append({"match": match, "response": {"content": message["content"]}})
    write_lines(folder / "tape.jsonl", exchanges)
    write_json(folder / "fixtures.json", {"fixtures": fixtures})


@contextmanager
def _serving(folder: Path, command: tuple[str, ...]) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = (*command, "--host", "127.0.0.1", "--port", str(port))
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def _ask(port: int, recordings: int, count: int) -> Cost:
    numbers = [step * 7919 % recordings for step in range(count)]
    bodies = {number: json.dumps(_body(number)).encode() for number in numbers}
    connection, start = HTTPConnection("127.0.0.1", port), time.perf_counter()
    for number in numbers:
        connection.request("POST", _PATH, bodies[number], _HEADERS)
        assert b"Answer %d." % number in connection.getresponse().read()
    seconds = time.perf_counter() - start
    connection.close()
    return Cost(seconds, 0)
