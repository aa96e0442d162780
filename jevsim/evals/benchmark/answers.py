"""A question's answers against `answer` labels."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.core.tolerance import EPSILON
from jevsim.core.wire.answers import Answer, noul_answer, pick_of
from jevsim.evals.benchmark.answers_levels import GRADE_FIGURES, class_estimates, grade_estimates
from jevsim.evals.benchmark.answers_scales import level_names_in
from jevsim.evals.benchmark.detection import UNSEEN, flip_rates
from jevsim.evals.benchmark.disagreements import disagreement, worst
from jevsim.evals.benchmark.estimates import measured, missing, rate, tidy
from jevsim.evals.benchmark.format import Answers, ClassFigures, ConfidenceBin, Coverage
from jevsim.evals.benchmark.probabilities import MIN_SAMPLE, reliability
from jevsim.evals.benchmark.rows import Rows, groups, numbered
from jevsim.evals.benchmark.slices import RUBRIC, Slicer
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.ratings import nearest_level
from jevsim.evals.figures.format import Estimate, Estimates
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.stats import calibration as stats
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Ints

BINS = 10
CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)

_PICKS_ONLY = "it takes the probability of every option, and the answers have only their pick's"
_NO_PROBABILITY = "some answers have no probability"


class Picks(NamedTuple):
    """The answers to one question, as columns. An option goes by its place in `options`."""

    options: list[str]
    target: Ints
    pick: Ints
    # NaN for an answer that gives no probability.
    confidence: Floats
    # These three are NaN for an answer that gives only its pick.
    brier: Floats
    ranked: Floats
    # The probability of the second option, which ranks the answers to a two-way question.
    second: Floats


def sole_answer(check: Check) -> Answer | None:
    """Return a check's answer, if it asked one question and has a pick."""
    if check.status == "error" or not check.answers or len(check.answers) > 1:
        return None
    [answer] = check.answers.values()
    if answer.probabilities:
        return answer
    if answer.noul is not None:
        return noul_answer(answer.noul)
    return answer if answer.choice and answer.type in ("choice", "score") else None


def labelled_option(label: Label, answer: Answer) -> str | None:
    """Return the option of an answer that its label names. A mean rating names the nearest."""
    if answer.type == "score" and isinstance(label.answer, float):
        return str(nearest_level(label.answer))
    return label.option(tuple(answer.probabilities))


def answer_figures(rows: Rows, slicer: Slicer, confidences: Sequence[float]) -> dict[str, Answers]:
    """Measure each rubric that has `answer` labels among these labelled rows."""
    rows = rows.take(np.array([label.answer is not None for label in rows.labels], dtype=bool))
    by_rubric = {rows.rubric_ids[rubric]: places for rubric, places in groups(rows.rubric)}
    levels = sorted({*CONFIDENCES, *confidences})
    return {key: _figures(rows.take(by_rubric[key]), slicer, levels) for key in sorted(by_rubric)}


