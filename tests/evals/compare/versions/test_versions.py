import json
from pathlib import Path

import pytest

import jevsim
from jevsim.evals.figures.table import VERSIONS
from tests.evals.compare.versions.apps import (
    RUBRIC,
    compare,
    label,
    output,
    outputs,
    read_rows,
    write_rows,
    write_version,
)
from tests.paths import FROZEN

QUEUE = ("--labels", "queue.jsonl")


def labelled(cli, a, b, size=1000):
    assert cli("sample", a, b, "-n", size, "-o", "queue.jsonl").code == 0
    label()
    return a, b, *QUEUE


def test_without_labels_the_figure_is_the_judges_own_and_says_so(cli):
    a = write_version("a", outputs("a", 50, failing=[0, 1]))
    b = write_version("b", outputs("b", 50, failing=range(1, 10)))
    done, found = compare(cli, a, b)
    assert done.code == 0
    assert "By the judge alone, with no labels, B is worse than A." in done.text
    assert (found["basis"], found["difference"]["value"]) == ("judge", 7 / 50)
    # Twice the chance of at most one head in nine tosses.
    assert found["judged"] == {"mended": 1, "broken": 8, "p": pytest.approx(2 * 10 / 512)}
    assert "failureRateDifference" not in found["estimates"]
    assert found["estimates"].keys() <= {figure.key for figure in VERSIONS}


def test_labels_reverse_a_judge_that_favours_one_version(cli):
    a = write_version("a", outputs("a", 200, failing=range(20), chance=0.6))
    b = write_version("b", outputs("b", 200, failing=range(100), chance=0.1))
    gate = ("--max-regression", "0.05")
    done, found = compare(cli, a, b, *gate)
    assert (done.code, found["difference"]["value"]) == (2, -1)
    assert "a judge may favour one version's style" in done.text
    assert cli("compare", a, b, *gate, "--allow-unlabelled").code == 0
    done, found = compare(cli, *labelled(cli, a, b, 120), *gate)
    assert done.code == 1
    assert done.text.startswith("Versions: B is worse than A.")
    assert 0 < found["difference"]["low"] < 0.4 < found["difference"]["high"]


@pytest.mark.parametrize(
    ("failing", "limit", "code", "sentence"),
    [
        (range(0), 0.05, 0, "B is better than A."),
        (range(1, 21), 0.05, 0, "B is no more than 5 points worse than A."),
        (range(40), 0.3, 0, "B is worse than A, but by no more than 30 points."),
        (range(40), 0.1, 1, "B is worse than A."),
        (range(10, 33), 0.03, 2, "Can't tell yet whether B is worse than A: it would take about"),
    ],
)
def test_the_gate_holds_the_interval(cli, failing, limit, code, sentence):
    a = write_version("a", outputs("a", 200, failing=range(20)))
    b = write_version("b", outputs("b", 200, failing=failing))
    done, found = compare(cli, *labelled(cli, a, b), "--max-regression", limit)
    assert found["difference"]["value"] == pytest.approx((len(failing) - 20) / 200)
    assert done.code == code
    assert done.text.startswith(f"Versions: {sentence}")
    result = jevsim.Run.load(a).compare(b, "queue.jsonl", max_regression=limit)
    assert bool(result) == (code == 0)
    assert sentence.removesuffix(".") in repr(result)


def test_following_the_forecast_settles_the_question(cli):
    a = write_version("a", outputs("a", 400, failing=range(80), chance=0.2))
    b = write_version("b", outputs("b", 400, failing=range(20, 100), chance=0.2))
    arguments = (*labelled(cli, a, b, 40), "--max-regression", 0.12)
    done, found = compare(cli, *arguments)
    assert (done.code, found["needed"]["moreInputs"]) == (2, 0)
    labelled(cli, a, b, found["needed"]["moreLabels"])
    width = compare(cli, *arguments)[1]["difference"]
    assert width["high"] - width["low"] < 2.5 * found["needed"]["margin"]


def test_a_few_changes_pass_without_labels_if_none_could_matter(cli):
    a = write_version("a", outputs("a", 300))
    b = write_version("b", outputs("b", 2) + outputs("a", 298))
    assert cli("compare", a, b, "--max-regression", 0.05).code == 0
    assert cli("compare", a, b, "--max-regression", 0.015).code == 2
    assert "No output changed" in cli("compare", a, a, "--max-regression", 0.05).text


