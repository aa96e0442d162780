"""Recording and replaying Jev through the real clients."""

import asyncio
import gzip
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import requests
from typesafe_sdk import AsyncTypeSafeClient, Image, TypeSafeAPIError, TypeSafeClient

import jevsim
from tests.record.clients import PLAIN, POSTS, QUESTIONS, body_of, lines_of, noul


def answering(*values):
    usage = {"input_tokens": 1, "output_tokens": 1}
    answers = [{"polite": {"type": "noul", "noul": value}} for value in values]
    return [(200, {"model": "fake", "answers": one, "usage": usage}) for one in answers]


def miss_message(tape, *args, **kwargs):
    with pytest.raises(jevsim.MissError) as caught, jevsim.use("replay", cassette=tape):
        TypeSafeClient().system_one(*args, **kwargs)
    return str(caught.value)


@pytest.mark.parametrize("client", POSTS)
def test_an_empty_cassette_is_a_miss_and_the_server_sees_nothing(jev, tape, client, no_sleep):
    tape.touch()
    with pytest.raises(jevsim.MissError, match=r"tape\.jsonl"), jevsim.use("replay", cassette=tape):
        POSTS[client](f"{jev.url}/v1/systemone", body_of("A"))
    assert jev.requests == []


@pytest.mark.parametrize("recorder", POSTS)
def test_what_one_client_records_all_replay_in_any_order(jev, tape, recorder):
    url = f"{jev.url}/v1/systemone"
    jev.script.extend(answering(0.1, 0.9))
    with jevsim.use("record", cassette=tape):
        assert POSTS[recorder](url, body_of("A é"))["answers"]["polite"]["noul"] == 0.1
        POSTS[recorder](url, body_of("B"))
    for post in POSTS.values():
        with jevsim.use("replay", cassette=tape):
            assert post(url, body_of("B"))["answers"]["polite"]["noul"] == 0.9
            assert post(url, body_of("A é"))["answers"]["polite"]["noul"] == 0.1
    assert len(jev.requests) == 2


def test_a_hundred_at_once_each_get_their_own_answer(jev, tape):
    states = [f"state {n}" for n in range(100)]
    jev.respond = lambda body: answering(int(body["state"][6:]) / 100)[0]
    expected = [n / 100 for n in range(100)]

    async def gather():
        async with AsyncTypeSafeClient() as client:
            results = await asyncio.gather(*(client.system_one(s, QUESTIONS) for s in states))
        return [result.answers["polite"].noul for result in results]

    for mode in ("record", "replay"):
        with (
            jevsim.use(mode, cassette=tape),
            TypeSafeClient() as client,
            ThreadPoolExecutor(20) as pool,
        ):
            assert list(pool.map(lambda state: noul(client, state), states)) == expected
    with jevsim.use("replay", cassette=tape):
        assert asyncio.run(gather()) == expected
    assert len(jev.requests) == 100


def test_any_change_is_a_miss(jev, tape):
    def choice(*options):
        return {"tone": {"type": "choice", "criteria": dict.fromkeys(options)}}

    with jevsim.use("record", cassette=tape):
        TypeSafeClient().system_one({"n": "1", "text": "fine"}, choice("a", "b"))
    assert "$.state.text" in miss_message(tape, {"n": "1", "text": "fined"}, choice("a", "b"))
    assert "$.state.n" in miss_message(tape, {"n": 1, "text": "fine"}, choice("a", "b"))
    same = {"n": "1", "text": "fine"}
    assert "$.model" in miss_message(tape, same, choice("a", "b"), model="jev-preview")
    assert "only the order" in miss_message(tape, same, choice("b", "a"))
    assert "only the order" in miss_message(tape, {"text": "fine", "n": "1"}, choice("a", "b"))


def test_a_miss_shows_the_changed_word_briefly(jev, tape):
    def state(entry, word):
        filler = f"Entry {entry} goes on and on. " * 400
        return {"entry": entry, "text": f"{filler}The refund was {word} today. {filler}"}

    with jevsim.use("record", cassette=tape), TypeSafeClient() as client:
        for entry in range(1, 21):
            noul(client, state(entry, "approved"))
    message = miss_message(tape, state(13, "refused"), QUESTIONS)
    for part in (str(tape), "line 13", "$.state.text", "approved", "refused", '"record"'):
        assert part in message
    assert len(message.splitlines()) < 20
    assert len(message) < 1000


