"""Runs side by side: their tables by rubric, and accuracy against cost."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.blocks import figure_cell, meanings, rates
from jevsim.evals.compare.format import LETTERS, ComparedRun, Comparison, RubricFigures, RunFigures
from jevsim.evals.figures.figure import Figure, FigureGroup
from jevsim.evals.figures.format import Estimate, Estimates
from jevsim.evals.figures.table import SIDE_BY_SIDE
from jevsim.evals.report.blocks import Axis, Cell, Chart, Grid, ReportBlock, Text
from jevsim.evals.report.figures import NOT_AVAILABLE, dollars, in_points, percent

_ALL = "All rubrics"
_SUMMARY = ("recallOnAll", "precision", "accuracyOnAll", "undecided")


class Spend(Protocol):
    """Anything that has a cost and a time: a run's figures, or a point of a cascade."""

    usd_per_thousand: float | None
    mean_ms: float | None


class Costs(NamedTuple):
    """The x axis of a chart of accuracy against money or time."""

    noun: str
    axis: Axis
    values: list[float]


def describe_compared_run(compared_run: ComparedRun) -> str:
    facts = [clip(compared_run.name)] if compared_run.name else []
    facts += [
        f"model {clip(compared_run.run.model or 'not named')}",
        f"mode {clip(compared_run.run.mode)}",
    ]
    if compared_run.estimated_usd is not None:
        facts.append(f"about {dollars(compared_run.estimated_usd)}")
    if (times := compared_run.latency_ms) and times.p50 is not None and times.p95 is not None:
        facts.append(f"p50 {times.p50:,.0f} ms and p95 {times.p95:,.0f} ms a case")
    return ", ".join(facts)


def gist(comparison: Comparison) -> list[str]:
    """Say of each later run whether it catches more failures than A, and is right more often."""
    if not comparison.overall:
        return []
    first, *rivals = comparison.overall.runs
    lines = []
    for letter, run in zip(LETTERS[1:], rivals, strict=False):
        lines += [*_on_failures(letter, run, first), *_on_accuracy(letter, run)]
    lines += always_passing_line(first.estimates)
    if rivals[1:] and rivals[0].adjusted_p_values:
        lines.append(
            f"These findings allow for {len(rivals)} comparisons with A. Each interval is for its "
            "own comparison alone."
        )
    return lines


def always_passing_line(estimates: Estimates) -> list[str]:
    """Say what a judge that passes everything would score, where the labels tell."""
    passing = estimates.get("alwaysPassing")
    if passing is None or passing.value is None:
        return []
    return [f"Always passing would be right on {percent(passing.value)}, and catch no failure."]


def _on_failures(letter: str, run: RunFigures, first: RunFigures) -> Iterator[str]:
    """Set a run's recall and precision beside those of A."""
    change = run.estimates.get("recallDifference")
    if change is None or change.value is None:
        return
    recall, precision = (
        f"{percent(run.estimates[key].value)} against {percent(first.estimates[key].value)}"
        for key in ("recallOnAll", "precision")
    )
    finding = f"{letter} is not shown to differ from A in the failures that it catches"
    if is_shown(change, (run.adjusted_p_values or {}).get("recallDifference")):
        finding = f"{letter} catches {'more' if change.value > 0 else 'fewer'} failures than A"
    failures = plural(change.total, "labelled failure")
    yield f"{finding}: recall is {recall}, or {points(change)} on {failures}."
    change = run.estimates["precisionDifference"]
    difference = "" if change.value is None else f", or {points(change)}"
    yield f"Its precision is {precision}{difference}."


def _on_accuracy(letter: str, run: RunFigures) -> Iterator[str]:
    """Say whether a run is right more often than A, unless passing more is all that does it."""
    change = run.estimates.get("difference")
    # Earlier releases stored no adjusted value.
    p_value = (run.adjusted_p_values or {}).get("difference", run.p_value)
    if change is None or change.value is None or p_value is None:
        return
    figures = f"{points(change)} on {plural(change.total, 'labelled check')}"
    if not is_shown(change, p_value):
        # Near the edge, the exact test is the more cautious of the two.
        test = f", p = {p_value:.2f}" if is_shown(change, 0) else ""
        yield f"The labels can't tell {letter} from A: {figures}{test}."
    elif run.owed_to_passing:
        ahead = letter if change.value > 0 else "A"
        yield (
            f"Its accuracy differs by {figures}. That is no reason to prefer {ahead}, which leads "
            "only by passing more checks."
        )
    else:
        direction = "more" if change.value > 0 else "less"
        yield f"{letter} is right {direction} often than A: {figures}."


def is_shown(change: Estimate, p_value: float | None) -> bool:
    """Tell whether both the test and the interval rule out that there is no difference."""
    return p_value is not None and p_value < 0.05 and (change.low or 0) * (change.high or 0) > 0


def points(change: Estimate) -> str:
    """Word a difference of two shares, for use in a sentence."""
    value, ends = in_points(change)
    return f"{value} points (95% interval {ends})"


def spend_columns(spends: Sequence[Spend]) -> dict[str, list[Cell]]:
    """Make the columns of cost and of time, if anything in them was measured."""
    usd = [None if s.usd_per_thousand is None else price(s.usd_per_thousand) for s in spends]
    ms = [None if s.mean_ms is None else f"{s.mean_ms:,.0f} ms" for s in spends]
    return {
        name: [Cell(text or NOT_AVAILABLE) for text in texts]
        for name, texts in (("1,000 checks", usd), ("Time a check", ms))
        if any(texts)
    }


def price(usd: float) -> str:
    return dollars(float(f"{usd:.3g}") if usd < 1 else usd)


