"""`jevsim experiment` and `jevsim profile`, and the files that they keep reading."""

import json
import socket
from pathlib import Path

import msgspec
import pytest

import jevsim
from jevsim.evals.experiments.format import read_experiment
from jevsim.simulator.profiles import bundled_names, encode_profile, load_profile
from tests.paths import FROZEN

SMALL = ("--trials", "40", "--profile", "jev-ragtruth")
STUDIES = {
    "labels-needed": (("--sizes", "100, 300"), "No size up to 300 labels would certify 90%"),
    "threshold-transfer": (("--size", "120"), "of those truly deliver 90%"),
    "power": (("--difference", "0.2", "--sizes", "20,200"), "200 labels are the fewest"),
}


@pytest.fixture(autouse=True)
def rough_truth(monkeypatch):
    """Nothing here depends on the third digit of a true accuracy."""
    monkeypatch.setattr("jevsim.evals.experiments.study._ENDLESS", 10_000)


@pytest.fixture
def distributed(monkeypatch):
    module = pytest.importorskip("distributed")
    # It would look for this machine's address by opening a route to a public one.
    monkeypatch.setattr("distributed.utils._get_ip", lambda *_, **__: "127.0.0.1")
    return module


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_prints_its_answer_and_writes_it(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    flags, answer = STUDIES[name]
    outcome = cli("experiment", name, *SMALL, *flags, "--workers", "2", "-o", "out.json")
    assert outcome.code == 0
    assert outcome.out.startswith("SIMULATED")
    assert answer in outcome.text
    assert "rests on 300 labels" in outcome.text
    written = json.loads(Path("out.json").read_text())
    assert (written["experiment"], written["simulated"]) == (name, True)
    assert msgspec.to_builtins(read_experiment(Path("out.json"))) == written


def test_flags_are_the_python_arguments(cli):
    flags = ("--base-rate", "0.4", "--accuracy", "r=0.7", "--target-accuracy", "80%", "--seed", "3")
    cli("experiment", "threshold-transfer", "--trials", "40", *flags, "-o", "out.json")
    assert read_experiment(Path("out.json")) == jevsim.threshold_transfer(
        trials=40, base_rate=0.4, accuracy=0.7, target_accuracy=0.8, seed=3
    )


def test_flakiness_shows_a_case_id_as_text(cli):
    check = {"rubricId": "r", "status": "fail", "scores": {"acceptable": 0.5, "unacceptable": 0.5}}
    cases = [{"caseId": f"\x1b[31m[bold]{n}", "checks": [check]} for n in range(12)]
    Path("run.json").write_text(json.dumps({"mode": "live", "simulated": False, "cases": cases}))
    outcome = cli("experiment", "flakiness", "run.json")
    assert "\\x1b[31m[bold]" in outcome.out
    assert "fail to review" in outcome.text
    assert "12 of 12 checks that ever flipped" in outcome.text
    assert (
        "Write to another path" in cli("experiment", "flakiness", "run.json", "-o", "run.json").text
    )


def test_a_dask_cluster_gives_the_same_results(cli, distributed):
    cli("init")
    cli("run", "--mode", "simulated", "--jitter", "0.5", "--limit", "12", "-o", "run.json")
    with distributed.LocalCluster(
        n_workers=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        for study in (("labels-needed", *SMALL), ("flakiness", "run.json", "--trials", "40")):
            cli("experiment", *study, "-o", "here.json")
            before = cluster.scheduler.n_tasks
            cli("experiment", *study, "--dask", cluster.scheduler_address, "-o", "there.json")
            assert cluster.scheduler.n_tasks > before
            assert Path("here.json").read_bytes() == Path("there.json").read_bytes()


def test_a_scheduler_that_is_not_there(cli, monkeypatch, distributed):
    monkeypatch.setattr("jevsim.cli.experiment._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        outcome = cli("experiment", "power", "--dask", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert outcome.code == 3
    assert "no dask scheduler answers" in outcome.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("power --sizes ten", "whole numbers"),
        ("power --difference 0.5", "for a difference from"),
        ("power --difference nan", "for a difference from"),
        ("power --overlap 1", "below 1"),
        ("power --against default --difference 0.1", "Leave out --difference"),
        ("power --against jev-ragtruht", "Did you mean 'jev-ragtruth'"),
        ("threshold-transfer --size -5", "from 1 to 1,000,000"),
        ("labels-needed --accuracy 0.3", "below chance"),
        ("flakiness missing.json", "Check the path"),
    ],
)
def test_bad_flags(cli, flags, message):
    outcome = cli("experiment", *flags.split())
    assert outcome.code == 3
    assert message in outcome.text


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_profiles_are_listed_and_shown(cli, name):
    assert name in cli("profile", "list").text
    Path("copy.json").write_text(cli("profile", "show", name, "--json").out)
    assert load_profile("copy.json") == load_profile(name)
    assert ("Source:" in cli("profile", "show", name).text) == (name != "default")


def test_a_tables_summary_is_that_of_its_counts(cli):
    # Of 100 HaluEval cases of each label, the published counts have 94 and 75 judged rightly.
    text = cli("profile", "show", "jev-halueval").text
    assert "pass 100 94.0%" in text
    assert "fail 100 75.0%" in text


def test_a_profile_as_people_type_it(cli):
    Path("p.toml").write_text("Accuracy = 0.9\n[rubrics.tone]\nbase_rate = 0.05\n")
    text = cli("profile", "show", "p.toml").text
    assert "all 0.9 0.2 1 0 0 0.1 tone 0.9 0.05 1 0 0 0.1" in text


def table(**fields):
    rows = {"true": [[1, 0.5, 0.5]]}
    return {"tables": [{"type": "noul", "options": ["false", "true"], "rows": rows} | fields]}


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"acuracy": 0.9}, "Did you mean 'accuracy'"),
        ({"accuracy": 90}, "`accuracy`"),
        ({"profileVersion": 2, "novelty": 1}, "Upgrade jevsim"),
        ([], "Expected an object"),
        (table() | {"accuracy": 0.9}, "that of its table"),
        (table(rows={}), "needs rows"),
        (table(rows={"true": [[1, 0.5]]}), "then 2 probabilities"),
        (table(rows={"true": [[1, -1, 2]]}), ">= 0"),
        (table(rows={"yes": [[1, 0, 1]]}), "'yes' is not an option"),
        (table(options=["no", "yes"]), "must be false, true"),
    ],
)
def test_bad_profiles(cli, profile, message):
    Path("p.json").write_text(json.dumps(profile))
    outcome = cli("profile", "show", "p.json")
    assert outcome.code == 3
    assert "p.json" in outcome.text
    assert message in outcome.text


