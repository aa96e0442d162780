import asyncio
import threading
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jevsim
from jevsim import (
    Choice,
    ConversationalTestCase,
    InputError,
    JevEval,
    JevsimError,
    LLMTestCase,
    MissError,
    MissingTestCaseParamsError,
    MultiTurnParams,
    Noul,
    Score,
    SingleTurnParams,
    Turn,
    TypeSafeModel,
)
from jevsim.core.wire.answers import noul_answer
from jevsim.evals.metrics.scoring import Scorer, format_score
from tests.evals.metrics.booking import FEE, SETTLED, STATEMENT, TURNS, conversation, metric, reply
from tests.fake_jev import FakeJev


def measured(jev, answers=None, **settings):
    jev.script.append(answers or reply())
    booking = metric(**settings)
    assert booking.measure(conversation()) == booking.score
    return booking


def test_the_worked_example(jev):
    booking = measured(jev)
    assert (round(booking.score, 3), booking.success, booking.reason) == (0.545, True, None)
    common = {"weight": 1.0, "applicable": True}
    assert booking.score_breakdown == [
        common
        | {"question": STATEMENT, "type": "noul", "value": 0.9, "confidence": None}
        | {"probabilities": {"true": 0.9, "false": 0.1}},
        common
        | {"question": SETTLED, "type": "score", "value": 0.55, "confidence": 0.7}
        | {"probabilities": {"Untouched": 0.1, "Under way": 0.7, "Done": 0.2}},
        common
        | {"question": FEE, "type": "choice", "value": pytest.approx(0.184, abs=5e-4)}
        | {"probabilities": reply()[1]["answers"]["q_2"]["probabilities"], "confidence": 0.65},
    ]
    assert len(jev.requests) == 1


def test_the_worked_example_fails_with_the_choice_at_weight_2(jev):
    booking = measured(jev, fee_weight=2)
    assert booking.score == pytest.approx((0.9 + 0.55 + 2 * 0.175 / 0.95) / 4)
    assert booking.success is booking.is_successful() is False


def test_a_choice_drops_out_at_half(jev):
    booking = measured(jev, reply(fee=(0.0, 0.0, 0.5, 0.5)))
    assert booking.score == pytest.approx(0.725)
    assert [entry["applicable"] for entry in booking.score_breakdown] == [True, True, False]


@pytest.mark.parametrize("strict", [False, True])
def test_the_score_is_1_where_nothing_applies(strict):
    booking = metric(questions=[Choice(FEE, {"no": 0, "n/a": None})], strict_mode=strict)
    with jevsim.use("simulated") as controls:
        controls.pin(FEE, answer={"no": 0.1, "n/a": 0.9})
        assert booking.measure(conversation()) == 1


@pytest.mark.parametrize(
    ("answers", "score", "passed"),
    [
        (reply(), 0, [True, False, False]),
        (reply(0.5, (0.3, 0.3, 0.4), (0.3, 0.2, 0.1, 0.4)), 1, [True, True, True]),
        (reply(0.6, (0, 0, 1), (0, 0, 0.1, 0.9)), 1, [True, True, None]),
        (reply(0.49, (0, 0.5, 0.5), (0.5, 0.5, 0, 0)), 0, [False, False, True]),
    ],
)
def test_strict_mode(jev, answers, score, passed):
    booking = measured(jev, answers, strict_mode=True, threshold=0.2)
    assert (booking.score, booking.threshold, booking.success) == (score, 1, bool(score))
    assert [entry["passed"] for entry in booking.score_breakdown] == passed


def test_no_threshold_gives_a_score_and_no_verdict(jev):
    booking = measured(jev, threshold=None)
    assert (round(booking.score, 3), booking.success) == (0.545, None)


