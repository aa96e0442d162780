"""A benchmark's report."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from jevsim.core.text import clip, plural
from jevsim.evals.benchmark import blocks as shared
from jevsim.evals.benchmark import links
from jevsim.evals.benchmark.answers_report import answer_blocks, answer_gist
from jevsim.evals.benchmark.automation_report import (
    automation_chart,
    detection_chart,
    threshold_blocks,
)
from jevsim.evals.benchmark.format import Benchmark, Calibration, Level, Result
from jevsim.evals.benchmark.metrics_report import metric_blocks, metrics_gist
from jevsim.evals.benchmark.population_report import WEIGHTED, population_blocks, population_gist
from jevsim.evals.benchmark.run_report import describe_run
from jevsim.evals.benchmark.verdict import headline, verdict
from jevsim.evals.figures.table import UNLABELLED_CHECKS, VERDICTS
from jevsim.evals.report.blocks import Heading, ReportBlock, Text
from jevsim.evals.report.figures import decimal, in_words
from jevsim.evals.report.names import spoken_name
from jevsim.evals.report.report import Report
from jevsim.evals.run.excerpts import Excerpts

_CORRECTION = (
    "The correction (Rogan-Gladen) assumes that the labels are right, and that the judge errs as "
    "often on the unlabelled checks as on the labelled ones."
)
_INTERVALS = (
    "Intervals are 95%. A rate's is Wilson's, widened where checks share a case or a group, or "
    "have weights."
)
_NO_CURVE = "No automation curve and no threshold: no check labelled pass or fail has scores."


def benchmark_report(benchmark: Benchmark, excerpts: Excerpts | None = None) -> Report:
    """Make the report of a benchmark. `excerpts` supplies the text of the checks it quotes."""
    result = benchmark.result
    excerpts = excerpts or Excerpts()
    info = replace(benchmark.run, simulated=result.simulated or benchmark.run.simulated)
    facts = describe_run(info, result, result.cost)
    of_metrics: list[ReportBlock] = []
    for rubric_id, metric in result.metrics.items():
        of_metrics += metric_blocks(rubric_id, metric)
    of_levels: list[ReportBlock] = []
    for level in result.levels():
        of_levels += _level_blocks(level, excerpts)
    # The sections follow the gist, which starts with the metrics only if nothing has probabilities.
    blocks = of_levels + of_metrics if result.automation.sample else of_metrics + of_levels
    if all(level is not result for level in result.levels()):
        blocks.insert(0, _counts(result))
    for rubric_id, answers in result.answers.items():
        blocks += [
            Heading(f"Answers to {clip(rubric_id)}"),
            *answer_blocks(rubric_id, answers, excerpts),
        ]
    judges = " and ".join(map(spoken_name, facts["Answered by"].split(", ")))
    return Report(
        kind="Benchmark",
        title=f"{judges} against {clip(benchmark.labels_path, 200)}",
        simulated=info.simulated,
        facts=facts,
        verdict=verdict(result, simulated=info.simulated),
        headline=headline(result),
        lead=list(_gist(result)),
        blocks=[*blocks, Text(_INTERVALS, "quiet")],
        alerts=list(shared.gate_alerts(benchmark.verdict)),
        warnings=list(benchmark.warnings),
    )


def _gist(result: Result) -> Iterator[str]:
    """Say the main findings in plain sentences."""
    # Beside rubrics that have probabilities, a metric is left to its own section.
    if not result.automation.sample:
        yield from metrics_gist(result.metrics)
    for level in result.levels()[:1]:
        found = level.failure_detection.estimates
        sentences = {
            "Of the failures that it decides, the judge catches": found["recall"],
            "When it says fail, it is right on": found["precision"],
            "When it decides, it is right on": found["accuracy"],
            "Always passing would be right on": level.estimates.get("alwaysPassing"),
            # The earliest files lack some of these figures.
            "It leaves undecided": level.abstention.estimates.get("onBinary"),
        }
        for opening, estimate in sentences.items():
            if estimate and estimate.value is not None:
                yield f"{opening} {in_words(estimate)}."
        if absent := level.execution_errors + level.labels_without_prediction:
            yield f"It gave no verdict on {plural(absent, f'labelled {_noun(level)}')}."
        yield from population_gist(level)
    for name, answers in result.answers.items():
        if answers.sample:
            yield from answer_gist(name, answers)
    yield "In brackets are the counts and the 95% interval, which more labels narrow."


def _noun(level: Level) -> str:
    return "check" if level.level == "case" else "sentence"


def _counts(level: Level) -> Text:
    """Say how many labels the figures rest on, and what was left out."""
    noun = _noun(level)
    text = f"{plural(level.sample_count, f'labelled {noun}')} in {plural(level.case_count, 'case')}"
    if level.group_count:
        text += f" of {plural(level.group_count, 'group')}"
    if sources := ", ".join(f"{count:,} {source}" for source, count in level.label_sources.items()):
        text += f" ({sources})"
    text += (
        f"; {plural(level.execution_errors, 'error')}, "
        f"{plural(level.labels_without_prediction, 'label')} without a prediction, "
        f"{plural(level.predictions_without_label, noun)} without a label"
    )
    if skipped := level.skipped_without_label:
        text += f" ({skipped:,} of them skipped, not passed or failed)"
    return Text(f"{text}. {WEIGHTED}" if level.weighted else f"{text}.", "quiet")


def _level_blocks(level: Level, excerpts: Excerpts) -> Iterator[ReportBlock]:
    """Show the figures of the checks, or of their sentences."""
    automation = level.automation
    calibration = level.calibration
    sentences = level.level != "case"
    yield from (Heading(f"By {level.level}"), _counts(level))
    yield from shared.tiles("", VERDICTS, level.all_estimates())
    yield from population_blocks(level)
    bins = [(b.range, b.mean_predicted, b.estimates["observedFailRate"]) for b in calibration.bins]
    # A metric has its own section, with its curve and the reason why it has no ECE.
    only_metrics = isinstance(level, Result) and level.metrics and not automation.sample
    if not only_metrics:
        yield automation_chart(automation) if automation.sample else Text(_NO_CURVE, "quiet")
    chart, table = shared.reliability(
        "Predicted chance of failing",
        VERDICTS["observedFailRate"].name,
        bins,
        partial(links.of_fail_chance, sentences=sentences),
    )
    if automation.sample:
        yield chart if calibration.computed else detection_chart(automation)
        yield from threshold_blocks(automation)
    if calibration.computed:
        yield from (table, shared.noise_floor(calibration.ece_if_calibrated))
    if not only_metrics:
        yield from (Text(remark, "quiet") for remark in _calibration_remarks(calibration))
    seen = {status for row in level.matrix.values() for status, count in row.items() if count}
    undecided = [status for status in ("review", "skipped", "error") if status in seen]
    title = "Labels (rows) and the judge's statuses"
    selection = partial(links.of_statuses, sentences=sentences)
    yield shared.confusion(title, level.matrix, ["pass", "fail", *undecided], selection, undecided)
    yield from shared.slice_tables(level.slices, VERDICTS)
    # With weights the figure is no Rogan-Gladen estimate, and only restates the whole run's.
    restated = {k for k, x in level.population.items() if x.basis in ("inclusion", "verdict")}
    corrected = {key: rate for key, rate in level.corrected.items() if key not in restated}
    for rubric_id, rate in corrected.items():
        yield from shared.tiles(
            f"Unlabelled checks of {clip(rubric_id)}", UNLABELLED_CHECKS, rate.estimates
        )
    if corrected:
        yield Text(_CORRECTION, "quiet")
    yield from shared.disagreements(level.disagreements, excerpts)


def _calibration_remarks(calibration: Calibration) -> Iterator[str]:
    if not calibration.computed:
        yield f"Calibration was not computed: {calibration.reason}."
        return
    if calibration.jeval_ece is not None:
        yield f"jeval's ECE, of `contradicted` alone, is {decimal(calibration.jeval_ece)}."
    yield from (f"No ECE for {clip(name)}: {why}." for name, why in calibration.excluded.items())
