"""The flakiness experiment: would a run come out differently if the judge were asked again?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jevsim.core.spelling import SpellingError, convert
from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.benchmark.rows import Rows, check_rows
from jevsim.evals.cases.cases import read_cases
from jevsim.evals.experiments import study
from jevsim.evals.experiments.batches import run_batches
from jevsim.evals.experiments.format import EdgeCheck, Flakiness, RerunGate
from jevsim.evals.experiments.reruns import RedecidedCheck, ScoredChecks, deciding_scores
from jevsim.evals.rubrics.applicability import plan_check
from jevsim.evals.rubrics.catalogue import load_kinds
from jevsim.evals.rubrics.checks import STATUSES, Check, Thresholds
from jevsim.evals.rubrics.kind import Plan
from jevsim.evals.run.config import Config, Gates, find_config, read_config
from jevsim.evals.run.format import RubricInfo, StoredRun, read_run
from jevsim.evals.run.gates import check_gates
from jevsim.evals.stats.intervals import Flags
from jevsim.simulator.draws import Integers
from jevsim.simulator.profiles import Profile, traits_of
from jevsim.simulator.trials import verdict_model


class _Gate(NamedTuple):
    """The CI gate that a rerun has to pass."""

    settings: Gates
    rubrics: list[RubricInfo]

    def breaches(self, counts: Integers) -> list[str]:
        """Return the settings that counts shaped (rubrics, statuses) would fail.

        The gate's refusal of simulated runs is not applied, since every rerun here is simulated.
        """
        named = zip(self.rubrics, counts.tolist(), strict=True)
        table: dict[str, dict[str, int]] = {
            rubric.id: dict(zip(STATUSES, row, strict=True)) for rubric, row in named
        }
        return [breach.setting for breach in check_gates(self.settings, self.rubrics, table)]


class _EdgeChecks(NamedTuple):
    """The checks that might flip: those in `scored`, and then those in `redecided`."""

    scored: ScoredChecks
    redecided: list[RedecidedCheck]
    status: Integers
    rubric: Integers


class _Reruns(NamedTuple):
    """The outcome of some trials."""

    # By trial: the number of checks that flipped, and whether the gate passed.
    flips: Integers
    passes: Flags
    # By check at the edge and by status, how often the check flipped to it.
    landed: Integers


def flakiness(
    run: str | Path,
    profile: study.ProfileLike = None,
    *,
    jitter: float | None = None,
    config: str | Path | None = None,
    dataset: str | Path | None = None,
    rubrics: str | Path | None = None,
    trials: int = study.TRIALS,
    seed: int = 0,
    executor: Executor | None = None,
) -> Flakiness:
    """How often the judge's jitter would flip a check of the run at this path, or its CI gate.

    The config, by default that of the working folder, gives the gate. Its dataset and rubrics are
    needed only for checks that scores and thresholds don't decide alone.
    """
    study.check_trials(trials)
    rows = check_rows(read_run(Path(run)), {})
    settings = settings_for(rows.run, config)
    if dataset:
        settings.dataset = str(dataset)
    if rubrics:
        settings.rubrics = str(rubrics)
    traits = {} if jitter is None else {"jitter": jitter}
    profile = study.settle_profile(profile or _own_profile(rows.run), traits)
    jitters, notes = _jitters(profile, rows.rubric_ids)

    places, edge, held = _find_edge(rows, jitters, settings)
    gate = _Gate(settings.ci, _rubrics_of(rows))
    counts = np.zeros((len(rows.rubric_ids), len(STATUSES)), dtype=np.int64)
    np.add.at(counts, (rows.rubric, rows.status), 1)
    answers = len(edge.scored.masses) + len(edge.redecided)
    batches = run_batches(partial(_trials, edge, gate, counts, seed), trials, answers, executor)
    flipped, passes, landed = _gathered(batches)
    breaches = gate.breaches(counts)
    return Flakiness(
        seed=seed,
        trials=trials,
        judge=study.describe_judge(profile, None, fitted=bool(profile.tables)),
        notes=notes + _held_note(rows, held) + _ungraded_note(rows),
        run_id=rows.run.run_id,
        run_simulated=rows.run.simulated,
        jitter=jitters,
        check_count=len(rows),
        held_fixed=len(held),
        any_flip=study.share_of(flipped > 0),
        mean_flips=tidy(flipped.mean()),
        flip_counts=np.bincount(flipped).tolist(),
        gate=RerunGate(breaches, study.share_of(passes == bool(breaches))),
        edge=_edge_checks(rows, places, landed, trials),
    )


def settings_for(run: StoredRun, config: str | Path | None) -> Config:
    """Read the named config, or the working folder's, and point it at the run's dataset."""
    path = Path(config) if config else find_config(Path())
    settings = read_config(path) if path else Config()
    settings.dataset = _dataset_of(run, settings)
    return settings


def _dataset_of(run: StoredRun, config: Config) -> str | None:
    """Return the config's dataset, or the file beside it that has the name of the run's.

    A config names one split, and the run may be of another.
    """
    if config.dataset and run.dataset and run.dataset.path:
        beside = Path(config.dataset).parent / Path(run.dataset.path).name
        if beside.is_file():
            return str(beside)
    return config.dataset


def _own_profile(run: StoredRun) -> Profile | None:
    """Return the profile with which the run was simulated, if it was."""
    try:
        return convert(run.settings["simulation"]["profile"], Profile)
    except (KeyError, TypeError, SpellingError):
        return None


def _jitters(profile: Profile, rubric_ids: list[str]) -> tuple[dict[str, float], list[str]]:
    """Return each rubric's jitter, and a note where it is only the default."""
    jitters = {}
    notes = set()
    for rubric in rubric_ids:
        model = verdict_model(profile, rubric)
        jitters[rubric] = model.behaviour.jitter
        measured = model.match and model.match.table.jitter is not None
        if not measured and "jitter" not in traits_of(profile, rubric):
            notes.add(
                f"The jitter of {jitters[rubric]:g} is the default, not a measurement of this "
                "judge. To measure it, run with --repeats and give `jevsim profile fit` the run."
            )
    return jitters, sorted(notes)


