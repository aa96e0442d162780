"""A run's rows and a benchmark's disagreements as DataFrames."""

import pickle

import pandas as pd
import pytest

import jevsim

RUBRICS = [{"id": "tone", "kind": "claim-support", "criterion": "Claims match the sources."}]


def judged(ids):
    cases = pd.DataFrame({"id": ids, "output": [f"It is {n}." for n in ids], "context": "It is."})
    labels = pd.DataFrame({"caseId": ids, "rubricId": "tone", "expected": "fail"})
    truth = labels.assign(expected="pass")
    return cases, labels, jevsim.run(cases, RUBRICS, mode="simulated", truth=truth)


@pytest.mark.parametrize("kind", [int, str])
def test_rows_merge_with_the_cases_and_hold_labels_and_text(kind, tmp_path):
    cases, labels, run = judged(list(map(kind, range(8))))
    assert len(pd.DataFrame(run.rows()).merge(cases, left_on="case_id", right_on="id")) == 8
    row = run.rows(labels)[3]
    assert (row["case_id"], row["expected"], row["output"]) == (kind(3), "fail", "It is 3.")
    run.save(tmp_path / "run.json")
    assert jevsim.Run.load(tmp_path / "run.json").rows(labels, cases=cases)[3] == row


def test_disagreements_are_a_table_whose_text_stays_out_of_the_file(tmp_path):
    _, labels, run = judged(list(range(8)))
    benchmark = run.benchmark(labels)
    listed = pickle.loads(pickle.dumps(benchmark.result.disagreements))
    table = pd.DataFrame(listed)
    assert len(table) > 0
    assert list(table.output) == [f"It is {item.case_id}." for item in listed]
    assert (set(table.expected), table.case_id.dtype) == ({"fail"}, int)
    benchmark.save(tmp_path / "benchmark.json")
    assert "It is" not in (tmp_path / "benchmark.json").read_text()
