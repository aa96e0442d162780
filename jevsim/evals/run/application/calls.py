"""Calling the application on every case, inside a block of the run's mode.

That block is closed before the judge starts. Both use the same cassette.
"""

import os
import sysconfig
import traceback
from asyncio import CancelledError
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.project import read_project_file
from jevsim.core.text import clip
from jevsim.core.wire.messages import Request
from jevsim.evals.cases.cases import Case
from jevsim.evals.run.application.cases import (
    answered,
    argument_for,
    as_record,
    kept,
    unanswered,
    without_fields,
)
from jevsim.evals.run.application.function import Application, Finisher
from jevsim.evals.run.config import CONCURRENCY
from jevsim.evals.run.outputs import Outputs
from jevsim.evals.run.plans import RECORD_REMEDY, RunPlan
from jevsim.record.backends.options import Layer, Options, project_layers, resolve_options
from jevsim.record.backends.order import callers
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.use import opened
from jevsim.simulator.simulation import Simulation

_NO_REQUEST = Request("", "", b"")
_LIBRARIES = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    f"{Path(__file__).parents[3]}{os.sep}",
)


@dataclass
class _Attempt:
    """One call of the application."""

    case: Case
    result: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    missed: bool = False


def get_outputs(
    application: Application,
    cases: Sequence[Case],
    plan: RunPlan,
    progress: Callable[[int], None],
    check_keys: Callable[[], None],
) -> Outputs:
    """Call the application on each case, in the open block that the run follows or in its own.

    `check_keys` raises if a judge has no key. It comes first where the judge is sure to be asked.
    """
    if plan.block:
        block = OPEN_BLOCKS.by_backend.get(plan.block)
        if block is None:
            raise InputError("a run of an application can't follow another process's block.")
        return _Calls(block, plan, progress).make(application, cases, check_keys)
    block = Block(_block_options(plan))
    block.backend.misses.remedy = RECORD_REMEDY
    try:
        with opened(block):
            outputs = _Calls(block, plan, progress).make(application, cases, check_keys)
    except InputError as error:
        # A module that calls a model as it is imported fails for that reason.
        block.raise_for_faults(error)
        raise
    outputs.warnings = block.warnings()
    if block.backend.simulation:
        outputs.warnings += _simulation_warnings(block.backend.simulation, outputs)
    outputs.unrecorded = block.backend.unrecorded
    outputs.used_keys = set(block.backend.served)
    outputs.volatile = list(block.backend.redactor.volatile.entries)
    return outputs


def _simulation_warnings(simulation: Simulation, outputs: Outputs) -> list[str]:
    """Warn that two simulated versions will look alike, unless their replies are scripted."""
    if outputs.simulated and not simulation.scripts:
        return [
            "the simulator does not read prompts, so a changed prompt gives the same outputs. To "
            "rehearse a change, script its replies in a file that `record.steering` names."
        ]
    return []


def _block_options(plan: RunPlan) -> Options:
    """Lay the run's settings over the project's `[record]`."""
    config = plan.config
    own: dict[str, Any] = {
        "mode": plan.mode,
        "cassette": None if plan.mode == "live" else config.cassette,
        "simulate_misses": plan.options.simulate_misses,
        "volatile": config.volatile,
        "redact": config.redact.fields,
        "secret_variables": config.redact.secret_variables,
    }
    if config.seed or plan.options.seed is not None:
        own["seed"] = config.seed
    # A config may have any name, and so not be found as a project's file.
    named = plan.options.config and read_project_file(plan.options.config)
    layers = [*project_layers([named] if named else []), Layer("python", own)]
    files = [Path(file) for file in (plan.options.config, config.dataset) if file]
    return resolve_options(layers, [*(file.parent for file in files), Path()])


