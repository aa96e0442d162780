"""A loopback server that says "Hello there" in each provider's format, as its client reads it."""

import base64
import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from jevsim.core.wire.frames import frame

WORDS = ("Hello", " there")
TEXT = "".join(WORDS)
EVENTS = {"content-type": "text/event-stream"}
LINES = {"content-type": "application/x-ndjson"}
FRAMES = {"content-type": "application/vnd.amazon.eventstream"}


class Answer(NamedTuple):
    """`content` is JSON, or a list of chunks. None hangs up without a reply."""

    content: object
    headers: dict = {}
    status: int = 200


def sse(*events):
    names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    return [f"{n}data: {json.dumps(e)}\n\n".encode() for n, e in zip(names, events, strict=True)]


def amazon(name, payload):
    headers = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    return frame(headers, json.dumps(payload).encode())


def gemini(text, **more):
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **more}]}


def claude_events(words=WORDS):
    message = {"id": "m", "role": "assistant", "content": [], "usage": {"output_tokens": 0}}
    block = {"type": "text", "text": ""}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": w}}
            for w in words
        ),
        {"type": "message_stop"},
    ]


def converse_frames(words=WORDS):
    return [
        amazon("messageStart", {"role": "assistant"}),
        *(
            amazon("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": w}})
            for w in words
        ),
        amazon("messageStop", {"stopReason": "end_turn"}),
    ]


def invoke_frames(words=WORDS):
    encoded = (base64.b64encode(json.dumps(e).encode()).decode() for e in claude_events(words))
    return [amazon("chunk", {"bytes": event}) for event in encoded]


def chat_events(words=WORDS):
    chunks = ({"choices": [{"index": 0, "delta": {"content": word}}]} for word in words)
    return [*sse(*chunks), b"data: [DONE]\n\n"]


def usual(path, streams):
    said = {"role": "assistant", "content": TEXT}
    blocks = {"role": "assistant", "content": [{"type": "text", "text": TEXT}]}
    match path.rpartition("/")[2].rpartition(":")[2], streams:
        case "completions", False:
            return Answer({"choices": [{"index": 0, "message": said, "finish_reason": "stop"}]})
        case "completions", True:
            return Answer(chat_events(), EVENTS)
        case "messages" | "rawPredict" | "invoke", False:
            return Answer({"id": "m", "type": "message"} | blocks)
        case "messages" | "streamRawPredict", True:
            return Answer(sse(*claude_events()), EVENTS)
        case "invoke-with-response-stream", _:
            return Answer(invoke_frames(), FRAMES)
        case "generateContent", _:
            return Answer(gemini(TEXT, finishReason="STOP"))
        case "streamGenerateContent", _:
            return Answer(sse(gemini(WORDS[0]), gemini(WORDS[1], finishReason="STOP")), EVENTS)
        case "converse", _:
            message = {"role": "assistant", "content": [{"text": TEXT}]}
            return Answer({"output": {"message": message}, "stopReason": "end_turn"})
        case "converse-stream", _:
            return Answer(converse_frames(), FRAMES)
        case "chat", False if "/api/" in path:
            return Answer({"message": said, "done": True})
        case "chat", True if "/api/" in path:
            lines = [{"message": said | {"content": w}, "done": w == WORDS[-1]} for w in WORDS]
            return Answer([json.dumps(line).encode() + b"\n" for line in lines], LINES)
        case "chat", False:
            return Answer({"id": "c", "finish_reason": "COMPLETE", "message": blocks})
        case "chat", True:
            deltas = ({"message": {"content": {"text": word}}} for word in WORDS)
            events = [{"type": "content-delta", "index": 0, "delta": delta} for delta in deltas]
            end = {"type": "message-end", "delta": {"finish_reason": "COMPLETE"}}
            return Answer([*sse(*events, end), b"data: [DONE]\n\n"], EVENTS)
    return Answer({"id": "made-up"})


class Service(ThreadingHTTPServer):
    """`script` holds answers to give before the usual ones, and `seen` each path and headers."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.seen = deque(), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.seen.append((self.path, self.headers))
        streams = b'"stream":true' in body.replace(b" ", b"")
        script = self.server.script
        answer = script.popleft() if script else usual(self.path.partition("?")[0], streams)
        if answer.content is None:
            self.close_connection = True
            return
        content = answer.content
        chunks = content if isinstance(content, list) else [json.dumps(content).encode()]
        self.send_response(answer.status)
        headers = {"content-type": "application/json", "transfer-encoding": "chunked"}
        for name, value in (headers | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [*filter(None, chunks), b""]:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass
