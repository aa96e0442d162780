"""The pieces that the terminal views of benchmarks and comparisons share."""

from collections.abc import Iterable

from rich.text import Text

from jevsim.formats.benchmarks import Disagreement, Estimate, Slice, Verdict
from jevsim.report.console import console, say, show_table
from jevsim.report.figures import basis, decimal, interval, percent
from jevsim.report.wording import DECIMALS, gate_result, gates_outcome, value_and_interval
from jevsim.text import clip, printable

_SHOWN_DISAGREEMENTS = 5


def paragraph(text: str, style: str = "") -> None:
    """Prose, broken between words."""
    console().print(Text(printable(text), style=style))


def show_estimates(title: str, names: dict[str, str], estimates: dict[str, Estimate]) -> None:
    """A row for each of `names` that has an estimate, and the reason for each that is n/a."""
    shown = {key: estimates[key] for key in names if key in estimates}
    rows = [[names[key], *value_and_interval(key, e), basis(e)] for key, e in shown.items()]
    show_table(title, ["", "Value", "95% interval", "Basis"], rows)
    for key, estimate in shown.items():
        if estimate.value is None:
            paragraph(f"{names[key]} is n/a: {estimate.reason}.", "dim")


def compact(estimate: Estimate, against: float | None = None) -> str:
    """A rate and its interval, narrow enough for four to a line."""
    if estimate.value is None:
        return percent(None)
    return f"{percent(estimate.value, against)} ({interval(estimate, digits=0)})"


def show_matrix(title: str, matrix: dict[str, dict[str, int]], columns: Iterable[str]) -> None:
    columns = list(columns)
    rows = [
        [clip(name, 24), *(f"{counts.get(column, 0):,}" for column in columns)]
        for name, counts in matrix.items()
        if any(counts.values())
    ]
    show_table(title, ["", *(clip(column, 14) for column in columns)], rows)


def show_slices(slices: list[Slice], names: dict[str, str]) -> None:
    def cell(key: str, estimate: Estimate) -> str:
        if estimate.value is None:
            return percent(None)
        if key in DECIMALS:
            return f"{decimal(estimate.value)}\n{interval(estimate, as_percent=False)}"
        return f"{percent(estimate.value)} of {estimate.total:,}\n{interval(estimate, digits=0)}"

    for field in dict.fromkeys(piece.field for piece in slices):
        rows = [
            [clip(piece.value, 40), *(cell(key, piece.estimates[key]) for key in names)]
            for piece in slices
            if piece.field == field
        ]
        show_table(f"By {clip(field)}", ["", *names.values()], rows)


def show_disagreements(disagreements: list[Disagreement]) -> None:
    if not disagreements:
        return
    say()
    say("Worst disagreements", "bold")
    for item in disagreements[:_SHOWN_DISAGREEMENTS]:
        sure = "" if item.probability is None else f" at {item.probability:.2f}"
        say(
            f"{clip(item.case_id, 40)}, {clip(item.rubric_id, 40)}: labelled "
            f"{clip(item.expected, 40)}, judged {clip(item.predicted, 40)}{sure}"
        )
        for part in item.parts[:1]:
            say(f"  {clip(part.id, 8)}: {clip(part.text, 70)}", "dim")


def show_verdict(verdict: Verdict) -> None:
    say()
    for gate in verdict.gates:
        say(gate_result(gate))
    for obstacle in verdict.obstacles:
        paragraph(f"Incomplete: {obstacle}.", "yellow")
    if verdict.gates:
        passed = verdict.outcome == "passed"
        say(gates_outcome(verdict), "bold green" if passed else "bold red")
