import shlex
from collections import Counter
from pathlib import Path

import pytest

from tests.evals.importers.helpers import benchmark, read_jsonl, write_jsonl

SPLITS = ("tuning", "holdout")
RESPONSE = "The café opens early. It has a pool. Dogs are welcome."
SPAN = {"start": 29, "end": 35, "label_type": "Evident Baseless Info", "meta": "no pool"}
INFO = {
    "QA": {"question": "When?", "passages": "passage 1:Opens early.\n\npassage 2:Dogs too.\n\n"},
    "Summary": "An article about a café.",
    "Data2txt": {"name": "Café", "WiFi": None},
}


def ragtruth(change=lambda response: response):
    sources = [
        {"source_id": f"{task}{n}", "task_type": task, "source_info": info}
        for task, info in INFO.items()
        for n in range(6)
    ]
    responses = [
        {
            "id": f"{source['source_id']}-{n}",
            "source_id": source["source_id"],
            "response": RESPONSE,
            "labels": [SPAN] if n == 0 else [],
            "split": "test",
        }
        for source in sources
        for n in range(3)
    ]
    write_jsonl("raw/source_info.jsonl", sources)
    write_jsonl("raw/response.jsonl", map(change, responses))
    return "raw"


def by_id(folder, name="dataset"):
    records = [r for split in SPLITS for r in read_jsonl(f"{folder}/{name}.{split}.jsonl")]
    if name == "dataset":
        return {case["id"]: case for case in records}
    return {(label["caseId"], label["rubricId"]): label for label in records}


def test_ragtruth_cases_hold_the_sources_and_no_label(cli):
    assert cli("dataset", "ragtruth", ragtruth(), "-o", "out").code == 0
    cases = by_id("out")
    assert cases["QA0-0"]["input"] == "When?"
    assert cases["QA0-0"]["context"] == [
        {"id": "passage 1", "content": "Opens early."},
        {"id": "passage 2", "content": "Dogs too."},
    ]
    assert cases["Data2txt0-0"]["context"][0]["content"] == '{"name": "Café", "WiFi": null}'
    assert cases["Summary0-0"] | {"id": ""} == cases["Summary0-1"] | {"id": ""}


def test_a_sentence_that_overlaps_a_span_fails(cli):
    def widen(response):
        touching = [SPAN | {"start": 21, "end": 37}, SPAN | {"start": 20, "end": 23}]
        spans = {"QA0-1": touching[:1], "QA0-2": touching[1:]}
        return response | {"labels": spans.get(response["id"], response["labels"])}

    cli("dataset", "ragtruth", ragtruth(widen), "-o", "out")
    labels = by_id("out", "labels.sentences")

    def failing(case):
        return [labels[case, f"claim-support#s{n}"]["expected"] == "fail" for n in (1, 2, 3)]

    assert failing("QA0-0") == failing("QA0-1") == [False, True, False]
    assert failing("QA0-2") == [True, True, False]
    assert labels["QA0-0", "claim-support"]["note"] == "Evident Baseless Info: a pool"
    assert {label["source"] for label in labels.values()} == {"human"}


def test_the_printed_commands_run_and_match_every_label(cli):
    printed = cli("dataset", "ragtruth", ragtruth(), "-o", "my data").out
    commands = [shlex.split(line)[1:] for line in printed.splitlines() if "  jevsim " in line]
    assert [command[0] for command in commands] == ["run", "benchmark"] * 2
    for run, (_, path, _, labels) in zip(commands[::2], commands[1::2], strict=True):
        assert cli(*run).code == 0
        assert benchmark(cli, path, labels)["labelsWithoutPrediction"] == 0


def test_the_authors_splits_and_quality_marks_are_kept(cli):
    def mark(response):
        return response | {
            "split": "test" if response["source_id"].endswith("5") else "train",
            "quality": "truncated" if response["id"] == "QA0-2" else "good",
        }

    assert "Left out 1 response" in cli("dataset", "ragtruth", ragtruth(mark), "-o", "out").text
    held_out = {case["metadata"]["sourceId"] for case in read_jsonl("out/dataset.holdout.jsonl")}
    assert held_out == {"QA5", "Summary5", "Data2txt5"}
    assert len(by_id("out")) == 53


