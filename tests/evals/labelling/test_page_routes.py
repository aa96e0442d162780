import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from jevsim.core.files import replacing
from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.labels import read_labels
from jevsim.evals.cases.reviews import Action
from jevsim.evals.labelling.queues import editing_queue, new_row
from jevsim.evals.stats.agreement import agreement
from tests.evals.labelling.queues import REASON, Tab, column, make_queue, type_in
from tests.paths import FROZEN


@pytest.fixture
def queue(tmp_path):
    return make_queue(tmp_path)


@pytest.mark.parametrize("name", ["queue.csv", "queue.xlsx", "queue.jsonl"])
def test_a_label_is_on_disk_when_the_next_case_shows_and_a_restart_resumes(tmp_path, name):
    queue = make_queue(tmp_path, name)
    tab = Tab(queue)
    assert tab.waiting() == "000"
    view = tab.label("000", "fail", note="=1+1\x7f")
    assert (view["check"]["key"], view["back"]) == (["001", "r"], ["000", "r"])
    assert view["check"]["text"]["output"] == [["", "Reply 1"]]
    [label] = read_labels(queue).values()
    assert (label.case_id, label.expected, label.note) == ("000", "fail", r"=1+1\x7f")
    assert (label.reviewer, label.source) == ("ana", "human")
    tab.label("001", "unsure")
    tab.close()
    again = Tab(queue)
    assert again.waiting() == "002"
    assert again.post("/show", "000")["check"]["note"] == r"=1+1\x7f"


def test_the_verdict_is_sent_only_after_the_label_and_on_request(queue):
    tab = Tab(queue)
    answers = [
        tab.post("/show", "001", reveal=True),
        tab.post("/review", reveal=True),
        tab.label("001", "pass", stay=True),
        tab.post("/review"),
    ]
    assert not any(word in str(answers) for word in (REASON, "failProbability", "inclusion"))
    assert tab.post("/show", "001", reveal=True)["check"]["verdict"]["reason"] == REASON
    assert REASON not in str(Tab(queue, "bob").post("/show", "001"))
    assert REASON.encode() not in queue.read_bytes()


def test_only_a_change_after_seeing_the_verdict_is_marked(queue, cli):
    tab = Tab(queue)
    tab.label("000", "fail")
    tab.label("000", "pass", was="fail")
    tab.label("001", "pass")
    tab.label("002", "fail")
    judge = tab.post("/review", reveal=True)["judge"]
    assert [line["key"][0] for line in judge["differing"]] == ["001", "002"]
    assert judge["agreed"] == 1
    Tab(queue).label("001", "fail", was="pass")
    type_in(queue, 2, expected="PASS")
    assert "2 labels changed after" in cli("benchmark", "run.json", "--labels", queue).text
    tab.label("003", "fail")
    assert column(queue, "expected") == ["pass", "fail", "pass", "fail"]
    assert column(queue, "revisedFrom") == ["", "pass", "fail", ""]
    tab.label("001", "pass", was="fail")
    assert column(queue, "revisedFrom")[1] == ""


def test_a_dispute_stops_the_benchmark_until_it_is_settled(queue, cli):
    Tab(queue).label("000", "pass", note="Looks right")
    bob = Tab(queue, "bob", secondOpinion=True)
    assert bob.waiting() == "000"
    assert "Looks right" not in str(bob.post("/show"))
    assert bob.post("/review", reveal=True)["judge"]["agreed"] == 0
    bob.label("000", "fail", note="Wrong price")
    refused = cli("benchmark", "run.json", "--labels", queue)
    assert (refused.code, "reviewers disagree" in refused.text) == (3, True)
    check = bob.post("/show", "000", reveal=True)["check"]
    assert (check["labels"], "verdict" in check) == ({"ana": "pass", "bob": "fail"}, False)
    assert bob.label("000", "pass", settles={"bob": "fail"})["stale"]
    bob.label("000", "pass", settles=check["labels"])
    assert column(queue, "note")[0] == "ana: Looks right\nbob: Wrong price"
    assert column(queue, "revisedFrom")[0] == ""
    assert cli("benchmark", "run.json", "--labels", queue).code == 0
    [pair] = bob.post("/review")["pairs"]
    assert (pair["agreed"], pair["checks"]) == (0, 1)
    Tab(queue, "cy").label("000", "fail")
    assert column(queue, "expected")[0] == "disputed"


