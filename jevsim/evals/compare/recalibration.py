"""Fitting a judge's probabilities to the labels of one run, and applying that to another."""

import math

import msgspec
import numpy as np
from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.benchmark import cautions
from jevsim.evals.benchmark.answers import labelled_option
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.benchmark.rows import FAIL, UNLABELLED, Rows, check_rows, groups
from jevsim.evals.cases.labels import Labels
from jevsim.evals.compare.pairing import align
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.scalings import (
    FLOOR,
    MOST_SLOPE,
    Scaling,
    follows_scores,
    is_ungraded,
    log_odds,
)
from jevsim.evals.run.summary import summarise
from jevsim.evals.stats.intervals import Flags, Interval
from jevsim.evals.stats.prevalence import Observed, corrected_rate
from jevsim.evals.stats.scaling import fit_platt, fit_sharpness
from jevsim.evals.stats.selection import differ

_FEWEST_LABELS = 20
_FEWEST_A_SIDE = 5
# A failure rate whose interval is wider than this is too unsure to build a correction on.
_WIDEST_INTERVAL = 0.5


def recalibrate(
    run: StoredRun, tuning: StoredRun, labels: Labels, picked_by: PickedBy | None = None
) -> StoredRun:
    """Return a copy of `run` whose probabilities are corrected by a labelled tuning run.

    Its settings hold the fit, and warn of any rubric that has none.
    """
    if any("recalibration" in each.settings for each in (run, tuning)):
        raise InputError("a run is recalibrated already. Give the runs as the judge made them.")
    if any(isinstance(each.settings.get("judge"), dict) for each in (run, tuning)):
        raise InputError(
            "a cascade has two judges. Recalibrate the run of each, and cascade those."
        )
    if differences := cautions.judge_differences(tuning, run):
        raise InputError(
            f"a recalibration doesn't carry over, since {differences[0]}. Tune on a run of the "
            "same judge and rubrics."
        )
    [rows], _, obstacles, notes, either = align([tuning], labels, picked_by)
    if obstacles:
        raise InputError(f"nothing can be fitted to the tuning run, since {obstacles[0]}.")
    if either:
        raise InputError(
            "the tuning run's labels are no random sample, and the correction depends on how they "
            "were picked. Say how with --picked-by class or --picked-by verdict."
        )
    labelled = rows.take(rows.expected != UNLABELLED)
    targets = check_rows(run, {})
    scalings = {}
    warnings = [f"in the tuning run, {note}." for note in notes]
    for rubric, places in groups(labelled.rubric):
        name = rows.rubric_ids[rubric]
        own = labelled.take(places)
        if not (scaling := _fit(own)):
            continue
        scalings[name] = scaling
        sample = _graded(own.take(own.expected <= FAIL))
        if not (len(sample) and name in targets.rubric_ids):
            continue
        target = _graded(targets.take(targets.rubric == targets.rubric_ids.index(name)))
        if not len(target):
            continue
        if picked_by == "class":
            rate = _failure_rate(name, sample, target)
            scalings[name] = _moved(scaling, sample.clusters.average(sample.failing), rate.value)
            warnings.append(
                f"the correction of {clip(name)} assumes this run's failure rate, which is about "
                f"{rate.value:.0%} (95% interval {rate.low:.0%} to {rate.high:.0%})."
            )
        else:
            _refuse_if_unlike(name, sample, target)
    needs = (
        f"{_FEWEST_LABELS} labelled checks with probabilities, and {_FEWEST_A_SIDE} each of pass "
        "and fail"
    )
    if not scalings:
        raise InputError(f"no rubric of the tuning run has {needs}. Check its labels, or add some.")
    cases = [replace(case, checks=[replace(check) for check in case.checks]) for case in run.cases]
    unfitted: dict[str, None] = {}
    for check in (check for case in cases for check in case.checks):
        if scaling := scalings.get(check.rubric_id):
            scaling.apply(check, run.thresholds)
        elif check.scores or is_ungraded(check):
            unfitted[check.rubric_id] = None
    warnings += [
        f"on {clip(name)} the judge does no better than chance, so every check gets the base rate."
        for name, scaling in scalings.items()
        if not scaling.slope
    ]
    if unfitted:
        warnings.append(f"not recalibrated, for want of {needs}: {clip(', '.join(unfitted), 300)}.")
    settings = run.settings | {"recalibration": msgspec.to_builtins(scalings)}
    if shared := _shared_cases(run, tuning):
        settings["recalibratedOnOwnCases"] = shared
    result = replace(run, run_id=None, cases=cases, settings=settings)
    if warnings := [*run.settings.get("warnings", ()), *warnings]:
        settings["warnings"] = warnings
    result.summary = summarise(cases, simulated=run.simulated)
    if run.summary:
        result.summary.usage = run.summary.usage
    return result