@pytest.mark.parametrize(("recorded", "replayed"), [("zstd", False), (False, "zstd")])
def test_compression_and_base_url_play_no_part(jev, tape, recorded, replayed):
    state = "A long conversation. " * 100
    with jevsim.use("record", cassette=tape):
        live = noul(TypeSafeClient(compression=recorded), state)
    with jevsim.use("replay", cassette=tape):
        client = TypeSafeClient(compression=replayed, base_url="https://gateway.invalid/typesafe")
        assert noul(client, state) == live
    assert state in tape.read_text()


def test_an_image_is_keyed_by_its_content(site, jev, tape):
    def state(content):
        return {"photo": Image(b"\x89PNG\r\n\x1a\n" + content * 500)}

    site.serve(answering(0.25)[0][1])
    with jevsim.use("record", cassette=tape):
        noul(TypeSafeClient(base_url=site.url), state(b"cat\r\n--"))
    with jevsim.use("replay", cassette=tape):
        assert noul(TypeSafeClient(), state(b"cat\r\n--")) == 0.25
    assert "photo" in miss_message(tape, state(b"dog"), QUESTIONS)


def test_repeats_replay_in_order_and_bit_for_bit(jev, tape):
    values = [0.61, 0.48, 0.55, 0.47000000000000003]
    jev.script.extend(answering(*values))
    for mode in ("record", "record", "replay"):
        with jevsim.use(mode, cassette=tape), TypeSafeClient() as client:
            assert [noul(client, "same") for _ in values] == values
    with jevsim.use("replay", cassette=tape, allow_repeats=True), TypeSafeClient() as client:
        assert [noul(client, "same") for _ in range(6)][-3:] == [values[-1]] * 3
    assert len(jev.requests) == 4


def test_only_the_success_after_rate_limits_is_stored(jev, tape, request):
    jev.script.extend([(429, {"detail": "slow down"}, {"retry-after-ms": "1"})] * 2)
    with jevsim.use("record", cassette=tape) as controls:
        live = noul(TypeSafeClient(), "A")
    assert [sent.source for sent in controls.requests] == ["live"] * 3
    assert [line["response"]["status"] for line in lines_of(tape)] == [200]
    request.getfixturevalue("no_sleep")
    with jevsim.use("replay", cassette=tape):
        assert noul(TypeSafeClient(), "A") == live


@pytest.mark.filterwarnings("ignore:jevsim.*until it is recorded again")
@pytest.mark.parametrize("status", [400, 401, 402])
def test_the_next_recording_asks_again_after_an_error(jev, tape, status):
    jev.script.extend([(status, {"detail": "no"}), *answering(0.3)])
    with jevsim.use("record", cassette=tape), pytest.raises(TypeSafeAPIError):
        noul(TypeSafeClient(), "A")
    with pytest.raises(TypeSafeAPIError), jevsim.use("replay", cassette=tape):
        noul(TypeSafeClient(), "A")
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape):
            assert noul(TypeSafeClient(), "A") == 0.3


@pytest.mark.parametrize("client", sorted(PLAIN.keys() - {"urllib"}))
def test_a_gzip_reply_is_stored_readable(site, tape, client):
    reply = {"text": "plain words"}
    site.serve(gzip.compress(json.dumps(reply).encode()), headers={"content-encoding": "gzip"})
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape):
            assert PLAIN[client](f"{site.url}/v1/chat/completions", {"model": "m"}) == reply
    assert lines_of(tape)[0]["response"]["body"] == reply


def test_an_empty_reply_marked_gzip_replays_empty(site, tape):
    site.serve(b"", headers={"content-encoding": "gzip"})
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape):
            for client in (httpx2, requests):
                url = f"{site.url}/v1/chat/completions"
                assert client.post(url, json={"model": client.__name__}).content == b""
    assert len(site.paths) == 2


def test_crlf_replays_and_a_damaged_line_is_named(jev, tape):
    with jevsim.use("record", cassette=tape), TypeSafeClient() as client:
        live = [noul(client, state) for state in "AB"]
    first, second = tape.read_bytes().splitlines()
    tape.write_bytes(b"%b\r\n%b\r\n" % (first, second))
    with jevsim.use("replay", cassette=tape), TypeSafeClient() as client:
        assert [noul(client, state) for state in "AB"] == live
    for damage, cause in [(b"=======", "merge-conflict"), (first[50:], "not a jevsim exchange")]:
        tape.write_bytes(b"\n".join([first, damage, second, b""]))
        with pytest.raises(jevsim.InputError, match=f"line 2: .*{cause}"):
            jevsim.use("replay", cassette=tape).__enter__()