def _rubrics_of(rows: Rows) -> list[RubricInfo]:
    described = {rubric.id: rubric for rubric in rows.run.rubrics}
    return [described.get(rubric) or RubricInfo(id=rubric) for rubric in rows.rubric_ids]


def _find_edge(
    rows: Rows, jitters: Mapping[str, float], config: Config
) -> tuple[list[int], _EdgeChecks, list[int]]:
    """The rows that might flip, how to rerun them, and the rows that can't be rerun."""
    scored = {}
    others = []
    for row, check in enumerate(rows.checks):
        thresholds = check.thresholds or rows.run.thresholds or Thresholds()
        if scores := deciding_scores(check, thresholds):
            scored[row] = (scores, thresholds, jitters[check.rubric_id])
        elif check.status != "error" and (check.scores or (check.answers and not _ungraded(check))):
            others.append(row)
    places = np.array(list(scored), dtype=int)[
        ScoredChecks.of(list(scored.values())).within_reach()
    ]
    rebuilt = _redecided_checks(rows, others, jitters, config)
    redecided = {one.number: one for one in rebuilt if one.is_reproducible()}
    near = [one for one in redecided.values() if one.within_reach()]
    every = places.tolist() + [one.number for one in near]
    kept = ScoredChecks.of([scored[row] for row in places.tolist()])
    edge = _EdgeChecks(kept, near, rows.status[every], rows.rubric[every])
    return every, edge, [row for row in others if row not in redecided]


def _ungraded(check: Check) -> bool:
    """Whether it only keeps the answer to one question, and is skipped whatever that is."""
    alone = check.question_keys in (None, [check.rubric_id])
    return check.status == "skipped" and check.score is None and alone


