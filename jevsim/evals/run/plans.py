"""The one way to set up a run: `plan_run` lays the options over the config and checks the result.

`jevsim run`, `jevsim.run`, `publish` and `reproduce` all make a `RunPlan` here, and hand it to the
runner. `options.py` states which value of a setting wins.
"""

from dataclasses import dataclass, field
from os.path import realpath
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.files import refuse_overwrite
from jevsim.core.modes import OFFLINE, Mode, parse_mode
from jevsim.evals.cases.given_rows import GivenRows, Source
from jevsim.evals.judges.catalogue import read_name
from jevsim.evals.judges.names import cascade_file
from jevsim.evals.run.cascades import read_cascade_judge
from jevsim.evals.run.config import CascadeSetting, Config, add_project_redaction, read_config
from jevsim.evals.run.format import read_run
from jevsim.evals.run.options import OPTIONS, RunOptions, values_set
from jevsim.evals.run.simulation import FirstJudge, first_judge
from jevsim.record.backends import context
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.options import secrets_in
from jevsim.simulator.profiles import Profile, Traits, load_profile

RECORD_REMEDY = "Record what is missing by running this again with --mode record."

_SIMULATOR_SETTINGS = ("seed", "profile", "truth")


@dataclass(kw_only=True)
class RunPlan:
    """A run's settings, merged and checked against one another. No case has been read yet."""

    options: RunOptions
    # The config file, with the options laid over it.
    config: Config
    mode: Mode
    dataset: Source | None
    rubrics: Source | None
    truth: Source | None
    # The backend of the open `jevsim.use` block, if that is to answer.
    block: Backend | None = None
    # None unless the run has a simulator of its own.
    profile: Profile | None = None
    # The simulated judge whose truth this run shares, from --beside.
    first_judge: FirstJudge | None = None
    warnings: list[str] = field(default_factory=list)

    def inputs(self) -> list[Path]:
        """The files of data that the run reads."""
        config = self.config
        names = [config.dataset, config.rubrics, config.cassette, config.truth, config.labels]
        paths = [Path(name) for name in names if name]
        for name in (config.provider.fixtures, config.profile):
            # A profile may go by a name that is no file.
            if name and Path(name).is_file():
                paths.append(Path(name))
        if self.block and self.block.cassette:
            paths.append(self.block.cassette.path)
        return paths

    def protect_inputs(self, *outputs: Path | None) -> None:
        """Refuse an output that would replace a file that the run reads, or another output."""
        inputs = [self.options.config, *self.inputs()]
        if isinstance(self.options.beside, Path):
            inputs.append(self.options.beside)
        for index, output in enumerate(outputs):
            refuse_overwrite(output, *inputs, *outputs[:index])


def plan_run(options: RunOptions, config: Config | None = None) -> RunPlan:
    """Merge and check a run's settings.

    The project's `[redact]` holds whether or not the options name a config. A ready `config`, such
    as a published folder's, takes the place of both, so that its run is the same in any project.
    """
    if config is None:
        config = _merge(read_config(options.config) if options.config else Config(), options)
        add_project_redaction(config, options.config)
    else:
        config = _merge(config, options)
    named_mode = options.mode or config.provider.mode
    block = context.current()
    if named_mode is None and block:
        _check_following_block(config, options)
        _check_block_redacts(block, config)
        mode = block.mode
    else:
        mode = _own_mode(named_mode, block)
        block = None
    plan = RunPlan(
        options=options,
        config=config,
        mode=mode,
        dataset=_source(options.dataset, config.dataset),
        rubrics=_source(options.rubrics, config.rubrics),
        truth=_source(options.truth, config.truth),
        block=block,
    )
    if not block:
        _check_cassette(plan)
        _choose_profile(plan)
    plan.first_judge = _first_judge(plan)
    if options.app and options.max_usd is not None and mode not in OFFLINE:
        plan.warnings.append(
            "--max-usd covers the judge and its reasons. The application's own calls are not "
            "counted and have no limit; --limit calls it on fewer cases."
        )
    return plan


def _merge(config: Config, options: RunOptions) -> Config:
    return _with_options(_with_judge(config, options), options)


def _with_judge(config: Config, options: RunOptions) -> Config:
    """The config with the judge and model of the options. A function stays in the options."""
    configured = config.judge or "jev"
    chosen = configured if options.judge is None else options.judge
    configured_name, configured_model = _name_and_model(configured)
    name, model = _name_and_model(chosen)
    config = replace(config)
    if isinstance(options.judge, str | CascadeSetting):
        config.judge = options.judge
    if name == "cascade" and options.price:
        raise InputError("a cascade has the prices of its two runs. Leave --price out.")
    if file := cascade_file(chosen):
        config.judge = read_cascade_judge(Path(file))
    if options.model is not None:
        names_another_model = options.judge is not None and model not in ("", options.model)
        if name != "jev" or names_another_model:
            raise InputError(
                "--model names a model of Jev's, and this run has a judge of its own. Leave it "
                "out: the model follows the colon in --judge, as in openai:MODEL."
            )
        config.judge = None
        config.provider = replace(config.provider, model=options.model)
    # The config's prices and recalibration are those of its own judge.
    is_another_judge = (name, model) != (configured_name, configured_model)
    if is_another_judge or options.model is not None:
        config.recalibration = {}
    if is_another_judge and not name == configured_name == "jev":
        config.pricing = None
    return config


