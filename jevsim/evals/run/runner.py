"""Carrying out a `RunPlan`: open what it names, stream the cases through, and write the run."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from jevsim.core.errors import InputError
from jevsim.core.files import replacing
from jevsim.core.secrets import Scrubber
from jevsim.core.text import plural
from jevsim.core.wire.queries import Query
from jevsim.evals.judges.budget import OverBudgetError
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.report.console import console
from jevsim.evals.rubrics.catalogue import load_kinds
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.run.config import CONCURRENCY
from jevsim.evals.run.evaluator import Evaluator
from jevsim.evals.run.fixtures import Fixtures
from jevsim.evals.run.format import CaseResult
from jevsim.evals.run.header import HeaderBuilder
from jevsim.evals.run.jobs import JobPlanner
from jevsim.evals.run.judges import RunJudges
from jevsim.evals.run.labels import truth_of
from jevsim.evals.run.outcome import Outcome
from jevsim.evals.run.plans import RunPlan
from jevsim.evals.run.simulation import describe_simulation, make_simulator
from jevsim.evals.run.truth import Truth, true_labels
from jevsim.evals.run.writer import RunWriter
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options, secrets_in


def forecast_run(plan: RunPlan) -> Forecast:
    """Count the run's requests and estimate their cost. Nothing is sent."""
    with closing(_Runner(plan, dry_run=True)) as runner:
        return runner.forecast()


def execute_run(plan: RunPlan, output: Path | None, truth_out: Path | None = None) -> Outcome:
    """Judge the cases and write the run. A miss or an error is only noted in the outcome.

    Without `output`, or if it is a folder, the file is named after the run's id.
    """
    if truth_out and plan.mode != "simulated":
        raise InputError("--truth-out goes with --mode simulated, where the truth is known.")
    with closing(_Runner(plan)) as runner:
        if runner.backend.offline:
            return runner.run(output, truth_out)
        # This reads the whole dataset, so a bad line stops the run before money is spent.
        forecast = runner.forecast()
        if runner.budget:
            runner.budget.check(forecast, runner.reason_llms)
        try:
            with _progress_bar(forecast.requests) as progress:
                return runner.run(output, progress=progress)
        except OverBudgetError:
            assert runner.budget
            message = f"{runner.budget.describe_stop()} {_how_to_resume(runner.backend)}"
            raise OverBudgetError(message) from None
        except KeyboardInterrupt as interruption:
            interruption.add_note(_how_to_resume(runner.backend))
            raise