def test_a_second_tab_does_not_replace_a_label_it_never_showed(queue):
    Tab(queue).label("000", "pass")
    view = Tab(queue).label("000", "fail", note="Kept")
    assert (view["stale"], view["check"]["label"], view["check"]["note"]) == (True, "pass", "Kept")


def test_servers_that_write_at_once_lose_nothing(tmp_path):
    queue = make_queue(tmp_path, count=6)

    def work(name):
        tab = Tab(queue, name, secondOpinion=True)
        while case := tab.waiting():
            tab.label(case, "pass")

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, ["ana", "bob", "cy"]))
    assert [sorted(cell.split(", ")) for cell in column(queue, "reviewer")] == [
        ["ana", "bob", "cy"]
    ] * 6


def test_changes_to_the_file_are_followed_and_an_old_save_loses_nothing(queue):
    tab, old = Tab(queue), queue.read_bytes()
    tab.label("000", "pass")
    queue.write_bytes(old)
    queue.with_name("~$queue.csv").touch()
    type_in(queue, 1, expected="fail", note="Typed", mine="x")
    with editing_queue(queue) as editing:
        editing.add(new_row("new", "r", 1))
    view = tab.post("/show")
    assert (view["check"]["key"][0], view["tally"]["total"]) == ("002", 5)
    assert ["spreadsheet" in view["notices"][0], "put back" in view["notices"][1]] == [True, True]
    assert column(queue, "expected") == ["pass", "fail", "", "", ""]
    assert (column(queue, "note")[1], column(queue, "mine")[1]) == ("Typed", "x")
    type_in(queue, 0, expected="")
    tab.close()
    assert tab.waiting() == "000"


def test_a_label_that_was_not_written_is_not_counted(queue, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    tab = Tab(queue)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in tab.label("000", "pass")["error"]
    assert (tab.waiting(), column(queue, "expected")[0]) == ("000", "")


def test_a_missing_run_or_another_text_gives_no_verdict(queue, tmp_path):
    type_in(queue, 0, fingerprint="other")
    tab = Tab(queue)
    tab.label("000", "fail")
    judge = tab.post("/review", reveal=True)["judge"]
    assert (judge["absent"], judge["differing"]) == (1, [])
    (tmp_path / "run.json").unlink()
    review = tab.post("/review", reveal=True)
    assert (review["judge"], "--run" in review["missingRun"]) == (None, True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"expected": "good"}, "line 3: `expected` can't be 'good'"),
        ({"reviews": "[{"}, "line 3: the `reviews` cell is damaged"),
        ({"caseId": "000"}, "line 3: case '000', rubric 'r' has two rows"),
    ],
)
def test_a_damaged_queue_is_refused_by_line(queue, cli, cells, message):
    type_in(queue, 1, **cells)
    outcome = cli("label", queue)
    assert (outcome.code, message in outcome.text) == (3, True)


def test_other_hosts_origins_and_queues_are_refused(queue):
    tab = Tab(queue)
    ask = tab.always | {"key": ["000", "r"], "label": "pass"}
    refusals = [
        (403, {"json": ask, "headers": {"host": "localhost.example"}}),
        (403, {"json": ask, "headers": {"origin": "http://127.0.0.1:2"}}),
        (403, {"json": ask, "headers": {"origin": "null"}}),
        (415, {"json": ask, "headers": {"content-type": "text/plain"}}),
        (409, {"json": ask | {"key": ["gone", "r"]}}),
        (400, {"json": ask | {"label": "good"}}),
        (400, {"json": ask | {"reviewer": " "}}),
        (413, {"json": ask | {"note": "x" * (1 << 20)}}),
    ]
    for status, options in refusals:
        assert tab.request("POST", "/save", **options).status_code == status
    assert tab.request("GET", "/start", headers={"host": "site.example"}).status_code == 403
    assert tab.request("GET", "/save").status_code == 404
    assert column(queue, "expected") == [""] * 4
    for route in ("/", "/page.js", "/case.js", "/page.css"):
        page = tab.request("GET", route)
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert (page.status_code, "://" in page.text) == (200, False)


