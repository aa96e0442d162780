"""One verdict for every check, and checks that nobody judged, earn no gate or certificate."""

import pytest

from tests.evals.benchmark.runs import check, make, result, save


def judged(caught, missed, false_alarms, passed):
    rows = [("fail", check("fail", 0.99))] * caught + [("fail", check("pass", 0.01))] * missed
    rows += [("pass", check("fail", 0.99))] * false_alarms
    return rows + [("pass", check("pass", 0.01))] * passed


@pytest.mark.parametrize(
    ("counts", "gates", "code"),
    [
        ((20, 0, 80, 0), "--min-recall 0.95", 2),
        ((20, 0, 77, 3), "--min-recall 0.95", 2),
        ((90, 0, 10, 0), "--min-accuracy 0.85", 2),
        ((90, 0, 10, 0), "--min-precision 0.85", 2),
        ((20, 0, 80, 0), "--min-recall 0.95 --min-precision 0.1", 0),
        ((20, 0, 8, 72), "--min-recall 0.95", 0),
        ((20, 0, 0, 0), "--min-recall 0.95", 0),
    ],
)
def test_always_failing_passes_no_gate(cli, counts, gates, code):
    done = cli("benchmark", *save(*make(judged(*counts))), *gates.split())
    assert (done.code, "always failing" in done.text) == (code, code == 2)


def test_always_failing_is_not_certified():
    found = result(judged(950, 0, 50, 0), target_accuracy=0.85).automation
    assert (found.suggestion.threshold, found.certified.threshold) == (None, None)
    assert "always failing" in found.certified.reason


def test_always_failing_does_not_replace_a_good_judge(cli):
    save(*make(judged(20, 0, 4, 76)), "a")
    b = save(*make(judged(20, 0, 80, 0)), "b")
    assert cli("compare", "a.json", *b, "--max-recall-drop", "0.02").code == 1


def test_checks_that_no_judge_was_asked_do_not_dilute_a_drop_in_accuracy(cli):
    skipped = [("skipped", check("skipped"))] * 450
    save(*make(judged(20, 0, 0, 30) + skipped), "a")
    b = save(*make(judged(20, 0, 10, 20) + skipped), "b")
    # 10 of the 50 judged checks broke, which is 2% of all 500.
    assert cli("compare", "a.json", *b, "--max-accuracy-drop", "0.19").code == 1
    assert cli("compare", "a.json", *b, "--max-accuracy-drop", "0.2").code == 0


def test_copies_that_share_a_label_count_once_towards_the_floor(cli):
    caught = check("fail", 0.99)
    copies = [(label, caught, {"fingerprint": "a" * 16}) for label in ["fail"] + [None] * 11]
    files = save(*make(copies + judged(0, 0, 0, 30)))
    for gate in ("benchmark --min-recall 0.9", "compare run.json --max-recall-drop 0"):
        done = cli(*gate.split(), *files)
        assert (done.code, "rests on 1 label," in done.text) == (2, True)
