"""A whole run: open what the config names, stream the cases through, write the file."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self

from jevsim.core.errors import InputError, MissError
from jevsim.core.files import replacing
from jevsim.core.modes import Mode
from jevsim.core.secrets import Scrubber
from jevsim.core.wire.queries import Query
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.judges.judge import JudgeSettings
from jevsim.evals.rubrics.catalogue import load_kinds
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.run.beside import FirstJudge
from jevsim.evals.run.config import CONCURRENCY, Config
from jevsim.evals.run.fixtures import Fixtures
from jevsim.evals.run.format import CaseResult, StoredRun
from jevsim.evals.run.header import Header, describe_simulation
from jevsim.evals.run.panel import Panel
from jevsim.evals.run.planning import Planner
from jevsim.evals.run.results import Judging
from jevsim.evals.run.truth import Truth, true_labels
from jevsim.evals.run.writer import RunWriter
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options, secrets_in
from jevsim.simulator.profiles import Profile

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator


class Outcome(NamedTuple):
    """`header` is the run without its cases, which are only in the file."""

    path: Path
    header: StoredRun
    missed: list[str]
    miss_error: MissError | None
    errors: list[tuple[str, str]]
    # The requests that a recording could not store, and why the first reason was not written.
    unrecorded: int = 0
    reason_error: str | None = None
    # The keys that were replayed or recorded.
    used: Collection[str] = ()


class Runner:
    """The simulated mode needs a `profile`. Given one, the replay mode simulates its misses.

    `given` stands in for the config's dataset, rubrics or truth. An open block's `backend` is used
    as it is, and stays open. A `function` stands in for the config's judge, and one that the config
    names is looked for in `folder`.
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
        backend: Backend | None = None,
        function: Callable[..., Any] | None = None,
        folder: Path | None = None,
        max_usd: float | None = None,
        beside: FirstJudge | None = None,
    ) -> None:
        named = {"dataset": config.dataset, "rubrics": config.rubrics, "truth": config.truth}
        inputs = {name: Path(path) for name, path in named.items() if path} | dict(given or {})
        if missing := next((name for name in ("dataset", "rubrics") if name not in inputs), None):
            raise InputError(f"name the {missing} with --{missing}, or in a config file.")
        self.config = config
        self._beside = beside
        thresholds = config.thresholds.over(Thresholds())
        kinds = load_kinds(inputs["rubrics"], thresholds, config.provider.reason_model)
        settings = JudgeSettings(
            pricing=config.pricing,
            max_usd=max_usd,
            concurrency=config.concurrency,
            timeout_s=config.timeout_ms / 1000,
            max_attempts=config.max_attempts,
            folder=folder,
        )
        self._panel = Panel(config, settings, function, simulated=mode == "simulated")
        self._planner = Planner(
            dataset=inputs["dataset"],
            kinds=kinds,
            model=self._panel.first.judge.model,
            max_chars=config.max_chars,
            head_share=config.head_share,
            limit=limit,
            repeats=repeats,
        )
        self._truth = Truth(inputs["truth"], kinds) if profile and "truth" in inputs else None
        self._borrowed = backend is not None
        options = Options(
            mode=mode,
            cassette=config.cassette,
            simulate_misses=profile is not None,
            secrets=secrets_in(config.redact.secret_variables, "`redact.secretVariables`", mode),
            redact=config.redact.fields,
            volatile=config.volatile,
        )
        simulator = self._simulator(profile) if profile else None
        self.backend = backend or open_backend(options, simulator=simulator)
        if not self._borrowed:
            self.backend.misses.remedy = (
                "Record what is missing by running this again with --mode record."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._panel.close()
        if not self._borrowed:
            self.backend.__exit__()

    def forecast(self) -> Forecast:
        """Plan the whole dataset and send nothing. A bad line stops it before money is spent."""
        planner, cases, reasons = self._planner, 0, 0

        def asks() -> Iterator[Query]:
            nonlocal cases, reasons
            cases = reasons = 0
            for job in (job for batch in planner.batches() for job in batch):
                cases += job.repeat == 0
                reasons += sum(planner.kinds[position].explains for position in job.ask_of)
                yield from job.asks

        forecast = self._panel.forecast(self.backend, asks)
        forecast.cases, forecast.reasons = cases, reasons
        return forecast

    def run(
        self,
        output: Path | None,
        truth_out: Path | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Outcome:
        """Without `output`, or if it is a folder, the file is named after the run's id."""
        backend, planner = self.backend, self._planner
        folder, path = _destination(output, self.config.output)
        judging, unrecorded_before = self._judging(), backend.unrecorded
        header = Header(backend.mode, self.config, planner, self._panel)
        with ExitStack() as stack:
            # Both are opened first, so that a folder that can't be written costs no request.
            writer = stack.enter_context(RunWriter(folder, judging.scrubber))
            labels = stack.enter_context(replacing(truth_out)) if truth_out else None
            for jobs in planner.batches(online=not backend.offline):
                results = judging.results(jobs, progress)
                for job, result in zip(jobs, results, strict=True):
                    header.add(result, job.requests)
                writer.add(results)
                if labels:
                    self._write_truth(labels, judging.scrubber, results)
            simulation = None
            if backend.simulation:
                simulation = describe_simulation(
                    backend.simulation.judge, self._truth, planner.kinds
                )
            run = header.finish(judging.newest_recording, simulation, judging.warnings())
            run.run_id = writer.run_id(run)
            path = path or folder / f"{run.run_id}.json"
            writer.write(path, run)
        miss = backend.misses.error_for_all() if judging.missed else None
        return Outcome(
            path,
            run,
            list(judging.missed),
            miss,
            judging.first_errors,
            backend.unrecorded - unrecorded_before,
            judging.first_reason_error,
            backend.served,
        )

    def _simulator(self, profile: Profile) -> "Simulator":
        from jevsim.simulator.judge import Simulator
        from jevsim.simulator.second_judge import SecondJudge

        rates = self._truth.rates() if self._truth else {}
        if not (first := self._beside):
            return Simulator(self.config.seed, profile, rates)
        first.check_rates(rates)
        return Simulator(first.seed, first.profile, rates, SecondJudge(self.config.seed, profile))

    def _judging(self) -> Judging:
        provider = self.config.provider
        fixtures = None
        if self.backend.simulation and (provider.fixtures or provider.strict_fixtures):
            path = Path(provider.fixtures) if provider.fixtures else None
            fixtures = Fixtures(path, strict=provider.strict_fixtures)
        return Judging(
            self.backend,
            self._panel,
            self.config.concurrency or CONCURRENCY,
            self._planner.kinds,
            self._truth,
            fixtures,
        )

    def _write_truth(self, stream: BinaryIO, scrubber: Scrubber, results: list[CaseResult]) -> None:
        labels = [
            label
            for result in results
            if not result.repeat
            for kind, check in zip(self._planner.kinds, result.checks, strict=True)
            for label in true_labels(result.case_id, check, kind)
        ]
        stream.writelines(scrubber.encode(label) + b"\n" for label in labels)


def _destination(output: Path | None, default: str | None) -> tuple[Path, Path | None]:
    """The folder of the run, and its file if that isn't to be named after the run's id."""
    if output is None or output.is_dir():
        return output or Path(default or "runs"), None
    # A device such as /dev/stdout has no folder to spool in.
    is_device = output.exists() and not output.is_file()
    return Path(tempfile.gettempdir()) if is_device else output.parent, output
