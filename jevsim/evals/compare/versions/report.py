"""The report of two versions. Its title is the answer."""

import re
from collections.abc import Iterator
from typing import Literal

from jevsim.core.text import clip, plural
from jevsim.core.tolerance import reaches
from jevsim.evals.benchmark.blocks import gate_alerts
from jevsim.evals.compare.versions.format import JudgedOutput, RubricVersions, VersionComparison
from jevsim.evals.compare.versions.gates import gated_rubrics, is_within_at_worst
from jevsim.evals.figures.figure import Figure
from jevsim.evals.figures.format import Estimates
from jevsim.evals.figures.table import VERSIONS
from jevsim.evals.report.blocks import (
    Cell,
    Contrast,
    Contrasts,
    Grid,
    Heading,
    ReportBlock,
    Side,
    Span,
    Text,
)
from jevsim.evals.report.figures import NOT_AVAILABLE, decimal, in_points, value_and_interval
from jevsim.evals.report.report import Report
from jevsim.evals.report.words import marked_changes

Finding = Literal["worse", "open", "slightly worse", "no worse", "unchanged", "better"]
# The finding on all the rubrics is the first of these that any has.
_GRAVITY: tuple[Finding, ...] = (
    "worse",
    "open",
    "slightly worse",
    "no worse",
    "better",
    "unchanged",
)
# More rubrics than this are counted in a sentence, and named only in the table.
_MOST_NAMED = 3


def versions_report(comparison: VersionComparison) -> Report:
    runs = zip("AB", comparison.names, (comparison.a, comparison.b), strict=True)
    facts = {letter: clip(name or run.run_id or "not named") for letter, name, run in runs}
    facts["Judged by"] = clip(comparison.b.model or "an unnamed model", 200)
    return Report(
        kind="Versions",
        title=answer(comparison),
        simulated=comparison.simulated,
        facts=facts,
        lead=list(_gist(comparison.versions)),
        blocks=list(_blocks(comparison)),
        alerts=list(gate_alerts(comparison.verdict)),
    )


def answer(comparison: VersionComparison) -> str:
    """Say in one sentence whether B is worse than A, going by the required rubrics."""
    limit = comparison.max_regression
    rubrics = gated_rubrics(comparison)
    if comparison.problems:
        cause = re.split("[.;] ", comparison.problems[0])[0]
        return f"Can't tell yet: {cause}."
    if not rubrics:
        return "Can't tell, as no required rubric passes or fails an output."
    findings = {name: _finding(rubric, limit) for name, rubric in rubrics.items()}
    finding = min(findings.values(), key=_GRAVITY.index)
    names = [name for name in rubrics if findings[name] == finding]
    where = ""
    if len(names) < len(comparison.versions):
        listed = clip(", ".join(names))
        where = f" on {listed if len(names) <= _MOST_NAMED else plural(len(names), 'rubric')}"
    # A claim that B is fine rests on every rubric, and any other on those that it names.
    grounds = names if finding in ("worse", "open") else rubrics
    unlabelled = any(_is_judges_word(rubrics[name], limit) for name in grounds)
    opening = "By the judge alone, with no labels, " if unlabelled else ""
    match finding:
        case "worse" | "better":
            return f"{opening}B is {finding} than A{where}."
        case "slightly worse":
            return f"{opening}B is worse than A{where}, but by no more than {_points(limit)}."
        case "no worse":
            return f"{opening}B is no more than {_points(limit)} worse than A."
        case "unchanged":
            return f"No output changed, in {plural(rubrics[names[0]].pair_count, 'case')}."
        case "open":
            remedy = _remedy([rubrics[name] for name in names])
            return f"Can't tell yet whether B is worse than A{where}: {remedy}."


def _finding(rubric: RubricVersions, limit: float | None) -> Finding:
    low, high = rubric.difference.low, rubric.difference.high
    if low is None or high is None:
        return "open"
    if not rubric.changed_count and (limit is None or reaches(limit, high)):
        return "unchanged"
    if rubric.basis == "judge" and not _is_judges_word(rubric, limit):
        return "no worse"
    if high < 0:
        return "better"
    if limit is not None and reaches(limit, high):
        return "slightly worse" if low > 0 else "no worse"
    return "worse" if low > 0 else "open"


def _is_judges_word(rubric: RubricVersions, limit: float | None) -> bool:
    return rubric.basis == "judge" and (limit is None or not is_within_at_worst(rubric, limit))


def _remedy(rubrics: list[RubricVersions]) -> str:
    """Say what it would take to settle these rubrics."""
    if unlabelled := sum(2 * x.changed_count for x in rubrics if x.basis == "judge"):
        return f"label some of the {unlabelled:,} changed outputs, with `jevsim sample A B`"
    forecasts = [rubric.needed for rubric in rubrics if rubric.needed]
    labels = plural(sum(forecast.more_labels for forecast in forecasts), "more label")
    if inputs := max((forecast.more_inputs for forecast in forecasts), default=0):
        return f"it would take about {plural(inputs, 'more input')} and {labels}"
    return f"it would take about {labels}" if forecasts else "it would take more inputs"


