"""An experiment's page."""

from collections.abc import Iterator
from typing import assert_never

from jevsim.formats.benchmarks import Estimate
from jevsim.formats.experiments import (
    Experiment,
    Flakiness,
    LabelsNeeded,
    Power,
    ThresholdTransfer,
)
from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.report.experiments import conclusion, describe_judge
from jevsim.report.figures import percent
from jevsim.report.pages.blocks import (
    Axis,
    Block,
    Cell,
    Chart,
    Charts,
    Guide,
    Page,
    Section,
    Series,
    Table,
    Text,
)
from jevsim.report.pages.estimates import rate_cell, rates, share_axis, tiles
from jevsim.report.wording import measurements
from jevsim.text import clip, plural

_SHOWN_CHECKS = 50
_MAX_TICKS = 7


def experiment_page(result: Experiment) -> Page:
    match result:
        case LabelsNeeded():
            title, blocks = "How many labels are needed?", _labels_needed(result)
        case ThresholdTransfer():
            title, blocks = "Will the threshold hold?", _transfer(result)
        case Power():
            title, blocks = "Would the difference be detected?", _power(result)
        case Flakiness():
            title, blocks = "Would a rerun flip the result?", _flakiness(result)
        case _:
            assert_never(result)
    facts = {
        "Answered by": SIMULATED_MODEL,
        "Profile": describe_judge(result.judge),
        "Trials": f"{result.trials:,}, seed {result.seed}",
    }
    if isinstance(result, Flakiness):
        facts["Run"] = clip(result.run_id or "not named")
    else:
        facts["Truly failing"] = f"{percent(result.base_rate)} of cases"
    source = [Text(f"The profile's source: {result.judge.source}", "quiet")]
    return Page(
        kind="Experiment",
        title=title,
        simulated=True,
        facts=facts | measurements(None, None, None),
        alerts=[
            Text(conclusion(result), "strong"),
            *(Text(note, "warning") for note in result.notes),
        ],
        sections=[Section("Results", [*blocks, *(source if result.judge.source else [])])],
    )


