"""The real clients behind one signature, and a loopback server for what `FakeJev` doesn't speak."""

import asyncio
import json
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import httpx2
import requests
import urllib3
from typesafe_sdk import AsyncTypeSafeClient, TypeSafeClient

from tests.fake_jev import FakeJev

QUESTIONS = {"polite": {"type": "noul", "instructions": "Is the reply polite?"}}
HEADERS = {"authorization": f"Bearer {FakeJev.key}", "content-type": "application/json"}


def body_of(state, questions=QUESTIONS, model="jev-latest"):
    return {"state": state, "model": model, "questions": questions}


def noul(client, state):
    return client.system_one(state, QUESTIONS).answers["polite"].noul


def lines_of(cassette):
    return [json.loads(line) for line in cassette.read_text("utf-8").splitlines()]


def _httpx(module):
    return lambda url, body: module.post(url, json=body, headers=HEADERS).json()


def _async_httpx(module):
    async def post(url, body):
        async with module.AsyncClient() as client:
            return (await client.post(url, json=body, headers=HEADERS)).json()

    return lambda url, body: asyncio.run(post(url, body))


async def _aiohttp(url, body):
    import aiohttp

    async with aiohttp.ClientSession(headers=HEADERS) as client:
        return await (await client.post(url, json=body)).json()


def _urllib(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), HEADERS)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def _sdk(url, body):
    with TypeSafeClient(base_url=url.removesuffix("/v1/systemone")) as client:
        return client.system_one(**body).model_dump()


async def _async_sdk(url, body):
    async with AsyncTypeSafeClient(base_url=url.removesuffix("/v1/systemone")) as client:
        return (await client.system_one(**body)).model_dump()


# Each posts a JSON body to a URL and returns the decoded reply.
PLAIN = {
    "httpx": _httpx(httpx),
    "httpx-async": _async_httpx(httpx),
    "httpx2": _httpx(httpx2),
    "httpx2-async": _async_httpx(httpx2),
    "requests": lambda url, body: requests.post(url, json=body, headers=HEADERS).json(),
    "urllib3": lambda url, body: urllib3.request("POST", url, json=body, headers=HEADERS).json(),
    "urllib": _urllib,
    "aiohttp": lambda url, body: asyncio.run(_aiohttp(url, body)),
}
POSTS = PLAIN | {"sdk": _sdk, "sdk-async": lambda url, body: asyncio.run(_async_sdk(url, body))}


class Site(ThreadingHTTPServer):
    """Answers any request with `status`, `headers` and `chunks`.

    A chunk that is a function is called instead of sent, and ends the reply unfinished if it
    returns False.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.paths = []
        self.serve({"from": "the site"})

    def serve(self, body, status=200, headers=None):
        self.status, self.headers = status, {"content-type": "application/json"} | (headers or {})
        self.chunks = [body if isinstance(body, bytes) else json.dumps(body).encode()]

    def stream(self, *chunks):
        self.status, self.headers = 200, {"content-type": "text/event-stream"}
        self.chunks = chunks

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.paths.append(self.path)
        self.send_response(self.server.status)
        for name, value in (self.server.headers | {"transfer-encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in filter(None, self.server.chunks):
            if not callable(chunk):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            elif chunk() is False:
                self.close_connection = True
                return
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *_):
        pass
