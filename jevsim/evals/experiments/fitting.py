"""Fitting a profile to a run and its labels, and measuring how well it fits.

There is a table for each rubric and kind of label: verdicts, sentences or whole answers. A metric,
a tool rule, two readers' mean and the worst of several sentences are no single answer, so they get
none.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural
from jevsim.core.tolerance import EPSILON
from jevsim.core.wire.limits import MAX_OPTIONS
from jevsim.core.wire.questions import NOUL_OPTIONS
from jevsim.evals.benchmark.answers import Picks, read_picks, sole_answer
from jevsim.evals.benchmark.probabilities import exclusions
from jevsim.evals.benchmark.rows import REVIEW, Rows, check_rows, groups, respelt, sentence_rows
from jevsim.evals.benchmark.selection import thinned
from jevsim.evals.cases.labels import Labels
from jevsim.evals.compare.judges import compare
from jevsim.evals.experiments.batches import run_batches
from jevsim.evals.experiments.tabulating import Sample, tabulate
from jevsim.evals.run.format import StoredRun
from jevsim.evals.stats.calibration import bin_of
from jevsim.simulator.draws import Floats, Integers
from jevsim.simulator.profiles import VERDICT_OPTIONS, Profile, Table, TableType, Traits
from jevsim.simulator.tables import whole_answers
from jevsim.simulator.trials import answer_model, simulate_answers

FIT_FIGURES = ("accuracy", "ECE", "coverage at 0.9")
_BINS = 10
MIN_LABELS = 50
MIN_EACH = 10
_SIMULATED_ANSWERS = 200_000


class FigureFit(NamedTuple):
    """A real figure, and the mean and middle 95% of those simulated for the same labels."""

    name: str
    real: float
    simulated: float
    low: float
    high: float


class TableFit(NamedTuple):
    """A fitted table, and how near its simulated figures come to the real ones."""

    table: Table
    figures: list[FigureFit]


class Fit(NamedTuple):
    """A fitted profile, how well each of its tables fits, and warnings about the fit."""

    profile: Profile
    tables: list[TableFit]
    notes: list[str]


class _UnfitError(Exception):
    """One rubric can't be fitted. The message says why."""


def fit_profile(run: StoredRun, labels: Labels, name: str) -> Fit:
    """Fit a table to each rubric that has enough labels, from the first answer to each item."""
    if run.simulated:
        raise InputError(
            "the run is simulated, so a profile of it would only describe the simulator. "
            "Fit a recorded or imported run."
        )
    fits = []
    notes = []
    given = len(labels)
    labels = thinned(respelt(labels, run))
    if len(labels) < given:
        notes.append(
            f"The labels were chosen with unequal chances, so the fit uses {len(labels):,} of the "
            f"{given:,}, which make a fair sample."
        )
    for rubric, make in _candidates(check_rows(run, labels), labels):
        try:
            sample = make()
            notes += _check_size(sample)
        except _UnfitError as error:
            notes.append(f"No table for {rubric}: {error}.")
        else:
            table = tabulate(sample)
            fits.append(TableFit(table, _figures(table, sample)))
    if not fits:
        cause = " ".join(notes) or "No label is for a check of this run that has probabilities."
        raise InputError(f"there is nothing to fit. {cause}")
    model = run.provider and run.provider.model
    where = f" in run {run.run_id}" if run.run_id else ""
    source = f"The answers of {model or 'an unnamed judge'}{where}."
    profile = Profile(name=name, source=source, tables=[fit.table for fit in fits])
    return Fit(profile, fits, notes)


