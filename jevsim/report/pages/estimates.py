"""The blocks that a benchmark's statuses and its answers share."""

from collections.abc import Iterator, Mapping, Sequence

from jevsim.formats.benchmarks import Disagreement, Estimate, Estimates, Slice
from jevsim.report.figures import basis, interval, percent
from jevsim.report.pages.blocks import (
    Axis,
    Block,
    Cell,
    Chart,
    Colour,
    Findings,
    Series,
    Table,
    Text,
    Tile,
    Tiles,
    Tone,
)
from jevsim.report.pages.excerpts import Excerpts
from jevsim.report.wording import DECIMALS, value_and_interval
from jevsim.text import clip

_UNFOLDED_SLICES = 15


def share_axis(name: str) -> Axis:
    return Axis(name, percent=True, limits=(0, 1))


def rates(
    name: str, xs: Sequence[float], estimates: Sequence[Estimate], colour: Colour = "first"
) -> Series:
    ranges = [(estimate.low, estimate.high) for estimate in estimates]
    return Series(name, xs, [estimate.value for estimate in estimates], ranges, colour)


def rate_cell(estimate: Estimate, against: float | None = None) -> Cell:
    """A rate, its basis and its interval."""
    note = "; ".join(filter(None, (basis(estimate), interval(estimate))))
    value, low, high = estimate.value, estimate.low, estimate.high
    bar = None if value is None or low is None or high is None else (value, low, high)
    return Cell(percent(value, against), note, bar)


def _cell(key: str, estimate: Estimate) -> Cell:
    if key not in DECIMALS:
        return rate_cell(estimate)
    value, ends = value_and_interval(key, estimate)
    return Cell(value, "; ".join(filter(None, (basis(estimate), ends))))


def tiles(names: Mapping[str, str], estimates: Estimates) -> Iterator[Block]:
    """A tile for each of `names` that has an estimate, and the reason for each that is n/a."""
    shown = {key: estimates[key] for key in names if key in estimates}
    if shown:
        yield Tiles([Tile(names[k], *value_and_interval(k, e), basis(e)) for k, e in shown.items()])
    for key, estimate in shown.items():
        if estimate.value is None:
            yield Text(f"{names[key]} is n/a: {estimate.reason}.", "quiet")


def reliability(
    said: str, seen: str, means: Sequence[float | None], observed: Sequence[Estimate], remark: str
) -> Chart:
    filled = [(x, y) for x, y in zip(means, observed, strict=True) if x is not None]
    points = rates("This judge", [x for x, _ in filled], [y for _, y in filled])
    return Chart(
        "Reliability",
        f"Each dot is a bin, with its 95% interval. {remark}",
        share_axis(said),
        share_axis(seen),
        [
            points._replace(style="points"),
            Series("Calibrated", (0, 1), (0, 1), colour="muted", style="reference"),
        ],
    )


def bin_row(edges: tuple[float, float], mean: float | None, seen: Estimate) -> list[Cell]:
    return [Cell(f"{edges[0]:.1f} to {edges[1]:.1f}"), Cell(percent(mean)), rate_cell(seen)]


def confusion(
    matrix: Mapping[str, Mapping[str, int]], columns: Sequence[str], undecided: Sequence[str] = ()
) -> Table:
    """Each cell is shaded by its share of the row."""

    def tone(label: str, judged: str) -> Tone:
        return "good" if label == judged else "warning" if judged in undecided else "bad"

    rows = [
        [
            Cell(clip(label, 40)),
            *(
                Cell(f"{n:,}", tone=tone(label, judged), shade=n / total)
                for judged in columns
                for n in [counts.get(judged, 0)]
            ),
            Cell(f"{total:,}"),
        ]
        for label, counts in matrix.items()
        if (total := sum(counts.values()))
    ]
    header = ["Labelled", *(f"Judged {clip(column, 24)}" for column in columns), "All"]
    return Table("Confusion matrix", header, rows)


def slice_tables(slices: Sequence[Slice], names: Mapping[str, str]) -> Iterator[Table]:
    for field in dict.fromkeys(piece.field for piece in slices):
        pieces = [piece for piece in slices if piece.field == field]
        # A figure that no slice has would be a column of n/a.
        keys = [key for key in names if any(p.estimates[key].value is not None for p in pieces)]
        rows = [
            [
                Cell(clip(piece.value, 60), f"n = {piece.sample_count:,}"),
                *(_cell(key, piece.estimates[key]) for key in keys),
            ]
            for piece in pieces
        ]
        header = [clip(field, 40), *(names[key] for key in keys)]
        yield Table(f"By {clip(field)}", header, rows, folded=len(rows) > _UNFOLDED_SLICES)


def disagreements(items: Sequence[Disagreement], excerpts: Excerpts) -> Iterator[Findings]:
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
        yield Findings("Worst disagreements", findings)


def judged(verdict: str, probability: float | None) -> str:
    return f"judged {clip(verdict, 40)}" + ("" if probability is None else f" at {probability:.2f}")
