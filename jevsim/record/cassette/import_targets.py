"""Choosing the cassette that each imported file goes to, so that every test keeps its replies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.rewriting import superseded_lines


def target_in(folder: Path, source: Path, root: Path) -> Path:
    """Name a source's own cassette in a folder, by the source's path under `root`."""
    relative = source.relative_to(root)
    if relative.suffix.lower() == ".gz":
        relative = relative.with_suffix("")
    return folder / relative.with_suffix(".jsonl")


def reconciled(target: Path, sources: Mapping[Path, list[Exchange]]) -> list[list[Exchange]]:
    """Return the exchanges of vcrpy cassettes that are to share a cassette, or refuse to mix them.

    Each test replays a shared cassette from its start, so all must have had the same replies to a
    request. Where they did, the first line stands for the others, which makes them duplicates.
    """
    known: dict[str, list[tuple[Path, Exchange]]] = {}
    if target.is_file():
        stored = list(read_exchanges(target))
        superseded = superseded_lines(stored)
        # Any answer may take the place of a stale line or of a failure.
        answers = (
            one for line, one in stored if not (line in superseded or one.stale or one.failed)
        )
        for key, exchanges in _by_key(answers).items():
            known[key] = [(target, exchange) for exchange in exchanges]
    agreed = []
    for source, given in sources.items():
        same: dict[int, Exchange] = {}
        for key, exchanges in _by_key(given).items():
            earlier = known.setdefault(key, [])
            for (other, first), exchange in zip(earlier, exchanges, strict=False):
                if _gist(first) != _gist(exchange):
                    raise _conflict(source, other, exchange)
                same[id(exchange)] = first
            earlier += [(source, exchange) for exchange in exchanges[len(earlier) :]]
        agreed.append([same.get(id(exchange), exchange) for exchange in given])
    return agreed


def _by_key(exchanges: Iterable[Exchange]) -> dict[str, list[Exchange]]:
    grouped = defaultdict(list)
    for exchange in exchanges:
        grouped[exchange.key].append(exchange)
    return grouped


def _gist(exchange: Exchange) -> tuple[int, bytes]:
    reply = exchange.as_reply()
    return reply.status, reply.content


def _conflict(source: Path, other: Path, exchange: Exchange) -> InputError:
    request = exchange.as_request()
    return InputError(
        f"{other} has another reply to the same {request.method} {clip(request.endpoint)}, and in "
        "one cassette both tests would get the first. Give each its own cassette, with "
        "`-o FOLDER/` or `pytest --jevsim-adopt`.",
        source,
    )
