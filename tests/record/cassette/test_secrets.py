import os

import httpx2
import pytest
import requests
from typesafe_sdk import TypeSafeClient

import jevsim
from jevsim.record.providers.credentials import credentials_in
from tests.record.clients import body_of, noul

PLACES = ["bearer", "header", "query", "cookie", "set-cookie", "body", "userinfo", "named"]


def send(client, url, mark):
    key = {place: f"sk-{place}-{mark}" for place in PLACES}
    body = {"model": "m", "api_key": key["body"], "user": f"{key['named']} and {key['bearer']}"}
    headers = {
        "Authorization": f"Bearer {key['bearer']}",
        "x-api-key": key["header"],
        "Cookie": f"theme=dark; sid={key['cookie']}",
    }
    path = f"/v1/chat/completions?key={key['query']}&tag={key['named']}"
    return client.post(url + path, json=body, headers=headers)


@pytest.mark.parametrize("client", [httpx2, requests])
@pytest.mark.parametrize("status", [200, 400])
def test_no_key_reaches_a_file_or_a_message(site, tape, client, status):
    echoed = [f"sk-{place}-4242" for place in PLACES if place != "userinfo"]
    cookie = {"set-cookie": "sid=sk-set-cookie-4242; Path=/; Expires=Wed, 21 Oct 2099 07:28:00 GMT"}
    site.serve({"error": f"Bad keys: {echoed}"}, status, cookie)
    with jevsim.use("record", cassette=tape, secrets="sk-named-4242") as controls:
        send(client, site.url, "4242")
    assert "sk-" not in tape.read_text() + repr(controls.requests)
    assert "Bad keys" in tape.read_text()
    with jevsim.use("replay", cassette=tape, secrets=["sk-named-7777", None]):
        assert send(client, "https://other.invalid", "7777").status_code == status
    tape.write_text(tape.read_text().replace('"key":"', '"key":"0').replace('"m"', '"n"'))
    with (
        pytest.raises(jevsim.MissError, match=r"\$\.model") as caught,
        jevsim.use("replay", cassette=tape, secrets="sk-named-7777"),
    ):
        send(client, site.url, "7777")
    assert "sk-" not in str(caught.value)


@pytest.mark.parametrize("client", [httpx2, requests])
def test_a_password_in_the_url_stays_out(site, tape, client):
    site.serve({"error": "sk-userinfo-4242 is wrong"}, 400)
    url = site.url.replace("//", "//me:sk-userinfo-4242@") + "/v1/chat/completions"
    with jevsim.use("record", cassette=tape):
        client.post(url, json={"model": "m"})
    assert "[secret] is wrong" in tape.read_text()


def test_a_state_that_holds_a_key_replays_with_none(jev, tape, monkeypatch):
    def ask():
        return noul(TypeSafeClient(), {"log": f"called with {os.environ['OPENAI_API_KEY']}"})

    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-0123456789")
    with jevsim.use("record", cassette=tape):
        live = ask()
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("TYPESAFE_API_KEY")
    with jevsim.use("replay", cassette=tape):
        assert ask() == live
    assert "made-up" not in tape.read_text()


def test_states_that_differ_only_in_a_redacted_field_keep_their_answers(jev, tape):
    states = [{"user": {"email": email}} for email in ("ann@example.com", "bo@example.com")]
    with jevsim.use("record", cassette=tape, redact="email"), TypeSafeClient() as client:
        live = [noul(client, state) for state in states]
    assert live[0] != live[1]
    assert "example.com" not in tape.read_text()
    assert jev.requests == [body_of(state) for state in states]
    with jevsim.use("replay", cassette=tape, redact=["email"]), TypeSafeClient() as client:
        assert [noul(client, state) for state in states[::-1]] == live[::-1]


@pytest.mark.parametrize(
    ("field", "service"),
    [
        ("tools", '{"type": "mcp", "connector_id": "c", "authorization": "%s"}'),
        ("tools", '{"type": "mcp", "server_url": "u", "headers": {"Authorization": "Bearer %s"}}'),
        ("mcp_servers", '{"type": "url", "url": "u", "authorization_token": "%s"}'),
        ("data_sources", '{"parameters": {"authentication": {"type": "k", "key": "%s"}}}'),
    ],
)
def test_a_key_that_an_llm_is_given_for_another_service_stays_out(site, tape, field, service):
    def post(token):
        body = f'{{"model": "m", "{field}": [{service % token}]}}'
        return httpx2.post(f"{site.url}/v1/responses", content=body)

    site.serve({"error": "sk-service-4242 has expired"}, 400)
    with jevsim.use("record", cassette=tape):
        post("sk-service-4242")
    assert "sk-" not in tape.read_text()
    with jevsim.use("replay", cassette=tape):
        assert post("none").json() == {"error": "[secret] has expired"}


def test_a_setting_in_a_cookie_is_no_secret():
    assert credentials_in("cookie", "tz=Europe/London; sid=a81f03c2") == ("a81f03c2",)
