"""A whole run: open what the config names, stream the cases through, write the file."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self

import msgspec

from jevsim.cassette.exchange import now
from jevsim.cassette.redaction import Redactor
from jevsim.errors import InputError, MissError
from jevsim.formats.config import Config
from jevsim.formats.files import refuse_overwrite, replacing
from jevsim.formats.profiles import Profile
from jevsim.formats.run_writer import RunWriter
from jevsim.formats.runs import CaseResult, DatasetInfo, Provider, RubricInfo, Run, Thresholds
from jevsim.formats.summary import Tally
from jevsim.harness.judging import PROVIDER
from jevsim.harness.live import JevService
from jevsim.harness.modes import Mode
from jevsim.harness.seam import Harness
from jevsim.protocol.questions import DEFAULT_MODEL
from jevsim.rubrics.catalogue import load_kinds
from jevsim.rubrics.kind import Kind
from jevsim.runner.costs import Forecast, cost_of, forecast
from jevsim.runner.fixtures import Fixtures
from jevsim.runner.planning import Planner
from jevsim.runner.results import Judging
from jevsim.runner.truth import Truth, true_labels
from jevsim.text import suggest

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator

_SHOWN_ERRORS = 5


class Outcome(NamedTuple):
    """`header` is the run without its cases, which are only in the file."""

    path: Path
    header: Run
    missed: list[str]
    miss_error: MissError | None
    # The first few cases that ended in an error other than a miss, with the error.
    errors: list[tuple[str, str]]


class Runner:
    """The mode is simulated, or replay with simulated misses, exactly when there is a `profile`."""

    def __init__(
        self,
        mode: Mode,
        config: Config,
        *,
        profile: Profile | None = None,
        limit: int | None = None,
        repeats: int = 1,
    ) -> None:
        if not config.dataset or not config.rubrics:
            missing = "rubrics" if config.dataset else "dataset"
            raise InputError(f"name the {missing} with --{missing}, or in a config file.")
        self.config = config
        self._thresholds = config.thresholds.over(Thresholds())
        kinds = load_kinds(Path(config.rubrics), self._thresholds, config.provider.reason_model)
        model = config.provider.model or os.environ.get("TYPESAFE_DEFAULT_MODEL", "").strip()
        self._planner = Planner(
            dataset=Path(config.dataset),
            kinds=kinds,
            model=model or DEFAULT_MODEL,
            max_chars=config.max_chars,
            limit=limit,
            repeats=repeats,
        )
        self._truth = Truth(Path(config.truth), kinds) if profile and config.truth else None
        self._service = JevService(
            timeout_s=config.timeout_ms / 1000, max_attempts=config.max_attempts
        )
        secrets = [os.environ.get(name, "") for name in config.redact.secret_variables]
        self.harness = Harness(
            mode,
            cassette=Path(config.cassette) if config.cassette else None,
            simulator=self._simulator(profile) if profile else None,
            redactor=Redactor(secrets, config.redact.fields),
            concurrency=config.concurrency,
            remedy="Record what is missing by running this again with --mode record.",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._service.close()
        self.harness.__exit__()

    def forecast(self) -> Forecast:
        harness = self.harness
        replaying = harness.mode == "replay"
        return forecast(self._planner, harness.cassette, harness.redactor, replaying=replaying)

    def run(
        self,
        output: Path | None,
        truth_out: Path | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Outcome:
        """Without `output`, or if it is a folder, the file is named after the run's id."""
        self.protect_inputs(output, truth_out)
        is_file = output is not None and not output.is_dir()
        folder = (
            output.parent if output and is_file else output or Path(self.config.output or "runs")
        )
        judging = self._judging()
        tally = Tally(simulated=self.harness.mode == "simulated")
        content = sha256()
        errors: list[tuple[str, str]] = []
        with ExitStack() as stack:
            # Both are opened first, so that a folder that can't be written costs no request.
            writer = stack.enter_context(RunWriter(None if _is_device(output) else folder))
            labels = stack.enter_context(replacing(truth_out)) if truth_out else None
            for jobs in self._planner.batches():
                results = judging.results(jobs, progress)
                for job, result in zip(jobs, results, strict=True):
                    tally.add(result, len(job.asks))
                    if not result.repeat:
                        content.update(f"{result.case_id}\n{result.fingerprint}\n".encode())
                    if result.error and result.case_id not in judging.missed:
                        errors += [(result.case_id, result.error)][: _SHOWN_ERRORS - len(errors)]
                writer.add(results)
                if labels:
                    self._write_truth(labels, results)
            header = self._header(tally, content.hexdigest()[:16], judging.newest_recording)
            header.run_id = writer.run_id(header)
            path = output if output and is_file else folder / f"{header.run_id}.json"
            writer.write(path, header)
        harness = self.harness
        miss = (
            harness.miss_error(harness.first_misses, harness.miss_count) if judging.missed else None
        )
        return Outcome(path, header, list(judging.missed), miss, errors)

    def protect_inputs(self, *outputs: Path | None) -> None:
        config = self.config
        names = (config.dataset, config.rubrics, config.cassette, config.truth, config.labels)
        inputs = [Path(name) for name in names if name]
        for index, output in enumerate(outputs):
            refuse_overwrite(output, *inputs, *outputs[:index])

    def _simulator(self, profile: Profile) -> "Simulator":
        from jevsim.simulator.judge import Simulator

        return Simulator(self.config.seed, profile, self._truth.rates() if self._truth else None)

    def _judging(self) -> Judging:
        provider = self.config.provider
        fixtures = None
        if self.harness.simulator and (provider.fixtures or provider.strict_fixtures):
            path = Path(provider.fixtures) if provider.fixtures else None
            fixtures = Fixtures(path, strict=provider.strict_fixtures)
        return Judging(self.harness, self._service, self._planner.kinds, self._truth, fixtures)

    def _write_truth(self, stream: BinaryIO, results: list[CaseResult]) -> None:
        labels = [
            label
            for result in results
            if not result.repeat
            for kind, check in zip(self._planner.kinds, result.checks, strict=True)
            for label in true_labels(result.case_id, check, kind)
        ]
        stream.write(msgspec.json.Encoder().encode_lines(labels))

    def _header(self, tally: Tally, fingerprint: str, newest_recording: str) -> Run:
        """Nothing here depends on the clock, the folder or the concurrency, unless it ran live."""
        planner, mode = self._planner, self.harness.mode
        summary = tally.summary()
        model = ", ".join(sorted(tally.models))
        return Run(
            created_at=now()
            if mode == "live"
            else None
            if tally.simulated
            else newest_recording or None,
            mode=mode,
            simulated=tally.simulated,
            provider=Provider(
                "jevsim" if mode == "simulated" else PROVIDER, model or None, planner.model
            ),
            provenance=self.config.provenance,
            dataset=DatasetInfo(
                planner.dataset.name, fingerprint, summary.case_count // planner.repeats
            ),
            rubrics=list(map(_describe, planner.kinds)),
            thresholds=self._thresholds,
            settings=self._settings(),
            cost=cost_of(summary.usage, self.config.pricing, model),
            summary=summary,
            cases=[],
        )

    def _settings(self) -> dict[str, Any]:
        planner, simulator = self._planner, self.harness.simulator
        settings: dict[str, Any] = {
            "limit": planner.limit,
            "repeats": planner.repeats,
            "maxChars": planner.max_chars,
        }
        if simulator:
            truth = self._truth and {
                "labels": self._truth.path.name,
                "labelledChecks": self._truth.used,
                "baseRates": msgspec.to_builtins(simulator.rates),
            }
            settings["simulation"] = {
                "seed": simulator.seed,
                "profile": msgspec.to_builtins(simulator.profile),
                "truth": truth,
                "notes": [
                    *getattr(simulator, "notes", ()),
                    *_unused(simulator.profile, planner.kinds),
                ],
            }
        return settings


def _unused(profile: Profile, kinds: Sequence[Kind]) -> list[str]:
    ids = [kind.id for kind in kinds]
    return [
        f"the traits for {name!r} are unused, as no rubric has that id. {suggest(name, ids)}"
        for name in profile.rubrics
        if name not in ids
    ]


def _is_device(path: Path | None) -> bool:
    return path is not None and path.exists() and not (path.is_file() or path.is_dir())


def _describe(kind: Kind) -> RubricInfo:
    rubric = kind.rubric
    # Thresholds and severity change no question, so runs that differ in them stay comparable.
    asked = (rubric.kind, rubric.criterion, rubric.outcomes, rubric.question, rubric.params)
    return RubricInfo(
        id=rubric.id,
        version=rubric.version,
        kind=rubric.kind,
        severity=rubric.severity,
        required=rubric.required,
        fingerprint=sha256(msgspec.json.encode(asked)).hexdigest()[:16],
    )
