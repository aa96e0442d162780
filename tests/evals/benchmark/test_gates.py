import pytest

from tests.evals.benchmark.runs import check, make, save

CAUGHT, MISSED = ("fail", check("fail", 0.9)), ("fail", check("skipped"))
PASSED = ("pass", check("pass", 0.1))
EVASIVE = [CAUGHT] + [MISSED] * 99 + [PASSED] * 100


def test_the_abstention_rate_counts_skipped_checks(cli):
    files = *save(*make([*EVASIVE[:-1], ("pass", check("review", 0.4))])), "--min-labels", 1
    outcome = cli("benchmark", *files, "--min-recall", 0.9, "--max-abstention-rate", 0.499)
    assert (outcome.code, "review and skip rate is 0.500" in outcome.text) == (1, True)
    assert cli("benchmark", *files, "--min-recall", 0.9, "--max-abstention-rate", 0.5).code == 0


def test_the_review_rate_is_that_of_a_run_in_ci(cli):
    """Skipped checks are no part of it, and too many in review exit 2."""
    rows = [("pass", check("review", 0.4))] + [PASSED] * 3 + [MISSED] * 6
    gates = *save(*make(rows * 3)), "--max-abstention-rate", 1, "--max-review-rate"
    outcome = cli("benchmark", *gates, 0.24)
    assert (outcome.code, "review rate is 0.250" in outcome.text) == (2, True)
    assert cli("benchmark", *gates, 0.25).code == 0


@pytest.mark.parametrize(
    "gate", ["--max-review-rate", "--min-precision", "--min-recall", "--min-accuracy", "--max-ece"]
)
def test_unbounded_skips_pass_no_gate(cli, gate):
    outcome = cli("benchmark", *save(*make(EVASIVE)), gate, 0.9)
    assert (outcome.code, "99 checks labelled pass or fail that" in outcome.text) == (2, True)
    rightly_skipped = [CAUGHT] * 10 + [("skipped", check("skipped"))] + [PASSED] * 100
    assert cli("benchmark", *save(*make(rightly_skipped)), gate, 0.9).code == 0


def test_a_recall_that_rests_on_reviews_exits_2_unless_they_are_bounded(cli):
    rows = [CAUGHT] * 10 + [("fail", check("review", 0.4))] * 30 + [PASSED] * 60
    gate = *save(*make(rows)), "--min-recall", 0.9
    for bound, code in (((), 2), (("--max-review-rate", 0.3), 0)):
        outcome = cli("benchmark", *gate, *bound)
        assert (outcome.code, outcome.text.count("abstained on 30 of the 40")) == (code, 1)


def test_a_recall_that_rests_on_abstaining_gets_a_warning(cli):
    flags = "--min-recall", 0.9, "--max-abstention-rate", 0.5
    warning = "abstained on 99 of the 100 labelled failures and caught 1."
    assert warning in cli("benchmark", *save(*make(EVASIVE)), *flags).text
    assert (
        "abstained on" not in cli("benchmark", *save(*make([CAUGHT] * 9 + [MISSED])), *flags).text
    )


def compare(cli, a, b, *flags):
    save(*make(a), "a")
    save(*make(b), "b")
    return cli("compare", "a.json", "b.json", *flags)


def test_skips_hide_no_new_failures(cli):
    a, b = [PASSED] * 4, [PASSED] + [("pass", check("skipped"))] * 3
    outcome = compare(cli, a, b, "--max-new-failures", 0)
    assert (outcome.code, "3 checks skipped only in B" in outcome.text) == (2, True)
    assert compare(cli, a, b, "--max-new-failures", 0, "--max-flip-rate", 0.7).code == 1
    assert compare(cli, a, b, "--max-new-failures", 0, "--max-flip-rate", 0.75).code == 0
    assert compare(cli, b, b, "--max-new-failures", 0).code == 0


def test_a_question_that_b_leaves_unanswered_is_a_drop_in_accuracy(cli):
    answered = ({"answer": True}, check("skipped", answers={"r": {"type": "noul", "noul": 0.9}}))
    b = [answered] + [({"answer": True}, check("skipped"))] * 3
    outcome = compare(
        cli, [answered] * 12, b * 3, "--labels", "a.jsonl", "--max-accuracy-drop", 0.1
    )
    assert (outcome.code, "accuracy drop is 0.750" in outcome.text) == (1, True)


def test_labelled_cases_that_both_runs_lack_pass_no_gate(cli):
    _, *labels = save(*make([PASSED] * 10), "all")
    outcome = compare(cli, [PASSED], [PASSED], *labels, "--max-accuracy-drop", 0)
    assert (outcome.code, "9 labelled cases missing" in outcome.text) == (2, True)
    assert compare(cli, [PASSED], [PASSED], *labels).code == 0


def test_errors_stay_in_the_review_rates_denominator_and_pass_no_gate(cli):
    rows = [("pass", check("review", 0.4)), PASSED] + [("fail", check("error"))] * 8
    outcome = cli("benchmark", *save(*make(rows)), "--max-review-rate", 0.2)
    assert "Sent to review 10.0% 1.8-40.4 1 of 10" in outcome.text
    assert (outcome.code, "8 labelled checks with an error" in outcome.text) == (2, True)


def test_a_run_that_can_fail_nothing_does_not_meet_a_limit_on_failures(cli):
    outcome = compare(cli, [MISSED], [MISSED], "--max-new-failures", 0)
    assert (outcome.code, "so none could fail" in outcome.text) == (2, True)


def test_a_failure_rate_passes_no_gate_if_the_reviewer_passed_over_many_rows(cli):
    judged = check("pass", 0.1)
    done, blank = (({"expected": word, "inclusion": 0.5}, judged) for word in ("pass", None))
    unchosen = [(None, judged)] * 100
    for rows, code in (([done] * 80 + [blank] * 20, 0), ([blank, *[done] * 4] * 20, 2)):
        files = save(*make(rows + unchosen))
        assert cli("benchmark", *files, "--max-failure-rate", 0.1).code == code
