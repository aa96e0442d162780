"""One question's answers, in a benchmark's report."""

import heapq
from collections.abc import Iterator

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark import blocks as shared
from jevsim.evals.benchmark.format import Answers
from jevsim.evals.figures.table import ANSWERS
from jevsim.evals.report.blocks import Axis, Cell, Chart, Grid, ReportBlock, Text
from jevsim.evals.run.excerpts import Excerpts

_MAX_MATRIX_OPTIONS = 12
_SHOWN_CONFUSIONS = 15


def answer_blocks(answers: Answers, excerpts: Excerpts) -> Iterator[ReportBlock]:
    """Show how the answers to one question compare with their labels."""
    if not answers.sample:
        yield Text("n/a, as no labelled check holds a single answer.", "quiet")
        return
    lacking = f", {answers.unanswered:,} unanswered" if answers.unanswered else ""
    counts = f"{clip(answers.type or '')}, {plural(answers.case_count, 'case')}{lacking}"
    yield Text(f"Question type {counts}. All repeats are pooled.", "quiet")
    # Except for a score question, the loss only repeats the Brier score.
    figures = [figure for figure in ANSWERS if figure.key != "loss" or answers.type == "score"]
    yield from shared.tiles("", figures, answers.estimates)
    bins = [(item.range, item.mean_confidence, item.estimates["accuracy"]) for item in answers.bins]
    chart, table = _coverage(answers)
    yield from (chart, *shared.reliability("Probability of the pick", "Right", bins))
    if answers.expected_calibration_error is not None:
        yield shared.noise_floor(answers.ece_if_calibrated)
    yield from (table, _confusions(answers))
    yield from shared.slice_tables(answers.slices, ANSWERS)
    yield from shared.disagreements(answers.disagreements, excerpts)


def _coverage(answers: Answers) -> tuple[Chart, Grid]:
    """Chart and list accuracy and coverage by the pick's probability."""
    points = answers.by_confidence
    keys = ("accuracy", "coverage")
    xs = [point.confidence for point in points]
    chart = Chart(
        "Accuracy and coverage",
        "Over the answers whose pick has at least this probability. Bands are 95% intervals; "
        f"n = {answers.sample:,}.",
        Axis("Least probability of the pick", percent=True),
        shared.share_axis(),
        [shared.rates(ANSWERS[key].name, xs, [p.estimates[key] for p in points]) for key in keys],
    )
    rows = [
        [Cell(f"{p.confidence:g}"), *(shared.rate_cell(p.estimates[key]) for key in keys)]
        for p in points
    ]
    header = ["At least", *(ANSWERS[key].name for key in keys)]
    return chart, Grid("By the pick's probability", header, rows, "folded")


def _confusions(answers: Answers) -> Grid:
    """Show the confusion table or, for many options, the commonest confusions."""
    if len(answers.options) <= _MAX_MATRIX_OPTIONS:
        title = "Labels (rows) and the judge's picks"
        return shared.confusion(title, answers.matrix, answers.options)
    # A matrix of very many options can't be read.
    pairs = (
        (-count, label, pick)
        for label, picks in answers.matrix.items()
        for pick, count in picks.items()
        if pick != label
    )
    rows = [
        [clip(label, 40), clip(pick, 40), f"{-negated:,}"]
        for negated, label, pick in heapq.nsmallest(_SHOWN_CONFUSIONS, pairs)
    ]
    return Grid("The commonest confusions", ["Labelled", "Judged", "Answers"], rows, left=2)
