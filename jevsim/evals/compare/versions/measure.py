"""Measuring the difference between two versions, rubric by rubric and slice by slice."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from jevsim.core.secrets import Scrubber
from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.cautions import run_info
from jevsim.evals.benchmark.estimates import measured, missing, tidy
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.benchmark.rows import ERROR, FAIL, PASS, REVIEW, SKIPPED, UNLABELLED
from jevsim.evals.benchmark.slices import RUBRIC, Slicer
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.compare.versions.format import (
    BrokenCase,
    Forecast,
    Judged,
    JudgedOutput,
    RubricVersions,
    VersionComparison,
)
from jevsim.evals.compare.versions.labels import PairLabels, weigh_labels
from jevsim.evals.compare.versions.pairs import RubricPairs, Version, pair_versions
from jevsim.evals.figures.format import Estimate, Estimates
from jevsim.evals.rubrics.checks import STATUSES
from jevsim.evals.run.excerpts import response_of
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.difference import Difference, assisted_difference, mean_difference
from jevsim.evals.stats.intervals import Flags, Floats, Interval, Ints
from jevsim.evals.stats.paired import change_p_value

_SHOWN_CASES = 50
# How many characters of an output are kept, and how many of those come before the first change.
_LONGEST_TEXT = 4000
_LEAD_IN = 1000
# A slice with fewer labels of a version gets only the judge's own figure.
_LEAST_IN_SLICE = 5
# A forecast aims no finer than this, since a difference near 0 would take endless labels.
_FINEST_MARGIN = 0.02
# Unchanged outputs whose verdicts shift one way with so small a p-value met another judge.
_SHIFTED = 0.001


def compare_versions(
    versions: tuple[Version, Version],
    names: tuple[str | None, str | None],
    labels: tuple[Source, Source] | None,
    *,
    only: Sequence[str],
    by: Sequence[str],
    picked_by: PickedBy | None,
    shared: bool,
    max_regression: float | None,
) -> VersionComparison:
    """Measure how much more often B fails than A, under each rubric.

    `labels` has the source of each version's labels, which may be one queue for both.
    """
    a, b = versions
    pairing = pair_versions(a, b, only, shared=shared)
    weighed: dict[str, PairLabels] = {}
    if labels is not None:
        weighed, problems, notes = weigh_labels(labels, (a.run, b.run), pairing.rubrics, picked_by)
        pairing.problems += problems
        pairing.notes += notes
    slicer = Slicer(b.run, [name for name in by if name != RUBRIC])
    optional = {rubric.id for rubric in b.run.rubrics if not rubric.required}
    rubrics = {}
    for pairs in pairing.rubrics:
        own = weighed.get(pairs.rubric_id)
        found = _rubric(pairs, own, versions, slicer, required=pairs.rubric_id not in optional)
        if own and found.basis == "labels":
            found.needed = _forecast(found, pairs, own, max_regression)
        rubrics[pairs.rubric_id] = found
        pairing.notes += _notes(pairs, own)
        # A simulated judge's answers move with the failure rate in each run's own truth.
        if not a.run.simulated and (shift := _judge_shift(pairs)):
            # Labels correct for any judge.
            (pairing.notes if found.basis == "labels" else pairing.problems).append(shift)
    return VersionComparison(
        a=run_info(a.run),
        b=run_info(b.run),
        names=names,
        simulated=a.run.simulated,
        problems=pairing.problems,
        notes=pairing.notes,
        max_regression=max_regression,
        versions=rubrics,
    )


def _rubric(
    pairs: RubricPairs,
    labels: PairLabels | None,
    versions: tuple[Version, Version],
    slicer: Slicer,
    *,
    required: bool,
) -> RubricVersions:
    estimates = _estimates(pairs, labels, np.arange(len(pairs.case_ids)), least_labels=1)
    changes = _changes(pairs.status == FAIL, pairs.changed)
    mended, broken = (np.flatnonzero(changes == sign).tolist() for sign in (-1, 1))
    p_value = change_p_value(changes, Clusters(pairs.groups))
    counts = np.count_nonzero(labels.weights, axis=1).tolist() if labels else [0, 0]
    failed = np.count_nonzero((pairs.status == FAIL) & pairs.changed, axis=1).tolist()
    found = RubricVersions(
        basis="none",
        difference=missing("the rubric has no pass rule", len(changes)),
        judged=Judged(len(mended), len(broken), p_value),
        required=required,
        pair_count=len(changes),
        changed_count=int(pairs.changed.sum()),
        label_counts=(counts[0], counts[1]),
        failed_counts=(failed[0], failed[1]),
        estimates=estimates,
        slices=slicer.slices(
            pairs.rows[1], lambda places: _estimates(pairs, labels, places, _LEAST_IN_SLICE)
        ),
        mended_ids=[pairs.case_ids[place] for place in mended],
        broken_ids=[pairs.case_ids[place] for place in broken],
        broken_cases=_broken_cases(pairs, labels, versions),
    )
    if "failureRateDifference" in estimates:
        found.basis, found.difference = "labels", estimates["failureRateDifference"]
    elif "judgedDifference" in estimates:
        found.basis, found.difference = "judge", estimates["judgedDifference"]
    return found


def _estimates(
    pairs: RubricPairs, labels: PairLabels | None, places: Ints, least_labels: int
) -> Estimates:
    """Measure the pairs at these places. A figure that does not apply to them is left out."""
    changed, groups, status = pairs.changed[places], pairs.groups[places], pairs.status[:, places]
    total = len(places)
    estimates = {}
    if pairs.has_verdicts:
        changes = _changes(status == FAIL, changed)
        # A version whose outputs leave the judge undecided must not pass for a better one.
        undecided = mean_difference(_changes(status != PASS, changed), groups)
        estimates = {
            "judgedDifference": _spanning(total, mean_difference(changes, groups), undecided),
            "worstDifference": _spanning(total, mean_difference(changed.astype(float), groups)),
            "mended": Estimate(int((changes < 0).sum()), None, None, total),
            "broken": Estimate(int((changes > 0).sum()), None, None, total),
        }
        if not changed.any():
            estimates["failureRateDifference"] = estimates["judgedDifference"]
        elif labels and _is_sample(labels.weights[:, places], int(changed.sum()), least_labels):
            estimates["failureRateDifference"] = _spanning(total, *_true(pairs, labels, places))
    scores = np.array([[x.score for x in rows.checks[places]] for rows in pairs.rows], dtype=float)
    scored = ~np.isnan(scores).any(axis=0)
    if scored.any():
        gains = mean_difference(((scores[1] - scores[0]) * changed)[scored], groups[scored])
        estimates["scoreDifference"] = _spanning(int(scored.sum()), gains)
    return estimates


def _changes(fails: Flags, changed: Flags) -> Floats:
    """Return 1 for each broken pair and -1 for each mended. Equal outputs differ by nothing."""
    return np.asarray((fails[1] * 1.0 - fails[0]) * changed)


def _is_sample(weights: Floats, changed: int, least: int) -> bool:
    """Tell whether each version's changed outputs are all labelled, or enough stand for them."""
    counts = np.count_nonzero(weights, axis=1)
    return bool(((counts == changed) | ((counts >= least) & (weights > 1).any(axis=1))).all())