def _points(share: float | None) -> str:
    number = f"{100 * (share or 0):.4g}"
    return f"{number} point" if number == "1" else f"{number} points"


def _gist(rubrics: dict[str, RubricVersions]) -> Iterator[str]:
    """Give the difference under each rubric that has one, unless the table does that better."""
    changed = {name: rubric for name, rubric in rubrics.items() if rubric.changed_count}
    if len(changed) <= _MOST_NAMED:
        for name, rubric in changed.items():
            value, ends = in_points(rubric.difference)
            opening = f"{clip(name)}: B's failure rate minus A's is {value} points ({ends})"
            if rubric.basis == "labels":
                yield f"{opening}, with {plural(sum(rubric.label_counts), 'label')}."
            elif rubric.basis == "judge":
                yield f"{opening}, by the judge alone."
            if score := rubric.estimates.get("scoreDifference"):
                value, ends = value_and_interval(VERSIONS["scoreDifference"], score)
                yield f"{clip(name)}: the judge's score of B minus A's is {value} ({ends})."
    if any(rubric.basis == "judge" for rubric in changed.values()):
        yield "With no labels a figure is the judge's own, and a judge may favour one version."


def _blocks(comparison: VersionComparison) -> Iterator[ReportBlock]:
    yield from (Text(f"Note: {note}.") for note in comparison.notes)
    rubrics = comparison.versions
    if measured := {clip(name, 40): x.estimates for name, x in rubrics.items() if x.estimates}:
        yield _table(
            "B minus A, with 95% intervals. Failure rates are in points", "Rubric", measured
        )
    for name, rubric in rubrics.items():
        if rubric.estimates and rubric.changed_count:
            yield Heading(clip(name) + ("" if rubric.required else " (not required)"))
            yield from _rubric_blocks(rubric)


def _rubric_blocks(rubric: RubricVersions) -> Iterator[ReportBlock]:
    counts = f"{rubric.changed_count:,} of {plural(rubric.pair_count, 'output')} changed."
    if rubric.basis != "none":
        judged = rubric.judged
        p_value = "< 0.001" if judged.p < 0.001 else f"= {decimal(judged.p, 0.05)}"
        counts += (
            f" Of those, the judge fails {rubric.failed_counts[0]:,} in A and "
            f"{rubric.failed_counts[1]:,} in B: {judged.mended:,} mended and {judged.broken:,} "
            f"broken, McNemar p {p_value}."
        )
    if any(rubric.label_counts):
        counts += " The labels are {:,} of A and {:,} of B.".format(*rubric.label_counts)
    yield Text(counts)
    if needed := rubric.needed:
        inputs = f" and {plural(needed.more_inputs, 'more input')}" if needed.more_inputs else ""
        yield Text(
            f"About {plural(needed.more_labels, 'more label')}{inputs} would narrow the interval "
            f"to ±{100 * needed.margin:.1f} points."
        )
    for field in dict.fromkeys(part.field for part in rubric.slices):
        slices = {
            f"{clip(part.value, 40)} ({part.sample_count:,})": part.estimates
            for part in rubric.slices
            if part.field == field
        }
        yield _table(f"By {clip(field)}", "Slice (cases)", slices)
    if rubric.broken_cases:
        pairs = []
        for case in rubric.broken_cases:
            old, new = marked_changes(case.a.text or "", case.b.text or "")
            sides = _side("A", case.a, old), _side("B", case.b, new)
            pairs.append(Contrast(clip(case.case_id), case.input or "", sides))
        yield Contrasts("Broken cases, by the judge or by their labels", pairs)
    if rubric.mended_ids:
        yield Text(f"Mended: {clip(', '.join(rubric.mended_ids), 200)}", "quiet")


def _table(title: str, subject: str, rows: dict[str, Estimates]) -> Grid:
    """Set out the figures that any of the rows has."""
    columns = {
        heading: figure
        for heading, figure in VERSIONS.columns().items()
        if any(figure.key in estimates for estimates in rows.values())
    }
    cells: list[list[Cell | str]] = [
        [name, *(_cell(figure, estimates) for figure in columns.values())]
        for name, estimates in rows.items()
    ]
    return Grid(title, [subject, *columns], cells)


def _cell(figure: Figure, estimates: Estimates) -> Cell:
    if figure.key not in estimates:
        return Cell(NOT_AVAILABLE)
    value, ends = value_and_interval(figure, estimates[figure.key])
    return Cell(value, ends, narrow=[value, f"({ends})"] if ends else ())


def _side(name: str, output: JudgedOutput, spans: list[Span]) -> Side:
    verdicts = [(output.status, f"judged {output.status}")]
    if output.expected:
        label = "unsure" if output.expected == "review" else output.expected
        verdicts.append((output.expected, f"labelled {label}"))
    return Side(name, verdicts, spans)
