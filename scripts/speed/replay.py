"""Recording and replaying through the real SDK."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from scripts.speed import inputs
from scripts.speed.measuring import JEVSIM, Cost, Line, best, client, process, typical


def against_the_sdk(folder: Path, scale: float) -> Iterator[Line]:
    count = round(3000 * scale)
    works = {
        "": (f"Replay of {count:,} exchanges of 5 kB under `jevsim.use`", 1.15),
        "-private": ("The same with a secret, and a field to redact in each", 1.3),
        "-fresh": ("The same with a volatile id and time in each", 1.5),
    }
    for kind, (work, most) in works.items():
        _record(folder, kind, count)
        sides = (partial(client, folder, name + kind, count) for name in ("sdk", "jevsim"))
        sdk, ours = typical(15, *sides)
        ratio = ours.seconds / sdk.seconds
        measured = f"{ratio:.2f} times the SDK alone ({ours.seconds:.2f} s, {sdk.seconds:.2f} s)"
        yield Line(work, measured, f"at most {most}", ratio <= most)
    (larger := folder / "larger").mkdir()
    _record(larger, kind, 10 * count)

    # A long replay can't dodge busy spells as the quickest short one does, so ten are added up.
    def tenfold() -> Cost:
        return Cost(sum(client(folder, "jevsim" + kind, count).seconds for _ in range(10)), 0)

    small, large = best(2, tenfold, partial(client, larger, "jevsim" + kind, 10 * count))
    ratio = 10 * large.seconds / small.seconds
    yield Line(f"That with {10 * count:,}", f"{ratio:.1f} times as long", "at most 12", ratio <= 12)
    _record(folder, "", 10_000)
    added = client(folder, "jevsim", 10_000).megabytes
    yield Line("Memory of a replay of 10,000", f"+{added:.0f} MB", "at most 20", added <= 20)


def _record(folder: Path, kind: str, count: int) -> None:
    (folder / "tape.jsonl").unlink(missing_ok=True)
    with inputs.server(0, []) as url:
        client(folder, f"jevsim{kind}-record", count, url)


def against_rivals(folder: Path, scale: float) -> Iterator[Line]:
    count = max(10, round(300 * scale))
    rivals = {"vcrpy": 200, "cassetter": 1}
    for rival, least in rivals.items():
        work = f"Replay of {count} such exchanges, against {rival} matching on the body"
        target = f"at least {least}" if least > 1 else "faster"
        if rival == "cassetter" and not find_spec(rival):
            yield Line(work, "not measured: `pip install cassetter`", target, False)
            continue
        with inputs.server(0, []) as url:
            for name in ("jevsim", rival):
                client(folder, f"{name}-record", count, url)
        (ours,) = best(5, partial(client, folder, "jevsim-plain", count, url))
        (theirs,) = best(1 if rival == "vcrpy" else 5, partial(client, folder, rival, count, url))
        ratio = theirs.seconds / ours.seconds
        measured = f"{ratio:.1f} times faster ({ours.seconds:.3f} s, {theirs.seconds:.3f} s)"
        yield Line(work, measured, target, ratio >= least)


def long_conversations(folder: Path, scale: float) -> Iterator[Line]:
    def recorded(name: str, turns: int) -> tuple[int, Cost, Cost]:
        """The cassette's bytes, and what the calls cost in replay and with no jevsim."""
        (folder / "tape.jsonl").unlink(missing_ok=True)
        with inputs.server(0, []) as url:
            client(folder, f"{name}-record", turns, url)
        size = (folder / "tape.jsonl").stat().st_size
        return size, client(folder, name, turns), client(folder, f"{name}-alone", turns)

    turns = max(20, round(200 * scale))
    short, short_replay, short_alone = recorded("chat", turns)
    long, replay, alone = recorded("chat", 10 * turns)
    measured = f"{long / short:.1f} times the bytes of {turns} ({long / 1e6:.1f} MB)"
    yield Line(f"A chat of {10 * turns:,} turns", measured, "at most 12", long <= 12 * short)
    ratio, short_ratio = replay.seconds / alone.seconds, short_replay.seconds / short_alone.seconds
    measured = (
        f"{ratio:.1f} times httpx alone ({short_ratio:.1f} for {turns}), "
        f"+{replay.megabytes - alone.megabytes:.0f} MB"
    )
    is_flat = ratio <= 1.5 * short_ratio and replay.megabytes - alone.megabytes <= 20
    yield Line("Its replay", measured, "at most 1.5 times the short one's, and 20 MB", is_flat)
    size, _, _ = recorded("image-chat", 20)
    yield Line("20 turns with a 5 MB image", f"{size / 1e6:.1f} MB", "under 7 MB", size < 7e6)


def recording_rate(folder: Path, scale: float) -> Iterator[Line]:
    delay, at_once = 0.3, 64
    count = at_once * max(2, round(100 * scale))
    inputs.write_conversations(folder, count)
    command = (
        JEVSIM,
        "run",
        "--mode",
        "record",
        "--cassette",
        "tape.jsonl",
        "--concurrency",
        at_once,
    )
    arrivals: list[float] = []
    with inputs.server(delay, arrivals) as url:
        cost, _ = process(folder, *command, url=url)
    share = count / at_once * delay / cost.seconds
    sending = count / at_once * delay / (arrivals[-1] + delay - arrivals[0])
    yield Line(
        f"Recording {count:,} requests that take 300 ms, 64 at a time, whole process",
        f"{share:.1%} of the ideal rate ({sending:.1%} from first request to last reply)",
        "at least 90%",
        share >= 0.9,
    )
