"""Labels belong to a text: none is used for another, by any command."""

import shutil
from pathlib import Path

import pytest

import jevsim
from jevsim.core.bundled import FIXTURES
from jevsim.evals.cases.cases import read_cases
from jevsim.evals.cases.matching import StaleLabelsError, match_labels
from tests.paths import FROZEN
from tests.project import read_json, read_lines, write_lines

RUBRICS = [{"id": "tone", "kind": "claim-support", "criterion": "Claims match the sources."}]
PATH = Path("labels.jsonl")
MEMORY = Path("labels.jsonl.fingerprints")
OLD = {f"c{n}": f"a{n:015x}" for n in range(20)}
NEW = {f"c{n}": f"b{n:015x}" for n in range(20)}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def label(n, expected="pass", **fields):
    return {"caseId": f"c{n}", "rubricId": "tone", "expected": expected, **fields}


def labelled(failing=()):
    return [label(n, "fail" if n in failing else "pass") for n in range(20)]


def match(texts, labels=None, path=PATH):
    if labels:
        write_lines(path, labels)
    return match_labels(path, texts, {"tone"}, stale_share=1)


def stale_ids(matched):
    return [stale.case_id for stale in matched.stale]


def test_saving_again_sorting_or_appending_makes_nothing_fresh():
    match(OLD, labelled())
    again = [row | {"note": "Seen."} for row in reversed(labelled())]
    matched = match(NEW | {"c20": "f" * 16}, [*again, label(20)])
    assert (len(matched.stale), list(matched.labels)) == (20, [("c20", "tone")])
    sheet = Path("labels.csv")
    sheet.write_text("id;rubric;label\r\n" + "".join(f"c{n};Tone;PASS\r\n" for n in range(20)))
    assert len(match(NEW, path=sheet).stale) == 20
    assert not match(OLD).stale


@pytest.mark.parametrize("relabelled", [[3], range(10), range(0, 20, 2)])
def test_a_relabelled_row_is_fresh_and_the_rest_are_not(relabelled):
    match(OLD, labelled())
    matched = match(NEW, labelled(relabelled))
    assert stale_ids(matched) == [f"c{n}" for n in range(20) if n not in relabelled]


def test_one_relabelled_sentence_does_not_excuse_the_others():
    match(OLD, [label(0, rubricId="tone#s1"), label(0, rubricId="tone#s2")])
    matched = match(NEW, [label(0, "fail", rubricId="tone#s1"), label(0, rubricId="tone#s2")])
    assert [stale.rubric_id for stale in matched.stale] == ["tone#s2"]


def test_the_remedies_work():
    match(OLD, labelled())
    assert str(MEMORY) in match(NEW).problem
    write_lines(MEMORY, [line for line in read_lines(MEMORY) if line.get("caseId") != "c4"])
    assert list(match(NEW).labels) == [("c4", "tone")]
    MEMORY.unlink()
    assert not match(NEW).stale
    assert "empty their `fingerprint`" in match(NEW, [label(1, fingerprint=OLD["c1"])]).problem
    assert not match(NEW, [label(1, fingerprint="")]).stale


def test_labels_follow_their_text_when_a_numbered_sheet_is_sorted():
    match(OLD, labelled([0]))
    backwards = dict(zip(OLD, reversed(OLD.values()), strict=True))
    for labels in (labelled([0]), labelled([19])):
        matched = match(backwards, labels)
        failing = [key[0] for key, found in matched.labels.items() if found.expected == "fail"]
        assert (failing, matched.stale, len(matched.labels)) == (["c19"], [], 20)


def test_equal_texts_share_a_label_unless_it_is_weighted_or_disputed():
    texts = dict.fromkeys(["c0", "c1", "c2"], "a" * 16)
    assert len(match(texts, [label(0)]).labels) == 3
    assert len(match(texts, [label(0, inclusion=0.5)]).labels) == 1
    assert len(match(texts, [label(0), label(1, "fail")]).labels) == 2


def test_a_stock_reply_does_not_take_over_a_sample():
    texts = OLD | dict.fromkeys([f"c{n}" for n in range(8)], OLD["c0"])
    assert len(match(texts, [label(n) for n in (0, 10, 11, 12)]).labels) == 4


def test_one_file_labels_two_versions():
    both = [label(0, "fail", fingerprint=OLD["c0"]), label(0, fingerprint=NEW["c0"])]
    for texts, expected in ((OLD, "fail"), (NEW, "pass")):
        matched = match(texts, both)
        assert (matched.labels["c0", "tone"].expected, matched.stale) == (expected, [])
    assert stale_ids(match({"c0": "c" * 16})) == ["c0", "c0"]
    with pytest.raises(jevsim.InputError, match="does not say which text"):
        match({"c0": None})
    assert not MEMORY.exists()


def test_a_run_without_fingerprints_goes_by_id():
    assert len(match(dict.fromkeys(OLD), labelled()).labels) == 20
    assert not MEMORY.exists()


def test_a_rubric_in_another_letter_case_is_joined():
    labels = [label(0, rubricId="Tone"), label(0, rubricId="TONE#S1")]
    assert list(match(OLD, labels).labels) == [("c0", "tone"), ("c0", "tone#s1")]


def test_a_read_only_folder_is_not_written_to(capsys):
    write_lines(PATH, labelled())
    Path().chmod(0o555)
    try:
        match(OLD)
        assert "can't be written" in capsys.readouterr().err
    finally:
        Path().chmod(0o755)
    assert not MEMORY.exists()


