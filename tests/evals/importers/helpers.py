import json
from pathlib import Path


def write_jsonl(path, records):
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def read_json(path):
    return json.loads(Path(path).read_bytes())


def benchmark(cli, run, labels, *flags):
    outcome = cli("benchmark", run, "--labels", labels, "--out", "benchmark.json", *flags)
    assert outcome.code == 0, outcome.text
    return read_json("benchmark.json")["result"]
