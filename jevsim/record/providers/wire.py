"""Reading an HTTP request into the one form by which every entry point keys it."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import msgspec

from jevsim.core.wire.messages import HttpRequest, Request
from jevsim.record.providers.bodies import read_body
from jevsim.record.providers.credentials import (
    credentials_among,
    credentials_in,
    is_credential,
    is_credential_header,
    is_credential_in_link,
)
from jevsim.record.providers.routing import RouteMatch, stored_route
from jevsim.record.providers.uploads import describe_upload, is_json

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")


def read_request(sent: HttpRequest, found: RouteMatch) -> Request:
    """Put a model call into the form by which it is keyed. Raises `RefusedRequestError`.

    Whatever else decides the answer follows the endpoint in `Request.path`, as a sorted query.
    """
    headers = sent.headers
    provider, route, tail = found
    parameters, secrets = _read_url(sent.url, not route.json_only)
    for name in filter(is_credential_header, headers):
        secrets += credentials_in(name, headers[name])
    if route.key_path:
        path, _, query = route.key_path.partition("?")
        parameters += tuple(parse_qsl(query))
    else:
        path = provider.endpoint(unquote(tail).replace("?", "%3F"))
        parameters += (("api", provider.api),)
        parameters += tuple(
            (name, headers[name]) for name in provider.key_headers if name in headers
        )
    if route.json_only or is_json(sent):
        value = read_body(headers, sent.body, provider.max_nesting)
    else:
        kind, value = describe_upload(sent)
        parameters += (("body", kind),)
    if parameters:
        path += "?" + urlencode(sorted(parameters, key=lambda parameter: parameter[0]))
    return json_request(sent.method, path, value, secrets + credentials_among(value), sent)


def json_request(
    method: str,
    path: str,
    body: Any,
    secrets: tuple[str, ...] = (),
    sent: HttpRequest | None = None,
) -> Request:
    """Make a request from its path in the key and its decoded body, which may be None."""
    if isinstance(body, dict):
        body = stored_route(path).provider.canonical(body)
    return Request(method.upper(), path, msgspec.json.encode(body), secrets, sent)


@lru_cache(256)
def _read_url(url: str, may_be_link: bool) -> tuple[tuple[tuple[str, str], ...], tuple[str, ...]]:
    """Split a URL's parameters into those that belong in the key, and the credentials."""
    parts = urlsplit(url)
    is_secret = is_credential_in_link if may_be_link else is_credential
    given = parse_qsl(parts.query, keep_blank_values=True)
    parameters = [(name, value) for name, value in given if not is_secret(name)]
    secrets = [value for name, value in given if is_secret(name)]
    if userinfo := parts.password or parts.username:
        secrets.append(unquote(userinfo))
    if deployment := _DEPLOYMENT.search(parts.path):
        # Azure and gateways name the model here, whatever the API or the body says.
        parameters.append(("deployment", deployment[1]))
    return tuple(parameters), tuple(secrets)
