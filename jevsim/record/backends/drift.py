"""Asking the services again for what a cassette holds, and leaving the cassette alone."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from jevsim.record.backends.live import LiveClient, ServiceError
from jevsim.record.cassette.comparing import Change, Numbered, Pair, changed_values
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.readable import is_vector, reply_values
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.volatile import unmasked
from jevsim.record.providers.endings import has_failed
from jevsim.record.providers.provider import Provider
from jevsim.record.providers.routing import stored_route
from jevsim.record.providers.tools import is_tool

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
        """A cassette holds no host, so the environment decides where its requests go."""
        return Counter(_host(_provider(found[0][1])) for found in self.answers.values())


def plan_drift(path: Path, limit: int | None) -> DriftPlan:
    plan = DriftPlan()
    for line, exchange in read_exchanges(path):
        is_full = len(plan.answers) == limit and exchange.key not in plan.answers
        if reason := _obstacle(exchange) or ("past --limit" if is_full else None):
            plan.skipped[reason] += 1
        else:
            plan.answers.setdefault(exchange.key, []).append((line, exchange))
    return plan


def ask_again(plan: DriftPlan) -> Iterator[Pair]:
    """Each request once, against the recorded answer that is nearest to today's."""
    clients: dict[str, LiveClient] = {}
    redactor = Redactor((), ())
    for answers in plan.answers.values():
        line, exchange = answers[0]
        provider, request = _provider(exchange), unmasked(exchange.as_request())
        if provider.name not in clients:
            clients[provider.name] = LiveClient(provider, timeout_s=_TIMEOUT_S)
        reply = clients[provider.name].post(request.path, request.body)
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
    return stored_route(exchange.request.path).provider


def _host(provider: Provider) -> str:
    url = os.environ.get(provider.url_variables[0], "").strip() or provider.public_url
    return urlsplit(url).netloc.rpartition("@")[2]


def _obstacle(exchange: Exchange) -> str | None:
    request = exchange.as_request()
    if is_tool(request.path) or request.body.startswith(b'{"model":"python:'):
        return "a tool or a function, which is never run again"
    if request.method != "POST" or stored_route(request.path).route.key_path != request.path:
        return "not a plain model call in Jev's, OpenAI's or Anthropic's API"
    if exchange.failed or exchange.as_reply().simulated:
        return "failed or simulated"
    if _STAND_IN.search(request.body):
        return "a secret, a redacted field or an image was not stored"
    return None


def _is_large(change: Change) -> bool:
    old: Any = change.old
    new: Any = change.new
    if is_vector(old) and is_vector(new) and len(old) == len(new):
        return bool(max(abs(a - b) for a, b in zip(old, new, strict=True)) > _VECTOR_TOLERANCE)
    if change.where.startswith("reply answers.") and {type(old), type(new)} <= {int, float}:
        return bool(round(abs(old - new), 9) > TOLERANCE)
    return True
