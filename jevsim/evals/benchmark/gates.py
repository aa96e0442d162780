"""The gates of a benchmark: which figures they hold, and what keeps them from passing."""

import math

from jevsim.core.text import clip, plural
from jevsim.core.tolerance import reaches
from jevsim.evals.benchmark.cautions import fitted_to_itself
from jevsim.evals.benchmark.format import Benchmark, Result
from jevsim.evals.figures.format import Verdict
from jevsim.evals.figures.gates import (
    SIMULATED,
    GateResult,
    Limits,
    apply_limits,
    passed_over,
    too_few_labels,
    verdict_of,
)
from jevsim.evals.figures.table import (
    ANSWERS,
    METRIC_SCORE,
    UNLABELLED_CHECKS,
    VERDICTS,
    WHOLE_RUN,
    gates_of,
)
from jevsim.evals.run.format import StoredRun, mixed_models

_SKIPPED = "labelled pass or fail that the judge skipped; add --max-abstention-rate to allow some"
_UNSCORED = "of a metric without a score; add --max-abstention-rate to allow some"


def gate_benchmark(
    benchmark: Benchmark,
    run: StoredRun,
    limits: Limits,
    *,
    without_copies: Benchmark | None,
    min_labels: int,
    allow_simulated: bool,
) -> Verdict:
    """Hold a benchmark's figures to the limits.

    Where copies of a text share a label, the floor of labels must be reached `without_copies`.
    """
    results = _apply_limits(benchmark.result, limits)
    obstacles = _obstacles(benchmark.result, run, limits)
    counted = (without_copies or benchmark).result
    obstacles += too_few_labels(_apply_limits(counted, limits), min_labels, repeats_of(run))
    if "max_failure_rate" in limits:
        obstacles += _unknown_failure_rates(counted, run, min_labels)
    if "min_auroc" in limits:
        obstacles += _too_few_to_rank(counted, min_labels, repeats_of(run))
    # A limit that is missed needs no further reason, and must not turn into an incomplete one.
    if all(result.gate.passed for result in results):
        obstacles += _met_by_passing(benchmark.result, limits)
        obstacles += _met_by_failing(benchmark.result, limits)
        if not _bounds_abstaining(limits):
            obstacles += [
                f"{spot.removesuffix('.')}; add --max-review-rate to allow that"
                for spot in _blind_spots(benchmark, limits)
            ]
    if run.simulated and not allow_simulated:
        obstacles.append(SIMULATED)
    return verdict_of(results, obstacles)


def _apply_limits(result: Result, limits: Limits) -> list[GateResult]:
    results = []
    for rule in gates_of("benchmark"):
        if rule.setting in limits:
            results += _apply_limit(result, rule.setting, limits[rule.setting])
    return results


def _apply_limit(result: Result, setting: str, limit: float) -> list[GateResult]:
    """Hold the first labelled level to a limit, and each rubric's own figures that have it."""
    limits = {setting: limit}
    by_rubric = []
    for group, sections in (
        (ANSWERS, result.answers),
        (WHOLE_RUN, result.population),
        (UNLABELLED_CHECKS, result.corrected),
    ):
        for rubric_id, section in sections.items():
            by_rubric += apply_limits(group, section.estimates, limits, rubric_id)
    of_metrics = []
    for rubric_id, metric in result.metrics.items():
        of_metrics += apply_limits(METRIC_SCORE, metric.estimates, limits, rubric_id)
    if of_metrics and not result.automation.sample:
        # The run has no probabilities, so the limit is for its metrics alone.
        return of_metrics
    by_rubric += of_metrics
    levels = result.levels()
    if levels:
        results = apply_limits(VERDICTS, levels[0].all_estimates(), limits) + by_rubric
    else:
        results = by_rubric or apply_limits(VERDICTS, result.all_estimates(), limits)
    # A limit that nothing was held to must not pass for want of a figure.
    return results or apply_limits(gates_of("benchmark").values(), {}, limits)


def _obstacles(result: Result, run: StoredRun, limits: Limits) -> list[str]:
    """List the reasons why the figures may not describe the judge."""
    levels = [level for level in (result, result.sentences) if level]
    unmatched = sum(level.labels_without_prediction for level in levels)
    errors = sum(level.execution_errors for level in levels)
    unanswered = sum(answers.unanswered for answers in result.answers.values())
    counts = [
        (unmatched, "label", "without a prediction"),
        (errors, "labelled check", "with an error"),
        (unanswered, "answer label", "without an answer"),
        (absent_cases(run), "case", "of the dataset missing from the run"),
    ]
    if "max_abstention_rate" not in limits:
        gated_level = next(iter(result.levels()), result)
        skipped = gated_level.abstention.skipped
        of_scores = {figure.gate.setting for figure in METRIC_SCORE if figure.gate}
        if limits.keys() <= of_scores:
            # These gates need no verdict, so a metric with no threshold can pass them.
            skipped -= sum(metric.without_verdict for metric in result.metrics.values())
        counts.append((skipped, "check", _SKIPPED))
        if limits.keys() & of_scores and "max_review_rate" not in limits:
            unscored = sum(metric.unscored for metric in result.metrics.values())
            counts.append((unscored, "labelled check", _UNSCORED))
    obstacles = [f"{plural(count, noun)} {what}" for count, noun, what in counts if count]
    obstacles += [obstacle for level in levels for obstacle in level.obstacles]
    obstacles += filter(None, [mixed_models(run), fitted_to_itself(run)])
    return obstacles


