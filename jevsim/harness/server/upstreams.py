"""Where the server forwards to, and the variables that point clients at it instead."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qs, quote

import httpx2

from jevsim.errors import InputError
from jevsim.protocol.messages import SYSTEM_ONE, Request


class Api(NamedTuple):
    # The SDK's own variable first, then those of frameworks that wrap it.
    url_variables: tuple[str, ...]
    key_variable: str
    public_url: str
    # The start of an endpoint that this API's clients expect in the base URL.
    prefix: str = ""


APIS = {
    "typesafe": Api(("TYPESAFE_BASE_URL",), "TYPESAFE_API_KEY", "https://api.typesafe.ai"),
    "openai": Api(
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"), "OPENAI_API_KEY", "https://api.openai.com/v1", "/v1"
    ),
    "anthropic": Api(
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        "ANTHROPIC_API_KEY",
        "https://api.anthropic.com",
    ),
}


def base_urls(url: str) -> dict[str, str]:
    """The variables that send each SDK to the server at `url`."""
    return {api.url_variables[0]: url + api.prefix for api in APIS.values()}


def choose_upstreams(given: Mapping[str, str | None], environ: Mapping[str, str]) -> dict[str, str]:
    """Each API's base URL: the one given, else the one that its SDK would have called."""
    upstreams = {}
    for name, api in APIS.items():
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
    endpoint, _, query = request.path.partition("?")
    parameters = parse_qs(query)
    name = "openai"
    if endpoint.startswith("/v1/messages"):
        name = "anthropic"
    elif endpoint == SYSTEM_ONE:
        name = "typesafe"
    elif endpoint == "/v1/models":
        name = next((api for api in parameters.get("api", ()) if api in APIS), "typesafe")
    base = upstreams[name]
    if "deployment" in parameters:
        base += "/deployments/" + quote(parameters["deployment"][-1], safe="")
    return base + endpoint.removeprefix(APIS[name].prefix)
