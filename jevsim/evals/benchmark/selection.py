"""How the labelled checks were chosen, and so how many of the run's checks each stands for.

Labels without an `inclusion` are taken as random, unless their verdicts differ from the others' by
more than chance would once in 1,000 times. They may then have been picked by verdict or by class.
The data can rule the second out: under it, the flagged share of the unlabelled checks must lie
between the labelled false-alarm rate and recall.

Where some of a rubric's labels have an `inclusion`, those that lack one are left out.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from jevsim.core.errors import JevsimError
from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.format import Basis, PickedBy
from jevsim.evals.benchmark.rows import (
    FAIL,
    PASS,
    REVIEW,
    UNLABELLED,
    UNSEEN_ABSTENTIONS,
    UNSEEN_DECISIONS,
    Rows,
    groups,
)
from jevsim.evals.cases.chances import Chosen
from jevsim.evals.cases.labels import Labels
from jevsim.evals.stats.intervals import Flags, Floats, Ints
from jevsim.evals.stats.prevalence import Observed
from jevsim.evals.stats.selection import differ, outside

# So few unlabelled abstentions widen the failure rate's interval, and move nothing else.
_NEGLIGIBLE = 0.02
_VERDICTS = ("passed", "failed", "left undecided")


@dataclass(eq=False)
class RubricChecks:
    """The checks that one rubric applies to, without their repeats. Some have a label."""

    rubric_id: str
    rows: Rows
    basis: Basis = "random"
    # Set where the labelled checks' verdicts differ plainly from the others'.
    difference: str | None = None
    class_ruled_out: bool = False

    @property
    def labelled(self) -> Flags:
        return np.not_equal(self.rows.expected, UNLABELLED)

    @property
    def verdict(self) -> Ints:
        """Each row's verdict: pass, fail, or `REVIEW` for any other status."""
        return np.minimum(self.rows.status, REVIEW)

    def unseen_verdicts(self) -> Flags:
        """Mark the checks that got a verdict that no labelled check got."""
        return ~np.isin(self.verdict, self.verdict[self.labelled])

    def by_verdict(self) -> Rows:
        """Weigh the rows so that each label stands for its share of the checks with its verdict."""
        verdict = self.verdict
        unseen = self.unseen_verdicts()
        counts = np.bincount(verdict, minlength=3)
        seen = np.bincount(verdict[self.labelled], minlength=3)
        gap = UNSEEN_ABSTENTIONS if unseen.mean() > _NEGLIGIBLE else 0
        if (verdict[unseen] <= FAIL).any():
            gap = UNSEEN_DECISIONS
        weight = (counts / np.maximum(seen, 1))[verdict]
        return replace(self.rows, weight=weight, gap=np.full(len(verdict), gap))


@dataclass(eq=False)
class Selection:
    """A run's rows with their labels' weights, and what was noticed in weighing them."""

    # All the rows, with weights for the labelled ones.
    rows: Rows
    pools: list[RubricChecks] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Assumptions that the data contradict.
    obstacles: list[str] = field(default_factory=list)

    @cached_property
    def labelled(self) -> Rows:
        return self.rows.take(self.rows.expected != UNLABELLED)

    def applied_to(self, other: Rows) -> Rows:
        """Give these weights to another run's rows for the same checks, in the same order."""
        ours = self.rows
        return replace(other, expected=ours.expected, weight=ours.weight, gap=ours.gap)


