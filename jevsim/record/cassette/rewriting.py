"""Rewriting a cassette: whole or not at all, scrubbed again, with its repeats in order."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import MAX_LINE_BYTES, replacing
from jevsim.core.locks import locked
from jevsim.core.wire.messages import Request
from jevsim.record.cassette import lines
from jevsim.record.cassette.errors import keeping_place
from jevsim.record.cassette.exchange import Exchange, make_exchange
from jevsim.record.cassette.overview import answering_model
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.references import shortened
from jevsim.record.cassette.stale import StaleLines, as_stale
from jevsim.record.cassette.timings import Timings
from jevsim.record.cassette.used_keys import UsedKeys, unused_recordings
from jevsim.record.cassette.volatile import unmasked
from jevsim.record.providers.wire import json_request


@dataclass
class Changes:
    """What a rewrite did, in counts of exchanges.

    `rewritten` counts those of the kept that a scrub or a new key changed.
    """

    kept: int = 0
    rewritten: int = 0
    superseded: int = 0
    unused: int = 0
    # Of the kept, those that no list of used keys uses, but that may be newer than one.
    unlisted: int = 0
    outdated: int = 0
    torn: int = 0
    added: int = 0
    duplicates: int = 0


def keyed_request(exchange: Exchange) -> Request:
    """Return the stored request as it is hashed, even if a tool has reformatted its JSON."""
    request = exchange.as_request()
    if request.key() == exchange.key:
        return request
    try:
        body = msgspec.json.decode(request.body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return request
    canonical = json_request(request.method, request.path, body)
    return msgspec.structs.replace(request, path=canonical.path, body=canonical.body)


def scrubbed(exchange: Exchange, redactor: Redactor) -> Exchange:
    """Return the line that recording the same exchange would write now."""
    request = keyed_request(exchange)
    reply = redactor.reply(unmasked(request), exchange.as_reply())
    remade = make_exchange(redactor.request(request), reply, exchange.after)
    remade = keeping_place(exchange, remade)
    return as_stale(remade) if exchange.stale else remade


def _relinked(old: Exchange, new: Exchange, renamed: dict[str, str]) -> Exchange:
    """Point a rewritten tool's line at the new key of the model call that it follows.

    `renamed` gathers the keys that have changed so far.
    """
    if old.key != new.key:
        renamed[old.key] = new.key
    new.follows = old.follows and renamed.get(old.follows, old.follows)
    return new


def superseded_lines(exchanges: Iterable[tuple[int, Exchange]]) -> set[int]:
    """Find the failures and the stale lines that can't replay, as other lines replaced them."""
    answers: Counter[str] = Counter()
    stale = StaleLines()
    stale_answers: dict[int, str] = {}
    failures: dict[str, list[tuple[int, int]]] = {}
    timings = Timings()
    timed_failures = set()
    for line, exchange in exchanges:
        timings.add(line, exchange)
        stale.add(line, exchange)
        if exchange.failed and exchange.timing:
            timed_failures.add(line)
        elif exchange.failed:
            failures.setdefault(exchange.key, []).append((line, exchange.after))
        else:
            answers[exchange.key] += 1
            if exchange.stale:
                stale_answers[line] = exchange.key
    answers.subtract(key for line, key in stale_answers.items() if line in stale.replaced)
    # One with a timing is replaced only by a retry of the same caller.
    retried = timed_failures.difference(*timings.setbacks.values())
    replaced = retried | stale.replaced
    return replaced | {
        line
        for key, found in failures.items()
        for line, after in found
        if answers[key] > after or line != found[-1][0]
    }


def prune(
    path: Path,
    redactor: Redactor,
    listed: UsedKeys | None = None,
    *,
    answered_by: Collection[str] = (),
    dry_run: bool = False,
) -> Changes:
    """Drop torn lines, superseded failures and the answers of some models, and scrub the rest.

    What the `listed` runs left unused is dropped too, but nothing that was recorded after them.
    """
    changes = Changes()

    def survivors() -> Iterator[Exchange]:
        torn: set[int] = set()
        renamed: dict[str, str] = {}
        superseded = superseded_lines(lines.read_stored(path, torn))
        changes.torn = len(torn)
        unused: set[str] = set()
        if listed:
            _check_not_rekeyed(path, listed.used)
            for key, times in unused_recordings(path, listed.used).items():
                if listed.is_known_unused(key, times):
                    unused.add(key)
                else:
                    changes.unlisted += len(times)
        for line, exchange, error in lines.read_leniently(path, torn):
            if exchange.key in unused:
                changes.unused += 1
            elif error:
                raise error
            elif answered_by and answering_model(exchange) in answered_by:
                changes.outdated += 1
            elif line in superseded:
                changes.superseded += 1
            else:
                yield _relinked(exchange, _keep(exchange, redactor, changes), renamed)

    _finish(path, survivors(), dry_run)
    return changes


