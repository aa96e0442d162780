import json
from collections import defaultdict
from pathlib import Path

import pytest

import jevsim
from jevsim.core.errors import InputError
from jevsim.evals.figures.table import GROUPS, gates_of
from jevsim.evals.run.config import Gates
from tests.evals.benchmark.runs import check, make, save

RIGHT = [("pass", check("pass", 0.1))] * 12 + [("fail", check("fail", 0.9))] * 6
WRONG = [("pass", check("fail", 0.8))] * 2
IN_REVIEW = [("fail", check("review", 0.5))] * 5
ANSWERED = check("skipped", rubricId="q", answers={"q": {"type": "noul", "noul": 0.9}})


def test_a_key_has_one_meaning():
    meanings = defaultdict(set)
    for group in GROUPS:
        for figure in group:
            meanings[figure.key].add((figure.meaning, figure.unit, figure.better))
    assert [key for key, found in meanings.items() if len(found) > 1] == []


def test_a_gate_has_one_figure_and_one_exit_code_and_points_the_good_way():
    uses = defaultdict(set)
    for figure in (figure for group in GROUPS for figure in group if figure.gate):
        uses[figure.gate.setting].add((figure.key, figure.gate))
        assert figure.gate.bound == {"high": "least", "low": "most"}[figure.better]
    assert [setting for setting, found in uses.items() if len(found) > 1] == []


def test_the_limits_in_the_config_are_the_gates_of_a_run():
    limits = {name for name in Gates.__struct_fields__ if not name.startswith("allow_")}
    assert limits == {rule.setting for rule in gates_of("run")}


def stored_keys(value):
    if isinstance(value, dict):
        yield from value.get("estimates", ())
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from stored_keys(item)


@pytest.mark.parametrize("command", ["benchmark", "compare", "cascade"])
def test_every_stored_figure_is_declared(cli, command):
    rows = RIGHT + WRONG + IN_REVIEW + [(None, item) for _, item in RIGHT * 2]
    rows += [({"answer": n > 2}, ANSWERED) for n in range(20)]
    run, *labels = save(*make(rows))
    cli(command, *[run] * (1 if command == "benchmark" else 2), *labels, "-o", "out.json")
    stored = set(stored_keys(json.loads(Path("out.json").read_text())))
    declared = {figure.key for group in GROUPS if group.command == command for figure in group}
    assert len(stored) >= 5
    assert stored <= declared


def test_accuracy_on_decided_and_on_all_have_a_key_and_a_name_each(cli):
    run, *labels = save(*make(RIGHT + WRONG + IN_REVIEW))
    assert "Accuracy on decided 90.0%" in cli("benchmark", run, *labels).text
    assert "Accuracy on all" in cli("compare", run, run, *labels).text
    loaded = jevsim.Run.load(run)
    assert loaded.benchmark(labels[1]).result.failure_detection.accuracy == 18 / 20
    estimates = loaded.compare(loaded, labels[1]).overall.runs[0].estimates
    assert estimates["accuracyOnAll"].value == 18 / 25
    assert "accuracy" not in estimates


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ({"min_recal": 0.9}, "min_recall"),
        ({"max_flip_rate": 0.1}, "benchmark has no argument"),
        ({"min_recall": 90}, "from 0 to 1"),
    ],
)
def test_a_gate_that_is_misspelt_or_out_of_range_is_an_error(cli, gate, message):
    run, _, labels = save(*make(RIGHT))
    with pytest.raises(InputError, match=message):
        jevsim.Run.load(run).benchmark(labels, **gate)