def test_a_queue_of_the_first_version_opens(tmp_path):
    queue = Path(shutil.copy(FROZEN / "queue-v1.csv", tmp_path))
    before, review = queue.read_bytes(), Tab(queue).post("/review")
    assert review["tally"]["outcomes"] == {"pass": 1, "fail": 1, "unsure": 1}
    assert [line["key"] for line in review["revised"]] == [["001", "r"]]
    assert [(pair["names"], pair["agreed"]) for pair in review["pairs"]] == [(["ana", "bob"], 0)]
    assert [label.expected for label in read_labels(queue).values()] == ["pass", "fail", "review"]
    tab = Tab(queue)
    assert (tab.waiting(), queue.read_bytes()) == ("003", before)
    tab.label("003", "fail")
    assert column(queue, "expected") == ["pass", "fail", "unsure", "fail"]


def test_a_queue_with_cleared_and_merged_labels_opens(tmp_path):
    queue = Path(shutil.copy(FROZEN / "queue-v1-merged.csv", tmp_path))
    before, lines = queue.read_bytes(), Tab(queue, "bob").post("/mine")["lines"]
    assert [(line["key"][0], line["label"], line["note"]) for line in lines] == [
        ("001", "fail", "Wrong day")
    ]
    assert (Tab(queue).waiting(), queue.read_bytes()) == ("000", before)


def test_kappa_is_scikit_learns():
    random = np.random.default_rng(0)
    for size, rate, slip in [(12, 0.5, 0.2), (200, 0.1, 0.1), (50, 0.4, 0.9), (30, 0.3, 0)]:
        first = random.random(size) < rate
        second = first ^ (random.random(size) < slip)
        share, kappa = agreement(first, second)
        assert share.value == pytest.approx(np.mean(first == second))
        assert kappa.value == pytest.approx(cohen_kappa_score(first, second))
        assert -1 <= kappa.low < kappa.high <= 1
    assert agreement(np.zeros(5, bool), np.zeros(5, bool)).kappa is None


def test_a_label_can_be_cleared_and_only_ones_own(queue):
    ana, bob = Tab(queue), Tab(queue, "bob", secondOpinion=True)
    ana.label("000", "fail", note="Kept")
    assert ana.post("/save", "000", clear=True)["tally"]["labelled"] == 0
    assert (ana.waiting(), column(queue, "note")[0]) == ("000", "Kept")
    ana.label("000", "fail")
    bob.label("000", "pass")
    ana.post("/save", "000", clear=True)
    assert (column(queue, "expected")[0], column(queue, "reviewer")[0]) == ("pass", "bob")
    assert Tab(queue).post("/review")["pairs"] == []


def test_clearing_a_label_does_not_hide_that_the_verdict_was_seen(queue):
    tab = Tab(queue)
    tab.label("001", "pass")
    tab.post("/show", "001", reveal=True)
    tab.post("/save", "001", clear=True)
    tab.label("001", "fail")
    assert column(queue, "revisedFrom")[1] == "pass"


def test_a_name_in_another_letter_case_is_the_same_person(queue):
    first = Tab(queue, "Ana Ruiz")
    first.label("001", "pass")
    first.post("/show", "001", reveal=True)
    again = Tab(queue, " ana  RUIZ")
    view = again.post("/show")
    assert (view["reviewer"], view["back"]) == ("Ana Ruiz", ["001", "r"])
    again.label("001", "fail", was="pass")
    assert (column(queue, "expected")[1], column(queue, "revisedFrom")[1]) == ("fail", "pass")


def test_the_name_and_the_address_outlast_a_restart(queue, tmp_path):
    tab = Tab(queue, "Bea")
    tab.post("/name")
    again = Tab(queue)
    assert again.request("GET", "/start").json()["reviewer"] == "Bea"
    assert again.app.page_path == tab.app.page_path
    assert Tab(make_queue(tmp_path, "other.csv")).app.page_path != tab.app.page_path
    assert (tmp_path / "settings" / "labelling").stat().st_mode & 0o077 == 0


def test_only_the_printed_address_opens_the_page(queue):
    tab = Tab(queue)
    for base in ("", "/" + "0" * 24, "/é"):
        for route in ("/", "/start", "/page.js"):
            assert tab.request("GET", route, base=base).status_code == 403
        assert tab.request("POST", "/show", base=base, json=tab.always).status_code == 403
    launch = tab.app.launch_path()
    assert tab.request("GET", launch, base="").headers["location"] == tab.app.page_path
    assert tab.request("GET", launch, base="").status_code == 403


def test_a_rewritten_run_gives_the_new_verdicts(queue, tmp_path):
    tab, run = Tab(queue), tmp_path / "run.json"
    tab.label("000", "fail")
    assert tab.post("/review", reveal=True)["judge"]["agreed"] == 0
    run.write_text(run.read_text().replace('"pass"', '"fail"') + "\n")
    assert tab.post("/review", reveal=True)["judge"]["agreed"] == 1


