"""The statuses that a run's checks would get if the judge were asked again.

Most follow from two masses and two thresholds, which is done in arrays. A rule about tools, a
metric or a pair of readers is decided again by its rubric, from jittered answers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jevsim.core.tolerance import EPSILON
from jevsim.core.wire.answers import Answer, make_answer
from jevsim.evals.benchmark.rows import CODES, FAIL, PASS, REVIEW
from jevsim.evals.cases.cases import Case
from jevsim.evals.experiments.batches import trial_streams
from jevsim.evals.rubrics.checks import Check, Scores, Thresholds
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.simulator import beliefs, draws
from jevsim.simulator.batch import jitter_noise
from jevsim.simulator.draws import Floats, Integers, Streams

# A check is left out of the trials where a flip would take this many standard deviations,
_OUT_OF_REACH = 7
# or, for a rule, where none of this many reruns at thrice the jitter flips it.
_PROBES = 32
# The worst of a check's sentences decides it.
_BY_SEVERITY = np.array([PASS, REVIEW, FAIL])


def jittered(probabilities: Floats, jitter: Floats | float, streams: Streams) -> Floats:
    """Move answers shaped (answers, options) as a repeat would, once for each stream."""
    count = probabilities.shape[-1]
    again = np.ones(streams.size, dtype=np.int64)
    noise = jitter_noise(streams.ravel(), again, draws.SIDE_NOISE, count)
    return beliefs.softmax(
        beliefs.log_of(probabilities) + jitter * noise.reshape(*streams.shape, -1)
    )


def deciding_scores(check: Check, thresholds: Thresholds) -> list[Scores] | None:
    """The scores of a check or of its sentences, if its status follows from them alone."""
    found = [part.scores for part in check.parts] if check.parts else [check.scores]
    scores = [one for one in found if one]
    if check.score is not None or not scores or len(check.question_keys or ()) > len(scores):
        return None
    statuses = [thresholds.status(one) for one in scores]
    worst = max(statuses, key=("pass", "review", "fail").index)
    return scores if worst == check.status else None


class ScoredChecks(NamedTuple):
    """Checks that their scores decide. There is a row for each, or for each of its sentences."""

    # The pass mass, the fail mass and the rest.
    masses: Floats
    thresholds: Floats
    jitter: Floats
    # Each check's first row.
    starts: Integers

    @classmethod
    def of(cls, checks: Sequence[tuple[list[Scores], Thresholds, float]]) -> "ScoredChecks":
        """Gather checks, each given as its scores, its thresholds and its jitter."""
        rows = np.array(
            [
                (one.acceptable, one.unacceptable, thresholds.pass_, thresholds.fail, jitter)
                for scores, thresholds, jitter in checks
                for one in scores
            ]
        ).reshape(-1, 5)
        rest = np.maximum(1 - rows[:, :2].sum(axis=1), 0).round(9)
        sizes = np.array([len(scores) for scores, _, _ in checks], dtype=np.int64)
        masses = np.column_stack([rows[:, :2], rest])
        return cls(masses, rows[:, 2:4], rows[:, 4:], np.cumsum(sizes) - sizes)

    def within_reach(self) -> Integers:
        """The checks that have a mass near enough to its threshold to cross it."""
        masses = self.masses[:, :2].clip(0, 1)
        spread = np.exp(_OUT_OF_REACH * self.jitter)
        low, high = (
            masses * odds / (masses * odds + (1 - masses)) for odds in (1 / spread, spread)
        )
        near = ((low - 0.01 < self.thresholds) & (self.thresholds <= high + 0.01)).any(axis=1)
        return np.flatnonzero(np.add.reduceat(near, self.starts))

    def statuses(self, seed: int, batch: range) -> Integers:
        """Return the status of each check in each trial, shaped (trials, checks)."""
        if not len(self.starts):
            return np.zeros((len(batch), 0), dtype=np.int64)
        streams = trial_streams(seed, batch, len(self.masses), "scores")
        total = self.masses.sum(axis=1, keepdims=True)
        masses = (jittered(self.masses, self.jitter, streams) * total)[..., :2]
        # Only a judge that rounds to hundredths does so again.
        rounds = np.abs(self.masses - self.masses.round(2)).max(axis=1) < EPSILON
        reached = np.where(rounds[:, None], masses.round(2), masses) >= self.thresholds - EPSILON
        severity = np.where(reached[..., 1], 2, ~reached[..., 0])
        statuses: Integers = _BY_SEVERITY[np.maximum.reduceat(severity, self.starts, axis=1)]
        return statuses


class RedecidedCheck(NamedTuple):
    """A check whose status takes more than its scores, so its rubric decides it again."""

    kind: Kind
    case: Case
    plan: Plan
    check: Check
    jitter: float
    # Tells its draws from those of other checks.
    number: int

    def is_reproducible(self) -> bool:
        """Whether the rubric and the case are still the ones that gave the check."""
        answers = self.check.answers or {}
        offered = self.plan.questionnaire.options
        if {key: tuple(answer.probabilities) for key, answer in answers.items()} != offered:
            return False
        return self.kind.decide(self.case, self.plan, answers).status == self.check.status

    def within_reach(self) -> bool:
        """Whether any of a few reruns with exaggerated jitter flips the check."""
        probed = self._replace(jitter=3 * self.jitter).statuses(0, range(_PROBES))
        return bool((probed != CODES[self.check.status]).any())

    def statuses(self, seed: int, batch: range) -> Integers:
        """Return the check's status in each trial. Trials with equal answers are decided once."""
        recorded = self.check.answers or {}
        streams = trial_streams(seed, batch, len(recorded), f"check {self.number}")
        versions, picks = [], []
        for column, (key, answer) in enumerate(recorded.items()):
            distinct, picked = self._repeats(key, answer, streams[:, column])
            versions.append(distinct)
            picks.append(picked)
        trials = list(zip(*picks, strict=True))
        decided = {}
        for trial in set(trials):
            answers = {key: own[n] for key, own, n in zip(recorded, versions, trial, strict=True)}
            decided[trial] = CODES[self.kind.decide(self.case, self.plan, answers).status]
        return np.array([decided[trial] for trial in trials])

    def _repeats(
        self, key: str, answer: Answer, streams: Streams
    ) -> tuple[list[Answer], list[int]]:
        """Jitter one answer. Return the distinct results, and the index of each trial's."""
        questionnaire = self.plan.questionnaire
        kind = questionnaire.questions[key].type
        options = questionnaire.options[key]
        given = np.array([list(answer.probabilities.values())])
        unmoved = beliefs.apportion(given / given.sum())[0].tolist()
        moved = beliefs.apportion(jittered(given, self.jitter, streams))
        indexes: dict[tuple[int, ...], int] = {}
        picks = [indexes.setdefault(tuple(row), len(indexes)) for row in moved.tolist()]
        distinct = []
        for hundredths in indexes:
            if list(hundredths) == unmoved:
                distinct.append(answer)
            else:
                distinct.append(make_answer(kind, options, [n / 100 for n in hundredths]))
        return distinct, picks
