import re

from tests.evals.benchmark.runs import check, make, measure, save


def test_a_case_id_saved_as_a_decimal_joins_its_case():
    run, labels = make([("pass", check("pass")), ("fail", check("fail"))], prefix="1")
    for label in labels:
        label["caseId"] += ".0"
    found = measure(run, labels).result
    assert (found.sample_count, found.labels_without_prediction) == (2, 0)


def test_a_decimal_id_takes_no_other_label_s_place():
    run, labels = make([("pass", check("pass"))], prefix="1")
    found = measure(run, [*labels, labels[0] | {"caseId": "10.0", "expected": "fail"}]).result
    assert (found.failure_detection.accuracy, found.labels_without_prediction) == (1, 1)


def test_the_screen_explains_unlabelled_checks_and_intervals(cli):
    rows = [("fail", check("fail", 0.99)), (None, check("pass")), *[(None, check("skipped"))] * 2]
    text = re.sub(r"\s+", " ", cli("benchmark", *save(*make(rows))).text)
    assert "3 checks without a label (2 of them skipped" in text
    assert "Wilson's, widened where checks share a case" in text
    # Wilson's lower bound for 1 of 1 is 1 / (1 + 1.96 ** 2).
    assert "100.0% (21-100)" in text


def test_compare_joins_decimal_ids_too(cli):
    run, labels = make([("pass", check("pass"))], prefix="1")
    name, *flags = save(run, [labels[0] | {"caseId": "10.0"}])
    outcome = cli("compare", name, name, *flags)
    assert (outcome.code, "Right in A" in outcome.text) == (0, True)