def _unknown_failure_rates(result: Result, run: StoredRun, min_labels: int) -> list[str]:
    """Object to each required rubric that gives verdicts and lacks the labels to correct them."""
    optional = {rubric.id for rubric in run.rubrics if not rubric.required}
    checks = (check for case in run.cases for check in case.checks if check.status != "skipped")
    obstacles = []
    for rubric_id in sorted({check.rubric_id for check in checks} - optional):
        population = result.population.get(rubric_id)
        count = population.label_count if population else 0
        if population:
            obstacles += passed_over(rubric_id, population.passed_over or 0, count)
        if count < min_labels:
            obstacles.append(
                f"the failure rate of {clip(rubric_id)} rests on {plural(count, 'label')}, and a "
                f"gate needs {min_labels:,}. Label more, with `jevsim sample --rubric`"
            )
    return obstacles


def _too_few_to_rank(result: Result, min_labels: int, repeats: int) -> list[str]:
    """Object to an AUROC whose rarer label is too rare, however many labels there are in all."""
    samples = {
        f"AUROC of {clip(rubric_id)}": (metric.sample, metric.failures)
        for rubric_id, metric in result.metrics.items()
    }
    for level in result.levels()[:1]:
        failures = level.automation.points[0].estimates["failRecall"].total
        samples["AUROC"] = (level.automation.sample, failures)
    obstacles = []
    for name, (sample, failures) in samples.items():
        rarer = math.ceil(min(failures, sample - failures) / repeats)
        if sample and rarer < min_labels:
            obstacles.append(
                f"{name} rests on {plural(rarer, 'check')} with the rarer label, and a gate needs "
                f"{min_labels:,}. Label more, or lower that floor with --min-labels"
            )
    return obstacles


def _met_by_passing(result: Result, limits: Limits) -> list[str]:
    """Object to a limit on accuracy that a judge would meet by passing everything.

    It stands if the judge is shown to do better than that, or if its recall is bounded too.
    """
    limit = limits.get("min_accuracy")
    if limit is None or limits.get("min_recall") or not result.levels():
        return []
    estimates = result.levels()[0].all_estimates()
    passing = estimates["alwaysPassing"].value
    if passing is None or not reaches(passing, limit):
        return []
    recall = estimates["recall"].value or 0
    if (estimates["accuracy"].low or 0) > passing or reaches(recall, limit):
        return []
    return [
        f"always passing would score {passing:.1%} and meet the limit on accuracy too, and the "
        "judge is not shown to do better; add --min-recall"
    ]


def _met_by_failing(result: Result, limits: Limits) -> list[str]:
    """Object where a judge fails most passes, and failing everything would meet the same limits.

    They stand if its precision is shown to be above that, or if both kinds of error are bounded.
    """
    given = {name for name in ("min_recall", "min_precision", "min_accuracy") if limits.get(name)}
    if not given or given >= {"min_recall", "min_precision"} or not result.levels():
        return []
    level = result.levels()[0]
    estimates = level.all_estimates()
    confusion = level.failure_detection.confusion
    passing = estimates["alwaysPassing"].value
    if passing is None or confusion.false_positive <= confusion.true_negative:
        return []
    # Always failing has a recall of 1, and this as both its precision and its accuracy.
    failing = 1 - passing
    would_meet = all(reaches(failing, limits[name]) for name in given - {"min_recall"})
    if not would_meet or (estimates["precision"].low or 0) > failing:
        return []
    remedy = "--min-precision" if "min_recall" in given else "--min-recall and --min-precision"
    return [
        f"always failing would meet these limits too, at a precision of {failing:.1%}, and the "
        f"judge is not shown to do better; set {remedy}"
    ]


def fits_both_readings(result: Result) -> bool:
    """Tell whether some labels may have been picked by verdict or by class, and nobody has said."""
    return any(x.basis == "either" for level in result.levels() for x in level.population.values())


def repeats_of(run: StoredRun) -> int:
    """Count how often the run judged each case, at the most."""
    return len({case.repeat for case in run.cases}) or 1


def absent_cases(run: StoredRun) -> int:
    """Count the cases of its dataset that the run says nothing about."""
    if not (run.dataset and run.dataset.case_count):
        return 0
    return max(run.dataset.case_count - len({case.case_id for case in run.cases}), 0)


def accepted_blind_spots(benchmark: Benchmark, limits: Limits) -> list[str]:
    """Warn of a recall that rests on abstaining, where a limit on abstaining lets it pass."""
    return _blind_spots(benchmark, limits) if _bounds_abstaining(limits) else []


def _bounds_abstaining(limits: Limits) -> bool:
    return "max_review_rate" in limits or "max_abstention_rate" in limits


def _blind_spots(benchmark: Benchmark, limits: Limits) -> list[str]:
    """Say if recall meets its limit only because the judge abstained on failures.

    Where failures are rare, a judge can abstain on most of them within a small review rate.
    """
    limit = limits.get("min_recall")
    levels = benchmark.result.levels()
    if limit is None or not levels:
        return []
    level = levels[0]
    recall = level.failure_detection.recall
    if recall is None or not reaches(recall, limit):
        return []
    abstained = level.abstention.estimates["onLabelledFail"]
    opening = "recall meets its limit on decided checks only. The judge abstained on"
    if level.weighted and abstained.value:
        if reaches(recall * (1 - abstained.value), limit):
            return []
        return [f"{opening} about {abstained.value:.0%} of the failures."]
    caught = level.failure_detection.confusion.true_positive
    if not abstained.count or reaches(caught / abstained.total, limit):
        return []
    failures = plural(abstained.total, "labelled failure")
    return [f"{opening} {abstained.count:,} of the {failures} and caught {caught:,}."]