def _figures(labelled: Rows, slicer: Slicer, confidences: list[float]) -> Answers:
    """Measure the labelled answers to one question."""
    found = list(map(sole_answer, labelled.checks))
    answers = [answer for answer in found if answer]
    rows = labelled.take(np.array([answer is not None for answer in found]))
    if not answers:
        return Answers(type=None, sample=0, case_count=0, unanswered=len(labelled))
    kind = answers[0].type or "choice"
    picks = read_picks(rows, answers)
    right = picks.pick == picks.target
    options = picks.options
    levels = level_names_in(rows.run).get(rows.rubric_ids[rows.rubric[0]], [])
    names = levels if len(levels) == len(options) else options
    ratings = _ratings(rows, picks) if kind == "score" else None

    def measure(places: Ints) -> Estimates:
        own = rows.take(places)
        estimates = _headline(own, right[places], picks.confidence[places])
        if ratings is None:
            return estimates
        if own.gap.any():
            return estimates | dict.fromkeys(GRADE_FIGURES, missing(UNSEEN, len(own)))
        columns = ratings[places], picks.target[places], picks.pick[places]
        return estimates | grade_estimates(*columns, len(options) - 1, own.clusters)

    estimates = measure(np.arange(len(rows))) | _losses(rows, picks, kind)
    if estimates["expectedCalibrationError"].value is not None:
        estimates |= confidence_estimates(right, picks.confidence, rows.clusters)
        stated = np.array([answer.confidence for answer in answers], dtype=float)
        if ((stated >= 0) & (stated <= 1)).all():
            estimates["confidenceEce"] = _upper_closed_ece(right, stated, rows.clusters)
    estimates["flipRate"], estimates["anyFlipRate"] = flip_rates(rows, picks.pick)
    values = {name: estimate.value for name, estimate in estimates.items()}
    figures = Answers(
        type=kind,
        sample=len(rows),
        case_count=rows.case_count,
        unanswered=len(labelled) - len(rows),
        accuracy=values["accuracy"],
        expected_calibration_error=values["expectedCalibrationError"],
        brier=values["brier"],
        loss=values["loss"],
        skill=values["skill"],
        decision_score=None if values["skill"] is None else tidy(100 * values["skill"]),
        auroc=values.get("auroc"),
        flip_rate=values["flipRate"],
        any_flip_rate=values["anyFlipRate"],
        estimates=estimates,
        matrix=_matrix(picks),
        options=options,
        levels=levels,
        averaged=0 if ratings is None else int(np.count_nonzero(ratings % 1)),
        classes=_classes(rows, picks) if kind == "choice" else {},
        slices=[piece for piece in slicer.slices(rows, measure) if piece.field != RUBRIC],
        disagreements=[
            disagreement(rows, i, names[picks.target[i]], names[picks.pick[i]], picks.confidence[i])
            for i in worst(rows, ~right, picks.confidence)
        ],
    )
    if not np.isnan(picks.confidence).any():
        figures.ece_if_calibrated = tidy(
            stats.ece_if_calibrated(picks.confidence, BINS, rows.units)
        )
        figures.bins = [
            ConfidenceBin(edges, seen.total, mean, seen.value, {"accuracy": seen})
            for edges, mean, seen in reliability(right, picks.confidence, BINS, rows.clusters)
        ]
        figures.by_confidence = [_coverage(rows, picks, confidence) for confidence in confidences]
    return figures


def _ratings(rows: Rows, picks: Picks) -> Floats:
    """Return the rating of each answer to a score, which may lie between two levels."""
    means = (label.answer if isinstance(label.answer, float) else 0.0 for label in rows.labels)
    remainders = np.array([mean - nearest_level(mean) for mean in means])
    return np.asarray(picks.target + remainders).round(9)


def _classes(rows: Rows, picks: Picks) -> dict[str, ClassFigures]:
    """Measure each option that is labelled or picked."""
    classes = {}
    for place in np.union1d(picks.target, picks.pick).tolist():
        labelled, picked = picks.target == place, picks.pick == place
        estimates = class_estimates(labelled, picked, rows.clusters)
        if rows.gap.any():
            estimates = dict.fromkeys(estimates, missing(UNSEEN))
        classes[picks.options[place]] = ClassFigures(
            labelled=int(labelled.sum()),
            picked=int(picked.sum()),
            precision=estimates["classPrecision"].value,
            recall=estimates["classRecall"].value,
            estimates=estimates,
        )
    return classes