def costs_of(spends: Sequence[Spend]) -> Costs | None:
    """Choose money as the measure if all have a price, or else time if all have that."""
    usd = [s.usd_per_thousand for s in spends if s.usd_per_thousand is not None]
    seconds = [s.mean_ms / 1000 for s in spends if s.mean_ms is not None]
    for noun, name, values in (
        ("cost", "Dollars for 1,000 checks", usd),
        ("time", "The judges' seconds a check", seconds),
    ):
        if len(values) == len(spends) and any(values):
            return Costs(noun, Axis(name, limits=(0, 1.08 * max(values)), fractions=True), values)
    return None


def accuracy_axis(estimates: Sequence[Estimate]) -> Axis:
    """Make an axis that spans only the intervals, since a few points are what matters."""
    low, high = min(e.low or 0 for e in estimates), max(e.high or 1 for e in estimates)
    limits = math.floor(low * 20) / 20, math.ceil(high * 20) / 20
    return Axis("Right", percent=True, limits=limits)


def summary_table(comparison: Comparison) -> Grid | None:
    """Show the few figures that a choice rests on, with a row for each run."""
    if not (overall := comparison.overall):
        return None
    figures = {
        heading: figure
        for group in SIDE_BY_SIDE
        for heading, figure in group.columns().items()
        if figure.key in _SUMMARY and any(_has(run, figure.key) for run in overall.runs)
    }
    columns = {name: [_cell(run, f) for run in overall.runs] for name, f in figures.items()}
    columns |= spend_columns(overall.runs)
    judges = map(judge_cell, range(len(overall.runs)))
    rows = list(zip(judges, *columns.values(), strict=True))
    return Grid("", ["Judge", *columns], rows, meanings=meanings(figures)) if columns else None


def judge_cell(place: int, suffix: str = "") -> Cell:
    return Cell(LETTERS[place] + suffix, judge=place)


def side_by_side_blocks(comparison: Comparison, names: Sequence[str]) -> Iterator[ReportBlock]:
    """Show the runs side by side: a chart, their figures, and their cost and time."""
    if not (overall := comparison.overall):
        return
    yield from _chart(overall, names)
    yield from figure_tables(comparison, *SIDE_BY_SIDE)
    entries = _entries(comparison)
    if columns := spend_columns([run for _, _, run in entries]):
        yield from _table("Cost and time", entries, columns)
        if comparison.rubrics[1:]:
            yield Text("A case's cost and time are split among its rubrics by question.", "quiet")


def _entries(comparison: Comparison) -> list[tuple[str, str, RunFigures]]:
    """List the rows of the tables: a rubric's name, a run's letter and its figures."""
    overall = [comparison.overall] if comparison.overall and comparison.rubrics[1:] else []
    return [
        (_scope_name(scope), letter, run)
        for scope in (*overall, *comparison.rubrics)
        for letter, run in zip(LETTERS, scope.runs, strict=False)
    ]


def figure_tables(comparison: Comparison, *groups: FigureGroup) -> Iterator[Grid]:
    """Show a table for each group, with the runs and the figures that have something to show."""
    entries = _entries(comparison)
    for group in groups:
        shown = [entry for entry in entries if any(_has(entry[2], figure.key) for figure in group)]
        figures = {
            heading: figure
            for heading, figure in group.columns().items()
            if any(_has(run, figure.key) for _, _, run in shown)
            and not any(figure.replaced_by in run.estimates for _, _, run in shown)
        }
        columns = {
            heading: [_cell(run, figure) for _, _, run in shown]
            for heading, figure in figures.items()
        }
        for table in _table(group.title, shown, columns):
            yield table._replace(meanings=meanings(figures))


def _scope_name(scope: RubricFigures) -> str:
    return _ALL if scope.rubric_id is None else clip(scope.rubric_id, 40)


def _has(run: RunFigures, key: str) -> bool:
    estimate = run.estimates.get(key)
    if estimate is None or estimate.value is None:
        return False
    # A column of checks left undecided is worth its room only if there are some.
    return key != "undecided" or estimate.value > 0


def _cell(run: RunFigures, figure: Figure) -> Cell:
    estimate = run.estimates.get(figure.key)
    if estimate is None:
        return Cell("")
    if figure.key in ("undecided", "alwaysPassing") or estimate.value is None:
        return Cell(percent(estimate.value))
    return figure_cell(figure, estimate)


def _table(
    title: str, entries: Sequence[tuple[str, str, RunFigures]], columns: dict[str, list[Cell]]
) -> Iterator[Grid]:
    rows: list[list[Cell | str]] = []
    previous = None
    for (name, letter, _), *cells in zip(entries, *columns.values(), strict=True):
        rows.append(["" if name == previous else name, judge_cell(LETTERS.index(letter)), *cells])
        previous = name
    if rows:
        yield Grid(title, ["Rubric", "Run", *columns], rows, left=2)


def _chart(overall: RubricFigures, names: Sequence[str]) -> Iterator[Chart]:
    costs = costs_of(overall.runs)
    if not costs or not all(_has(run, "accuracyOnAll") for run in overall.runs):
        return
    accuracies = [run.estimates["accuracyOnAll"] for run in overall.runs]
    named = enumerate(zip(names, costs.values, accuracies, strict=False))
    yield Chart(
        f"Accuracy against {costs.noun}",
        f"Each dot is a run, with its 95% interval. n = {accuracies[0].total:,}.",
        costs.axis,
        accuracy_axis(accuracies),
        [
            rates(name, [cost], [right])._replace(style="points", judge=place)
            for place, (name, cost, right) in named
        ],
    )
