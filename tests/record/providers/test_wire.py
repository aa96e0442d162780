import base64
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.core.wire.messages import HttpRequest
from jevsim.record.providers.bodies import RefusedRequestError, zstd
from jevsim.record.providers.jev.keys import guess_request
from jevsim.record.providers.routing import find_route
from jevsim.record.providers.wire import read_request
from tests.record.clients import body_of

JEV = "/v1/systemone"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


def key(url=JEV, headers=None, body=b"{}", method="POST"):
    lowered = {name.lower(): value for name, value in (headers or {}).items()}
    target = HttpRequest(method, url, "", lowered, body)
    return read_request(target, find_route(target, meant=True)).key()


@pytest.mark.parametrize(
    ("path", "endpoint"),
    [
        ("/ai-gateway/typesafe/v1/systemone", JEV),
        ("/v1beta/openai/chat/completions", "/v1/chat/completions"),
        ("/embeddings/", "/v1/embeddings"),
        ("/v1/messages?beta=true", "/v1/messages"),
        ("/v1/messages/count_tokens", "/v1/messages/count_tokens"),
        ("/api/messages", None),
        ("/api/models", None),
        ("/login?next=/v1/systemone", None),
    ],
)
def test_endpoints(path, endpoint):
    found = find_route(HttpRequest("POST", path, "", {}), meant=True)
    assert (found and found.route.key_path) == endpoint


def test_the_key_keeps_what_can_change_the_answer():
    assert key(f"{JEV}?a=1&b=2") == key(f"https://u:p@x.invalid/gw{JEV}?b=2&api_key=k&a=1")
    assert key(f"{JEV}?a=1") != key(f"{JEV}?a=2") != key()
    assert key(f"{JEV}?page_token=1") != key(f"{JEV}?page_token=2")
    azure = "/openai/deployments/%s/chat/completions"
    assert key(azure % "small") != key(azure % "large")
    apis = [{"X-TypeSafe-SDK": "1"}, {"anthropic-version": "1"}, {"user-agent": "OpenAI/Python"}]
    assert len({key("/v1/models", headers, b"", "GET") for headers in apis}) == 3


@given(VALUES, st.booleans())
def test_spelling_and_compression_play_no_part(state, ascii_only):
    body = body_of(state)
    loose = json.dumps(dict(reversed(body.items())), indent=2, ensure_ascii=ascii_only).encode()
    halves = zstd.compress(loose[:9]) + zstd.compress(loose[9:])
    assert {
        key(body=loose),
        key(headers={"Content-Encoding": "gzip"}, body=gzip.compress(loose)),
        key(headers={"content-encoding": "zstd"}, body=halves),
    } == {key(body=json.dumps(body).encode())}


@given(VALUES, VALUES)
def test_a_guess_is_the_same_request_if_not_always_the_same_bytes(state, questions):
    body = json.dumps(body_of(state, questions), separators=(",", ":")).encode()
    assert key(body=guess_request(body).body) == key(body=body)


def test_the_guess_is_exact_for_compact_json():
    body = json.dumps(body_of({"b": [1], "a": "x"}), separators=(",", ":")).encode()
    assert guess_request(zstd.compress(body)).key() == key(body=body)
    assert guess_request(body[:-1] + b',"assets":{}}') is None


def test_an_image_has_one_key_in_json_and_in_multipart():
    def body(digit, asset):
        reference = f"<image:{digit * 32}>"
        return json.dumps(body_of(f"See {reference}") | {"assets": {reference: asset}}).encode()

    inline = body("a", {"format": "png", "data_base64": base64.b64encode(b"\x89\r\n").decode()})
    part = b'--x\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
    parts = part % (b"request", body("b", {"part": "p"})) + part % (b"p", b"\x89\r\n") + b"--x--"
    multipart = {"content-type": 'multipart/form-data; boundary="x"'}
    assert key(body=inline) == key(headers=multipart, body=parts)


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"content-encoding": "zstd"}, lambda: zstd.compress(bytes(33 << 20)), 413),
        ({"content-encoding": "gzip"}, lambda: gzip.compress(bytes(1 << 20)) * 40, 413),
        ({"content-encoding": "br"}, lambda: b"{}", 415),
        ({"content-encoding": "gzip"}, lambda: gzip.compress(b"{}")[:-3], 400),
        ({"content-encoding": "zstd"}, lambda: b"{}", 400),
        ({}, lambda: b"[" * 65 + b"]" * 65, 400),
        ({}, lambda: b'{"state": NaN}', 400),
        ({}, lambda: b'{"state": "\xff"}', 400),
        ({"content-type": "multipart/form-data; boundary=x"}, lambda: b"--x\r\n", 400),
    ],
)
def test_what_cannot_be_read_has_a_status(headers, body, status):
    with pytest.raises(RefusedRequestError) as caught:
        key(headers=headers, body=body())
    assert caught.value.status == status