def read_picks(rows: Rows, answers: list[Answer]) -> Picks:
    """Turn the answers of these rows into columns.

    They are read in batches that offer the same options, as nearly all do.
    """
    if not all(answer.probabilities for answer in answers):
        return _bare_picks(rows, answers)
    offers, offer = numbered([tuple(answer.probabilities) for answer in answers])
    options = list(dict.fromkeys(option for offered in sorted(offers) for option in offered))
    ordered = answers[0].type in ("score", "noul")
    if ordered:
        options.sort(key=lambda option: (option == "true", len(option), option))
    number = {option: place for place, option in enumerate(options)}
    target, pick = np.zeros((2, len(rows)), dtype=np.intp)
    confidence, brier, ranked, second = np.zeros((4, len(rows)))
    for index, places in groups(offer):
        offered = tuple(sorted(offers[index], key=number.__getitem__)) if ordered else offers[index]
        table = np.array([list(answers[row].probabilities.values()) for row in places.tolist()])
        table = _normalised(rows, places, table[:, [offers[index].index(o) for o in offered]])
        truth = _targets(rows, places, offered, answers[places[0]])
        numbers = np.array([number[option] for option in offered])
        target[places] = numbers[truth]
        pick[places] = numbers[table.argmax(axis=1)]
        confidence[places] = table.max(axis=1)
        second[places] = table @ (numbers == 1)
        brier[places] = stats.brier(truth, table)
        ranked[places] = stats.ranked_probability_score(truth, table)
    return Picks(options, target, pick, confidence, brier, ranked, second)


def _bare_picks(rows: Rows, answers: list[Answer]) -> Picks:
    """Turn answers that give only their pick into columns. Nothing is assumed of other options."""
    picked, chances = zip(*map(pick_of, answers), strict=True)
    confidence = np.array(chances, dtype=float)
    if (invalid := (confidence < 0) | (confidence > 1)).any():
        raise InputError(
            f"in the run, the `p` of {rows.describe(int(invalid.argmax()))} is no probability. "
            "Write it from 0 to 1."
        )
    if answers[0].type == "score":
        levels = level_names_in(rows.run).get(rows.rubric_ids[rows.rubric[0]], [])
        options = list(map(str, range(len(levels))))
        if not set(picked) <= set(options):
            raise InputError(
                f"in the run, the picks of {rows.describe(0)} and others are not places among its "
                "rubric's `levels`. Import them with --levels."
            )
        labelled = [str(nearest_level(float(label.answer))) for label in rows.labels]
    else:
        labelled = _classes_labelled(rows, tuple(sorted(set(picked))))
        options = sorted({*picked, *labelled})
    number = {option: place for place, option in enumerate(options)}
    target, pick = (np.array([number[name] for name in names]) for names in (labelled, picked))
    unknown = np.full(len(rows), np.nan)
    return Picks(options, target, pick, confidence, unknown, unknown, unknown)


def _classes_labelled(rows: Rows, picked: tuple[str, ...]) -> list[str]:
    """Name each row's true class, where the options are known only from the picks.

    A label may name a class that was never picked.
    """
    distinct = {str(label.answer): label for label in rows.labels}
    known = {text: label.option(picked) for text, label in distinct.items()}
    if len(picked) > 1 and not any(known.values()):
        raise InputError(
            f"no label is a class that the judge ever picked: {rows.describe(0)} is labelled "
            f"{clip(str(rows.labels[0].answer))!r}, and the picks are like {clip(picked[0])!r}. "
            "Name the classes alike in both."
        )
    unpicked: dict[str, str] = {}
    for text in sorted(text for text, option in known.items() if option is None):
        known[text] = unpicked.setdefault(text.strip().lower(), text.strip())
    return [str(known[str(label.answer)]) for label in rows.labels]


def _normalised(rows: Rows, places: Ints, table: Floats) -> Floats:
    """Scale each answer's probabilities to sum to 1, and refuse what are no probabilities."""
    totals = table.sum(axis=1)
    invalid = (totals <= 0) | (table.min(axis=1) < 0) | (table.max(axis=1) > 1)
    if invalid.any():
        raise InputError(
            f"in the run, the answer for {rows.describe(places[invalid.argmax()])} does not hold "
            "probabilities. Write them from 0 to 1, not all zero."
        )
    return np.asarray(table / totals[:, None])


def _targets(rows: Rows, places: Ints, offered: tuple[str, ...], like: Answer) -> Ints:
    """Find each row's labelled answer among the options that were offered."""
    labels = rows.labels[places]
    named = [labelled_option(label, like) for label in labels]
    if None in named:
        bad = named.index(None)
        answer = str(labels[bad].answer)
        raise InputError(
            f"the label for {rows.describe(places[bad])} has the answer {clip(answer)!r}, which "
            f"the question does not offer. {suggest(answer, offered)}"
        )
    return np.array([offered.index(option) for option in named])