def _candidates(checks: Rows, labels: Labels) -> Iterator[tuple[str, Callable[[], Sample]]]:
    """Yield each table that might be fitted: its description, and a maker of its sample."""
    with_answer = [bool(label) and label.answer is not None for label in checks.labels]
    answered = [sole_answer(check) is not None for check in checks.checks]
    for rubric, rows in _by_rubric(checks.take(np.logical_and(with_answer, answered))):
        yield f"the answers of {clip(rubric)!r}", partial(_answer_sample, rubric, rows)
    split = {name.partition("#")[0] for _, name in labels if "#" in name}
    for level, sentences in ((checks, False), (sentence_rows(checks, labels, split), True)):
        excluded = exclusions(level, sentences=sentences)
        scored = (level.expected <= REVIEW) & (level.status <= REVIEW) & ~np.isnan(level.fail_mass)
        for rubric, rows in _by_rubric(level.take(scored)):
            make = partial(_verdict_sample, rubric, rows, sentences, excluded.get(rubric))
            yield f"the {'sentences' if sentences else 'cases'} of {clip(rubric)!r}", make


def _by_rubric(rows: Rows) -> Iterator[tuple[str, Rows]]:
    for rubric, places in groups(rows.rubric):
        yield rows.rubric_ids[rubric], rows.take(places)


def _verdict_sample(rubric: str, rows: Rows, sentences: bool, exclusion: str | None) -> Sample:
    """Make the sample of a rubric whose labels are pass, fail or review."""
    if exclusion:
        raise _UnfitError(exclusion)
    rest = np.maximum(1 - rows.pass_mass - rows.fail_mass, 0).round(9)
    masses = np.column_stack([rows.pass_mass, rows.fail_mass, rest])
    sample = _sample(rubric, "verdict", VERDICT_OPTIONS, rows, rows.expected, masses)
    return sample._replace(unit="sentence") if sentences else sample


def _answer_sample(rubric: str, rows: Rows) -> Sample:
    """Make the sample of a rubric whose labels name the true option."""
    answers = [answer for answer in map(sole_answer, rows.checks) if answer]
    if not all(answer.probabilities for answer in answers):
        return _pick_sample(rubric, rows, read_picks(rows, answers), answers[0].type == "score")
    offered = answers[0].probabilities.keys()
    if any(answer.probabilities.keys() != offered for answer in answers):
        raise _UnfitError("its options differ from case to case")
    if not 2 <= len(offered) <= MAX_OPTIONS:
        raise _UnfitError(f"it needs 2 to {MAX_OPTIONS} options")
    kind: TableType = "choice"
    options = tuple(offered)
    levels = tuple(map(str, range(len(offered))))
    if answers[0].type == "noul" and offered == set(NOUL_OPTIONS):
        kind, options = "noul", NOUL_OPTIONS
    elif answers[0].type == "score" and offered == set(levels):
        kind, options = "score", levels
    table = np.array([[answer.probabilities[option] for option in options] for answer in answers])
    truths = read_picks(rows, answers)
    order = np.array([options.index(option) for option in truths.options])
    return _sample(rubric, kind, options, rows, order[truths.target], table)


def _pick_sample(rubric: str, rows: Rows, picks: Picks, ordered: bool) -> Sample:
    """Make the sample of a rubric whose answers give only their pick and its probability."""
    size = len(picks.options)
    if np.isnan(picks.confidence).any():
        raise _UnfitError("some of its answers have no probability")
    if not 2 <= size <= MAX_OPTIONS:
        raise _UnfitError(f"it needs 2 to {MAX_OPTIONS} options")
    answers = whole_answers(picks.target, picks.pick, picks.confidence, size, ordered=ordered)
    kind: TableType = "score" if ordered else "choice"
    sample = _sample(rubric, kind, tuple(picks.options), rows, picks.target, answers)
    return sample._replace(picks_only=True)


def _sample(
    rubric: str,
    kind: TableType,
    options: tuple[str, ...],
    rows: Rows,
    truths: Integers,
    answers: Floats,
) -> Sample:
    """Split the rows into each item's first answer and its repeats."""
    order = np.lexsort((rows.repeat, rows.units.ids))
    items = rows.units.ids[order]
    first = np.diff(items, prepend=-1) > 0
    firsts, later = order[first], order[~first]
    return Sample(
        rubric, kind, options, truths[firsts], answers[firsts], items[~first], answers[later]
    )


