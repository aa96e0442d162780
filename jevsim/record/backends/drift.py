"""Asking the services again for what a cassette holds, and leaving the cassette alone."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import Request
from jevsim.record.backends.live import LiveClient, ServiceError
from jevsim.record.cassette.comparing import Change, Numbered, Pair, changed_values
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.readable import is_vector, reply_values
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.volatile import unmasked
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.endings import has_failed
from jevsim.record.providers.provider import Provider
from jevsim.record.providers.routing import decision_api_of, stored_route
from jevsim.record.providers.tools import is_tool
from jevsim.record.providers.transcript import events_of

# Jev's probabilities move by some hundredths from one call to the next.
TOLERANCE = 0.1
_VECTOR_TOLERANCE = 0.01
_TIMEOUT_S = 300
_STAND_IN = re.compile(rb"\[secret\]|redacted:[0-9a-f]{32}|<image:")


@dataclass
class DriftPlan:
    """The recorded answers of each request that can be asked again, and why others can't."""

    answers: dict[str, list[Numbered]] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)

    def destinations(self) -> Counter[str]:
        """Count the requests by host. A cassette holds none, so the environment decides."""
        return Counter(_host(_provider(found[0][1])) for found in self.answers.values())


def plan_drift(path: Path, limit: int | None) -> DriftPlan:
    """Choose the requests of a cassette to ask again, at most `limit` of them."""
    plan = DriftPlan()
    for line, exchange in read_exchanges(path):
        if reason := _obstacle(exchange):
            plan.skipped[reason] += 1
        elif len(plan.answers) == limit and exchange.key not in plan.answers:
            plan.skipped["past --limit"] += 1
        else:
            plan.answers.setdefault(exchange.key, []).append((line, exchange))
    return plan


def ask_again(plan: DriftPlan) -> Iterator[Pair]:
    """Send each request once, and pair its answer with the recorded one that is nearest."""
    clients: dict[str, LiveClient] = {}
    redactor = Redactor((), ())
    for answers in plan.answers.values():
        line, exchange = answers[0]
        provider = _provider(exchange)
        request = unmasked(exchange.as_request())
        if provider.name not in clients:
            clients[provider.name] = _client(provider)
        path = _live_path(exchange)
        assert path
        reply = clients[provider.name].post(path, request.body, _live_headers(request))
        reply = redactor.reply(request, reply)
        if has_failed(request, reply) and reply.status not in (400, 404):
            raise ServiceError(
                f"{provider.title} did not answer the request on line {line} "
                f"({reply.describe_error()}). Try again later."
            )
        today = reply_values(request.path, reply)
        pairs = []
        for answer in answers:
            then = reply_values(request.path, answer[1].as_reply())
            changes = changed_values("reply", then, today)
            pairs.append(Pair(answer, answer, list(filter(_is_large, changes))))
        yield min(pairs, key=lambda pair: len(pair.changes))


def _provider(exchange: Exchange) -> Provider:
    provider = stored_route(exchange.request.path).provider
    # Azure shares OpenAI's keys, and only its version shows who was asked.
    if provider.name == "openai" and "api-version=" in exchange.request.path:
        return PROVIDERS["azure"]
    return provider


def _live_path(exchange: Exchange) -> str | None:
    endpoint, _, query = unmasked(exchange.as_request()).path.partition("?")
    parameters = {name: value for name, value in parse_qsl(query) if name != "api"}
    return _provider(exchange).live_path(endpoint, parameters)


def _live_headers(request: Request) -> dict[str, str]:
    """Return the headers that a request's key stands for, such as one that names the model."""
    api = decision_api_of(request.path)
    parameters = dict(parse_qsl(request.path.partition("?")[2]))
    keyed = api.provider.key_headers if api else ()
    return {name: parameters[name] for name in keyed if name in parameters}


def _client(provider: Provider) -> LiveClient:
    url = provider.live_url()
    is_set = any(map(os.environ.get, (provider.key_variable, provider.url_variables[0])))
    # Given no address, the client says which key is missing, and sends nothing.
    may_send = is_set or is_local(urlsplit(url).hostname or "")
    return LiveClient(
        provider,
        base_url=url if may_send else None,
        timeout_s=_TIMEOUT_S,
        # That a model is gone is an answer here, and the next request may be for another.
        is_expected=lambda reply: reply.status in (400, 404),
    )


def _host(provider: Provider) -> str:
    return urlsplit(provider.live_url()).netloc.rpartition("@")[2]


def _obstacle(exchange: Exchange) -> str | None:
    """Say why an exchange can't be asked again, if it can't."""
    request = exchange.as_request()
    if is_tool(request.path) or request.body.startswith(b'{"model":"python:'):
        return "a tool or a function, which is never run again"
    if not _is_model_call(exchange):
        return "not a plain model call"
    if exchange.failed or exchange.as_reply().simulated:
        return "failed or simulated"
    if _STAND_IN.search(request.body):
        return "a secret, a redacted field or an image was not stored"
    # Ollama's older embeddings share a key with OpenAI's, which have an input.
    is_ambiguous = request.endpoint == "/v1/embeddings" and b'"input"' not in request.body
    if is_ambiguous or _live_path(exchange) is None:
        return "its address or its headers were not stored in full"
    if not _provider(exchange).live_url():
        return f"{_provider(exchange).url_variables[0]} is not set"
    return None


def _is_model_call(exchange: Exchange) -> bool:
    """Whether a request only asks a model, and so makes or changes nothing at the provider."""
    request = exchange.as_request()
    provider, route, _ = stored_route(request.path)
    if request.method != "POST" or not request.endpoint.startswith("/"):
        return False
    if not route.resource:
        return True
    # The streams of hosted models count as resources, since their events may take any shape.
    events = events_of(exchange.as_reply())
    return bool(events and provider.reader_for(request.endpoint, events[0]))


def _is_large(change: Change) -> bool:
    """Whether a change is more than the usual scatter of an embedding or of Jev's figures."""
    old: Any = change.old
    new: Any = change.new
    if is_vector(old) and is_vector(new) and len(old) == len(new):
        return bool(max(abs(a - b) for a, b in zip(old, new, strict=True)) > _VECTOR_TOLERANCE)
    if change.where.startswith("reply answers.") and {type(old), type(new)} <= {int, float}:
        return bool(round(abs(old - new), 9) > TOLERANCE)
    return True
