"""Of the answers that say 0.8, 80% are right; and each trait does what its name says."""

import numpy as np
import pytest
from scipy.special import logit

from jevsim.cli.gating import without_gc
from jevsim.core.errors import InputError
from jevsim.core.wire.queries import BARE, GivenLabels, Sides
from jevsim.core.wire.questions import Question
from jevsim.evals.rubrics.checks import Scores, Thresholds
from jevsim.simulator.judge import Simulator
from jevsim.simulator.profiles import Profile, Traits
from jevsim.simulator.shapes import BaseRates
from tests.simulator.asking import (
    CHOICE,
    NOUL,
    QUESTIONS,
    SCORE,
    SIDES,
    VERDICT,
    VERDICT_SIDES,
    asks,
    ece,
    labelled,
    probabilities,
    sentence_asks,
    side_mass,
    true_indexes,
)

MANY = 100_000
SOME = 10_000


@pytest.fixture(autouse=True)
def no_collector():
    """Searching this many answers for cycles would take longer than making them."""
    with without_gc():
        yield


@pytest.mark.parametrize("kind", QUESTIONS)
def test_calibrated_and_as_accurate_as_set_on_its_own_truth(kind):
    results = Simulator(1).answer(asks(MANY, QUESTIONS[kind]))
    answers = probabilities(results)
    right = answers.argmax(axis=1) == true_indexes(results, QUESTIONS[kind])
    assert ece(answers.max(axis=1), right) < 0.01
    assert right.mean() == pytest.approx(0.85, abs=0.01)


@pytest.mark.parametrize("kind", QUESTIONS)
def test_calibrated_on_given_labels_of_which_a_tenth_fail(kind):
    question, sides = QUESTIONS[kind], SIDES[kind]
    simulator = Simulator(2, rates={"q": BaseRates({"pass": 0.9, "fail": 0.1})})
    results = simulator.answer(asks(MANY, question, sides, labelled(MANY, 10)))
    answers, truths = probabilities(results), true_indexes(results, question)
    fails = np.arange(MANY) % 10 == 0
    assert (np.isin(np.array(question.options())[truths], sides.failing) == fails).all()
    assert ece(side_mass(answers, question, sides.failing), fails) < 0.01
    assert ece(answers.max(axis=1), answers.argmax(axis=1) == truths) < 0.01


@pytest.mark.parametrize(("kind", "accuracy"), [("noul", 0.6), ("choice", 0.75), ("score", 0.97)])
def test_accuracy_on_balanced_labels_is_the_setting(kind, accuracy):
    count, question, sides = 20_000, QUESTIONS[kind], SIDES[kind]
    rates = {"q": BaseRates({"pass": 0.5, "fail": 0.5})}
    simulator = Simulator(3, Profile(accuracy=accuracy), rates)
    answers = probabilities(simulator.answer(asks(count, question, sides, labelled(count, 2))))
    says_fail = side_mass(answers, question, sides.failing) >= 0.5 - 1e-9
    assert (says_fail == (np.arange(count) % 2 == 0)).mean() == pytest.approx(accuracy, abs=0.01)


@pytest.mark.parametrize("sides", [BARE, SIDES["choice"]])
def test_calibrated_on_labels_that_name_the_answer(sides):
    names = ["billing"] * 1 + ["support"] * 7 + ["legal"] * 2
    given = [GivenLabels(option=names[n % 10]) for n in range(20_000)]
    rates = {"q": BaseRates(answers={"billing": 0.1, "support": 0.7, "legal": 0.2})}
    results = Simulator(4, rates=rates).answer(asks(len(given), CHOICE, sides, given))
    assert [result.options["q"] for result in results] == [one.option for one in given]
    answers = probabilities(results)
    assert answers.mean(axis=0) == pytest.approx([0.1, 0, 0.7, 0.2], abs=0.01)
    assert ece(answers.max(axis=1), answers.argmax(axis=1) == true_indexes(results, CHOICE)) < 0.01


@pytest.mark.parametrize("sentences", [1, 3, 12])
def test_a_sentences_failure_rate_follows_from_the_cases(sentences):
    results = Simulator(5, Profile(base_rate=0.3)).answer(sentence_asks(SOME, sentences))
    fails = np.array([result.topics["q"] for result in results]) == "fail"
    assert fails.any(axis=1).mean() == pytest.approx(0.3, abs=0.015)
    assert fails.mean(axis=0) == pytest.approx(1 - 0.7 ** (1 / sentences), abs=0.015)
    assert ece(probabilities(results, "s0")[:, 0], fails[:, 0]) < 0.015