def _size_axis(sizes: list[int]) -> Axis:
    return Axis("Labelled cases", ticks=sizes[:: len(sizes) // (_MAX_TICKS + 1) + 1], log=True)


def _chance_by_size(title: str, sizes: list[int], chances: list[Estimate]) -> Chart:
    return Chart(
        title,
        "The band is the 95% interval over the trials.",
        _size_axis(sizes),
        share_axis("Share of trials"),
        [rates("Chance", sizes, chances)],
        [Guide("80% of trials", "y", 0.8)],
    )


def _labels_needed(result: LabelsNeeded) -> Iterator[Block]:
    points, sizes = result.points, [point.size for point in result.points]
    widths = Chart(
        "Width of the 95% interval",
        "The mean over the trials, at the threshold 0.50.",
        _size_axis(sizes),
        Axis("Upper end minus lower end", percent=True, limits=(0, None)),
        [
            Series("Accuracy", sizes, [point.accuracy_width for point in points]),
            Series("Failure recall", sizes, [p.recall_width for p in points], colour="second"),
        ],
    )
    title = f"Chance of certifying {result.target_accuracy * 100:g}% accuracy"
    yield Charts([_chance_by_size(title, sizes, [point.certified for point in points]), widths])
    rows = [
        [
            Cell(f"{point.size:,}"),
            rate_cell(point.certified),
            *map(
                Cell, map(percent, (point.decided_share, point.accuracy_width, point.recall_width))
            ),
        ]
        for point in points
    ]
    yield Table("", ["Labels", "Certified", "Then decides", "Accuracy width", "Recall width"], rows)


def _transfer(result: ThresholdTransfer) -> Iterator[Block]:
    target, methods = result.target_accuracy, (result.suggested, result.certified)
    cases = plural(result.tuning_size, "case")
    yield Text(f"Each trial tunes for {target * 100:g}% accuracy on {cases}.", "quiet")
    yield _transfer_charts(result)
    chances = {
        "One is found": [method.picked for method in methods],
        "It truly meets the target": [method.holds for method in methods],
        f"It does on {plural(result.fresh_size, 'fresh case')}": [
            m.holds_on_fresh for m in methods
        ],
    }
    means = {
        "Mean accuracy in tuning": [method.tuning_accuracy for method in methods],
        "Mean true accuracy": [method.true_accuracy for method in methods],
        "Mean share decided": [method.decided_share for method in methods],
    }
    rows = [[Cell(name), *map(rate_cell, pair)] for name, pair in chances.items()]
    rows += [
        [Cell(name), *(Cell(percent(x, target)) for x in pair)] for name, pair in means.items()
    ]
    yield Table("", ["Threshold", "Suggested", "Certified"], rows)
    rows = [
        [
            Cell(f"{point.threshold:.2f}"),
            Cell(percent(point.decided_share)),
            Cell(percent(point.accuracy, target)),
            *(Cell(f"{method.picks[index]:,}") for method in methods),
        ]
        for index, point in enumerate(result.truth)
    ]
    header = ["Threshold", "Truly decides", "True accuracy", "Suggested", "Certified"]
    yield Table("The thresholds, and how many trials picked each", header, rows, folded=True)


def _transfer_charts(result: ThresholdTransfer) -> Charts:
    xs, target = [point.threshold for point in result.truth], result.target_accuracy
    x_axis = Axis("Threshold", ticks=xs[::2])
    truth = Chart(
        "What each threshold truly does",
        "On endless cases.",
        x_axis,
        share_axis(""),
        [
            Series("Accuracy", xs, [point.accuracy for point in result.truth]),
            Series("Decided", xs, [point.decided_share for point in result.truth], colour="second"),
        ],
        [Guide(f"Target {target * 100:g}%", "y", target)],
    )
    picks = Chart(
        "Which threshold is picked",
        f"Of {plural(result.trials, 'trial')}. A trial may pick none.",
        x_axis,
        Axis("Trials"),
        [
            Series("Suggested", xs, result.suggested.picks, style="bars"),
            Series("Certified", xs, result.certified.picks, colour="second", style="bars"),
        ],
    )
    return Charts([truth, picks])


def _power(result: Power) -> Iterator[Block]:
    other = describe_judge(result.against) if result.against else "the other"
    shared = f"They share their verdict on {percent(result.overlap)} of cases."
    yield Text(
        f"At the threshold 0.50 this judge is right on {percent(result.accuracy)} of cases, and "
        f"{other} on {percent(result.other_accuracy)}. "
        f"{shared if result.overlap else 'They err independently.'}",
        "quiet",
    )
    sizes, chances = [p.size for p in result.points], [p.detected for p in result.points]
    title = "Chance that the exact McNemar test gives p < 0.05"
    yield Charts([_chance_by_size(title, sizes, chances)])
    rows = [[Cell(f"{point.size:,}"), rate_cell(point.detected)] for point in result.points]
    yield Table("", ["Labels", "Detected"], rows)


def _flakiness(result: Flakiness) -> Iterator[Block]:
    jitters = ", ".join(f"{jitter:g}" for jitter in sorted(set(result.jitter.values())))
    state = f"fails on {', '.join(result.gate.breaches)}" if result.gate.breaches else "passes"
    yield Text(
        f"Each trial asks again for the {'simulated ' if result.run_simulated else ''}run's "
        f"{plural(result.check_count, 'check')}, with a jitter of {jitters or 'n/a'}. "
        f"Now the gate {state}.",
        "quiet",
    )
    names = {"check": "Some check flips", "gate": "The gate flips"}
    yield from tiles(names, {"check": result.any_flip, "gate": result.gate.flips})
    flips = Chart(
        "Checks that flip in one rerun",
        f"{result.mean_flips:.2f} on average, over {plural(result.trials, 'trial')}.",
        Axis("Flipped checks"),
        Axis("Trials"),
        [Series("Trials", range(len(result.flip_counts)), result.flip_counts, style="bars")],
    )
    yield Charts([flips])
    rows = [
        [
            Cell(clip(check.case_id, 40), f"repeat {check.repeat}" if check.repeat else ""),
            Cell(clip(check.rubric_id, 40)),
            Cell(f"{check.status} to {check.flips_to}"),
            Cell(f"{s.acceptable:.2f} / {s.unacceptable:.2f}" if (s := check.scores) else ""),
            rate_cell(check.flips),
        ]
        for check in result.edge[:_SHOWN_CHECKS]
    ]
    if rows:
        title = f"On the edge: {len(rows)} of {plural(len(result.edge), 'check')} that ever flipped"
        yield Table(title, ["Case", "Rubric", "Flips from", "Pass / fail", "Chance"], rows)
