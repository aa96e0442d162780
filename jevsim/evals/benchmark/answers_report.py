"""One question's answers, in a benchmark's report."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark import blocks as shared
from jevsim.evals.benchmark import links
from jevsim.evals.benchmark.format import Answers
from jevsim.evals.figures.table import ANSWERS, CLASSES
from jevsim.evals.report.blocks import Axis, Cell, Chart, Grid, ReportBlock, Text
from jevsim.evals.report.figures import in_words, value_and_interval
from jevsim.evals.run.excerpts import Excerpts

_MAX_MATRIX_OPTIONS = 12
_SHOWN_CONFUSIONS = 15


def answer_gist(rubric_id: str, answers: Answers) -> Iterator[str]:
    """Say the main findings about one question in plain sentences."""
    found = answers.estimates
    name = clip(rubric_id)
    if "withinOne" not in found:
        yield f"Its answers to {name} are right on {in_words(found['accuracy'])}."
        return
    if found["spearman"].value is not None:
        value, ends = value_and_interval(ANSWERS["spearman"], found["spearman"])
        yield f"Its grades for {name} have a rank correlation of {value} ({ends}) with the labels."
    yield (
        f"Its grades for {name} are within one level on {in_words(found['withinOne'])}, and "
        f"exactly right on {in_words(found['accuracy'])}."
    )


def answer_blocks(rubric_id: str, answers: Answers, excerpts: Excerpts) -> Iterator[ReportBlock]:
    """Show how the answers to one question compare with their labels."""
    if not answers.sample:
        yield Text("n/a, as no labelled check holds a single answer.", "quiet")
        return
    lacking = f", {answers.unanswered:,} unanswered" if answers.unanswered else ""
    counts = f"{clip(answers.type or '')}, {plural(answers.case_count, 'case')}{lacking}"
    yield Text(f"Question type {counts}. All repeats are pooled.", "quiet")
    # Except for a score question, the loss only repeats the Brier score.
    figures = [figure for figure in ANSWERS if figure.key != "loss" or answers.type == "score"]
    if answers.brier is None:
        # The loss and the skill are n/a for the same reason, which is given once.
        figures = [figure for figure in figures if figure.key not in ("brier", "loss", "skill")]
        figures.append(replace(ANSWERS["brier"], tile="always"))
    yield from shared.tiles("", figures, answers.estimates)
    if answers.averaged:
        yield Text(
            f"{plural(answers.averaged, 'label')} fell between two levels. Spearman, bias and "
            "within one level take a rating as it is, and the other figures its nearest level.",
            "quiet",
        )
    if answers.classes:
        yield _class_table(answers)
    if answers.by_confidence:
        yield from _confidence_blocks(rubric_id, answers)
    yield _confusions(rubric_id, answers)
    yield from shared.slice_tables(answers.slices, ANSWERS)
    yield from shared.disagreements(answers.disagreements, excerpts)


def _class_table(answers: Answers) -> Grid:
    """List each class of a choice, those with the most mistakes first."""

    def mistakes(name: str) -> int:
        found = answers.classes[name]
        return found.labelled + found.picked - 2 * answers.matrix.get(name, {}).get(name, 0)

    rows: list[list[Cell | str]] = [
        [
            clip(name, 40),
            *(shared.rate_cell(answers.classes[name].estimates[f.key]) for f in CLASSES),
        ]
        for name in sorted(answers.classes, key=mistakes, reverse=True)
    ]
    is_long = len(rows) > _MAX_MATRIX_OPTIONS
    header = ["Class", *CLASSES.columns()]
    return Grid(
        "By class, most mistakes first",
        header,
        rows,
        "folded" if is_long else "open",
        meanings=shared.meanings(CLASSES.columns()),
    )


def _confidence_blocks(rubric_id: str, answers: Answers) -> Iterator[ReportBlock]:
    """Show how the pick's probability relates to its being right."""
    bins = [(item.range, item.mean_confidence, item.estimates["accuracy"]) for item in answers.bins]
    chart, table = _coverage(answers)
    selection = partial(links.of_pick_chance, rubric_id)
    yield from (chart, *shared.reliability("Probability of the pick", "Right", bins, selection))
    if answers.expected_calibration_error is not None:
        yield shared.noise_floor(answers.ece_if_calibrated)
    yield table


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
    meanings = shared.meanings({ANSWERS[key].name: ANSWERS[key] for key in keys})
    return chart, Grid("By the pick's probability", header, rows, "folded", meanings=meanings)


def option_names(answers: Answers) -> dict[str, str]:
    """Name each option: by its level, for a score whose levels have names of their own."""
    has_names = len(set(answers.levels)) == len(answers.options)
    return dict(zip(answers.options, answers.levels if has_names else answers.options, strict=True))


def _confusions(rubric_id: str, answers: Answers) -> Grid:
    """Show the confusion table or, for many options, the commonest confusions."""
    names = option_names(answers)
    selection = partial(links.of_picks, rubric_id)
    if len(answers.options) <= _MAX_MATRIX_OPTIONS:
        title = "Labels (rows) and the judge's picks"
        matrix = {
            names.get(label, label): {names.get(pick, pick): n for pick, n in picks.items()}
            for label, picks in answers.matrix.items()
        }
        return shared.confusion(title, matrix, list(names.values()), selection)
    # A matrix of very many options can't be read.
    pairs = (
        (-count, label, pick)
        for label, picks in answers.matrix.items()
        for pick, count in picks.items()
        if pick != label
    )
    rows: list[list[Cell | str]] = [
        [
            clip(label, 40),
            clip(pick, 40),
            Cell(
                f"{-negated:,}", selection=selection(names.get(label, label), names.get(pick, pick))
            ),
        ]
        for negated, label, pick in heapq.nsmallest(_SHOWN_CONFUSIONS, pairs)
    ]
    return Grid("The commonest confusions", ["Labelled", "Judged", "Answers"], rows, left=2)
