"""A replay answers the hosts that its cassette holds, without being told of them."""

import httpx2
import pytest

import jevsim
from jevsim.core.files import write_lines
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.cassette.exchange import make_exchange

URL = "https://shop.example/stock"


def test_a_held_host_replays_and_misses(tape):
    write_lines(tape, [make_exchange(Request("GET", URL, b"null"), Reply(200, {}, b"7"))])
    with jevsim.use("replay", cassette=tape):
        assert httpx2.get(URL).text == "7"
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape):
        httpx2.get(URL + "/bells")