def _fit(rows: Rows) -> Scaling | None:
    """Fit one rubric's scaling, if it has enough labels.

    Verdicts get Platt scaling, and the answers to a question with no pass rule a slope alone.
    """
    if len(graded := _graded(rows)):
        rows = graded.take(graded.expected <= FAIL)
        fails = rows.failing[rows.is_head]
        if len(fails) < _FEWEST_LABELS or min(fails.sum(), (~fails).sum()) < _FEWEST_A_SIDE:
            return None
        odds = np.array([log_odds(check.scores) for check in rows.checks])
        slope, shift = fit_platt(odds, rows.failing, rows.weight)
        return Scaling(round(min(slope, MOST_SLOPE), 6), round(shift, 6))
    answered = [
        (list(answer.probabilities.values()), list(answer.probabilities).index(option), weight)
        for check, label, weight in zip(rows.checks, rows.labels, rows.weight, strict=True)
        if is_ungraded(check) and label.answer is not None
        for answer in check.answers.values()
        if (option := labelled_option(label, answer)) is not None
    ]
    if len(answered) < _FEWEST_LABELS:
        return None
    shares, truth, weights = zip(*answered, strict=True)
    width = max(map(len, shares))
    logs = np.log(np.array([row + [np.nan] * (width - len(row)) for row in shares]) + FLOOR)
    return Scaling(round(fit_sharpness(logs, np.array(truth), np.array(weights)), 6))


def _graded(rows: Rows) -> Rows:
    """Keep the rows whose verdicts follow from their probabilities."""
    default = rows.run.thresholds or Thresholds()
    follows = [follows_scores(check, check.thresholds or default) for check in rows.checks]
    return rows.take(np.array(follows, dtype=bool))


def _flagged(rows: Rows, among: Flags) -> Observed:
    """Measure the share of some rows that the judge thinks likelier to fail than to pass."""
    hits = rows.fail_mass > rows.pass_mass
    # With weights each end of the interval has its own size, and the smaller is the safer.
    size = min(rows.clusters.effective_size(side, among) for side in (hits, ~hits))
    return Observed(rows.clusters.average(hits, among), size)


def _refuse_if_unlike(name: str, sample: Rows, target: Rows) -> None:
    """Refuse labels whose failure rate is plainly not the run's, since a fit carries it along."""
    ours, theirs = _flagged(sample, sample.everything), _flagged(target, target.everything)
    if differ(ours, theirs):
        raise InputError(
            f"on {clip(name)} the judge leans to fail on {ours.rate:.0%} of the labelled checks "
            f"and {theirs.rate:.0%} of this run's, so the labels' failure rate would mislead. Tune "
            "on a fair sample of cases like these or, if only the share of failures differs, add "
            "--picked-by class."
        )


def _failure_rate(name: str, sample: Rows, target: Rows) -> Interval:
    """Estimate the failure rate of `target`, from the judge's errors on each class of `sample`."""
    false_alarms = _flagged(sample, ~sample.failing)
    rate = corrected_rate(
        _flagged(target, target.everything),
        _flagged(sample, sample.failing),
        Observed(1 - false_alarms.rate, false_alarms.size),
    )
    if not (rate and 0 < rate.value < 1 and rate.high - rate.low <= _WIDEST_INTERVAL):
        raise InputError(
            f"labels that were picked by class don't show this run's failure rate on {clip(name)}, "
            "which the correction needs. Tune on labels from `jevsim sample`."
        )
    return rate


def _moved(scaling: Scaling, fitted_at: float, rate: float) -> Scaling:
    """Move a fit to another failure rate, by the prior correction of King and Zeng (2001)."""
    change = math.log(rate / (1 - rate)) - math.log(fitted_at / (1 - fitted_at))
    return Scaling(scaling.slope, round(scaling.shift + change, 6))


def _shared_cases(run: StoredRun, tuning: StoredRun) -> int:
    """Count the cases that both runs hold, and refuse to tune a real judge on the simulator."""
    if tuning.simulated and not run.simulated:
        raise InputError("the tuning run is simulated, so it says nothing about this judge.")
    known = {case.fingerprint or case.case_id for case in tuning.cases}
    return len(known & {case.fingerprint or case.case_id for case in run.cases})
