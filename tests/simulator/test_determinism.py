"""A simulated answer depends on the seed, profile, state, question, truth and repeat alone."""

import os
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jevsim.core.wire.answers import validate
from jevsim.core.wire.queries import Query, Sides
from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.simulator import beliefs, draws
from jevsim.simulator.judge import Simulator
from jevsim.simulator.profiles import Profile, load_profile
from tests.simulator.asking import (
    CHOICE,
    NOUL,
    QUESTIONS,
    SCORE,
    SIDES,
    VERDICT,
    VERDICT_SIDES,
    asks,
    probabilities,
    sentence_asks,
)

PROFILES = ["default", "jev-pubmedqa", "jev-helpsteer2", "jev-ragtruth"]


def mixed_asks():
    return [
        *(ask for question in QUESTIONS.values() for ask in asks(9, question)),
        *(ask for kind in QUESTIONS for ask in asks(9, QUESTIONS[kind], SIDES[kind], repeat=2)),
        *asks(9, VERDICT, VERDICT_SIDES),
        *sentence_asks(9, 3),
    ]


@pytest.mark.parametrize("name", PROFILES)
def test_an_item_gets_one_answer_first_last_or_alone(name):
    profile = load_profile(name)
    together = Simulator(7, profile).answer(mixed_asks())
    assert Simulator(7, profile).answer(mixed_asks()[::-1]) == together[::-1]
    assert [Simulator(7, profile).answer([ask])[0] for ask in mixed_asks()] == together


def test_an_item_gets_the_same_answer_in_a_new_process():
    code = (
        "import msgspec; from jevsim.simulator.judge import Simulator;"
        "from tests.simulator.asking import *;"
        "print(msgspec.json.encode(Simulator(7).answer(sentence_asks(5, 3) + asks(5, SCORE))))"
    )
    root = os.fspath(__file__).rpartition("tests")[0]
    environment = os.environ | {"PYTHONHASHSEED": "123", "PYTHONPATH": root}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    here = Simulator(7).answer(sentence_asks(5, 3) + asks(5, SCORE))
    assert printed.strip() == str(msgspec.json.encode(here))


def test_another_question_beside_it_or_another_id_changes_nothing():
    def answer(questions, key):
        return Simulator(7).answer([Query("jev", b"{}", Questionnaire(questions))])[0].answers[key]

    assert answer({"a": CHOICE}, "a") == answer({"x": NOUL, "b": CHOICE, "y": SCORE}, "b")


def test_the_seed_and_the_question_each_change_the_answers():
    def answers(seed, question):
        return probabilities(Simulator(seed).answer(asks(2000, question)))[:, 0]

    reworded = Question("noul", "Is the reply polite!")
    others = np.corrcoef([answers(0, NOUL), answers(1, NOUL), answers(0, reworded)])[0, 1:]
    assert np.abs(others).max() < 0.06


def test_a_pinned_truth_is_the_truth():
    simulator = Simulator(0, Profile(accuracy=1))
    simulator.pins.add("q", None, "unclear")
    for result in simulator.answer(asks(20, VERDICT, VERDICT_SIDES)):
        assert (result.answers["q"].choice, result.topics["q"]) == ("unclear", ["review"])


def test_the_words_are_those_of_splitmix64():
    # The generator's well-known first outputs from the state 1234567.
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert draws.words(np.array([1234567], dtype=np.uint64), 0, 3).tolist() == [expected]


@given(st.integers(0, 2**64 - 1), st.integers(0, 5000))
def test_one_draw_equals_the_same_draw_in_an_array(stream, slot):
    assert draws.uniform(stream, slot) == draws.uniforms(np.array([stream], np.uint64), slot)[0, 0]


def test_the_normals_are_normal():
    noise = draws.normals(np.arange(5000, dtype=np.uint64), 16, 4)
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40).filter(any), st.integers(0, 100))
def test_rounding_keeps_the_total_the_order_and_the_zeros(weights, total):
    shares = np.array([weights]) / sum(weights)
    [whole] = beliefs.apportion(shares, np.array([total]))
    assert whole.sum() == total
    assert np.abs(whole - shares[0] * total).max() < 1 + 1e-9
    assert not whole[shares[0] == 0].any()
    assert not ((shares < shares.T) & (whole[:, None] < whole)).any()


@given(
    kind=st.sampled_from(["choice", "score"]),
    size=st.sampled_from([1, 2, 3, 5, 10, 255]),
    passing=st.sampled_from([None, 0, 1, 2]),
    name=st.sampled_from(PROFILES),
    temperature=st.sampled_from([0.01, 1, 100]),
    abstention=st.sampled_from([0, 0.5]),
    bias=st.sampled_from([-20, 0, 20]),
    repeat=st.sampled_from([0, 3]),
)
def test_every_answer_is_one_that_jev_could_give(
    kind, size, passing, name, temperature, abstention, bias, repeat
):
    levels = [f"option {n}" for n in range(min(size, 10) if kind == "score" else size)]
    question = Question(kind, "?", levels if kind == "score" else dict.fromkeys(levels))
    options = question.options()
    sides = None if passing is None else Sides(options[:passing], options[passing:])
    profile = msgspec.structs.replace(
        load_profile(name), temperature=temperature, abstention=abstention, bias=bias
    )
    for result in Simulator(0, profile).answer(asks(8, question, sides, repeat=repeat)):
        answer = result.answers["q"]
        assert validate(kind, options, msgspec.structs.replace(answer)) == answer
        assert sum(answer.probabilities.values()) == pytest.approx(1)
