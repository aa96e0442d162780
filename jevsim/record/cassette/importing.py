"""Importing the recordings of vcrpy and jevkit as exchanges. What they didn't record stays null."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from jevsim.core.documents import fit, parse_json
from jevsim.core.errors import InputError
from jevsim.core.json_records import file_records
from jevsim.core.text import clip
from jevsim.core.wire.answers import TokenUsage
from jevsim.core.wire.hosts import is_recorded
from jevsim.core.wire.messages import HttpRequest, Reply, Request
from jevsim.record.cassette.errors import in_sequence
from jevsim.record.cassette.exchange import Exchange, is_storable, make_exchange
from jevsim.record.cassette.overview import is_cassette
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.rewriting import superseded_lines
from jevsim.record.cassette.vcr_file import Interaction, decoded_content, read_interactions
from jevsim.record.providers.bodies import RefusedRequestError
from jevsim.record.providers.credentials import credentials_in, is_credential
from jevsim.record.providers.jev.keys import SYSTEM_ONE
from jevsim.record.providers.provider import MODELS
from jevsim.record.providers.routing import RouteMatch, client_of, find_route, routes_of
from jevsim.record.providers.tools.web import read_web_request
from jevsim.record.providers.wire import json_request, read_request

# What vcrpy's users put in a credential's place, such as REDACTED. The word may occur in prompts.
_STAND_IN = re.compile(r"\W*[A-Za-z]{1,15}\W*")


@dataclass
class Recordings:
    """The redacted exchanges of one source, and a count of those left out, by the reason."""

    exchanges: list[Exchange] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    # How many requests were stored with their keys sorted, where the order may have counted.
    reordered: int = 0


def read_recordings(
    source: Path, redactor: Redactor, model: str | None = None, hosts: tuple[str, ...] = ()
) -> Recordings:
    """Read a jevkit `.jevl` file or a vcrpy cassette.

    `model` is the one that was asked for, where the source doesn't say. Traffic that is no model
    call is kept only for the `hosts`.
    """
    skipped: Counter[str] = Counter()
    reordered = 0
    if source.suffix.lower() == ".jevl":
        calls = _from_jevkit(source, model, skipped)
    else:
        interactions = list(read_interactions(source, skipped))
        calls = _from_vcr(source, interactions, hosts, skipped)
        reordered = sum(one.is_sorted and b'"properties"' in one.body for one in interactions)
    recordings = as_recordings(calls, redactor)
    return Recordings(recordings.exchanges, skipped + recordings.skipped, reordered)


def refuse_cassette(source: Path) -> None:
    """Raise if a source is one of our own cassettes, which needs no import."""
    if source.is_file() and is_cassette(source):
        raise InputError("this is a jevsim cassette already. Use `jevsim cassette merge`.", source)


def as_recordings(calls: Iterable[tuple[Request, Reply]], redactor: Redactor) -> Recordings:
    """Redact calls into exchanges, leaving out the failures that were asked again."""
    exchanges = in_sequence(
        make_exchange(redactor.request(request), redactor.reply(request, reply))
        for request, reply in calls
    )
    superseded = superseded_lines(enumerate(exchanges))
    recordings = Recordings()
    for index, exchange in enumerate(exchanges):
        if index in superseded:
            recordings.skipped["failed, and then asked again"] += 1
        else:
            recordings.exchanges.append(exchange)
    return recordings


def jev_call(
    request: Any, response: Any, latency_ms: float | None = None, time: str | None = None
) -> tuple[Request, Reply]:
    """Build a successful call to Jev from the decoded bodies of its request and response."""
    headers = {"content-type": "application/json"}
    content = msgspec.json.encode(response)
    reply = Reply(200, headers, content, latency_ms, recorded_at=time)
    return json_request("POST", SYSTEM_ONE, request), reply


class _JevkitRequest(msgspec.Struct):
    state: Any
    questions: dict[str, Any]


class _JevkitMeta(msgspec.Struct):
    requested_model: str | None = None


class _JevkitRecord(msgspec.Struct):
    v: int
    id: str
    model: str
    request: _JevkitRequest
    answers: dict[str, Any]
    ts: str | float | None = None
    usage: TokenUsage | None = None
    meta: _JevkitMeta | None = None


def _from_jevkit(
    path: Path, model: str | None, skipped: Counter[str]
) -> Iterator[tuple[Request, Reply]]:
    """Read a .jevl file, in which the last record with an id replaces the earlier ones.

    The model asked for is the record's own, else `model`, else the one that answered.
    """
    latest: dict[str, _JevkitRecord] = {}
    for line, raw in file_records(path):
        record = fit(parse_json(raw, path, line), _JevkitRecord, raw, path, line)
        if record.v != 1:
            raise InputError("jevsim reads version 1 of .jevl files. Upgrade jevsim.", path, line)
        if record.id in latest:
            skipped["replaced by a later record with the same id"] += 1
        latest[record.id] = record
    for record in latest.values():
        asked = (record.meta and record.meta.requested_model) or model or record.model
        usage = record.usage or TokenUsage()
        yield jev_call(
            {"model": asked} | msgspec.structs.asdict(record.request),
            {"model": record.model, "answers": record.answers, "usage": usage},
            time=time_of(record.ts),
        )


def time_of(stamp: str | float | None) -> str | None:
    """Convert ISO 8601, an HTTP date or Unix seconds to our form. A time with no zone is UTC."""
    if stamp is None:
        return None
    try:
        if isinstance(stamp, float):
            moment = datetime.fromtimestamp(stamp, UTC)
        elif stamp[:4].isdigit():
            moment = datetime.fromisoformat(stamp)
        else:
            moment = parsedate_to_datetime(stamp)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _from_vcr(
    path: Path, interactions: list[Interaction], hosts: tuple[str, ...], skipped: Counter[str]
) -> Iterator[tuple[Request, Reply]]:
    # One interaction's key may turn up in another's body.
    everywhere = _credentials(interactions)
    for number, interaction in enumerate(interactions, 1):
        try:
            pair = _vcr_call(interaction, hosts)
        except ValueError as error:
            problem = f"interaction {number}: {str(error).rstrip('.')}."
            if isinstance(error, RefusedRequestError):
                problem += " Mend it, or use `pytest --jevsim-adopt`, which needs only the reply."
            raise InputError(problem, path) from None
        if isinstance(pair, str):
            skipped[pair] += 1
            continue
        request, reply = pair
        secrets = {s for s in (*request.secrets, *everywhere) if not is_stand_in(s)}
        yield msgspec.structs.replace(request, secrets=tuple(secrets)), reply


def is_stand_in(credential: str) -> bool:
    """Tell whether an old cassette's credential is only the word that took a real one's place."""
    return bool(_STAND_IN.fullmatch(credential))


def _credentials(interactions: list[Interaction]) -> set[str]:
    """Collect the credentials in all the requests' headers.

    Cookies are left out: they change with every reply, and are looked for in their own exchange.
    """
    return {
        secret
        for interaction in interactions
        for name, value in interaction.headers.items()
        if is_credential(name) and name != "cookie"
        for secret in credentials_in(name, value)
    }


def _route_of(sent: HttpRequest) -> RouteMatch | None:
    """Find a recorded request's route.

    Several APIs list their models at one path, and their SDKs' headers tell which is meant. If
    those were not recorded, the host does.
    """
    found = find_route(sent)
    if (
        found
        and found.route.key_path == MODELS
        and not ("user-agent" in sent.headers or client_of(sent.headers))
    ):
        for other in routes_of(urlsplit(sent.url).path):
            if re.fullmatch(other.provider.hosts, sent.host):
                return other
    return found


def _vcr_call(interaction: Interaction, hosts: tuple[str, ...]) -> tuple[Request, Reply] | str:
    """Return an interaction as a request and a reply, or the reason why it is left out."""
    method, url, headers, body, status, reply_headers, *_ = interaction
    sent = HttpRequest(method, url, urlsplit(url).hostname or "", headers, body)
    found = _route_of(sent)
    if found is None and is_recorded(sent.host, hosts):
        request = read_web_request(sent)
    elif found is None:
        return f"neither Jev nor an LLM. To keep it, add --record-host {clip(sent.host)}"
    elif found.route.placeholder is not None:
        return "a request for credentials"
    elif method.upper() == "POST" and not body and not found.route.resource:
        return "the request's body was not recorded"
    else:
        request = read_request(sent, found)
    if not is_storable(request, status):
        return "a redirect to the same request"
    reply = Reply(status, reply_headers, decoded_content(interaction))
    reply.recorded_at = time_of(reply_headers.get("date"))
    return request, reply
