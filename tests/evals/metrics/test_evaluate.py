import asyncio
import threading

import numpy as np
import pytest

import jevsim
from jevsim import (
    AsyncConfig,
    DisplayConfig,
    ErrorConfig,
    InputError,
    JevEval,
    JevsimError,
    LLMTestCase,
    MissError,
    MissingTestCaseParamsError,
    Noul,
    assert_test,
    evaluate,
)
from tests.evals.metrics.booking import STATEMENT, conversation, metric, reply


@pytest.fixture
def jev(jev):
    """Answers a conversation's first question with the number that is its scenario."""
    jev.respond = lambda body: reply(float(body["state"]["test_case"].get("scenario", 1)))
    return jev


def cases(*probabilities):
    return [conversation(scenario=str(p)) for p in probabilities]


def first_question(**settings):
    return metric(questions=[Noul(STATEMENT)], **settings)


def scores(evaluation):
    return [[data.score for data in result.metrics_data] for result in evaluation.test_results]


def test_each_case_gets_its_own_result_and_the_table_sums_them_up(jev, capsys):
    booking, single = first_question(), JevEval("Reply", ["input"], [Noul("So.")], threshold=None)
    single.include_reason = False
    given = [*cases(0.9, 0.2, 0.7), LLMTestCase("Hi?", name="[b]old\x1b")]
    evaluation = evaluate(test_cases=given, metrics=[booking, single])
    assert scores(evaluation) == [[0.9], [0.2], [0.7], [1.0]]
    assert [result.success for result in evaluation.test_results] == [True, False, True, None]
    assert evaluation.test_results[3].input == "Hi?"
    assert booking.score is None
    text = " ".join(capsys.readouterr().out.split())
    assert "test_case_1 Booking fail 0.200 0.5" in text
    assert "[b]old\\x1b Reply scored 1.000 none" in text
    # Wilson's interval for 2 of 3, as statsmodels gives it.
    assert "Booking 0.600 2 of 3 66.7% (20.8-93.9) 0" in text
    assert "Answered by fake-judge-1." in text
    assert "SIMULATED" not in text


def test_a_simulated_evaluation_says_so_and_equals_single_measurements(capsys):
    given, booking = cases(*range(30)), metric()
    with jevsim.use("simulated", seed=4):
        evaluation = evaluate(given, [booking])
        assert scores(evaluation) == [[booking.measure(case)] for case in given]
    assert (evaluation.simulated, evaluation.evaluation_cost) == (True, None)
    text = capsys.readouterr().out
    assert text.startswith("SIMULATED")
    assert "not measured" in text
    assert " pass " not in text


def test_requests_go_side_by_side_even_inside_a_running_loop(jev):
    all_arrived = threading.Barrier(4, timeout=10)
    jev.respond = lambda body: (all_arrived.wait(), reply())[1]

    async def main():
        return evaluate(cases(1, 2, 3, 4), [first_question()])

    assert scores(asyncio.run(main())) == [[0.9]] * 4


@pytest.mark.parametrize(
    ("async_mode", "config"), [(False, None), (True, AsyncConfig(run_async=False))]
)
def test_requests_can_go_one_at_a_time(jev, async_mode, config):
    jev.delay = 0.02
    with jevsim.use("live"):
        evaluate(cases(0, 1, 0.5), [first_question(async_mode=async_mode)], async_config=config)
    assert (len(jev.requests), jev.most_busy) == (3, 1)


def test_a_bad_case_stops_it_before_anything_is_paid_for(jev):
    given = [*cases(0.9), conversation(scenario=None)]
    with pytest.raises(MissingTestCaseParamsError, match=r"test_case_1, Booking.*`scenario`"):
        evaluate(given, [first_question()])
    assert not jev.requests
    skipping = ErrorConfig(skip_on_missing_params=True)
    assert scores(evaluate(given, [first_question()], error_config=skipping)) == [[0.9], []]