def test_verbose_mode_prints_each_question_as_text(jev, capsys):
    measured(jev, verbose_mode=True)
    assert "value 0.550, weight 1: Untouched 0.10, Under way 0.70" in capsys.readouterr().out
    with jevsim.use("simulated"):
        metric(questions=[Noul("\x1b[2J")], verbose_mode=True).measure(conversation())
    assert "1. \\x1b[2J" in capsys.readouterr().out


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(1e-3, 1e3)), min_size=1, max_size=6))
def test_the_score_lies_among_the_values_whatever_the_weights_scale(pairs):
    answers = {f"q_{index}": noul_answer(p) for index, (p, _) in enumerate(pairs)}
    plain, scaled = (
        Scorer([Noul("x", weight=w * scale) for _, w in pairs], strict=False).score(answers)[0]
        for scale in (1, 7)
    )
    assert plain == pytest.approx(scaled)
    assert min(pairs)[0] - 1e-12 <= plain <= max(pairs)[0] + 1e-12


@pytest.mark.parametrize(
    ("score", "shown"), [(0.54474, "0.545"), (0.49996, "0.49996"), (0.5 - 1e-16, "0.500")]
)
def test_a_near_miss_is_printed_as_one(score, shown):
    assert format_score(score, 0.5) == shown


def test_a_model_brings_its_own_key_address_and_price():
    with FakeJev() as server:
        model = TypeSafeModel("jev-1.14.0", server.key, 1e-6, base_url=server.url)
        booking = measured(server, system_one_model=model)
    assert server.requests[0]["model"] == "jev-1.14.0"
    assert (booking.input_tokens, booking.output_tokens) == (400, 90)
    assert booking.evaluation_cost == pytest.approx(0.0004)
    assert server.key not in repr(booking)


def test_only_jevs_answers_get_jevs_price(jev):
    assert measured(jev).evaluation_cost is None
    priced = measured(jev, reply(model="jev-1.14.0"))
    assert priced.evaluation_cost == pytest.approx(400 * 0.042e-6)


def test_going_live_without_a_key_says_so(jev, monkeypatch):
    measured(jev)
    monkeypatch.delenv("TYPESAFE_API_KEY")
    with pytest.raises(JevsimError, match="needs a key"):
        metric().measure(conversation())


def test_an_invalid_answer_is_an_error_and_no_score(jev):
    booking = measured(jev)
    status, body = reply()
    body["answers"]["q_2"]["probabilities"] = {"other": 1.0}
    jev.script.append((status, body))
    with pytest.raises(JevsimError, match=r"q_2.*'other' is not an option"):
        booking.measure(conversation())
    assert (booking.score, booking.success) == (None, False)


def test_replay_survives_new_weights_but_not_a_new_word(jev, tape):
    with jevsim.use("record", cassette=tape):
        recorded = measured(jev)
    with jevsim.use("replay", cassette=tape):
        again = metric()
        assert again.measure(conversation()) == recorded.score
        assert (again.simulated, again.input_tokens) == (False, 400)
        assert metric(fee_weight=2, threshold=0.9).measure(conversation()) < 0.5
    missed = pytest.raises(MissError, match="cancels")
    with missed, jevsim.use("replay", cassette=tape), suppress(Exception):
        again.measure(conversation(scenario="A guest cancels a booking."))
    assert again.score is None
    assert len(jev.requests) == 1


def test_a_simulated_result_repeats_and_is_marked():
    first, second, other = metric(), metric(), metric()
    for seed, booking in ((1, first), (1, second), (2, other)):
        with jevsim.use("simulated", seed=seed):
            booking.measure(conversation())
    assert first.score_breakdown == second.score_breakdown != other.score_breakdown
    assert first.simulated
    assert (first.evaluation_cost, first.input_tokens, first.output_tokens) == (None, None, None)


def test_a_measure_leaves_the_loop_free_and_returns_each_its_own_score(jev):
    both_arrived = threading.Barrier(2, timeout=10)

    def respond(body):
        both_arrived.wait()
        return reply(noul=float(body["state"]["test_case"]["scenario"]))

    jev.respond = respond
    booking = metric(questions=[Noul(STATEMENT)])

    async def main():
        cases = [conversation(scenario=p) for p in ("0.2", "0.8")]
        return await asyncio.gather(*map(booking.a_measure, cases))

    assert asyncio.run(main()) == [0.2, 0.8]


