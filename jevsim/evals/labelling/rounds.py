"""The next round of checks to label, and how many more labels an aim would take."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.evals.benchmark.answers import sole_answer
from jevsim.evals.benchmark.format import Population
from jevsim.evals.benchmark.rows import REVIEW, Rows, check_rows, groups
from jevsim.evals.run.format import StoredRun
from jevsim.evals.stats import sampling
from jevsim.evals.stats.intervals import Floats, Z

CheckId = tuple[str, str]


class Round(NamedTuple):
    # In the order in which to label them.
    added: list[CheckId]
    # Of the added checks, and of the earlier ones of their rubrics.
    inclusion: dict[CheckId, float]
    # In a later round, the chances before it, for the rows whose `inclusion` it sets.
    before: dict[CheckId, float]
    # How many checks there were to choose from, with those chosen before.
    candidates: int


class ForeignQueueError(Exception):
    """The rubric's rows in the queue were not drawn from this run."""


def candidates(run: StoredRun, only: Sequence[str] = ()) -> dict[str, Rows]:
    """The checks that each rubric applies to, in an order that owes nothing to the run's."""
    rows = check_rows(run, {})
    if unknown := [name for name in only if name not in rows.rubric_ids]:
        remedy = suggest(unknown[0], rows.rubric_ids)
        raise InputError(f"the run has no rubric {clip(unknown[0])!r}. {remedy}")
    rows = rows.take(rows.is_head & rows.applicable)
    found = {
        rows.rubric_ids[rubric]: rows.take(np.array(sorted(places.tolist(), key=rows.key)))
        for rubric, places in groups(rows.rubric)
        if not only or rows.rubric_ids[rubric] in only
    }
    if not found:
        raise InputError("there is nothing to label: the run has no check that was not skipped.")
    return dict(sorted(found.items()))


def draw_round(
    pools: Mapping[str, Rows], queued: Mapping[CheckId, float | None], size: int, seed: int
) -> Round:
    """`queued` has the `inclusion` of each earlier row. One without stands for itself alone."""
    keys = {name: list(map(rows.key, range(len(rows)))) for name, rows in pools.items()}
    room = [sum(key not in queued for key in own) for own in keys.values()]
    # A rubric's rounds, and the rubrics of a round, must not share their random numbers.
    digest = hashlib.sha256(f"{seed} {len(queued)}".encode()).digest()
    bits = np.random.PCG64(int.from_bytes(digest))
    added: list[CheckId] = []
    inclusion: dict[CheckId, float] = {}
    before: dict[CheckId, float] = {}
    for (name, rows), more in zip(pools.items(), sampling.shares(size, room), strict=True):
        if not more:
            continue
        earlier = {key: chance or 1.0 for key, chance in queued.items() if key[1] == name}
        if earlier and {key[0] for key in earlier} - {case.case_id for case in rows.run.cases}:
            raise ForeignQueueError(name)
        uncertain = np.array([earlier.get(key) != 1 for key in keys[name]])
        own = [key for key, kept in zip(keys[name], uncertain, strict=True) if kept]
        taken = np.flatnonzero([key in earlier for key in own])
        priority = sampling.priorities(_doubt(rows))[uncertain]
        stored = [earlier[own[place]] for place in taken]
        so_far = sampling.chances(priority, len(taken))
        # Topping a check's chance up needs its earlier one, which only the same run can give.
        if len(stored) != sum(chance < 1 for chance in earlier.values()) or not np.allclose(
            so_far[taken], stored, rtol=0.01, atol=0
        ):
            raise ForeignQueueError(name)
        new, chance = sampling.next_round(priority, rows.fail_chance[uncertain], taken, more, bits)
        added += [own[place] for place in new]
        inclusion |= earlier | {own[i]: float(f"{chance[i]:.9g}") for i in (*taken, *new)}
        before |= {own[i]: float(so_far[i]) for i in (*taken, *new) if earlier}
    order = sampling.shuffled(len(added), bits)
    return Round([added[i] for i in order], inclusion, before, sum(map(len, pools.values())))


def _doubt(rows: Rows) -> Floats:
    """The chance that the judge has a check wrong, by its own account."""
    doubt = np.minimum(rows.fail_chance, 1 - rows.fail_chance)
    for row in np.flatnonzero(np.isnan(rows.fail_mass)).tolist():
        if answer := sole_answer(rows.checks[row]):
            doubt[row] = 1 - max(answer.probabilities.values())
    # Mass on neither side, or two readers who disagree, is doubt that the fail mass hides.
    return np.where(rows.status == REVIEW, np.maximum(doubt, 0.25), doubt).clip(0, 0.5)


class LabelForecast(NamedTuple):
    """About how many labels in all would bring a failure rate's interval within a margin."""

    # None if the labels of `unsure` alone keep the interval wider.
    needed: int | None
    labelled: int
    # Half of today's interval. None without usable labels, and `needed` is then an upper bound.
    margin: float | None


def forecast(checks: int, population: Population | None, margin: float) -> LabelForecast:
    """Variance falls as 1 / labels - 1 / checks."""
    usable = population and population.basis in ("all", "inclusion", "random")
    estimate = population.estimates["failureRate"] if population and usable else None
    if not (population and estimate) or estimate.low is None or estimate.high is None:
        worst = Z * Z * 0.25 * sampling.MAX_COST / margin**2
        return LabelForecast(min(math.ceil(1 / (1 / worst + 1 / checks)), checks), 0, None)
    count, now = population.label_count, (estimate.high - estimate.low) / 2
    floor = population.unsure_count / count / 2
    if now <= margin:
        return LabelForecast(count, count, now)
    if floor >= margin or now <= floor:
        return LabelForecast(None, count, now)
    inverse = 1 / checks + (1 / count - 1 / checks) * ((margin - floor) / (now - floor)) ** 2
    return LabelForecast(min(math.ceil(1 / inverse), checks), count, now)
