"""A comparison's report."""

from collections.abc import Iterator

from jevsim.formats.comparisons import Comparison, Paired
from jevsim.formats.runs import STATUSES
from jevsim.report.blocks import Block, Cell, Grid, Report, Text
from jevsim.report.estimates import case_cell, confusion, gate_alerts, tiles
from jevsim.report.figures import decimal
from jevsim.report.population import WEIGHTED
from jevsim.text import clip, plural

_SHOWN_FLIPS = 15
_CHANGES = {"flipRate": "Flipped", "meanDrift": "Mean drift", "meanShift": "Shift towards fail"}
_PAIRED = {"accuracyA": "Right in A", "accuracyB": "Right in B", "difference": "B - A"}


def comparison_report(comparison: Comparison) -> Report:
    partial = [Text("These runs can't be compared in full.", "warning")] * bool(comparison.problems)
    return Report(
        kind="Comparison",
        title="what changed from run A to run B",
        simulated=comparison.simulated,
        facts={
            name: f"model {clip(run.model or 'not named')}, mode {clip(run.mode)}"
            for name, run in (("A", comparison.a), ("B", comparison.b))
        },
        blocks=list(_blocks(comparison)),
        alerts=[*partial, *gate_alerts(comparison.verdict)],
    )


def _blocks(result: Comparison) -> Iterator[Block]:
    yield from (Text(f"Note: {note}.") for note in result.notes)
    if result.compared:
        yield from tiles(f"{plural(result.compared, 'check')} compared", _CHANGES, result.estimates)
        largest = decimal(result.max_drift)
        yield Text(f"New failures: {result.new_failures:,}. Largest drift: {largest}.")
    if result.flips:
        statuses = STATUSES[:-1]
        yield confusion("Statuses in A (rows) and in B", result.matrix, statuses, statuses)
        rows: list[list[Cell | str]] = [
            [
                case_cell(flip.case_id, flip.repeat),
                *(
                    clip(x or "", 24)
                    for x in (flip.rubric_id, flip.before, flip.after, flip.expected)
                ),
                decimal(flip.drift),
            ]
            for flip in result.flips[:_SHOWN_FLIPS]
        ]
        yield Grid("Flipped checks", ["Case", "Rubric", "A", "B", "Label", "Drift"], rows, left=5)
        if more := len(result.flips) - len(rows):
            yield Text(f"And {more:,} more, which --out lists.", "quiet")
    if result.paired:
        yield from _paired(result.paired)


def _paired(paired: Paired) -> Iterator[Block]:
    yield from tiles("Against the labels", _PAIRED, paired.estimates)
    cases = ""
    if (paired.fixed, paired.broken) != (paired.cases_better, paired.cases_worse):
        cases = f"; by case, {paired.cases_better:,} better and {paired.cases_worse:,} worse"
    p_value = "< 0.001" if paired.p_value < 0.001 else f"= {decimal(paired.p_value, 0.05)}"
    test = "Weighted" if paired.weighted else "Exact"
    yield Text(
        f"{paired.fixed:,} fixed and {paired.broken:,} broken{cases}. {test} McNemar p {p_value}."
    )
    if paired.weighted:
        yield Text(WEIGHTED, "quiet")
