"""Finding the provider and the route of a request."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from jevsim.core.wire.messages import HttpRequest, Request
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.provider import Provider, Route, never
from jevsim.record.providers.tools import TOOLS, is_tool

_ROUTES = [
    (re.compile(f"(?:{route.pattern})/?$"), provider, route)
    for provider in PROVIDERS.values()
    for route in provider.routes
]


class Routed(NamedTuple):
    """`path` is the request's, from where the route begins."""

    provider: Provider
    route: Route
    path: str


@lru_cache(1024)
def routes_of(path: str) -> tuple[Routed, ...]:
    """List the routes that a path matches, those with a `key_path` first."""
    found = [
        Routed(provider, route, match[0].rstrip("/"))
        for pattern, provider, route in _ROUTES
        if (match := pattern.search(path))
    ]
    return tuple(sorted(found, key=lambda one: one.route.key_path is None))


def find_route(target: HttpRequest, *, meant: bool = False) -> Routed | None:
    """None for other traffic. A request that was sent to our server is `meant` for a model."""
    routes = _routes_at(target.url)
    if not routes:
        return None
    own = [found for found in routes if _is_own(found, target)]
    proven = [found for found in routes if found.route.proof and found.route.proof(target)]
    possible = [found for found in routes if meant and _is_plain(found.route)]
    # A route that asks for no sign is likelier than one whose sign is absent.
    possible.sort(key=lambda found: bool(found.route.key_path) or found.route.proof is not never)
    # A provider that hosts another's API comes after it, and is the more exact.
    own.sort(key=lambda found: found.provider.api == found.provider.name)
    groups = (own, proven, possible)
    keyed = (found for group in groups for found in group if found.route.key_path)
    exact = (found for group in groups[:2] for found in group if found.route.proof)
    return next(keyed, None) or next(exact, None) or next(iter(own + possible), None)


def may_be_model_call(head: HttpRequest) -> bool:
    """Whether to read the body, which the rest of a test's traffic is spared."""
    routes = _routes_at(head.url)
    narrow = any(
        found.route.proof not in (None, never) and _is_plain(found.route) for found in routes
    )
    return narrow or find_route(head) is not None


def route_of(request: Request) -> Routed:
    """By its target, if it has one, since the key leaves out who sent it and to where."""
    return (request.target and find_route(request.target, meant=True)) or stored_route(request.path)


@lru_cache(256)
def stored_route(path: str) -> Routed:
    """By a `Request.path`. One that no API has gets the common rules."""
    endpoint, _, query = path.partition("?")
    if is_tool(path):
        return Routed(TOOLS, Route("", resource=True), endpoint)
    named = {value for name, value in parse_qsl(query) if name == "api"} & PROVIDERS.keys()
    for found in routes_of(endpoint):
        if found.provider.api in named if named else found.route.key_path == endpoint:
            return found
    return Routed(Provider(), Route("", resource=True), endpoint)


def client_of(headers: Mapping[str, str]) -> Provider | None:
    """The provider whose own SDK sent a request."""
    return next((provider for provider in PROVIDERS.values() if provider.is_client(headers)), None)


@lru_cache(256)
def _routes_at(url: str) -> tuple[Routed, ...]:
    return routes_of(urlsplit(url).path)


def _is_plain(route: Route) -> bool:
    return route.proof is not None and route.placeholder is None


def _is_own(found: Routed, target: HttpRequest) -> bool:
    provider = found.provider
    if found.route.placeholder is not None:
        return False
    # A route with a `key_path` has the same key at every host, so the host must not choose it.
    at_home = not found.route.key_path and provider.name in _providers_at(target.host)
    return at_home or provider.is_client(target.headers)


@lru_cache(256)
def _providers_at(host: str) -> frozenset[str]:
    return frozenset(one.name for one in PROVIDERS.values() if re.fullmatch(one.hosts, host))
