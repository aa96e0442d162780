"""What each of a metric's questions adds to its score, and whether other weights would help."""

from typing import NamedTuple

import numpy as np

from jevsim.evals.benchmark.estimates import measured, missing, rate, tidy
from jevsim.evals.benchmark.metrics_format import QuestionFigures, WeightAdvice
from jevsim.evals.benchmark.rows import Rows
from jevsim.evals.figures.format import Estimate
from jevsim.evals.stats import calibration, weighting
from jevsim.evals.stats.intervals import Floats

_NEVER_APPLIED = "the question never applied"


class Breakdowns(NamedTuple):
    """The breakdowns of a metric's checks, as columns."""

    questions: list[str]
    weights: Floats
    # A row for each check and a column for each question, with NaN where it did not apply.
    values: Floats
    strict: bool


def read_breakdowns(rows: Rows) -> Breakdowns | None:
    """Gather the checks' breakdowns, or return None unless all have one of the same questions."""
    breakdowns = [check.breakdown or [] for check in rows.checks]
    try:
        asked = {
            tuple((str(entry["question"]), float(entry["weight"])) for entry in breakdown)
            for breakdown in breakdowns
        }
        values = np.array([[entry["value"] for entry in each] for each in breakdowns], dtype=float)
    except (KeyError, TypeError, ValueError):
        # Another tool's run may hold anything under this name.
        return None
    if len(asked) != 1 or not values.size or (values < 0).any() or (values > 1 + 1e-9).any():
        return None
    questions, weights = zip(*asked.pop(), strict=True)
    strict = "passed" in breakdowns[0][0]
    return Breakdowns(list(questions), np.array(weights), values.clip(0, 1), strict)


def separation(rows: Rows, scores: Floats) -> Estimate:
    """Measure the AUROC of scores that should be low on failures."""
    if rows.failing.all() or not rows.failing.any():
        return missing("it takes scores for checks labelled pass and labelled fail", len(rows))
    return measured(calibration.auroc(rows.failing, -scores, rows.clusters), len(rows))


def question_figures(scored: Rows, labelled: Rows) -> list[QuestionFigures]:
    """Measure each question. Only its AUROC needs labels, so the rest is of all `scored` checks."""
    of_all, of_labelled = read_breakdowns(scored), read_breakdowns(labelled)
    if of_all is None or of_labelled is None:
        return []
    figures = []
    for index, question in enumerate(of_all.questions):
        values = of_all.values[:, index]
        applies = ~np.isnan(values)
        mean = missing(_NEVER_APPLIED)
        if applies.any():
            where = scored.take(applies)
            mean = measured(where.unweighted.mean(values[applies]), len(where))
        values = of_labelled.values[:, index]
        estimates = {
            "meanValue": mean,
            "applied": rate(scored.unweighted, applies, scored.everything, _NEVER_APPLIED),
            "auroc": separation(labelled.take(~np.isnan(values)), values[~np.isnan(values)]),
        }
        figures.append(QuestionFigures(question, float(of_all.weights[index]), estimates))
    return figures


def weight_advice(rows: Rows, tuning: Rows | None) -> WeightAdvice | None:
    """Suggest weights if cross-validation shows that they help. None where weights play no part.

    They are fitted on `tuning`, or else on `rows` themselves.
    """
    own = read_breakdowns(rows)
    if own is None or own.strict or len(own.questions) < 2:
        return None
    source = rows if tuning is None else tuning
    fitted_on = own if tuning is None else read_breakdowns(tuning)
    if fitted_on is None or fitted_on.questions != own.questions:
        return WeightAdvice(reason="the tuning run has no labelled answers to these questions")
    found = weighting.reweigh(source.failing, fitted_on.values, own.weights, source.clusters)
    if found is None:
        least = weighting.MIN_OF_EACH_LABEL
        return WeightAdvice(reason=f"it takes {least} cases labelled pass and {least} fail")
    current = weighting.weighted_scores(fitted_on.values, own.weights)
    advice = WeightAdvice(
        current_auroc=separation(source, current).value,
        cross_validated_auroc=tidy(found.cross_validated_auroc),
    )
    if not found.helps:
        advice.reason = "cross-validation does not show that others would do better"
        return advice
    advice.suggested = found.weights.tolist()
    if tuning is not None:
        scores = weighting.weighted_scores(own.values, found.weights)
        advice.held_out_auroc = separation(rows, scores)
    return advice
