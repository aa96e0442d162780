"""A cascade's report."""

from collections.abc import Iterator, Sequence

from jevsim.core.text import plural
from jevsim.evals.benchmark import links
from jevsim.evals.benchmark.blocks import figure_cell, meanings, rates, share_axis
from jevsim.evals.compare.cascade_format import Cascade, CascadePoint
from jevsim.evals.compare.choice import cascade_choice, judge_names
from jevsim.evals.compare.side_by_side_report import (
    accuracy_axis,
    always_passing_line,
    costs_of,
    describe_compared_run,
    judge_cell,
    points,
    price,
    spend_columns,
)
from jevsim.evals.figures.figure import Figure
from jevsim.evals.figures.table import CASCADE
from jevsim.evals.report.blocks import Axis, Cell, Chart, Grid, Guide, ReportBlock, Text
from jevsim.evals.report.figures import in_words, percent
from jevsim.evals.report.report import Report

_THRESHOLD = (
    "Threshold",
    "The second judge is asked where the first is less sure than this. A star marks the one that a "
    "run would use, and a row with a judge's name is that judge alone.",
)
_SUMMARY = ("recallOnAll", "precision", "accuracyOnAll", "escalatedOnJudged")


def cascade_report(cascade: Cascade) -> Report:
    names = judge_names([cascade.first, cascade.second])
    return Report(
        kind="Cascade",
        title=f"{names[0]} first, and {names[1]} where it is unsure",
        simulated=cascade.simulated,
        facts={
            "First (A)": describe_compared_run(cascade.first),
            "Second (B)": describe_compared_run(cascade.second),
        },
        judges=names,
        verdict=cascade_choice(cascade, names),
        headline=_summary(cascade),
        lead=[
            cascade.reason,
            *_failures(cascade),
            *_outcome(cascade),
            *always_passing_line(cascade.first_alone.estimates),
        ],
        blocks=list(_blocks(cascade, names)),
        alerts=[Text(f"Incomplete: {problem}.", "warning") for problem in cascade.problems],
    )


def _chosen(cascade: Cascade) -> CascadePoint | None:
    """Return the point at the threshold that a run would use, if there is one."""
    return next((point for point in cascade.curve if point.threshold == cascade.threshold), None)


def _summary(cascade: Cascade) -> Grid:
    """Show the few figures that the choice rests on, for each judge alone and for the cascade."""
    candidates = [cascade.first_alone, cascade.second_alone]
    names = [judge_cell(0), judge_cell(1)]
    if chosen := _chosen(cascade):
        candidates.append(chosen)
        names.append(Cell(f"Both, at a threshold of {chosen.threshold:g}"))
    stored = cascade.first_alone.estimates
    figures = {str(CASCADE[key].column): CASCADE[key] for key in _SUMMARY if key in stored}
    columns = {name: [_cell(f, point) for point in candidates] for name, f in figures.items()}
    columns |= spend_columns(candidates)
    rows = list(zip(names, *columns.values(), strict=True))
    return Grid("", ["Judge", *columns], rows, meanings=meanings(figures))


def _failures(cascade: Cascade) -> Iterator[str]:
    """Give the recall and precision of each judge alone, and of the cascade at its threshold."""
    named = {"The first judge alone": cascade.first_alone, "The second alone": cascade.second_alone}
    if chosen := _chosen(cascade):
        named["The cascade"] = chosen
    for name, point in named.items():
        recall = point.estimates.get("recallOnAll")
        if recall is None or recall.value is None:
            return
        precision = in_words(point.estimates["precision"])
        yield f"{name} has a recall of {in_words(recall)} and a precision of {precision}."
        if point.threshold is not None:
            yield f"Against the first, its recall is {points(point.estimates['recallDifference'])}."


def _escalated(point: CascadePoint) -> float:
    """Return the share of the judged checks that escalate. Earlier files have it of all checks."""
    share = point.estimates.get("escalatedOnJudged")
    return point.escalated if share is None else share.value or 0


