"""Drawing the next round of checks to label, and forecasting how many labels are needed."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.core.wire.answers import pick_of
from jevsim.evals.benchmark.answers import sole_answer
from jevsim.evals.benchmark.format import Population
from jevsim.evals.benchmark.rows import REVIEW, Rows, check_rows, groups
from jevsim.evals.rubrics.checks import CheckId
from jevsim.evals.run.format import StoredRun
from jevsim.evals.stats import sampling
from jevsim.evals.stats.intervals import Floats, Z


class Round(NamedTuple):
    """The checks that one round adds to a queue, and each one's chance of being in it."""

    # In the order in which to label them.
    added: list[CheckId]
    # Of the added checks, and of the earlier ones of their rubrics.
    inclusion: dict[CheckId, float]
    # In a later round, the chances before it, for the rows whose `inclusion` it sets.
    before: dict[CheckId, float]
    # How many checks there were to choose from, with those chosen before.
    candidates: int


class QueueMismatchError(Exception):
    """The rubric's rows in the queue were not drawn from this run."""


def candidates(run: StoredRun, only: Sequence[str] = ()) -> dict[str, Rows]:
    """Return, by rubric, the checks that could be labelled.

    They are sorted by id, so that a draw does not depend on the order of the run's cases.
    """
    rows = check_rows(run, {})
    for name in only:
        if name not in rows.rubric_ids:
            remedy = suggest(name, rows.rubric_ids)
            raise InputError(f"the run has no rubric {clip(name)!r}. {remedy}")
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
    """Choose `size` more checks, shared among the rubrics, favouring those the judge doubts.

    `queued` has the `inclusion` of each earlier row. A row without one stands for itself alone.
    """
    keys = {name: list(map(rows.key, range(len(rows)))) for name, rows in pools.items()}
    room = [sum(key not in queued for key in own) for own in keys.values()]
    # A rubric's rounds, and the rubrics of a round, must not share their random numbers.
    digest = hashlib.sha256(f"{seed} {len(queued)}".encode()).digest()
    bits = np.random.PCG64(int.from_bytes(digest))
    added: list[CheckId] = []
    inclusion: dict[CheckId, float] = {}
    before: dict[CheckId, float] = {}
    for (name, rows), count in zip(pools.items(), sampling.shares(size, room), strict=True):
        if not count:
            continue
        earlier = {key: chance or 1.0 for key, chance in queued.items() if key[1] == name}
        if earlier and {key[0] for key in earlier} - {case.case_id for case in rows.run.cases}:
            raise QueueMismatchError(name)
        # A check that was certain to be chosen takes no further part in the draws.
        uncertain = np.array([earlier.get(key) != 1 for key in keys[name]])
        own = list(compress(keys[name], uncertain))
        taken = np.flatnonzero([key in earlier for key in own])
        priority = sampling.priorities(doubt_of(rows))[uncertain]
        stored = [earlier[own[place]] for place in taken]
        so_far = sampling.chances(priority, len(taken))
        # Topping a check's chance up needs its earlier one, which only the same run can give.
        all_found = len(stored) == sum(chance < 1 for chance in earlier.values())
        if not (all_found and np.allclose(so_far[taken], stored, rtol=0.01, atol=0)):
            raise QueueMismatchError(name)
        new, chance = sampling.next_round(priority, rows.fail_chance[uncertain], taken, count, bits)
        added += [own[place] for place in new]
        inclusion |= earlier
        for place in (*taken, *new):
            inclusion[own[place]] = float(f"{chance[place]:.9g}")
            if earlier:
                before[own[place]] = float(so_far[place])
    order = sampling.shuffled(len(added), bits)
    return Round([added[i] for i in order], inclusion, before, sum(map(len, pools.values())))


def doubt_of(rows: Rows) -> Floats:
    """The chance that the judge has a check wrong, by its own account."""
    doubt = np.minimum(rows.fail_chance, 1 - rows.fail_chance)
    for row in np.flatnonzero(np.isnan(rows.fail_mass)).tolist():
        answer = sole_answer(rows.checks[row])
        if answer and (chance := pick_of(answer)[1]) is not None:
            doubt[row] = 1 - chance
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
    """Estimate how many labels would bring one rubric's failure rate within `margin`.

    Today's interval is scaled on the rule that variance falls as 1 / labels - 1 / checks.
    """
    estimate = None
    if population and population.basis in ("all", "inclusion", "random"):
        estimate = population.estimates["failureRate"]
    if not (population and estimate) or estimate.low is None or estimate.high is None:
        worst = Z * Z * 0.25 * sampling.MAX_COST / margin**2
        return LabelForecast(min(math.ceil(1 / (1 / worst + 1 / checks)), checks), 0, None)
    count = population.label_count
    now = (estimate.high - estimate.low) / 2
    # Labels of `unsure` widen the interval by this much, however many labels there are.
    floor = population.unsure_count / count / 2
    if now <= margin:
        return LabelForecast(count, count, now)
    if floor >= margin or now <= floor:
        return LabelForecast(None, count, now)
    inverse = 1 / checks + (1 / count - 1 / checks) * ((margin - floor) / (now - floor)) ** 2
    return LabelForecast(min(math.ceil(1 / inverse), checks), count, now)
