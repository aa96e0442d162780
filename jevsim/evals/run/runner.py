"""Carrying out a `RunPlan`: open what it names, stream the cases through, and write the run."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.files import replacing
from jevsim.core.modes import OFFLINE
from jevsim.core.secrets import Scrubber
from jevsim.core.text import plural
from jevsim.core.wire.queries import Query
from jevsim.evals.cases.cases import read_cases
from jevsim.evals.judges.budget import Budget, OverBudgetError
from jevsim.evals.judges.costs import Forecast, added_costs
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
from jevsim.evals.run.outputs import Outputs
from jevsim.evals.run.plans import RECORD_REMEDY, RunPlan
from jevsim.evals.run.simulation import describe_simulation, make_simulator
from jevsim.evals.run.truth import Truth, true_labels
from jevsim.evals.run.writer import RunWriter
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options, secrets_in
from jevsim.record.backends.spooling import SpoolingBackend

_NOTHING_KEPT = "The live mode keeps nothing; with --mode record a run can be resumed."


def forecast_run(plan: RunPlan) -> Forecast:
    """Count the judge's requests and estimate their cost. No service or application is called."""
    with closing(_Runner(plan, dry_run=True)) as runner:
        return runner.forecast()


def execute_run(plan: RunPlan, output: Path | None, truth_out: Path | None = None) -> Outcome:
    """Judge the cases and write the run. A miss or an error is only noted in the outcome.

    Without `output`, or if it is a folder, the file is named after the run's id.
    """
    if truth_out and plan.mode != "simulated":
        raise InputError("--truth-out goes with --mode simulated, where the truth is known.")
    with closing(_Runner(plan, output)) as runner, runner.reusing_answers():
        if runner.backend.offline:
            return runner.run(output, truth_out)
        # This reads the whole dataset, so a bad line stops the run before money is spent.
        forecast = runner.forecast()
        if runner.budget:
            runner.check_budget(runner.budget, forecast)
        try:
            with _progress_bar("Judging", forecast.requests) as progress:
                return runner.run(output, progress=progress)
        except OverBudgetError:
            assert runner.budget
            message = f"{runner.budget.describe_stop()} {runner.keep_for_resuming(output)}"
            raise OverBudgetError(message) from None
        except KeyboardInterrupt as interruption:
            interruption.add_note(runner.keep_for_resuming(output))
            raise