def test_a_settled_check_says_by_whom_and_asks_before_it_is_overturned(queue):
    ana, bob = Tab(queue), Tab(queue, "bob", secondOpinion=True)
    ana.label("000", "pass")
    bob.label("000", "fail")
    bob.label("000", "fail", settles={"ana": "pass", "bob": "fail"})
    check = ana.post("/show", "000")["check"]
    assert (check["settledBy"], check["outcome"]) == ("bob", "fail")
    for shown in ({}, {"settles": check["labels"]}):
        assert ana.label("000", "pass", was="pass", **shown)["asks"]
    assert column(queue, "expected")[0] == "fail"
    ana.label("000", "pass", settles=check["labels"], overturns="fail")
    assert column(queue, "expected")[0] == "pass"
    ana.post("/save", "000", clear=True)
    assert column(queue, "expected")[0] == "fail"


def test_a_list_has_all_of_ones_own_labels_and_notes(queue):
    ana = Tab(queue)
    ana.post("/save", "002", note="Ask legal")
    Tab(queue, "bob").label("003", "fail", note="Bob's")
    ana.label("000", "pass", note="Fine")
    lines = ana.post("/mine")["lines"]
    assert [(line["key"][0], line["label"], line["note"]) for line in lines] == [
        ("000", "pass", "Fine"),
        ("002", "", "Ask legal"),
    ]


def test_a_read_only_queue_is_refused(queue, cli):
    tab, before = Tab(queue), queue.read_bytes()
    queue.chmod(0o444)
    assert "read-only" in tab.label("000", "pass")["error"]
    refused = cli("label", queue)
    assert (refused.code, "read-only" in refused.text, queue.read_bytes()) == (3, True, before)


def test_the_draft_of_a_killed_save_is_removed_and_no_other(queue, tmp_path):
    # A block that is entered and never left leaves what a kill would.
    saves = [replacing(queue), replacing(tmp_path / "run.json")]
    ours, other = (Path(save.__enter__().name) for save in saves)
    Tab(queue)
    assert (ours.exists(), other.exists()) == (False, True)


@pytest.mark.parametrize("text", ["رقم \u2066LU15PA\u2069", r"رقم \u2066LU15PA\u2069"])
def test_direction_marks_reach_the_page_as_marks(tmp_path, text):
    check = Tab(make_queue(tmp_path, "q.xlsx", 1, text)).post("/show")["check"]
    assert check["text"]["input"] == [["", "رقم \u2066LU15PA\u2069"]]


def test_two_versions_of_a_case_are_labelled_apart_and_not_named(tmp_path):
    make_queue(tmp_path, "unused.csv")
    queue = tmp_path / "versions.csv"
    with editing_queue(queue) as editing:
        for output in ("Old", "New"):
            row = new_row("000", "r", 1, case=Case(id="000", output=output))
            editing.add(row | {"chosenFor": "seed 0"}, run=tmp_path / "run.json")
    tab = Tab(queue)
    for label in ("pass", "fail"):
        view = tab.post("/save", key=tab.post("/show")["check"]["key"], label=label)
    assert column(queue, "expected") == ["pass", "fail"]
    review = tab.post("/review", reveal=True)
    assert (review["judge"], "seed" in str([view, review, tab.post("/mine")])) == (None, False)


def test_labels_outlast_a_spreadsheet_that_is_saved_after_the_page_stops(queue, cli, monkeypatch):
    old = queue.read_bytes()
    mark = queue.with_name("~$queue.csv")

    def serve(review, *_, **__):
        with review.store.current():
            review.store.record(("000", "r"), Action("ana", "label", "fail", "2026-01-01"))
        queue.write_bytes(old)

    monkeypatch.setattr("jevsim.cli.label._serve", serve)
    assert "put back" in cli("label", queue).text
    assert list(queue.parent.glob("*.saved*")) == []
    queue.write_bytes(old)
    mark.touch()
    assert "queue.saved-1.csv" in cli("label", queue).text
    queue.write_bytes(old)
    assert "queue.saved-2.csv" in cli("label", queue).text
    queue.write_bytes(old)
    mark.unlink()
    type_in(queue, 1, expected="pass")
    assert cli("label", queue, "--merge", queue.with_name("queue.saved-1.csv")).code == 0
    assert column(queue, "expected") == ["fail", "pass", "", ""]
