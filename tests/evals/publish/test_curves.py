"""Published curves against the simulator's bands."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

from jevsim.core.bundled import FIXTURES
from jevsim.evals.publish import curves as reproduce_curves
from jevsim.evals.publish.curves import SEEDS, envelope, simulated_figures
from jevsim.evals.publish.manifests import find_manifest
from jevsim.evals.publish.reproduce import reproduce
from jevsim.simulator.profiles import load_profile

# From jeval's page: the share decided, accuracy, precision and recall, in percent.
PAGE = {
    0.5: (100, 71.7, 72.1, 70.7),
    0.6: (88, 75.8, 78.3, 67.3),
    0.7: (77, 81.0, 82.1, 64.0),
    0.75: (70.7, 82.1, 83.3, 60.0),
    0.8: (63.3, 81.6, 82.7, 54.0),
    0.9: (43.3, 89.2, 89.0, 43.3),
    0.95: (29.7, 95.5, 94.4, 34.0),
}


@pytest.fixture(scope="module")
def ragtruth():
    return reproduce(find_manifest("jeval-ragtruth"))


def manifest(**changes):
    source = {
        "counts": str(FIXTURES / "published" / "jeval-counts.json"),
        "run": "ragtruth-response",
        "profile": "jev-ragtruth",
        "labelledFail": 150,
        "labelledPass": 150,
    }
    fields = {"manifestVersion": 1, "title": "T", "credit": "C", "simulated": source | changes}
    Path("m.json").write_text(json.dumps(fields))
    return "m.json"


def test_the_published_side_is_the_publishers_table(ragtruth):
    shown = {
        p.threshold: tuple(round(b.published * 100, 1) for b in p.bands) for p in ragtruth.curve
    }
    assert {threshold: shown[threshold] for threshold in PAGE} == PAGE
    assert ragtruth.passed


def test_fresh_seeds_pass_all_points_together(ragtruth):
    _, low, high = np.moveaxis(np.array([point.bands for point in ragtruth.curve]), -1, 0)
    fails = np.arange(300) < 150
    fresh = simulated_figures(load_profile("jev-ragtruth"), fails, range(SEEDS, SEEDS + 2000))
    assert 0.92 <= ((low <= fresh) & (fresh <= high)).all(axis=(1, 2)).mean() <= 0.98


def test_the_envelope_of_independent_normals_is_sidaks():
    trials = np.random.default_rng(0).standard_normal((20_000, 10))
    trials[:50, 0] = np.nan
    low, high = envelope(trials)
    edge = norm.isf((1 - 0.95**0.1) / 2)
    assert (low.mean(), high.mean()) == pytest.approx((-edge, edge), abs=0.05)


@pytest.mark.parametrize("profile", ["default", "jev-halueval", "jev-ragtruth-sentence", "p.json"])
def test_a_wrong_profile_fails(cli, profile, monkeypatch):
    monkeypatch.setattr(reproduce_curves, "SEEDS", 1000)
    own = json.loads((FIXTURES / "profiles" / "jev-ragtruth.json").read_text())
    Path("p.json").write_text(json.dumps(own | {"temperature": 1.5}))
    done = cli("reproduce", manifest(profile=profile))
    assert (done.code, "FAILED, only" in done.text) == (1, True)


def test_a_zero_denominator_is_not_available(cli):
    point = {"threshold": 0.95, "tp": 0, "fp": 0, "fn": 0, "tn": 0}
    Path("c.json").write_text(json.dumps({"runs": {"r": {"curve": [point]}}}))
    done = cli("reproduce", manifest(counts="c.json", run="r", labelledFail=1, labelledPass=1))
    assert (done.text.count("n/a"), "2 of 2 figures" in done.text) == (2, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"run": "ragtruth-respons"}, "Did you mean 'ragtruth-response'"),
        ({"labelledFail": 100}, "more cases are decided"),
        ({"labelledPass": 10**9}, "labelledPass"),
        ({"profile": "mine.json"}, "is not a file"),
    ],
)
def test_bad_settings(cli, changes, message):
    done = cli("reproduce", manifest(**changes))
    assert (done.code, message in done.text) == (3, True), done.text
