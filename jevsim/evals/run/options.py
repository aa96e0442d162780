"""The options of a run: the one table behind the flags of `jevsim run` and `jevsim.run`.

A setting has the first of these values that is there:

1. the flag or argument, which is a field of `RunOptions`;
2. the key of the config file that its `Option` names;
3. the default, which is in `Config` if there is such a key, and otherwise here.

To add an option, add a field below and read it from `plan.options`, or from `plan.config` if it
has a key. Its flag and the checks on its value follow from the field. `jevsim.run` also lists it in
its signature, so that editors can show it.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from jevsim.evals.cases.given_rows import Source
from jevsim.evals.judges.usage import Pricing
from jevsim.evals.metrics.models import TypeSafeModel
from jevsim.evals.rubrics.kind import Kind as RubricKind
from jevsim.evals.run.config import MAX_CONCURRENCY, CascadeSetting
from jevsim.evals.run.format import StoredRun
from jevsim.simulator.profiles import Profile, Traits

# A program may give `rows` as a list or a DataFrame, where the command takes only a path.
Kind = Literal[
    "path", "rows", "text", "switch", "integer", "number", "mode", "judge", "app", "price", "run"
]


class Option(NamedTuple):
    """How a field of `RunOptions` is shown as a flag, checked, and laid over the config."""

    kind: Kind
    help: str
    metavar: str | None = None
    least: float = -math.inf
    most: float = math.inf
    # The field of `Config` that it replaces. The mode, judge and model have rules of their own.
    key: str | None = None


class RunOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What the caller said about a run. None leaves a setting to the config."""

    mode: Annotated[str | None, Option("mode", "Never guessed: give it here or in the config.")] = (
        None
    )
    config: Annotated[Path | None, Option("path", "[default: jevsim.toml, if it is here]")] = None
    dataset: Annotated[
        Source | None,
        Option("rows", "The cases: JSON Lines, a JSON array, CSV or .xlsx.", key="dataset"),
    ] = None
    rubrics: Annotated[
        Source | None, Option("rows", "What to check: a JSON array.", key="rubrics")
    ] = None
    app: Annotated[
        str | Callable[..., Any] | None,
        Option(
            "app",
            "A function that takes a case and returns its output. Its calls follow the mode.",
            metavar="python:MODULE:FUNCTION",
        ),
    ] = None
    cassette: Annotated[
        Path | None, Option("path", "The file to record to or replay from.", key="cassette")
    ] = None
    judge: Annotated[
        str | Callable[..., Any] | CascadeSetting | None,
        Option(
            "judge",
            "jev[:MODEL], openai:MODEL, anthropic:MODEL, python:MODULE:FUNCTION, cascade:FILE, or "
            "another decision model, as in openai-decisions:MODEL or gemini-decisions:MODEL.  "
            "[default: jev]",
            metavar="JUDGE",
        ),
    ] = None
    model: Annotated[
        str | None, Option("text", "The model of Jev to ask for.  [default: jev-latest]")
    ] = None
    price: Annotated[
        Pricing | None,
        Option(
            "price", "The judge's US dollars a million tokens.", metavar="IN,OUT", key="pricing"
        ),
    ] = None
    reason_price: Annotated[
        Pricing | None,
        Option(
            "price",
            "The same for the LLM that writes reasons, for --max-usd.",
            metavar="IN,OUT",
            key="reason_pricing",
        ),
    ] = None
    labels: Annotated[
        Path | None, Option("path", "Benchmark the run against these afterwards.", key="labels")
    ] = None
    limit: Annotated[
        int | None,
        Option("integer", "Judge only the first N cases.", metavar="N", least=1, most=2**62),
    ] = None
    repeats: Annotated[int, Option("integer", "Judge each case so often.", least=1, most=1000)] = 1
    concurrency: Annotated[
        int | None,
        Option(
            "integer",
            "Live requests at once.  [default: 4]",
            least=1,
            most=MAX_CONCURRENCY,
            key="concurrency",
        ),
    ] = None
    max_usd: Annotated[
        float | None,
        Option("number", "The most to spend on judges and reasons, not on --app.", least=0),
    ] = None
    simulate_misses: Annotated[
        bool, Option("switch", "In replay, simulate what isn't recorded.")
    ] = False
    seed: Annotated[
        int | None,
        Option("integer", "The simulator's seed.  [default: 0]", metavar="N", key="seed"),
    ] = None
    profile: Annotated[
        Path | None,
        Option("path", "How the simulated judge behaves.", metavar="NAME|FILE", key="profile"),
    ] = None
    truth: Annotated[
        Source | None, Option("rows", "Labels that the simulator takes as the truth.", key="truth")
    ] = None
    beside: Annotated[
        Path | StoredRun | None, Option("run", "Be a second judge of this simulated run's truth.")
    ] = None
    # Where a program gave metric objects: these as rubrics, and their key and address for Jev.
    kinds: Sequence[RubricKind] = ()
    jev: TypeSafeModel | None = None
    # Only the traits that were set, such as --accuracy, for all rubrics or for one. They are laid
    # over `profile`, and `Traits` declares them.
    traits: Profile = msgspec.field(default_factory=Profile)

    def trait_names(self) -> set[str]:
        """The names of the traits that were set for any rubric."""
        groups = (self.traits, *self.traits.rubrics.values())
        return {name for traits in groups for name in values_set(traits)}


OPTIONS: dict[str, Option] = {
    name: annotation.__metadata__[0]
    for name, annotation in RunOptions.__annotations__.items()
    if hasattr(annotation, "__metadata__")
}


def values_set(traits: Traits) -> dict[str, float]:
    """The traits that have a value, by name."""
    values = {name: getattr(traits, name) for name in Traits.__struct_fields__}
    return {name: value for name, value in values.items() if value is not None}