def _true(pairs: RubricPairs, labels: PairLabels, places: Ints) -> list[Difference]:
    """Estimate the true difference, and then again with `unsure` settled for B and against it."""
    expected = labels.expected[:, places]
    unsure = expected == REVIEW
    readings = [(0.5, 0.5), (1, 0), (0, 1)] if unsure.any() else [(0.5, 0.5)]
    return [
        assisted_difference(
            pairs.fail_chance[:, places],
            np.where(unsure, np.array(reading)[:, None], expected == FAIL),
            labels.weights[:, places],
            pairs.changed[places],
            pairs.groups[places],
        )
        for reading in readings
    ]


def _spanning(total: int, *readings: Difference) -> Estimate:
    """Return the first reading's value, with an interval that holds under all of them."""
    low, high = min(float(x.low) for x in readings), max(float(x.high) for x in readings)
    return measured(Interval(float(readings[0].value), low, high), total)


def _forecast(
    found: RubricVersions, pairs: RubricPairs, labels: PairLabels, limit: float | None
) -> Forecast | None:
    """Estimate what would settle the question, or return None if it is settled.

    The labels' part of the variance falls as 1 / labels - 1 / changed outputs. Where that is not
    enough, all of it falls as 1 / inputs, with the same share of them labelled.
    """
    value, low, high = found.difference.value, found.difference.low, found.difference.high
    if value is None or low is None or high is None or low > 0 or high <= (limit or 0):
        return None
    # The interval must come to lie on one side of 0, or within the limit.
    now, margin = (high - low) / 2, abs(value)
    if limit is not None and limit - value > margin:
        now, margin = high - value, limit - value
    margin = max(margin, min(_FINEST_MARGIN, now / 2))
    remaining = min(margin / now, 0.95) ** 2
    share = float(_true(pairs, labels, np.arange(found.pair_count))[0].owed_to_labels)
    count, outputs = sum(found.label_counts), 2 * found.changed_count
    if remaining > 1 - share:
        inverse = 1 / outputs + (1 / count - 1 / outputs) * (remaining - 1 + share) / share
        return Forecast(tidy(margin), math.ceil(1 / inverse) - count, 0)
    growth = 1 / remaining - 1
    return Forecast(tidy(margin), math.ceil(count * growth), math.ceil(found.pair_count * growth))


