"""One question's answers, on a benchmark's page."""

import heapq
from collections.abc import Iterator

from jevsim.formats.benchmarks import Answers
from jevsim.report import wording
from jevsim.report.pages import estimates as shared
from jevsim.report.pages.blocks import Axis, Block, Cell, Chart, Charts, Table, Text
from jevsim.report.pages.excerpts import Excerpts
from jevsim.text import clip

_MAX_MATRIX_OPTIONS = 12
_SHOWN_CONFUSIONS = 15


def answer_blocks(answers: Answers, excerpts: Excerpts) -> Iterator[Block]:
    if not answers.sample:
        yield Text(wording.NO_ANSWERS, "quiet")
        return
    yield Text(f"Question type {wording.answer_counts(answers)}. All repeats are pooled.", "quiet")
    yield from shared.tiles(wording.answer_names(answers), answers.estimates)
    yield Charts([_coverage(answers), _reliability(answers)])
    yield from _chart_tables(answers)
    if answers.expected_calibration_error is not None:
        yield Text(wording.noise_floor(answers.ece_if_calibrated), "quiet")
    if len(answers.options) <= _MAX_MATRIX_OPTIONS:
        yield shared.confusion(answers.matrix, answers.options)
    else:
        yield _commonest_confusions(answers)
    sliced = {"accuracy": "Accuracy", "expectedCalibrationError": "ECE"}
    yield from shared.slice_tables(answers.slices, sliced)
    yield from shared.disagreements(answers.disagreements, excerpts)


def _coverage(answers: Answers) -> Chart:
    points = answers.by_confidence
    xs = [point.confidence for point in points]
    return Chart(
        "Accuracy and coverage",
        "Over the answers whose pick has at least this probability. Bands are 95% intervals; "
        f"n = {answers.sample:,}.",
        Axis("Least probability of the pick", percent=True),
        shared.share_axis(""),
        [
            shared.rates("Accuracy", xs, [point.estimates["accuracy"] for point in points]),
            shared.rates("Coverage", xs, [p.estimates["coverage"] for p in points], "second"),
        ],
    )


def _reliability(answers: Answers) -> Chart:
    return shared.reliability(
        "Probability of the pick",
        "Right",
        [item.mean_confidence for item in answers.bins],
        [item.estimates["accuracy"] for item in answers.bins],
        f"n = {answers.sample:,}.",
    )


def _chart_tables(answers: Answers) -> Iterator[Table]:
    rows = [
        [
            Cell(f"{point.confidence:g}"),
            *(shared.rate_cell(point.estimates[key]) for key in ("coverage", "accuracy")),
        ]
        for point in answers.by_confidence
    ]
    yield Table("By the pick's probability", ["At least", "Coverage", "Accuracy"], rows, True)
    rows = [
        shared.bin_row(item.range, item.mean_confidence, item.estimates["accuracy"])
        for item in answers.bins
        if item.count
    ]
    yield Table("Calibration by bin", ["Probability", "Predicted", "Right"], rows, folded=True)


def _commonest_confusions(answers: Answers) -> Table:
    """A matrix of very many options can't be read."""
    pairs = (
        (-count, label, pick)
        for label, picks in answers.matrix.items()
        for pick, count in picks.items()
        if pick != label
    )
    rows = [
        [Cell(clip(label, 40)), Cell(clip(pick, 40)), Cell(f"{-negated:,}")]
        for negated, label, pick in heapq.nsmallest(_SHOWN_CONFUSIONS, pairs)
    ]
    return Table("The commonest confusions", ["Labelled", "Judged", "Answers"], rows)
