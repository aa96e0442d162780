"""Printing cassettes, and what was done to them, in the terminal."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from rich.text import Text

from jevsim.core.text import clip, plural, printable
from jevsim.evals.report.console import NOT_MEASURED, console, draw, say
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.overview import Overview, answering_model, subject
from jevsim.record.cassette.readable import joined_stream
from jevsim.record.cassette.rewriting import Changes


def show_overviews(overviews: Mapping[Path, Overview]) -> None:
    """Print a summary of each cassette."""
    for path, summary in overviews.items():
        counts = [
            f"{plural(summary.exchanges, 'exchange')} of {plural(len(summary.keys), 'request')}"
        ]
        if summary.failed:
            counts.append(f"{summary.failed:,} failed")
        if summary.simulated:
            counts.append(f"{summary.simulated:,} SIMULATED")
        if summary.newest:
            counts.append(f"newest {clip(summary.newest[:10])}")
        say(str(path), "bold")
        say(f"  {', '.join(counts)}")
        if summary.models:
            models = [f"{clip(name)} ({count:,})" for name, count in summary.models.most_common()]
            say(f"  answered by {clip(', '.join(models), 300)}")


def show_index(exchanges: Iterable[tuple[int, Exchange]]) -> None:
    """Print a line for each exchange, in batches, since a table would hold the whole cassette."""
    width = max(console().width - 50, 20)
    rows = [f"{'Line':>5}  {'Key':<8}  {'Endpoint':<18}  {'Status':<11}  Request"]
    for line, exchange in exchanges:
        status = str(exchange.response.status)
        if exchange.failed:
            status += " failed"
        elif exchange.as_reply().simulated:
            status += " SIM"
        endpoint = clip(exchange.request.path.removeprefix("/v1/"), 18)
        about = clip(subject(exchange), width)
        rows.append(
            f"{line:>5}  {clip(exchange.key[:8]):<8}  {endpoint:<18}  {status:<11}  {about}"
        )
        if len(rows) == 1000:
            _say_lines("\n".join(rows))
            rows.clear()
    if rows:
        _say_lines("\n".join(rows))


def show_exchange(exchange: Exchange) -> None:
    """Print one exchange in full."""
    request = exchange.request
    response = exchange.response
    latency = NOT_MEASURED if exchange.latency_ms is None else f"{exchange.latency_ms:,g} ms"
    facts = {
        "Key": exchange.key,
        "Recorded": exchange.recorded_at or "unknown",
        "Model": answering_model(exchange) or "unknown",
        "Latency": latency,
    }
    _say_lines("\n".join(f"{name:<10}{clip(value)}" for name, value in facts.items()))
    say(f"\n{request.method} {request.path}", "bold")
    _say_lines(_indented(request.body))
    heading = f"HTTP {response.status}"
    if exchange.failed:
        heading += " (failed)"
    if exchange.as_reply().simulated:
        heading += " (SIMULATED)"
    say(f"\n{heading}", "bold")
    if (joined := joined_stream(request.path, exchange.as_reply())) is not None:
        say("The stream, put together:")
        _say_lines(_indented(msgspec.Raw(msgspec.json.encode(joined))))
    elif response.body:
        _say_lines(_indented(response.body))
    else:
        say(response.text or f"{plural(len(response.base64 or b''), 'byte')} of binary content")


def _say_lines(lines: str) -> None:
    draw(Text(printable(lines)), wrap=False)


def _indented(body: msgspec.Raw) -> str:
    return msgspec.json.format(bytes(body)).decode(errors="replace")


def show_changes(path: Path, changes: Changes, *, dry_run: bool = False) -> None:
    """Print in one line what a rewrite did to a cassette, or would do in a dry run."""
    parts = {
        "added": changes.added,
        "already there": changes.duplicates,
        "dropped as unused": changes.unused,
        "dropped as torn": changes.torn,
        "dropped for their model": changes.outdated,
        "dropped as superseded": changes.superseded,
        "scrubbed or rekeyed": changes.rewritten,
    }
    details = ", ".join(f"{count:,} {words}" for words, count in parts.items() if count)
    total = plural(changes.kept + changes.added, "exchange")
    say(f"{path} {'would hold' if dry_run else 'holds'} {total}: {details or 'no change'}.")
