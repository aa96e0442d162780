"""A redacted field's value is kept out of the texts that quote it."""

import json

import httpx2
import pytest

import jevsim
from jevsim.core.files import write_lines
from jevsim.core.wire.messages import Reply
from jevsim.evals.cases.cases import Case
from jevsim.evals.run.application.cases import kept
from jevsim.record.backends.backend import Miss
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.cassette.exchange import make_exchange
from jevsim.record.cassette.quotes import digest_of_field
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.rewriting import prune
from jevsim.record.providers.wire import json_request

EMAIL = 'zoë"s@example.org'


def chat(prompt, user=EMAIL):
    body = {"model": "m", "user": user, "messages": [{"role": "user", "content": prompt}]}
    return json_request("POST", "/v1/chat/completions", body)


def whole(text):
    content = json.dumps({"choices": [{"message": {"content": text}}]})
    return Reply(200, {"content-type": "application/json"}, content.encode())


def streamed(text):
    deltas = ({"choices": [{"index": 0, "delta": {"content": letter}}]} for letter in text)
    events = "".join(f"data: {json.dumps(delta)}\n\n" for delta in deltas) + "data: [DONE]\n\n"
    return Reply(200, {"content-type": "text/event-stream"}, events.encode())


def said(reply):
    if not reply.content.startswith(b"data: "):
        return json.loads(reply.content)["choices"][0]["message"]["content"]
    events = reply.content.decode().split("data: ")[1:-1]
    return "".join(json.loads(event)["choices"][0]["delta"]["content"] for event in events)


def opened(mode, tape, **options):
    return open_backend(Options(mode=mode, cassette=tape, redact=["user"], **options))


@pytest.mark.parametrize("answer", [whole, streamed])
def test_a_quoted_value_is_not_stored_and_still_replays(tape, answer):
    request, text = chat(f"Write to {EMAIL}."), f"Dear {EMAIL}, hello."
    with opened("record", tape) as backend:
        assert said(backend.look_up(request).keep(request, answer(text))) == text
    stored = tape.read_text()
    assert "example.org" not in stored and "@" not in stored
    prune(tape, Redactor(fields=["user"]))
    assert tape.read_text() == stored
    with opened("replay", tape) as backend:
        assert isinstance(backend.look_up(chat("Write to b@example.org.")), Miss)
        assert said(backend.look_up(request)) == text


@pytest.mark.parametrize(("prompt", "user"), [("Hello.", EMAIL), ("Hello, customer.", "customer")])
def test_a_request_that_quotes_no_long_value_keeps_its_key(prompt, user):
    redactor = Redactor(fields=["user"])
    assert redactor.request(chat(prompt, user)).key() == chat(prompt, digest_of_field(user)).key()


def test_a_line_that_was_stored_with_its_quote_replays(tape):
    prompt = f"Write to {EMAIL}."
    write_lines(tape, [make_exchange(chat(prompt, digest_of_field(EMAIL)), whole("Sent."))])
    with opened("replay", tape) as backend:
        assert said(backend.look_up(chat(prompt))) == "Sent."


def test_a_volatile_field_may_be_redacted_and_quoted():
    redactor = Redactor(fields=["user"], volatile=["field:user", r"re:visitor-\d+"])
    keys = {
        redactor.request(chat(f"I am {user}.", user)).key() for user in ("visitor-1", "visitor-2")
    }
    assert len(keys) == 1


def test_jevs_state_and_instructions_are_searched_and_its_options_are_not():
    question = {
        "type": "choice",
        "instructions": f"Is {EMAIL} right?",
        "criteria": {"on_hold_2": None},
    }
    state = {"user": [EMAIL, "on_hold_2"], "reply": f"Sent to {EMAIL}."}
    body = {"model": "jev-latest", "state": state, "questions": {"q": question}}
    stored = Redactor(fields=["user"]).request(json_request("POST", "/v1/systemone", body)).body
    assert b"example.org" not in stored and b'"on_hold_2"' in stored


def test_a_runs_copy_of_a_case_holds_no_quote():
    case = Case(id="a", state={"user": EMAIL, "reply": f"Sent to {EMAIL}."})
    assert kept(case, case, ["user"]).state["reply"] == f"Sent to [{digest_of_field(EMAIL)}]."


@pytest.mark.parametrize("is_older", [False, True])
def test_a_field_in_a_tools_address_is_hidden(tape, is_older):
    def ask(mode, fields, email="ada@example.org", **upstream):
        settings = {"cassette": tape, "redact": fields, "record_hosts": ["localhost"]}
        with httpx2.Client(transport=jevsim.Transport(mode, **settings, **upstream)) as client:
            query = {"email": email, "q": f"from {email}"}
            return client.get(f"http://localhost/users/{email}", params=query).json()

    service = httpx2.MockTransport(lambda _: httpx2.Response(200, json=["Hi, ada@example.org"]))
    recorded = ask("record", [] if is_older else ["email"], upstream=service)
    assert ("example.org" in tape.read_text()) == is_older
    for _ in range(2):
        assert ask("replay", ["email"]) == recorded == ["Hi, ada@example.org"]
        prune(tape, Redactor(fields=["email"]))
        assert "example.org" not in tape.read_text()
    with pytest.raises(jevsim.MissError):
        ask("replay", ["email"], "bob@example.org")
