"""An experiment's report."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import assert_never

from jevsim.core.text import clip, plural
from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.evals.benchmark.blocks import case_cell, rate_cell, rates, share_axis, tiles
from jevsim.evals.benchmark.run_report import UNMEASURED
from jevsim.evals.experiments import format as results
from jevsim.evals.figures.format import Estimate
from jevsim.evals.figures.table import RERUNS
from jevsim.evals.report.blocks import Axis, Cell, Chart, Grid, Guide, ReportBlock, Series, Text
from jevsim.evals.report.figures import NOT_AVAILABLE, basis, interval, percent
from jevsim.evals.report.report import Report
from jevsim.evals.rubrics.checks import Scores

_SHOWN_CHECKS = 50
_MAX_TICKS = 7


def experiment_report(result: results.Experiment) -> Report:
    """Report an experiment of any kind, with its conclusion at the top."""
    # Each kind's last block is its conclusion.
    match result:
        case results.LabelsNeeded():
            title, body = "How many labels are needed?", _labels_needed(result)
        case results.ThresholdTransfer():
            title, body = "Will the threshold hold?", _transfer(result)
        case results.Power():
            title, body = "Would the difference be detected?", _power(result)
        case results.RegressionPower():
            title, body = "Would the regression be caught?", _regression(result)
        case results.Flakiness():
            title, body = "Would a rerun flip the result?", _flakiness(result)
        case _:
            assert_never(result)
    *blocks, conclusion = body
    assert isinstance(conclusion, Text)
    facts = {"Answered by": SIMULATED_MODEL, "Profile": _describe(result.judge)}
    facts["Trials"] = f"{result.trials:,}, seed {result.seed}"
    if isinstance(result, results.Flakiness):
        facts["Run"] = clip(result.run_id or "not named")
    else:
        facts["Truly failing"] = f"{percent(result.base_rate)} of cases"
    blocks.append(Text("Each chance has its count of trials and its 95% interval.", "quiet"))
    if result.judge.source:
        blocks.append(Text(f"The profile's source: {result.judge.source}", "quiet"))
    return Report(
        kind="Experiment",
        title=title,
        simulated=True,
        facts=facts | UNMEASURED,
        blocks=blocks,
        alerts=[conclusion, *(Text(note, "warning") for note in result.notes)],
    )


def _describe(judge: results.JudgeInfo) -> str:
    traits = "".join(f", {name} {value:g}" for name, value in judge.traits.items())
    kind = "fitted" if judge.fitted else "parametric"
    return f"{clip(judge.profile or 'unnamed')} ({kind}{traits})"


def _chance(estimate: Estimate) -> Cell:
    """Return a rate's cell. It keeps its counts in a narrow terminal, as these tables have room."""
    narrow = (f"{percent(estimate.value)} ({interval(estimate)})", basis(estimate))
    cell = rate_cell(estimate)
    return cell._replace(narrow=narrow) if cell.bar else cell


def _size_conclusion(needed: int | None, sizes: list[int], goal: str) -> Text:
    if needed is None:
        words = f"No size up to {plural(sizes[-1], 'label')} would"
    else:
        words = f"Of these sizes, {needed:,} labels are the fewest that"
    return Text(f"{words} {goal} in 80% of trials.", "strong")