def _redecided_checks(
    rows: Rows, wanted: list[int], jitters: Mapping[str, float], config: Config
) -> Iterator[RedecidedCheck]:
    """Plan the wanted rows again, from the config's dataset and rubrics if it has them."""
    if not (wanted and config.dataset and config.rubrics):
        return
    thresholds = rows.run.thresholds or config.thresholds.over(Thresholds())
    kinds = {kind.id: kind for kind in load_kinds(Path(config.rubrics), thresholds)}
    by_case = defaultdict(list)
    for row in wanted:
        by_case[rows.key(row)[0]].append(row)
    for case in read_cases(Path(config.dataset)):
        for row in by_case.get(case.id, ()):
            check = rows.checks[row]
            kind = kinds.get(check.rubric_id)
            if kind and isinstance(plan := plan_check(kind, case), Plan):
                yield RedecidedCheck(kind, case, plan, check, jitters[kind.id], row)


def _held_note(rows: Rows, held: list[int]) -> list[str]:
    if not held:
        return []
    rubrics = clip(", ".join(sorted({rows.checks[row].rubric_id for row in held})), 200)
    return [
        f"{plural(len(held), 'check')} of {rubrics} could not be decided again, so the flips are "
        "undercounted. Name the files that made the run with --dataset and --rubrics."
    ]


def _ungraded_note(rows: Rows) -> list[str]:
    count = sum(bool(check.answers) and _ungraded(check) for check in rows.checks)
    if not count:
        return []
    return [
        f"Left out: {plural(count, 'check')} with an answer but no pass rule, and so no status "
        "that could flip. Their picks still can: `jevsim benchmark` counts that over repeats."
    ]


def _trials(edge: _EdgeChecks, gate: _Gate, counts: Integers, seed: int, batch: range) -> _Reruns:
    """Rerun the checks at the edge once for each trial of the batch."""
    redecided = (one.statuses(seed, batch) for one in edge.redecided)
    statuses = np.column_stack([edge.scored.statuses(seed, batch), *redecided])
    trial, check = np.nonzero(statuses != edge.status)
    after = np.repeat(counts[None], len(batch), axis=0)
    np.add.at(after, (trial, edge.rubric[check], statuses[trial, check]), 1)
    np.add.at(after, (trial, edge.rubric[check], edge.status[check]), -1)
    landed = np.zeros((len(edge.status), len(STATUSES)), dtype=np.int64)
    np.add.at(landed, (check, statuses[trial, check]), 1)
    passes = np.array([not gate.breaches(one) for one in after])
    return _Reruns(np.bincount(trial, minlength=len(batch)), passes, landed)


def _gathered(batches: Iterator[_Reruns]) -> _Reruns:
    """Join the outcomes of the batches."""
    flips = []
    passes = []
    landed = np.zeros(1, dtype=np.int64)
    for batch in batches:
        flips.append(batch.flips)
        passes.append(batch.passes)
        landed = landed + batch.landed
    return _Reruns(np.concatenate(flips), np.concatenate(passes), landed)


def _edge_checks(rows: Rows, places: list[int], landed: Integers, trials: int) -> list[EdgeCheck]:
    """List the checks that flipped in some trial, the likeliest first."""
    flips = landed.sum(axis=1)
    checks = []
    for index in np.lexsort((np.array(places), -flips))[: np.count_nonzero(flips)].tolist():
        check = rows.checks[places[index]]
        case = rows.run.cases[rows.position[places[index]]]
        checks.append(
            EdgeCheck(
                case_id=case.case_id,
                repeat=case.repeat,
                rubric_id=check.rubric_id,
                status=check.status,
                scores=check.scores,
                flips=study.rate_of(int(flips[index]), trials),
                flips_to=STATUSES[landed[index].argmax()],
            )
        )
    return checks
