"""Small runs and labels, written as another judge's script would write them."""

import json
from pathlib import Path

import msgspec

from jevsim.evals.benchmark.build import benchmark
from jevsim.evals.cases.labels import Label
from jevsim.evals.run.format import StoredRun


def check(status, fail=None, **fields):
    scores = {} if fail is None else {"scores": {"acceptable": 1 - fail, "unacceptable": fail}}
    return {"rubricId": "r", "status": status} | scores | fields


def make(rows, prefix="c", **header):
    """A run and its labels from (label, check) rows. A label is a status, fields or None."""
    cases, labels = [], []
    for index, (label, item, *more) in enumerate(rows):
        case = {"caseId": f"{prefix}{index}", "checks": [item]} | (more[0] if more else {})
        cases.append(case)
        if label:
            fields = {"expected": label} if isinstance(label, str) else label
            labels.append({"caseId": case["caseId"], "rubricId": item["rubricId"]} | fields)
    run = {"schemaVersion": 1, "mode": "replay", "simulated": False, "cases": cases}
    return run | header, labels


def measure(run, labels, **options):
    keyed = {(x.case_id, x.rubric_id): x for x in msgspec.convert(labels, list[Label])}
    return benchmark(msgspec.convert(run, StoredRun), keyed, labels_path="labels.jsonl", **options)


def result(rows, **options):
    return measure(*make(rows), **options).result


def save(run, labels, name="run"):
    """Write both files, and return the arguments that name them."""
    Path(f"{name}.json").write_text(json.dumps(run))
    Path(f"{name}.jsonl").write_text("".join(json.dumps(label) + "\n" for label in labels))
    return f"{name}.json", "--labels", f"{name}.jsonl"