def test_a_cases_label_binds_its_sentences():
    def truths(given):
        return [result.topics["q"] for result in Simulator().answer(sentence_asks(300, 4, given))]

    assert all("fail" in sides for sides in truths(GivenLabels("fail")))
    assert all(sides == ["pass"] * 4 for sides in truths(GivenLabels("pass")))
    owed = truths(GivenLabels("fail", ("pass", None, "pass", "pass")))
    assert all(sides == ["pass", "fail", "pass", "pass"] for sides in owed)


def verdicts(profile, given=None, repeat=0):
    simulator = Simulator(6, profile)
    return probabilities(simulator.answer(asks(3000, VERDICT, VERDICT_SIDES, given, repeat)))


def log_odds(*answers):
    """The log-odds of failing, where rounding leaves them precise in every set of answers."""
    clear = np.all([(one[:, 1] > 0.15) & (one[:, 1] < 0.85) for one in answers], axis=0)
    return [logit(one[clear, 1]) for one in answers]


def test_temperature_divides_the_log_odds_and_bias_adds_to_them():
    plain, changed = log_odds(verdicts(Profile()), verdicts(Profile(temperature=2, bias=0.5)))
    assert changed == pytest.approx(plain / 2 + 0.5, abs=0.07)


def test_bias_tilts_a_score_towards_its_top():
    plain, biased = (Simulator(0, Profile(bias=b)).answer(asks(300, SCORE)) for b in (0, 4))
    moves = [
        b.answers["q"].score - a.answers["q"].score for a, b in zip(plain, biased, strict=True)
    ]
    assert min(moves) >= 0
    assert np.mean(np.array(moves) > 0) > 0.6


@pytest.mark.parametrize("pair", [(0, 1), (2, 3)])
def test_jitter_is_the_spread_between_any_two_repeats(pair):
    one, other = log_odds(*(verdicts(Profile(jitter=0.2), repeat=repeat) for repeat in pair))
    assert np.std(one - other) == pytest.approx(0.2, abs=0.02)


def test_the_first_repeat_has_no_jitter():
    assert (verdicts(Profile(jitter=3)) == verdicts(Profile(jitter=0), repeat=4)).all()


@pytest.mark.parametrize(("question", "sides"), [(VERDICT, VERDICT_SIDES), (NOUL, SIDES["noul"])])
def test_abstentions_end_in_review(question, sides):
    results = Simulator(7, Profile(accuracy=1, abstention=0.3)).answer(asks(3000, question, sides))
    masses = [side_mass(probabilities(results), question, side) for side in sides.in_order()[:2]]
    statuses = [Thresholds().status(Scores(*pair)) for pair in zip(*masses, strict=True)]
    assert statuses.count("review") / 3000 == pytest.approx(0.3, abs=0.025)


def test_a_rubrics_own_traits_win():
    profile = Profile(accuracy=0.6, rubrics={"q": Traits(accuracy=1)})
    assert set(verdicts(profile).ravel()) == {0, 1}


def test_a_truth_that_the_base_rates_rule_out_is_still_seen():
    answers = verdicts(Profile(accuracy=0.99), [GivenLabels("review")] * 3000)
    assert (answers.argmax(axis=1) == 2).mean() > 0.95


def test_a_question_with_only_one_side_answers_on_it():
    simulator = Simulator(rates={"q": BaseRates({"pass": 1.0})})
    one_sided = Sides(failing=("true", "false"))
    answers = probabilities(simulator.answer(asks(50, NOUL, one_sided, [GivenLabels("pass")] * 50)))
    assert answers.sum(axis=1) == pytest.approx(1)


def test_refuses_an_accuracy_below_chance_and_a_question_it_cannot_answer():
    with pytest.raises(InputError, match=r"below chance.*at least 0.25"):
        Simulator(0, Profile(accuracy=0.2)).answer(asks(1, CHOICE))
    with pytest.raises(InputError, match="'box' question"):
        Simulator().answer(asks(1, Question("box", "Find the logo.")))