def _broken_cases(
    pairs: RubricPairs, labels: PairLabels | None, versions: tuple[Version, Version]
) -> list[BrokenCase]:
    """List the cases that B broke: those that labels confirm first, and those they deny last."""
    expected = labels.expected if labels else np.full(pairs.status.shape, UNLABELLED)
    is_settled = expected <= FAIL
    by_judge = _changes(pairs.status == FAIL, pairs.changed) > 0
    by_labels = _changes(np.where(is_settled, expected, pairs.status) == FAIL, pairs.changed) > 0
    order = np.lexsort(
        (pairs.fail_chance[0] - pairs.fail_chance[1], -is_settled.sum(0), ~by_labels)
    )
    found = []
    for place in order[(by_judge | by_labels)[order]][:_SHOWN_CASES].tolist():
        case_id = pairs.case_ids[place]
        cases = [Scrubber().copy(version.cases.get(case_id)) for version in versions]
        texts = _shortened([response_of(case) for case in cases])
        outputs = [
            JudgedOutput(
                STATUSES[status], STATUSES[label] if label < ERROR else None, text if case else None
            )
            for status, label, case, text in zip(
                pairs.status[:, place], expected[:, place], cases, texts, strict=True
            )
        ]
        asked = next((clip(case.input, 300) for case in cases if case and case.input), None)
        found.append(BrokenCase(case_id, asked, *outputs))
    return found


def _shortened(texts: list[str]) -> list[str]:
    """Cut long texts down to the part in which they start to differ."""
    start = 0
    if max(map(len, texts)) > _LONGEST_TEXT:
        differing = (place for place, (x, y) in enumerate(zip_longest(*texts)) if x != y)
        start = max(next(differing, 0) - _LEAD_IN, 0)
    end = start + _LONGEST_TEXT
    return [
        ("[…] " if start else "") + text[start:end] + (" […]" if text[end:] else "")
        for text in texts
    ]


def _notes(pairs: RubricPairs, labels: PairLabels | None) -> list[str]:
    """Say what the figures of one rubric take for granted."""
    name = clip(pairs.rubric_id)
    notes = []
    for letter, status in zip("AB", pairs.status, strict=True):
        if pairs.has_verdicts and (skipped := int((status[pairs.changed] == SKIPPED).sum())):
            notes.append(
                f"{name}: the judge skipped {plural(skipped, 'output')} of {letter}. A "
                "skipped output counts as not failing, unless its label says otherwise"
            )
    if labels and (unsure := int(((labels.expected == REVIEW) & (labels.weights > 0)).sum())):
        notes.append(
            f"{name}: the interval holds either way of settling {plural(unsure, 'label')} of "
            "`unsure`. Settle them to narrow it"
        )
    return notes


def _judge_shift(pairs: RubricPairs) -> str | None:
    """Say so if unchanged outputs fare plainly better in one run, as under another judge."""
    shifts = _changes(pairs.status == FAIL, ~pairs.changed)
    if change_p_value(shifts, Clusters(pairs.groups)) >= _SHIFTED:
        return None
    return (
        f"{clip(pairs.rubric_id)}: the judge itself seems to have changed. It fails "
        f"{int((shifts < 0).sum()):,} unchanged outputs only in A, and {int((shifts > 0).sum()):,} "
        "only in B"
    )
