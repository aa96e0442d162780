"""Choosing the address that the server forwards each request to."""

from collections.abc import Mapping
from urllib.parse import parse_qs, quote

import httpx2

from jevsim.core.errors import InputError
from jevsim.core.wire.messages import Request
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.bodies import RefusedRequestError
from jevsim.record.providers.routing import RouteMatch


def choose_upstreams(given: Mapping[str, str | None], environ: Mapping[str, str]) -> dict[str, str]:
    """Return each API's base URL: the one given, else the one that its SDK would have called.

    A provider that hosts another's API goes where that one was sent, unless it was sent itself.
    """
    upstreams: dict[str, str] = {}
    for name, provider in PROVIDERS.items():
        sources = {f"--{one}-upstream": given.get(one) or "" for one in (name, provider.api)}
        if given.get(name):
            sources[f"--{name}-upstream"] = provider.base_url(given[name] or "")
        configured = ((v, environ.get(v, "").strip()) for v in provider.url_variables)
        sources |= {variable: provider.base_url(url) for variable, url in configured if url}
        found = (_checked(url.strip(), source) for source, url in sources.items() if url.strip())
        upstreams[name] = next(found, provider.public_url) or upstreams[provider.api]
    return upstreams


def _checked(text: str, source: str) -> str:
    """Return a base URL without its last slash, or refuse it in the name of its `source`."""
    # No message repeats the URL, which may hold a key.
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise InputError(f"{source} is not a valid http:// or https:// address. Correct it.")
    if url.userinfo or url.query or url.fragment:
        raise InputError(
            f"{source} has a user, a query or a fragment. The server adds nothing to a request, "
            "so give the plain address and let the client send its own key."
        )
    return text.rstrip("/")


def upstream_url(upstreams: Mapping[str, str], request: Request, found: RouteMatch) -> str:
    """Return the URL to forward a request to.

    It is made from the route's part of the path, so that a client can't choose another address.
    """
    provider, route, path = found
    if route.key_path and provider.prefix:
        path = request.endpoint
    if ".." in request.endpoint.split("/"):
        raise RefusedRequestError(400, "the path has a step upwards, `..`, in it.")
    base = upstreams[provider.name]
    parameters = parse_qs(request.path.partition("?")[2])
    if "deployment" in parameters:
        base += "/deployments/" + quote(parameters["deployment"][-1], safe="")
    return provider.upstream(base, path)
