"""`jevsim reproduce` on recomputed and replayed evidence."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from jevsim.core.bundled import FIXTURES
from jevsim.evals.publish import curves as reproduce_curves
from jevsim.evals.publish.manifests import bundled_manifests, find_manifest
from jevsim.evals.publish.reproduce import reproduce
from tests.paths import FROZEN

# The publisher's board: accuracy, ECE, loss, decision score, flip rate, and so on.
PUBLISHED = {
    "jev-pubmedqa": [1500, 0.9127, 0.0504, 0.1459, 69.0274, 0, 0.49, 0.9864, 0],
    "jev-helpsteer2": [1500, 0.4127, 0.1966, 0.1489, 9.2034, 0.0233, 0.0033],
}


def write_manifest(at="failureDetection/decided", expected=3, **fields):
    figures = [{"name": "It", "at": at, "expected": expected}]
    manifest = {"manifestVersion": 1, "title": "T", "credit": "C", "figures": figures}
    Path("m.json").write_text(json.dumps(manifest | fields))
    return "m.json"


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_figures_match_to_four_decimals(name):
    result = reproduce(find_manifest(name))
    exact = [round(c.obtained, 4) for c in result.figures if c.figure.tolerance is None]
    assert (exact, result.passed) == (PUBLISHED[name], True)


def test_the_interval_is_near_the_publishers():
    figures = reproduce(find_manifest("jev-pubmedqa")).figures
    ends = [c.obtained for c in figures if c.figure.at.endswith(("/low", "/high"))]
    assert ends == pytest.approx([0.8787, 0.9433], abs=0.01)


def test_all_run_and_state_their_evidence(cli, monkeypatch):
    monkeypatch.setattr(reproduce_curves, "SEEDS", 100)
    done, listed = cli("reproduce"), cli("reproduce", "--list")
    assert (done.code, listed.code) == (0, 0)
    assert "Accuracy 0.9127 0.9127 ok" in done.text
    assert "Jevals (jevals.com), release 2026-09-18, suite 0.1.0. CC-BY-4.0." in done.text
    assert "jev-pubmedqa recomputed from published answers 11 of 11 ok" in done.text
    assert "jev-banking77 recomputed from published answers 12 of 12 ok" in done.text
    assert "jeval-ragtruth simulated from published counts 40 of 40 ok" in done.text
    assert done.text.count("checks the simulator and the arithmetic, not Jev") == 3
    assert done.text.count("Not comparable") == 8
    assert [name for name in bundled_manifests() if name not in listed.out.split()] == []
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("name", "before", "after", "message"),
    [
        ("jev-pubmedqa", "\n0,0,1,0.96", "\n0,0,1,0.04", "Accuracy 0.9127 0.9120 MISMATCH"),
        ("jev-pubmedqa", "\n0,0,1,0.96", "\n0,0,1,0.95", "Decision score 69.0274 69.0271 MISMATCH"),
        ("jev-helpsteer2", "\n5,0,0,0.80,0.13", "\n5,0,0,0.13,0.80", "0.4127 0.4120 MISMATCH"),
        ("jev-pubmedqa", "\n0,0,1,0.96", "\n0,0,1,0.960001", "the answers changed; 11 of 11"),
    ],
)
def test_changing_one_answer_fails(cli, name, before, after, message):
    for folder in ("published", "reproductions"):
        shutil.copytree(FIXTURES / folder, folder)
    data = Path(f"published/{name}.csv")
    data.write_text(data.read_text().replace(before, after, 1))
    done = cli("reproduce", f"reproductions/{name}.toml")
    assert (done.code, message in done.text) == (1, True), done.text


def test_the_frozen_manifest(cli):
    done = cli("reproduce", FROZEN / "manifest-v1.toml")
    assert done.code == 0
    assert "Precision 0.667 0.667 ok Decided at 0.8 3 3 ok" in done.text
    assert "Accuracy of team b 0.450 0.500 within 0.05" in done.text
    assert "Answered by: made-up." in done.text


@pytest.mark.parametrize(
    ("at", "expected", "code"),
    [("precision", 0.6667, 0), ("precision", 0.6666, 1), ("estimates/precision/count", 3, 1)],
)
def test_the_fourth_decimal_counts(cli, at, expected, code):
    shutil.copy(FROZEN / "manifest-v1.csv", "a.csv")
    source = {"answers": "a.csv", "columns": {"case": "ticket", "fail-probability": "risk"}}
    name = write_manifest(f"failureDetection/{at}", expected, recomputed=source)
    assert cli("reproduce", name).code == code


def test_a_figure_that_is_not_available_never_matches(cli):
    Path("a.csv").write_text("id,status,label\n1,pass,pass\n")
    name = write_manifest("failureDetection/precision", 0, recomputed={"answers": "a.csv"})
    done = cli("reproduce", name)
    assert (done.code, "n/a MISMATCH" in done.text) == (1, True)


def test_a_jevassert_pack(cli, shared):
    shutil.copytree(shared / "jevassert" / "demo-relevance", "pack")
    source = {"format": "jevassert", "answers": "pack/predictions.jsonl"}
    assert cli("reproduce", write_manifest("sampleCount", 16, recomputed=source)).code == 0


@pytest.fixture
def recorded(cli, jev):
    """A recorded project whose config asks to go live, and a manifest of its benchmark."""
    cli("init")
    rubrics = json.loads(Path("rubrics.json").read_text())
    Path("rubrics.json").write_text(json.dumps([r for r in rubrics if "eval" not in r["kind"]]))
    assert cli("run", "--mode", "record", "-o", "run.json").code == 0
    cli("benchmark", "run.json", "--labels", "labels.tuning.jsonl", "-o", "b.json")
    accuracy = json.loads(Path("b.json").read_text())["result"]["failureDetection"]["accuracy"]
    config = Path("jevsim.toml")
    config.write_text(config.read_text().replace("[provider]", '[provider]\nmode = "live"'))
    jev.requests.clear()
    return write_manifest("failureDetection/accuracy", accuracy, replayed={"config": config.name})


def snapshot():
    return {path: path.stat().st_mtime_ns for path in Path().rglob("*")}


def test_a_replay_calls_nothing_and_writes_nothing(cli, jev, recorded):
    before = snapshot()
    done = cli("reproduce", recorded)
    assert (done.code, "Evidence: replayed from a cassette." in done.text) == (0, True)
    assert (snapshot(), len(jev.requests)) == (before, 0)


def test_a_miss_is_incomplete_and_does_not_go_live(cli, jev, recorded):
    dataset = Path("dataset.tuning.jsonl")
    dataset.write_text(dataset.read_text().replace('"output": "', '"output": "No. ', 1))
    done = cli("reproduce", recorded)
    assert (done.code, "can't be replayed" in done.text, len(jev.requests)) == (2, True, 0)


def test_simulated_answers_are_no_evidence(cli):
    cli("run", "--mode", "simulated", "-o", "run.json")
    labels = str(FIXTURES / "example" / "labels.holdout.jsonl")
    source = {"format": "jeval", "answers": "run.json", "labels": labels}
    done = cli("reproduce", write_manifest(recomputed=source))
    assert (done.code, "holds simulated answers" in done.text) == (3, True)


def test_a_manifest_reads_only_plain_files_near_it(cli, tmp_path, monkeypatch):
    Path("private.csv").write_text("id,status,label\n1,pass,pass\n")
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    Path("link.csv").symlink_to(tmp_path / "private.csv")
    Path("c.toml").write_text('dataset = "../private.csv"')
    os.mkfifo("pipe.csv")
    names = ("../private.csv", str(tmp_path / "private.csv"), "link.csv")
    sources = [{"recomputed": {"answers": name}} for name in names]
    for source in [*sources, {"replayed": {"config": "c.toml"}}]:
        done = cli("reproduce", write_manifest(**source))
        assert (done.code, "is outside the manifest's folder" in done.text) == (3, True)
    for name in ("pipe.csv", "a\0b", "x" * 5000):
        assert cli("reproduce", write_manifest(recomputed={"answers": name})).code == 3


def test_a_manifests_words_stay_text(cli):
    Path("a.csv").write_text("id,status,label\n1,pass,pass\n")
    words = "[red]\x1b[2J\nall match"
    fields = {"title": words, "credit": words, "notes": [words]}
    done = cli(
        "reproduce", write_manifest(recomputed={"answers": "a.csv", "judge": words}, **fields)
    )
    done_listing = cli("reproduce", "m.json", "--list")
    assert done.text.count(r"[red]\x1b[2J all match") == 4
    assert not re.search("\x1b|^all match", done.out + done_listing.out, re.MULTILINE)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"manifestVersion": 3, "new": 1}, "Upgrade jevsim"),
        ({"recomputed": None}, "exactly one of"),
        ({"replayed": {}}, "exactly one of"),
        ({"recomputed": None, "replayed": {}}, "name the `dataset`"),
        ({"figures": []}, "nothing to check"),
        ({"credit": " "}, "credit"),
        ({"decimls": 3}, "Did you mean 'decimals'"),
        ({"at": "failureDetection/recal"}, "Did you mean 'failureDetection/recall'"),
        ({"expected": "nan"}, "expected"),
        ({"recomputed": {"answers": "b.csv"}}, "is not a file"),
        ({"recomputed": {"answers": "bare.csv"}}, "no labels"),
    ],
)
def test_bad_manifests(cli, fields, message):
    Path("a.csv").write_text("id,status,label\n1,pass,pass\n")
    Path("bare.csv").write_text("id,status\n1,pass\n")
    done = cli("reproduce", write_manifest(**{"recomputed": {"answers": "a.csv"}} | fields))
    assert (done.code, message in done.text) == (3, True), done.text


@pytest.mark.parametrize(
    ("name", "message"), [("pubmedqa", "Did you mean 'jev-pubmedqa'"), (".", "in this folder")]
)
def test_unknown_names(cli, name, message):
    done = cli("reproduce", name)
    assert (done.code, message in done.text) == (3, True)
