"""How quickly a browser opens and filters the report of a large run."""

import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jevsim.core.files import write_json, write_lines
from scripts.chromium import open_chromium
from scripts.speed.measuring import JEVSIM, Line, process

CASES = 20_000
# It sets a control as a user would, and returns the milliseconds until the list is laid out again.
_CHANGE = """
const [id, value] = arguments, control = document.getElementById(id), start = performance.now();
control.value = value;
control.dispatchEvent(new Event(id === "search" ? "input" : "change"));
document.body.getBoundingClientRect();
return performance.now() - start;
"""
_CHANGES = [
    *(("sort", order) for order in ("unsure", "case", "")),
    *(("show", view) for view in ("wrong", "")),
    *(("search", words) for words in ("w", "w17", "w17 w4242", "in no case", "absent")),
]


def large_report(folder: Path, scale: float) -> Iterator[Line]:
    """Open the page of a run whose cases each have their own 1,500 characters and two checks."""
    count = int(CASES * scale)
    _write_project(folder, count)
    given = ("--dataset", "cases.jsonl", "--rubrics", "rubrics.json", "--truth", "labels.jsonl")
    process(folder, JEVSIM, "run", "--mode", "simulated", *given, "-o", "run.json")
    making, _ = process(
        folder, JEVSIM, "report", "run.json", "--labels", "labels.jsonl", "-o", "page.html"
    )
    page = folder / "page.html"
    with open_chromium() as browser:
        browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        start = time.perf_counter()
        browser.get(page.as_uri())
        listed = browser.find_element("id", "count").text
        opening, opening_work = time.perf_counter() - start, _worked(browser)
        waits, works = [], []
        for change in _CHANGES:
            before = _worked(browser)
            waits.append(browser.execute_script(_CHANGE, *change))
            works.append(1000 * (_worked(browser) - before))
    size = f"{page.stat().st_size / 1e6:.0f} MB, made in {making.seconds:.0f} s"
    yield Line(
        f"Open a report of {count:,} cases ({size})",
        f"{opening:.1f} s ({opening_work:.1f} s of the page's processor time)",
        "under 3 s",
        listed == f"{2 * count:,} checks" and opening < 3,
    )
    yield Line(
        "Its slowest search or sort",
        f"{max(waits):.0f} ms ({max(works):.0f} ms of processor time)",
        "under 200 ms",
        max(waits) < 200,
    )


def _worked(browser: Any) -> float:
    """Return the seconds that the page's thread has run, which a busy machine does not stretch."""
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(float(metric["value"]) for metric in metrics if metric["name"] == "ThreadTime")


def _write_project(folder: Path, count: int) -> None:
    draw = random.Random(0)
    vocabulary = [f"w{number}" for number in range(10_000)]

    def words(size: int) -> str:
        return " ".join(draw.choices(vocabulary, k=size)) + "."

    cases = (
        {
            "id": f"c{number}",
            "input": words(20),
            "output": words(70),
            "context": [words(160)],
            "metadata": {"topic": f"t{number % 12}"},
        }
        for number in range(count)
    )
    write_lines(folder / "cases.jsonl", cases)
    outcomes = {"acceptable": "It is.", "unacceptable": "It is not."}
    rubrics = [
        {"id": name, "kind": "custom", "criterion": f"The reply is {name}.", "outcomes": outcomes}
        for name in ("true", "kind")
    ]
    write_json(folder / "rubrics.json", rubrics)
    labels = (
        {"caseId": f"c{n}", "rubricId": "true", "expected": "pass" if n % 5 else "fail"}
        for n in range(count)
    )
    write_lines(folder / "labels.jsonl", labels)
