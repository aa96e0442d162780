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
from jevsim.evals.run.format import CaseResult, StoredRun
from jevsim.evals.run.options import RunOptions
from jevsim.evals.run.plans import plan_run
from jevsim.evals.run.runner import execute_run
from jevsim.record.cassette.lines import read_exchanges

WITHOUT_TEXT = "or publish the answers alone with --without-text."

# What is known to hold no text of a case. A field that is added later stays out until it is here.
_OF_CASE = ("case_id", "repeat", "fingerprint", "request")
_OF_CHECK = ("case_id", "rubric_id", "status", "outcome", "question_keys", "answers", "scores")
_OF_CHECK_TOO = ("thresholds", "score", "truth", "true_answer", "escalated")
_OF_PART = ("id", "start", "end", "status", "question_key", "scores", "truth")


def without_text(run: StoredRun, labels: Labels, by: Sequence[str]) -> tuple[StoredRun, Labels]:
    """Of the metadata, only the fields that the benchmark is sliced `by` are kept."""
    fields = [name.removeprefix("metadata.") for name in by if name != RUBRIC]
    cases = [
        CaseResult(
            **_pick(case, *_OF_CASE),
            checks=list(map(_bare_check, case.checks)),
            error="not published" if case.error else None,
            metadata={name: look_up(case.metadata, name) for name in fields} or None,
        )
        for case in run.cases
    ]
    bare = {key: replace(label, note=None, reviewer=None) for key, label in labels.items()}
    return replace(run, cases=cases), bare


def _bare_check(check: Check) -> Check:
    parts = check.parts and [Part(**_pick(part, *_OF_PART)) for part in check.parts]
    return Check(**_pick(check, *_OF_CHECK, *_OF_CHECK_TOO), parts=parts)


def _pick(struct: object, *fields: str) -> dict[str, Any]:
    return {name: getattr(struct, name) for name in fields}


def write_replay(folder: Path, run: StoredRun, config: Config) -> None:
    """The run's own cases and exchanges, and no others, with its rubrics and settings."""
    assert config.dataset and config.rubrics and config.cassette
    if config.redact.fields:
        raise InputError(
            "the cases hold the fields that `redact.fields` keeps out of the cassette. Record a "
            f"dataset that lacks them, {WITHOUT_TEXT}"
        )
    encoder, settled = msgspec.json.Encoder(), _as_it_ran(config, run)
    with (folder / names.CASES).open("wb") as stream:
        stream.writelines(encoder.encode_lines([c]) for c in _cases_of(run, Path(config.dataset)))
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
        for _, exchange in read_exchanges(Path(config.cassette)):
            if exchange.key in outcome.used_keys:
                stream.write(encoder.encode_lines([exchange]))
    portable = replace(
        settled,
        dataset=names.CASES,
        rubrics=names.RUBRICS,
        cassette=names.CASSETTE,
        labels=names.LABELS,
        redact=Redaction(),
    )
    (folder / names.CONFIG).write_bytes(msgspec.json.format(encoder.encode(portable)) + b"\n")


def _cases_of(run: StoredRun, dataset: Path) -> Iterator[Case]:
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
    """The config, under what the run says of itself, which flags or variables may have set.

    Whatever a run's `settings` hold under the name of a config's key is carried across.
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
    writers = run.settings.get("reasonModels", ())
    config.provider = replace(
        config.provider,
        mode=None,
        model=run.provider.requested_model if run.provider else None,
        reason_model=writers[0] if len(writers) == 1 else config.provider.reason_model,
        fixtures=None,
    )
    if run.thresholds:
        config.thresholds = ThresholdSetting(run.thresholds.pass_, run.thresholds.fail)
    if (most := run.settings.get("maxChars")) != config.max_chars:
        config.digest = Digest(max_chars=most) if most else False
    if run.cost and run.cost.keys() - {"estimatedUsd"}:
        config.pricing = convert(
            {k: v for k, v in run.cost.items() if k != "estimatedUsd"}, Pricing
        )
    return replace(config, output=None, truth=None, profile=None, seed=0, ci=Gates())
