"""Ways in which a benchmark can mislead: unseen labels, and tuning on the data that is reported."""

import re
from operator import attrgetter
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.format import RunInfo
from jevsim.evals.cases.labels import Labels
from jevsim.evals.cases.ratings import nearest_level
from jevsim.evals.run.format import StoredRun, mixed_models

if TYPE_CHECKING:
    # It brings numpy, which the report of a replayed run has no use for.
    from jevsim.evals.benchmark.rows import Rows

_HELD_OUT = re.compile(r"(?<![a-z])(hold[-_ ]?out|held[-_ ]?out|test)(?![a-z])", re.IGNORECASE)


def run_info(run: StoredRun) -> RunInfo:
    """Name a run and the models that answered it."""
    model = run.provider and run.provider.model
    if not model:
        models = {case.request.model for case in run.cases if case.request}
        model = ", ".join(sorted(filter(None, models)))
    return RunInfo(run.run_id, run.mode, run.simulated, model or None)


def unseen_labels(levels: list["Rows"]) -> list[str]:
    """Warn of labels that differ from what the simulator held to be true."""
    asked = known = differing = 0
    for rows in levels:
        for check, item, label in zip(rows.checks, rows.items, rows.labels, strict=True):
            # A check that a rule decides, with no question, owes nothing to the simulator.
            if check.question_keys != []:
                asked += 1
            if label.answer is not None and (answer := getattr(item, "true_answer", None)):
                known += 1
                options = ("false", "true") if answer in ("false", "true") else (answer,)
                if isinstance(label.answer, float):
                    differing += str(nearest_level(label.answer)) != answer
                else:
                    differing += label.option(options) != answer
            elif label.expected and item.truth:
                known += 1
                differing += label.expected != item.truth
    remedy = "Run again with `--truth LABELS`, or use the labels from `--truth-out`."
    if differing:
        return [
            f"the simulator was not given these labels: {differing:,} of {known:,} differ from "
            f"the truth that it drew, so the result is chance by construction. {remedy}"
        ]
    if asked and not known:
        return [
            "nothing shows that the simulator was given these labels. Unless its answers were "
            f"pinned, the result is chance by construction. {remedy}"
        ]
    return []


def model_warnings(run: StoredRun) -> list[str]:
    """Warn if several models answered, or if the run was recalibrated on its own cases."""
    warnings = []
    if mixed := mixed_models(run):
        warnings.append(
            f"{mixed}, so the overall figures describe no one judge. See each with --by "
            "request.model."
        )
    if fitted := fitted_to_itself(run):
        warnings.append(f"{fitted}, which flatters it. Report on held-out cases.")
    return warnings


def fitted_to_itself(run: StoredRun) -> str | None:
    """Say that the run was recalibrated on its own cases, if it was."""
    count = run.settings.get("recalibratedOnOwnCases")
    if not isinstance(count, int):
        return None
    return f"the run was recalibrated on {count:,} of its own cases"


def queue_warnings(labels: Labels) -> list[str]:
    """Warn of ways of filling in a queue that bend its figures."""
    warnings = []
    if gaps := sum(map(attrgetter("blanks_above"), labels.values())):
        warnings.append(
            f"the labels pass over {plural(gaps, 'blank row')} of the queue. If those were left "
            "for being hard, the figures flatter the judge. Label them, as `unsure` if need be."
        )
    if unsure := sum(map(attrgetter("unsure_answers"), labels.values())):
        warnings.append(
            f"the figures leave out {plural(unsure, 'row')} whose answer is `unsure`. If those are "
            "the hard cases, that flatters the judge."
        )
    if revised := sum(map(bool, map(attrgetter("revised_from"), labels.values()))):
        warnings.append(
            f"{plural(revised, 'label')} changed after the judge's verdict was shown, which may "
            "flatter the judge. The `revisedFrom` column has what was said first."
        )
    return warnings


def is_held_out(run: StoredRun) -> bool:
    """Tell from its metadata, or else its file's name, whether a run is of a held-out split."""
    splits = {str(case.metadata.get("split") or "") for case in run.cases if case.metadata} - {""}
    if not splits and run.dataset and run.dataset.path:
        # A Windows path splits at either kind of slash.
        splits = {PureWindowsPath(run.dataset.path).name}
    return any(map(_HELD_OUT.search, splits))


def tuning_warnings(run: StoredRun, tuning: StoredRun | None) -> list[str]:
    """Warn if a threshold is picked on a held-out split, or on another judge."""
    warnings = []
    if is_held_out(tuning or run):
        warnings.append(
            "the threshold is picked on a held-out split, which then no longer gives a fair "
            "figure. Pick it on the tuning split, with `--tuned-on TUNING_RUN`."
        )
    if tuning:
        warnings += [
            f"the threshold may not carry over from the tuning run: {difference}."
            for difference in judge_differences(tuning, run)
        ]
    return warnings


def judge_differences(first: StoredRun, second: StoredRun) -> list[str]:
    """List how the model and the rubrics differ between two runs."""
    differences = []
    models = [clip(run_info(run).model or "an unnamed model") for run in (first, second)]
    if models[0] != models[1]:
        differences.append(f"the model changed from {models[0]} to {models[1]}")
    if edited := edited_rubrics(first, second):
        differences.append(f"these rubrics were edited: {clip(', '.join(edited), 200)}")
    return differences


def edited_rubrics(first: StoredRun, second: StoredRun) -> list[str]:
    """Return the ids of the rubrics that both runs have, but in other words."""
    before = {rubric.id: rubric.fingerprint for rubric in first.rubrics}
    return [
        rubric.id
        for rubric in second.rubrics
        if rubric.fingerprint and before.get(rubric.id) not in (None, rubric.fingerprint)
    ]


def refuse_overlap(run: StoredRun, tuning: StoredRun) -> None:
    """Refuse a tuning run that shares cases with the run, or is simulated where that is not.

    A threshold looks better than it is on any case that helped to pick it.
    """
    remedy = "Split the cases so that none is in both."
    if shared := {case.case_id for case in run.cases} & {case.case_id for case in tuning.cases}:
        raise InputError(
            f"--tuned-on: the two runs share {plural(len(shared), 'case')}, such as "
            f"{clip(min(shared))!r}. {remedy}"
        )
    tuned = {case.fingerprint: case.case_id for case in tuning.cases if case.fingerprint}
    copies = {c.case_id: tuned[c.fingerprint] for c in run.cases if c.fingerprint in tuned}
    if copies:
        ours, theirs = min(copies.items())
        raise InputError(
            f"--tuned-on: the two runs share the content of {plural(len(copies), 'case')}, such "
            f"as {clip(ours)!r} and {clip(theirs)!r}. {remedy}"
        )
    if tuning.simulated and not run.simulated:
        raise InputError(
            "--tuned-on: the tuning run is simulated, so it says nothing about this judge. "
            "Tune on a recorded or live run."
        )
