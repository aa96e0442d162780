"""Measuring a run against labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.benchmark import cautions, detection, population, probabilities
from jevsim.evals.benchmark.answers import answer_figures
from jevsim.evals.benchmark.automation import automation, certify_under_both
from jevsim.evals.benchmark.disagreements import status_disagreements
from jevsim.evals.benchmark.format import METHOD, Benchmark, Level, PickedBy, Result
from jevsim.evals.benchmark.metrics import certify_metrics_under_both, metric_figures
from jevsim.evals.benchmark.numbering import numbering_warnings
from jevsim.evals.benchmark.rows import (
    ERROR,
    FAIL,
    SKIPPED,
    UNLABELLED,
    Rows,
    check_rows,
    respelt,
    sentence_rows,
)
from jevsim.evals.benchmark.selection import Selection, select
from jevsim.evals.benchmark.slices import Slicer
from jevsim.evals.cases.labels import Labels
from jevsim.evals.figures.format import Estimates
from jevsim.evals.run.format import StoredRun, Summary
from jevsim.evals.run.summary import summarise
from jevsim.evals.stats.intervals import Ints


class Tuning(NamedTuple):
    """Another run to pick thresholds on, with its labels."""

    run: StoredRun
    labels: Labels


class _Joined(NamedTuple):
    """A run's checks, or their sentences, joined with the labels."""

    sentences: bool
    selection: Selection
    # How many labels match no row.
    unmatched: int

    @property
    def labelled(self) -> Rows:
        return self.selection.labelled


def benchmark(
    run: StoredRun,
    labels: Labels,
    *,
    labels_path: str,
    target_accuracy: float | None = None,
    by: Sequence[str] = (),
    tuned_on: Tuning | None = None,
    confidences: Sequence[float] = (),
    picked_by: PickedBy | None = None,
    method: int = METHOD,
) -> Benchmark:
    """Measure a run against labels.

    `by` names the metadata fields to slice by, or "rubric". `confidences` adds to the cut-offs at
    which answers are measured. `method` is the edition of the statistical methods.
    """
    tuning: dict[bool, Rows] = {}
    tuning_joins: list[_Joined] = []
    if tuned_on:
        cautions.refuse_overlap(run, tuned_on.run)
        remedy = "Give the tuning run's labels with --tuned-labels."
        tuning_joins = _join(*tuned_on, picked_by, method, remedy)
        tuning = {join.sentences: join.labelled for join in tuning_joins}
        # One file may label both runs, and the other's labels are not missing a prediction.
        tuned = {case.case_id for case in tuned_on.run.cases}
        labels = {key: label for key, label in labels.items() if key[0] not in tuned}
    remedy = "Check that these are the labels of the run's dataset."
    joins = _join(run, labels, picked_by, method, remedy)
    slicer = Slicer(run, by)
    levels = []
    metrics = {}
    for join in joins:
        source = None
        if tuned_on:
            # A level that the tuning labels lack must not fall back on picking from this run.
            source = tuning.get(join.sentences, join.labelled.take(np.arange(0)))
        levels.append(_level(join, labels, slicer, target_accuracy, source, method))
        if not join.sentences and method > 1:
            metrics = metric_figures(join.selection.rows, target_accuracy, source)
    pools = [pool for join in tuning_joins or joins for pool in join.selection.pools]
    if target_accuracy is not None and method > 1 and any(p.basis == "either" for p in pools):
        other = benchmark(
            run,
            labels,
            labels_path="",
            target_accuracy=target_accuracy,
            tuned_on=tuned_on,
            picked_by="verdict",
        ).result
        for level, by_verdict in zip(levels, (other, other.sentences or other), strict=False):
            certify_under_both(level.automation, by_verdict.automation)
        certify_metrics_under_both(metrics, other.metrics)
    answers = {}
    if not joins[0].sentences:
        answers = answer_figures(joins[0].labelled, slicer, confidences)
    warnings = _warnings(run, labels, joins, tuning_joins)
    if target_accuracy is not None or tuned_on:
        warnings += cautions.tuning_warnings(run, tuned_on.run if tuned_on else None)
    info = cautions.run_info(run)
    summary = _measurements(run)
    return Benchmark(
        generated_at=_now() if run.mode == "live" else run.created_at,
        run=info,
        labels_path=portable(labels_path),
        tuned_on=cautions.run_info(tuned_on.run) if tuned_on else None,
        warnings=warnings,
        result=Result(
            **asdict(levels[0]),
            sentences=levels[1] if len(levels) > 1 else None,
            answers=answers,
            metrics=metrics,
            latency_ms=summary.latency_ms,
            usage=summary.usage,
            cost=None if run.simulated else run.cost,
            simulated=run.simulated,
            mode=run.mode,
            model=info.model,
        ),
    )


def portable(path: str) -> str:
    """Spell a path so that it says nothing about this machine."""
    return Path(path).name if Path(path).is_absolute() else Path(path).as_posix()


