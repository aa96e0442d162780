import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest


class Web(ThreadingHTTPServer):
    """`pages` has, by path, a function of the request that gives a status, headers and a body."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.seen = {}, []

    def serve(self, path, body, status=200, headers=()):
        self.pages[path] = lambda _: (status, headers, body)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.seen.append(self.path)
        status, headers, body = self.server.pages[urlsplit(self.path).path](self)
        if not isinstance(body, bytes):
            headers = [*headers, ("content-type", "application/json")]
            body = json.dumps(body, indent=1).encode()
        self.send_response(status)
        for name, value in (*headers, ("content-length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with Web() as server:
        threading.Thread(target=server.serve_forever, args=(0.002,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def remote(web, monkeypatch):
    """The same server under any name that ends in .test, which no name server is asked for."""
    resolve = socket.getaddrinfo

    def here(host, *args, **options):
        name = host.decode() if isinstance(host, bytes) else host
        return resolve("127.0.0.1" if name.endswith(".test") else host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", here)
    monkeypatch.setenv("no_proxy", "*")
    return lambda name: f"http://{name}.test:{web.server_port}"