def remove_if_empty(path: Path) -> bool:
    """Delete a cassette that holds nothing, and return whether it was deleted."""
    with locked(path):
        is_empty = path.stat().st_size == 0
        if is_empty:
            path.unlink()
    return is_empty


def _check_not_rekeyed(path: Path, used: Collection[str]) -> None:
    """Refuse a list of used keys from before a rekey, by which all that was rekeyed is unused."""
    lacking = set(used)
    drops_masked = False
    for _, exchange in lines.read_stored(path, set()):
        lacking.discard(exchange.key)
        if exchange.volatile and exchange.key not in used:
            drops_masked = True
    if lacking and drops_masked:
        raise InputError(
            "the list of used keys has some that this cassette lacks, as after a rekey. Write "
            "that list again.",
            path,
        )


def rekey(path: Path, redactor: Redactor, *, dry_run: bool = False) -> Changes:
    """Give each exchange the key that the redactor's volatile setting would have given it."""
    changes = Changes()

    def rekeyed() -> Iterator[Exchange]:
        superseded = superseded_lines(lines.read_stored(path))
        answers: Counter[str] = Counter()
        renamed: dict[str, str] = {}
        for line, exchange in lines.read_exchanges(path):
            if line in superseded:
                changes.superseded += 1
                continue
            plain = unmasked(keyed_request(exchange))
            request = redactor.request(plain)
            reply = redactor.reply(plain, exchange.as_reply())
            remade = keeping_place(exchange, make_exchange(request, reply, answers[request.key()]))
            if exchange.stale:
                remade = as_stale(remade)
            new = _relinked(exchange, remade, renamed)
            if not new.failed:
                answers[new.key] += 1
            changes.kept += 1
            if new != exchange:
                changes.rewritten += 1
            yield new

    _finish(path, rekeyed(), dry_run)
    return changes


def _finish(path: Path, exchanges: Iterator[Exchange], dry_run: bool) -> None:
    """Write the exchanges to the cassette or, in a dry run, only go through them for the counts."""
    # Reading a file that isn't there says so.
    if dry_run or not path.is_file():
        for _ in exchanges:
            pass
    else:
        _rewrite(path, exchanges)


def add(path: Path, sources: Iterable[Iterable[Exchange]], redactor: Redactor) -> Changes:
    """Append what each source has and the cassette lacks, so that a second time adds nothing.

    Equal exchanges within one source are repeats, and all of them are kept.
    """
    changes = Changes()
    held: Counter[bytes] = Counter()
    renamed: dict[str, str] = {}

    def combined() -> Iterator[Exchange]:
        for _, stored in lines.read_exchanges(path) if path.exists() else ():
            exchange = _relinked(stored, _keep(stored, redactor, changes), renamed)
            held[_identity(exchange)] += 1
            yield exchange
        for source in sources:
            seen: Counter[bytes] = Counter()
            for given in source:
                exchange = _relinked(given, scrubbed(given, redactor), renamed)
                identity = _identity(exchange)
                seen[identity] += 1
                if seen[identity] <= held[identity]:
                    changes.duplicates += 1
                    continue
                held[identity] += 1
                changes.added += 1
                yield exchange

    _rewrite(path, combined())
    return changes


def _keep(exchange: Exchange, redactor: Redactor, changes: Changes) -> Exchange:
    """Scrub an exchange that stays in its cassette, and count it."""
    clean = scrubbed(exchange, redactor)
    changes.kept += 1
    if clean != exchange:
        changes.rewritten += 1
    return clean


def _identity(exchange: Exchange) -> bytes:
    return sha256(msgspec.json.encode(exchange)).digest()


def _rewrite(path: Path, exchanges: Iterator[Exchange]) -> None:
    """Replace a cassette by these exchanges, whole or not at all.

    The iterator starts to read only under the lock, so no recording slips in between.
    """
    if path.exists() and not path.is_file():
        raise InputError("this is not a file. Name a cassette.", path)
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError("the cassette is read-only. Make it writable.", path)
    with locked(path), replacing(path) as stream:
        for exchange in shortened(exchanges):
            line = msgspec.json.encode(exchange) + b"\n"
            if len(line) > MAX_LINE_BYTES:
                raise InputError("an exchange is over the limit of 64 MiB. Leave it out.", path)
            stream.write(line)
