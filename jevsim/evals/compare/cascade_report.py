"""A cascade's report."""

from collections.abc import Iterator, Sequence

from jevsim.core.text import plural
from jevsim.evals.benchmark.report_estimates import figure_cell, rates, share_axis
from jevsim.evals.compare.cascade_format import Cascade, Mix
from jevsim.evals.compare.report_standings import (
    accuracy_axis,
    costs_of,
    describe_entrant,
    points,
    price,
    spend_columns,
)
from jevsim.evals.figures.figure import Figure
from jevsim.evals.figures.table import CASCADE
from jevsim.evals.report.blocks import Axis, Cell, Chart, Grid, Guide, ReportBlock, Text
from jevsim.evals.report.figures import percent
from jevsim.evals.report.report import Report


def cascade_report(cascade: Cascade) -> Report:
    return Report(
        kind="Cascade",
        title="one judge first, and another where it is unsure",
        simulated=cascade.simulated,
        facts={
            "First (A)": describe_entrant(cascade.first),
            "Second (B)": describe_entrant(cascade.second),
        },
        lead=[cascade.reason, *_outcome(cascade)],
        blocks=list(_blocks(cascade)),
        alerts=[Text(f"Incomplete: {problem}.", "warning") for problem in cascade.problems],
    )


def _outcome(cascade: Cascade) -> Iterator[str]:
    mix = next((mix for mix in cascade.curve if mix.threshold == cascade.threshold), None)
    if mix is None or mix.accuracy_on_all is None:
        return
    yours = "" if cascade.threshold == cascade.recommended else "your threshold of "
    yield (
        f"At {yours}{mix.threshold:g}, {percent(mix.escalated)} of the checks escalate and "
        f"{percent(mix.accuracy_on_all)} are right."
    )
    yield f"Against the second judge alone that is {points(mix.estimates['overSecond'])}."
    ours, theirs = mix.usd_per_thousand, cascade.second_alone.usd_per_thousand
    if ours is not None and theirs is not None:
        yield f"It costs {price(ours)} for 1,000 checks, against {price(theirs)}."


def _blocks(cascade: Cascade) -> Iterator[ReportBlock]:
    yield from (Text(f"Note: {note}.") for note in cascade.notes)
    mixes = [cascade.first_alone, *cascade.curve, cascade.second_alone]
    if cascade.first_alone.accuracy_on_all is not None:
        if costs := costs_of(mixes):
            yield _chart(cascade, f"Accuracy against {costs.noun}", costs.axis, costs.values)
        shares = [mix.escalated for mix in mixes]
        yield _chart(
            cascade, "Accuracy against the share escalated", share_axis("Escalated"), shares
        )
    columns = {
        heading: [_cell(figure, mix) for mix in mixes]
        for heading, figure in CASCADE.columns().items()
    }
    # The first judge alone is what the others are measured from.
    columns[CASCADE["overFirst"].name][0] = Cell("")
    columns |= spend_columns(mixes)
    names = [
        f"{mix.threshold:.{2 if round(mix.threshold, 2) == mix.threshold else 6}f}"
        + " *" * (mix.threshold == cascade.threshold)
        for mix in cascade.curve
        if mix.threshold is not None
    ]
    rows = list(zip(["A alone", *names, "B alone"], *columns.values(), strict=True))
    yield Grid(f"{plural(cascade.compared, 'check')}, by threshold", ["Below", *columns], rows)
    yield Text(
        "A check escalates if its likelier side or pick is below the threshold. A check that is "
        "left undecided is not right.",
        "quiet",
    )
    if cascade.recommended is not None:
        yield Text(
            "The threshold was picked on these labels, which flatters it. Confirm it on others.",
            "quiet",
        )


def _cell(figure: Figure, mix: Mix) -> Cell:
    if figure.key == "escalated":
        return Cell(percent(mix.escalated))
    estimate = mix.estimates.get(figure.key)
    return figure_cell(figure, estimate) if estimate else Cell("")


def _chart(cascade: Cascade, title: str, axis: Axis, xs: Sequence[float]) -> Chart:
    """`xs` are for the first judge alone, for each threshold, and for the second alone."""
    mixes: list[Mix] = [cascade.first_alone, *cascade.curve, cascade.second_alone]
    right = [mix.estimates["accuracyOnAll"] for mix in mixes]
    return Chart(
        title,
        f"Each small dot is a threshold, and the band its 95% interval. n = {right[0].total:,}.",
        axis,
        accuracy_axis(right),
        [
            rates("Cascade", xs[1:-1], right[1:-1]),
            rates("A alone", xs[:1], right[:1])._replace(style="points"),
            rates("B alone", xs[-1:], right[-1:])._replace(style="points"),
        ],
        [
            Guide(f"Threshold {mix.threshold:g}", "x", x)
            for mix, x in zip(cascade.curve, xs[1:], strict=False)
            if mix.threshold == cascade.threshold
        ],
    )
