"""Marking a benchmark whose labels are stale, or can't be checked for that."""

from jevsim.evals.benchmark.format import Benchmark
from jevsim.evals.cases.matching import MatchedLabels
from jevsim.evals.figures.format import Verdict


def mark_stale(benchmark: Benchmark, matched: MatchedLabels) -> None:
    """Make a benchmark incomplete if any of its labels was stale, with or without gates."""
    if matched.caution:
        benchmark.warnings.append(matched.caution)
    if not matched.problem:
        return
    verdict = benchmark.verdict or Verdict("incomplete", [], [])
    verdict.outcome = "incomplete"
    verdict.obstacles.insert(0, f"{matched.problem} The figures leave them out")
    benchmark.verdict = verdict
