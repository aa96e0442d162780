"""Measuring a run against labels."""

from collections import Counter
from collections.abc import Sequence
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
from jevsim.evals.benchmark.automation import automation
from jevsim.evals.benchmark.disagreements import status_disagreements
from jevsim.evals.benchmark.format import Benchmark, Level, PickedBy, Result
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
    sentences: bool
    selection: Selection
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
) -> Benchmark:
    """`by` names metadata fields, or "rubric". `confidences` adds to the answers' cut-offs."""
    tuning: dict[bool, Rows] = {}
    tuning_joins: list[_Joined] = []
    if tuned_on:
        cautions.refuse_overlap(run, tuned_on.run)
        remedy = "Give the tuning run's labels with --tuned-labels."
        tuning_joins = _join(*tuned_on, picked_by, remedy)
        tuning = {join.sentences: join.labelled for join in tuning_joins}
        # One file may label both runs, and the other's labels are not missing a prediction.
        tuned = {case.case_id for case in tuned_on.run.cases}
        labels = {key: label for key, label in labels.items() if key[0] not in tuned}
    joins = _join(run, labels, picked_by, "Check that these are the labels of the run's dataset.")
    slicer, levels = Slicer(run, by), []
    for join in joins:
        # A level that the tuning labels lack must not fall back on picking from this run.
        source = tuning.get(join.sentences, join.labelled.take(np.arange(0))) if tuned_on else None
        levels.append(_level(join, labels, slicer, target_accuracy, source))
    info, summary = cautions.run_info(run), _measurements(run)
    warnings = cautions.unseen_labels([join.labelled for join in joins]) if run.simulated else []
    warnings += numbering_warnings(joins[-1].labelled) if joins[-1].sentences else []
    warnings += cautions.queue_warnings(labels) + _selection_warnings(joins)
    warnings += [f"in the tuning run, {warning}" for warning in _selection_warnings(tuning_joins)]
    warnings += cautions.model_warnings(run)
    if target_accuracy is not None:
        warnings += cautions.tuning_warnings(run, tuned_on.run if tuned_on else None)
    return Benchmark(
        generated_at=_now() if run.mode == "live" else run.created_at,
        run=info,
        labels_path=portable(labels_path),
        tuned_on=cautions.run_info(tuned_on.run) if tuned_on else None,
        warnings=warnings,
        result=Result(
            **asdict(levels[0]),
            sentences=levels[1] if len(levels) > 1 else None,
            answers={}
            if joins[0].sentences
            else answer_figures(joins[0].labelled, slicer, confidences),
            latency_ms=summary.latency_ms,
            usage=summary.usage,
            cost=None if run.simulated else run.cost,
            simulated=run.simulated,
            mode=run.mode,
            model=info.model,
        ),
    )


def portable(path: str) -> str:
    """A path that says nothing about this machine."""
    return Path(path).name if Path(path).is_absolute() else Path(path).as_posix()


def _join(run: StoredRun, labels: Labels, picked_by: PickedBy | None, remedy: str) -> list[_Joined]:
    """The case level, the sentence level or both: whichever the labels are for."""
    checks = check_rows(run, labels)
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
    if any(join.unmatched for join in joins) and (mended := respelt(labels, run)) is not labels:
        return _join(run, mended, picked_by, remedy)
    if not any(len(join.labelled) for join in joins):
        has = checks.describe(0) if len(checks) else "no checks"
        label = next((f"case {clip(c)!r}, rubric {clip(r)!r}" for c, r in labels), "other cases")
        raise InputError(
            f"no label matches a check: the run starts with {has}, and the labels with {label}. "
            f"{remedy}"
        )
    return joins


def _selection_warnings(joins: list[_Joined]) -> list[str]:
    return [
        "among the sentences of " * join.sentences + warning
        for join in joins
        for warning in join.selection.warnings + [f"{x}." for x in join.selection.obstacles]
    ]


def _level(
    join: _Joined, labels: Labels, slicer: Slicer, target: float | None, tuning: Rows | None
) -> Level:
    rows, every, pools = join.labelled, join.selection.rows, join.selection.pools
    excluded = probabilities.exclusions(rows, sentences=join.sentences)
    with_status = rows.take(rows.expected < ERROR)
    answered = with_status.take(with_status.status != ERROR)
    estimates = {
        "auroc": probabilities.auroc(rows),
        "flipRate": detection.flip_rates(answered, answered.status)[0],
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
        case_count=rows.clusters.count,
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
        automation=automation(rows, target, tuning),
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
    calibrated = probabilities.calibrated_rows(rows, excluded)
    return detection.failure_detection(rows).estimates | {
        "reviewRateOnBinary": detection.abstention(rows).estimates["reviewRateOnBinary"],
        "auroc": probabilities.auroc(rows),
        "expectedCalibrationError": probabilities.calibration_error(calibrated),
    }


def _measurements(run: StoredRun) -> Summary:
    if run.simulated:
        return Summary()
    return run.summary or summarise((case for case in run.cases if case.request), simulated=False)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
