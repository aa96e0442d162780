"""A whole run: open what the config names, stream the cases through, write the file."""

import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Self

import msgspec

from jevsim.cassette.redaction import Redactor
from jevsim.errors import InputError, MissError
from jevsim.formats.config import Config, Redaction
from jevsim.formats.files import replacing
from jevsim.formats.given_rows import Source
from jevsim.formats.profiles import Profile
from jevsim.formats.run_writer import RunWriter
from jevsim.formats.runs import CaseResult, StoredRun, Thresholds
from jevsim.harness.live import JevService
from jevsim.harness.modes import OFFLINE, Mode
from jevsim.harness.seam import Harness
from jevsim.protocol.questions import DEFAULT_MODEL
from jevsim.rubrics.catalogue import load_kinds
from jevsim.runner.costs import Forecast, forecast
from jevsim.runner.fixtures import Fixtures
from jevsim.runner.header import Header, describe_simulation
from jevsim.runner.planning import Planner
from jevsim.runner.results import Judging
from jevsim.runner.truth import Truth, true_labels

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator


class Outcome(NamedTuple):
    """`header` is the run without its cases, which are only in the file."""

    path: Path
    header: StoredRun
    missed: list[str]
    miss_error: MissError | None
    errors: list[tuple[str, str]]


class Runner:
    """The simulated mode needs a `profile`. Given one, the replay mode simulates its misses.

    `given` stands in for the config's dataset, rubrics or truth. An open block's `harness` is used
    as it is, and stays open.
    """

    def __init__(
        self,
        mode: Mode,
        config: Config,
        *,
        profile: Profile | None = None,
        limit: int | None = None,
        repeats: int = 1,
        given: Mapping[str, Source] | None = None,
        harness: Harness | None = None,
    ) -> None:
        named = {"dataset": config.dataset, "rubrics": config.rubrics, "truth": config.truth}
        inputs = {name: Path(path) for name, path in named.items() if path} | dict(given or {})
        if missing := next((name for name in ("dataset", "rubrics") if name not in inputs), None):
            raise InputError(f"name the {missing} with --{missing}, or in a config file.")
        self.config = config
        thresholds = config.thresholds.over(Thresholds())
        kinds = load_kinds(inputs["rubrics"], thresholds, config.provider.reason_model)
        model = config.provider.model or os.environ.get("TYPESAFE_DEFAULT_MODEL", "").strip()
        self._planner = Planner(
            dataset=inputs["dataset"],
            kinds=kinds,
            model=model or DEFAULT_MODEL,
            max_chars=config.max_chars,
            head_share=config.head_share,
            limit=limit,
            repeats=repeats,
        )
        self._truth = Truth(inputs["truth"], kinds) if profile and "truth" in inputs else None
        self._service = JevService(
            timeout_s=config.timeout_ms / 1000, max_attempts=config.max_attempts
        )
        self._borrowed = harness is not None
        self.harness = harness or Harness(
            mode,
            cassette=Path(config.cassette) if config.cassette else None,
            simulator=self._simulator(profile) if profile else None,
            redactor=_redactor(config.redact, mode),
            concurrency=config.concurrency,
            remedy="Record what is missing by running this again with --mode record.",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._service.close()
        if not self._borrowed:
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
        harness, planner = self.harness, self._planner
        folder, path = _destination(output, self.config.output)
        judging = self._judging()
        header = Header(harness.mode, self.config, planner)
        with ExitStack() as stack:
            # Both are opened first, so that a folder that can't be written costs no request.
            writer = stack.enter_context(RunWriter(folder))
            labels = stack.enter_context(replacing(truth_out)) if truth_out else None
            for jobs in planner.batches(online=harness.mode not in OFFLINE):
                results = judging.results(jobs, progress)
                for job, result in zip(jobs, results, strict=True):
                    header.add(result, len(job.asks))
                writer.add(results)
                if labels:
                    self._write_truth(labels, results)
            simulation = None
            if harness.simulator:
                simulation = describe_simulation(harness.simulator, self._truth, planner.kinds)
            run = header.finish(judging.newest_recording, simulation, judging.warnings())
            run.run_id = writer.run_id(run)
            path = path or folder / f"{run.run_id}.json"
            writer.write(path, run)
        miss = harness.error_for_all_misses() if judging.missed else None
        return Outcome(path, run, list(judging.missed), miss, judging.first_errors)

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


def _redactor(settings: Redaction, mode: Mode) -> Redactor:
    secrets = [os.environ.get(name, "").strip() for name in settings.secret_variables]
    if mode == "record" and not all(secrets):
        # By its position, since what was written may be the secret itself.
        raise InputError(
            f"entry {secrets.index('') + 1} of `redact.secretVariables` names a variable that is "
            "not set, so its secret could be recorded. Export it, or take it out of the config."
        )
    return Redactor(secrets, settings.fields)


def _destination(output: Path | None, default: str | None) -> tuple[Path, Path | None]:
    """The folder of the run, and its file if that isn't to be named after the run's id."""
    if output is None or output.is_dir():
        return output or Path(default or "runs"), None
    # A device such as /dev/stdout has no folder to spool in.
    is_device = output.exists() and not output.is_file()
    return Path(tempfile.gettempdir()) if is_device else output.parent, output
