"""A simulated block has no effects: its tools are answered from a script or a cassette."""

from contextlib import suppress

import pytest
import requests

import jevsim

LOCAL = {"record_hosts": ["localhost"]}


@pytest.fixture
def calls():
    return []


@pytest.fixture
def send_mail(calls):
    @jevsim.recorded
    def send_mail(to):
        calls.append(to)
        return f"sent to {to}"

    return send_mail


def test_a_tool_with_no_answer_does_not_run_and_fails_the_block(send_mail, calls, site):
    for name, call in [
        ("send_mail", lambda: send_mail("ann")),
        ("DELETE 127.0.0.1/orders/7", lambda: requests.delete(f"{site.url}/orders/7")),
    ]:
        with (
            pytest.raises(jevsim.MissError, match=f"{name}.*run_tools=True"),
            jevsim.use("simulated", **LOCAL),
            suppress(Exception),
        ):
            call()
    assert calls == site.paths == []


def test_the_cassette_answers_and_a_script_comes_first(send_mail, calls, site, tape):
    with jevsim.use("record", cassette=tape, **LOCAL):
        send_mail("ann")
        page = requests.get(f"{site.url}/orders/7").json()
    with jevsim.use("simulated", cassette=tape, **LOCAL) as controls:
        assert send_mail("ann") == "sent to ann"
        assert requests.get(f"{site.url}/orders/7").json() == page
        controls.script_tool("send_mail", ("queued", 1))
        controls.script_tool("send_mail", TimeoutError("no mail today"))
        controls.script_tool("DELETE /orders/*", {"error": "paid"}, status=409)
        assert send_mail("ann") == ("queued", 1)
        with pytest.raises(TimeoutError, match="no mail today"):
            send_mail("bob")
        refused = requests.delete(f"{site.url}/orders/7")
    assert (refused.status_code, refused.json()) == (409, {"error": "paid"})
    assert [sent.source for sent in controls.requests] == ["cassette"] * 2 + ["simulated"] * 3
    assert (calls, site.paths) == (["ann"], ["/orders/7"])


def test_a_setting_lets_tools_run(send_mail, calls, site):
    with jevsim.use("simulated", run_tools=True, **LOCAL):
        send_mail("ann")
        requests.get(f"{site.url}/orders/7")
    assert (calls, site.paths) == (["ann"], ["/orders/7"])


def test_a_script_that_is_malformed_or_unused_is_reported():
    with pytest.warns(UserWarning, match="'send_mial'"), jevsim.use("simulated") as controls:
        controls.script_tool("send_mial")
        with pytest.raises(jevsim.InputError, match="names no tool"):
            controls.script_tool("delete orders")
