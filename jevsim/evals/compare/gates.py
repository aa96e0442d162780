"""The gates of a comparison, which hold each later run against run A."""

from jevsim.core.text import plural
from jevsim.evals.benchmark.estimates import missing, tidy
from jevsim.evals.benchmark.gates import repeats_of
from jevsim.evals.benchmark.rows import respelt
from jevsim.evals.cases.labels import Labels
from jevsim.evals.compare.format import LETTERS, Comparison, RunFigures
from jevsim.evals.figures.format import Estimate, Estimates, Verdict
from jevsim.evals.figures.gates import (
    MIN_LABELS,
    SIMULATED,
    Limits,
    apply_limits,
    too_few_labels,
    verdict_of,
)
from jevsim.evals.figures.table import CHANGES, PAIRED, SIDE_BY_SIDE
from jevsim.evals.run.format import StoredRun

# Each figure that a gate bounds, with the paired difference that it is the opposite of.
_DROPS = {
    "accuracyDrop": "difference",
    "recallDrop": "recallDifference",
    "precisionDrop": "precisionDifference",
}


def gate_comparison(
    comparison: Comparison,
    run: StoredRun,
    limits: Limits,
    *,
    unjudged: int,
    without_copies: Comparison | None,
    min_labels: int,
    allow_simulated: bool,
) -> Verdict:
    """Hold a comparison to the limits. `run` is run A.

    Runs that can't be compared are incomplete without any limit. Where copies of a text share a
    label, the floor of labels must be reached `without_copies`.
    """
    results = []
    obstacles = list(comparison.problems)
    counted = without_copies or comparison
    counted_pairs = [counted, *counted.others]
    for place, pair in enumerate([comparison, *comparison.others], 1):
        letter = LETTERS[place]
        subject = letter if comparison.others else None
        estimates = _estimates(pair, letter)
        on_labels = apply_limits(PAIRED, estimates, limits, subject)
        floored = apply_limits(
            PAIRED, _estimates(counted_pairs[place - 1], letter), limits, subject
        )
        obstacles += too_few_labels(floored, min_labels, repeats_of(run))
        results += apply_limits(CHANGES, estimates, limits, subject) + on_labels
        if comparison.overall:
            own = comparison.overall.runs[place]
            for group in SIDE_BY_SIDE:
                results += apply_limits(group, own.estimates, limits, subject)
            results += apply_limits(PAIRED, estimates, _implied_limits(own, limits), subject)
        obstacles += _fails_nothing(pair, limits, letter)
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
    """Gather the figures of one pair of runs, with those that only gates need."""
    estimates = dict(pair.estimates)
    if sum(row["skipped"] for row in pair.matrix.values()) == pair.compared:
        estimates["newFailures"] = missing(f"{letter} gives no check a verdict, so none could fail")
    else:
        estimates["newFailures"] = Estimate(pair.new_failures, None, None, pair.compared)
    if not pair.paired:
        return estimates | dict.fromkeys(
            _DROPS, missing("there are no labelled checks in both runs")
        )
    estimates |= pair.paired.estimates
    for key, difference in _DROPS.items():
        gain = estimates.get(difference, missing("no check is labelled pass or fail"))
        drop = gain if gain.value is None else Estimate(tidy(-gain.value), None, None, gain.total)
        estimates[key] = drop
    return estimates


def _implied_limits(figures: RunFigures, limits: Limits) -> Limits:
    """Bound what a run may have given up to meet the user's limits with one verdict for all."""
    return {**_implied_recall(figures, limits), **_implied_precision(figures, limits)}


def _implied_recall(figures: RunFigures, limits: Limits) -> Limits:
    """Bound the drop in recall where a run may meet the other gates by passing more.

    Always passing has no new failures, and gains accuracy where failures are rare. So a run that
    catches no failure, or is shown to catch fewer, may lose no more recall than accuracy.
    """
    if "max_recall_drop" in limits or not limits.keys() & {"max_accuracy_drop", "max_new_failures"}:
        return {}
    change = figures.estimates.get("recallDifference")
    if change is None or change.value is None or change.value >= 0:
        return {}
    if figures.estimates["recallOnAll"].value and (change.high or 0) >= 0:
        return {}
    return {"max_recall_drop": limits.get("max_accuracy_drop", 0)}


def _implied_precision(figures: RunFigures, limits: Limits) -> Limits:
    """Bound the drop in precision where a run may meet the other gates by failing more.

    Always failing loses no recall. So a run that is shown to have lost precision, and is not shown
    to have more than always failing, may lose no more of it than the user allows of the others.
    """
    drops = [limits[name] for name in ("max_recall_drop", "max_accuracy_drop") if name in limits]
    change = figures.estimates.get("precisionDifference")
    if "max_precision_drop" in limits or not drops or change is None or (change.high or 0) >= 0:
        return {}
    failing = 1 - (figures.estimates["alwaysPassing"].value or 0)
    if (figures.estimates["precision"].low or 0) > failing:
        return {}
    return {"max_precision_drop": max(drops)}


def _fails_nothing(pair: Comparison, limits: Limits, letter: str) -> list[str]:
    """Object to a run that has no new failures because it fails nothing, where no label tells."""
    before = sum(pair.matrix["fail"].values())
    after = sum(row["fail"] for row in pair.matrix.values())
    if pair.paired or after or before < MIN_LABELS:
        return []
    if "max_new_failures" not in limits or "max_flip_rate" in limits:
        return []
    return [
        f"{letter} fails no check where A fails {before:,}, as a judge that passes everything "
        "would; add --labels or --max-flip-rate"
    ]


def _unseen_skips(pair: Comparison, limits: Limits, letter: str) -> list[str]:
    """Object to checks that only the later run skips, since any might hide a new failure.

    The flip rate counts every one of them, so a limit on that bounds them.
    """
    count = sum(row["skipped"] for status, row in pair.matrix.items() if status != "skipped")
    if not count or "max_new_failures" not in limits or "max_flip_rate" in limits:
        return []
    return [f"{plural(count, 'check')} skipped only in {letter}; add --max-flip-rate to allow some"]
