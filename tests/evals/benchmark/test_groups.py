"""Cases of one group count as a cluster."""

import json
from pathlib import Path

import pytest
from statsmodels.stats.proportion import proportion_confint

import jevsim
from tests.evals.benchmark.runs import check, make, result, save

OUTCOMES = {"acceptable": "It is polite.", "unacceptable": "It is rude."}
RUBRICS = [{"id": "r", "kind": "custom", "criterion": "The reply is polite.", "outcomes": OUTCOMES}]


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
        lambda task, n: {"metadata": {"sourceId": f"s{task}"}},
        lambda task, n: {"groupedWith": f"c{4 * task}"} if n % 4 else {},
        lambda task, n: {"fingerprint": f"{task:016x}"},
    ],
)
def test_copies_within_a_group_are_worth_one_case(name_of):
    found = result(trials(name_of))
    assert (found.case_count, found.group_count) == (200, 50)
    accuracy = found.failure_detection.estimates["accuracy"]
    expected = proportion_confint(40, 50, method="wilson")
    assert (accuracy.low, accuracy.high) == pytest.approx(expected, abs=0.005)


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


def test_a_folder_from_before_groups_and_the_bar_of_always_passing_still_checks(cli):
    folder = Path(__file__).parents[2] / "frozen" / "published-v2-groups"
    assert cli("reproduce", folder).code == 0
    today = jevsim.Run.load(folder / "run.json").benchmark(
        list(map(json.loads, (folder / "labels.jsonl").read_text().splitlines())),
        target_accuracy=0.6,
    )
    assert (today.result.group_count, today.result.automation.certified.threshold) == (10, None)


def test_groups_survive_publishing_without_text(cli):
    rows = trials(lambda task, n: {"metadata": {"groupId": f"private-{task}"}})
    assert cli("publish", *save(*make(rows)), "--without-text", "-o", "out").code == 0
    assert json.loads(Path("out/benchmark.json").read_text())["result"]["groupCount"] == 50
    assert "private-" not in Path("out/run.json").read_text()
