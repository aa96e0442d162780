import json
from collections import Counter
from pathlib import Path

import pytest
from scipy.special import logit
from scipy.stats import norm

import jevsim


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Writes another judge's run, with these checks, in the working folder."""
    monkeypatch.chdir(tmp_path)

    def write(*checks, gates=""):
        cases = [
            {"caseId": f"c{n}", "checks": [{"rubricId": "r"} | c]} for n, c in enumerate(checks)
        ]
        Path("run.json").write_text(
            json.dumps({"mode": "live", "simulated": False, "cases": cases})
        )
        Path("jevsim.toml").write_text(f"[ci]\nmaxReviewRate = 1\nminDecidedCoverage = 0\n{gates}")
        return "run.json"

    return write


def scored(status, fail):
    return {"status": status, "scores": {"acceptable": round(1 - fail, 6), "unacceptable": fail}}


def crossing(start, edge, jitter):
    return norm.sf(abs(logit(start) - logit(edge)) / jitter)


def test_flips_follow_the_normal_curve_of_the_log_odds(run):
    checks = scored("fail", 0.55), scored("pass", 0.01), scored("pass", 0.24), scored("fail", 1)
    result = jevsim.flakiness(run(*checks, gates="maxFailures = 1"), jitter=0.3, trials=4000)
    # Rounding to hundredths puts the edges half a hundredth beyond the thresholds.
    to_review, from_fail = crossing(0.76, 0.745, 0.3), crossing(0.55, 0.495, 0.3)
    assert [(c.case_id, c.flips_to) for c in result.edge] == [("c2", "review"), ("c0", "review")]
    assert [c.flips.value for c in result.edge] == pytest.approx([to_review, from_fail], abs=0.02)
    assert result.any_flip.value == pytest.approx(1 - (1 - to_review) * (1 - from_fail), abs=0.02)
    assert result.gate.breaches == ["maxFailures"]
    assert result.gate.flips.value == pytest.approx(from_fail, abs=0.02)
    assert sum(result.flip_counts) == 4000
    assert result.notes == []


def test_a_passing_gate_can_flip_too(run):
    result = jevsim.flakiness(run(scored("review", 0.45)), jitter=0.3)
    assert result.gate.breaches == []
    assert result.gate.flips.value == pytest.approx(crossing(0.45, 0.495, 0.3), abs=0.04)


def test_nothing_flips_without_jitter(run):
    checks = scored("fail", 0.5), scored("pass", 0.25), scored("review", 0.2534)
    result = jevsim.flakiness(run(*checks), jitter=0)
    assert (result.edge, result.any_flip.count, result.gate.flips.count) == ([], 0, 0)


def test_a_check_flips_only_if_its_worst_sentence_does(run):
    def sentences(*masses):
        parts = [{"id": f"s{n}"} | scored("fail", mass) for n, mass in enumerate(masses)]
        return {"status": "fail", "parts": parts}

    result = jevsim.flakiness(run(sentences(0.5, 0.99), sentences(0.5, 0.5)), trials=3000)
    [edge] = result.edge
    assert edge.case_id == "c1"
    assert edge.flips.value == pytest.approx(crossing(0.5, 0.495, 0.1) ** 2, abs=0.025)
    assert "is the default, not a measurement" in result.notes[0]


def test_a_run_with_nothing_to_jitter(run):
    assert jevsim.flakiness(run()).check_count == 0
    kept = {"status": "skipped", "answers": {"r": {"type": "noul", "noul": 0.5}}}
    result = jevsim.flakiness(run({"status": "pass"}, {"status": "error"}, kept), "jev-pubmedqa")
    assert (result.edge, result.jitter) == ([], {"r": 0.079})
    assert [note[:17] for note in result.notes] == ["Left out: 1 check"]


def test_it_foretells_the_flips_of_real_repeats_for_every_kind_of_rubric(cli):
    cli("init")
    flags = ("--mode", "simulated", "--accuracy", "0.7", "--jitter", "0.6")
    cli("run", *flags, "-o", "once.json")
    cli("run", *flags, "--repeats", "41", "-o", "often.json")
    first, seen = {}, Counter()
    for case in json.loads(Path("often.json").read_text())["cases"]:
        for check in case["checks"]:
            status = first.setdefault((case["caseId"], check["rubricId"]), check["status"])
            seen[check["rubricId"]] += (status != check["status"]) / 40

    result = jevsim.flakiness("once.json", trials=100)
    assert (result.held_fixed, set(result.jitter.values())) == (0, {0.6})
    foretold = Counter()
    for check in result.edge:
        foretold[check.rubric_id] += check.flips.value
    assert set(foretold) >= {rubric for rubric, flips in seen.items() if flips > 0.3}
    assert foretold.total() == pytest.approx(seen.total(), rel=0.3)

    Path("jevsim.toml").unlink()
    blind = jevsim.flakiness("once.json", trials=100)
    assert blind.held_fixed > 0
    assert "flips are undercounted" in blind.notes[-1]


def test_bare_answers_are_not_passed_off_as_steady(run):
    bare = {"status": "skipped", "answers": {"r": {"type": "noul", "noul": 0.5}}}
    (note,) = jevsim.flakiness(run(bare, bare), jitter=0.3, trials=5).notes
    assert note.startswith("Left out: 2 checks with an answer but no pass rule")


@pytest.mark.parametrize("name", ["cases.jsonl", "rubrics.json"])
def test_the_result_never_replaces_the_configs_dataset_or_rubrics(cli, run, name):
    path = run(scored("pass", 0.1))
    Path("jevsim.toml").write_text('dataset = "cases.jsonl"\nrubrics = "rubrics.json"')
    Path(name).write_text("mine")
    outcome = cli("experiment", "flakiness", path, "--trials", 5, "-o", name)
    assert (outcome.code, Path(name).read_text()) == (3, "mine")
