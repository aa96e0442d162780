"""Reading an HTTP request into the one form that every door keys it by."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import msgspec

from jevsim.cassette.redaction import credentials_among, credentials_in, is_credential
from jevsim.harness.bodies import RefusedRequestError, read_body
from jevsim.protocol.limits import MAX_NESTING
from jevsim.protocol.messages import SYSTEM_ONE, Request, json_request

__all__ = ["RefusedRequestError", "endpoint_of", "is_model_call", "read_request"]

MODELS = "/v1/models"
_CHAT = "/v1/chat/completions"
# Gateways put anything before these, and some of OpenAI's imitators leave out the /v1.
_ENDPOINT = re.compile(
    r"/(?:v1/(systemone|messages|messages/count_tokens|models|completions|moderations)"
    r"|(chat/completions|responses|embeddings))/?$"
)
_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
# A tool's schema may nest deeper than Jev allows a state to.
_MAX_LLM_NESTING = 200


@lru_cache(256)
def endpoint_of(path: str) -> str | None:
    """The canonical path, if a Jev or LLM API has this one. A query is ignored."""
    found = _ENDPOINT.search(path.partition("?")[0])
    return f"/v1/{found[1] or found[2]}" if found else None


def is_model_call(endpoint: str, headers: Mapping[str, str], body: bytes, *, local: bool) -> bool:
    """Whether a request to an endpoint is meant for a model. Header names are in lower case.

    A test's own application may well have a `/v1/messages` or a `/v1/models`.
    """
    if endpoint in (SYSTEM_ONE, _CHAT) or _api_of(headers):
        return True
    if endpoint == MODELS:
        return not local and not body
    return b'"model"' in body or "content-encoding" in headers


def read_request(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Request:
    """`url` may be whole or start at the path. Raises `RefusedRequestError`.

    What else decides the answer follows the endpoint in `Request.path`, as a sorted query.
    """
    headers = {name.lower(): value for name, value in headers.items()}
    endpoint, parameters, secrets = _read_url(url)
    for name in filter(is_credential, headers):
        secrets += credentials_in(name, headers[name])
    if endpoint == MODELS and (api := _api_of(headers)) not in (None, "typesafe"):
        # The three APIs share this path, and each has its own list in its own shape.
        parameters += (("api", api),)
    nesting = MAX_NESTING if endpoint == SYSTEM_ONE else _MAX_LLM_NESTING
    value = read_body(headers, body, nesting)
    request = json_request(method, endpoint, value, secrets + credentials_among(value))
    if not parameters:
        return request
    query = urlencode(sorted(parameters, key=lambda parameter: parameter[0]))
    return msgspec.structs.replace(request, path=f"{endpoint}?{query}")


@lru_cache(256)
def _read_url(url: str) -> tuple[str, tuple[tuple[str, str], ...], tuple[str, ...]]:
    """The endpoint, the parameters that belong in the key, and the credentials."""
    parts = urlsplit(url)
    endpoint = endpoint_of(parts.path)
    if endpoint is None:
        raise RefusedRequestError(404, "the path is no Jev or LLM endpoint that jevsim knows.")
    given = parse_qsl(parts.query, keep_blank_values=True)
    parameters = [(name, value) for name, value in given if not is_credential(name)]
    secrets = [value for name, value in given if is_credential(name)]
    if userinfo := parts.password or parts.username:
        secrets.append(unquote(userinfo))
    if deployment := _DEPLOYMENT.search(parts.path):
        # Azure names the model here, whatever the body says.
        parameters.append(("deployment", deployment[1]))
    return endpoint, tuple(parameters), tuple(secrets)


def _api_of(headers: Mapping[str, str]) -> str | None:
    if "x-typesafe-sdk" in headers:
        return "typesafe"
    if "anthropic-version" in headers:
        return "anthropic"
    return "openai" if "openai" in headers.get("user-agent", "").lower() else None
