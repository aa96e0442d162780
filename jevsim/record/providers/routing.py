"""Finding the provider and the route of a request."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from jevsim.core.wire.messages import HttpRequest, Request
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.decisions import DECISION_APIS
from jevsim.record.providers.decisions.api import DecisionApi
from jevsim.record.providers.provider import Provider, Route, never
from jevsim.record.providers.tools import TOOLS, is_tool

_GROUP = re.compile(r"\([^()]*\)")
_PLAIN_END = re.compile(r"(?<!\\)[\w/:-]*$")


def _plain_end(pattern: str) -> str:
    """Return the plain text in which every match of a pattern ends, which may be none."""
    outermost = pattern
    while _GROUP.search(outermost):
        outermost = _GROUP.sub("", outermost)
    end = _PLAIN_END.search(pattern)
    return end[0] if end and "|" not in outermost else ""


# Compiling every pattern would slow each command's start, so one waits for a path with its text.
_ROUTES = [
    (_plain_end(route.pattern), provider, route)
    for provider in PROVIDERS.values()
    for route in provider.routes
]


class RouteMatch(NamedTuple):
    """A route that a request matches. `path` is the request's, from where the route begins."""

    provider: Provider
    route: Route
    path: str


@lru_cache(1024)
def routes_of(path: str) -> tuple[RouteMatch, ...]:
    """List the routes that a path matches, those with a `key_path` first."""
    found = [
        RouteMatch(provider, route, match[0].rstrip("/"))
        for text, provider, route in _ROUTES
        if text in path and (match := re.search(f"(?:{route.pattern})/?$", path))
    ]
    return tuple(sorted(found, key=lambda one: one.route.key_path is None))


def find_route(sent: HttpRequest, *, meant: bool = False) -> RouteMatch | None:
    """Find the route of a model call, or return None for other traffic.

    A request that was sent to our server is `meant` for a model, and needs less proof.
    """
    routes = _routes_at(sent.url)
    if not routes:
        return None
    own = [found for found in routes if _is_own(found, sent)]
    proven = [found for found in routes if found.route.proof and found.route.proof(sent)]
    possible = [found for found in routes if meant and _is_plain(found.route)]
    # A route that asks for no sign is likelier than one whose sign is absent.
    possible.sort(key=lambda found: bool(found.route.key_path) or found.route.proof is not never)
    # A provider that hosts another's API comes after it, and is the more exact.
    own.sort(key=lambda found: found.provider.api == found.provider.name)
    for found in own + proven + possible:
        if found.route.key_path:
            return found
    for found in own + proven:
        if found.route.proof:
            return found
    return next(iter(own + possible), None)


def may_be_model_call(head: HttpRequest) -> bool:
    """Whether a request's head allows that it is a model call, whose body has to be read."""
    routes = _routes_at(head.url)
    narrow = any(
        found.route.proof not in (None, never) and _is_plain(found.route) for found in routes
    )
    return narrow or find_route(head) is not None


def is_listed(sent: HttpRequest, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches a request's path, or its host and path. `*` stands for any text."""
    for pattern in patterns:
        host, slash, path = pattern.partition("/")
        is_at_host = fnmatchcase(sent.host.lower(), host.lower() or "*")
        if is_at_host and fnmatchcase(urlsplit(sent.url).path, slash + path):
            return True
    return False


def route_of(request: Request) -> RouteMatch:
    """Find a request's route, from the HTTP request if there is one, since a key omits the host."""
    return (request.target and find_route(request.target, meant=True)) or stored_route(request.path)


@lru_cache(256)
def stored_route(path: str) -> RouteMatch:
    """Find the route of a `Request.path`. One that no API has gets the common rules."""
    endpoint, _, query = path.partition("?")
    if is_tool(path):
        return RouteMatch(TOOLS, Route("", resource=True), endpoint)
    named = {value for name, value in parse_qsl(query) if name == "api"} & PROVIDERS.keys()
    for found in routes_of(endpoint):
        if found.provider.api in named or (not named and found.route.key_path == endpoint):
            return found
    return RouteMatch(Provider(), Route("", resource=True), endpoint)


@lru_cache(256)
def decision_api_of(path: str) -> DecisionApi | None:
    """Find the decision API of a `Request.path`. Jev's own needs no translation, and has none."""
    route = stored_route(path).route
    return next((api for api in DECISION_APIS if api.route is route), None)


def is_providers_host(host: str) -> bool:
    """Whether a host serves nothing but a model's API."""
    return bool(_providers_at(host.lower()))


def client_of(headers: Mapping[str, str]) -> Provider | None:
    """Find the provider whose own SDK sent these headers."""
    return next((provider for provider in PROVIDERS.values() if provider.is_client(headers)), None)


@lru_cache(256)
def _routes_at(url: str) -> tuple[RouteMatch, ...]:
    return routes_of(urlsplit(url).path)


def _is_plain(route: Route) -> bool:
    """Whether a route is narrow enough to be taken for a model call by its path."""
    return route.proof is not None and route.placeholder is None


def _is_own(found: RouteMatch, sent: HttpRequest) -> bool:
    """Whether a request comes from the provider's own client, or goes to its host."""
    provider = found.provider
    if found.route.placeholder is not None:
        return False
    # A route with a `key_path` has the same key at every host, so the host must not choose it.
    at_home = not found.route.key_path and provider.name in _providers_at(sent.host)
    return at_home or provider.is_client(sent.headers)


@lru_cache(256)
def _providers_at(host: str) -> frozenset[str]:
    return frozenset(one.name for one in PROVIDERS.values() if re.fullmatch(one.hosts, host))
