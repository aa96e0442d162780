"""The simulated judge of a run: how it is made, and how the run's header describes it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.spelling import SpellingError, convert
from jevsim.core.text import suggest
from jevsim.evals.rubrics.kind import Kind
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.truth import Truth
from jevsim.simulator.profiles import Profile

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator


class FirstJudge(NamedTuple):
    """The simulated judge of the run in --beside, whose truth a second judge shares."""

    seed: int
    profile: Profile
    # The base rates of the labels that it took as the truth, and so which labels those were.
    rates: Any


def first_judge(run: StoredRun) -> FirstJudge:
    """Read the simulated judge back from a run's header."""
    match run.settings.get("simulation"):
        case {"beside": _}:
            raise InputError("the run in --beside is a second judge itself. Name the first run.")
        case {"seed": int(seed), "profile": dict(profile), "truth": truth} if (
            run.mode == "simulated"
        ):
            rates = truth.get("baseRates") if isinstance(truth, dict) else {}
            try:
                return FirstJudge(seed, convert(profile, Profile), rates)
            except SpellingError as error:
                raise InputError(f"the profile of the run in --beside is amiss: {error}") from None
    raise InputError(
        "--beside takes a run from --mode simulated. To simulate a real judge, fit a profile to "
        "its run with `jevsim profile fit`."
    )


def make_simulator(
    seed: int, profile: Profile, truth: Truth | None, first: FirstJudge | None
) -> "Simulator":
    """The simulated judge, on its own or as a second one that shares the truth of `first`."""
    # They import numpy, which a replay does without.
    from jevsim.simulator.judge import Simulator
    from jevsim.simulator.second_judge import SecondJudge

    rates = truth.rates() if truth else {}
    if first is None:
        return Simulator(seed, profile, rates)
    if msgspec.json.decode(msgspec.json.encode(rates)) != first.rates:
        raise InputError(
            "the run in --beside had other labels as its truth, so the two judges would not "
            "share one. Give both runs the same --truth, or neither any."
        )
    return Simulator(first.seed, first.profile, rates, SecondJudge(seed, profile))


def describe_simulation(
    simulator: "Simulator", truth: Truth | None, kinds: Sequence[Kind]
) -> dict[str, Any]:
    """The `simulation` of a run's settings, which is enough to simulate the run again."""
    ids = [kind.id for kind in kinds]
    judge = simulator.second or simulator
    unused = [
        f"the traits for {name!r} are unused, as no rubric has that id. {suggest(name, ids)}"
        for name in judge.profile.rubrics
        if name not in ids
    ]
    labels = None
    if truth:
        labels = {
            "labels": truth.path.name,
            "labelledChecks": truth.labelled,
            "unlabelledChecks": truth.unlabelled,
            "baseRates": msgspec.to_builtins(simulator.rates),
        }
    description = {
        "seed": judge.seed,
        "profile": msgspec.to_builtins(judge.profile),
        "truth": labels,
        "notes": [*simulator.notes, *unused],
    }
    if simulator.second:
        first_profile = msgspec.to_builtins(simulator.profile)
        description["beside"] = {"seed": simulator.seed, "profile": first_profile}
    return description
