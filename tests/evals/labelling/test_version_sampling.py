from collections import Counter
from pathlib import Path

import pytest

from jevsim.evals.labelling.review import PageRequest, QueueReview
from jevsim.evals.labelling.store import QueueStore
from tests.evals.compare.versions.apps import compare, label, outputs, read_rows, write_version

QUEUE = ("--labels", "queue.jsonl")


def sample(cli, a, b, size, queue="queue.jsonl", *flags):
    done = cli("sample", a, b, "-n", size, "-o", queue, *flags)
    assert done.code == 0, done.text
    return done


def writers(rows):
    return Counter(row["output"].split()[3][0] for row in rows)


def test_only_changed_outputs_are_chosen_and_both_of_a_case(cli):
    a = write_version("a", outputs("a", 100))
    b = write_version("b", outputs("b", 30) + outputs("a", 70))
    assert "Added 21 of the 60 changed outputs" in sample(cli, a, b, 21).text
    sample(cli, a, b, 19)
    cases = Counter(row["caseId"] for row in read_rows("queue.jsonl"))
    assert (len(cases), set(cases.values())) == (20, {2})
    assert max(cases) < "c030"
    assert "only 20 outputs could be added" in sample(cli, a, b, 99).text


@pytest.mark.parametrize("size", [40, 41])
def test_the_queue_is_the_same_whichever_version_is_the_baseline(cli, size):
    a = write_version("a", outputs("a", 60, failing=range(9)), metadata=lambda _: {"app": "old"})
    b = write_version("b", outputs("b", 60, chance=0.4), metadata=lambda _: {"app": "new"})
    sample(cli, a, b, size, "one.csv")
    sample(cli, b, a, size, "other.csv")
    assert Path("one.csv").read_bytes() == Path("other.csv").read_bytes()
    assert ".json" not in Path("one.csv").read_text()


@pytest.mark.parametrize("name", ["queue.csv", "queue.xlsx"])
def test_the_page_labels_both_outputs_of_a_case_and_shows_no_verdict(cli, name):
    a = write_version("a", outputs("a", 6))
    b = write_version("b", outputs("b", 6, failing=[0, 1, 2]))
    sample(cli, a, b, 12, name)
    review = QueueReview(QueueStore(Path(name)))
    view = review.show(PageRequest(tab="1", reviewer="kim"))
    while check := view["check"]:
        verdict = "fail" if "wrong" in check["text"]["output"][0].text else "pass"
        view = review.save(PageRequest(tab="1", reviewer="kim", key=check["key"], label=verdict))
    assert review.review(PageRequest(tab="1", reviewer="kim", reveal=True))["judge"] is None
    _, found = compare(cli, a, b, "--labels", name)
    assert (found["labelCounts"], found["difference"]["value"]) == ([6, 6], 0.5)


def test_the_baselines_labels_serve_the_next_candidate(cli):
    a, b, c = (write_version(name, outputs(name, 200, failing=range(40))) for name in "abc")
    sample(cli, a, b, 100)
    label()
    _, first = compare(cli, a, b, *QUEUE)
    done, found = compare(cli, a, c, *QUEUE)
    assert (done.code, found["basis"]) == (2, "judge")
    sample(cli, a, c, 50, "queue.jsonl", "--seed", 7)
    assert writers(label()) == {"a": 50, "b": 50, "c": 50}
    assert compare(cli, a, c, *QUEUE)[1]["difference"] == first["difference"]
    assert compare(cli, a, b, *QUEUE)[1] == first


@pytest.mark.parametrize("labelled", [None, 90])
def test_reused_labels_are_weighed_by_the_new_comparisons_chances(cli, labelled):
    """B changed only the quarter on which A always fails, and most of A's labels are there."""
    baseline = outputs("a", 400, failing=range(100), chance=0.1)
    a = write_version("a", baseline)
    b = write_version("b", outputs("b", 100, chance=0.1) + baseline[100:])
    c = write_version("c", outputs("c", 400, chance=0.1))
    sample(cli, a, b, 180)
    label()
    sample(cli, a, c, 300)
    label(count=labelled)
    assert compare(cli, a, c, *QUEUE)[1]["difference"]["value"] == pytest.approx(-0.25, abs=0.06)


def test_a_round_that_is_not_begun_changes_nothing(cli):
    a = write_version("a", outputs("a", 100, failing=range(30)))
    b = write_version("b", outputs("b", 100, failing=range(50), chance=0.3))
    sample(cli, a, b, 60)
    label()
    before = compare(cli, a, b, *QUEUE)[1]["difference"]
    sample(cli, a, b, 140)
    assert compare(cli, a, b, *QUEUE)[1]["difference"] == before


def test_a_queue_of_the_baseline_alone_can_be_continued(cli):
    a = write_version("a", outputs("a", 60, failing=range(6)))
    b = write_version("b", outputs("b", 60, failing=range(30)))
    cli("sample", a, "-n", 60, "-o", "queue.jsonl")
    label()
    sample(cli, a, b, 30)
    assert writers(label()) == {"a": 60, "b": 30}
    done, found = compare(cli, a, b, *QUEUE)
    assert (done.code, found["labelCounts"]) == (0, [60, 30])
    assert found["difference"]["value"] == pytest.approx(0.4)


def test_versions_that_met_other_judges_or_did_not_change_are_not_sampled(cli):
    a = write_version("a", outputs("a", 9))
    b = write_version("b", outputs("b", 9), provider={"model": "another"})
    assert "the judge's model" in cli("sample", a, b, "-n", 4, "-o", "queue.csv").text
    assert "nothing to label" in cli("sample", a, a, "-n", 4, "-o", "queue.csv").text
    assert not Path("queue.csv").exists()