def select(rows: Rows, labels: Labels, picked_by: PickedBy | None = None) -> Selection:
    """Weigh the labelled ones among all of a run's `rows`.

    `picked_by` is the user's word on labels that have no `inclusion`.
    """
    result = Selection(rows)
    chance = _inclusion(rows, labels)
    weight = np.nan_to_num(1 / chance, nan=1)
    gap = np.zeros(len(rows), dtype=np.intp)
    expected = rows.expected.copy()
    heads = rows.heads
    counted = rows.is_head & rows.applicable
    for rubric, places in groups(rows.rubric):
        name = rows.rubric_ids[rubric]
        chosen = ~np.isnan(chance[places])
        strays = places[(expected[places] != UNLABELLED) & ~chosen]
        if chosen.any() and len(strays):
            expected[strays] = UNLABELLED
            result.warnings.append(
                f"{clip(name)}: left out {plural(len(np.unique(heads[strays])), 'label')} without "
                "`inclusion`, since the others have it. To count both kinds, give `jevsim sample` "
                "the file of earlier labels as its queue."
            )
        own = places[counted[places]]
        if (expected[own] == UNLABELLED).all():
            continue
        pool = RubricChecks(
            name, replace(rows.take(own), expected=expected[own], weight=weight[own])
        )
        # Labels that stand for themselves alone, as those picked by hand do, are no sample yet.
        if chosen.any() and (pool.labelled.all() or (chance[places] < 1).any()):
            pool.basis = "inclusion"
            result.obstacles += _misfit(pool)
            result.warnings += _shortfall(pool)
        else:
            _settle_basis(pool, picked_by)
            result.warnings += _warnings(pool, picked_by)
            result.obstacles += _contradiction(pool)
        _refuse_if_chosen_for_versions(pool)
        weight[own] = pool.rows.weight
        gap[own] = pool.rows.gap
        result.pools.append(pool)
    # Labels that need no weights are pooled as they are, however many each rubric has.
    if any(pool.basis in ("inclusion", "verdict") for pool in result.pools):
        weight = weight[heads]
        unlabelled = expected == UNLABELLED
        # So that equal weights on the labelled rows count as no weights, even among these.
        weight[unlabelled] = weight[~unlabelled].min()
        result.rows = replace(rows, expected=expected, weight=weight, gap=gap[heads])
    result.pools.sort(key=attrgetter("rubric_id"))
    return result


def thinned(labels: Labels) -> Labels:
    """Keep as many labels as make a sample with equal chances, for work that takes no weights."""
    least: dict[str, float] = {}
    for (_, name), label in labels.items():
        if label.inclusion:
            least[name] = min(least.get(name, 1), label.inclusion)
    kept = set()
    credit = dict.fromkeys(least, 0.5)
    for case_id, name in sorted(key for key in labels if key[1] in least):
        if chance := labels[case_id, name].inclusion:
            credit[name] += least[name] / chance
            if credit[name] >= 1:
                credit[name] -= 1
                kept.add((case_id, name))
    sample = {}
    for (case_id, name), label in labels.items():
        # A sentence stays or goes with its check.
        whole = name if name in least else name.partition("#")[0]
        if whole not in least or (case_id, whole) in kept:
            sample[case_id, name] = label
    return sample


def _inclusion(rows: Rows, labels: Labels) -> Floats:
    """Return each row's chance of being chosen for a label, or NaN where none is known.

    A sentence was chosen if its check was.
    """
    chance = np.full(len(rows), np.nan)
    if any(map(attrgetter("inclusion"), labels.values())):
        for row in np.flatnonzero(rows.expected != UNLABELLED).tolist():
            whole = labels.get((rows.key(row)[0], rows.rubric_ids[rows.rubric[row]]))
            chance[row] = rows.labels[row].inclusion or (whole and whole.inclusion) or np.nan
    return chance


def _share(rows: Rows, hits: Flags, among: Flags) -> Observed:
    if not among.any():
        return Observed(0.0, 0.0)
    return Observed(rows.clusters.average(hits, among), rows.clusters.effective_size(hits, among))


def _settle_basis(pool: RubricChecks, picked_by: PickedBy | None) -> None:
    """Settle how to take labels that have no `inclusion`."""
    rows = pool.rows
    labelled = pool.labelled
    if labelled.all():
        pool.basis = "all"
        return
    for verdict in (FAIL, REVIEW):
        hits = pool.verdict == verdict
        ours, rest = _share(rows, hits, labelled), _share(rows, hits, ~labelled)
        if differ(ours, rest):
            pool.difference = pool.difference or (
                f"the judge {_VERDICTS[verdict]} {ours.rate:.0%} of the labelled checks and "
                f"{rest.rate:.0%} of the others"
            )
            # Labels picked by their true class keep each class's rate, and the rest is a mixture.
            classes = {PASS, FAIL, *np.unique(rows.expected[labelled]).tolist()}
            rates = [_share(rows, hits, rows.expected == code) for code in classes]
            pool.class_ruled_out |= outside(rest, rates)
    if picked_by:
        pool.basis = picked_by
    elif pool.difference:
        pool.basis = "verdict" if pool.class_ruled_out else "either"
    even = np.full(len(rows), 1 / labelled.mean())
    pool.rows = pool.by_verdict() if pool.basis == "verdict" else replace(rows, weight=even)


