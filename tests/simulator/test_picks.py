"""Profiles that are fitted to answers with only a pick and its probability."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.core.bundled import FIXTURES
from jevsim.simulator.profiles import load_profile
from jevsim.simulator.tables import whole_answers
from scripts.build_profiles import banking77_sample
from scripts.validate_banking77 import simulated


@given(st.integers(2, 80), st.data(), st.floats(0, 1), st.booleans())
def test_a_whole_answer_keeps_its_pick_and_probability(size, data, chance, ordered):
    truth, pick = (np.array([data.draw(st.integers(0, size - 1))]) for _ in range(2))
    [answer] = whole_answers(truth, pick, np.array([chance]), size, ordered=ordered)
    assert answer.sum() == pytest.approx(1)
    assert answer.argmax() == pick
    assert answer.max() == pytest.approx(max(chance, 1 / size), abs=1e-5)


def test_the_profile_gives_the_published_figures_back():
    truths = np.tile(banking77_sample().truths, 6)
    accuracy, ece, coverage, _ = simulated(load_profile("jev-banking77"), truths, 0)
    assert (accuracy, ece, coverage) == pytest.approx((0.782, 0.0992, 0.676), abs=0.025)


def test_fitting_the_imported_run_gives_the_bundled_table(cli):
    source = FIXTURES / "published/jev-banking77.csv"
    cli("import", "csv", source, "-o", "run.json", "--labels-out", "labels.jsonl")
    assert cli("profile", "fit", "run.json", "--labels", "labels.jsonl", "-o", "p.json").code == 0
    [fitted], [bundled] = (load_profile(name).tables for name in ("p.json", "jev-banking77"))
    assert (fitted.picks_only, fitted.rows) == (True, bundled.rows)
