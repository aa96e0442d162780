import inspect
import json

import pytest

import jevsim
from jevsim.cli.run import command
from jevsim.evals.run.config import Config
from jevsim.evals.run.options import OPTIONS, RunOptions
from jevsim.evals.run.plans import plan_run


def test_every_option_is_a_flag_and_an_argument():
    assert set(OPTIONS) <= {parameter.name for parameter in command.params}
    arguments = set(inspect.signature(jevsim.run).parameters)
    # In Python the dataset is `cases`, and labels go to `Run.benchmark`.
    assert set(OPTIONS) - arguments == {"dataset", "labels"}
    assert arguments - set(OPTIONS) == {"cases", "map", "allow_errors", "out", "traits"}


@pytest.mark.parametrize(
    ("option", "configured", "expected"), [(None, None, 0), (None, 5, 5), (7, 5, 7), (0, 5, 0)]
)
def test_an_option_wins_over_the_config_and_that_over_the_default(
    tmp_path, option, configured, expected
):
    path = tmp_path / "jevsim.json"
    path.write_text(json.dumps({} if configured is None else {"seed": configured}))
    plan = plan_run(RunOptions(mode="simulated", config=path, seed=option))
    assert plan.config.seed == expected


def test_planning_leaves_the_callers_config_as_it_was(tmp_path):
    config = Config(dataset="a.jsonl", labels="labels.jsonl")
    options = RunOptions(mode="simulated", dataset=tmp_path / "b.jsonl", model="jev-1")
    plan = plan_run(options, config)
    assert (plan.config.labels, plan.config.provider.model) == (None, "jev-1")
    assert config == Config(dataset="a.jsonl", labels="labels.jsonl")