RECORDER = """
import json, os, signal, sys, jevsim
tape, name, count, end = sys.argv[1:]
with jevsim.use("record", cassette=tape):
    from urllib.request import Request, urlopen
    url = os.environ["TYPESAFE_BASE_URL"] + "/v1/systemone"
    for n in range(int(count)):
        body = {"state": f"{name}{n}", "model": "jev-latest", "questions": %r}
        key = {"authorization": "Bearer " + os.environ["TYPESAFE_API_KEY"]}
        urlopen(Request(url, json.dumps(body).encode(), key)).read()
    if end == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
"""


def recorder(*args):
    return subprocess.Popen([sys.executable, "-c", RECORDER % QUESTIONS, *map(str, args)])


def test_four_processes_record_to_one_file(jev, tape):
    processes = [recorder(tape, name, 25, "done") for name in "abcd"]
    assert [process.wait() for process in processes] == [0] * 4
    states = sorted(line["request"]["body"]["state"] for line in lines_of(tape))
    assert states == sorted(f"{name}{n}" for name in "abcd" for n in range(25))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_recording_resumes(jev, tape):
    assert recorder(tape, "a", 50, "killed").wait() == -signal.SIGKILL
    with tape.open("ab") as stream:
        stream.write(tape.read_bytes()[:120])
    with jevsim.use("replay", cassette=tape) as controls, TypeSafeClient() as client:
        for n in range(50):
            noul(client, f"a{n}")
    assert [sent.source for sent in controls.requests] == ["cassette"] * 50
    with jevsim.use("record", cassette=tape), TypeSafeClient() as client:
        for n in range(53):
            noul(client, f"a{n}")
    assert [body["state"] for body in jev.requests[50:]] == ["a50", "a51", "a52"]
    assert len(lines_of(tape)) == 53


def test_a_question_type_that_we_do_not_know_passes_through(jev, tape):
    reply = {"model": "fake", "answers": {"q": {"type": "ranking", "order": [2, 1]}}, "usage": {}}
    jev.script.append((200, reply))
    body = body_of("A", {"q": {"type": "ranking"}})
    for mode in ("record", "record", "replay"):
        with jevsim.use(mode, cassette=tape):
            assert PLAIN["requests"](f"{jev.url}/v1/systemone", body) == reply


@pytest.mark.parametrize("client", POSTS)
def test_live_stores_nothing(jev, tape, client):
    with jevsim.use("live", cassette=tape) as controls:
        POSTS[client](f"{jev.url}/v1/systemone", body_of("A"))
    assert [(sent.body["state"], sent.source) for sent in controls.requests] == [("A", "live")]
    assert len(jev.requests) == 1
    assert not tape.exists()


@pytest.mark.parametrize("spelling", [b"sk-named-4242", b"\\u0073k-named-4242"])
def test_a_line_from_before_a_secret_was_named_does_not_answer(jev, tape, spelling):
    def ask(secret):
        body = json.dumps(body_of({"email": "a@example.com", "note": "SECRET"})).encode()
        headers = {"authorization": f"Bearer {jev.key}"}
        content = body.replace(b"SECRET", secret)
        return httpx2.post(f"{jev.url}/v1/systemone", headers=headers, content=content)

    with jevsim.use("record", cassette=tape, redact=["email"]):
        recorded = ask(b"sk-named-4242").raise_for_status().json()
    with jevsim.use("replay", cassette=tape, redact=["email"]):
        assert ask(spelling).json() == recorded
    private = {"redact": ["email"], "secrets": ["sk-named-4242"]}
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape, **private):
        ask(spelling)


@pytest.mark.parametrize("setting", [{"redact": ["email"]}, {"volatile": ["uuid"]}])
@pytest.mark.parametrize("state", [b"[" * 600 + b'"email-1234-"' + b"]" * 600, b'"email\xff"'])
def test_an_unreadable_state_is_refused_whatever_the_settings(jev, tape, setting, state):
    tape.touch()
    body = b'{"model":"m","questions":{},"state":%b}' % state
    with (
        pytest.raises(jevsim.InputError, match=r"nests deeper|not JSON"),
        jevsim.use("replay", cassette=tape, **setting),
    ):
        httpx2.post(f"{jev.url}/v1/systemone", content=body)
