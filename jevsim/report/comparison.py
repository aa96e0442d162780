"""A comparison in the terminal."""

from jevsim.formats.comparisons import Comparison, Flip, Paired
from jevsim.formats.runs import STATUSES
from jevsim.report.console import SIMULATED_NOTICE, say, show_table
from jevsim.report.estimates import paragraph, show_estimates, show_matrix, show_verdict
from jevsim.report.figures import decimal, judge
from jevsim.text import clip, plural

_SHOWN_FLIPS = 15
_CHANGES = {"flipRate": "Flipped", "meanDrift": "Mean drift", "meanShift": "Shift towards fail"}
_PAIRED = {"accuracyA": "Right in A", "accuracyB": "Right in B", "difference": "B - A"}


def show_comparison(comparison: Comparison) -> None:
    say(f"A: {judge(comparison.a)}\nB: {judge(comparison.b)}", "bold")
    if comparison.simulated:
        paragraph(SIMULATED_NOTICE, "yellow")
    for note in comparison.notes:
        paragraph(f"Note: {note}.")
    if comparison.compared:
        show_estimates(
            f"{plural(comparison.compared, 'check')} compared", _CHANGES, comparison.estimates
        )
        largest = decimal(comparison.max_drift)
        say(f"New failures: {comparison.new_failures:,}. Largest drift: {largest}.")
    if comparison.flips:
        show_matrix("Statuses in A (rows) and in B", comparison.matrix, STATUSES[:-1])
        _show_flips(comparison.flips)
    if comparison.paired:
        _show_paired(comparison.paired)
    if comparison.problems:
        say("\nThese runs can't be compared in full.", "bold yellow")
    if comparison.verdict and (comparison.verdict.gates or comparison.verdict.obstacles):
        show_verdict(comparison.verdict)


def _show_flips(flips: list[Flip]) -> None:
    rows = [
        [
            clip(flip.case_id, 30) + (f" (repeat {flip.repeat})" if flip.repeat else ""),
            *(clip(text, 24) for text in (flip.rubric_id, flip.before, flip.after)),
            clip(flip.expected or "", 24),
            decimal(flip.drift),
        ]
        for flip in flips[:_SHOWN_FLIPS]
    ]
    show_table("Flipped checks", ["Case", "Rubric", "A", "B", "Label", "Drift"], rows, left=5)
    if len(flips) > _SHOWN_FLIPS:
        say(f"And {len(flips) - _SHOWN_FLIPS:,} more, which --out lists.", "dim")


def _show_paired(paired: Paired) -> None:
    show_estimates("Against the labels", _PAIRED, paired.estimates)
    cases = ""
    if (paired.fixed, paired.broken) != (paired.cases_better, paired.cases_worse):
        cases = f"; by case, {paired.cases_better:,} better and {paired.cases_worse:,} worse"
    p_value = "< 0.001" if paired.p_value < 0.001 else f"= {decimal(paired.p_value, 0.05)}"
    paragraph(
        f"{paired.fixed:,} fixed and {paired.broken:,} broken{cases}. Exact McNemar p {p_value}."
    )