def test_only_listed_fields_are_sent(jev):
    case = conversation(metadata={"label": "fail"}, expected_outcome="Moved.")
    metric(evaluation_params=[]).measure(case)
    assert jev.requests[0]["state"] == {"turns": TURNS}


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda: Choice("Which?"), "2 to 255 options, and has 0"),
        (lambda: Choice("Which?", options={}), "2 to 255 options, and has 0"),
        (lambda: Choice("Which?", ["a", "b"]), "`options` with credits"),
        (lambda: Choice("Which?", {"a": None, "b": None}), "None for every credit"),
        (lambda: Choice("Which?", {"a": 2, "b": 0}), "gives 'a' the credit 2"),
        (lambda: Choice("Which?", {"a": float("nan"), "b": 0}), "the credit nan"),
        (lambda: Choice("Which?", {" ": 1, "b": 0}), "name is blank"),
        (lambda: Noul("So.", weight=0), "the weight 0"),
        (lambda: Noul("So.", weight=float("inf")), "the weight inf"),
        (lambda: Noul(" "), "some text as its `statement`"),
        (lambda: Score("How?", ["only"]), "2 to 10 levels, and has 1"),
        (lambda: Score("How?", list("abcdefghijk")), "and has 11"),
        (lambda: Score("How?", "ab"), "a list for `levels`"),
        (lambda: Score("How?", ["a", "a"]), "the same level twice"),
        (lambda: metric(questions=[]), "at least one Noul"),
        (lambda: metric(questions=["Is it?"]), "must be a Noul, Score or Choice"),
        (lambda: metric(questions=[Noul("a", weight=1e308)] * 2), "too large"),
        (lambda: metric(threshold=50), "the threshold is 50"),
        (lambda: metric(evaluation_params=["senario"]), "Did you mean 'scenario'"),
        (lambda: metric(evaluation_params=[SingleTurnParams.INPUT]), "not among MultiTurnParams"),
        (lambda: metric(evaluation_params=MultiTurnParams.SCENARIO), "must be a list"),
        (lambda: metric(system_one_model=3), "a name or a TypeSafeModel"),
        (lambda: metric(include_reason=True, model=3), "generate"),
        (lambda: JevEval("Plain", [], [Noul("So.")]), "`evaluation_params` is empty"),
        (lambda: TypeSafeModel(cost_per_input_token=-1), "0 or more"),
        (lambda: Turn(role="system", content="Hi."), "'user' or 'assistant'"),
        (lambda: ConversationalTestCase(turns=[]), "at least one Turn"),
        (lambda: metric().measure(LLMTestCase("a", "b")), "needs a ConversationalTestCase"),
        (lambda: metric().measure(conversation(scenario="\ud800")), "can't be sent as JSON"),
    ],
)
def test_bad_input_is_named(jev, make, problem):
    with pytest.raises(InputError, match=problem):
        make()
    assert not jev.requests


def test_a_case_that_lacks_a_listed_field_is_named(jev):
    with pytest.raises(MissingTestCaseParamsError, match="no `scenario` or `chatbot_role`"):
        metric(evaluation_params=["scenario", "chatbot_role"]).measure(conversation(scenario=None))
    single = JevEval("Plain", ["input", "actual_output"], [Noul("So.")])
    with pytest.raises(MissingTestCaseParamsError, match="no `actual_output`"):
        single.measure(LLMTestCase(input="Hello?", actual_output=""))
    assert not jev.requests


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("scenario", float("nan"), "`scenario` must be text, not nan"),
        ("context", map(str, "ab"), "`context` must be a list, not <map"),
        ("context", np.array(["a", "b"]), "`context` must be a list, not array"),
        ("turns", [], "at least one Turn"),
    ],
)
def test_a_field_of_the_wrong_type_is_never_judged(jev, name, value, problem):
    case = conversation(context=["Open on Sundays."])
    setattr(case, name, value)
    with pytest.raises(InputError, match=problem):
        metric(evaluation_params=["scenario", "context"]).measure(case)
    assert not jev.requests


def test_tasks_that_ask_the_same_each_replay_their_own_answer(jev, tape):
    jev.delay = 0.01

    async def main():
        return await asyncio.gather(*(metric().a_measure(conversation()) for _ in range(6)))

    with jevsim.use("record", cassette=tape):
        recorded = asyncio.run(main())
    assert (len(set(recorded)), jev.most_busy) == (6, 1)
    with jevsim.use("replay", cassette=tape):
        assert asyncio.run(main()) == recorded
