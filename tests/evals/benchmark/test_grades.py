"""Scores and choices against people's ratings, from the import to the benchmark."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

from jevsim.evals.cases.ratings import RatingError, Scale
from jevsim.evals.stats import ordinal
from jevsim.evals.stats.clusters import Clusters
from scripts.answer_coverage import SETTINGS, coverage
from tests.evals.importers.helpers import benchmark, read_json, read_jsonl
from tests.paths import FROZEN

DIGITS = ["1", "2", "3", "4", "5"]
WORDS = ["poor", "fair", "Good: it helps", "great"]


def imported(cli, header, rows, *arguments):
    lines = [header, *(",".join(map(str, (n, *row))) for n, row in enumerate(rows))]
    Path("q.csv").write_text("\n".join(lines))
    return cli("import", "csv", "q.csv", "-o", "run.json", "--labels-out", "l.jsonl", *arguments)


def answers(cli, labels="l.jsonl"):
    return benchmark(cli, "run.json", labels)["answers"]["q"]


def write_labels(ratings, **fields):
    records = ({"caseId": str(n), "rubricId": "q", "answer": r} for n, r in enumerate(ratings))
    Path("own.jsonl").write_text("\n".join(json.dumps(record | fields) for record in records))
    return "own.jsonl"


def perfect_run(places, levels=DIGITS):
    """A run of a judge that picks these places. Without `levels`, it is as earlier ones were."""
    cases = []
    for n, place in enumerate(places):
        shares = {str(level): float(level == place) for level in range(5)}
        answer = {"type": "score", "probabilities": shares}
        check = {"rubricId": "q", "status": "skipped", "answers": {"q": answer}}
        cases.append({"caseId": str(n), "checks": [check]})
    rubric = {"id": "q", "levels": levels} if levels else {"id": "q"}
    run = {"mode": "live", "simulated": False, "rubrics": [rubric], "cases": cases}
    Path("run.json").write_text(json.dumps(run))


@pytest.mark.parametrize(
    ("levels", "ratings", "places"),
    [
        (DIGITS, [1, "4", "2.0", "3,5"], [0, 3, 1, 2.5]),
        (DIGITS, [0, 4], [0, 4]),
        (["1 - bad", "2 - fine", "3 - good"], [2, "Good", "1 - bad"], [1, 2, 0]),
        (["10", "20", "40"], [30, 10], [1.5, 0]),
        (["3", "2", "1"], [3, 1], [0, 2]),
        (["-1", "0", "+1"], [0, 1], [1, 2]),
        (WORDS, [" POOR", "good", "Good: it helps"], [0, 2, 2]),
        (WORDS, [0, 2, "great"], [0, 2, 3]),
        (WORDS, [2, 4], [1, 3]),
    ],
)
def test_ratings_are_read_as_people_write_them(levels, ratings, places):
    assert Scale(levels).places(ratings) == places


@pytest.mark.parametrize(
    ("levels", "ratings", "message"),
    [
        (WORDS, [1, 2, 3], "from 0 or from 1"),
        (WORDS, [0, 4], "4 is not a level"),
        (WORDS, ["grate"], "Did you mean 'great'"),
        (DIGITS, [0, 5], "0 is not a level"),
        (DIGITS, [1, 6], "6 is not a level"),
        (DIGITS, [True], "not a level"),
    ],
)
def test_ratings_that_fit_no_one_reading_are_refused(levels, ratings, message):
    with pytest.raises(RatingError, match=message):
        Scale(levels).places(ratings)


def test_ratings_that_hold_no_five(cli):
    places = [n % 4 for n in range(78)]
    perfect_run(places)
    found = answers(cli, write_labels([place + 1 for place in places]))
    assert (found["sample"], found["accuracy"]) == (78, 1)


def test_an_earlier_run_refuses_ratings_that_look_to_count_from_one(cli):
    places = [n % 4 for n in range(78)]
    perfect_run(places, levels=None)
    outcome = cli("benchmark", "run.json", "--labels", write_labels([p + 1 for p in places]))
    assert outcome.code == 3
    assert "from 0 or from 1" in outcome.err


@pytest.mark.parametrize("source", ["synthetic", "imported"])
@pytest.mark.parametrize("levels", [DIGITS, list("abcde"), None])
def test_labels_that_jevsim_stored_keep_their_meaning(cli, levels, source):
    places = [1 + n % 3 for n in range(30)]
    perfect_run(places, levels)
    assert answers(cli, write_labels(places, source=source))["accuracy"] == 1


def test_whole_numbers_among_imported_means_are_levels_too(cli):
    perfect_run([1, 2, 2])
    found = answers(cli, write_labels([2, 3, 3.3], source="imported"))
    assert (found["accuracy"], found["estimates"]["bias"]["value"]) == (1, -0.1)


@pytest.mark.parametrize("raters", [1, 3])
def test_the_figures_of_grades_are_scipys_and_scikit_learns(cli, raters):
    random = np.random.RandomState(raters)
    # No rating or pick is a 3, and the levels beside it must still be two apart.
    picks = random.choice([1, 2, 4, 5], 60)
    votes = np.where(
        random.rand(raters, 60) < 0.6, picks, random.choice([1, 2, 4, 5], (raters, 60))
    )
    ratings = votes.mean(axis=0).round(2)
    rows = zip(picks, random.uniform(0.4, 1, 60).round(2), ratings, strict=True)
    imported(cli, "id,pick,p,label", rows, "--levels", "1,2,3,4,5")
    found = answers(cli)
    nearest = np.rint(ratings).astype(int)
    kappa = metrics.cohen_kappa_score(nearest, picks, labels=[1, 2, 3, 4, 5], weights="quadratic")
    expected = {
        "spearman": spearmanr(ratings, picks).statistic,
        "weightedKappa": kappa,
        "withinOne": np.mean(abs(picks - ratings) <= 1),
        "bias": np.mean(picks - ratings),
        "accuracy": metrics.accuracy_score(nearest, picks),
    }
    assert {key: found["estimates"][key]["value"] for key in expected} == pytest.approx(expected)
    assert found["averaged"] == np.count_nonzero(ratings % 1)


def test_a_weight_counts_as_so_many_copies():
    random = np.random.RandomState(0)
    ratings, picks = random.randint(5, size=(2, 40)).astype(float)
    copies = random.randint(1, 5, 40)
    clusters = Clusters(np.arange(40), copies.astype(float))
    long_ratings, long_picks = np.repeat(ratings, copies), np.repeat(picks, copies)
    figures = (ordinal.spearman, ordinal.weighted_kappa, ordinal.bias)
    assert [figure(ratings, picks, 4, clusters).value for figure in figures] == pytest.approx(
        [
            spearmanr(long_ratings, long_picks).statistic,
            metrics.cohen_kappa_score(ratings, picks, weights="quadratic", sample_weight=copies),
            np.mean(long_picks - long_ratings),
        ]
    )


def test_bare_picks_have_class_figures_and_no_invented_probabilities(cli):
    random = np.random.RandomState(0)
    labels = random.choice(["a", "b", "None", "never picked"], 60)
    picks = np.where(labels == "never picked", "a", labels)
    picks = np.where(random.rand(60) < 0.3, random.choice(["a", "b", "c"], 60), picks)
    chances = random.uniform(0.3, 1, 60).round(2)
    imported(cli, "id,pick,p,label", zip(picks, chances, labels, strict=True))
    stored = read_json("run.json")["cases"][0]["checks"][0]["answers"]["q"]
    assert stored == {"type": "choice", "choice": picks[0], "p": chances[0]}
    found = answers(cli)
    assert found["brier"] is None
    assert "every option" in found["estimates"]["brier"]["reason"]
    auroc = metrics.roc_auc_score(picks == labels, chances)
    assert found["estimates"]["pickAuroc"]["value"] == pytest.approx(auroc)
    names = sorted({*labels, *picks})
    expected = metrics.precision_recall_fscore_support(labels, picks, zero_division=np.nan)
    for key, values in zip(("precision", "recall"), expected, strict=False):
        ours = np.array([found["classes"][name][key] for name in names], dtype=float)
        np.testing.assert_allclose(ours, values)


def test_picks_without_a_probability_have_no_calibration(cli):
    outcome = imported(cli, "id,pick,label", [("a", "A"), ("b", "a")] * 15)
    assert "no column `p`" in outcome.out
    found = answers(cli)
    assert (found["accuracy"], found["expectedCalibrationError"], found["bins"]) == (0.5, None, [])


def test_imported_labels_name_a_numbered_level_as_people_do(cli):
    imported(cli, "id,pick,p,label", [(2, 0.9, 2), (3, 0.8, 3.5)], "--levels", "1,2,3,4,5")
    assert [label["answer"] for label in read_jsonl("l.jsonl")] == ["2", "3.5"]
    outcome = imported(cli, "id,pick,p,label", [(2, 0.9, 2), (6, 0.8, 3)], "--levels", "1,2,3,4,5")
    assert outcome.code == 3
    assert "q.csv" in outcome.err
    assert "`pick` can't be '6'" in outcome.err


def test_a_stored_run_of_picks_and_its_queue_still_open(cli):
    found = benchmark(cli, FROZEN / "run-v1-picks.json", FROZEN / "queue-v1-answers.csv")
    # The judge picked 2, 4, 3 and 5, and the ratings are 2, 4, 4 and 3.5.
    estimates = found["answers"]["q"]["estimates"]
    assert (estimates["accuracy"]["value"], estimates["bias"]["value"]) == (0.5, 0.125)


@pytest.mark.parametrize("name", ["Rare, in groups"])
def test_intervals_cover(name):
    """The full size is `python -m scripts.answer_coverage`."""
    assert min(coverage(SETTINGS[name], 60).values()) >= 0.88


@pytest.mark.parametrize("levels", [DIGITS, ["5", "4", "3", "2", "1"]])
def test_a_few_json_numbers_are_not_read_a_level_off(cli, levels):
    perfect_run([levels.index(rating) for rating in "234"], levels)
    labels = write_labels([2, 3, 4], source="imported")
    done = cli("benchmark", "run.json", "--labels", labels)
    assert (done.code, "the levels' own numbers" in done.text) == (3, True)
    assert answers(cli, write_labels(list("234"), source="imported"))["accuracy"] == 1


def test_json_numbers_from_1_are_not_taken_for_places_of_named_levels(cli):
    perfect_run([0, 1, 2, 3, 1, 2], ["awful", *WORDS])
    labels = write_labels([1, 2, 3, 4, 2, 3], source="imported")
    assert "from 0 or from 1" in cli("benchmark", "run.json", "--labels", labels).text
