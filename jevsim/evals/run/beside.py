"""The simulated run whose truth a second judge shares."""

from typing import Any, NamedTuple

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.spelling import SpellingError, convert
from jevsim.evals.run.format import StoredRun
from jevsim.simulator.profiles import Profile


class FirstJudge(NamedTuple):
    seed: int
    profile: Profile
    # The base rates of the labels that it took as the truth, and so which labels those were.
    rates: Any

    def check_rates(self, rates: object) -> None:
        if msgspec.json.decode(msgspec.json.encode(rates)) != self.rates:
            raise InputError(
                "the run in --beside had other labels as its truth, so the two judges would not "
                "share one. Give both runs the same --truth, or neither any."
            )


def first_judge(run: StoredRun) -> FirstJudge:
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
