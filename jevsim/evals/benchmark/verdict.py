"""How a benchmark's report opens: its finding in words, and a few figures."""

from collections.abc import Iterator

from jevsim.core.text import clip
from jevsim.evals.benchmark.blocks import tiles
from jevsim.evals.benchmark.format import Level, Result
from jevsim.evals.figures.format import Estimate
from jevsim.evals.figures.table import ANSWERS, VERDICTS
from jevsim.evals.report.blocks import Grid
from jevsim.evals.report.figures import percent

# The words for a share that is at least so large.
_AMOUNTS = {0.95: "nearly all", 0.6: "most", 0.4: "about half", 0.2: "only some"}
# An interval that is wider than this leaves the finding open.
_WIDE = 0.25
_OF_VERDICTS = ("recall", "precision", "accuracy", "reviewRateOnBinary")
_OF_ANSWERS = ("spearman", "withinOne", "accuracy", "expectedCalibrationError")


def verdict(result: Result, *, simulated: bool) -> str:
    """Say how good the judge is, by its verdicts or else by its answers."""
    judge = "The simulated judge" if simulated else "The judge"
    for level in result.levels()[:1]:
        return " ".join(_on_verdicts(judge, level))
    accuracies = {
        name: answers.estimates["accuracy"]
        for name, answers in result.answers.items()
        if answers.sample and answers.estimates["accuracy"].value is not None
    }
    if not accuracies:
        return ""
    name = min(accuracies, key=lambda name: accuracies[name].value or 0)
    found = accuracies[name]
    text = f"{judge} picks the labelled answer to {clip(name)} in {_amount(found)} of the cases"
    if len(accuracies) > 1:
        text += f", which is its worst of {len(accuracies)} questions"
    return " ".join([f"{text}.", *_if_unsure(found, "its accuracy")])


def headline(result: Result) -> Grid | None:
    """Pick the few figures that the verdict rests on."""
    if levels := result.levels():
        figures, estimates = [VERDICTS[key] for key in _OF_VERDICTS], levels[0].all_estimates()
    elif len(result.answers) == 1:
        [answers] = result.answers.values()
        figures, estimates = [ANSWERS[key] for key in _OF_ANSWERS], answers.estimates
    else:
        return None
    return next((b for b in tiles("", figures, estimates) if isinstance(b, Grid)), None)


def _on_verdicts(judge: str, level: Level) -> Iterator[str]:
    found = level.all_estimates()
    recall, precision = found["recall"], found["precision"]
    undecided = found.get("onBinary")
    # Recall is of the failures that got a verdict, so those that got none must be named too.
    open_failures = sum(
        level.matrix.get("fail", {}).get(s, 0) for s in ("review", "skipped", "error")
    )
    failures = "failures" if level.level == "case" else "failing sentences"
    if open_failures:
        failures += " that it decides"
    if recall.value is None:
        yield f"These labels can't show whether {judge.lower()} catches failures: {recall.reason}."
    elif precision.value is None:
        yield f"{judge} catches {_amount(recall)} of the {failures}."
    else:
        yield (
            f"{judge} catches {_amount(recall)} of the {failures}, and {_amount(precision)} of "
            "its alarms are true."
        )
    if undecided and undecided.value:
        yield f"It leaves {percent(undecided.value)} undecided."
    yield from _if_unsure(recall, "the share that it catches") or _if_unsure(
        precision, "the share of true alarms"
    )


def _amount(share: Estimate) -> str:
    """Word a share, as in "most (82.0%)"."""
    value = share.value or 0
    words = next((words for least, words in _AMOUNTS.items() if value >= least), "few")
    if value in (0, 1):
        return "all" if value else "none"
    return f"{words} ({percent(value)})"


def _if_unsure(share: Estimate, name: str) -> list[str]:
    if share.low is None or share.high is None or share.high - share.low <= _WIDE:
        return []
    return [f"The labels are few, so {name} may be {percent(share.low)} to {percent(share.high)}."]