def _headline(rows: Rows, right: Flags, confidence: Floats) -> Estimates:
    """Measure accuracy and ECE, which each slice gets too."""
    if rows.gap.any():
        return dict.fromkeys(("accuracy", "expectedCalibrationError"), missing(UNSEEN, len(rows)))
    if np.isnan(confidence).any():
        error = missing(_NO_PROBABILITY, len(rows))
    elif (cases := rows.units.count) < MIN_SAMPLE:
        reason = f"it takes labelled answers from {MIN_SAMPLE} cases, and these are from {cases}"
        error = missing(reason, len(rows))
    else:
        error = measured(stats.ece_interval(right, confidence, BINS, rows.clusters), len(rows))
    accuracy = rate(rows.clusters, right, rows.everything, "there is no answer")
    return {"accuracy": accuracy, "expectedCalibrationError": error}


def confidence_estimates(right: Flags, confidence: Floats, clusters: Clusters) -> Estimates:
    """Measure what else the pick's probability says about whether the pick is right."""
    ranking = missing("it takes both right and wrong answers", len(right))
    if right.any() and not right.all():
        ranking = measured(stats.auroc(right, confidence, clusters), len(right))
    return {"pickAuroc": ranking, "upperClosedEce": _upper_closed_ece(right, confidence, clusters)}


def _upper_closed_ece(right: Flags, confidence: Floats, clusters: Clusters) -> Estimate:
    # The bins `(lo, hi]` of being right are the bins `[lo, hi)` of being wrong.
    return measured(stats.ece_interval(~right, 1 - confidence, BINS, clusters), len(right))


def _losses(rows: Rows, picks: Picks, kind: str) -> Estimates:
    """Measure the Brier score, the loss, the skill and, for two options, the AUROC."""
    clusters = rows.clusters
    count = len(rows)
    if np.isnan(picks.brier).any():
        return dict.fromkeys(("brier", "loss", "skill"), missing(_PICKS_ONLY, count))
    base = np.bincount(picks.target, clusters.weights, len(picks.options)) / count
    estimates = {"brier": measured(clusters.mean(picks.brier / 2), count, scale=2)}
    if kind == "score":
        loss = picks.ranked
        base_loss = stats.ranked_probability_score(np.arange(len(base)), base)
        estimates["loss"] = measured(clusters.mean(loss), count)
    else:
        loss = picks.brier
        base_loss = 1 - 2 * base + np.square(base).sum()
        estimates["loss"] = estimates["brier"]
    if np.count_nonzero(base) == 1:
        return estimates | {"skill": missing("all the labels are the same", count)}
    estimates["skill"] = measured(stats.skill(loss, base_loss[picks.target], clusters), count)
    if len(base) == 2:
        estimates["auroc"] = measured(stats.auroc(picks.target == 1, picks.second, clusters), count)
    return estimates


def _coverage(rows: Rows, picks: Picks, confidence: float) -> Coverage:
    """Measure the answers whose pick has at least this probability."""
    sure = picks.confidence >= confidence - EPSILON
    estimates = {
        "coverage": rate(rows.clusters, sure, rows.everything, "there is no answer"),
        "accuracy": rate(rows.clusters, picks.pick == picks.target, sure, "no answer is that sure"),
    }
    return Coverage(confidence, estimates["coverage"].value, estimates["accuracy"].value, estimates)


def _matrix(picks: Picks) -> dict[str, dict[str, int]]:
    matrix: dict[str, dict[str, int]] = {}
    pairs = Counter(zip(picks.target.tolist(), picks.pick.tolist(), strict=True))
    for (target, pick), count in sorted(pairs.items()):
        matrix.setdefault(picks.options[target], {})[picks.options[pick]] = count
    return matrix
