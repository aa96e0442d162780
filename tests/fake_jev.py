"""A server on loopback that speaks Jev's protocol, and plain OpenAI chat, with made-up answers.

It shares no code with jevsim, and like Jev it answers a repeated request differently each time.
"""

import json
import random
import sys
import threading
import time
from collections import Counter, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def made_up_answer(question, rng):
    if question["type"] == "noul":
        return {"type": "noul", "noul": round(rng.random(), 2)}
    criteria = question["criteria"]
    names = list(criteria) if question["type"] == "choice" else list(map(str, range(len(criteria))))
    weights = [rng.random() ** 4 for _ in names]
    shares = {name: round(w / sum(weights), 2) for name, w in zip(names, weights, strict=True)}
    answer = {"type": question["type"], "confidence": 0.5, "probabilities": shares}
    if question["type"] == "choice":
        return answer | {"choice": max(shares, key=shares.get)}
    score = round(sum(int(level) * p for level, p in shares.items()), 2)
    return answer | {"score": score, "legend": dict(zip(names, criteria, strict=True))}


class FakeJev(ThreadingHTTPServer):
    """`requests` holds the decoded bodies received and `raw` their bytes.

    `script` queues `(status, body)` or `(status, body, headers)` replies to send first, and
    `respond` may be set to a function from a body to such a reply, or to None for the usual one.
    """

    daemon_threads = True
    request_queue_size = 256
    key = "ts-made-up-key-0123456789"
    model = "fake-judge-1"

    def __init__(self, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.delay = delay
        self.requests, self.raw = [], []
        self.script = deque()
        self.respond = None
        self.busy = self.most_busy = 0
        self._seen = Counter()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def reply(self, raw, authorization):
        body = json.loads(raw)
        with self._lock:
            self.requests.append(body)
            self.raw.append(raw)
            self._seen[raw] += 1
            rng = random.Random(raw + bytes(str(self._seen[raw]), "ascii"))
            scripted = self.script.popleft() if self.script else None
            self.busy += 1
            self.most_busy = max(self.most_busy, self.busy)
        time.sleep(self.delay)
        with self._lock:
            self.busy -= 1
        if authorization != f"Bearer {self.key}":
            detail = {"error_type": "authentication_error", "message": f"Bad key {authorization}"}
            return 401, {"detail": detail}
        if custom := scripted or (self.respond and self.respond(body)):
            return custom
        if "messages" in body:
            message = {"role": "assistant", "content": "A made-up reply."}
            choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
            return 200, {
                "id": "1",
                "object": "chat.completion",
                "model": "fake-llm",
                "choices": choices,
            }
        answers = {key: made_up_answer(q, rng) for key, q in body["questions"].items()}
        usage = {"input_tokens": len(raw) // 4, "output_tokens": 20 * len(answers)}
        return 200, {"model": self.model, "answers": answers, "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if self.headers["content-encoding"] == "zstd":
            raw = zstd.decompress(raw)
        authorization = self.headers["authorization"]
        if self.headers["anthropic-version"]:
            authorization = f"Bearer {self.headers['x-api-key']}"
        status, body, *extra = self.server.reply(raw, authorization)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {
            "content-type": "application/json",
            "content-length": str(len(content)),
            "x-typesafe-request-id": "req_" + "0" * 32,
            "set-cookie": "session=made-up-cookie-0123456789",
        }
        self.send_response(status)
        for name, value in (headers | (extra[0] if extra else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
