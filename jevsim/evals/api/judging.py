"""`jevsim.run`, which checks its arguments and then runs as the command does."""

import inspect
import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jevsim.core.errors import InputError, MissError
from jevsim.core.spelling import SpellingError, convert
from jevsim.core.text import suggest
from jevsim.evals.api.arguments import (
    Cases,
    Data,
    LabelData,
    MetricObject,
    StrPath,
    flags_explained,
    number,
)
from jevsim.evals.api.given_data import are_bare_verdicts, case_source, label_rows, listed
from jevsim.evals.api.results import CascadeResult
from jevsim.evals.api.runs import IncompleteRunError, Run, loaded
from jevsim.evals.cases.cases import read_cases
from jevsim.evals.cases.given_rows import source_of
from jevsim.evals.compare.cascade_format import Cascade
from jevsim.evals.judges.usage import read_price
from jevsim.evals.rubrics.format import read_rubrics
from jevsim.evals.run.cascades import cascade_judge
from jevsim.evals.run.format import read_run
from jevsim.evals.run.options import OPTIONS, Option, RunOptions
from jevsim.evals.run.plans import RunPlan, plan_run
from jevsim.evals.run.runner import execute_run
from jevsim.simulator.profiles import Profile, Traits


@flags_explained
def run(
    cases: Cases | None = None,
    rubrics: Data | Iterable[MetricObject] | None = None,
    *,
    app: str | Callable[[dict[str, Any]], Any] | None = None,
    map: Mapping[str, str] | None = None,
    mode: str | None = None,
    judge: str | Callable[..., Any] | CascadeResult | None = None,
    price: tuple[float, float] | None = None,
    reason_price: tuple[float, float] | None = None,
    cassette: StrPath | None = None,
    model: str | None = None,
    config: StrPath | None = None,
    limit: int | None = None,
    repeats: int = 1,
    concurrency: int | None = None,
    max_usd: float | None = None,
    allow_errors: bool = False,
    out: StrPath | None = None,
    simulate_misses: bool = False,
    seed: int | None = None,
    profile: StrPath | None = None,
    truth: LabelData | None = None,
    beside: Run | StrPath | None = None,
    **traits: float,
) -> Run:
    """Judge cases by rubrics, as `jevsim run` does with the flags of the same names.

    `cases`, `rubrics` and `truth` are paths, lists of dicts or DataFrames. They may also be test
    cases, metrics and a verdict for each case. `judge` is a name, as in "openai:MODEL", a function
    or a cascade. `traits` are the simulated judge's: `accuracy=0.9`.
    `app` takes a case as a dict and returns its output, and its calls follow the run's mode.
    Inside `jevsim.use` or a marked test, a run with no `mode` follows that block.

    A miss raises `MissError`. An empty dataset raises `IncompleteRunError`, and so does a case
    that ends in an error, unless `allow_errors`.
    """
    arguments = dict(locals())
    __tracebackhide__ = True
    plan = _plan(arguments)
    if map:
        from jevsim.evals.importers.sheets import mapped_cases

        plan.dataset, notes = mapped_cases(plan.dataset, map, verbose=False, needs_output=not app)
        plan.warnings += notes
    with TemporaryDirectory() as scratch:
        output = _output_path(out or scratch)
        plan.protect_inputs(output)
        outcome = execute_run(plan, output)
        result = Run(read_run(outcome.path), inputs=plan.inputs(), cases=plan.dataset)
    for warning in (*plan.warnings, *outcome.header.settings.get("warnings", ())):
        warnings.warn(f"jevsim: {warning}", stacklevel=3)
    if outcome.missed:
        raise outcome.miss_error or MissError("a request is not in the cassette.")
    if problem := outcome.why_incomplete(plan.config, allow_errors=allow_errors):
        error = IncompleteRunError(problem)
        error.run = result
        raise error
    return result


def _plan(arguments: dict[str, Any]) -> RunPlan:
    """Plan a run whose cases, rubrics and truth may be a program's own objects."""
    cases, rubrics, truth = (listed(arguments[name]) for name in ("cases", "rubrics", "truth"))
    metrics = None
    if isinstance(rubrics, list) and any(hasattr(rubric, "measure") for rubric in rubrics):
        from jevsim.evals.api.given_metrics import GivenMetrics

        metrics = GivenMetrics(rubrics, cases)
        cases, rubrics = metrics.cases, metrics.rubrics
    sources = {
        "cases": None if cases is None else case_source(cases),
        "rubrics": None if rubrics is None else source_of("rubrics", rubrics),
    }
    if are_bare_verdicts(truth) and sources["cases"] and sources["rubrics"]:
        given = read_cases(sources["cases"], needs_output=not arguments["app"])
        case_ids = [case.id for case in given]
        rubric_ids = [rubric.id for _, rubric in read_rubrics(sources["rubrics"])]
        truth = label_rows("truth", truth, case_ids, rubric_ids)
    sources["truth"] = None if truth is None else source_of("truth", truth)
    options = _read_options(arguments | sources)
    return metrics.plan(options) if metrics else plan_run(options)


def _read_options(arguments: Mapping[str, Any]) -> RunOptions:
    """Check the arguments of `run` that are options of a run, as the table of options says."""
    values: dict[str, Any] = {"traits": _read_traits(arguments["traits"])}
    for field, option in OPTIONS.items():
        name = "cases" if field == "dataset" else field
        if arguments.get(name) is not None:
            values[field] = _read_value(name, arguments[name], option)
    return RunOptions(**values)


def _read_value(name: str, value: Any, option: Option) -> Any:
    match option.kind:
        case "path":
            return Path(value)
        case "integer" | "number":
            return number(name, value, option.least, option.most, whole=option.kind == "integer")
        case "price":
            return read_price(value, name)
        case "text" if not isinstance(value, str):
            raise InputError(f"{name} is {value!r}. Give the {name}'s name.")
        case "judge" if isinstance(value, Cascade):
            return cascade_judge(value)
        case "run" if isinstance(value, str | os.PathLike):
            return Path(value)
        case "run":
            return loaded(value)._stored
    return value


def _read_traits(traits: Mapping[str, Any]) -> Profile:
    """Check the arguments that are not in the signature, each of which must be a trait."""
    for name in traits:
        if name not in Traits.__struct_fields__:
            known = [*inspect.signature(run).parameters, *Traits.__struct_fields__]
            raise InputError(f"jevsim.run has no argument {name!r}. {suggest(name, known)}")
    values = {name: number(name, value, -math.inf, math.inf) for name, value in traits.items()}
    try:
        return convert(values, Profile)
    except SpellingError as error:
        raise InputError(str(error)) from None


def _output_path(out: StrPath) -> Path:
    """The file or folder that the run is written to, and then read back from."""
    path = Path(out)
    if isinstance(out, str) and out.endswith(("/", os.sep)):
        path.mkdir(parents=True, exist_ok=True)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError("`out` must be a file or a folder.", path)
    return path
