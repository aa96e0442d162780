"""Tokens and signed links work while recording, stay out of the file, and replay without."""

import itertools
import urllib.request

import httpx2
import pytest
import requests

import jevsim
from tests.record.clients import lines_of

SECRET = "c1ient-s3cret-9f8e7d6c5b4a"


def using(mode, tape, **options):
    return jevsim.use(mode, cassette=tape, record_hosts="localhost", **options)


def test_oauth_records_replays_and_is_topped_up(web, tape, cli):
    tokens = (f"ya29.a0B{n}cD4eF5gH6iJ7kL8" for n in itertools.count())
    valid = []

    def sign_in(_):
        valid[:] = [next(tokens)]
        return 200, [], {"access_token": valid[0], "refresh_token": "1//0gR3fr3sh-t0k3n"}

    web.pages["/oauth"] = sign_in
    web.pages["/me"] = lambda r: (200 if r.headers["authorization"][7:] in valid else 401, [], {})

    def ask(secret, *fields):
        form = {
            "grant_type": "client_credentials",
            "client_id": secret[:5],
            "client_secret": secret,
        }
        token = requests.post(f"{web.url}/oauth", form).json()["access_token"]
        headers = {"authorization": f"Bearer {token}"}
        return [requests.get(f"{web.url}/me?f={f}", headers=headers).status_code for f in fields]

    with using("record", tape):
        assert ask(SECRET, "name") == [200]
    with using("record", tape):
        assert ask(SECRET, "name", "age") == [200, 200]
    with using("replay", tape):
        assert ask("", "name", "age") == [200, 200]
    assert web.seen == ["/oauth", "/me?f=name", "/oauth", "/me?f=age"]
    assert len(lines_of(tape)) == 3
    assert not [s for s in (SECRET, "ya29", "R3fr3sh") if s in tape.read_text()]
    assert cli("cassette", "verify", tape).code == 0


@pytest.mark.parametrize("by_redirect", [False, True])
@pytest.mark.parametrize(
    "query",
    [
        "X-Amz-Credential=AKIAHIDDEN7EXAMPLE00%2F2026&X-Amz-Date=20260101T000000Z"
        "&X-Amz-Security-Token=FwoHIDDEN%2B9a%3D&X-Amz-Signature=a1HIDDEN2c3d4e5f6",
        "sv=2024-11-04&se=2026-01-01T00%3A00Z&sig=q7HIDDEN%2Bx%2Fz%3D",
        "Expires=1767225600&Signature=Zm9HIDDEN~a1_b__&Key-Pair-Id=K2JC",
        "alt=media&token=7c9HIDDEN-4f1a-4b2c-9d3e",
    ],
    ids=["amazon", "azure", "cloudfront", "firebase"],
)
def test_a_signed_link(web, tape, query, by_redirect):
    link = f"{web.url}/file?{query}"
    web.serve("/link", *((b"", 302, [("location", link)]) if by_redirect else ({"url": link},)))
    web.serve("/file", b"\xff content")
    web.serve("/summary", {})
    for mode in ("record", "replay"):
        with using(mode, tape):
            reply = httpx2.get(f"{web.url}/link", follow_redirects=True)
            if not by_redirect:
                httpx2.post(f"{web.url}/summary", json={"prompt": reply.text})
                reply = httpx2.get(reply.json()["url"])
            assert reply.content == b"\xff content"
    assert [path for path in web.seen if "file" in path] == [f"/file?{query}"]
    assert "HIDDEN" not in tape.read_text()


@pytest.mark.parametrize(
    "send",
    [
        lambda url, key: requests.get(url, params={"api_key": key}),
        lambda url, key: requests.get(url, params={"key": key}),
        lambda url, key: requests.get(url, headers={"x-subscription-token": key}),
        lambda url, key: requests.post(url, json={"query": "a", "api_key": key}),
        lambda url, key: requests.post(url, {"user": "a", "password": key}),
    ],
)
def test_a_key_that_is_echoed_is_not_stored_or_needed(web, tape, send, monkeypatch):
    web.serve("/s", {"echo": SECRET})
    for mode, key in (("record", SECRET), ("replay", "dummy")):
        monkeypatch.setenv("SHOP_TOKEN", key)
        with using(mode, tape):
            assert send(f"{web.url}/s", key).json() == {"echo": "[secret]"}
    assert SECRET not in tape.read_text()


def test_a_named_secret_in_the_path(web, tape):
    web.serve(f"/v6/{SECRET}/rates", {})
    for mode, key in (("record", SECRET), ("replay", "other-key")):
        with using(mode, tape, secrets=[key]):
            assert requests.get(f"{web.url}/v6/{key}/rates").ok
    assert lines_of(tape)[0]["request"]["path"] == "http://127.0.0.1/v6/[secret]/rates"


def test_words_that_only_resemble_secrets_stay(web, tape):
    page = {"password": "Passwort", "next_page_token": "CiAKGjBpNDd2Nmp2Zml2", "key": "a1b2c3d4e5"}
    web.serve("/page", page)
    for mode in ("record", "replay"):
        with using(mode, tape):
            assert requests.get(f"{web.url}/page").json() == page


def _opener():
    return urllib.request.build_opener(urllib.request.HTTPCookieProcessor()).open


@pytest.mark.parametrize(
    "session", [lambda: requests.Session().get, lambda: httpx2.Client().get, _opener]
)
def test_cookies_work_while_recording_and_are_not_stored(web, tape, session):
    web.serve("/in", {}, headers=[("set-cookie", "a=1"), ("set-cookie", f"session={SECRET}")])
    cookies = []
    web.pages["/me"] = lambda request: cookies.append(request.headers["cookie"]) or (200, [], {})
    for mode in ("record", "replay"):
        with using(mode, tape):
            get = session()
            get(f"{web.url}/in")
            get(f"{web.url}/me")
    assert cookies == [f"a=1; session={SECRET}"]
    assert SECRET not in tape.read_text()