def _outcome(cascade: Cascade) -> Iterator[str]:
    """Say what the cascade gains and costs at its threshold."""
    point = _chosen(cascade)
    if point is None or point.accuracy_on_all is None:
        return
    yours = "" if cascade.threshold == cascade.recommended else "your threshold of "
    yield (
        f"At {yours}{point.threshold:g}, {percent(_escalated(point))} of the checks escalate and "
        f"{percent(point.accuracy_on_all)} are right."
    )
    yield f"Against the second judge alone that is {points(point.estimates['overSecond'])}."
    ours, theirs = point.usd_per_thousand, cascade.second_alone.usd_per_thousand
    if ours is not None and theirs is not None:
        yield f"It costs {price(ours)} for 1,000 checks, against {price(theirs)}."


def _blocks(cascade: Cascade, judges: list[str]) -> Iterator[ReportBlock]:
    yield from (Text(f"Note: {note}.") for note in cascade.notes)
    candidates = [cascade.first_alone, *cascade.curve, cascade.second_alone]
    if cascade.first_alone.accuracy_on_all is not None:
        if costs := costs_of(candidates):
            yield _chart(
                cascade, judges, f"Accuracy against {costs.noun}", costs.axis, costs.values
            )
        shares = list(map(_escalated, candidates))
        yield _chart(
            cascade, judges, "Accuracy against the share escalated", share_axis("Escalated"), shares
        )
    stored = cascade.first_alone.estimates
    columns = {
        heading: [_cell(figure, point) for point in candidates]
        for heading, figure in CASCADE.columns().items()
        if figure.key in stored and figure.replaced_by not in stored
    }
    # The first judge alone is what the others are measured from.
    columns[CASCADE["overFirst"].name][0] = Cell("")
    columns |= spend_columns(candidates)
    names = [Cell(_threshold_name(cascade, point.threshold or 0)) for point in cascade.curve]
    names = [judge_cell(0, " alone"), *names, judge_cell(1, " alone")]
    judged = stored.get("escalatedOnJudged", stored["escalated"]).total
    # Recall and precision get a table of their own, since one table would not fit a terminal.
    headings = [CASCADE[key].column for key in ("recallOnAll", "precision")]
    found = {name: columns.pop(name) for name in list(columns) if name in headings}
    tables = {
        "Failures found": found,
        plural(judged, "check"): columns,
    }
    for title, table in tables.items():
        if table:
            rows = list(zip(names, *table.values(), strict=True))
            figures = {
                name: f
                for name, f in CASCADE.columns().items()
                if name in table and f.key in stored
            }
            explained = [_THRESHOLD, *meanings(figures)]
            yield Grid(f"{title}, by threshold", ["Threshold", *table], rows, meanings=explained)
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


def _threshold_name(cascade: Cascade, threshold: float) -> str:
    """Word a threshold, with a star on the one that a run would use."""
    name = f"{threshold:.2f}" if round(threshold, 2) == threshold else f"{threshold:.6f}"
    return f"{name} *" if threshold == cascade.threshold else name


def _cell(figure: Figure, point: CascadePoint) -> Cell:
    if figure.key in ("escalated", "escalatedOnJudged"):
        selection = links.of_escalation(point.threshold) if point.threshold else ""
        return Cell(percent(_escalated(point)), selection=selection)
    estimate = point.estimates.get(figure.key)
    return figure_cell(figure, estimate) if estimate else Cell("")


def _chart(
    cascade: Cascade, judges: list[str], title: str, axis: Axis, xs: Sequence[float]
) -> Chart:
    """Chart accuracy against `xs`.

    Those are for the first judge alone, for each threshold, and for the second alone.
    """
    candidates: list[CascadePoint] = [cascade.first_alone, *cascade.curve, cascade.second_alone]
    right = [point.estimates["accuracyOnAll"] for point in candidates]
    return Chart(
        title,
        f"Each small dot is a threshold, and the band its 95% interval. n = {right[0].total:,}.",
        axis,
        accuracy_axis(right),
        [
            rates("Cascade", xs[1:-1], right[1:-1]),
            rates(f"{judges[0]} alone", xs[:1], right[:1])._replace(style="points", judge=0),
            rates(f"{judges[1]} alone", xs[-1:], right[-1:])._replace(style="points", judge=1),
        ],
        [
            Guide(f"Threshold {point.threshold:g}", "x", x)
            for point, x in zip(cascade.curve, xs[1:], strict=False)
            if point.threshold == cascade.threshold
        ],
    )
