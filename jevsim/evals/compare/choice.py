"""What to choose among judges, in a sentence, and the names that people would call them by."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from jevsim.core.text import clip
from jevsim.evals.compare.cascade_format import Cascade
from jevsim.evals.compare.format import LETTERS, ComparedRun, Comparison, RunFigures
from jevsim.evals.compare.side_by_side_report import is_shown, price
from jevsim.evals.report.figures import percent
from jevsim.evals.report.names import spoken_name

# A price or a time is a reason to choose only if it is below this share of the next.
_CLEARLY_LESS = 0.8
# What a run does better than another, by the key of the difference, and the figure behind it.
_STRENGTHS = {
    "recallDifference": ("catches more failures", "recallOnAll"),
    "precisionDifference": ("is right more often when it says fail", "precision"),
    "difference": ("is right more often", "accuracyOnAll"),
}


class _Judge(NamedTuple):
    name: str
    figures: RunFigures


def judge_names(runs: Sequence[ComparedRun]) -> list[str]:
    """Name each run by its model, or else by its file, with the letter that the tables give it."""
    models = [run.run.model or "" for run in runs]
    spoken = list(map(spoken_name, models))
    files = [PurePath(run.name or "").stem for run in runs]
    names = []
    for place, letter in enumerate(LETTERS[: len(runs)]):
        own = (x[place] for x in (spoken, models, files) if x[place] and x.count(x[place]) == 1)
        name = next(own, None)
        names.append(f"{clip(name, 40)} ({letter})" if name else f"run {letter}")
    return names


def comparison_choice(comparison: Comparison, names: Sequence[str]) -> str:
    """Say which judge to choose, or what stands in the way of choosing."""
    if comparison.problems:
        return "Choose no judge yet: these runs can't be compared in full."
    runs = comparison.overall.runs if comparison.overall else []
    if not runs or not all("difference" in run.estimates for run in runs[1:]):
        return (
            "There is no telling which judge is better without labels for both passes and fails. "
            "Label some checks with `jevsim sample`, and give --labels."
        )
    first, *rivals = map(_Judge, names, runs)
    choice = _among(first, rivals) if rivals[1:] else _between(first, rivals[0])
    if comparison.fits_both_readings:
        choice += " This takes the labels as balanced by class. If not, say so with --picked-by."
    return f"In this simulation only: {choice}" if comparison.simulated else choice


def cascade_choice(cascade: Cascade, names: Sequence[str]) -> str:
    """Say whether to use one judge alone, or both."""
    first, second = names
    if cascade.advice == "cascade" and cascade.recommended is not None:
        choice = (
            f"Use both: ask {first} first, and {second} where the first is less than "
            f"{cascade.recommended * 100:g}% sure."
        )
    elif cascade.advice == "first":
        choice = f"Use {first} alone: passing its unsure checks to {second} is not worth it."
    elif cascade.advice == "second":
        choice = f"Use {second} alone: it beats {first}, and asking that one first doesn't pay."
    else:
        choice = (
            f"Set up no cascade yet: nothing here shows that {first} gains by passing checks on "
            f"to {second}."
        )
    return f"In this simulation only: {choice}" if cascade.simulated else choice


def _leads(rival: RunFigures) -> tuple[list[str], list[str]]:
    """List the differences in which run A is shown to lead, and those in which a rival is."""
    p_values = {"difference": rival.p_value, **(rival.adjusted_p_values or {})}
    of_first: list[str] = []
    of_rival: list[str] = []
    for key in _STRENGTHS:
        change = rival.estimates.get(key)
        if not change or not change.value or (key == "difference" and rival.owed_to_passing):
            continue
        # Precision has no test of its own, so its interval alone decides.
        if is_shown(change, 0 if key == "precisionDifference" else p_values.get(key)):
            (of_rival if change.value > 0 else of_first).append(key)
    return of_first, of_rival


def _strength(key: str, ahead: _Judge, behind: _Judge) -> str:
    words, figure = _STRENGTHS[key]
    ours, theirs = (percent(judge.figures.estimates[figure].value) for judge in (ahead, behind))
    return f"{words} ({ours} against {theirs})"


def _between(first: _Judge, rival: _Judge) -> str:
    of_first, of_rival = _leads(rival.figures)
    if of_first and of_rival:
        sides = [(first, rival, of_first), (rival, first, of_rival)]
        # Of two that each lead, the one that catches more failures is named first.
        if "recallDifference" in of_rival:
            sides.reverse()
        said = [f"{own.name} {_strength(keys[0], own, other)}" for own, other, keys in sides]
        if "recallDifference" not in of_first + of_rival:
            return f"Neither is better in every way: {said[0]}, and {said[1]}."
        return (
            f"Choose {sides[0][0].name} if a missed failure costs you more than a false alarm, and "
            f"otherwise {sides[1][0].name}: {said[0]}, but {said[1]}."
        )
    if not (of_first or of_rival):
        return f"These labels can't tell {first.name} from {rival.name}. {_cheapest(first, rival)}"
    ahead, behind = (first, rival) if of_first else (rival, first)
    keys = of_first or of_rival
    strengths = " and ".join(_strength(key, ahead, behind) for key in keys[:2])
    # A judge that passes nearly everything can lead in precision, so that alone settles nothing.
    if keys == ["precisionDifference"]:
        return (
            f"Lean towards {ahead.name}: it {strengths}. These labels can't tell which catches "
            f"more failures.{_costs(ahead, behind)}"
        )
    return f"Choose {ahead.name} over {behind.name}: it {strengths}.{_costs(ahead, behind)}"


def _among(first: _Judge, rivals: Sequence[_Judge]) -> str:
    """Choose among several judges, each of which was tested against the first alone."""
    better, mixed, level = [], [], []
    for rival in rivals:
        of_first, of_rival = _leads(rival.figures)
        if of_first and of_rival:
            mixed.append(rival)
        elif set(of_rival) - {"precisionDifference"}:
            better.append(rival)
        elif not set(of_first) - {"precisionDifference"}:
            level.append(rival)
    if len(better) == 1:
        return (
            f"{_between(first, better[0])} No other judge is shown to beat {first.name} outright."
        )
    if better:
        return (
            f"Choose between {_listed(better)}, which each beat {first.name}. They were not tested "
            "against each other, so compare them next."
        )
    if mixed:
        return f"No judge beats {first.name} outright. {_between(first, mixed[0])}"
    if level:
        return (
            f"These labels can't tell {first.name} from {_listed(level)}. "
            f"{_cheapest(first, *level)}"
        )
    return f"Choose {first.name}: each of the others is shown to be worse."


def _listed(judges: Sequence[_Judge]) -> str:
    *others, last = (judge.name for judge in judges)
    return f"{', '.join(others)} and {last}" if others else last


def _cheapest(*judges: _Judge) -> str:
    """Advise among judges that the labels can't tell apart, which need not be equally good."""
    prices = [judge.figures.usd_per_thousand for judge in judges]
    times = [judge.figures.mean_ms for judge in judges]
    if (place := _lowest(prices)) is not None:
        merit = f"price, {price(prices[place] or 0)} for 1,000 checks"
    elif (place := _lowest(times)) is not None:
        merit = f"speed, {times[place]:,.0f} ms a check"
    else:
        return "Keep the one that you have, or label more with `jevsim sample`."
    return f"Choose {judges[place].name} for its {merit}, or label more to find a difference."


def _lowest(amounts: Sequence[float | None]) -> int | None:
    """Return the place of an amount that is clearly the lowest, if all of them are known."""
    known = [amount for amount in amounts if amount is not None]
    if len(known) < len(amounts):
        return None
    least, next_least = sorted(known)[:2]
    return known.index(least) if least < _CLEARLY_LESS * next_least else None


def _costs(chosen: _Judge, other: _Judge) -> str:
    ours, theirs = chosen.figures.usd_per_thousand, other.figures.usd_per_thousand
    if ours is None or theirs is None:
        return ""
    return f" It costs {price(ours)} for 1,000 checks, against {price(theirs)}."
