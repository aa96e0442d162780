import json
import random
from pathlib import Path

import numpy as np
import pytest

from jevsim.core.bundled import FIXTURES
from jevsim.evals.experiments.fitting import fit_figures
from jevsim.evals.experiments.tabulating import Sample, tabulate
from jevsim.simulator.profiles import Profile, load_profile
from jevsim.simulator.trials import answer_model, simulate_answers
from scripts.build_profiles import read_answers
from scripts.validate_profiles import pooled_figures, try_split

COLUMNS = {"jev-pubmedqa": "noul=p_yes", "jev-helpsteer2": "score=p0,p1,p2,p3,p4"}
FIT = ("profile", "fit", "run.json", "--labels", "labels.jsonl", "-o", "mine.json")


def write(checks, labels, **header):
    """A run of one check a case, and a label or a list of them for each."""
    cases = [
        {"caseId": f"case-{n}", "checks": [{"rubricId": "r"} | c]} for n, c in enumerate(checks)
    ]
    run = {"mode": "live", "simulated": False, "cases": cases} | header
    Path("run.json").write_text(json.dumps(run))
    lines = [
        json.dumps({"caseId": f"case-{n}", "rubricId": "r"} | label)
        for n, given in enumerate(labels)
        for label in (given if isinstance(given, list) else [given])
    ]
    Path("labels.jsonl").write_text("\n".join(lines))


def scored(passing, failing):
    scores = {"acceptable": passing, "unacceptable": failing}
    return {"status": "review", "reason": "private words", "scores": scores}


def verdicts(passes, fails, **header):
    checks = [scored(0.8, 0.1)] * passes + [scored(0.3, 0.7)] * fails
    write(checks, [{"expected": "pass"}] * passes + [{"expected": "fail"}] * fails, **header)


@pytest.mark.parametrize("name", COLUMNS)
def test_fitting_the_published_answers_gives_the_bundled_table(cli, name):
    source = FIXTURES / "published" / f"{name}.csv"
    cli(
        "import",
        "csv",
        source,
        "--map",
        COLUMNS[name],
        "-o",
        "run.json",
        "--labels-out",
        "labels.jsonl",
    )
    outcome = cli(*FIT)
    assert outcome.code == 0
    assert outcome.text.count("inside") == 4
    [table], [bundled] = load_profile("mine.json").tables, load_profile(name).tables
    assert (table.rows, table.smoothing) == (bundled.rows, bundled.smoothing)
    assert table.jitter == pytest.approx(bundled.jitter, abs=0.005)


@pytest.mark.parametrize(
    ("name", "accuracy", "ece", "spread"),
    [("jev-pubmedqa", 0.9127, 0.0504, 0.006), ("jev-helpsteer2", 0.4127, 0.1966, 0.008)],
)
def test_the_bundled_profiles_carry_the_published_figures(name, accuracy, ece, spread):
    truths, real = read_answers(name)
    assert pooled_figures(real[None], truths)[0, :2] == pytest.approx([accuracy, ece], abs=5e-5)
    profile = load_profile(name)
    model = answer_model(profile, profile.tables[0], truths)
    repeats = np.array([simulate_answers(model, truths, range(10), n) for n in range(5)])
    figures = fit_figures(simulate_answers(model, truths, range(300)), truths).mean(axis=0)
    assert figures[:2] == pytest.approx([accuracy, ece], abs=0.015)
    assert repeats.std(axis=0, ddof=1).mean() == pytest.approx(spread, abs=0.002)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_fit_to_half_of_the_items_foretells_the_other_half(name, monkeypatch):
    """The script's own run draws more, and adds a classifier that takes minutes."""
    monkeypatch.setattr("scripts.validate_profiles.SEEDS", 8)
    monkeypatch.setattr("scripts.validate_profiles.RESAMPLES", 50)
    monkeypatch.setattr("jevsim.evals.experiments.tabulating._JITTER_ANSWERS", 150)
    tries = [try_split(name, split, ["fitted"], classify=False) for split in range(20)]
    assert np.sum([one["fitted"][:3] for one in tries], axis=0).min() >= 15


