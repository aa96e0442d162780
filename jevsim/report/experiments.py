"""Experiments in the terminal."""

from typing import assert_never

from jevsim.formats.benchmarks import Estimate
from jevsim.formats.experiments import (
    Experiment,
    Flakiness,
    Judge,
    LabelsNeeded,
    Power,
    ThresholdTransfer,
    Transfer,
)
from jevsim.report.console import SIMULATED_NOTICE, say, show_table
from jevsim.report.estimates import paragraph
from jevsim.report.figures import NOT_AVAILABLE, basis, in_words, interval, percent
from jevsim.text import clip, plural

_SHOWN_CHECKS = 10


def show_experiment(result: Experiment) -> None:
    paragraph(SIMULATED_NOTICE, "yellow")
    say()
    trials = f"{plural(result.trials, 'trial')}, seed {result.seed}"
    paragraph(f"Judge: {describe_judge(result.judge)}; {trials}.")
    match result:
        case LabelsNeeded():
            _show_labels_needed(result)
        case ThresholdTransfer():
            _show_transfer(result)
        case Power():
            _show_power(result)
        case Flakiness():
            _show_flakiness(result)
        case _:
            assert_never(result)
    say()
    paragraph(conclusion(result), "bold")
    for note in result.notes:
        paragraph(note, "yellow")


def describe_judge(judge: Judge) -> str:
    traits = "".join(f", {name} {value:g}" for name, value in judge.traits.items())
    return (
        f"{clip(judge.profile or 'unnamed')} ({'fitted' if judge.fitted else 'parametric'}{traits})"
    )


def conclusion(result: Experiment) -> str:
    """The answer to the experiment's question, in a sentence or two."""
    match result:
        case LabelsNeeded():
            goal = f"certify {result.target_accuracy * 100:g}% accuracy"
            return _enough(result.labels_needed, result.points[-1].size, goal)
        case Power():
            return _enough(result.labels_needed, result.points[-1].size, "detect the difference")
        case ThresholdTransfer():
            plain = result.suggested
            target = f"{result.target_accuracy * 100:g}%"
            if not plain.picked.count:
                return f"No trial found a threshold that reaches {target}."
            return (
                f"A threshold is suggested in {percent(plain.picked.value)} of trials, and "
                f"{percent(plain.holds.value)} of those truly deliver {target}."
            )
        case Flakiness():
            gate = "pass" if result.gate.breaches else "fail"
            return (
                f"A rerun would flip a check {percent(result.any_flip.value)} of the time, and "
                f"make the gate {gate} {percent(result.gate.flips.value)} of the time."
            )
        case _:
            assert_never(result)


def _enough(needed: int | None, largest: int, goal: str) -> str:
    if needed is None:
        return f"No size up to {plural(largest, 'label')} would {goal} in 80% of trials."
    return f"Of these sizes, {needed:,} labels are the fewest that {goal} in 80% of trials."


def _rate(estimate: Estimate) -> list[str]:
    return [percent(estimate.value), interval(estimate), basis(estimate)]


def _points(width: float | None) -> str:
    return NOT_AVAILABLE if width is None else f"{width * 100:.1f}"


def _show_labels_needed(result: LabelsNeeded) -> None:
    paragraph(f"{percent(result.base_rate)} of cases truly fail.")
    show_table(
        "Width of the 95% interval at the threshold 0.50, in points",
        ["Labels", "Accuracy", "Failure recall"],
        [
            [f"{p.size:,}", _points(p.accuracy_width), _points(p.recall_width)]
            for p in result.points
        ],
        left=0,
    )
    show_table(
        f"Chance of certifying {result.target_accuracy * 100:g}% accuracy",
        ["Labels", "Certified", "95% interval", "Trials", "Then decides"],
        [[f"{p.size:,}", *_rate(p.certified), percent(p.decided_share)] for p in result.points],
        left=0,
    )


def _show_transfer(result: ThresholdTransfer) -> None:
    target, methods = result.target_accuracy, (result.suggested, result.certified)
    paragraph(
        f"Each trial tunes for {target * 100:g}% accuracy on {plural(result.tuning_size, 'case')}. "
        f"{percent(result.base_rate)} of cases truly fail."
    )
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
    show_table("The thresholds, and how many trials picked each", header, rows, left=0)
    for method in methods:
        _show_method(method, result)


def _show_method(method: Transfer, result: ThresholdTransfer) -> None:
    rows = [
        ["One is found", *_rate(method.picked)],
        ["One is found but falls short", *_rate(method.misses)],
    ]
    if method.picked.count:
        rows += [
            ["If found, it truly holds", *_rate(method.holds)],
            [
                f"If found, it holds on {result.fresh_size:,} fresh",
                *_rate(method.holds_on_fresh),
            ],
        ]
    show_table(f"The {method.method} threshold", ["", "Chance", "95% interval", "Trials"], rows)
    if method.picked.count:
        paragraph(
            f"On average it shows {percent(method.tuning_accuracy)} in tuning, delivers "
            f"{percent(method.true_accuracy, result.target_accuracy)} and decides "
            f"{percent(method.decided_share)} of cases."
        )


def _show_power(result: Power) -> None:
    if result.against:
        other = f"The other, {describe_judge(result.against)}, errs independently"
    elif result.overlap:
        other = f"The other shares its verdict on {percent(result.overlap)} of them"
    else:
        other = "The other errs independently"
    paragraph(
        f"At the threshold 0.50 it is right on {percent(result.accuracy)} of cases, of which "
        f"{percent(result.base_rate)} truly fail. {other} and is right on "
        f"{percent(result.other_accuracy)}."
    )
    show_table(
        "Chance that the exact McNemar test gives p < 0.05",
        ["Labels", "Detected", "95% interval", "Trials"],
        [[f"{point.size:,}", *_rate(point.detected)] for point in result.points],
        left=0,
    )


def _show_flakiness(result: Flakiness) -> None:
    jitters = ", ".join(f"{jitter:g}" for jitter in sorted(set(result.jitter.values())))
    paragraph(
        f"Each trial asks again for the {'simulated ' if result.run_simulated else ''}run's "
        f"{plural(result.check_count, 'check')}, with a jitter of {jitters or NOT_AVAILABLE}."
    )
    say()
    paragraph(f"Some check flips: {in_words(result.any_flip)}, {result.mean_flips:.2f} on average.")
    state = f"fails on {', '.join(result.gate.breaches)}" if result.gate.breaches else "passes"
    paragraph(f"The gate flips: {in_words(result.gate.flips)}. Now it {state}.")
    if not result.edge:
        return
    rows = [
        [
            clip(check.case_id, 40) + (f" (repeat {check.repeat})" if check.repeat else ""),
            clip(check.rubric_id, 40),
            f"{check.status} to {check.flips_to}",
            f"{check.scores.acceptable:.2f}/{check.scores.unacceptable:.2f}"
            if check.scores
            else "",
            percent(check.flips.value),
            interval(check.flips, digits=0),
        ]
        for check in result.edge[:_SHOWN_CHECKS]
    ]
    header = ["Case", "Rubric", "Flips from", "Pass/fail", "Chance", "95%"]
    show_table("On the edge", header, rows, left=3)
    if more := result.edge[_SHOWN_CHECKS:]:
        say(f"And {len(more):,} more, which --out lists.")