def _warnings(pool: RubricChecks, picked_by: PickedBy | None) -> list[str]:
    """Warn of labels that are no random sample, or that leave a verdict unseen."""
    name = clip(pool.rubric_id)
    warnings = []
    if pool.difference and not picked_by:
        taken = (
            "That rules out labels balanced by true class, so the figures and gates are "
            "reweighted, as for labels picked by the judge's verdict. Confirm it with "
            "`--picked-by verdict`"
            if pool.class_ruled_out
            else "The figures and gates take them as balanced by true class. If they were picked "
            "by the judge's verdict, the reweighted figures apply. Say which with "
            "`--picked-by class` or `--picked-by verdict`"
        )
        warnings.append(
            f"{name}: the labels are not a random sample: {pool.difference}. {taken}, or choose "
            "labels with `jevsim sample`."
        )
    if pool.rows.gap.any():
        unseen = pool.verdict[pool.unseen_verdicts()]
        verdicts = " or ".join(_VERDICTS[code] for code in np.unique(unseen))
        warnings.append(
            f"{name}: none of the {plural(len(unseen), 'check')} that the judge {verdicts} has a "
            "label, so the figures that depend on them are left out. Label some at random."
        )
    return warnings


def _contradiction(pool: RubricChecks) -> list[str]:
    """Object to `--picked-by class` where the data rule it out."""
    if pool.basis != "class" or not pool.class_ruled_out:
        return []
    return [
        f"{clip(pool.rubric_id)}: the data rule out `--picked-by class`: {pool.difference}, "
        "which no mix of true passes and failures gives"
    ]


def _refuse_if_chosen_for_versions(pool: RubricChecks) -> None:
    """Refuse labels that were chosen to compare versions, unless every check had its chance."""
    if pool.labelled.all():
        return
    cells = [label.chosen_for for label in pool.rows.labels[pool.labelled]]
    if not any(cells):
        return
    histories = list(filter(None, map(Chosen.read, cells)))
    samples = {(x.comparison, x.pairs) for history in histories for x in history.choices}
    if len(histories) == len(cells) and len(samples) == 1 and samples.pop()[1] >= len(pool.rows):
        return
    raise JevsimError(
        f"the labels of {clip(pool.rubric_id)!r} were chosen among the outputs that differ between "
        "two versions, so they are no fair sample of this run. Give them to `jevsim compare A B`, "
        "or draw a new queue from this run alone."
    )


def _shortfall(pool: RubricChecks) -> list[str]:
    """Warn if the labels stand for too few of the run's checks.

    The weights sum to about the number of checks that had a chance.
    """
    weights = pool.rows.weight[pool.labelled]
    total = weights.sum()
    error = np.sqrt(weights @ (weights - 1))
    if total + 3 * (error + weights.max()) >= len(pool.rows):
        return []
    return [
        f"{clip(pool.rubric_id)}: by their `inclusion` the labels stand for about {total:,.0f} of "
        f"the run's {len(pool.rows):,} checks. Unless blank rows were deleted from the queue, the "
        "others had no chance, and the figures may not hold for them. Draw a queue from this run."
    ]


def _misfit(pool: RubricChecks) -> list[str]:
    """Object if the labelled checks, weighted by their `inclusion`, don't look like the run's."""
    sample = pool.rows.take(pool.labelled)
    if any(map(attrgetter("lopsided"), sample.labels)):
        return [
            f"{clip(pool.rubric_id)}: the labelled rows of the queue differ plainly from the blank "
            "ones in `inclusion`, as if it had been sorted or picked over. Finish the queue"
        ]
    for verdict in (FAIL, REVIEW):
        run = float((pool.verdict == verdict).mean())
        hits = pool.verdict[pool.labelled] == verdict
        rate = sample.clusters.average(hits)
        # The size that belongs to the end of the interval which faces the run's rate.
        size = sample.clusters.effective_size(hits if run < rate else ~hits, sample.everything)
        if differ(Observed(rate, size), Observed(run, 1e9), strict=True):
            return [
                f"{clip(pool.rubric_id)}: `inclusion` does not fit this run: the judge "
                f"{_VERDICTS[verdict]} {run:.0%} of its checks, but {rate:.0%} going by the "
                "labelled ones. Finish the queue, or draw one from this run"
            ]
    return []
