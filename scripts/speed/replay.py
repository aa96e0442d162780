"""Recording and replaying through the real SDK."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from scripts.speed import inputs
from scripts.speed.measuring import JEVSIM, Line, best, client, process


def against_the_sdk(folder: Path, scale: float) -> Iterator[Line]:
    count = round(10_000 * scale)
    with inputs.server(0, []) as url:
        client(folder, "jevsim-record", count, url)
    sdk, ours = best(5, *(partial(client, folder, name, count) for name in ("sdk", "jevsim")))
    work = f"Replay of {count:,} exchanges of 5 kB under `jevsim.use`"
    ratio = ours.seconds / sdk.seconds
    measured = f"{ratio:.2f} times the SDK alone ({ours.seconds:.2f} s, {sdk.seconds:.2f} s)"
    yield Line(work, measured, "at most 1.3", ratio <= 1.3)
    yield Line(
        "Its memory after imports", f"+{ours.megabytes:.0f} MB", "at most 20", ours.megabytes <= 20
    )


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
