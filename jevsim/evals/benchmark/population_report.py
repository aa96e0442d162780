"""What a benchmark's labels say about all of the run's checks."""

from collections.abc import Iterator

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.format import Basis, Level, Population, Readings
from jevsim.evals.figures.format import Estimate
from jevsim.evals.figures.table import VERDICTS, WHOLE_RUN
from jevsim.evals.report.blocks import Cell, Grid, ReportBlock, Text
from jevsim.evals.report.figures import interval, percent

WEIGHTED = (
    "Rates and their intervals weigh each label by the checks that it stands for. Counts are of "
    "the labels themselves."
)
_MAX_SENTENCES = 3
_BASES: dict[Basis, str] = {
    "all": "all checks",
    "inclusion": "their known chances",
    "random": "chance, it is assumed",
    "verdict": "the judge's verdict",
    "class": "true class",
    "either": "verdict or class",
}
_READINGS = (
    VERDICTS["precision"],
    VERDICTS["recall"],
    VERDICTS["accuracy"],
    WHOLE_RUN["failureRate"],
)


def _estimated(level: Level) -> dict[str, Population]:
    """Return the rubrics whose failure rate is an estimate, as some checks have no label."""
    return {name: x for name, x in level.population.items() if x.label_count < x.check_count}


def population_gist(level: Level) -> Iterator[str]:
    """Say in a sentence how many checks of each rubric truly fail, if the rubrics are few."""
    estimated = _estimated(level)
    if len(estimated) > _MAX_SENTENCES:
        return
    for name, found in estimated.items():
        true = found.estimates["failureRate"]
        if true.value is None:
            continue
        assumed = ", if the labels are a random sample" if found.basis == "random" else ""
        yield (
            f"Of all {found.check_count:,} checks of {clip(name)}, about "
            f"{percent(true.value)} ({interval(true)}) truly fail{assumed}."
        )


def population_blocks(level: Level) -> Iterator[ReportBlock]:
    """Show each rubric's failure rate in the whole run, and what that rests on."""
    if estimated := _estimated(level):
        header = ["Rubric", "Labels picked by", "Labelled", "Judged to fail", "Truly fail"]
        rows = [_population_row(name, found) for name, found in estimated.items()]
        meanings = [("Truly fail", WHOLE_RUN["failureRate"].meaning)]
        yield Grid("Failure rate in the whole run", header, rows, left=2, meanings=meanings)
    for name, found in estimated.items():
        if (true := found.estimates["failureRate"]).value is None:
            yield Text(f"The failure rate of {clip(name)} is n/a: {true.reason}.", "quiet")
    if unsure := sum(found.unsure_count for found in estimated.values()):
        yield Text(
            f"The intervals hold however the {plural(unsure, 'label')} of unsure or review would "
            "be settled.",
            "quiet",
        )
    yield from (_readings(name, both) for name, both in level.readings.items())


def _population_row(name: str, found: Population) -> list[Cell | str]:
    labelled = f"{found.label_count:,} of {found.check_count:,}"
    judged = percent(found.judged_failure_rate)
    return [
        clip(name, 40),
        _BASES[found.basis],
        labelled,
        judged,
        _failure_rate_cell(found.estimates["failureRate"]),
    ]


def _readings(name: str, both: Readings) -> Grid:
    """Show the figures under both ways in which the labels may have been picked."""
    verdict = "If picked by verdict"
    notes = []
    if both.used == "verdict":
        verdict += " (used)"
    else:
        notes.append("used")
    if both.class_ruled_out:
        notes.append("ruled out")
    balanced = "If balanced by class" + (f" ({', '.join(notes)})" if notes else "")
    rows: list[list[Cell | str]] = [
        [
            figure.name,
            _failure_rate_cell(both.by_verdict[figure.key]),
            _failure_rate_cell(both.by_class[figure.key]),
        ]
        for figure in _READINGS
    ]
    return Grid(f"Two readings of the labels of {clip(name)}", ["", verdict, balanced], rows)


def _failure_rate_cell(estimate: Estimate) -> Cell:
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return Cell(percent(None))
    return Cell(percent(value), interval(estimate), bar=(value, low, high))
