"""Cases of one group count as a cluster."""

import json
from pathlib import Path

import pytest

import jevsim
from jevsim.evals.stats.intervals import wilson
from tests.evals.benchmark.runs import check, result

RUBRICS = [{"id": "r", "kind": "custom", "criterion": "The reply is polite."}]


def trials(name_of):
    """Fifty tasks of four trials, on all of which the judge is right or wrong alike."""
    return [
        ("fail" if n < 40 else "pass", check("pass", 0.1), name_of(n // 4, n)) for n in range(200)
    ]


@pytest.mark.parametrize(
    "name_of",
    [
        lambda task, n: {"metadata": {"groupId": f"t{task}"}},
        lambda task, n: {"metadata": {"Group": task if n % 2 else float(task)}},
        lambda task, n: {"groupedWith": f"c{4 * task}"} if n % 4 else {},
        lambda task, n: {"fingerprint": f"{task:016x}"},
    ],
)
def test_copies_within_a_group_are_worth_one_case(name_of):
    found = result(trials(name_of))
    assert (found.case_count, found.group_count) == (200, 50)
    accuracy = found.failure_detection.estimates["accuracy"]
    assert (accuracy.low, accuracy.high) == pytest.approx(wilson(40, 50), abs=0.005)


def test_a_category_is_no_cluster():
    assert result(trials(lambda task, n: {"metadata": {"group": task % 2}})).group_count is None


def groups_in(cases):
    run = jevsim.run(cases, RUBRICS, mode="simulated")
    labels = [{"caseId": case.case_id, "rubricId": "r", "expected": "pass"} for case in run.cases]
    return run.benchmark(labels).result.group_count


def test_equal_inputs_are_found_but_a_shared_greeting_is_none(cli):
    cases = [{"id": f"c{n}", "input": f"Task {n // 4}", "output": f"Try {n}"} for n in range(12)]
    assert groups_in(cases) == 3
    greeted = [
        case | {"input": f"Ask {n}", "messages": [{"role": "user", "content": "Hi"}]}
        for n, case in enumerate(cases[:8])
    ]
    assert groups_in(greeted) is None


@pytest.mark.parametrize("holdout", ["0", "0.001"])
def test_the_groups_that_a_conversion_finds_reach_the_benchmark(cli, holdout):
    lines = [
        {
            "task_id": n // 4,
            "messages": [
                {"role": "user", "content": f"Question {n}"},
                {"role": "assistant", "content": "An answer."},
            ],
        }
        for n in range(12)
    ]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    cli("dataset", "chat", "log.jsonl", "--holdout", holdout, "-o", "data")
    assert groups_in(max(Path("data").glob("dataset*"), key=lambda path: path.stat().st_size)) == 3