def test_the_frozen_memory_opens():
    shutil.copy(FROZEN / "labels-v1.fingerprints", MEMORY)
    assert stale_ids(match(OLD | {"c7": NEW["c7"]}, labelled([3]))) == ["c7"]


@pytest.mark.parametrize("split", ["tuning", "holdout"])
def test_the_examples_labels_have_their_cases_fingerprints(split):
    cases = read_cases(FIXTURES / f"example/dataset.{split}.jsonl")
    labels = read_lines(FIXTURES / f"example/labels.{split}.jsonl")
    assert {(row["caseId"], row["fingerprint"]) for row in labels} == {
        (case.id, case.fingerprint()) for case in cases
    }


def judge(name, changed=(), prefix="c", **fields):
    """Write 20 cases and their run. The `changed` ones say something new."""
    cases = [
        {"id": f"{prefix}{n}", "output": f"{prefix} is {n + 100 * (n in changed)}.", **fields}
        for n in range(20)
    ]
    write_lines("cases.jsonl", [case | {"context": ["It is."]} for case in cases])
    run = jevsim.run("cases.jsonl", RUBRICS, mode="simulated")
    run.save(name)
    return run


def test_a_list_of_labels_is_remembered_while_the_program_runs():
    labels = labelled([0])
    old, new = judge("old.json"), judge("new.json", changed=range(10))
    old.benchmark(labels)
    with pytest.raises(StaleLabelsError, match=r"10 of 20 labels are stale.*pass a copy"):
        new.benchmark(labels)
    assert new.benchmark(labels.copy()).result.sample_count == 20
    assert old.benchmark(labels).result.sample_count == 20


LABELS = "--labels labels.jsonl"
SIMULATE = "run --mode simulated --dataset cases.jsonl --rubrics rubrics.jsonl"


@pytest.mark.parametrize(
    "command",
    [
        f"benchmark new.json {LABELS} -o out",
        f"report new.json {LABELS} -o out",
        f"compare new.json new.json {LABELS} -o out",
        f"cascade new.json new.json {LABELS} -o out",
        f"profile fit new.json {LABELS} -o out",
        f"publish new.json {LABELS} -o out",
        f"dataset split cases.jsonl {LABELS} -o out",
        "recalibrate other.json --tuned-on new.json --tuned-labels labels.jsonl -o out",
        "benchmark other.json --labels other.jsonl --target-accuracy 0.9 --tuned-on new.json "
        "--tuned-labels labels.jsonl -o out",
        "sample new.json --margin 0.1 -o labels.jsonl",
        f"{SIMULATE} --truth labels.jsonl -o out",
        f"{SIMULATE} {LABELS} -o run.json",
    ],
)
def test_no_command_takes_stale_labels(cli, command):
    write_lines(PATH, labelled([1, 2]))
    write_lines("rubrics.jsonl", RUBRICS)
    write_lines("other.jsonl", [label(0, caseId="d0")])
    judge("other.json", prefix="d")
    judge("old.json").benchmark(PATH)
    judge("new.json", range(20))
    done = cli(*command.split())
    assert (done.code, "20 of 20 labels are stale" in done.text) == (2, True)
    assert not Path("out").exists()


def test_with_few_stale_a_benchmark_measures_the_rest_and_is_incomplete(cli):
    write_lines(PATH, labelled([1, 2]))
    judge("old.json").benchmark(PATH)
    assert judge("new.json", metadata={"team": "b"}).benchmark(PATH)
    run = judge("new.json", [5])
    assert not run.benchmark(PATH)
    done = cli("benchmark", "new.json", "--labels", PATH, "-o", "out.json")
    assert (done.code, read_json("out.json")["result"]["sampleCount"]) == (2, 19)
    assert cli("report", "new.json", "--labels", PATH, "-o", "out.md").code == 2
    with pytest.raises(StaleLabelsError, match="'c5'"):
        run.rows(PATH)


def test_the_labels_that_jevsim_writes_have_fingerprints(cli):
    write_lines(PATH, labelled([1, 2]))
    write_lines("rubrics.jsonl", RUBRICS)
    judged = {case.case_id: case.fingerprint for case in judge("run.json").cases}
    cli(*SIMULATE.split(), "--truth-out", "truth.jsonl")
    cli("dataset", "split", "cases.jsonl", "--labels", PATH, "-o", "split")
    cli("publish", "run.json", "--labels", PATH, "-o", "folder")
    for path in ("truth.jsonl", "split/labels.tuning.jsonl", "folder/labels.jsonl"):
        rows = read_lines(path)
        assert rows
        assert all(row["fingerprint"] == judged[row["caseId"]] for row in rows)


def test_a_benchmark_says_when_nothing_vouches_for_its_labels():
    def is_unchecked(labels):
        return any("could not be checked" in one for one in run.benchmark(labels).warnings)

    run = judge("old.json")
    assert is_unchecked(labelled())
    write_lines(PATH, labelled())
    Path().chmod(0o555)
    try:
        assert is_unchecked(PATH)
    finally:
        Path().chmod(0o755)
    assert not is_unchecked(PATH)
    Path().chmod(0o555)
    try:
        assert not is_unchecked(PATH)
    finally:
        Path().chmod(0o755)
