"""Runs of jeval, whose field names are ours already.

Statuses stay as jeval stored them, and a run in its `fixture` mode stays simulated. A field that
jevsim doesn't read is kept under `extra` on its check or case, or under `provenance.extra`.
"""

from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.documents import parse_json
from jevsim.core.files import read_document
from jevsim.core.spelling import fields_of, fold
from jevsim.evals.importers.runs.imported import Imported, drop_simulated_measurements, provenance
from jevsim.evals.run.format import read_run
from jevsim.evals.run.summary import summarise


def import_jeval(path: Path) -> Imported:
    """Import a run of jeval, keeping the fields that we have no place for as `extra`.

    Statuses stay as stored: they are never decided again from the probabilities.
    """
    run = read_run(path)
    source = parse_json(read_document(path), path)
    # From the inside out, so that each field is kept once, on the nearest thing that has room.
    for case, given in zip(run.cases, _take(source, "cases"), strict=True):
        for check, fields in zip(case.checks, _take(given, "checks"), strict=True):
            check.extra = _unread(fields, check) or check.extra
        case.extra = _unread(given, case) or case.extra
    kept = {"original": run.provenance, "extra": _unread(source, run) or None}
    run.provenance = provenance("jeval", path) | {k: v for k, v in kept.items() if v is not None}
    run.summary = run.summary or summarise(run.cases, simulated=run.simulated)
    drop_simulated_measurements(run)
    return Imported(run)


def _take(record: dict[str, Any], name: str) -> Any:
    """Remove and return the field with this folded name."""
    return record.pop(next(key for key in record if fold(key) == name))


def _unread(given: Any, read: Any) -> Any:
    """Return the fields of `given` that `read`, which was made from it, has no place for."""
    if isinstance(read, list) and isinstance(given, list):
        items = [_unread(*pair) for pair in zip(given, read, strict=True)]
        return items if any(items) else {}
    if not isinstance(given, dict) or not isinstance(read, msgspec.Struct | dict):
        return {}
    fields = fields_of(type(read)) if isinstance(read, msgspec.Struct) else {}
    unread = {}
    for key, value in given.items():
        if isinstance(read, dict):
            inner = read.get(key)
        elif field := fields.get(fold(key)):
            inner = getattr(read, field.name)
        else:
            unread[key] = value
            continue
        if rest := _unread(value, inner):
            unread[key] = rest
    return unread
