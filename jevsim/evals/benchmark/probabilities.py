"""What the judge's fail probabilities say against the labels."""

from collections.abc import Iterator

import numpy as np

from jevsim.core.text import clip
from jevsim.evals.benchmark.detection import UNSEEN
from jevsim.evals.benchmark.estimates import measured, missing, rate, tidy
from jevsim.evals.benchmark.format import Bin, Calibration
from jevsim.evals.benchmark.rows import FAIL, Rows, groups
from jevsim.evals.figures.format import Estimate
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.stats import calibration as stats
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats

BINS = 5
MIN_SAMPLE = 20

_METRIC = "a metric's weighted score is not a probability"
_RULE = "a rule about tool events decides it, not a probability"
_READERS = "the mean of two readers is not a probability"
_WORST = "the worst of several sentences is not a probability"
_SEVERAL = "several questions decide it, not one probability"
_BY_KIND = {
    "jev-eval": _METRIC,
    "conversational-jev-eval": _METRIC,
    "tool-claim": _RULE,
    "escalation": _RULE,
    "grounded-values": "no judge is asked, so there is no probability",
}


def exclusions(rows: Rows, *, sentences: bool) -> dict[str, str]:
    """Find the rubrics whose scores are not one question's probability, each with the reason.

    A rubric is left out whole: its few one-sentence responses would be a biased sample of it.
    """
    kinds = {rubric.id: rubric.kind or "" for rubric in rows.run.rubrics}
    binary = np.flatnonzero(rows.expected <= FAIL)
    reasons = {}
    for rubric, places in groups(rows.rubric[binary]):
        rubric_id = rows.rubric_ids[rubric]
        plain_keys = (None, [rubric_id])
        unusual = (
            _exclusion(check, sentences)
            for check in rows.checks[binary[places]]
            if check.parts or check.score is not None or check.question_keys not in plain_keys
        )
        reason = _BY_KIND.get(kinds.get(rubric_id, "")) or next(filter(None, unusual), None)
        if reason:
            reasons[rubric_id] = reason
        elif rows.gap[binary[places]].any():
            reasons[rubric_id] = UNSEEN
    return dict(sorted(reasons.items()))


def _exclusion(check: Check, sentences: bool) -> str | None:
    """Say why a check's scores are no probability, if they are not."""
    keys = check.question_keys or []
    parts = check.parts or []
    if check.score is not None:
        return _METRIC
    if len(parts) > 1 and not sentences:
        return _WORST
    if keys and keys[0] in (f"{check.rubric_id}.claim", f"{check.rubric_id}.required"):
        return _RULE
    if len(keys) > max(len(parts), 1):
        return _READERS if keys[-1].endswith(".r2") else _SEVERAL
    return None


def calibrated_rows(rows: Rows, excluded: dict[str, str]) -> Rows:
    """Keep the scored rows whose calibration can be measured."""
    kept = np.array([rubric_id not in excluded for rubric_id in rows.rubric_ids], dtype=bool)
    return rows.scored.take(kept[rows.scored.rubric])


def calibration(rows: Rows, excluded: dict[str, str]) -> Calibration:
    """Measure how well the fail probabilities match the labels."""
    rows = calibrated_rows(rows, excluded)
    error = calibration_error(rows)
    estimates = {"expectedCalibrationError": error}
    if error.value is None:
        causes = "".join(f"; {clip(rubric)}: {why}" for rubric, why in excluded.items())
        return Calibration(
            computed=False,
            reason=f"{error.reason}{causes}",
            sample=len(rows),
            excluded=excluded,
            estimates=estimates,
        )
    failing = rows.failing
    probability = rows.fail_mass
    estimates["brier"] = measured(rows.clusters.mean(np.square(probability - failing)), len(rows))
    return Calibration(
        computed=True,
        sample=len(rows),
        expected_calibration_error=error.value,
        ece_if_calibrated=tidy(stats.ece_if_calibrated(probability, BINS, rows.units)),
        jeval_ece=_jeval_ece(rows, error.value),
        brier=estimates["brier"].value,
        bins=[
            Bin(edges, seen.total, mean, seen.value, {"observedFailRate": seen})
            for edges, mean, seen in reliability(failing, probability, BINS, rows.clusters)
        ],
        excluded=excluded,
        estimates=estimates,
    )


def calibration_error(rows: Rows) -> Estimate:
    """Estimate the ECE, if there are enough checks."""
    # Repeats of a check bring no new label, so they do not count towards the least sample.
    if (checks := rows.units.count) < MIN_SAMPLE:
        return missing(
            f"it takes {MIN_SAMPLE} checks labelled pass or fail with a single deciding "
            f"probability, and the run has {checks}",
            len(rows),
        )
    return measured(
        stats.ece_interval(rows.failing, rows.fail_mass, BINS, rows.clusters), len(rows)
    )


def reliability(
    happened: Flags, probability: Floats, bins: int, clusters: Clusters
) -> Iterator[tuple[tuple[float, float], float | None, Estimate]]:
    """Yield each bin's range, its mean probability, and how often the thing happened in it."""
    place = stats.bin_of(probability, bins)
    for index in range(bins):
        inside = place == index
        mean = tidy(clusters.average(probability, inside)) if inside.any() else None
        seen = rate(clusters, happened, inside, "the bin is empty")
        yield (index / bins, (index + 1) / bins), mean, seen


def auroc(rows: Rows) -> Estimate:
    """Measure how well the fail mass ranks failures above passes. It need be no probability."""
    rows = rows.scored
    if rows.failing.all() or not rows.failing.any():
        return missing("it takes scores for checks labelled pass and labelled fail", len(rows))
    return measured(stats.auroc(rows.failing, rows.fail_mass, rows.clusters), len(rows))


def _jeval_ece(rows: Rows, ours: float) -> float | None:
    """Compute the ECE as jeval does, from `contradicted` alone, where that differs from ours."""
    # Only runs made elsewhere lack fingerprints, and only their owners have jeval's figure.
    if rows.run.cases[0].fingerprint or rows.clusters.weights is not None:
        return None
    theirs = rows.fail_mass.copy()
    for row, (check, item) in enumerate(zip(rows.checks, rows.items, strict=True)):
        if check.answers:
            key = next(iter(check.answers)) if item is check else item.question_key
            if (answer := check.answers.get(key)) and "contradicted" in answer.probabilities:
                theirs[row] = answer.probabilities["contradicted"]
    value = tidy(stats.ece(rows.failing, theirs.clip(0, 1), BINS))
    return value if abs(value - ours) > 1e-6 else None
