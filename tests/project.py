"""Small datasets and rubrics for tests of `jevsim run`, written to the working directory."""

import json
from pathlib import Path

SUPPORT = {"id": "support", "kind": "claim-support", "criterion": "Claims match the sources."}
POLITE = {
    "id": "polite",
    "kind": "custom",
    "criterion": "The reply is polite.",
    "outcomes": {"acceptable": "Polite.", "unacceptable": "Rude."},
}
FILES = ("--dataset", "cases.jsonl", "--rubrics", "rubrics.json")


def case(number, **fields):
    return {
        "id": f"c{number}",
        "input": f"When does shop {number} open?",
        "output": f"Shop {number} opens at nine.",
        "context": [{"id": "hours", "content": "Every shop opens at nine."}],
    } | fields


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def read_lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def read_json(name="run.json"):
    return json.loads(Path(name).read_text())


def write_project(cases, rubrics=(SUPPORT,)):
    write_lines("cases.jsonl", map(case, range(cases)) if isinstance(cases, int) else cases)
    Path("rubrics.json").write_text(json.dumps(list(rubrics), indent=2))


def run_args(mode, *more, out="run.json"):
    cassette = ("--cassette", "tape.jsonl") if mode in ("record", "replay") else ()
    return ("run", "--mode", mode, *FILES, *cassette, "-o", out, *more)


def statuses(name="run.json"):
    return [check["status"] for case in read_json(name)["cases"] for check in case["checks"]]


def choice(**probabilities):
    pick = max(probabilities, key=probabilities.get)
    return {"type": "choice", "choice": pick, "confidence": 0.5, "probabilities": probabilities}


def reply(**answers):
    usage = {"input_tokens": 100, "output_tokens": 10}
    return 200, {"model": "fake-judge-1", "answers": answers, "usage": usage}