class _Calls:
    """The application's calls in one block, and what went wrong in them even if it was caught."""

    def __init__(self, block: Block, plan: RunPlan, progress: Callable[[int], None]) -> None:
        self._block = block
        self._backend = block.backend
        self._concurrency = plan.config.concurrency or CONCURRENCY
        self._progress = progress
        self._fault: JevsimError | None = None

    def make(
        self, application: Application, cases: Sequence[Case], check_keys: Callable[[], None]
    ) -> Outputs:
        block = self._block
        # A cassette that has recordings may hold every verdict, and keeps the calls if it doesn't.
        cassette = self._backend.cassette
        needs_judge = not (self._backend.offline or (cassette and cassette.keys()))
        misses = self._backend.misses
        misses_before = misses.count
        simulated_before = block.log.counts()["simulated"]
        earlier_fault, block.fault = block.fault, None
        attempts = [_Attempt(unanswered(case)) for case in cases]
        try:
            # It is imported here, since its module may build a client, which needs a key.
            function = application.load()
            self._take_fault()
            if needs_judge:
                # The import may have set the key, as `load_dotenv` does.
                check_keys()
            with Finisher() as finisher:
                self._call_all(lambda case: finisher.finish(function(case)), attempts)
        finally:
            self._take_fault()
            block.fault = earlier_fault or self._fault
        outputs = Outputs(application.name, secrets=self._backend.redactor.secrets)
        for attempt in attempts:
            self._add(attempt, outputs)
        outputs.simulated = block.log.counts()["simulated"] > simulated_before
        if self._fault:
            outputs.fault = self._hide(str(self._fault))
        if misses.count > misses_before:
            outputs.miss_error = misses.error_for_all()
            # A miss that fell in no case's call, as during the import, bears on them all.
            outputs.missed = outputs.missed or [case.id for case in cases]
        return outputs

    def _call_all(self, function: Callable[[Any], Any], attempts: list[_Attempt]) -> None:
        if self._backend.offline:
            for attempt in attempts:
                self._call_offline(function, attempt)
        elif self._concurrency == 1:
            for attempt in attempts:
                self._call_online(function, attempt)
        else:
            pool = ThreadPoolExecutor(self._concurrency)
            try:
                futures = [
                    pool.submit(copy_context().run, self._call_online, function, attempt)
                    for attempt in attempts
                ]
                for future in futures:
                    future.result()
            finally:
                # The calls in flight are paid for, so they are awaited and kept.
                pool.shutdown(cancel_futures=True)

    def _call_online(self, function: Callable[[Any], Any], attempt: _Attempt) -> None:
        """Call the function. A recording that can't be stored stops the run."""
        self._call(function, attempt)
        if self._block.fault:
            raise self._block.fault

    def _call_offline(self, function: Callable[[Any], Any], attempt: _Attempt) -> None:
        """Call the function while no other case runs, so any miss or blocked host is its own."""
        misses = self._backend.misses
        before = misses.count + misses.retries
        self._call(function, attempt)
        if fault := self._take_fault():
            attempt.error = f"the application was stopped: {fault}"
        if misses.count + misses.retries > before:
            attempt.missed = True
            attempt.error = "a call of the application is not in the cassette"

    def _call(self, function: Callable[[Any], Any], attempt: _Attempt) -> None:
        try:
            with callers.running_as(callers.for_case(attempt.case.id)):
                result = function(argument_for(attempt.case))
        except (Exception, SystemExit, CancelledError) as error:
            attempt.error = _describe(error)
        else:
            try:
                # It is copied at once, as the application may use its list or dict again.
                attempt.result = as_record(result)
            except InputError as error:
                attempt.error = _unusable(error)
        self._progress(1)

    def _take_fault(self) -> JevsimError | None:
        """Return and clear the block's error, so that it can hold the next case's."""
        fault, self._block.fault = self._block.fault, None
        self._fault = self._fault or fault
        return fault

    def _add(self, attempt: _Attempt, outputs: Outputs) -> None:
        given = judged = attempt.case
        fields = self._backend.redactor.fields
        if attempt.error is None:
            try:
                judged = answered(given, attempt.result, self._hide)
            except InputError as error:
                attempt.error = _unusable(error)
        if attempt.error:
            outputs.errors[given.id] = clip(self._hide(attempt.error), 600)
        if attempt.missed:
            outputs.missed.append(given.id)
        if fields and judged.metadata:
            judged.metadata = without_fields(judged.metadata, fields) | (given.metadata or {})
        outputs.cases.append(judged)
        outputs.kept[given.id] = kept(given, judged, fields)

    def _hide(self, text: str) -> str:
        """Take out the secrets that this block knows of, which the judge's backend does not."""
        return self._backend.redactor.text(text, _NO_REQUEST)


def _unusable(error: InputError) -> str:
    return f"the application's result can't be judged: {str(error).removeprefix('result[0]: ')}"


def _describe(error: BaseException) -> str:
    """Name an exception, and the last line of the user's own code that it passed through."""
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_LIBRARIES)
    ]
    place = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    return f"the application raised {type(error).__name__}{place}: {error}"
