"""A seed keeps its meaning. If one of these changes, so do the results of users' tests."""

import pytest

from jevsim.core.wire.queries import GivenLabels
from jevsim.simulator.judge import Simulator
from jevsim.simulator.profiles import Profile, load_profile
from jevsim.simulator.trials import simulate_labels
from tests.paths import FROZEN
from tests.simulator.asking import (
    CHOICE,
    NOUL,
    SCORE,
    SIDES,
    VERDICT,
    VERDICT_SIDES,
    asks,
    sentence_asks,
)

SAMPLE = FROZEN / "profile-v1.json"
BOTH = [GivenLabels("pass"), GivenLabels("fail"), GivenLabels("review")]
ROUGH = Profile(accuracy=0.7, base_rate=0.4, temperature=1.5, bias=0.5, abstention=0.3)
CASES = {
    "noul": ("default", asks(3, NOUL)),
    "choice": ("default", asks(3, CHOICE)),
    "score": ("default", asks(3, SCORE)),
    "repeat": ("default", asks(3, CHOICE, repeat=2)),
    "rubric": ("default", asks(3, VERDICT, VERDICT_SIDES)),
    "labels": ("default", asks(3, VERDICT, VERDICT_SIDES, BOTH)),
    "graded score": ("default", asks(3, SCORE, SIDES["score"])),
    "sentences": ("default", sentence_asks(1, 4, GivenLabels("fail"))),
    "traits": (ROUGH, asks(3, VERDICT, VERDICT_SIDES)),
    "pubmedqa": ("jev-pubmedqa", asks(3, NOUL, repeat=1)),
    "helpsteer2": ("jev-helpsteer2", asks(3, SCORE)),
    "ragtruth": ("jev-ragtruth", asks(3, VERDICT, VERDICT_SIDES)),
    "by sentence": ("jev-ragtruth-sentence", sentence_asks(1, 4)),
    "halueval": ("jev-halueval", asks(3, CHOICE)),
    "frozen": (SAMPLE, asks(2, VERDICT, VERDICT_SIDES) + asks(1, SCORE)),
}
# Each answer's truth, and its probabilities in hundredths.
GOLDEN = {
    "noul": "false 96 4, true 44 56, false 35 65",
    "choice": "legal 1 1 46 52, billing 99 1 0 0, billing 1 99 0 0",
    "score": "0 99 1 0 0 0, 1 0 84 16 0 0, 3 0 0 1 89 10",
    "repeat": "legal 0 2 46 52, billing 99 1 0 0, billing 1 99 0 0",
    "rubric": "yes 61 39 0, no 80 20 0, yes 99 1 0",
    "labels": "yes 61 39 0, no 80 20 0, unclear 31 2 67",
    "graded score": "1 3 87 8 2 0, 3 31 0 0 46 23, 4 0 1 1 4 94",
    "sentences": "true 0 100, false 74 26, true 0 100, true 70 30",
    "traits": "yes 29 71 0, no 53 47 0, yes 29 16 55",
    "pubmedqa": "false 96 4, true 5 95, true 7 93",
    "helpsteer2": "0 34 19 34 11 2, 3 1 5 48 46 0, 4 2 9 48 39 2",
    "ragtruth": "yes 36 64 0, no 60 40 0, yes 94 6 0",
    "by sentence": "true 4 96, true 2 98, true 50 50, true 5 95",
    "halueval": "legal 1 4 61 34, billing 97 3 0 0, billing 1 99 0 0",
    "frozen": "yes 45 55 0, no 6 87 7, 1 58 27 15 0 0",
}


def drawn(case):
    profile, put = CASES[case]
    simulator = Simulator(7, profile if isinstance(profile, Profile) else load_profile(profile))
    return ", ".join(
        " ".join([result.options[key], *(f"{p * 100:.0f}" for p in answer.probabilities.values())])
        for result in simulator.answer(put)
        for key, answer in result.answers.items()
    )


@pytest.mark.parametrize("case", CASES)
def test_answers(case):
    assert drawn(case) == GOLDEN[case]


def test_trials():
    trials = simulate_labels(Profile(), [True, False, False], [0, 1])
    assert trials.fail_mass.tolist() == [[0.89, 0.08, 0.7], [0.95, 0.02, 0.03]]
