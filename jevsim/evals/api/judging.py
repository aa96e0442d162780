"""`jevsim.run`."""

import inspect
import math
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jevsim.core.errors import InputError, MissError
from jevsim.core.files import refuse_overwrite
from jevsim.core.text import suggest
from jevsim.evals.api.arguments import Data, StrPath, flags_explained, number
from jevsim.evals.api.results import CascadeResult
from jevsim.evals.api.runs import IncompleteRunError, Run, loaded
from jevsim.evals.cases.given_rows import source_of
from jevsim.evals.judges.usage import read_price
from jevsim.evals.run.config import MAX_CONCURRENCY, Config, read_config
from jevsim.evals.run.format import read_run
from jevsim.evals.run.plans import plan_run
from jevsim.simulator.profiles import Traits


@flags_explained
def run(
    cases: Data | None = None,
    rubrics: Data | None = None,
    *,
    map: Mapping[str, str] | None = None,
    mode: str | None = None,
    judge: str | Callable[..., Any] | CascadeResult | None = None,
    price: tuple[float, float] | None = None,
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
    truth: Data | None = None,
    beside: Run | StrPath | None = None,
    **traits: float,
) -> Run:
    """Judge cases by rubrics, as `jevsim run` does with the flags of the same names.

    `cases`, `rubrics` and `truth` are paths, lists of dicts or DataFrames. `judge` is a name, as in
    "openai:MODEL", a function or a cascade. `traits` are the simulated judge's: `accuracy=0.9`.
    Inside `jevsim.use` or a marked test, a run with no `mode` follows that block.

    A miss raises `MissError`. An empty dataset raises `IncompleteRunError`, and so does a case
    that ends in an error, unless `allow_errors`.
    """
    __tracebackhide__ = True
    for name in traits.keys() - Traits.__struct_fields__:
        known = [*inspect.signature(run).parameters, *Traits.__struct_fields__]
        raise InputError(f"jevsim.run has no argument {name!r}. {suggest(name, known)}")
    if not isinstance(model, str | None):
        raise InputError(f"model is {model!r}. Give the model's name.")
    settings: dict[str, Any] = {
        "dataset": None if cases is None else source_of("cases", cases),
        "rubrics": None if rubrics is None else source_of("rubrics", rubrics),
        "truth": None if truth is None else source_of("truth", truth),
        "cassette": _path(cassette),
        "profile": _path(profile),
        "judge": judge,
        "pricing": read_price(price, "price"),
        "model": model,
        "seed": number("seed", seed, -math.inf, math.inf, whole=True),
        "concurrency": number("concurrency", concurrency, 1, MAX_CONCURRENCY, whole=True),
    }
    with TemporaryDirectory() as scratch:
        plan = plan_run(
            mode,
            read_config(Path(config)) if config else Config(),
            settings,
            limit=number("limit", limit, 1, 2**62, whole=True),
            repeats=number("repeats", repeats, 1, 1000, whole=True),
            simulate_misses=simulate_misses,
            has_traits=bool(traits),
            config_path=_path(config),
        )
        if map:
            from jevsim.evals.importers.sheets import mapped_cases

            sheet = settings["dataset"] or plan.config.dataset
            plan.given["dataset"], notes = mapped_cases(sheet, map, verbose=False)
            plan.warnings += notes
        if plan.profile and traits:
            from jevsim.evals.experiments.study import settle_profile

            plan.profile = settle_profile(plan.profile, {k: float(v) for k, v in traits.items()})
        plan.pair_with(None if beside is None else loaded(beside)._stored, traits)
        output = Path(out or scratch)
        if isinstance(out, str) and out.endswith(("/", os.sep)):
            output.mkdir(parents=True, exist_ok=True)
        if output.exists() and not (output.is_file() or output.is_dir()):
            raise InputError("`out` must be a file or a folder.", output)
        plan.protect(_path(config), output)
        refuse_overwrite(output, Path(beside) if isinstance(beside, str | os.PathLike) else None)
        outcome = plan.execute(output, max_usd=number("max_usd", max_usd, 0, math.inf))
        result = Run(read_run(outcome.path), inputs=plan.inputs())
        for warning in (*plan.warnings, *outcome.header.settings.get("warnings", ())):
            warnings.warn(f"jevsim: {warning}", stacklevel=3)
        if outcome.missed:
            raise outcome.miss_error or MissError("a request is not in the cassette.")
        if shortfall := plan.shortfall(outcome, allow_errors=allow_errors):
            error = IncompleteRunError(shortfall)
            error.run = result
            raise error
    return result


def _path(name: StrPath | None) -> Path | None:
    return None if name is None else Path(name)
