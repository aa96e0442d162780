import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import httpx2
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from jevsim.evals.benchmark.cautions import queue_warnings
from jevsim.evals.cases.labels import read_labels
from jevsim.evals.labelling.queues import editing_queue, new_row, read_queue
from jevsim.evals.stats.agreement import agreement
from tests.evals.labelling.queues import REASON, app_for, make_queue
from tests.paths import FROZEN


class Tab:
    """A page on a server of its own, as after a restart or in a second process."""

    def __init__(self, path, reviewer="ana", **always):
        self.app = app_for(path)
        self.always = {"queue": self.request("GET", "/start").json()["queue"], "reviewer": reviewer}
        self.always |= always

    def request(self, method, route, **options):
        async def send():
            transport = httpx2.ASGITransport(self.app)
            async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1:1") as c:
                return await c.request(method, route, **options)

        return anyio.run(send)

    def post(self, route, case=None, **fields):
        key = {"key": [case, "r"]} if case else {}
        return self.request("POST", route, json=self.always | key | fields).json()

    def label(self, case, label, **fields):
        return self.post("/save", case, label=label, **fields)

    def waiting(self):
        check = self.post("/show")["check"]
        return check and check["key"][0]


@pytest.fixture
def queue(tmp_path):
    return make_queue(tmp_path)


def column(path, name):
    return [row.get(name, "") for row in read_queue(path).rows]


def type_in(path, index, **cells):
    with editing_queue(path) as queue:
        queue.update(index, cells)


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


def test_reviewers_at_work_together_get_different_cases(queue):
    ana, bob = Tab(queue), Tab(queue, "bob")
    ana.label("000", "pass")
    bob.label("001", "pass")
    assert (ana.waiting(), bob.waiting()) == ("002", "003")
    ana.label("002", "pass")
    assert ana.waiting() == "003"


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


def test_copies_merge_once_and_one_name_hides_no_conflict(queue, cli):
    same_name, typed = (shutil.copy(queue, queue.with_name(n)) for n in ("laptop.csv", "cy.csv"))
    Tab(queue).label("000", "pass")
    Tab(same_name).label("000", "fail")
    Tab(same_name).label("001", "fail")
    type_in(typed, 1, expected="fail", source="model")
    merged = cli("label", queue, "--merge", same_name, "--merge", typed)
    assert "Merged 2 rows" in merged.text
    assert "ana and cy agree on 1 of 1" in merged.text
    assert "reviewers disagree on 1 label" in merged.text
    assert column(queue, "expected") == ["disputed", "fail", "", ""]
    assert column(queue, "source")[:2] == ["human", "model"]
    before = queue.read_bytes()
    cli("label", queue, "--merge", same_name, "--merge", typed, "--merge", queue)
    assert queue.read_bytes() == before
    type_in(typed, 1, fingerprint="other")
    assert "Merge only copies" in cli("label", queue, "--merge", typed).text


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
        (409, {"json": ask | {"queue": "another"}}),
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
    for route in ("/", "/page.js", "/draw.js", "/page.css"):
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
    assert (Tab(queue).waiting(), queue.read_bytes()) == ("003", before)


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


def test_a_reviewer_who_gets_ahead_passes_over_no_row(tmp_path):
    path = make_queue(tmp_path, count=6)
    ana, bob = Tab(path), Tab(path, "bob")
    for tab in (bob, ana, ana):
        tab.label(tab.waiting(), "pass")
    assert column(path, "expected") == ["pass", "", "pass", "", "pass", ""]
    assert queue_warnings(read_labels(path)) == []
    type_in(path, 5, expected="fail")
    assert "pass over 2 blank rows" in queue_warnings(read_labels(path))[0]