def test_a_seed_picks_the_balanced_sample_and_never_the_split(cli):
    source = ragtruth()
    cli("dataset", "ragtruth", source, "-o", "all")
    for folder, seed in (("a", 1), ("again", 1), ("b", 2)):
        cli("dataset", "ragtruth", source, "-o", folder, "--balance", 2, "--seed", seed)
        cases = by_id(folder)
        assert all(case == by_id("all")[id_] for id_, case in cases.items())
        cells = Counter(
            (cases[id_]["metadata"]["split"], cases[id_]["metadata"]["task"], label["expected"])
            for (id_, _), label in by_id(folder, "labels").items()
        )
        assert list(cells.values()) == [2] * 12
    assert by_id("a") == by_id("again") != by_id("b")
    refused = cli("dataset", "ragtruth", source, "-o", "c", "--balance", 4)
    assert (refused.code, "Use --balance 3 or less" in refused.text) == (3, True)


def test_an_edited_file_is_replaced_only_with_force(cli):
    command = "dataset", "ragtruth", ragtruth(), "-o", "out"
    assert cli(*command).code == cli(*command).code == 0
    Path("out/rubrics.json").write_text("mine")
    Path("out/dataset.tuning.jsonl").unlink()
    assert "--force" in cli(*command).err
    assert Path("out/rubrics.json").read_text() == "mine"
    assert not Path("out/dataset.tuning.jsonl").exists()
    assert cli(*command, "--force").code == 0
    assert Path("out/rubrics.json").read_text() != "mine"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source_id": "gone"}, "line 1: the source 'gone' is not in source_info.jsonl"),
        ({"id": "same"}, "line 2: the id 'same' is also on line 1"),
        ({"labels": [SPAN | {"end": 999}]}, "line 1: a span lies outside"),
        ({"quality": "truncated"}, "no responses of good quality"),
    ],
)
def test_bad_ragtruth_is_refused(cli, change, message):
    outcome = cli("dataset", "ragtruth", ragtruth(lambda r: r | change), "-o", "out")
    assert outcome.code == 3
    assert message in outcome.text


def test_real_ragtruth_is_divided_whole(cli, shared):
    cli("dataset", "ragtruth", shared / "ragtruth", "-o", "out")
    tuning, holdout = (
        {case["metadata"]["sourceId"] for case in read_jsonl(f"out/dataset.{split}.jsonl")}
        for split in SPLITS
    )
    assert (len(tuning), len(holdout), len(tuning | holdout)) == (187, 186, 373)
    verdicts = Counter(label["expected"] for label in by_id("out", "labels").values())
    assert verdicts == {"fail": 937, "pass": 2226 - 937}


def test_halueval_pairs_stay_in_one_split(cli):
    rows = [
        {"knowledge": "K1", "question": "Q", "right_answer": "R", "hallucinated_answer": "H"},
        {"document": "K2", "right_summary": "R", "hallucinated_summary": "H"},
        {
            "knowledge": "K3",
            "dialogue_history": "D",
            "right_response": "R",
            "hallucinated_response": "H",
        },
    ]
    write_jsonl("raw/data.json", rows)
    assert cli("dataset", "halueval", "raw", "-o", "out").code == 0
    cases, labels = by_id("out"), by_id("out", "labels")
    for task in ("qa", "summarization", "dialogue"):
        right, wrong = cases[f"{task}-1-right"], cases[f"{task}-1-hallucinated"]
        assert right | {"id": wrong["id"], "output": "H"} == wrong
    assert {
        (cases[id_]["output"], x["expected"], x["source"]) for (id_, _), x in labels.items()
    } == {
        ("R", "pass", "model"),
        ("H", "fail", "model"),
    }


def test_real_halueval_gives_a_thousand_cases(cli, shared):
    cli("dataset", "halueval", shared / "halueval", "-o", "out")
    assert [len(read_jsonl(f"out/dataset.{split}.jsonl")) for split in SPLITS] == [500, 500]


@pytest.mark.parametrize("kind", ["ragtruth", "halueval", "chat"])
@pytest.mark.parametrize("content", ["", "a,b\n1,2\n", '{"x": 1}\n', "[1]", None])
def test_the_wrong_source_gets_a_message(cli, kind, content):
    Path("source").mkdir() if content is None else Path("source").write_text(content)
    assert cli("dataset", kind, "source", "-o", "out").code == 3
    assert not Path("out").exists()
