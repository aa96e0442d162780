"""What of a run is published: all that a replay needs, or the answers without any case's text."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.spelling import convert, fields_of, fold
from jevsim.core.text import clip
from jevsim.evals.benchmark.slices import RUBRIC, look_up
from jevsim.evals.cases.cases import Case, read_cases
from jevsim.evals.cases.labels import Labels
from jevsim.evals.judges.usage import Pricing
from jevsim.evals.publish import folder as names
from jevsim.evals.rubrics.checks import Check, Part
from jevsim.evals.rubrics.format import ThresholdSetting, read_rubrics
from jevsim.evals.run.config import Config, Digest, Gates, Redaction
from jevsim.evals.run.format import CaseResult, StoredRun, kept_cases
from jevsim.evals.run.groups import group_leaders
from jevsim.evals.run.options import RunOptions
from jevsim.evals.run.plans import plan_run
from jevsim.evals.run.runner import execute_run
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.references import shortened

WITHOUT_TEXT = "or publish the answers alone with --without-text."

# What is known to hold no text of a case. A field that is added later stays out until it is here.
_CASE_FIELDS = ("case_id", "repeat", "fingerprint", "request")
_CHECK_FIELDS = (
    "case_id",
    "rubric_id",
    "status",
    "outcome",
    "question_keys",
    "answers",
    "scores",
    "thresholds",
    "score",
    "truth",
    "true_answer",
    "escalated",
)
_PART_FIELDS = ("id", "start", "end", "status", "question_key", "scores", "truth")


def without_text(run: StoredRun, labels: Labels, by: Sequence[str]) -> tuple[StoredRun, Labels]:
    """Copy a run and its labels, leaving out everything that may hold a case's text.

    Of the metadata, only the fields that the benchmark is sliced `by` are kept.
    """
    fields = [name.removeprefix("metadata.") for name in by if name != RUBRIC]
    leaders = group_leaders(run)
    cases = [
        CaseResult(
            **_pick(case, *_CASE_FIELDS),
            grouped_with=leaders.get(case.case_id),
            checks=list(map(_bare_check, case.checks)),
            error="not published" if case.error else None,
            metadata={name: look_up(case.metadata, name) for name in fields} or None,
        )
        for case in run.cases
    ]
    bare = {key: replace(label, note=None, reviewer=None) for key, label in labels.items()}
    return replace(run, cases=cases), bare


def _bare_check(check: Check) -> Check:
    parts = check.parts and [Part(**_pick(part, *_PART_FIELDS)) for part in check.parts]
    return Check(**_pick(check, *_CHECK_FIELDS), parts=parts)


def _pick(struct: object, *fields: str) -> dict[str, Any]:
    return {name: getattr(struct, name) for name in fields}


def write_replay(folder: Path, run: StoredRun, config: Config) -> None:
    """Write what a replay needs: the run's own cases and exchanges, its rubrics and its config."""
    assert config.rubrics and config.cassette
    if config.redact.fields:
        raise InputError(
            "the cases hold the fields that `redact.fields` keeps out of the cassette. Record a "
            f"dataset that lacks them, {WITHOUT_TEXT}"
        )
    encoder = msgspec.json.Encoder()
    settled = _as_it_ran(config, run)
    with (folder / names.CASES).open("wb") as stream:
        cases = _outputs_of(run) or _cases_of(run, Path(config.dataset or ""))
        stream.writelines(encoder.encode_lines([case]) for case in cases)
    rubrics = [rubric for _, rubric in read_rubrics(Path(config.rubrics))]
    (folder / names.RUBRICS).write_bytes(msgspec.json.format(encoder.encode(rubrics)) + b"\n")
    repeats = run.settings.get("repeats", 1)
    options = RunOptions(mode="replay", dataset=folder / names.CASES, repeats=repeats)
    with TemporaryDirectory() as scratch:
        outcome = execute_run(plan_run(options, settled), Path(scratch))
    if outcome.miss_error:
        raise InputError(
            "the run can't be replayed. Give its own --rubrics, --cassette and --config, "
            f"{WITHOUT_TEXT}\n{outcome.miss_error}"
        )
    with (folder / names.CASSETTE).open("wb") as stream:
        stored = read_exchanges(Path(config.cassette))
        for line in shortened(one for _, one in stored if one.key in outcome.used_keys):
            stream.write(encoder.encode_lines([line]))
    portable = replace(
        settled,
        dataset=names.CASES,
        rubrics=names.RUBRICS,
        cassette=names.CASSETTE,
        labels=names.LABELS,
        redact=Redaction(),
    )
    (folder / names.CONFIG).write_bytes(msgspec.json.format(encoder.encode(portable)) + b"\n")


def _outputs_of(run: StoredRun) -> list[Case]:
    """The cases that a run of an application holds. A reader replays only their judge."""
    cases = []
    for kept in kept_cases(run).values():
        case = Case(**_pick(kept, *Case.__struct_fields__))
        if kept.fingerprint() != case.fingerprint():
            raise InputError(
                f"case {clip(case.id)!r} was redacted in the run, so it can't be replayed. Take "
                f"the secret out of the dataset, {WITHOUT_TEXT}"
            )
        cases.append(case)
    if cases and (failed := next((result for result in run.cases if result.error), None)):
        raise InputError(
            f"case {clip(failed.case_id)!r} ended in an error. Run it again, {WITHOUT_TEXT}"
        )
    return cases


def _cases_of(run: StoredRun, dataset: Path) -> Iterator[Case]:
    """The dataset's cases that the run judged. All of them must be there, unchanged."""
    left = {case.case_id: case.fingerprint for case in run.cases}
    for case in read_cases(dataset):
        if left.get(case.id) == case.fingerprint():
            del left[case.id]
            yield case
    if left:
        raise InputError(
            f"case {clip(next(iter(left)))!r} is not here as it was judged. Give the run's own "
            f"--dataset, {WITHOUT_TEXT}",
            dataset,
        )


def _as_it_ran(config: Config, run: StoredRun) -> Config:
    """The config with the settings that the run really had.

    Flags or variables may have changed them. Whatever a run's `settings` hold under the name of a
    config's key is carried across.
    """
    settings = msgspec.to_builtins(config)
    # A run that names no judge is Jev's.
    settings |= {"judge": None, "recalibration": {}}
    provider = settings["provider"] = dict(settings.get("provider", {}))
    for name, value in run.settings.items():
        if fold(name) in fields_of(Config):
            settings[name] = value
        elif fold(name) in fields_of(type(config.provider)):
            provider[name] = value
    config = convert(settings, Config)
    reason_models = run.settings.get("reasonModels", ())
    config.provider = replace(
        config.provider,
        mode=None,
        model=run.provider.requested_model if run.provider else None,
        reason_model=reason_models[0] if len(reason_models) == 1 else config.provider.reason_model,
        fixtures=None,
    )
    if run.thresholds:
        config.thresholds = ThresholdSetting(run.thresholds.pass_, run.thresholds.fail)
    if (max_chars := run.settings.get("maxChars")) != config.max_chars:
        config.digest = Digest(max_chars=max_chars) if max_chars else False
    cost = run.cost or {}
    if prices := {k: v for k, v in cost.items() if k not in ("estimatedUsd", "reasons")}:
        config.pricing = convert(prices, Pricing)
    match cost:
        case {"reasons": {"pricing": reason_prices}}:
            config.reason_pricing = convert(reason_prices, Pricing)
    return replace(config, output=None, truth=None, profile=None, seed=0, ci=Gates())
