import json
from pathlib import Path

import msgspec
import pytest

from jevsim.evals.compare.cascade_format import read_cascade
from jevsim.evals.compare.format import read_comparison
from tests.evals.benchmark.runs import check, make, save
from tests.paths import FROZEN

RIGHT, WRONG = ("pass", check("pass", 0.1)), ("pass", check("fail", 0.7))


def compare(cli, a, b, *flags):
    save(*a, "a")
    save(*b, "b")
    outcome = cli("compare", "a.json", "b.json", "--labels", "a.jsonl", "-o", "c.json", *flags)
    return outcome, json.loads(Path("c.json").read_text())


def test_eight_fixed_and_two_broken(cli):
    a, b = make([WRONG] * 8 + [RIGHT] * 12), make([RIGHT] * 18 + [WRONG] * 2)
    outcome, found = compare(cli, a, b)
    assert "8 fixed and 2 broken. Exact McNemar p = 0.109." in outcome.text
    assert (outcome.code, len(found["flips"]), found["newFailures"]) == (0, 10, 2)
    assert found["estimates"]["meanDrift"]["value"] == pytest.approx(0.3)
    assert compare(cli, a, b, "--max-new-failures", 1)[0].code == 1
    assert compare(cli, a, b, "--max-accuracy-drop", 0)[0].code == 0
    assert compare(cli, b, a, "--max-accuracy-drop", 0.29)[0].code == 1


def test_repeats_of_one_case_are_one_piece_of_evidence(cli):
    a, b = (
        make([(*row, {"caseId": "c", "repeat": n}) for n in range(9)]) for row in (WRONG, RIGHT)
    )
    paired = compare(cli, a, b)[1]["paired"]
    assert (paired["fixed"], paired["pValue"]) == (9, 1)


def test_a_bare_questions_pick_can_flip(cli):
    a, b = (
        make([({"answer": True}, check("skipped", answers={"r": {"type": "noul", "noul": yes}}))])
        for yes in (0.4, 0.6)
    )
    found = compare(cli, a, b)[1]
    assert (found["flips"][0]["after"], found["maxDrift"], found["paired"]["fixed"]) == (
        "true",
        0.2,
        1,
    )


@pytest.mark.parametrize(
    ("other", "problem"),
    [
        (make([(*RIGHT, {"fingerprint": "new"})], settings={"maxChars": 9}), "content changed"),
        (make([("pass", check("error"))]), "with an error"),
        (make([RIGHT], simulated=True), "one run is simulated"),
        (make([RIGHT], "other"), "share no check"),
    ],
)
def test_runs_that_cannot_be_compared(cli, other, problem):
    outcome, _ = compare(cli, make([(*RIGHT, {"fingerprint": "old"})]), other)
    assert (outcome.code, problem in outcome.text) == (2, True)


@pytest.mark.parametrize(
    "name",
    [
        "comparison-v1",
        "comparison-v1-runs",
        "comparison-v2",
        "comparison-v2-recall",
        "cascade-v1",
        "cascade-v2",
        "cascade-v2-recall",
    ],
)
def test_stored_comparisons_and_cascades_open_whole(cli, name):
    path = FROZEN / f"{name}.json"
    read = read_cascade if name.startswith("cascade") else read_comparison
    migrated = path.read_text().replace('"accuracy":', '"accuracyOnAll":')
    migrated = migrated.replace('"schemaVersion": 1', '"schemaVersion": 2')
    assert json.loads(msgspec.json.encode(read(path))) == json.loads(migrated)
    assert cli("report", path, "-o", "page.html").code == 0
