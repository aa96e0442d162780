"""Estimates as blocks: the tables and charts that reports share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from jevsim.core.text import clip
from jevsim.evals.benchmark.format import Disagreement, Slice
from jevsim.evals.figures.figure import Figure, FigureGroup
from jevsim.evals.figures.format import Estimate, Estimates, Verdict
from jevsim.evals.report.blocks import (
    Axis,
    Cell,
    Chart,
    Grid,
    Quotes,
    ReportBlock,
    Series,
    Text,
    Tone,
)
from jevsim.evals.report.figures import (
    basis,
    decimal,
    interval,
    percent,
    value_and_interval,
)
from jevsim.evals.run.excerpts import Excerpts

_UNFOLDED_SLICES = 15


def share_axis(name: str = "") -> Axis:
    return Axis(name, percent=True, limits=(0, 1))


def rates(name: str, xs: Sequence[float], estimates: Sequence[Estimate]) -> Series:
    """Make a series for a chart from estimates, with their intervals."""
    ranges = [(estimate.low, estimate.high) for estimate in estimates]
    return Series(name, xs, [estimate.value for estimate in estimates], ranges)


def rate_cell(estimate: Estimate, against: float | None = None) -> Cell:
    """Show a rate with its counts and its interval."""
    value, low, high = estimate.value, estimate.low, estimate.high
    text = percent(value, against)
    if value is None or low is None or high is None:
        return Cell(text, basis(estimate), [text] if value is None else [])
    narrow = (f"{text} of {estimate.total:,}", f"({interval(estimate, digits=0)})")
    return Cell(text, f"{basis(estimate)}; {interval(estimate)}", narrow, (value, low, high))


def figure_cell(figure: Figure, estimate: Estimate) -> Cell:
    """Show an estimate in its figure's unit."""
    if figure.unit == "share":
        return rate_cell(estimate)
    value, ends = value_and_interval(figure, estimate)
    if not ends:
        return Cell(value, basis(estimate), [value])
    note = ends if figure.unit == "points" else f"{basis(estimate)}; {ends}"
    return Cell(value, note, (value, f"({ends})"))


def tiles(title: str, figures: Iterable[Figure], estimates: Estimates) -> Iterator[ReportBlock]:
    """Show these figures as headlines, and give the reason for each that is n/a."""
    rows, reasons, shown = [], [], []
    for figure in figures:
        estimate = estimates.get(figure.key)
        if estimate is None or figure.tile == "never" or figure.replaced_by in estimates:
            continue
        if estimate.value is None:
            if figure.tile == "if measured":
                continue
            reasons.append(Text(f"{figure.name} is n/a: {estimate.reason}.", "quiet"))
        rows.append([figure.name, *value_and_interval(figure, estimate), basis(estimate)])
        shown.append((figure.name, figure.meaning))
    if rows:
        header = ["Figure", "Value", "95% interval", "Basis"]
        yield Grid(title, header, rows, "tiles", meanings=shown)
    yield from reasons


def meanings(columns: Mapping[str, Figure]) -> list[tuple[str, str]]:
    """List what each column of a table means, given the figures by their headings."""
    return [(heading, figure.meaning) for heading, figure in columns.items()]


def reliability(
    said: str,
    seen: str,
    bins: Sequence[tuple[tuple[float, float], float | None, Estimate]],
    selection: Callable[[float, float], str],
) -> tuple[Chart, Grid]:
    """Make the reliability chart and its table.

    Each bin has its edges, its mean probability and the share that was observed. `selection` names
    the checks between two edges.
    """
    filled = [(mean, share) for _, mean, share in bins if mean is not None]
    points = rates("This judge", [mean for mean, _ in filled], [share for _, share in filled])
    names = [selection(*edges) for edges, mean, _ in bins if mean is not None]
    points = points._replace(style="points", selections=names)
    size = sum(share.total for _, share in filled)
    chart = Chart(
        "Reliability",
        "Each dot is a bin, with its 95% interval. On the dashed line, a probability comes true as "
        f"often as it says. n = {size:,}.",
        share_axis(said),
        share_axis(seen),
        [points, Series("Calibrated", (0, 1), (0, 1), style="reference")],
    )
    rows: list[list[Cell | str]] = [
        [
            Cell(f"{low:.1f} to {high:.1f}", selection=selection(low, high)),
            percent(mean),
            rate_cell(share),
        ]
        for (low, high), mean, share in bins
        if mean is not None
    ]
    return chart, Grid("Calibration by bin", [said, "Mean", seen], rows, "folded")


