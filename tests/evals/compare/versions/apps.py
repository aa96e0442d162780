"""Versions of a made-up application. Each output says if it fails, and what the judge thinks."""

import json
from pathlib import Path

from jevsim.evals.cases.cases import Case

RUBRIC = {
    "id": "grounded",
    "kind": "custom",
    "criterion": "The reply is right.",
    "outcomes": {"acceptable": "Right.", "unacceptable": "Wrong.", "insufficient": "Unclear."},
}


def output(name, fails, chance=None):
    """An output, with the judge's probability that it fails. By default the judge is right."""
    chance = (0.9 if fails else 0.1) if chance is None else chance
    return f"The reply in {name}'s words is {'wrong' if fails else 'right'} at {chance}"


def outputs(name, count, failing=(), chance=None):
    return [output(name, place in failing, chance) for place in range(count)]


def write_version(name, texts, *, inputs=None, metadata=None, errors=(), **header):
    """Write a version's dataset and its run, and return the run's path."""
    cases, results = [], []
    for place, text in enumerate(texts):
        asked = inputs[place] if inputs else f"Question {place}?"
        case = {"id": f"c{place:03}", "input": asked, "output": text}
        chance = float(text.split()[-1])
        status = "fail" if chance >= 0.5 else "pass" if chance <= 0.25 else "review"
        check = {"rubricId": "grounded", "status": "error"}
        if place not in errors:
            check |= {
                "status": status,
                "scores": {"acceptable": 1 - chance, "unacceptable": chance},
            }
        cases.append(case)
        results.append(
            {"caseId": case["id"], "fingerprint": Case(**case).fingerprint(), "checks": [check]}
            | {"metadata": metadata(place) if metadata else None}
        )
    write_rows(f"{name}.jsonl", cases)
    Path("rubrics.json").write_text(json.dumps([RUBRIC]))
    run = {"mode": "replay", "simulated": False, "provider": {"model": "a-test-judge"}}
    run |= {"dataset": {"path": f"{name}.jsonl"}, "rubrics": [{"id": "grounded"}], "cases": results}
    Path(f"{name}.json").write_text(json.dumps(run | header))
    return f"{name}.json"


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def label(path="queue.jsonl", count=None):
    """Label the first blank rows of a queue by what their outputs say."""
    rows = read_rows(path)
    for row in [row for row in rows if not row.get("expected")][:count]:
        row["expected"] = "fail" if "wrong" in row["output"] else "pass"
    write_rows(path, rows)
    return rows


def compare(cli, *args):
    """Return the outcome of `jevsim compare`, and what it stored of the rubric."""
    Path("out.json").unlink(missing_ok=True)
    done = cli("compare", *args, "--out", "out.json")
    return done, json.loads(Path("out.json").read_text())["versions"]["grounded"]
