"""Whole public datasets through record, replay and simulated modes, and on into the benchmark."""

from pathlib import Path

import pytest

from tests.project import read_json, run_args, statuses


def convert(cli, kind, source, rubrics="rubrics.json", labels="labels"):
    """Both splits as one project in the working directory."""
    assert cli("dataset", kind, source, "-o", "data").code == 0
    for name, prefix in (("cases.jsonl", "dataset"), ("labels.jsonl", labels)):
        parts = [Path(f"data/{prefix}.{split}.jsonl") for split in ("tuning", "holdout")]
        Path(name).write_bytes(b"".join(part.read_bytes() for part in parts if part.exists()))
    Path("rubrics.json").write_bytes(Path("data", rubrics).read_bytes())


def record_and_replay(cli, jev, monkeypatch, cases):
    recorded = cli(*run_args("record", "--concurrency", 8, out="recorded.json"))
    assert recorded.code == 0, recorded.err
    jev.stop()
    monkeypatch.delenv("TYPESAFE_API_KEY")
    assert cli(*run_args("replay")).code == 0
    replayed = read_json()["cases"]
    assert len(replayed) == cases
    assert replayed == read_json("recorded.json")["cases"]


def benchmark(cli, run="run.json"):
    assert cli("benchmark", run, "--labels", "labels.jsonl", "--out", "benchmark.json").code == 0
    return read_json("benchmark.json")["result"]


def test_ragtruth_by_response(cli, jev, monkeypatch, shared):
    convert(cli, "ragtruth", shared / "ragtruth")
    record_and_replay(cli, jev, monkeypatch, 2226)
    replayed = benchmark(cli)
    assert replayed == benchmark(cli, "recorded.json") | {"mode": "replay"}
    assert (replayed["sampleCount"], sum(replayed["matrix"]["fail"].values())) == (2226, 937)

    assert cli(*run_args("simulated", "--truth", "labels.jsonl")).code == 0
    simulated = benchmark(cli)
    # Three standard errors of an accuracy of 0.85 on 2,226 cases.
    assert simulated["automation"]["points"][0]["accuracy"] == pytest.approx(0.85, abs=0.023)
    assert simulated["calibration"]["expectedCalibrationError"] < 0.03
    assert (simulated["latencyMs"], simulated["usage"]) == (None, None)


def test_ragtruth_by_sentence(cli, jev, monkeypatch, shared):
    convert(cli, "ragtruth", shared / "ragtruth", "rubrics.sentences.json", "labels.sentences")
    record_and_replay(cli, jev, monkeypatch, 2226)
    assert cli(*run_args("simulated", "--truth", "labels.jsonl", "--accuracy", 1)).code == 0
    result = benchmark(cli)
    confusion = result["failureDetection"]["confusion"]
    assert (confusion["truePositive"], confusion["trueNegative"]) == (937, 2226 - 937)
    assert result["labelsWithoutPrediction"] == 0


@pytest.mark.parametrize(
    ("kind", "source", "cases"),
    [
        ("halueval", "halueval/qa_one-turn_data.json", 1000),
        ("chat", "tau-bench/gpt-4o-airline.json", 200),
    ],
)
def test_other_datasets(cli, jev, monkeypatch, shared, kind, source, cases):
    convert(cli, kind, shared / source)
    record_and_replay(cli, jev, monkeypatch, cases)
    assert cli(*run_args("simulated")).code == 0
    assert {"pass", "fail"} <= set(statuses()) <= {"pass", "fail", "review", "skipped"}
