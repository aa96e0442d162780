"""Where the server forwards to, and the variables that point clients at it instead."""

from collections.abc import Mapping
from urllib.parse import parse_qs, quote

import httpx2

from jevsim.errors import InputError
from jevsim.protocol.messages import Request
from jevsim.providers import PROVIDERS
from jevsim.providers.wire import provider_of


def base_urls(url: str) -> dict[str, str]:
    """The variables that send each SDK to the server at `url`."""
    return {api.url_variables[0]: url + api.prefix for api in PROVIDERS.values()}


def choose_upstreams(given: Mapping[str, str | None], environ: Mapping[str, str]) -> dict[str, str]:
    """Each API's base URL: the one given, else the one that its SDK would have called."""
    upstreams = {}
    for name, api in PROVIDERS.items():
        sources = {f"--{name}-upstream": given.get(name) or ""}
        sources |= {variable: environ.get(variable, "") for variable in api.url_variables}
        found = (_checked(url.strip(), source) for source, url in sources.items() if url.strip())
        upstreams[name] = next(found, api.public_url)
    return upstreams


def _checked(text: str, source: str) -> str:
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


def upstream_url(upstreams: Mapping[str, str], request: Request) -> str:
    """Made from the canonical endpoint, so that a client's path can't choose another address."""
    provider, parameters = provider_of(request.path), parse_qs(request.path.partition("?")[2])
    base = upstreams[provider.name]
    if "deployment" in parameters:
        base += "/deployments/" + quote(parameters["deployment"][-1], safe="")
    return base + request.endpoint.removeprefix(provider.prefix)
