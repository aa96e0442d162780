"""Build the bundled profiles in fixtures/profiles from the figures in fixtures/published."""

import csv
import json
from typing import Literal

import numpy as np

from jevsim.core.bundled import FIXTURES
from jevsim.core.wire.questions import NOUL_OPTIONS
from jevsim.evals.experiments.tabulating import Sample, tabulate
from jevsim.simulator.draws import Floats, Integers
from jevsim.simulator.profiles import VERDICT_OPTIONS, Profile, Table, write_profile
from jevsim.simulator.tables import whole_answers

PUBLISHED = FIXTURES / "published"
JEVALS = "Jevals (jevals.com), release 2026-09-18, suite 0.1.0. CC-BY-4.0."
JEV_BENCH = (
    "jev-bench (github.com/Running-Dolphins/jev-bench, commit 7c807650), "
    "\N{COPYRIGHT SIGN} 2026 Running Dolphins S.r.l., MIT. Its licence is jev-banking77.LICENSE."
)


def read_answers(name: str) -> tuple[Integers, Floats]:
    """A published run's true options, and its answers shaped (items, repeats, options)."""
    rows = np.loadtxt(PUBLISHED / f"{name}.csv", delimiter=",", skiprows=1)
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    rows = rows.reshape(len(np.unique(rows[:, 0])), -1, rows.shape[1])
    answers = rows[..., 3:]
    if answers.shape[-1] == 1:
        answers = np.concatenate([1 - answers, answers], axis=-1).round(2)
    return rows[:, 0, 2].astype(np.int64), answers


def sample_of(truths: Integers, answers: Floats) -> Sample:
    items, repeats, size = answers.shape
    return Sample(
        rubric=None,
        type="noul" if size == 2 else "score",
        options=NOUL_OPTIONS if size == 2 else tuple(map(str, range(size))),
        truths=truths,
        answers=answers[:, 0],
        repeated=np.repeat(np.arange(items), repeats - 1),
        repeats=answers[:, 1:].reshape(-1, size),
    )


def from_answers(name: str, description: str, labels: str) -> Profile:
    truths, answers = read_answers(name)
    return Profile(
        name=name,
        description=f"{description}: {len(truths)} items, {answers.shape[1]} repeats each.",
        source=f"{JEVALS} Labels: {labels}.",
        tables=[tabulate(sample_of(truths, answers))],
    )


def banking77_sample() -> Sample:
    """Jev's published picks on Banking77. They were not repeated."""
    with (PUBLISHED / "jev-banking77.csv").open(newline="", encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    options = tuple(sorted({row["label"] for row in rows}))
    truths, picks = (np.array([options.index(r[key]) for r in rows]) for key in ("label", "pick"))
    chances = np.array([float(row["p"]) for row in rows])
    answers = whole_answers(truths, picks, chances, len(options), ordered=False)
    return Sample(
        None, "choice", options, truths, answers, truths[:0], answers[:0], picks_only=True
    )


def rows_from_curve(
    curve: list[dict[str, int]], said_fail: str, said_pass: str
) -> list[list[float]]:
    """One label's answers. What leaves the curve at a step is spread evenly over that band."""
    by_fail_mass: dict[int, float] = {}
    for step, point in enumerate(curve):
        following = curve[step + 1] if step + 1 < len(curve) else {}
        leading = range(50 + 5 * step, 55 + 5 * step if following else 101)
        # A tie counts as failing, so the pass side starts at 0.51.
        passing = [100 - mass for mass in leading if mass > 50]
        for count, masses in ((said_fail, list(leading)), (said_pass, passing)):
            if in_band := point[count] - following.get(count, 0):
                by_fail_mass |= dict.fromkeys(masses, round(in_band / len(masses), 4))
    return [
        [count, (100 - mass) / 100, mass / 100, 0] for mass, count in sorted(by_fail_mass.items())
    ]


def from_counts(
    name: str, run: str, description: str, labels: str, unit: Literal["case", "sentence"] = "case"
) -> Profile:
    published = json.loads((PUBLISHED / "jeval-counts.json").read_bytes())
    curve = published["runs"][run]["curve"]
    rows = {"pass": rows_from_curve(curve, "fp", "tn"), "fail": rows_from_curve(curve, "tp", "fn")}
    table = Table(type="verdict", unit=unit, options=list(VERDICT_OPTIONS), rows=rows)
    return Profile(
        name=name,
        description=f"{description}: published counts of {table.sample_size:,} {unit}s.",
        source=f"{published['source']}. Labels: {labels}.",
        tables=[table],
    )


def build() -> list[Profile]:
    ragtruth = "RAGTruth's annotators (MIT)"
    return [
        from_answers("jev-pubmedqa", "Jev's yes or no on PubMedQA", "PubMedQA (MIT)"),
        from_answers(
            "jev-helpsteer2", "Jev's helpfulness scores on HelpSteer2", "HelpSteer2 (CC-BY-4.0)"
        ),
        Profile(
            name="jev-banking77",
            description="Jev's choice among Banking77's 77 intents: 500 picks.",
            source=f"{JEV_BENCH} Labels: PolyAI's Banking77 (CC-BY-4.0).",
            tables=[tabulate(banking77_sample())],
        ),
        from_counts("jev-ragtruth", "ragtruth-response", "Jev on RAGTruth's responses", ragtruth),
        from_counts(
            "jev-ragtruth-sentence",
            "ragtruth-sentence",
            "Jev on RAGTruth's sentences",
            ragtruth,
            "sentence",
        ),
        from_counts(
            "jev-halueval", "halueval-qa", "Jev on HaluEval QA", "HaluEval (MIT), model-generated"
        ),
    ]


if __name__ == "__main__":
    for profile in build():
        write_profile(FIXTURES / "profiles" / f"{profile.name}.json", profile)