def test_the_frozen_profile_still_reads():
    path = FROZEN / "profile-v1.json"
    assert json.loads(encode_profile(load_profile(path))) == json.loads(path.read_text())


@pytest.mark.parametrize("name", [*STUDIES, "flakiness"])
def test_the_frozen_experiments_still_read(name):
    path = FROZEN / "experiments-v1" / f"{name}.json"
    assert (
        msgspec.to_builtins(read_experiment(path)).items() >= json.loads(path.read_text()).items()
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"cases": []}', "this is no experiment"),
        ('{"experiment": "power", "schemaVersion": 2}', "Upgrade jevsim"),
        ('{"experiment": "power", "schemaVersion": 1}', "missing required field"),
    ],
)
def test_files_that_are_no_experiment(tmp_path, text, message):
    (tmp_path / "x.json").write_text(text)
    with pytest.raises(jevsim.InputError, match=message):
        read_experiment(tmp_path / "x.json")


@pytest.mark.parametrize(("sizes", "plain"), [("100,1,500", "1500"), ("500, 10,000", "10000")])
def test_a_thousands_comma_is_not_read_as_two_sizes(cli, sizes, plain):
    outcome = cli("experiment", "labels-needed", "--sizes", sizes)
    assert (outcome.code, f"as {plain}." in outcome.text) == (3, True)