def test_the_profile_holds_counts_and_no_text(cli):
    verdicts(45, 15)
    assert "jitter was not measured" in cli(*FIT).text
    [table] = load_profile("mine.json").tables
    assert (table.rubric, table.type, table.jitter) == ("r", "verdict", None)
    assert table.rows == {"pass": [[45, 0.8, 0.1, 0.1]], "fail": [[15, 0.3, 0.7, 0]]}
    assert "private" not in (text := Path("mine.json").read_text())
    assert "case-" not in text


def test_sentences_get_a_table_and_their_worst_gets_none(cli):
    parts = [{"id": "s1", "text": "private"} | scored(0.9, 0.1), {"id": "s2"} | scored(0.2, 0.8)]
    labels = [
        {"expected": "fail"},
        {"rubricId": "r#s1", "expected": "pass"},
        {"rubricId": "r#s2", "expected": "fail"},
    ]
    write([scored(0.2, 0.8) | {"parts": parts}] * 30, [labels] * 30)
    assert "No table for the cases of 'r': the worst of several sentences" in cli(*FIT).text
    [table] = load_profile("mine.json").tables
    assert (table.unit, table.counts()) == ("sentence", [30, 30, 0])


def test_a_choice_in_any_key_order(cli):
    def check(*order):
        answer = {"probabilities": {key: {"b": 0.7, "a": 0.2, "c": 0.1}[key] for key in order}}
        return {"status": "skipped", "answers": {"r": answer}}

    write([check(*"bac"), check(*"cab")] * 30, [{"answer": "A"}] * 57 + [{"answer": "b"}] * 3)
    assert "few labels stand behind: b (3), c (0)" in cli(*FIT).text
    [table] = load_profile("mine.json").tables
    assert table.rows == {"b": [[3, 0.7, 0.2, 0.1]], "a": [[57, 0.7, 0.2, 0.1]]}


@pytest.mark.parametrize(
    ("passes", "fails", "header", "message"),
    [
        (30, 19, {}, "it has 49 labels, and a fit takes 50"),
        (90, 9, {}, "too few of fail (9)"),
        (50, 50, {"simulated": True}, "the run is simulated"),
        (50, 50, {"cases": []}, "No label is for a check of this run"),
    ],
)
def test_refusals(cli, passes, fails, header, message):
    verdicts(passes, fails, **header)
    outcome = cli(*FIT)
    assert (outcome.code, Path("mine.json").exists()) == (3, False)
    assert message in outcome.text


def test_a_large_sample_makes_a_small_table_with_the_same_picks_and_means():
    chance = random.Random(0)
    answers = np.array([[chance.random() ** 4 for _ in range(5)] for _ in range(5000)])
    answers /= answers.sum(axis=1, keepdims=True)
    truths = np.zeros(5000, dtype=int)
    table = tabulate(
        Sample(None, "choice", tuple("abcde"), truths, answers, truths[:0], answers[:0])
    )
    rows = np.array(table.rows["a"])
    assert len(rows) <= 200
    assert rows[:, 0] @ rows[:, 1:] / 5000 == pytest.approx(answers.mean(axis=0), abs=1e-4)
    picks = np.bincount(rows[:, 1:].argmax(axis=1), rows[:, 0])
    assert picks == pytest.approx(np.bincount(answers.argmax(axis=1)), abs=5)


def test_a_known_jitter_is_recovered():
    [like] = load_profile("jev-pubmedqa").tables
    truths = np.arange(3000) % 2
    model = answer_model(Profile(jitter=0.4), like, truths)
    [first], [again] = (simulate_answers(model, truths, [1], repeat) for repeat in (0, 1))
    sample = Sample(None, "noul", ("false", "true"), truths, first, np.arange(3000), again)
    assert tabulate(sample).jitter == pytest.approx(0.4, abs=0.03)
