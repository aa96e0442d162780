import shutil
from pathlib import Path

import pytest

from jevsim.evals.labelling.queues import editing_queue
from tests.evals.labelling.queues import Tab, column, make_queue, type_in


@pytest.fixture
def queue(tmp_path):
    return make_queue(tmp_path)


def copy_of(queue, name):
    (queue.parent / name).parent.mkdir(exist_ok=True)
    return Path(shutil.copy(queue, queue.parent / name))


def test_copies_merge_once_and_one_name_hides_no_conflict(queue, cli):
    same_name, typed = (copy_of(queue, n) for n in ("laptop.csv", "cy.csv"))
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


@pytest.mark.parametrize(("name", "together"), [("queue", True), ("labels", False)])
def test_copies_of_one_name_are_two_reviewers(tmp_path, cli, name, together):
    queue = make_queue(tmp_path, count=20)
    first = make_queue(tmp_path / "first", f"{name}.xlsx", 20)
    second = make_queue(tmp_path / "second", f"{name}.csv", 20)
    # They agree on 17, and by chance would on half: kappa is (0.85 - 0.5) / 0.5.
    for copy, fails in ((first, range(10)), (second, range(2, 11))):
        with editing_queue(copy) as editing:
            for row in range(20):
                editing.update(row, {"expected": "fail" if row in fails else "pass"})
    if not together:
        cli("label", queue, "--merge", first)
    merged = cli("label", queue, "--merge", first, "--merge", second)
    assert "agree on 17 of 20; kappa 0.70" in merged.text
    before = queue.read_bytes()
    cli("label", queue, "--merge", second, "--merge", first)
    assert queue.read_bytes() == before


def test_a_correction_stands_each_time(queue, cli):
    copy = copy_of(queue, "ana.csv")
    for label in ("pass", "fail", "pass"):
        type_in(copy, 0, expected=label, note=f"I say {label}")
        merged = cli("label", queue, "--merge", copy)
        assert (column(queue, "expected")[0], column(queue, "note")[0]) == (label, f"I say {label}")
    assert "corrects 1 earlier label" in merged.text


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_named_reviewer_corrects_herself_from_another_file(queue, cli, by_flag):
    old, new = copy_of(queue, "monday.csv"), copy_of(queue, "friday.csv")
    type_in(old, 0, expected="pass", reviewer="" if by_flag else "Ana")
    type_in(new, 0, expected="fail", reviewer="" if by_flag else "ana")
    for copy in (old, new, old):
        cli("label", queue, "--merge", copy, *(["--reviewer", "Ana"] if by_flag else []))
    assert (column(queue, "expected")[0], column(queue, "reviewer")[0]) == ("fail", "Ana")


def test_a_correction_made_on_the_page_of_a_copy_stands(queue, cli):
    laptop = Tab(copy := copy_of(queue, "laptop.csv"), "root")
    Tab(queue, "root").label("000", "fail", note="Here")
    laptop.label("000", "pass", note="There")
    cli("label", queue, "--merge", copy)
    laptop.label("000", "fail", was="pass")
    cli("label", queue, "--merge", copy_of(copy, "laptop (1).csv"))
    assert column(queue, "expected")[0] == "fail"
    assert column(queue, "note")[0] == "root: Here\nroot (laptop): There"


def test_notes_on_a_row_without_a_label_are_all_kept(queue, cli):
    Tab(queue).post("/save", "000", note="Ask legal")
    bob, cy = copy_of(queue, "bob.csv"), copy_of(queue, "cy.csv")
    type_in(bob, 0, note="Ask legal\nThey said no")
    type_in(cy, 0, note="Odd date")
    for _ in range(2):
        cli("label", queue, "--merge", bob, "--merge", cy)
        assert column(queue, "note")[0] == "ana: Ask legal\nbob: They said no\ncy: Odd date"


def test_emptied_cells_in_a_copy_take_nothing_away(queue, cli):
    Tab(queue).label("000", "pass", note="Fine")
    type_in(copy := copy_of(queue, "bob.csv"), 0, expected="", note="")
    cli("label", queue, "--merge", copy)
    assert (column(queue, "expected")[0], column(queue, "note")[0]) == ("pass", "Fine")


def test_merging_again_leaves_a_settlement_alone(queue, cli):
    ana, bob = copy_of(queue, "ana.csv"), copy_of(queue, "bob.csv")
    type_in(ana, 0, expected="pass")
    type_in(bob, 0, expected="fail")
    cli("label", queue, "--merge", ana, "--merge", bob)
    type_in(queue, 0, expected="pass")
    cli("label", queue, "--merge", ana, "--merge", bob)
    assert column(queue, "expected")[0] == "pass"


def test_one_wrong_copy_stops_the_whole_merge(queue, cli):
    right, wrong = copy_of(queue, "ana.csv"), copy_of(queue, "bob.csv")
    type_in(right, 0, expected="pass")
    type_in(wrong, 0, expected="pass", caseId="other")
    before = queue.read_bytes()
    assert cli("label", queue, "--merge", right, "--merge", wrong).code == 3
    assert queue.read_bytes() == before
