"""Fitted profiles: the bundled ones, and how a table meets a question that it wasn't made for."""

import json

import msgspec
import numpy as np
import pytest

from jevsim.core.bundled import FIXTURES
from jevsim.core.errors import InputError
from jevsim.core.wire.queries import GivenLabels, Sides
from jevsim.core.wire.questions import Question
from jevsim.simulator.judge import Simulator
from jevsim.simulator.profiles import Profile, Table, Traits, encode_profile, load_profile
from jevsim.simulator.shapes import BaseRates
from jevsim.simulator.trials import case_streams, judge_streams, simulate_labels, verdict_model
from scripts.build_profiles import build
from tests.simulator.asking import (
    CHOICE,
    NOUL,
    SCORE,
    SIDES,
    VERDICT,
    VERDICT_SIDES,
    asks,
    labelled,
    probabilities,
    sentence_asks,
    true_indexes,
)

COUNTED = {
    "jev-ragtruth": "ragtruth-response",
    "jev-ragtruth-sentence": "ragtruth-sentence",
    "jev-halueval": "halueval-qa",
}
VERDICTS = Table(
    type="verdict",
    options=["pass", "fail", "review"],
    rows={"pass": [[30, 0.7, 0.1, 0.2]], "fail": [[10, 0.15, 0.85, 0]]},
)
NOULS = Table(
    type="noul", options=["false", "true"], rows={"false": [[1, 0.6, 0.4]], "true": [[1, 0.1, 0.9]]}
)


def answer(tables, question, sides=None, given=None, **traits):
    simulator = Simulator(0, Profile(name="p", tables=tables, **traits))
    results = simulator.answer(asks(len(given), question, sides, given))
    return probabilities(results).tolist(), " ".join(simulator.notes)


def test_the_bundled_profiles_are_what_the_script_builds():
    built = {f"{profile.name}.json": encode_profile(profile) for profile in build()}
    assert {path.name: path.read_bytes() for path in (FIXTURES / "profiles").iterdir()} == built


def curve_point(tp, fp, fn, tn, failures, total):
    decided = tp + fp + fn + tn
    return [decided / total, (tp + tn) / decided, tp / (tp + fp), tp / failures]


@pytest.mark.parametrize("name", COUNTED)
def test_profiles_from_counts_give_the_published_curve_at_100_000_cases(name):
    published = json.loads((FIXTURES / "published/jeval-counts.json").read_bytes())
    curve = published["runs"][COUNTED[name]]["curve"]
    tp, fp, fn, tn = (curve[0][cell] for cell in ("tp", "fp", "fn", "tn"))
    fails = np.arange(100_000) < round(100_000 * (tp + fn) / (tp + fp + fn + tn))
    _, [pass_mass], [fail_mass] = simulate_labels(load_profile(name), fails, [0])
    for point in curve:
        says_fail = fail_mass >= point["threshold"]
        says_pass = (pass_mass >= point["threshold"]) & ~says_fail
        cells = (says_fail & fails, says_fail & ~fails, says_pass & fails, says_pass & ~fails)
        got = curve_point(*map(np.sum, cells), fails.sum(), len(fails))
        counts = (point[cell] for cell in ("tp", "fp", "fn", "tn"))
        assert got == pytest.approx(curve_point(*counts, tp + fn, tp + fp + fn + tn), abs=0.01)


@pytest.mark.parametrize("name", ["default", "jev-ragtruth", "jev-pubmedqa", "jev-helpsteer2"])
def test_trials_and_runs_have_one_judge(name, monkeypatch):
    """Given the same streams, they give the same masses, however many options share a side."""
    profile = msgspec.structs.replace(load_profile(name), temperature=0.8, bias=0.3)
    streams = case_streams([5], 200)
    model = verdict_model(profile, "q", fail_rate=0.25)
    trial = judge_streams(model, streams, np.arange(200) % 4 == 0)
    put = asks(200, VERDICT, Sides(("yes",), ("no", "unclear")), labelled(200, 4))
    digest = put[0].questionnaire.digests["q"]
    monkeypatch.setattr(
        "jevsim.simulator.draws.state_stream", lambda _, state: int(streams[0, int(state)]) ^ digest
    )
    rates = {"q": BaseRates({"pass": 0.75, "fail": 0.25})}
    answers = probabilities(Simulator(0, profile, rates).answer(put))
    assert answers[:, 0] == pytest.approx(trial.pass_mass[0])
    assert answers[:, 1:].sum(axis=1) == pytest.approx(trial.fail_mass[0])


def test_a_table_answers_its_own_kind_of_question_without_a_note():
    both = [GivenLabels("pass"), GivenLabels("fail")]
    expected = [[0.7, 0.1, 0.2], [0.15, 0.85, 0]]
    assert answer([NOULS, VERDICTS], VERDICT, VERDICT_SIDES, both) == (expected, "")
    assert answer([VERDICTS, NOULS], NOUL, SIDES["noul"], both) == ([[0.1, 0.9], [0.6, 0.4]], "")


