"""Reading a result file of any kind that has a page."""

from pathlib import Path

import msgspec

from jevsim.core.documents import parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document
from jevsim.evals.benchmark.format import Benchmark, read_benchmark, read_versioned
from jevsim.evals.compare.cascade_format import Cascade, read_cascade
from jevsim.evals.compare.format import Comparison
from jevsim.evals.experiments.format import Experiment, read_experiment
from jevsim.evals.run.format import StoredRun, read_run

_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def read_result(path: Path) -> StoredRun | Benchmark | Experiment | Comparison | Cascade:
    keys = _keys(path)
    if "cases" in keys:
        return read_run(path)
    if "experiment" in keys:
        return read_experiment(path)
    if "result" in keys:
        return read_benchmark(path)
    if "flips" in keys:
        return read_versioned(path, Comparison, "compare", "flips")
    if "curve" in keys:
        return read_cascade(path)
    raise InputError(
        "this is no run, benchmark or experiment. Give a file that `jevsim run`, `import`, "
        "`benchmark`, `compare`, `cascade` or `experiment` wrote with --out.",
        path,
    )


def _keys(path: Path) -> set[str]:
    data = read_document(path)
    try:
        return set(map(str.lower, _decode_keys(data)))
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        # This names the line of a syntax error. Valid JSON that is no object has no keys.
        parse_json(data, path)
        return set()
