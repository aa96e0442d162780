"""A comparison's report."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark import links
from jevsim.evals.benchmark.blocks import case_cell, confusion, gate_alerts, tiles
from jevsim.evals.benchmark.population_report import WEIGHTED
from jevsim.evals.compare.choice import comparison_choice, judge_names
from jevsim.evals.compare.format import LETTERS, ComparedRun, Comparison, Paired
from jevsim.evals.compare.side_by_side_report import (
    describe_compared_run,
    gist,
    side_by_side_blocks,
    summary_table,
)
from jevsim.evals.figures.table import CHANGES, PAIRED
from jevsim.evals.report.blocks import Cell, Grid, Heading, ReportBlock, Text
from jevsim.evals.report.figures import decimal
from jevsim.evals.report.report import Report
from jevsim.evals.rubrics.checks import STATUSES

_SHOWN_FLIPS = 15
_MCNEMAR = (
    "McNemar's p is how often two equally good judges would split this unevenly by luck. "
    "Below 0.05, luck is an unlikely cause."
)


def comparison_report(comparison: Comparison) -> Report:
    alerts = list(gate_alerts(comparison.verdict))
    if comparison.problems:
        alerts.insert(0, Text("These runs can't be compared in full.", "warning"))
    # The first release's files have no `runs`.
    runs = comparison.runs or [
        ComparedRun(None, x, None, None) for x in (comparison.a, comparison.b)
    ]
    names = judge_names(runs)
    several = f"{len(runs)} runs, each against {names[0]}"
    return Report(
        kind="Comparison",
        title=several if comparison.others else f"{names[0]} against {names[1]}",
        simulated=comparison.simulated,
        facts=dict(zip(LETTERS, map(describe_compared_run, runs), strict=False)),
        judges=names,
        verdict=comparison_choice(comparison, names),
        headline=summary_table(comparison),
        lead=gist(comparison),
        blocks=list(_blocks(comparison, names)),
        alerts=alerts,
    )


def _blocks(result: Comparison, names: list[str]) -> Iterator[ReportBlock]:
    yield from (Text(f"Note: {note}.") for note in result.notes)
    yield from side_by_side_blocks(result, names)
    if not result.compared:
        return
    for letter, pair in zip(LETTERS[1:], [result, *result.others], strict=False):
        yield Heading(f"From A to {letter}")
        yield from _changes(pair, letter, _SHOWN_FLIPS // (1 + len(result.others)) or 1)


def _changes(result: Comparison, letter: str, shown: int) -> Iterator[ReportBlock]:
    """Show what changed from A to one later run, listing at most `shown` flips."""
    yield from tiles(f"{plural(result.compared, 'check')} compared", CHANGES, result.estimates)
    largest = decimal(result.max_drift)
    yield Text(f"New failures: {result.new_failures:,}. Largest drift: {largest}.")
    if result.flips:
        statuses = STATUSES[:-1]
        title = f"Statuses in A (rows) and in {letter}"
        yield confusion(title, result.matrix, statuses, partial(links.of_change, letter), statuses)
        rows: list[list[Cell | str]] = [
            [
                case_cell(flip.case_id, flip.repeat),
                *(
                    clip(x or "", 24)
                    for x in (flip.rubric_id, flip.before, flip.after, flip.expected)
                ),
                decimal(flip.drift),
            ]
            for flip in result.flips[:shown]
        ]
        yield Grid(
            "Flipped checks",
            ["Case", "Rubric", "A", letter, "Label", "Drift"],
            rows,
            left=5,
            meanings=[("Drift", "This is how far the probabilities moved, from 0 to 1.")],
        )
        if more := len(result.flips) - len(rows):
            yield Text(f"And {more:,} more, which --out lists.", "quiet")
    if result.paired:
        yield from _paired(result.paired, letter)


def _paired(paired: Paired, letter: str) -> Iterator[ReportBlock]:
    """Show both runs against the labels, with McNemar's test."""
    # The table calls the later run B, whichever it is.
    figures = [
        replace(figure, name=figure.name.replace(" in B", f" in {letter}")) for figure in PAIRED
    ]
    yield from tiles("Against the labels", figures, paired.estimates)
    cases = ""
    if (paired.fixed, paired.broken) != (paired.cases_better, paired.cases_worse):
        cases = f"; by case, {paired.cases_better:,} better and {paired.cases_worse:,} worse"
    p_value = "< 0.001" if paired.p_value < 0.001 else f"= {decimal(paired.p_value, 0.05)}"
    test = "Weighted" if paired.weighted else "Exact"
    yield Text(
        f"{paired.fixed:,} fixed and {paired.broken:,} broken{cases}. {test} McNemar p {p_value}."
    )
    yield Text(_MCNEMAR, "quiet")
    if paired.weighted:
        yield Text(WEIGHTED, "quiet")
