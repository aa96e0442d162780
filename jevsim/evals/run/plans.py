"""The rules of a run, from its settings to its outcome, for `jevsim.run` and `jevsim run`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import refuse_overwrite
from jevsim.core.modes import OFFLINE, Mode, parse_mode
from jevsim.core.text import clip, plural
from jevsim.evals.api.progress import progress_bar
from jevsim.evals.cases.given_rows import GivenRows, Source
from jevsim.evals.compare.cascade_format import Cascade, as_judge, read_cascade
from jevsim.evals.judges.catalogue import cascade_file, read_name
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.run.beside import FirstJudge, first_judge
from jevsim.evals.run.config import CascadeSetting, Config
from jevsim.evals.run.format import StoredRun, mixed_models
from jevsim.evals.run.gates import Breach, check_gates
from jevsim.evals.run.runner import Outcome, Runner
from jevsim.record.backends import context
from jevsim.record.backends.backend import Backend
from jevsim.simulator.profiles import Profile, load_profile

_SIMULATOR_SETTINGS = ("seed", "profile", "truth")


@dataclass(kw_only=True)
class RunPlan:
    """Settings that were checked against one another. No case has been read yet."""

    mode: Mode
    config: Config
    given: dict[str, Source]
    limit: int | None
    repeats: int
    # None unless the run has a simulator of its own.
    profile: Profile | None = None
    beside: FirstJudge | None = None
    # The backend of the open `jevsim.use` block, if that is to answer.
    block: Backend | None = None
    # A judge that was given as a function, and where one that the config names is looked for.
    function: Callable[..., Any] | None = None
    folder: Path | None = None
    warnings: list[str] = field(default_factory=list)

    def inputs(self) -> list[Path]:
        """The files that no output may replace."""
        config = self.config
        names = [config.dataset, config.rubrics, config.cassette, config.truth, config.labels]
        # A profile may go by a name that is no file.
        names += [n for n in (config.provider.fixtures, config.profile) if n and Path(n).is_file()]
        borrowed = [self.block.cassette.path] if self.block and self.block.cassette else []
        return [Path(name) for name in names if name] + borrowed

    def protect(self, config_path: Path | None, *outputs: Path | None) -> None:
        for index, output in enumerate(outputs):
            refuse_overwrite(output, config_path, *self.inputs(), *outputs[:index])

    def pair_with(self, first: StoredRun | None, traits: Collection[str]) -> None:
        """Make the simulated judge a second one beside `first`, with the `traits` that were set."""
        if first is None:
            if "correlation" in traits:
                raise InputError("--correlation is with another judge. Name its run with --beside.")
        elif self.mode != "simulated" or self.block:
            raise InputError("--beside goes with --mode simulated.")
        elif "base_rate" in traits:
            raise InputError("the truth is that of the run in --beside. Leave --base-rate out.")
        else:
            self.beside = first_judge(first)

    def forecast(self) -> Forecast:
        with self._runner() as runner:
            return runner.forecast()

    def execute(
        self, output: Path | None, *, truth_out: Path | None = None, max_usd: float | None = None
    ) -> Outcome:
        """Stream the cases through to a file. A miss or an error is only noted in the outcome."""
        if truth_out and self.mode != "simulated":
            raise InputError("--truth-out goes with --mode simulated, where the truth is known.")
        with self._runner(max_usd) as runner:
            if runner.backend.offline:
                return runner.run(output, truth_out)
            return _run_online(runner, output, max_usd)

    def shortfall(self, outcome: Outcome, *, allow_errors: bool = False) -> str | None:
        """Why a run that had no miss is incomplete all the same."""
        summary = outcome.header.summary
        assert summary
        if summary.case_errors and not allow_errors:
            lines = [f"{plural(summary.case_errors, 'case')} ended in an error, among them:"]
            lines += [f"  {clip(case)}: {clip(error, 300)}" for case, error in outcome.errors]
            return "\n".join(lines)
        return self.gap(outcome) or self.emptiness(summary.case_count)

    def gap(self, outcome: Outcome) -> str | None:
        """Why a recording would not replay. Like a miss, no setting excuses it."""
        if not outcome.unrecorded:
            return None
        cause = outcome.reason_error and f" A reason failed: {clip(outcome.reason_error, 300)}."
        return (
            f"{plural(outcome.unrecorded, 'request')} got no reply that could be recorded, so a "
            f"replay would miss.{cause or ''} Run this again to ask for only what is missing."
        )

    def emptiness(self, cases: int) -> str | None:
        if cases or self.config.ci.allow_empty_dataset:
            return None
        return (
            "the dataset has no cases. If it may be empty, set ci.allowEmptyDataset in the config."
        )

    def breaches(self, outcome: Outcome) -> list[Breach]:
        """The gates of the config that the run does not pass."""
        run = outcome.header
        assert run.summary
        counts = run.summary.per_rubric
        return check_gates(
            self.config.ci, run.rubrics, counts, simulated=run.simulated, mixed=mixed_models(run)
        )

    def _runner(self, max_usd: float | None = None) -> Runner:
        return Runner(
            self.mode,
            self.config,
            profile=self.profile,
            limit=self.limit,
            repeats=self.repeats,
            given=self.given,
            backend=self.block,
            function=self.function,
            folder=self.folder,
            max_usd=max_usd,
            beside=self.beside,
        )


def plan_run(
    mode: str | None,
    config: Config,
    settings: dict[str, Any],
    *,
    limit: int | None = None,
    repeats: int = 1,
    simulate_misses: bool = False,
    has_traits: bool = False,
    config_path: Path | None = None,
) -> RunPlan:
    """`settings` are by the config's field names, and win over it where they are not None."""
    settings = {name: value for name, value in settings.items() if value is not None}
    given: dict[str, Source] = {k: v for k, v in settings.items() if isinstance(v, GivenRows)}
    function = _settle_judge(config, settings)
    config = _overlaid(config, settings)
    mode, block = mode or config.provider.mode, context.current()
    planned = partial(
        RunPlan,
        config=config,
        given=given,
        limit=limit,
        repeats=repeats,
        function=function,
        folder=config_path.parent if config_path else None,
    )
    if mode is None and block:
        _check_borrowing(config, settings, simulates=simulate_misses or has_traits)
        return planned(mode=block.mode, block=block)
    settled = _own_mode(mode, block)
    plan = planned(mode=settled)
    if "cassette" in settings and settled == "live":
        raise InputError("the live mode stores nothing. To fill the cassette, use --mode record.")
    if "cassette" in settings and settled == "simulated":
        plan.warnings.append("--cassette has no effect in the simulated mode.")
    if settled in ("record", "replay") and not config.cassette:
        raise InputError(f"the {settled} mode needs a cassette. Name its file with --cassette.")
    if simulate_misses and settled != "replay":
        raise InputError("--simulate-misses goes with --mode replay.")
    if settled == "simulated" or simulate_misses:
        plan.profile = load_profile(config.profile)
    elif has_traits or settings.keys() & _SIMULATOR_SETTINGS:
        plan.warnings.append(f"the simulator's options have no effect in the {settled} mode.")
    return plan