def test_outputs_that_leave_the_judge_undecided_are_no_improvement(cli):
    a = write_version("a", outputs("a", 100, failing=range(20)))
    b = write_version("b", outputs("b", 100, chance=0.4))
    assert cli("compare", a, b, "--max-regression", 0.05, "--allow-unlabelled").code == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"errors": [3]}, "1 case with an error in B ('c003')"),
        ({"inputs": [f"Question {n or 'X'}?" for n in range(100)]}, "1 case whose input changed"),
        ({"dataset": {"path": "gone.jsonl"}}, "not known to have the same inputs"),
        ({"simulated": True}, "simulated in one run only"),
        ({"provider": {"model": "another"}}, "the judge's model"),
        ({"thresholds": {"pass": 0.5, "fail": 0.9}}, "the thresholds"),
        ({"settings": {"maxChars": 10}}, "maxChars"),
        ({"rubrics": [{"id": "grounded", "fingerprint": "edited"}]}, "the rubric 'grounded'"),
    ],
)
def test_whatever_else_differs_is_named_and_passes_nothing(cli, change, message):
    a = write_version("a", outputs("a", 100, failing=range(50)))
    b = write_version("b", outputs("b", 100), **change)
    for gate in ((), ("--max-regression", 0.1, "--allow-unlabelled")):
        done = cli("compare", a, b, *gate)
        assert done.code == 2
        assert message in done.text
        assert "better" not in done.text


def test_a_case_that_one_run_lacks_is_allowed_by_shared_and_an_error_is_not(cli):
    a = write_version("a", outputs("a", 20))
    b = write_version("b", outputs("b", 19))
    assert cli("compare", a, b).code == 2
    assert cli("compare", a, b, "--shared").code == 0
    assert cli("compare", a, write_version("b", outputs("b", 19), errors=[0]), "--shared").code == 2


def test_datasets_that_are_not_nearby_can_be_named(cli):
    a, b = (write_version(name, outputs(name, 9), dataset={}) for name in "ab")
    assert cli("compare", a, b, "--dataset", "a.jsonl", "--dataset", "b.jsonl").code == 0
    assert (
        "has changed" in cli("compare", a, b, "--dataset", "b.jsonl", "--dataset", "a.jsonl").text
    )
    assert "--dataset twice" in cli("compare", a, b, "--dataset", "b.jsonl").text


def test_a_gate_for_judges_passes_no_versions(cli):
    a, b = (write_version(name, outputs(name, 9)) for name in "ab")
    done = cli("compare", a, b, "--max-flip-rate", 0.5)
    assert (done.code, "whose gate is --max-regression" in done.text) == (2, True)


def test_a_judge_that_changed_under_its_name_is_noticed_on_the_unchanged_outputs(cli):
    a = write_version("a", outputs("a", 40, failing=range(20)))
    b = write_version("b", [*outputs("a", 39, failing=range(20)), output("b", False)])
    run = json.loads(Path(b).read_text())
    for case in run["cases"]:
        case["checks"][0]["status"] = "pass"
    Path(b).write_text(json.dumps(run))
    done, found = compare(cli, a, b)
    assert (done.code, found["judged"]["mended"]) == (2, 0)
    assert "the judge itself seems to have changed" in done.text


