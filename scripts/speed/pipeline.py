"""`jevsim run` and `jevsim benchmark` on large inputs, each as a whole process."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from jevsim.core.files import write_json, write_lines
from jevsim.core.wire.messages import Reply
from jevsim.record.cassette.exchange import make_exchange, now
from jevsim.record.providers.jev.keys import SYSTEM_ONE
from jevsim.record.providers.wire import json_request
from scripts.speed import inputs
from scripts.speed.measuring import JEVSIM, Cost, Line, best, client, process

_MODES = {
    "simulated": ("--mode", "simulated"),
    "replayed": ("--mode", "replay", "--cassette", "tape.jsonl"),
}


def against_deepeval(folder: Path, scale: float) -> Iterator[Line]:
    count, sample = round(100_000 * scale), 2000
    _write_project(folder, count)
    runs = (partial(_jevsim, folder, "run", *flags, "-o", "run.json") for flags in _MODES.values())
    theirs, *ours = best(3, partial(client, folder, "deepeval", sample), *runs)
    their_each = theirs.seconds / sample * 1e6
    for mode, cost in zip(_MODES, ours, strict=True):
        each = cost.seconds / count * 1e6
        yield Line(
            f"`jevsim run`, {mode}, {count:,} three-question conversations",
            f"{their_each / each:.1f} times faster than deepeval "
            f"({each:.0f} µs, {their_each:.0f} µs a case)",
            "at least 10",
            their_each / each >= 10,
        )


def scaling(folder: Path, scale: float) -> Iterator[Line]:
    count = round(100_000 * scale)
    for size in (count, count * 10):
        (folder / str(size)).mkdir()
        _write_project(folder / str(size), size)
    for mode, flags in _MODES.items():
        # The machine's speed drifts, so the small run is timed on both sides of the large one.
        before, large, after = (
            _jevsim(folder / str(size), "run", *flags, "-o", "run.json")
            for size in (count, count * 10, count)
        )
        ratio = 2 * large.seconds / (before.seconds + after.seconds)
        yield Line(
            f"`jevsim run`, {mode}, {count * 10:,} cases",
            f"{ratio:.1f} times the time of {count:,} ({large.seconds:.0f} s), "
            f"{large.megabytes:.0f} MB",
            "at most 12, under 1,000 MB",
            ratio <= 12 and large.megabytes < 1000,
        )


def against_decoding(folder: Path, scale: float) -> Iterator[Line]:
    count = round(1_000_000 * scale)
    cases = (
        {"id": f"c{n}", "output": f"Reply {n}.", "context": ["A source."]} for n in range(count)
    )
    write_lines(folder / "cases.jsonl", cases)
    write_json(folder / "rubrics.json", [{"id": "support", "kind": "claim-support"}])
    files = ("--dataset", "cases.jsonl", "--rubrics", "rubrics.json", "--truth-out", "labels.jsonl")
    _jevsim(folder, "run", *_MODES["simulated"], *files, "-o", "run.json")
    benchmark = partial(_jevsim, folder, "benchmark", "run.json", "--labels", "labels.jsonl")
    decoding, ours = best(3, partial(client, folder, "decode", count), benchmark)
    ratio = ours.seconds / decoding.seconds
    yield Line(
        f"`jevsim benchmark`, {count:,} labelled checks, intervals included",
        f"{ratio:.1f} times a typed decode ({ours.seconds:.1f} s, {decoding.seconds:.1f} s)",
        "at most 5",
        ratio <= 5,
    )


def trials_against_runs(folder: Path, scale: float) -> Iterator[Line]:
    inputs.write_conversations(folder, 300)
    run = partial(_jevsim, folder, "run", *_MODES["simulated"], "-o", "run.json")
    flags = ("--size", "300", "--trials", "1000", "--target-accuracy", "0.9")
    trials = partial(_jevsim, folder, "experiment", "threshold-transfer", *flags)
    one, many = best(max(1, round(5 * scale)), run, trials)
    ratio = many.seconds / one.seconds
    measured = f"{ratio:.1f} times one `jevsim run` of 300 ({many.seconds:.2f} s)"
    yield Line("`jevsim experiment`, 1,000 trials of 300 cases", measured, "at most 5", ratio <= 5)


def _jevsim(folder: Path, *args: str) -> Cost:
    return process(folder, JEVSIM, *args)[0]


def _write_project(folder: Path, count: int) -> None:
    """The conversations and their cassette, written directly: recording a million takes hours."""
    inputs.write_conversations(folder, count)
    reply = Reply(200, {"content-type": "application/json"}, inputs.REPLY, 300.0, 1, now())
    states = (
        {
            "turns": [{"content": t["content"], "role": t["role"]} for t in inputs.turns(number)],
            "test_case": {"scenario": "A late order."},
        }
        for number in range(count)
    )
    bodies = ({"model": "jev-latest", "questions": inputs.QUESTIONS, "state": s} for s in states)
    requests = (json_request("POST", SYSTEM_ONE, body) for body in bodies)
    write_lines(folder / "tape.jsonl", (make_exchange(request, reply) for request in requests))
