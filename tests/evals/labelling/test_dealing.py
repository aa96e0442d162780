import os

from jevsim.evals.benchmark.cautions import queue_warnings
from jevsim.evals.cases.labels import read_labels
from jevsim.evals.labelling import dealing
from tests.evals.labelling.queues import Tab, column, make_queue, type_in


def test_no_check_is_dealt_twice_when_one_reviewer_is_twice_as_fast(tmp_path):
    queue = make_queue(tmp_path, count=9)
    fast, slow = Tab(queue), Tab(queue, "bob")
    dealt = {tab: tab.waiting() for tab in (fast, slow)}
    for tab in (fast, fast, slow) * 3:
        check = tab.label(dealt[tab], "pass")["check"]
        dealt[tab] = check and check["key"][0]
    assert sorted(column(queue, "reviewer")) == ["ana"] * 6 + ["bob"] * 3


def test_tabs_of_one_name_each_keep_a_check_until_they_close(tmp_path):
    queue = make_queue(tmp_path, count=2)
    first, second, third = Tab(queue), Tab(queue), Tab(queue)
    assert [tab.waiting() for tab in (first, second, third, second)] == ["000", "001", None, "001"]
    assert len(third.post("/show")["held"]) == 2
    assert Tab(queue, "bob", secondOpinion=True).waiting() == "000"
    second.close()
    assert third.waiting() == "001"


def test_a_claim_ends_with_its_lease_or_its_process(tmp_path, monkeypatch):
    def gone(pid, signal):
        raise ProcessLookupError

    queue = make_queue(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(dealing, "LEASE_S", -1)
        Tab(queue).waiting()
    assert Tab(queue).waiting() == "000"
    monkeypatch.setattr(os, "kill", gone)
    last = Tab(queue)
    assert last.waiting() == "000"
    last.close()
    assert list(tmp_path.glob(".*")) == []


def test_a_reviewer_who_gets_ahead_passes_over_no_row(tmp_path):
    queue = make_queue(tmp_path, count=6)
    ana = Tab(queue)
    Tab(queue, "bob").waiting()
    ana.label(ana.waiting(), "pass")
    assert column(queue, "expected")[:2] == ["", "pass"]
    assert queue_warnings(read_labels(queue)) == []
    type_in(queue, 5, expected="fail")
    assert "pass over" in queue_warnings(read_labels(queue))[0]