@pytest.mark.parametrize(
    "grouping",
    [
        {"metadata": lambda place: {"groupId": place // 5}},
        {"inputs": [f"Question {place // 5}?" for place in range(100)]},
    ],
)
def test_the_cases_of_a_group_count_as_one(cli, grouping):
    texts = outputs("a", 100), outputs("b", 100, failing=range(10))
    _, apart = compare(cli, *map(write_version, "ab", texts))
    runs = (write_version(name, own, **grouping) for name, own in zip("ab", texts, strict=True))
    _, grouped = compare(cli, *runs)
    assert grouped["difference"]["low"] < 0 < apart["difference"]["low"]
    assert (apart["judged"]["p"], grouped["judged"]["p"]) == pytest.approx((2 / 2**10, 2 / 2**2))


def test_slices_show_a_regression_that_the_whole_hides(cli):
    topic = {"metadata": lambda place: {"topic": "billing" if place < 40 else "login"}}
    a = write_version("a", outputs("a", 80, failing=range(40, 60)), **topic)
    b = write_version("b", outputs("b", 80, failing=range(20)), **topic)
    done, found = compare(cli, *labelled(cli, a, b), "--by", "topic")
    values = {x["value"]: x["estimates"]["failureRateDifference"]["value"] for x in found["slices"]}
    assert (found["difference"]["value"], values) == (0, {"billing": 0.5, "login": -0.5})
    assert "billing (40)" in done.text


def test_labels_that_name_no_text_are_refused_and_stale_ones_are_left_out(cli):
    a, b, c = (write_version(name, outputs(name, 30, failing=range(5))) for name in "abc")
    write_rows("bare.jsonl", [{"caseId": "c000", "rubricId": "grounded", "expected": "fail"}])
    done = cli("compare", a, b, "--labels", "bare.jsonl")
    assert done.code == 2
    assert "which version's output they are for" in done.text
    cli("sample", c, "-n", 30, "-o", "queue.jsonl")
    label()
    done, found = compare(cli, a, b, *QUEUE)
    assert (done.code, found["basis"]) == (2, "judge")
    assert "30 stale labels" in done.text


def test_each_versions_own_queue_serves_and_one_alone_does_not(cli):
    a = write_version("a", outputs("a", 100, failing=range(10)))
    b = write_version("b", outputs("b", 100, failing=range(60)))
    for run in (a, b):
        cli("sample", run, "-n", 40, "-o", f"{run}.queue.jsonl")
    write_rows("queue.jsonl", label(f"{a}.queue.jsonl") + label(f"{b}.queue.jsonl"))
    done, found = compare(cli, a, b, *QUEUE)
    assert (done.code, found["labelCounts"]) == (0, [40, 40])
    assert found["difference"]["value"] == pytest.approx(0.5)
    done = cli("compare", a, b, "--labels", f"{a}.queue.jsonl")
    assert done.code == 2
    assert "no fair sample of the changed outputs of B" in done.text


def test_each_version_may_have_a_file_of_labels_which_remembers_its_texts(cli):
    a, b, c = (write_version(name, outputs(name, 40)) for name in "abc")
    for name, failures in (("a", 4), ("b", 24)):
        verdicts = enumerate(["fail"] * failures + ["pass"] * (40 - failures))
        rows = [{"caseId": f"c{n:03}", "rubricId": "grounded", "expected": x} for n, x in verdicts]
        write_rows(f"{name}.labels.jsonl", rows)
    labels = ("--labels", "a.labels.jsonl", "--labels-b", "b.labels.jsonl")
    assert compare(cli, a, b, *labels)[1]["difference"]["value"] == 0.5
    done = cli("compare", a, c, *labels)
    assert (done.code, "40 stale labels" in done.text) == (2, True)


def test_a_rubrics_own_thresholds_and_a_functions_code_are_part_of_the_judge(cli):
    def judge(state, questions):
        return dict.fromkeys(questions, 0.9)

    def run(name, **rubric):
        write_version(name, outputs(name, 3))
        asked = {"type": "noul", "instructions": "Is it right?"}
        rubric |= {
            "id": "right",
            "kind": "question",
            "question": asked,
            "params": {"passWhen": True},
        }
        return jevsim.run(f"{name}.jsonl", [rubric], mode="live", judge=judge)

    a = run("a")
    with pytest.raises(jevsim.JevsimError, match="the thresholds"):
        a.compare(run("b", thresholds={"fail": 0.9}), max_regression=1)
    judge.version = "2"
    with pytest.raises(jevsim.JevsimError, match="differ in the judge"):
        a.compare(run("b"), max_regression=1)


def test_stored_results_and_queues_open(cli):
    """`queue-v1-versions.csv` served two candidates, and is labelled for these versions."""
    a = write_version("a", outputs("a", 40, failing=range(4)))
    c = write_version("c", outputs("c", 40, failing=range(24)))
    stored = FROZEN / "versions-v1.json"
    _, found = compare(cli, a, c, "--labels", FROZEN / "queue-v1-versions.csv")
    assert (
        found["labelCounts"]
        == json.loads(stored.read_text())["versions"]["grounded"]["labelCounts"]
    )
    assert found["difference"]["value"] == pytest.approx(0.5)
    assert "B is worse than A." in cli("report", stored, "-o", "-").out


def test_unsure_labels_widen_the_interval(cli):
    a, b = (write_version(name, outputs(name, 100)) for name in "ab")
    arguments = (*labelled(cli, a, b), "--max-regression", 0.1)
    assert cli("compare", *arguments).code == 0
    rows = read_rows("queue.jsonl")
    for row in [row for row in rows if "b's" in row["output"]][:15]:
        row["expected"] = "unsure"
    write_rows("queue.jsonl", rows)
    assert cli("compare", *arguments).code == 2


def test_the_pages_set_the_two_outputs_side_by_side(cli):
    a = write_version("a", ["Refunds take five days to arrive | always at 0.1"])
    b = write_version("b", ["Refunds take <b>two</b> days to arrive | always at 0.9"])
    cli("compare", a, b, "-o", "out.json")
    page = cli("report", "out.json", "-o", "-").out
    assert 'Refunds take <mark class="removed">five</mark> days' in page
    assert '<mark class="added">&lt;b&gt;two&lt;/b&gt;</mark> days' in page
    cli("compare", a, b, "-o", "out.md")
    assert r"| Refunds take ~~five~~ days to arrive \| always" in Path("out.md").read_text()


def test_runs_in_memory_are_compared_and_a_metric_gets_its_difference_in_score(cli):
    def judge(state, questions):
        return dict.fromkeys(questions, 0.25 if "wrong" in str(state) else 0.75)

    fields = [jevsim.SingleTurnParams.ACTUAL_OUTPUT]
    metric = jevsim.JevEval("right", evaluation_params=fields, questions=[jevsim.Noul("Right.")])
    runs = []
    for texts in (outputs("a", 10), outputs("b", 10, failing=range(4))):
        cases = [{"id": f"c{n}", "input": f"Q{n}", "output": x} for n, x in enumerate(texts)]
        runs.append(jevsim.run(cases, [metric], mode="live", judge=judge))
    result = runs[0].compare(runs[1])
    assert result, result.problems
    (found,) = result.versions.values()
    assert found.estimates["scoreDifference"].value == pytest.approx(-0.5 * 4 / 10)


def test_simulated_runs_pass_no_gate_unless_allowed(cli):
    runs = []
    for name in "ab":
        write_version(name, outputs(name, 20))
        runs.append(jevsim.run(f"{name}.jsonl", [RUBRIC], mode="simulated"))
    gate = {"max_regression": 1, "allow_unlabelled": True}
    assert not runs[0].compare(runs[1], **gate)
    assert runs[0].compare(runs[1], allow_simulated=True, **gate)


@pytest.mark.parametrize(("limit", "code"), [(0.4, 0), (0.22, 2), (0.18, 2), (0.05, 1)])
def test_the_gate_on_one_versions_failure_rate_holds_the_interval(cli, limit, code):
    run = write_version("a", outputs("a", 300, failing=range(60)))
    cli("sample", run, "-n", 60, "-o", "queue.jsonl")
    label()
    assert cli("benchmark", run, *QUEUE, "--max-failure-rate", limit).code == code


def test_that_gate_needs_enough_labels_that_stand_for_the_whole_run(cli):
    a = write_version("a", outputs("a", 100, failing=range(50, 100)))
    b = write_version("b", outputs("b", 50) + outputs("a", 100, failing=range(50, 100))[50:])
    cli("sample", b, "-n", 5, "-o", "few.jsonl")
    label("few.jsonl")
    assert (
        "rests on 5 labels"
        in cli("benchmark", b, "--labels", "few.jsonl", "--max-failure-rate", 1).text
    )
    labelled(cli, a, b, 60)
    done = cli("benchmark", b, *QUEUE, "--max-failure-rate", 0.3)
    assert done.code == 2
    assert "no fair sample of this run" in done.text
    assert "no fair sample of this run" in cli("benchmark", b, *QUEUE).text


def test_a_queue_that_has_lost_its_history_is_refused(cli):
    a = write_version("a", outputs("a", 100, range(20)))
    b = write_version("b", outputs("b", 100, range(30)))
    cli("sample", a, b, "-n", 40, "-o", "queue.jsonl")
    write_rows("queue.jsonl", [row | {"chosenFor": None} for row in label()])
    for command in (("compare", a, b), ("benchmark", b)):
        done = cli(*command, *QUEUE)
        assert (done.code, "`chosenFor` is missing" in done.text) == (3, True)


def test_failures_that_the_reviewer_passed_over_let_no_version_through(cli):
    a = write_version("a", outputs("a", 200))
    b = write_version("b", outputs("b", 200, range(0, 200, 3), chance=0.1))
    cli("sample", a, b, "-n", 160, "-o", "queue.jsonl")
    rows = [row | {"expected": None} if row["expected"] == "fail" else row for row in label()]
    write_rows("queue.jsonl", rows)
    done = cli("compare", a, b, *QUEUE, "--max-regression", 0.2)
    assert (done.code, "blank rows above later labels" in done.text) == (2, True)


def test_ids_that_change_with_the_output_let_no_version_through():
    metric = jevsim.JevEval(
        "Help", ["input", "actual_output"], [jevsim.Noul("It helps.")], include_reason=False
    )
    a, b = (
        jevsim.run(
            [jevsim.LLMTestCase(f"Order {n}?", reply if n % 3 else "Soon.") for n in range(30)],
            [metric],
            mode="simulated",
        )
        for reply in ("Today.", "Go away.")
    )
    verdict = a.compare(b, shared=True, max_regression=0.5, allow_simulated=True).verdict
    assert verdict.outcome == "incomplete"
    assert "20 cases of B" in verdict.obstacles[0]
