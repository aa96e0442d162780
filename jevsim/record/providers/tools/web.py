"""Keying a request to a host in `record_hosts`, and fitting the stored reply to it."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote_plus, unquote, urlencode, urlsplit

import msgspec
from msgspec.structs import replace

from jevsim.core.secrets import SCRUBBED
from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import HttpRequest, Reply, Request
from jevsim.record.providers.bodies import RefusedRequestError, read_body
from jevsim.record.providers.credentials import credentials_in, is_credential_header
from jevsim.record.providers.tools import PERISHABLE_HEADER, Tools, rpc
from jevsim.record.providers.tools.marks import HEADER
from jevsim.record.providers.tools.secrets import (
    is_paging,
    secrets_in_text,
    unsigned,
    without_secret_in_path,
    without_secrets,
)
from jevsim.record.providers.uploads import describe_upload, is_json
from jevsim.record.providers.wire import json_request

# The headers that have always been in a key, where they stand under their bare names.
_KEY_HEADER = re.compile(
    r"range|accept-language|prefer|if-(none-)?match|last-event-id|soapaction|x-amz-target"
    r"|notion-version|(accept|content)-profile|.*(api-version|tenant(-?id)?|namespace)"
)
# The headers that choose no answer. They tell of the connection, the client or this one attempt.
_NOISE = re.compile(
    r"host|connection|keep-alive|te|expect|priority|dnt|date|pragma|cache-control|origin|referer"
    r"|accept(-encoding|-charset)?|content-(length|type|encoding|md5|digest)|transfer-encoding"
    r"|upgrade-insecure-requests|x-requested-with|traceparent|tracestate|baggage|b3|newrelic"
    r"|(sec|proxy|mcp|amz-sdk|x-(stainless|fern|b3|datadog|amz-checksum|amz-sdk|sdk))-.*"
    r"|x-(amz|ms|goog)-(date|content-sha256|trailer|decoded-content-length|api-client)"
    r"|.*(user-?agent|(request|correlation|trace|span|invocation)-?id|trace(-context)?|timestamp"
    r"|nonce|idempoten.*|retry-count|(client|sdk)-(version|name|info|meta|source))"
)
# What a client accepts when it wants whatever an API usually gives.
_USUAL_ACCEPT = re.compile(r"\*/\*|json|event-stream")
_DEFAULT_PORTS = {"http": 80, "https": 443}


# MCP lets a server say so, and its client then goes on without.
NO_NOTICES = Reply(405, {"allow": "POST, DELETE"}, b"")


def read_web_request(sent: HttpRequest) -> Request:
    """Put a tool's request into the form by which it is keyed. Raises `RefusedRequestError`.

    Its path is the whole address. What isn't from the query follows that, marked with @.
    """
    if rpc.is_older_transport(sent):
        raise RefusedRequestError(
            400,
            "MCP's older SSE transport can't be recorded. Connect by streamable HTTP, or put "
            "@jevsim.recorded on a function that connects and calls the tool.",
        )
    url = urlsplit(sent.url)
    headers = sent.headers
    method = sent.method.upper()
    secrets = [unquote(url.password or url.username or "")]
    marks = {}
    for name, value in headers.items():
        if is_credential_header(name) and not is_paging(name):
            secrets += credentials_in(name, value)
        elif _KEY_HEADER.fullmatch(name):
            marks[name] = value
        elif not _NOISE.fullmatch(name):
            marks[HEADER + name] = value
    given = parse_qsl(url.query, keep_blank_values=True, errors="surrogateescape")
    parameters = sorted(unsigned(given, secrets), key=lambda parameter: parameter[0])
    accept = headers.get("accept", "*/*")
    if method == "GET" and accept != "*/*":
        marks["accept"] = accept
    elif not _USUAL_ACCEPT.search(accept):
        marks[HEADER + "accept"] = accept
    kind, body = _read_body(sent)
    body = rpc.without_ids(without_secrets(body, secrets))
    if kind:
        marks["body"] = kind
    secrets += secrets_in_text(msgspec.json.encode([parameters, body]).decode(), certain=True)
    query = [urlencode(parameters, errors="surrogateescape")] if parameters else []
    query += [f"@{name}={quote_plus(value)}" for name, value in sorted(marks.items())]
    path = without_secret_in_path(_origin(sent) + (url.path or "/"), secrets)
    if query:
        path += "?" + "&".join(query)
    # A replay sends the mark where the recording sent a token.
    path = path.replace(quote_plus(SCRUBBED), SCRUBBED)
    return json_request(method, path, body, tuple(filter(None, secrets)), sent)


def answering(sent: HttpRequest, stored: Reply) -> Reply:
    """Update a stored reply with what differs today: a call's id, and a local server's port."""
    headers = dict(stored.headers)
    content = rpc.with_ids_of(sent, stored)
    headers.pop(PERISHABLE_HEADER, None)
    with suppress(ValueError):
        to = urlsplit(headers.get("location", ""))
        if to.hostname == sent.host and is_local(sent.host):
            here = urlsplit(sent.url).netloc.rpartition("@")[2]
            headers["location"] = to._replace(netloc=here).geturl()
    if sent.method.upper() != "HEAD" and not stored.broken:
        headers["content-length"] = str(len(content))
    return replace(stored, headers=headers, content=content)


def _origin(sent: HttpRequest) -> str:
    """Return a request's scheme, host and port as they go into the key."""
    url = urlsplit(sent.url)
    host = sent.host.lower().rstrip(".")
    # Test servers pick their ports. `LocalServices` tells them apart.
    is_plain = is_local(host) or url.port in (None, _DEFAULT_PORTS.get(url.scheme))
    host = f"[{host}]" if ":" in host else host
    return f"{url.scheme}://{host}" + ("" if is_plain else f":{url.port}")


def _read_body(sent: HttpRequest) -> tuple[str | None, Any]:
    if is_json(sent):
        with suppress(RefusedRequestError):
            return None, read_body(sent.headers, sent.body, Tools.max_nesting)
    return describe_upload(sent)
