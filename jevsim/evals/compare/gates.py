"""The gates of a comparison, which hold each later run against run A."""

from jevsim.core.text import plural
from jevsim.evals.benchmark.estimates import missing, tidy
from jevsim.evals.benchmark.rows import respelt
from jevsim.evals.cases.labels import Labels
from jevsim.evals.compare.format import LETTERS, Comparison
from jevsim.evals.figures.format import Estimate, Estimates, Verdict
from jevsim.evals.figures.gates import SIMULATED, Limits, apply_limits, verdict_of
from jevsim.evals.figures.table import CHANGES, PAIRED, SIDE_BY_SIDE
from jevsim.evals.run.format import StoredRun


def gate_comparison(
    comparison: Comparison, limits: Limits, *, unjudged: int, allow_simulated: bool
) -> Verdict:
    """Hold a comparison to the limits. Runs that can't be compared are incomplete without any."""
    results = []
    obstacles = list(comparison.problems)
    for place, pair in enumerate([comparison, *comparison.others], 1):
        letter = LETTERS[place]
        subject = letter if comparison.others else None
        results += apply_limits((*CHANGES, *PAIRED), _estimates(pair, letter), limits, subject)
        own = comparison.overall.runs[place].estimates if comparison.overall else {}
        for group in SIDE_BY_SIDE:
            results += apply_limits(group, own, limits, subject)
        obstacles += _unseen_skips(pair, limits, letter)
    if results and unjudged:
        obstacles.append(f"{plural(unjudged, 'labelled case')} missing from A")
    if results and comparison.simulated and not allow_simulated:
        obstacles.append(SIMULATED)
    return verdict_of(results, obstacles)


def unjudged_cases(run: StoredRun, labels: Labels) -> int:
    """Count the labelled cases that the run says nothing about."""
    labelled = {case_id for case_id, _ in respelt(labels, run)}
    return len(labelled - {case.case_id for case in run.cases})


def _estimates(pair: Comparison, letter: str) -> Estimates:
    """Gather the figures of one pair of runs, with the two that only gates need."""
    estimates = dict(pair.estimates)
    if sum(row["skipped"] for row in pair.matrix.values()) == pair.compared:
        estimates["newFailures"] = missing(f"{letter} gives no check a verdict, so none could fail")
    else:
        estimates["newFailures"] = Estimate(pair.new_failures, None, None, pair.compared)
    if not pair.paired:
        return estimates | {"accuracyDrop": missing("there are no labelled checks in both runs")}
    gain = pair.paired.estimates["difference"]
    drop = gain if gain.value is None else Estimate(tidy(-gain.value), None, None, gain.total)
    return estimates | pair.paired.estimates | {"accuracyDrop": drop}


def _unseen_skips(pair: Comparison, limits: Limits, letter: str) -> list[str]:
    """Object to checks that only the later run skips, since any might hide a new failure.

    The flip rate counts every one of them, so a limit on that bounds them.
    """
    count = sum(row["skipped"] for status, row in pair.matrix.items() if status != "skipped")
    if not count or "max_new_failures" not in limits or "max_flip_rate" in limits:
        return []
    return [f"{plural(count, 'check')} skipped only in {letter}; add --max-flip-rate to allow some"]
