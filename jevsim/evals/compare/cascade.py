"""What a cascade of two judges would have done, worked out from a run of each.

A check escalates if its likelier side or pick is below the threshold. A threshold is advised only
if it beats the first judge alone by a one-sided McNemar test at 5%, with Bonferroni's allowance for
the thresholds that were tried. A gain that comes only from passing more checks does not count.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural
from jevsim.core.tolerance import EPSILON, reaches
from jevsim.evals.benchmark import cautions
from jevsim.evals.benchmark.detection import UNSEEN
from jevsim.evals.benchmark.estimates import measured, missing, rate
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.benchmark.rows import FAIL, Rows
from jevsim.evals.cases.labels import Labels
from jevsim.evals.compare import failures
from jevsim.evals.compare.cascade_format import Advice, Cascade, CascadePoint, Stage
from jevsim.evals.compare.costs import case_costs, compared_run, questions_of
from jevsim.evals.compare.pairing import align, mark
from jevsim.evals.compare.side_by_side import judged_rate, undecided, unweighted_rate
from jevsim.evals.figures.format import Estimates
from jevsim.evals.rubrics.checks import confidence_of
from jevsim.evals.run.format import StoredRun
from jevsim.evals.stats.intervals import Flags
from jevsim.evals.stats.paired import change_p_value, mean_change
from jevsim.evals.stats.thresholds import THRESHOLDS

MARGIN = 0.01
_RISK = 0.05
_REASONS: dict[Advice, str] = {
    "cascade": "Escalate below {:g}. Of the thresholds that are shown to beat the first judge "
    "alone, that is the lowest within {} of the best.",
    "first": "Use the first judge alone. No threshold gains more than {} on it, even at the top "
    "of its interval.",
    "second": "Use the second judge alone. It beats the first, and no cheaper cascade that is "
    "shown to do so comes within {} of the best.",
    "unknown": "The labels can't tell. On {}, no threshold is shown to beat the first judge "
    "alone, though one might gain up to {}. Label more with `jevsim sample`.",
}
_ONLY_BY_PASSING = (
    "Use the first judge alone. The second raises accuracy only by passing more checks, true "
    "failures among them."
)
_ACCURACY_MISLEADS = (
    "No threshold is advised. The first judge is the more accurate only by passing more checks, "
    "true failures among them. Choose by recall and precision."
)
_NEITHER_FINDS = (
    "No threshold is advised, since the labels don't show that either judge finds failures."
)
_EITHER_READING = (
    "No threshold is advised, since that depends on whether the labels were picked by verdict or "
    "by class. Say which with --picked-by."
)


class _Pair:
    """The two runs, check beside check."""

    def __init__(self, first: Rows, second: Rows) -> None:
        self._rows = first, second
        self._marks = mark(self._rows)
        self._costs = [case_costs(rows.run) for rows in self._rows]
        self._asked = [np.fromiter(map(questions_of, rows.checks), float) for rows in self._rows]
        self._known = self._marks[0].known
        self._clusters = first.take(self._known).clusters
        self._binary = first.expected <= FAIL
        self._verdicts = [rows.take(self._binary) for rows in self._rows]

    def overruled(
        self, advice: Advice, candidates: Sequence[CascadePoint]
    ) -> tuple[Advice, str] | None:
        """Return other advice and its reason, if always passing would have earned this advice."""
        first, second = self._verdicts
        if advice in ("cascade", "second") or not len(first) or first.failing.all():
            return None
        if not any(map(failures.finds_failures, self._verdicts)):
            return "unknown", _NEITHER_FINDS
        behind = (candidates[-1].estimates["overFirst"].value or 0) < 0
        if advice == "first" and behind and failures.owed_to_passing(first, second):
            return "unknown", _ACCURACY_MISLEADS
        hollow = any(point.owed_to_passing and point.p_value <= _RISK for point in candidates)
        if hollow and failures.finds_failures(first):
            return "first", _ONLY_BY_PASSING
        return None

    def _failures(self, escalated: Flags) -> tuple[Estimates, bool]:
        """Measure the failures that a cascade finds, and say if it leads only by passing more."""
        first, second = self._verdicts
        status = np.where(escalated[self._binary], second.status, first.status)
        joint = replace(first, status=status)
        # A second judge that finds no failures can do nothing but lift the first one's alarms.
        lifts_alarms = (status != first.status).any() and not failures.finds_failures(second)
        owed = (lifts_alarms and not first.failing.all()) or failures.owed_to_passing(joint, first)
        return failures.failures_found(joint) | failures.failure_changes(first, joint), bool(owed)

    def point(
        self, threshold: float | None, escalated: Flags, *, both: bool = True
    ) -> CascadePoint:
        """Measure the cascade that sends these checks on to the second judge.

        Without `both`, the first judge is never asked.
        """
        first, second = self._rows
        ours, theirs = self._marks
        known = self._known
        right = np.where(escalated, theirs.right, ours.right)
        left_open = np.where(escalated, undecided(second), undecided(first))
        gain = right[known].astype(float) - ours.right[known]
        lead = right[known].astype(float) - theirs.right[known]
        estimates = {
            "accuracyOnAll": rate(first.clusters, right, known, ""),
            "undecided": rate(first.clusters, left_open, known, ""),
            "overFirst": measured(mean_change(gain, self._clusters), len(gain)),
            "overSecond": measured(mean_change(lead, self._clusters), len(gain)),
        }
        if first.gap.any():
            estimates = dict.fromkeys(estimates, missing(UNSEEN, len(gain)))
        share = unweighted_rate(first, escalated)
        shares = {"escalatedOnJudged": judged_rate(first, second, escalated), "escalated": share}
        found, owed_to_passing = self._failures(escalated)
        costs = []
        if both:
            costs.append(self._spent(0, first.everything))
        if escalated.any():
            costs.append(self._spent(1, escalated))
        usd, ms = (
            None if None in parts else round(sum(parts), 10) for parts in zip(*costs, strict=True)
        )
        by_case = np.sign(self._clusters.totals(gain).round(9)).sum()
        ahead = min(self._clusters.average(gain), by_case) > 0
        return CascadePoint(
            threshold=threshold,
            escalated=share.value or 0.0,
            accuracy_on_all=estimates["accuracyOnAll"].value,
            usd_per_thousand=usd,
            mean_ms=ms,
            p_value=change_p_value(gain, self._clusters) / 2 if ahead else 1.0,
            owed_to_passing=owed_to_passing,
            estimates=shares | found | estimates,
        )

    def _spent(self, stage: int, chosen: Flags) -> tuple[Any, Any]:
        """Return the cost and the time of asking one of the judges about the chosen checks."""
        rows = self._rows[stage]
        costs = self._costs[stage]
        asked = self._asked[stage]
        shares = costs.shares(rows.position, asked * chosen)
        if not costs.by_question:
            # Most of a request is its state, which goes whole with even one question.
            shares = np.where(shares > 0, costs.shares(rows.position, asked), 0)
        return costs.spent(shares, len(rows))


def cascade(
    runs: Sequence[StoredRun],
    names: Sequence[str | None],
    labels: Labels,
    picked_by: PickedBy | None = None,
    *,
    shared: bool = False,
    margin: float | None = None,
    threshold: float | None = None,
) -> Cascade:
    """Measure the cascade of two runs at each threshold, and advise on one."""
    margin = MARGIN if margin is None else margin
    (first, second), problems, obstacles, notes, either = align(
        runs, labels, picked_by, shared=shared
    )
    if not len(first):
        raise InputError(
            f"no check can be compared: {'; '.join(problems)}. Give two runs of the same cases."
        )
    confidence = np.array(list(map(confidence_of, first.checks)), dtype=float)
    if np.isnan(confidence).all():
        raise InputError(
            "the first run has no probabilities, so nothing says where its judge is unsure. "
            "Put a judge that gives them first."
        )
    pair = _Pair(first, second)
    levels = sorted({*THRESHOLDS, 1.0, threshold or 1.0})
    escalations = [confidence < level - EPSILON for level in levels]
    curve = list(map(pair.point, levels, escalations))
    alone = pair.point(None, ~first.everything), pair.point(None, first.everything, both=False)
    # Bonferroni's allowance. The sets are nested, so equal sizes are equal sets.
    tried = len({point.escalated for point in (*curve, alone[1])} - {0})
    for point in (*curve, *alone):
        point.p_value = float(f"{min(point.p_value * tried, 1):.10g}")
    if obstacles or first.gap.any():
        advice: Advice = "unknown"
        best = None
        reason = f"No threshold is advised, since {[*obstacles, UNSEEN][0]}."
    else:
        advice, best, reason = _advise(curve, *alone, margin)
        if instead := pair.overruled(advice, [*curve, alone[1]]):
            advice, reason = instead
    if either and advice != "unknown":
        other = cascade(runs, names, labels, "verdict", shared=shared, margin=margin)
        if (other.advice, other.recommended) != (advice, best):
            advice, best, reason = "unknown", None, _EITHER_READING
    return Cascade(
        first=_stage(runs[0], names[0]),
        second=_stage(runs[1], names[1]),
        simulated=any(run.simulated for run in runs),
        problems=problems,
        notes=_notes(first.run, second.run, curve) + notes,
        compared=len(first),
        margin=margin,
        advice=advice,
        reason=reason,
        recommended=best,
        threshold=best if threshold is None else threshold,
        first_alone=alone[0],
        second_alone=alone[1],
        curve=curve,
    )


def _advise(
    curve: list[CascadePoint], first: CascadePoint, second: CascadePoint, margin: float
) -> tuple[Advice, float | None, str]:
    """Choose the cheapest point that is shown to beat the first judge and is near the best."""
    candidates = [*curve, second]
    within = _points(margin)
    if proven := [p for p in candidates if p.p_value <= _RISK and not p.owed_to_passing]:
        top = max(point.accuracy_on_all or 0 for point in proven)
        good = [point for point in proven if reaches(point.accuracy_on_all or 0, top - margin)]
        if good[-1] is second and _no_dearer(second, good[0]):
            return "second", None, _REASONS["second"].format(within)
        return "cascade", good[0].threshold, _REASONS["cascade"].format(good[0].threshold, within)
    most = max(point.estimates["overFirst"].high or 0 for point in candidates if point.escalated)
    if reaches(margin, most):
        return "first", None, _REASONS["first"].format(within)
    labelled = plural(first.estimates["accuracyOnAll"].total, "labelled check")
    return "unknown", None, _REASONS["unknown"].format(labelled, _points(most))


def _no_dearer(second: CascadePoint, other: CascadePoint) -> bool:
    """Tell whether the second judge alone costs no more than a cascade.

    The measure is money, or else time, or else the checks sent to the second judge.
    """
    if second.usd_per_thousand is not None and other.usd_per_thousand is not None:
        return second.usd_per_thousand <= other.usd_per_thousand
    if second.mean_ms is not None and other.mean_ms is not None:
        return second.mean_ms <= other.mean_ms
    return other.estimates["escalatedOnJudged"].value == 1


def _points(share: float) -> str:
    noun = "point" if round(100 * share, 2) == 1 else "points"
    return f"{100 * share:.3g} {noun}"


def _notes(first: StoredRun, second: StoredRun, curve: list[CascadePoint]) -> list[str]:
    """List what may make the advice mislead."""
    notes = []
    if edited := cautions.edited_rubrics(first, second):
        notes.append(f"these rubrics differ between the runs: {clip(', '.join(edited), 200)}")
    if first.simulated or second.simulated:
        notes.append(
            "a simulated run has no cost or time. To price a real judge, use `jevsim run --mode "
            "live --dry-run`"
        )
    if cautions.is_held_out(first):
        notes.append(
            "these cases are a held-out split, which no longer gives a fair figure once a "
            "threshold is picked on it. Pick it on the tuning split"
        )
    doubted = curve[-2].estimates["escalatedOnJudged"].value or 0
    wrong = 1 - (curve[0].accuracy_on_all or 1)
    if doubted < wrong / 2:
        notes.append(
            f"the first judge is not right on {wrong:.0%} of the labelled checks, yet is under "
            f"{curve[-2].threshold:g} on only {doubted:.0%} of those judged. `jevsim "
            "recalibrate` may bring its doubts into range"
        )
    return notes


def _stage(run: StoredRun, name: str | None) -> Stage:
    """Describe a run, with what it takes to ask its judge again."""
    whole = compared_run(run, name)
    provider = run.provider
    judge = run.settings.get("judge")
    if not judge and provider and provider.id in ("typesafe", "system-one"):
        judge = f"jev:{provider.requested_model or provider.model or ''}"
    pricing = {key: value for key, value in (run.cost or {}).items() if "PerMillion" in key}
    return Stage(
        whole.name,
        whole.run,
        whole.estimated_usd,
        whole.latency_ms,
        judge if isinstance(judge, str) and not run.simulated else None,
        pricing or None,
        run.settings.get("recalibration"),
    )
