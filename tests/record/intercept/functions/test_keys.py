"""Whatever chooses a tool's answer is in its key, so another call never gets that answer."""

import importlib.util
import json
import threading
import uuid
from dataclasses import dataclass
from hashlib import md5
from pathlib import Path

import pytest
import requests

import jevsim
from tests.paths import FROZEN
from tests.record.clients import lines_of
from tests.record.intercept.functions.conftest import Web

FIRST, SECOND = (md5(name).hexdigest() for name in (b"first", b"second"))


def using(mode, tape):
    return jevsim.use(mode, cassette=tape, record_hosts="localhost")


class Retriever:
    def __init__(self, config):
        self._settings = config
        self.lock, self.calls, self.log = threading.Lock(), 0, []

    def _where(self):
        return self._settings

    @jevsim.recorded
    def search(self):
        with self.lock:
            self.calls += 1
            self.log.append(self.calls)
        return str(getattr(self._where(), "tenant", self._where()))


class Index:
    def __init__(self, tenant):
        self.tenant = tenant


@dataclass
class Config:
    tenant: str


@jevsim.recorded
def echo(**arguments):
    return list(arguments.values())


def made_for(tenant):
    @jevsim.recorded
    def search():
        return tenant

    return search


CALLS = {
    "dict": lambda value: Retriever({"tenant": value}).search(),
    "list": lambda value: Retriever([value]).search(),
    "path": lambda value: Retriever(Path.cwd() / value).search(),
    "dataclass": lambda value: Retriever(Config(value)).search(),
    "object": lambda value: Retriever(Index(value)).search(),
    "closure": lambda value: made_for(value)(),
    "password": lambda value: echo(user="ann", password=value),
    "short password": lambda value: echo(user="ann", password=value[:4]),
    "token": lambda value: echo(token=value),
    "deep token": lambda value: echo(order={"items": [{"token": value}]}),
    "name of a secret": lambda value: echo(secret=f"prod/{value}"),
    "deep word": lambda value: echo(orders=[{"authorization": value[:3]}]),
    "query": lambda value: echo(sql=f"select * from users where password={value}"),
    "link": lambda value: echo(url=f"https://a.test:8443?auth={value[:3]}&to=ann@b.test"),
    "auth": lambda value: echo(auth=("ann", value)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_function_answers_only_the_call_that_was_recorded(tape, call):
    with using("record", tape):
        recorded = call(FIRST)
    assert "[secret" not in str(recorded)
    with using("replay", tape):
        assert call(FIRST) == recorded
    with pytest.raises(jevsim.MissError), using("replay", tape):
        call(SECOND)


def test_what_a_method_counts_or_logs_is_no_setting(tape):
    for mode in ("record", "replay"):
        retriever = Retriever("acme")
        with using(mode, tape):
            assert [retriever.search(), retriever.search()] == ["acme"] * 2
    assert retriever.calls == 0


def test_a_setting_that_cannot_be_compared_names_ignore(tape):
    with pytest.raises(jevsim.InputError, match=r"ignore=\['_settings'"), using("record", tape):
        Retriever(requests.Session()).search()


REQUESTS = {
    "key": lambda url, value: requests.get(url, params={"key": value}),
    "token": lambda url, value: requests.post(url, json={"token": value}),
    "password": lambda url, value: requests.post(url, {"user": "ann", "password": value}),
    "oauth": lambda url, value: requests.post(url, {"grant_type": "password", "password": value}),
    "user": lambda url, value: requests.get(url, headers={"X-User-Id": value}),
    "partition": lambda url, value: requests.get(url, headers={"X-Partition-Key": value}),
    "page": lambda url, value: requests.get(url, headers={"X-Continuation-Token": value}),
}


@pytest.mark.parametrize("send", REQUESTS.values(), ids=REQUESTS)
def test_a_host_answers_each_request_with_its_own(web, tape, send):
    answers = [FIRST, SECOND]
    web.pages["/me"] = lambda _: (200, [], {"token": answers.pop(0)[:8], "id": FIRST})
    url = f"{web.url}/me"
    with using("record", tape):
        recorded = {value: send(url, value).json() for value in (FIRST, SECOND)}
    assert recorded[FIRST]["id"] == FIRST
    with using("replay", tape):
        assert send(url, SECOND).json()["token"] == SECOND[:8]
        assert send(url, FIRST).json() == recorded[FIRST]
    assert {line["v"] for line in lines_of(tape)} == {3}


def test_a_header_that_is_new_with_every_request_is_not_compared(web, tape):
    web.serve("/me", {})
    for mode in ("record", "replay"):
        names = ("X-Request-Id", "Idempotency-Key", "traceparent", "User-Agent", "X-Service-Key")
        with using(mode, tape):
            requests.get(f"{web.url}/me", headers={name: uuid.uuid4().hex for name in names})
    assert lines_of(tape)[0]["request"]["path"] == "http://127.0.0.1/me"


@pytest.fixture
def other_web():
    with Web() as other:
        threading.Thread(target=other.serve_forever, args=(0.002,), daemon=True).start()
        yield other
        other.shutdown()


def test_two_local_services_that_only_their_ports_tell_apart(web, other_web, tape):
    def ask(*ports):
        return [requests.get(f"http://127.0.0.1:{port}/name").text for port in ports]

    web.serve("/name", b"users")
    other_web.serve("/name", b"orders")
    users, orders = web.server_port, other_web.server_port
    with pytest.warns(UserWarning, match="fixed ports"), using("record", tape):
        ask(users, orders)
    with using("replay", tape):
        assert ask(users, orders) == ["users", "orders"]
    with using("replay", tape):
        assert ask(orders, users) == ["orders", "users"]
    # Test servers have other ports in the next run.
    with pytest.raises(jevsim.MissError, match="fixed ports"), using("replay", tape):
        ask(20001, 20002)


def test_two_local_services_that_are_asked_different_things(web, other_web, tape):
    def ask(port, *questions):
        url = f"http://127.0.0.1:{port}/name"
        return [requests.post(url, json=question).text for question in questions]

    web.serve("/name", b"users")
    other_web.serve("/name", b"orders")
    with using("record", tape):
        ask(web.server_port, "hello", "user")
        ask(other_web.server_port, "hello", "order")
    with using("replay", tape):
        assert ask(20001, "hello", "user") == ["users"] * 2
        assert ask(20002, "hello", "order") == ["orders"] * 2
    with pytest.raises(jevsim.MissError), using("replay", tape):
        ask(20002, "hello", "order")


TOOL = """
import jevsim
LIMIT = {limit}
UNUSED = {unused}
def helper():
    return LIMIT
@jevsim.recorded
def limit():
    return helper()
class Shop:
    def _limit(self):
        return LIMIT
    @jevsim.recorded
    def limit(self):
        return self._limit()
"""


@pytest.mark.parametrize("call", [lambda m: m.limit(), lambda m: m.Shop().limit()])
def test_an_edit_to_a_constant_misses_if_the_function_uses_it(tmp_path, tape, call):
    def edited(limit, unused):
        path = tmp_path / f"shop{limit}{unused}.py"
        path.write_text(TOOL.format(limit=limit, unused=unused))
        spec = importlib.util.spec_from_file_location("shop", path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    with using("record", tape):
        call(edited(1, 1))
    with using("replay", tape):
        assert call(edited(1, 2)) == 1
    with pytest.raises(jevsim.MissError, match="constant"), using("replay", tape):
        call(edited(2, 1))


def test_an_older_line_that_hid_a_difference_says_to_record_again():
    with (
        pytest.raises(jevsim.MissError, match=r"Earlier releases left out .* most headers"),
        using("replay", FROZEN / "cassette-tools.jsonl"),
    ):
        requests.get("http://127.0.0.1:8643/logo.bin", headers={"X-User-Id": "7"})


SHELF = "top"


def stocked_by(supplier):
    class Shop:
        def __init__(self, config):
            self.config = config

        @jevsim.recorded(name="stock")
        def stock(self, password, token):
            return [supplier, SHELF, self.config["tenant"], password, token]

    return Shop({"tenant": "acme"}).stock("made-up-password", FIRST)


def test_the_frozen_keys_of_version_3():
    def ask(port):
        return requests.get(f"http://127.0.0.1:{port}/me", headers={"X-User-Id": "7"}).json()

    frozen = FROZEN / "cassette-v3-keys.jsonl"
    with using("replay", frozen) as controls:
        assert stocked_by("mill") == ["mill", "top", "acme", "made-up-password", FIRST]
        assert [ask(8002), ask(8001)] == [{"port": 8002}, {"port": 8001}]
    assert {sent.source for sent in controls.requests} == {"cassette"}
    assert "made-up" not in json.dumps(lines_of(frozen))
    with pytest.raises(jevsim.MissError), using("replay", frozen):
        ask(8003)