def noise_floor(floor: float | None) -> Text:
    ece = decimal(floor)
    return Text(f"A perfectly calibrated judge would show an ECE of about {ece} here.", "quiet")


def confusion(
    title: str,
    matrix: Mapping[str, Mapping[str, int]],
    columns: Sequence[str],
    selection: Callable[[str, str], str],
    undecided: Sequence[str] = (),
) -> Grid:
    """Make a confusion table, in which each cell is shaded by its share of the row.

    `selection` names the checks in a row and a column.
    """

    def cell(row: str, column: str, total: int) -> Cell:
        tone: Tone = "bad"
        if row == column:
            tone = "good"
        elif column in undecided:
            tone = "warning"
        count = matrix[row].get(column, 0)
        return Cell(f"{count:,}", tone=tone, shade=count / total, selection=selection(row, column))

    rows: list[list[Cell | str]] = [
        [clip(row, 40), *(cell(row, column, total) for column in columns), f"{total:,}"]
        for row, counts in matrix.items()
        if (total := sum(counts.values()))
    ]
    return Grid(title, ["", *(clip(column, 24) for column in columns), "All"], rows)


def slice_tables(slices: Sequence[Slice], group: FigureGroup) -> Iterator[Grid]:
    """Show a table for each field that the checks were sliced by."""
    for field in dict.fromkeys(piece.field for piece in slices):
        pieces = [piece for piece in slices if piece.field == field]
        # A figure that no slice has would be a column of n/a.
        measured = {
            key
            for piece in pieces
            for key, estimate in piece.estimates.items()
            if estimate.value is not None
        }
        columns = {
            name: figure for name, figure in group.columns().items() if figure.key in measured
        }
        rows = []
        for piece in pieces:
            name = clip(piece.value, 60)
            cells = [
                figure_cell(figure, piece.estimates[figure.key]) for figure in columns.values()
            ]
            rows.append([Cell(name, f"n = {piece.sample_count:,}", [name]), *cells])
        is_long = len(rows) > _UNFOLDED_SLICES
        header = [clip(field, 40), *columns]
        yield Grid(
            f"By {clip(field)}",
            header,
            rows,
            "folded" if is_long else "open",
            meanings=meanings(columns),
        )


def disagreements(items: Sequence[Disagreement], excerpts: Excerpts) -> Iterator[Quotes]:
    """Quote the checks on which the judge contradicts the labels."""
    findings = [
        excerpts.finding(
            (item.case_id, item.repeat, item.rubric_id),
            [
                (item.expected, f"labelled {clip(item.expected, 40)}"),
                (item.predicted, judged(item.predicted, item.probability)),
            ],
            item.parts,
            {"Reason": item.reason, "Label's note": item.note},
        )
        for item in items
    ]
    if findings:
        yield Quotes("Worst disagreements", findings)


def judged(verdict: str, probability: float | None) -> str:
    return f"judged {clip(verdict, 40)}" + ("" if probability is None else f" at {probability:.2f}")


def case_cell(case_id: str, repeat: int) -> Cell:
    return Cell(clip(case_id, 40), f"repeat {repeat}" if repeat else "")


def gate_alerts(verdict: Verdict | None) -> Iterator[Text]:
    """Say how each gate ended, what stood in their way, and the outcome."""
    if verdict is None:
        return
    for gate in verdict.gates:
        if isinstance(gate.value, int):
            value = f"{gate.value:,}"
        else:
            value = decimal(gate.value, gate.limit)
        reason = f" ({gate.reason})" if gate.reason else ""
        if isinstance(gate.low, float) and isinstance(gate.high, float):
            value += f", and may be {decimal(gate.low)} to {decimal(gate.high, gate.limit)}"
        yield Text(
            f"Gate {'met' if gate.passed else 'not met'}: {clip(gate.name)} is {value}{reason}; "
            f"at {gate.bound} {gate.limit:.10g}"
        )
    yield from (Text(f"Incomplete: {obstacle}.", "warning") for obstacle in verdict.obstacles)
    if verdict.gates:
        ending = "do not pass: incomplete" if verdict.outcome == "incomplete" else verdict.outcome
        yield Text(f"Gates {ending}.", "good" if verdict.outcome == "passed" else "bad")
