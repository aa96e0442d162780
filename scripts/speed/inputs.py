"""Generated inputs, and a server that gives every request the same answers."""

import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from uuid import uuid4

from jevsim.core.files import write_json, write_lines

STATEMENT = "The assistant checks the order before it acts."
SCORE = ("How far is the request settled?", ["Not at all", "In part", "Fully"])
CHOICE = ("What about the amount?", {"stated": 1.0, "ignored": 0.0, "never_asked": None})
QUESTIONS: dict[str, Any] = {
    "q_0": {"type": "noul", "instructions": STATEMENT},
    "q_1": {"type": "score", "instructions": SCORE[0], "criteria": SCORE[1]},
    "q_2": {"type": "choice", "instructions": CHOICE[0], "criteria": dict.fromkeys(CHOICE[1])},
}
_ANSWERS = {
    "q_0": {"type": "noul", "noul": 0.9},
    "q_1": {
        "type": "score",
        "score": 1.1,
        "confidence": 0.55,
        "legend": dict(zip("012", SCORE[1], strict=True)),
        "probabilities": {"0": 0.1, "1": 0.7, "2": 0.2},
    },
    "q_2": {
        "type": "choice",
        "choice": "ignored",
        "confidence": 0.55,
        "probabilities": {"stated": 0.25, "ignored": 0.7, "never_asked": 0.05},
    },
}
REPLY = json.dumps(
    {"model": "made-up", "answers": _ANSWERS, "usage": {"input_tokens": 500, "output_tokens": 90}}
).encode()

_WORDS = "the order parcel refund arrived late broken please thanks card number within days"
_TEXT = " ".join(random.Random(0).choices(_WORDS.split(), k=20_000))


def text(number: int, length: int) -> str:
    start = number * 7919 % (len(_TEXT) - length)
    return f"{_TEXT[start : start + length]} #{number}"


def long_state(number: int) -> dict[str, str]:
    """With its questions and reply, an exchange of 5 kB."""
    return {"document": text(number, 4200)}


def private_state(number: int) -> dict[str, str]:
    return long_state(number) | {"email": f"user{number}@example.com"}


def fresh_state(number: int) -> dict[str, str]:
    return long_state(number) | {"note": f"Ticket {uuid4()}, opened at {datetime.now()}."}


def turns(number: int) -> list[dict[str, str]]:
    roles = ("user", "assistant", "user", "assistant", "user")
    return [{"role": role, "content": text(number + n, 45)} for n, role in enumerate(roles)]


def write_conversations(folder: Path, count: int) -> None:
    """A project that puts one three-question metric to each of `count` five-turn conversations."""
    cases = ({"id": f"c{n}", "turns": turns(n), "scenario": "A late order."} for n in range(count))
    write_lines(folder / "cases.jsonl", cases)
    questions = [
        {"type": "noul", "statement": STATEMENT},
        {"type": "score", "question": SCORE[0], "levels": SCORE[1]},
        {"type": "choice", "question": CHOICE[0], "options": CHOICE[1]},
    ]
    params = {"evaluationParams": ["scenario"], "questions": questions, "includeReason": False}
    rubric = {"id": "refund", "kind": "conversational-jev-eval", "params": params}
    write_json(folder / "rubrics.json", [rubric])
    write_json(folder / "jevsim.json", {"dataset": "cases.jsonl", "rubrics": "rubrics.json"})


class _Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256


@contextmanager
def server(delay: float, arrivals: list[float]) -> Iterator[str]:
    """Its address. The time of each request is added to `arrivals`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            arrivals.append(time.perf_counter())
            time.sleep(delay)
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(REPLY)))
            self.end_headers()
            self.wfile.write(REPLY)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{running.server_port}"
        finally:
            running.shutdown()