def _check_size(sample: Sample) -> list[str]:
    """Refuse too few labels, and say which truths rest on few."""
    counts = np.bincount(sample.truths, minlength=len(sample.options))
    if counts.sum() < MIN_LABELS:
        raise _UnfitError(
            f"it has {plural(int(counts.sum()), 'label')}, and a fit takes {MIN_LABELS}"
        )
    two_way = sample.type in ("verdict", "noul")
    rare = [
        f"{clip(option)} ({count})"
        for option, count in zip(sample.options, counts, strict=True)
        if count < MIN_EACH and (count or sample.type != "verdict" or option != "review")
    ]
    if two_way and counts[:2].min() < MIN_EACH:
        needed = " and of ".join(sample.options[:2])
        raise _UnfitError(
            f"a fit takes {MIN_EACH} labels of {needed}, and it has too few of {rare[0]}"
        )
    if not rare:
        return []
    listed = clip(", ".join(rare), 200)
    return [f"In {clip(sample.rubric or '')!r}, few labels stand behind: {listed}."]


def fit_figures(answers: Floats, truths: Integers) -> Floats:
    """Return `FIT_FIGURES` for each trial, from answers shaped (trials, answers, options).

    Unlike a benchmark's figures, these are worked out for many trials at once, with no weights or
    intervals. They serve only to set simulated answers beside real ones.
    """
    answers = answers / answers.sum(axis=-1, keepdims=True)
    confidence = answers.max(axis=-1)
    right = answers.argmax(axis=-1) == truths
    trials, size = right.shape
    bins = bin_of(confidence, _BINS)
    cells = (bins + _BINS * np.arange(trials)[:, None]).ravel()
    gaps = np.bincount(cells, (confidence - right).ravel(), trials * _BINS).reshape(trials, _BINS)
    covered = confidence >= 0.9 - EPSILON
    return np.stack([right.mean(axis=1), np.abs(gaps).sum(axis=1) / size, covered.mean(axis=1)], 1)


def _figures(table: Table, sample: Sample) -> list[FigureFit]:
    """Simulate the sample's labels many times, and set the figures beside the real ones."""
    names = list(FIT_FIGURES)
    real = fit_figures(sample.answers[None], sample.truths)[0].tolist()
    if table.jitter is not None:
        names.append("mass moved by a repeat")
        real.append(sample.mean_change(sample.answers[sample.repeated], sample.repeats))
    size = sample.answers.size
    trials = min(max(_SIMULATED_ANSWERS // size, 20), 400)
    work = partial(_simulated_figures, table, sample)
    simulated = np.vstack([*run_batches(work, trials, size, None)])
    return [
        FigureFit(name, value, float(values.mean()), *np.quantile(values, (0.025, 0.975)))
        for name, value, values in zip(names, real, simulated.T, strict=True)
    ]


def _simulated_figures(table: Table, sample: Sample, seeds: range) -> Floats:
    truths = sample.truths
    model = answer_model(Profile(tables=[table]), table, truths)
    answers = simulate_answers(model, truths, seeds)
    if table.jitter is None:
        return fit_figures(answers, truths)
    repeats = simulate_answers(model, truths, seeds, repeat=1)
    changes = list(map(sample.mean_change, answers, repeats))
    return np.column_stack([fit_figures(answers, truths), changes])


def fit_correlation(
    profile: Profile, first: StoredRun, second: StoredRun, labels: Labels
) -> dict[str, float]:
    """Give the second run's profile each rubric's correlation of errors, as `compare` has it."""
    if first.simulated:
        raise InputError(
            "the run in --beside is simulated. Give a real judge's run of these cases."
        )
    found = {
        scope.rubric_id: round(estimate.value, 3)
        for scope in compare([first, second], [None, None], labels, shared=True).rubrics
        if (estimate := scope.runs[1].estimates.get("errorCorrelation"))
        and estimate.value is not None
        and scope.rubric_id
    }
    if not found:
        raise InputError(
            "no correlation can be fitted: each run has to be both right and wrong on labelled "
            "checks that they share."
        )
    if len(found) == 1:
        # Then it serves under any rubric's name, as a lone table does.
        [profile.correlation] = found.values()
    else:
        profile.rubrics = {rubric: Traits(correlation=value) for rubric, value in found.items()}
    return found