def _name_and_model(judge: Any) -> tuple[str, str]:
    if isinstance(judge, CascadeSetting) or cascade_file(judge):
        return "cascade", ""
    if callable(judge):
        return "python", ""
    return read_name(judge)


def _with_options(config: Config, options: RunOptions) -> Config:
    """The config, with each key replaced by its option if that was given."""
    changes: dict[str, Any] = {}
    for name, option in OPTIONS.items():
        value = getattr(options, name)
        if option.key is None or value is None:
            continue
        if isinstance(value, GivenRows):
            # Rows have no file to name. The plan holds them.
            value = None
        elif isinstance(value, Path):
            value = str(value)
        changes[option.key] = value
    dataset = changes.get("dataset", config.dataset)
    is_another_dataset = config.dataset and realpath(dataset or "") != realpath(config.dataset)
    if is_another_dataset or options.app:
        # The config's labels are those of its own dataset's outputs.
        config = replace(config, labels=None, truth=None)
    return replace(config, **changes)


def _source(given: Source | None, configured: str | None) -> Source | None:
    if given is None and configured:
        return Path(configured)
    return given


def _own_mode(name: str | None, block: Backend | None) -> Mode:
    """The mode of a run that opens a backend of its own, whether or not a block is open."""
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


def _check_following_block(config: Config, options: RunOptions) -> None:
    """Refuse settings that the block's own cassette and simulator would override."""
    defaults = Config()
    ignored = [
        f"`{name}`"
        for name in ("cassette", "volatile", *_SIMULATOR_SETTINGS)
        if getattr(options, name, None) is not None
        or getattr(config, name) != getattr(defaults, name)
    ]
    if options.simulate_misses or options.trait_names():
        ignored.insert(0, "the simulator's options")
    if ignored:
        raise InputError(
            "a run with no mode follows the open jevsim.use block or marked test, and would "
            f"ignore {ignored[0]}. Leave that out, or give the run a mode of its own."
        )


def _check_block_redacts(block: Backend, config: Config) -> None:
    """Refuse to follow a block that would store what the run's config or project keeps out."""
    secrets = secrets_in(config.redact.secret_variables, "`redact.secretVariables`", block.mode)
    stored_fields = set(config.redact.fields) - block.redactor.fields
    stored_secrets = {secret for secret in secrets if secret} - block.redactor.secrets
    if stored_fields or stored_secrets:
        raise InputError(
            "a run with no mode follows the open jevsim.use block or marked test, which does not "
            "redact all that the run's `redact` names. Give the block the same `redact` and "
            "`secrets`, or give the run a mode of its own."
        )


def _check_cassette(plan: RunPlan) -> None:
    if plan.options.cassette and plan.mode == "live":
        raise InputError("the live mode stores nothing. To fill the cassette, use --mode record.")
    # An application's tools replay from it even then.
    if plan.options.cassette and plan.mode == "simulated" and not plan.options.app:
        plan.warnings.append("--cassette has no effect in the simulated mode.")
    if plan.mode in ("record", "replay") and not plan.config.cassette:
        raise InputError(f"the {plan.mode} mode needs a cassette. Name its file with --cassette.")


def _choose_profile(plan: RunPlan) -> None:
    """Give the plan a profile if it simulates any answer, and else warn of unused options."""
    options = plan.options
    if options.simulate_misses and plan.mode != "replay":
        raise InputError("--simulate-misses goes with --mode replay.")
    if plan.mode == "simulated" and options.price:
        plan.warnings.append(
            "--price has no effect, since a simulated run has no cost. To price a real judge, use "
            "--mode live --dry-run."
        )
    if plan.mode == "simulated" or options.simulate_misses:
        plan.profile = _with_traits(load_profile(plan.config.profile), options.traits)
        return
    values = [getattr(options, name) for name in _SIMULATOR_SETTINGS]
    if options.trait_names() or any(value is not None for value in values):
        plan.warnings.append(f"the simulator's options have no effect in the {plan.mode} mode.")


def _with_traits(profile: Profile, traits: Profile) -> Profile:
    rubrics = dict(profile.rubrics)
    for rubric, own in traits.rubrics.items():
        rubrics[rubric] = replace(rubrics.get(rubric, Traits()), **values_set(own))
    return replace(profile, rubrics=rubrics, **values_set(traits))


def _first_judge(plan: RunPlan) -> FirstJudge | None:
    """The judge of the run in --beside, if one was named."""
    first, traits = plan.options.beside, plan.options.trait_names()
    if first is None:
        if "correlation" in traits:
            raise InputError("--correlation is with another judge. Name its run with --beside.")
        return None
    if plan.mode != "simulated" or plan.block:
        raise InputError("--beside goes with --mode simulated.")
    if "base_rate" in traits:
        raise InputError("the truth is that of the run in --beside. Leave --base-rate out.")
    return first_judge(read_run(first) if isinstance(first, Path) else first)
