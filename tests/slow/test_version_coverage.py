"""The interval's coverage through the real queue, which the quick tests measure on arrays alone."""

from pathlib import Path

import numpy as np

import jevsim
from tests.evals.compare.versions.apps import label, output, write_version

INPUTS = 200
TRIALS = 300


def test_it_holds_with_reused_labels_in_an_unfinished_queue(cli):
    """B changes mostly A's failures, so A's earlier labels are no fair sample for C."""
    rng = np.random.default_rng(0)

    def texts(name, fails, lean=0):
        odds = 2 * (rng.standard_normal(INPUTS) + 2 * (fails - 0.5)) - 0.8 + lean
        chances = (1 / (1 + np.exp(-odds))).round(3).tolist()
        return [output(name, *pair) for pair in zip(fails, chances, strict=True)]

    found = []
    for seed in range(TRIALS):
        fails = rng.random((3, INPUTS)) < np.array([[0.3], [0.3], [0.4]])
        baseline = texts("a", fails[0])
        edited = rng.random(INPUTS) < np.where(fails[0], 0.9, 0.2)
        a = jevsim.Run.load(write_version("a", baseline))
        b = write_version("b", np.where(edited, texts("b", fails[1]), baseline).tolist())
        c = write_version("c", texts("c", fails[2], lean=-3))
        Path("queue.jsonl").unlink(missing_ok=True)
        a.sample_versions(b, 80, "queue.jsonl", seed=seed)
        label()
        a.sample_versions(c, 120, "queue.jsonl")
        label(count=70)
        difference = a.compare(c, "queue.jsonl").versions["grounded"].difference
        found.append((difference.value, difference.low, difference.high))
    value, low, high = np.array(found).T
    covered = ((low <= 0.1) & (high >= 0.1)).mean()
    print(f"mean {value.mean():.3f}, width {(high - low).mean():.3f}, coverage {covered:.1%}")
    assert abs(value.mean() - 0.1) < 0.015
    assert covered >= 0.93
