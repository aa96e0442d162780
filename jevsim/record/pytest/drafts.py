"""Deciding whether a new recording may replace a cassette, and replacing it."""

from collections.abc import Collection
from pathlib import Path

from jevsim.core.files import move, write_lines
from jevsim.core.locks import locked
from jevsim.core.text import clip
from jevsim.record.cassette.exchange import Exchange, is_transient, refuses_access
from jevsim.record.cassette.lines import read_exchanges, read_leniently, read_stored
from jevsim.record.cassette.references import shortened
from jevsim.record.cassette.rewriting import superseded_lines
from jevsim.record.pytest.usage import draft_of


def find_setback(cassette: Path, asked: Collection[str]) -> str | None:
    """Describe a failure in a cassette's draft that would take the place of a good recording.

    A test may pass on its fallback, so passing shows nothing. A failure that the cassette has too
    is what its test is about. Only the keys that this run `asked` for count.
    """
    failures = [one for one in _failures(draft_of(cassette)) if one.key in asked]
    if not (failures and cassette.exists()):
        return None
    recorded = {exchange.key for _, exchange in read_stored(cassette)}
    earlier = _failures(cassette)
    expected = {(exchange.key, exchange.response.status) for exchange in earlier}
    if any(map(_was_given_up, earlier)):
        # Which call loses a race differs from one recording to the next.
        failures = [one for one in failures if not _was_given_up(one)]
    for failure in failures:
        reply = failure.as_reply()
        may_mend = reply.broken or is_transient(reply.status) or refuses_access(reply.status)
        # A changed request has a new key, but an outage would still cost the old one's answer.
        is_new = (failure.key, failure.response.status) not in expected
        if is_new and (may_mend or failure.key in recorded):
            why = "no whole answer" if reply.ok or reply.broken else f"HTTP {reply.status}"
            endpoint = failure.request.path.partition("?")[0]
            return f"{failure.request.method} {clip(endpoint, 200)} got {why}"
    return None


def forget_refusals(cassette: Path) -> None:
    """Drop a draft's refusals of access that an answer followed, so that resuming asks again.

    They are stored like answers, and would otherwise keep the draft from ever being good.
    """
    draft = draft_of(cassette)
    with locked(draft):
        lines = [exchange for _, exchange in read_exchanges(draft)]
        kept = [one for one in lines if one.failed or not refuses_access(one.response.status)]
        if len(kept) < len(lines):
            write_lines(draft, shortened(kept))


def _was_given_up(exchange: Exchange) -> bool:
    return bool(exchange.timing and exchange.timing.gave_up)


def _failures(path: Path) -> list[Exchange]:
    """Return the errors that a cassette replays, a recorded function's exceptions among them."""
    superseded = superseded_lines(read_stored(path))
    return [
        exchange
        for line, exchange in read_stored(path)
        if line not in superseded and (exchange.failed or exchange.response.status >= 400)
    ]


def replace_with_draft(cassette: Path, *, keeps_old: bool) -> None:
    """Put a draft in its cassette's place.

    With `keeps_old`, what was not recorded again stays, since tests that did not run may need it.
    """
    draft = draft_of(cassette)
    with locked(cassette), locked(draft):
        if not (keeps_old and cassette.exists()):
            move(draft, cassette)
            return
        fresh = [exchange for _, exchange in read_exchanges(draft)]
        fresh_keys = {exchange.key for exchange in fresh}
        # One that has lost a part of its request is kept as it is stored, since it still replays.
        kept = [old for _, old, _ in read_leniently(cassette) if old.key not in fresh_keys]
        write_lines(cassette, shortened([*kept, *fresh]))
        draft.unlink()
