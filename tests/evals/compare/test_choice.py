"""The sentence that says which judge to choose."""

import json
from pathlib import Path

import pytest

from jevsim import Run
from tests.evals.report.test_pages import Parsed, case, write_lines


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def judged(model, caught, alarms):
    """Write a run of 100 failures and 300 passes, and load it."""
    chances = [0.9 if n < caught else 0.2 for n in range(100)]
    chances += [0.6 if n < alarms else 0.02 for n in range(300)]
    cases = [case(f"c{n}", chance) for n, chance in enumerate(chances)]
    path = Path(f"{len(list(Path().glob('*.json')))}.json")
    header = {"mode": "live", "simulated": False, "provider": {"model": model}}
    path.write_text(json.dumps(header | {"cases": cases}))
    labels = [
        {"caseId": f"c{n}", "rubricId": "r", "expected": "fail" if n < 100 else "pass"}
        for n in range(400)
    ]
    write_lines("labels.jsonl", labels)
    return Run.load(path)


def verdict(result):
    return Parsed(result.report()).texts("p", "verdict")[0]


@pytest.mark.parametrize(
    ("rivals", "words"),
    [
        (
            [(95, 10)],
            "Choose m0 (B) over Jev 1.13 (A): it catches more failures (95.0% against 70.0%)",
        ),
        (
            [(40, 10)],
            "Choose Jev 1.13 (A) over m0 (B): it catches more failures (70.0% against 40.0%)",
        ),
        ([(71, 11)], "These labels can't tell Jev 1.13 (A) from m0 (B)."),
        # A judge that fails everything catches the most, and one that passes nearly all errs least.
        ([(100, 300)], "Choose m0 (B) if a missed failure costs you more than a false alarm"),
        ([(5, 0)], "Choose Jev 1.13 (A) "),
        ([(40, 10), (95, 10)], "Choose m1 (C) over Jev 1.13 (A)"),
        ([(96, 10), (95, 10)], "Choose between m0 (B) and m1 (C), which each beat Jev 1.13 (A)."),
        ([(40, 10), (30, 10)], "Choose Jev 1.13 (A): each of the others is shown to be worse."),
    ],
)
def test_a_comparison_says_what_to_choose(rivals, words):
    others = [judged(f"maker/m{n}-2026-01-31", *counts) for n, counts in enumerate(rivals)]
    assert verdict(judged("jev-1.13", 70, 10).compare(others, "labels.jsonl")).startswith(words)


def test_without_labels_it_chooses_none_and_equal_models_go_by_their_files():
    result = judged("m", 70, 10).compare(judged("m", 95, 10))
    assert verdict(result).startswith("There is no telling which judge is better")
    assert Parsed(result.report()).texts("h1") == ["0 (A) against 1 (B)"]


def test_a_cascade_says_what_to_choose_and_each_judge_keeps_its_colour():
    result = judged("small", 70, 40).cascade(judged("large", 100, 0), "labels.jsonl")
    assert verdict(result) == (
        "Use both: ask small (A) first, and large (B) where the first is less than 85% sure."
    )
    page = Parsed(result.report())
    colours = {
        ("".join(pieces), attrs["data-judge"])
        for _, attrs, pieces in page.elements
        if attrs.get("class") == "judge-name"
    }
    assert colours == {("small (A)", "0"), ("large (B)", "1")}
    drawn = [attrs["style"] for tag, attrs in page.tags if tag == "g"]
    assert drawn == [f"color:var(--{name})" for name in ("ink", "first", "second")]
    assert "`" not in page.text