def _settle_judge(config: Config, settings: dict[str, Any]) -> Callable[..., Any] | None:
    """Make the config and the settings agree on the judge, and take out one that is a function."""
    given = settings.get("judge", config.judge or "jev")
    own, (name, model) = _name_of(config.judge or "jev"), _name_of(given)
    if name == "cascade":
        if "pricing" in settings:
            raise InputError("a cascade has the prices of its two runs. Leave --price out.")
        if file := cascade_file(given):
            settings["judge"] = as_judge(read_cascade(Path(file)), Path(file))
        elif isinstance(given, Cascade):
            settings["judge"] = as_judge(given)
    if "model" in settings:
        if name != "jev" or (model and "judge" in settings and model != settings["model"]):
            raise InputError(
                "--model names a model of Jev's, and this run has a judge of its own. Leave it "
                "out: the model follows the colon in --judge, as in openai:MODEL."
            )
        settings["judge"] = None
    # The config's prices and recalibration are those of its own judge.
    if (name, model) != own or "model" in settings:
        config.recalibration = {}
    if (name, model) != own and not name == own[0] == "jev":
        config.pricing = None
    if not callable(given):
        return None
    function: Callable[..., Any] = settings.pop("judge")
    return function


def _name_of(judge: Any) -> tuple[str, str]:
    if isinstance(judge, Cascade | CascadeSetting) or cascade_file(judge):
        return "cascade", ""
    return ("python", "") if callable(judge) else read_name(judge)