class _Runner:
    """The rubrics, judges and backend of one run. An open block's backend is left open."""

    def __init__(self, plan: RunPlan, *, dry_run: bool = False) -> None:
        if plan.dataset is None:
            raise InputError("name the dataset with --dataset, or in a config file.")
        if plan.rubrics is None:
            raise InputError("name the rubrics with --rubrics, or in a config file.")
        self._plan = plan
        config = plan.config
        thresholds = config.thresholds.over(Thresholds())
        kinds = plan.options.kinds or load_kinds(
            plan.rubrics, thresholds, config.provider.reason_model
        )
        self._judges = RunJudges(config, plan.options, simulated=plan.mode == "simulated")
        self.budget = self._judges.budget
        self.reason_llms = [kind.reason_llm for kind in kinds if kind.reason_llm]
        self._planner = JobPlanner(
            dataset=plan.dataset,
            kinds=kinds,
            model=self._judges.first.judge.model,
            max_chars=config.max_chars,
            head_share=config.head_share,
            has_token_limit=self._judges.has_token_limit(),
            limit=plan.options.limit,
            repeats=plan.options.repeats,
        )
        self._truth = None
        if plan.profile and plan.truth:
            labels = truth_of(plan.truth, self._planner, remember=not dry_run)
            self._truth = Truth(plan.truth, labels, kinds)
        self.backend = plan.block or self._open_backend()

    def close(self) -> None:
        self._judges.close()
        if not self._plan.block:
            self.backend.__exit__()

    def forecast(self) -> Forecast:
        """Plan the whole dataset and send nothing."""
        kinds = self._planner.kinds
        cases = reasons = 0

        def queries() -> Iterator[Query]:
            # A cascade goes through the dataset twice.
            nonlocal cases, reasons
            cases = reasons = 0
            for jobs in self._planner.batches():
                for job in jobs:
                    if not job.repeat:
                        cases += 1
                    reasons += sum(kinds[position].explains for position in job.query_of)
                    yield from job.queries

        forecast = self._judges.forecast(self.backend, queries)
        forecast.cases = cases
        forecast.reasons = reasons
        return forecast

    def run(
        self,
        output: Path | None,
        truth_out: Path | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Outcome:
        """Judge the dataset batch by batch, so that memory stays flat."""
        backend = self.backend
        folder, path = _destination(output, self._plan.config.output)
        evaluator = self._evaluator()
        unrecorded_before = backend.unrecorded
        builder = HeaderBuilder(backend.mode, self._plan.config, self._planner, self._judges)
        with ExitStack() as stack:
            # Both are opened first, so that a folder that can't be written costs no request.
            writer = stack.enter_context(RunWriter(folder, evaluator.scrubber))
            truth_file = stack.enter_context(replacing(truth_out)) if truth_out else None
            for jobs in self._planner.batches(online=not backend.offline):
                results = evaluator.evaluate(jobs, progress)
                for job, result in zip(jobs, results, strict=True):
                    builder.add(result, job.requests)
                writer.add(results)
                if truth_file:
                    self._write_truth(truth_file, evaluator.scrubber, results)
            simulation = None
            if backend.simulation:
                simulator = backend.simulation.judge
                simulation = describe_simulation(simulator, self._truth, self._planner.kinds)
            header = builder.finish(evaluator.newest_recording, simulation, evaluator.warnings())
            header.run_id = writer.run_id(header)
            path = path or folder / f"{header.run_id}.json"
            writer.write(path, header)
        assert header.summary
        return Outcome(
            path=path,
            header=header,
            summary=header.summary,
            missed=list(evaluator.missed),
            miss_error=backend.misses.error_for_all() if evaluator.missed else None,
            errors=evaluator.first_errors,
            unrecorded=backend.unrecorded - unrecorded_before,
            reason_error=evaluator.first_reason_error,
            used_keys=backend.served,
        )

    def _open_backend(self) -> Backend:
        plan = self._plan
        config = plan.config
        mode = plan.mode
        options = Options(
            mode=mode,
            cassette=config.cassette,
            simulate_misses=plan.profile is not None,
            secrets=secrets_in(config.redact.secret_variables, "`redact.secretVariables`", mode),
            redact=config.redact.fields,
            volatile=config.volatile,
        )
        simulator = None
        if plan.profile:
            simulator = make_simulator(config.seed, plan.profile, self._truth, plan.first_judge)
        backend = open_backend(options, simulator=simulator)
        backend.misses.remedy = "Record what is missing by running this again with --mode record."
        return backend

    def _evaluator(self) -> Evaluator:
        config = self._plan.config
        provider = config.provider
        fixtures = None
        if self.backend.simulation and (provider.fixtures or provider.strict_fixtures):
            path = Path(provider.fixtures) if provider.fixtures else None
            fixtures = Fixtures(path, strict=provider.strict_fixtures)
        concurrency = config.concurrency or CONCURRENCY
        kinds = self._planner.kinds
        return Evaluator(self.backend, self._judges, concurrency, kinds, self._truth, fixtures)

    def _write_truth(self, stream: BinaryIO, scrubber: Scrubber, results: list[CaseResult]) -> None:
        labels = [
            label
            for result in results
            if not result.repeat
            for kind, check in zip(self._planner.kinds, result.checks, strict=True)
            for label in true_labels(result, check, kind)
        ]
        stream.writelines(scrubber.encode(label) + b"\n" for label in labels)


def _destination(output: Path | None, default: str | None) -> tuple[Path, Path | None]:
    """The folder of the run, and its file if that isn't to be named after the run's id."""
    if output is None or output.is_dir():
        return output or Path(default or "runs"), None
    if output.exists() and not output.is_file():
        # A device such as /dev/stdout has no folder to spool in.
        return Path(tempfile.gettempdir()), output
    return output.parent, output


def _how_to_resume(backend: Backend) -> str:
    if backend.cassette is None:
        return "The live mode keeps nothing; with --mode record a run can be resumed."
    kept = plural(backend.recorded, "new exchange")
    return f"{kept} kept in {backend.cassette.path}. Run the same command to resume."


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    """Draw a bar on a terminal, and nothing in a log."""
    terminal = console(stderr=True)
    if not terminal.is_terminal:
        # In rich 13 even a disabled bar prints an empty line.
        yield lambda _: None
        return
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=terminal, transient=True) as bar:
        task = bar.add_task("Judging", total=total)
        yield lambda done: bar.advance(task, done)
