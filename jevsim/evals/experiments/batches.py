"""Running trials in batches.

A trial's draws come from its number, so how the trials are batched changes no result.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from jevsim.core.errors import InputError
from jevsim.simulator.draws import Streams
from jevsim.simulator.trials import case_streams

T = TypeVar("T")

MAX_TRIALS = 1_000_000
MAX_ANSWERS = 2_000_000_000
# Arrays of this many answers stay in the processor's cache.
_BATCH_ANSWERS = 50_000
_THREADS = 4


def run_batches(
    work: Callable[[range], T], trials: int, answers: int, executor: Executor | None
) -> Iterator[T]:
    """Yield `work`'s result for each batch of trial numbers, in order.

    `answers` is the number of answers that one trial simulates.
    """
    if trials * answers > MAX_ANSWERS:
        raise InputError(
            f"{trials:,} trials of {answers:,} answers are over the limit of {MAX_ANSWERS:,} "
            "answers. Use fewer trials or smaller samples."
        )
    step = max(_BATCH_ANSWERS // max(answers, 1), 1)
    batches = [range(start, min(start + step, trials)) for start in range(0, trials, step)]
    # Threads will do, since numpy works without the interpreter's lock.
    with nullcontext(executor) if executor else ThreadPoolExecutor(_THREADS) as workers:
        yield from workers.map(work, batches)


def trial_streams(seed: int, batch: range, cases: int, purpose: str) -> Streams:
    """Return a random stream for each trial and case. Each `purpose` gets its own streams."""
    return case_streams(batch, cases, f"{seed} {purpose}".encode())