def _join(
    run: StoredRun, labels: Labels, picked_by: PickedBy | None, method: int, remedy: str
) -> list[_Joined]:
    """Join the labels with the run's checks, its sentences or both: whichever they are for."""
    checks = check_rows(run, labels)
    if method == 1:
        checks = replace(checks, group=checks.case)
    names = Counter([name for _, name in labels])
    of_parts = [name for name in names.keys() - set(checks.rubric_ids) if "#" in name]
    part_labels = sum(names[name] for name in of_parts)
    levels = [(False, checks, len(labels) - part_labels)]
    if of_parts:
        rubric_ids = {name.partition("#")[0] for name in of_parts}
        levels.append((True, sentence_rows(checks, labels, rubric_ids), part_labels))
    joins = []
    for sentences, rows, count in levels:
        if count:
            matched = np.count_nonzero((rows.expected != UNLABELLED) & rows.is_head)
            joins.append(_Joined(sentences, select(rows, labels, picked_by), count - int(matched)))
    if any(join.unmatched for join in joins):
        mended = respelt(labels, run)
        if mended is not labels:
            return _join(run, mended, picked_by, method, remedy)
    if not any(len(join.labelled) for join in joins):
        first_check = checks.describe(0) if len(checks) else "no checks"
        label = next((f"case {clip(c)!r}, rubric {clip(r)!r}" for c, r in labels), "other cases")
        raise InputError(
            f"no label matches a check: the run starts with {first_check}, and the labels with "
            f"{label}. {remedy}"
        )
    return joins


def _warnings(
    run: StoredRun, labels: Labels, joins: list[_Joined], tuning_joins: list[_Joined]
) -> list[str]:
    """List the ways in which the labels or the run may make the figures mislead."""
    warnings = []
    if run.simulated:
        warnings += cautions.unseen_labels([join.labelled for join in joins])
    if joins[-1].sentences:
        warnings += numbering_warnings(joins[-1].labelled)
    warnings += cautions.queue_warnings(labels) + _selection_warnings(joins)
    warnings += [f"in the tuning run, {warning}" for warning in _selection_warnings(tuning_joins)]
    return warnings + cautions.model_warnings(run)


def _selection_warnings(joins: list[_Joined]) -> list[str]:
    warnings = []
    for join in joins:
        prefix = "among the sentences of " if join.sentences else ""
        warnings += [prefix + warning for warning in join.selection.warnings]
        warnings += [f"{prefix}{obstacle}." for obstacle in join.selection.obstacles]
    return warnings


def _level(
    join: _Joined,
    labels: Labels,
    slicer: Slicer,
    target: float | None,
    tuning: Rows | None,
    method: int,
) -> Level:
    """Measure the checks, or the sentences."""
    rows = join.labelled
    every = join.selection.rows
    pools = join.selection.pools
    excluded = probabilities.exclusions(rows, sentences=join.sentences)
    with_status = rows.take(rows.expected < ERROR)
    answered = with_status.take(with_status.status != ERROR)
    estimates = {
        "auroc": probabilities.auroc(rows),
        "flipRate": detection.flip_rates(answered, answered.status)[0],
        "anyFlipRate": detection.any_flip_rate(answered),
        "alwaysPassing": detection.always_passing(rows),
    }
    sources: Counter[str] = Counter()
    for source, count in Counter(map(attrgetter("source"), rows.labels)).items():
        sources[source or "synthetic"] += count

    def measure(places: Ints) -> Estimates:
        return _slice_estimates(with_status.take(places), excluded)

    binary = int(np.count_nonzero(rows.expected <= FAIL))
    return Level(
        level="sentence" if join.sentences else "case",
        sample_count=len(rows),
        case_count=rows.case_count,
        group_count=rows.clusters.count if rows.clusters.count < rows.case_count else None,
        labels_without_prediction=join.unmatched,
        predictions_without_label=len(every) - len(rows),
        skipped_without_label=int(
            np.count_nonzero((every.expected == UNLABELLED) & (every.status == SKIPPED))
        ),
        binary_label_count=binary,
        undecidable_label_count=len(with_status) - binary,
        label_sources=dict(sorted(sources.items())),
        execution_errors=int(np.count_nonzero(rows.status == ERROR)),
        matrix=detection.matrix(rows),
        failure_detection=detection.failure_detection(rows),
        abstention=detection.abstention(rows),
        undecidable=detection.undecidable(rows),
        automation=automation(rows, target, tuning, beat_one_verdict=method > 1),
        calibration=probabilities.calibration(rows, excluded),
        auroc=estimates["auroc"].value,
        flip_rate=estimates["flipRate"].value,
        estimates=estimates,
        corrected=population.corrected_rates(every, pools),
        population=population.populations(pools),
        weighted=rows.clusters.weights is not None,
        readings=population.readings(pools),
        obstacles=join.selection.obstacles,
        slices=slicer.slices(with_status, measure),
        disagreements=status_disagreements(rows, labels),
    )


def _slice_estimates(rows: Rows, excluded: dict[str, str]) -> Estimates:
    """Measure the figures that each slice gets."""
    calibrated = probabilities.calibrated_rows(rows, excluded)
    return detection.failure_detection(rows).estimates | {
        "reviewRateOnBinary": detection.abstention(rows).estimates["reviewRateOnBinary"],
        "auroc": probabilities.auroc(rows),
        "expectedCalibrationError": probabilities.calibration_error(calibrated),
    }


def _measurements(run: StoredRun) -> Summary:
    """Return the run's latency and tokens. A simulated run has neither."""
    if run.simulated:
        return Summary()
    return run.summary or summarise((case for case in run.cases if case.request), simulated=False)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
