"""The limits of the HTTP server itself, whatever application it runs."""

import socket
from urllib.parse import urlsplit

import httpx2
import pytest
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from jevsim.record.intercept.server.running import Server


async def measure(scope, receive, send):
    body = await Request(scope, receive).body()
    await PlainTextResponse(str(len(body)))(scope, receive, send)


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nx-long: "])
def test_a_head_that_never_ends_is_refused(start):
    with Server(measure) as server:
        address = "127.0.0.1", urlsplit(server.url).port
        with socket.create_connection(address, timeout=5) as client:
            client.sendall(start.ljust(65_537, b"a"))
            assert client.recv(1000).startswith(b"HTTP/1.1 400")


def test_long_bodies_and_many_heads_pass_on_one_connection():
    with Server(measure) as server, httpx2.Client(headers={"x-long": "a" * 30_000}) as client:
        sizes = [0, 0, 0, 0, 1_000_000, 0]
        assert [int(client.post(server.url, content=b"a" * n).text) for n in sizes] == sizes