class _Runner:
    """The rubrics, judges and backend of one run. An open block's backend is left open."""

    def __init__(self, plan: RunPlan, output: Path | None = None, *, dry_run: bool = False) -> None:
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
        self._reason_llms = [kind.reason_llm for kind in kinds if kind.reason_llm]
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
        if plan.options.app:
            outputs = self._get_outputs(plan.options.app, output, dry_run=dry_run)
            self._planner = replace(self._planner, outputs=outputs)
        self._truth = None
        if plan.profile and plan.truth and not (dry_run and plan.options.app):
            labels = truth_of(plan.truth, self._planner, remember=not dry_run)
            self._truth = Truth(plan.truth, labels, kinds)
        self.backend = plan.block or self._open_backend(dry_run=dry_run)

    def close(self) -> None:
        self._judges.close()
        if not self._plan.block:
            self.backend.__exit__()

    def reusing_answers(self) -> AbstractContextManager[None]:
        """Let a second version that runs in the same block have the first's verdicts for free."""
        if self._plan.block and self._planner.outputs:
            return self.backend.serving_again()
        return nullcontext()

    def check_budget(self, budget: Budget, forecast: Forecast) -> None:
        try:
            budget.check(forecast, self._reason_llms)
        except InputError as error:
            if not self._planner.outputs:
                raise
            refusal = str(error).replace("Nothing was sent", "Nothing was sent to the judge")
            resuming = _how_to_resume_app(self._plan)
            raise InputError(f"{refusal} The application has already run. {resuming}") from None

    def keep_for_resuming(self, output: Path | None) -> str:
        """Keep the replies of a run that has stopped early, and say how to go on."""
        backend = self.backend
        if isinstance(backend, SpoolingBackend) and backend.spooled:
            path = backend.save(_destination(output, self._plan.config.output)[0])
            return (
                f"{plural(backend.spooled, 'exchange')} kept in {path}. To resume, run the same "
                f"command with --mode record --cassette {path}"
            )
        if backend.cassette is None:
            return _NOTHING_KEPT
        kept = plural(backend.recorded, "new exchange")
        return f"{kept} kept in {backend.cassette.path}. Run the same command to resume."

    def forecast(self) -> Forecast:
        """Plan the whole dataset and send nothing."""
        kinds = self._planner.kinds
        cases = reasons = 0
        reasons_usd: float | None = 0.0

        def queries() -> Iterator[Query]:
            # A cascade goes through the dataset twice.
            nonlocal cases, reasons, reasons_usd
            cases = reasons = 0
            reasons_usd = 0.0
            for jobs in self._planner.batches():
                for job in jobs:
                    if not job.repeat:
                        cases += 1
                    for position, index in job.query_of.items():
                        if llm := kinds[position].reason_llm:
                            reasons += 1
                            usd = self._judges.reasons.estimate(llm, job.queries[index])
                            reasons_usd = added_costs(reasons_usd, usd)
                    yield from job.queries

        forecast = self._judges.forecast(self.backend, queries)
        forecast.cases = cases
        forecast.reasons = reasons
        forecast.reasons_usd = reasons_usd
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
        outputs = self._planner.outputs or Outputs()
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
                if outputs.kept:
                    _keep_cases(results, outputs)
                writer.add(results)
                if truth_file:
                    self._write_truth(truth_file, evaluator.scrubber, results)
            simulation = None
            if backend.simulation:
                simulator = backend.simulation.judge
                simulation = describe_simulation(simulator, self._truth, self._planner.kinds)
            warnings = [*dict.fromkeys(self._planner.left_out), *evaluator.warnings()]
            header = builder.finish(evaluator.newest_recording, simulation, warnings)
            header.run_id = writer.run_id(header)
            path = path or folder / f"{header.run_id}.json"
            writer.write(path, header)
        assert header.summary
        miss_error = backend.misses.error_for_all() if evaluator.missed else None
        return Outcome(
            path=path,
            header=header,
            summary=header.summary,
            missed=list(evaluator.missed),
            miss_error=outputs.miss_error or miss_error,
            errors=evaluator.first_errors,
            unrecorded=backend.unrecorded - unrecorded_before + outputs.unrecorded,
            reason_error=evaluator.first_reason_error,
            used_keys={*backend.served, *outputs.used_keys} if outputs.cases else backend.served,
            app_fault=outputs.fault,
        )

    def _get_outputs(
        self, given: str | Callable[..., Any], output: Path | None, *, dry_run: bool
    ) -> Outputs:
        """Call the application, once all has been checked that could stop the run afterwards."""
        # They import the hooks, which a run of a dataset does without.
        from jevsim.evals.run.application.calls import get_outputs
        from jevsim.evals.run.application.cases import with_stand_in
        from jevsim.evals.run.application.function import Application

        plan = self._plan
        config_file = plan.options.config
        application = Application(given, [config_file.parent, Path()] if config_file else [Path()])
        read = read_cases(self._planner.dataset, needs_output=False, notes=self._planner.left_out)
        cases = list(islice(read, plan.options.limit))
        if dry_run:
            return Outputs(application.name, list(map(with_stand_in, cases)))
        if self.budget and plan.mode not in OFFLINE:
            price = self._judges.first.judge.planning_price()
            self.budget.check(Forecast(requests=1, pricing=price), ())
        with RunWriter(_destination(output, plan.config.output)[0]):
            pass
        try:
            with _progress_bar("Running the application", len(cases)) as progress:
                return get_outputs(application, cases, plan, progress, self._judges.check_keys)
        except KeyboardInterrupt as interruption:
            if plan.mode not in OFFLINE:
                interruption.add_note(_how_to_resume_app(plan))
            raise

    def _open_backend(self, *, dry_run: bool) -> Backend:
        plan = self._plan
        config = plan.config
        mode = plan.mode
        outputs = self._planner.outputs or Outputs()
        if dry_run and mode == "record" and outputs.cases:
            # What the cassette holds for a stand-in says nothing of the real output.
            mode = "live"
        secrets = secrets_in(config.redact.secret_variables, "`redact.secretVariables`", plan.mode)
        options = Options(
            mode=mode,
            cassette=config.cassette,
            simulate_misses=plan.profile is not None,
            secrets=[*secrets, *outputs.secrets],
            redact=config.redact.fields,
            volatile=outputs.volatile or config.volatile,
        )
        simulator = None
        if plan.profile:
            simulator = make_simulator(config.seed, plan.profile, self._truth, plan.first_judge)
        backend = open_backend(options, simulator=simulator)
        if mode == "live" and self.budget and not dry_run:
            backend = SpoolingBackend(backend.redactor)
        backend.misses.remedy = RECORD_REMEDY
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
        evaluator = Evaluator(self.backend, self._judges, concurrency, kinds, self._truth, fixtures)
        if outputs := self._planner.outputs:
            evaluator.missed |= dict.fromkeys(outputs.missed)
        return evaluator

    def _write_truth(self, stream: BinaryIO, scrubber: Scrubber, results: list[CaseResult]) -> None:
        labels = [
            label
            for result in results
            if not result.repeat
            for kind, check in zip(self._planner.kinds, result.checks, strict=True)
            for label in true_labels(result, check, kind)
        ]
        stream.writelines(scrubber.encode(label) + b"\n" for label in labels)


def _keep_cases(results: list[CaseResult], outputs: Outputs) -> None:
    for result in results:
        if not result.repeat:
            result.case = outputs.kept[result.case_id]


def _destination(output: Path | None, default: str | None) -> tuple[Path, Path | None]:
    """The folder of the run, and its file if that isn't to be named after the run's id."""
    if output is None or output.is_dir():
        return output or Path(default or "runs"), None
    if output.exists() and not output.is_file():
        # A device such as /dev/stdout has no folder to spool in.
        return Path(tempfile.gettempdir()), output
    return output.parent, output


def _how_to_resume_app(plan: RunPlan) -> str:
    if plan.mode == "live":
        return _NOTHING_KEPT
    return "The application's calls are in the cassette, and won't be paid for again."


@contextmanager
def _progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Draw a bar on a terminal, and nothing in a log."""
    terminal = console(stderr=True)
    if not terminal.is_terminal:
        # In rich 13 even a disabled bar prints an empty line.
        yield lambda _: None
        return
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=terminal, transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