def test_an_error_raises_unless_ignored_and_is_never_a_score(jev, capsys):
    with pytest.raises(JevsimError, match=r"test_case_1.*not a probability"):
        evaluate(cases(0.9, 7), [first_question()])
    capsys.readouterr()
    evaluation = evaluate(
        cases(0.9, 7),
        [first_question()],
        error_config=ErrorConfig(ignore_errors=True),
        display_config=DisplayConfig(print_results=False),
    )
    assert scores(evaluation) == [[0.9], [None]]
    assert evaluation.test_results[1].success is False
    assert (evaluation.summaries[0].failed, evaluation.summaries[0].errors) == (0, 1)
    assert capsys.readouterr().out == ""


def test_a_miss_is_never_ignored(tape):
    tape.touch()
    with pytest.raises(MissError, match="2 requests"), jevsim.use("replay", cassette=tape):
        evaluate(cases(0, 1), [metric()], error_config=ErrorConfig(ignore_errors=True))


@pytest.mark.parametrize(
    ("given", "metrics", "problem"),
    [
        ([], [metric()], "`test_cases` is empty"),
        (conversation(), [metric()], "must be a list"),
        ([conversation()], [], "at least one metric"),
        ([conversation()], [object()], "not jevsim's JevEval"),
        ([LLMTestCase("Hi?")], [metric()], "no metric fits test_case_0"),
    ],
)
def test_bad_arguments_are_named(jev, given, metrics, problem):
    with pytest.raises(InputError, match=problem):
        evaluate(given, metrics)


def test_assert_test_fails_with_the_breakdown(jev):
    assert_test(*cases(0.9), [first_question()])
    with pytest.raises(AssertionError, match=rf"score 0.200, threshold 0.5\n  1. {STATEMENT}"):
        assert_test(*cases(0.2), [first_question()])


def test_a_flaky_failure_only_warns(jev):
    with pytest.warns(UserWarning, match="flaky"):
        assert_test(*cases(0.6), [first_question(), first_question(threshold=0.9, flaky=True)])
    with pytest.warns(UserWarning, match="flaky"):
        assert_test(conversation(scenario="0.2", flaky=True), [first_question()])


@pytest.mark.parametrize("settings", [{"threshold": None}, {"flaky": True}])
def test_an_assertion_that_cannot_fail_is_refused(jev, settings):
    with pytest.raises(InputError, match="nothing can fail"):
        assert_test(*cases(0.2), [first_question(**settings)])


def test_a_threshold_from_numpy_gives_verdicts_that_count(jev):
    booking = first_question(threshold=np.linspace(0, 1, 3)[1])
    (summary,) = evaluate(cases(0.9, 0.2), [booking]).summaries
    assert (summary.passed, summary.failed) == (1, 1)
    with pytest.raises(AssertionError, match=r"score 0\.200"):
        assert_test(*cases(0.2), [booking])


def test_assert_test_refuses_a_metric_that_it_would_never_run(jev):
    single = JevEval("Reply", ["input"], [Noul("So.")])
    with pytest.raises(InputError, match=r"Reply .* needs an LLMTestCase"):
        assert_test(*cases(0.9), [first_question(), single])
    assert not jev.requests


def test_the_summary_owns_up_to_skipped_cases(jev, capsys):
    given = [*cases(0.9), conversation(scenario=None)]
    evaluate(given, [first_question()], error_config=ErrorConfig(skip_on_missing_params=True))
    assert "Booking skipped 1 test case " in capsys.readouterr().out


def test_habits_from_deepeval_carry_over(jev):
    booking = first_question(strict_mode=None, verbose_mode=True)
    assert booking.measure(*cases(0.9), _show_indicator=False) == 0.9
    assert asyncio.run(booking.a_measure(*cases(0.9), _show_indicator=False)) == 0.9
    (result,) = evaluate(cases(0.9), [booking]).test_results
    assert (result.input, result.actual_output, len(result.turns)) == (None, None, 4)