def _overlaid(config: Config, settings: dict[str, Any]) -> Config:
    """Rows that were given in place of a file leave its name empty."""
    named = {
        name: None
        if isinstance(value, GivenRows)
        else str(value)
        if isinstance(value, Path)
        else value
        for name, value in settings.items()
    }
    own = config.dataset
    if own and realpath(named.get("dataset", own) or "") != realpath(own):
        # The config's labels are those of its own dataset.
        config.labels = config.truth = None
    config.provider.model = named.pop("model", config.provider.model)
    return msgspec.structs.replace(config, **named)


def _own_mode(name: str | None, block: Backend | None) -> Mode:
    if name is None:
        raise InputError(
            "choose a mode, since two of them cost money: --mode simulated or replay (offline, "
            "free), or --mode record or live (calls the judge)."
        )
    mode = parse_mode("simulated" if name == "fixture" else name)
    # Under a block that records it would pass today, and be refused when that block replays.
    if block and block.mode != "live" and mode not in OFFLINE:
        raise InputError(
            f"a run in the {mode} mode would call Jev past the {block.mode} mode of the open "
            "jevsim.use block or marked test. Leave the mode out, and the run follows the block."
        )
    return mode


def _check_borrowing(config: Config, settings: dict[str, Any], *, simulates: bool) -> None:
    """The block's cassette, simulator and redaction serve, so others would be dropped unseen."""
    blank = Config()
    for name in ("cassette", "redact", "volatile", *_SIMULATOR_SETTINGS):
        if simulates or name in settings or getattr(config, name) != getattr(blank, name):
            what = "the simulator's options" if simulates else f"`{name}`"
            raise InputError(
                f"a run with no mode follows the open jevsim.use block or marked test, and would "
                f"ignore {what}. Leave that out, or give the run a mode of its own."
            )


def _run_online(runner: Runner, output: Path | None, max_usd: float | None) -> Outcome:
    forecast = runner.forecast()
    usd = forecast.most_usd()
    if max_usd is not None and usd is None:
        raise InputError(
            "--max-usd can't be kept, as this judge's cost is unknown. Nothing was sent. Give an "
            "LLM's prices with --price, or judge fewer cases with --limit."
        )
    if max_usd is not None and usd is not None and not usd <= max_usd:
        raise InputError(
            f"{plural(forecast.unrecorded, 'request')} would cost an estimated ${usd:.6f}"
            f"{' if every check escalates' * bool(forecast.if_all_escalate)}, over "
            f"--max-usd {max_usd:g}. Nothing was sent. Raise it, or judge fewer with --limit."
        )
    try:
        with progress_bar(forecast.requests) as progress:
            return runner.run(output, progress=progress)
    except KeyboardInterrupt as interruption:
        backend = runner.backend
        if backend.cassette is None:
            note = "The live mode keeps nothing; with --mode record a run can be resumed."
        else:
            kept = plural(backend.recorded, "new exchange")
            note = f"{kept} kept in {backend.cassette.path}. Run the same command to resume."
        interruption.add_note(note)
        raise
