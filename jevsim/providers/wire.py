"""Finding a request's provider, and reading it into the one form that every door keys it by."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import msgspec

from jevsim.protocol.messages import Request, Target
from jevsim.providers import PROVIDERS
from jevsim.providers.bodies import RefusedRequestError, read_body
from jevsim.providers.credentials import credentials_among, credentials_in, is_credential
from jevsim.providers.provider import Provider, Route

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
_COMMON = Provider()


class Routed(NamedTuple):
    provider: Provider
    route: Route


@lru_cache(256)
def routes_of(path: str) -> tuple[Routed, ...]:
    """The routes that a path could be. Several APIs may share one. A query is ignored."""
    path = path.partition("?")[0]
    return tuple(
        Routed(provider, route)
        for provider in PROVIDERS.values()
        for route in provider.routes
        if re.search(f"{route.pattern}/?$", path)
    )


@lru_cache(256)
def routed(path: str) -> Routed | None:
    """The route of a `Request.path`."""
    routes, query = routes_of(path), parse_qsl(path.partition("?")[2])
    named = (found for found in routes if ("api", found.provider.name) in query)
    return next(named, routes[0] if routes else None)


def provider_of(path: str) -> Provider:
    """The provider of a `Request.path`. One that no API has gets the common rules."""
    return found.provider if (found := routed(path)) else _COMMON


def client_of(headers: Mapping[str, str]) -> Provider | None:
    """The provider whose own SDK sent a request."""
    return next((provider for provider in PROVIDERS.values() if provider.is_client(headers)), None)


def is_model_call(target: Target) -> bool:
    routes = _read_url(target.url)[0]
    return bool(routes) and bool(client_of(target.headers) or routes[0].route.proof(target))


def read_request(target: Target) -> Request:
    """Raises `RefusedRequestError`.

    What else decides the answer follows the endpoint in `Request.path`, as a sorted query.
    """
    headers = target.headers
    routes, parameters, secrets = _read_url(target.url)
    if not routes:
        raise RefusedRequestError(404, "the path is no Jev or LLM endpoint that jevsim knows.")
    provider, route = routes[0]
    if len(routes) > 1 and (client := client_of(headers)) not in (None, provider):
        provider, route = next((found for found in routes if found.provider is client), routes[0])
        parameters += (("api", provider.name),)
    for name in filter(is_credential, headers):
        secrets += credentials_in(name, headers[name])
    value = read_body(headers, target.body, provider.max_nesting)
    path = route.endpoint
    if parameters:
        path += "?" + urlencode(sorted(parameters, key=lambda parameter: parameter[0]))
    return json_request(target.method, path, value, secrets + credentials_among(value), target)


def json_request(
    method: str, path: str, body: Any, secrets: tuple[str, ...] = (), target: Target | None = None
) -> Request:
    """A request from its path in the key and its decoded body, which may be None."""
    if isinstance(body, dict):
        body = provider_of(path).canonical(body)
    return Request(method.upper(), path, msgspec.json.encode(body), secrets, target)


@lru_cache(256)
def _read_url(url: str) -> tuple[tuple[Routed, ...], tuple[tuple[str, str], ...], tuple[str, ...]]:
    """The routes, the parameters that belong in the key, and the credentials."""
    parts = urlsplit(url)
    given = parse_qsl(parts.query, keep_blank_values=True)
    parameters = [(name, value) for name, value in given if not is_credential(name)]
    secrets = [value for name, value in given if is_credential(name)]
    if userinfo := parts.password or parts.username:
        secrets.append(unquote(userinfo))
    if deployment := _DEPLOYMENT.search(parts.path):
        # Azure and gateways name the model here, whatever the API or the body says.
        parameters.append(("deployment", deployment[1]))
    return routes_of(parts.path), tuple(parameters), tuple(secrets)