def test_a_table_gives_the_base_rate_unless_one_is_set():
    def fail_rate(**traits):
        simulator = Simulator(0, Profile(tables=[VERDICTS], **traits))
        results = simulator.answer(asks(3000, VERDICT, VERDICT_SIDES))
        return true_indexes(results, VERDICT).mean()

    assert (fail_rate(), fail_rate(base_rate=0.6)) == pytest.approx((0.25, 0.6), abs=0.025)


def test_a_table_of_sentences_gives_the_rate_of_sentences():
    simulator = Simulator(0, load_profile("jev-ragtruth-sentence"))
    results = simulator.answer(sentence_asks(2000, 5))
    fails = np.array([result.topics["q"] for result in results]) == "fail"
    assert fails.mean() == pytest.approx(392 / 2413, abs=0.01)
    assert simulator.notes == []


@pytest.mark.parametrize(
    ("name", "put", "note"),
    [
        ("jev-ragtruth-sentence", asks(3, VERDICT, VERDICT_SIDES), "is for single sentences"),
        ("jev-ragtruth", sentence_asks(3, 2), "is for whole cases"),
    ],
)
def test_sentences_and_cases_are_not_mixed_up_silently(name, put, note):
    simulator = Simulator(0, load_profile(name))
    simulator.answer(put)
    simulator.answer(put)
    [only] = simulator.notes
    assert note in only


def test_pass_and_true_stand_for_one_another():
    answers, notes = answer(
        [NOULS], VERDICT, VERDICT_SIDES, [GivenLabels("pass"), GivenLabels("fail")]
    )
    assert answers == [[0.9, 0.1, 0], [0.4, 0.6, 0]]
    assert "its true stands for pass" in notes
    answers, notes = answer([VERDICTS], NOUL, Sides(graded=False), [GivenLabels(option="false")])
    assert answers == [[0.85, 0.15]]
    assert "pass stands for a noul's true" in notes


def test_another_size_gets_a_parametric_judge_as_far_above_chance():
    # Right 80% of the time between two answers is 60% of the way up; among four that is 70%.
    rows = {"false": [[8, 1, 0], [2, 0, 1]], "true": [[2, 1, 0], [8, 0, 1]]}
    table = msgspec.structs.replace(NOULS, rows=rows)
    simulator = Simulator(0, Profile(tables=[table]))
    results = simulator.answer(asks(5000, CHOICE))
    right = probabilities(results).argmax(axis=1) == true_indexes(results, CHOICE)
    assert right.mean() == pytest.approx(0.7, abs=0.02)
    assert simulator.notes == [
        "The profile, on bare questions: the table is for a noul, so a choice of 4 options gets a "
        "calibrated parametric judge that is as far above chance: accuracy 0.70."
    ]


def test_options_go_by_name_or_else_by_position():
    table = Table(type="choice", options=["a", "b"], rows={"a": [[1, 0.8, 0.2]], "b": [[1, 0, 1]]})

    def ask(*options):
        question = Question("choice", "?", dict.fromkeys(options))
        return answer([table], question, Sides(graded=False), [GivenLabels(option="a")])

    assert ask("b", "a") == ([[0.2, 0.8]], "")
    answers, notes = ask("x", "a")
    assert answers == [[0, 1]]
    assert "matched by position" in notes


def test_a_truth_without_answers_borrows_from_the_nearest():
    table = Table(type="score", options=list("01234"), rows={"2": [[1, 0, 0.1, 0.6, 0.2, 0.1]]})
    answers, notes = answer([table], SCORE, Sides(graded=False), [GivenLabels(option="3")])
    assert answers == [[0, 0, 0.1, 0.6, 0.3]]
    assert "no answers for the truth 0, 1, 3, 4" in notes


def test_a_label_that_the_table_lacks_gets_the_parametric_judge():
    answers, notes = answer(
        [VERDICTS], VERDICT, VERDICT_SIDES, [GivenLabels("skipped"), GivenLabels("review")]
    )
    assert answers[1] == [0, 0, 1]
    assert "no answers for the label review" in notes


def test_a_rubrics_own_table_comes_first():
    other = msgspec.structs.replace(VERDICTS, rubric="other")
    own = msgspec.structs.replace(NOULS, rubric="q")
    assert answer([other, own], VERDICT, VERDICT_SIDES, [GivenLabels("pass")])[0] == [[0.9, 0.1, 0]]
    assert (
        "fitted to rubric 'other'"
        in answer([other], VERDICT, VERDICT_SIDES, [GivenLabels("pass")])[1]
    )


def test_traits_apply_on_top_of_a_table_but_accuracy_replaces_it():
    def ask(**traits):
        return answer([NOULS], NOUL, SIDES["noul"], [GivenLabels("pass")], **traits)

    assert ask(temperature=2)[0] == [[0.25, 0.75]]
    assert ask(bias=np.log(9))[0] == [[0.5, 0.5]]
    assert ask(abstention=1)[0] == [[0.45, 0.55]]
    assert ask(rubrics={"q": Traits(accuracy=1)})[0] == [[0, 1]]
    with pytest.raises(InputError, match="accuracy is that of its table"):
        ask(accuracy=0.9)