def _chance_by_size(title: str, sizes: list[int], series: list[Series]) -> Chart:
    return Chart(
        title,
        "The band is the 95% interval over the trials.",
        Axis("Labelled cases", ticks=sizes[:: len(sizes) // (_MAX_TICKS + 1) + 1], log=True),
        share_axis("Share of trials"),
        series,
        [Guide("80% of trials", "y", 0.8)],
    )


def _labels_needed(result: results.LabelsNeeded) -> Iterator[ReportBlock]:
    points = result.points
    sizes = [point.size for point in points]
    target = f"{result.target_accuracy * 100:g}% accuracy"
    chances = _chance_by_size(
        f"Chance of certifying {target}",
        sizes,
        [rates("Chance", sizes, [p.certified for p in points])],
    )
    lowest = result.truth[0]
    if isinstance(lowest.recall, float):
        yield Text(
            f"At the threshold 0.50 this judge catches {percent(lowest.recall)} of the failures, "
            f"and is right on {percent(lowest.accuracy)} of what it decides. Always passing is "
            f"right on {percent(1 - result.base_rate)}."
        )
    yield chances
    yield Chart(
        "Width of the 95% interval",
        "The mean over the trials, at the threshold 0.50.",
        chances.x,
        Axis("Upper end minus lower end", percent=True),
        [
            Series("Accuracy", sizes, [point.accuracy_width for point in points]),
            Series("Failure recall", sizes, [point.recall_width for point in points]),
        ],
    )
    rows: list[list[Cell | str]] = [
        [
            f"{point.size:,}",
            _chance(point.certified),
            percent(point.decided_share),
            percent(point.accuracy_width),
            percent(point.recall_width),
        ]
        for point in points
    ]
    header = ["Labels", "Certified", "Then decides", "Accuracy width", "Recall width"]
    yield Grid(f"{chances.title}, and the widths of the 95% intervals at 0.50", header, rows)
    yield _size_conclusion(result.labels_needed, sizes, f"certify {target}")


def _transfer(result: results.ThresholdTransfer) -> Iterator[ReportBlock]:
    target = result.target_accuracy
    methods = (result.suggested, result.certified)
    goal = f"{target * 100:g}%"
    thresholds = [point.threshold for point in result.truth]
    yield Text(f"Each trial tunes for {goal} accuracy on {plural(result.tuning_size, 'case')}.")
    x_axis = Axis("Threshold", ticks=thresholds[::2])
    truth = [
        Series("Accuracy", thresholds, [point.accuracy for point in result.truth]),
        Series("Decided", thresholds, [point.decided_share for point in result.truth]),
    ]
    title = "What each threshold truly does"
    guides = [Guide(f"Target {goal}", "y", target)]
    yield Chart(title, "On endless cases.", x_axis, share_axis(), truth, guides)
    caption = f"Of {plural(result.trials, 'trial')}. A trial may pick none."
    picks = [Series(m.method.capitalize(), thresholds, m.picks, style="bars") for m in methods]
    yield Chart("Which threshold is picked", caption, x_axis, Axis("Trials"), picks)
    fresh = plural(result.fresh_size, "fresh case")
    rows: list[Sequence[Cell | str]] = [
        ["One is found", *(_chance(m.picked) for m in methods)],
        ["One is found but falls short", *(_chance(m.misses) for m in methods)],
        ["If found, it truly holds", *(_chance(m.holds) for m in methods)],
        [f"If found, it holds on {fresh}", *(_chance(m.holds_on_fresh) for m in methods)],
        ["Mean accuracy in tuning", *(percent(m.tuning_accuracy, target) for m in methods)],
        ["Mean true accuracy", *(percent(m.true_accuracy, target) for m in methods)],
        ["Mean share decided", *(percent(m.decided_share) for m in methods)],
    ]
    yield Grid("", ["Threshold", "Suggested", "Certified"], rows)
    rows = [
        [
            f"{point.threshold:.2f}",
            percent(point.decided_share),
            percent(point.accuracy, target),
            *(f"{method.picks[index]:,}" for method in methods),
        ]
        for index, point in enumerate(result.truth)
    ]
    header = ["Threshold", "Truly decides", "True accuracy", "Suggested", "Certified"]
    yield Grid("The thresholds, and how many trials picked each", header, rows, "folded")
    found = percent(result.suggested.picked.value)
    holds = percent(result.suggested.holds.value)
    words = f"A threshold is suggested in {found} of trials, and {holds} of those truly deliver"
    if not result.suggested.picked.count:
        words = "No trial found a threshold that reaches"
    yield Text(f"{words} {goal}.", "strong")


def _power(result: results.Power) -> Iterator[ReportBlock]:
    other = _describe(result.against) if result.against else "the other"
    shared = f"They share their verdict on {percent(result.overlap)} of cases."
    yield Text(
        f"At the threshold 0.50 this judge is right on {percent(result.accuracy)} of cases, and "
        f"{other} on {percent(result.other_accuracy)}. "
        f"{shared if result.overlap else 'They err independently.'}"
    )
    sizes = [point.size for point in result.points]
    chances = [point.detected for point in result.points]
    title = "Chance that the exact McNemar test gives p < 0.05"
    yield _chance_by_size(title, sizes, [rates("Chance", sizes, chances)])
    rows = [[Cell(f"{point.size:,}"), _chance(point.detected)] for point in result.points]
    yield Grid(title, ["Labels", "Detected"], rows)
    yield _size_conclusion(result.labels_needed, sizes, "detect the difference")


def _regression(result: results.RegressionPower) -> Iterator[ReportBlock]:
    yield Text(
        f"Version A fails on {percent(result.base_rate)} of inputs, and B on "
        f"{percent(result.base_rate + result.regression)}. {percent(result.unchanged)} of the "
        "outputs are unchanged, and the others fail independently in each version."
    )
    title = "Chance that the interval shows B to be worse"
    sizes = sorted({point.labels for point in result.points})
    series = [
        rates(plural(count, "input"), sizes, [point.caught for point in own])
        for count, own in groupby(result.points, attrgetter("inputs"))
    ]
    chart = _chance_by_size(title, sizes, series)
    yield chart._replace(x=chart.x._replace(name="Labelled outputs, of both versions"))
    rows: list[list[Cell | str]] = [
        [f"{x.inputs:,}", f"{x.labels:,}", _chance(x.caught), f"±{50 * x.width:.1f} points"]
        for x in result.points
    ]
    yield Grid(title, ["Inputs", "Labels", "Caught", "Interval"], rows)
    goal = f"catch a regression of {100 * result.regression:.4g} points in 80% of trials"
    if needed := result.needed:
        words = f"Of these sizes, {needed.labels:,} labels are the fewest that {goal}"
        yield Text(f"{words}, with {plural(needed.inputs, 'input')}.", "strong")
    else:
        yield Text(f"None of these sizes would {goal}. Try more --inputs and --sizes.", "strong")


def _scores_cell(scores: Scores | None) -> str:
    return f"{scores.acceptable:.2f}/{scores.unacceptable:.2f}" if scores else ""


def _flakiness(result: results.Flakiness) -> Iterator[ReportBlock]:
    gate = result.gate
    counts = result.flip_counts
    jitters = ", ".join(f"{jitter:g}" for jitter in sorted(set(result.jitter.values())))
    state = f"fails on {', '.join(gate.breaches)}" if gate.breaches else "passes"
    yield Text(
        f"Each trial asks again for the {'simulated ' if result.run_simulated else ''}run's "
        f"{plural(result.check_count, 'check')}, with a jitter of {jitters or NOT_AVAILABLE}. "
        f"On average {result.mean_flips:.2f} flip. Now the gate {state}."
    )
    yield from tiles("", RERUNS, {"anyFlip": result.any_flip, "flips": gate.flips})
    bars = [Series("Trials", range(len(counts)), counts, style="bars")]
    title = "Checks that flip in one rerun"
    caption = f"Over {plural(result.trials, 'trial')}."
    yield Chart(title, caption, Axis("Flipped checks"), Axis("Trials"), bars)
    rows: list[list[Cell | str]] = [
        [
            case_cell(check.case_id, check.repeat),
            clip(check.rubric_id, 40),
            f"{check.status} to {check.flips_to}",
            _scores_cell(check.scores),
            _chance(check.flips),
        ]
        for check in result.edge[:_SHOWN_CHECKS]
    ]
    if rows:
        title = f"On the edge: {len(rows)} of {plural(len(result.edge), 'check')} that ever flipped"
        yield Grid(title, ["Case", "Rubric", "Flips from", "Pass/fail", "Chance"], rows, left=3)
    yield Text(
        f"A rerun would flip a check {percent(result.any_flip.value)} of the time, and make the "
        f"gate {'pass' if gate.breaches else 'fail'} {percent(gate.flips.value)} of the time.",
        "strong",
    )
