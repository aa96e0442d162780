"""Langfuse's exports: its tables, one trace's download, its API's pages and blob storage."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import clip
from jevsim.core.wire.chat import as_text, decoded
from jevsim.evals.cases.records import is_table, json_documents, parse_object
from jevsim.evals.cases.tables import read_table
from jevsim.evals.importers.examples import Converted
from jevsim.evals.importers.logs.files import log_files
from jevsim.evals.importers.logs.trace_steps import STEP_KINDS, TraceStep
from jevsim.evals.importers.logs.traces import convert_traces

_NO_TEXT = "Export them with the `input` and `output` fields, which the API calls `io`."
_REMEDY = "Export the observations or the traces from Langfuse."
_METADATA = {
    "session": ("sessionid",),
    "user": ("userid",),
    "name": ("tracename",),
    "environment": ("environment",),
    "release": ("release",),
    "model": ("model", "providedmodelname"),
}


def convert_langfuse(
    sources: Sequence[Path], failure: re.Pattern[str], *, every_reply: bool
) -> Converted:
    """Make cases of the traces in these files and folders."""
    files = log_files(sources, ".json", ".jsonl", ".csv")
    steps = (step for path in files for step in _steps(path))
    return convert_traces(steps, sources[0], failure, every_reply=every_reply, no_text=_NO_TEXT)


def _steps(path: Path) -> Iterator[TraceStep]:
    records: Iterator[tuple[int, dict[str, Any]]]
    if is_table(path):
        table = read_table(path, _is_header, "`id` and a time", lambda *_: _REMEDY)
        records = ((row.line, row.cells) for row in table)
    else:
        records = ((n, parse_object(raw, path, n)) for n, raw in json_documents(path))
    for line, record in records:
        for row in _rows(record):
            # Blob storage has a folder of scores beside the observations.
            if "datatype" not in row or "type" in row:
                yield _step(row, path, line)


def _is_header(names: set[str]) -> bool:
    return "id" in names and bool(names & {"starttime", "timestamp"})


def _rows(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the traces and observations in a record.

    Their field names are folded, since blob storage has `trace_id` for `traceId`.
    """
    row = {fold(key): value for key, value in record.items() if value not in (None, "")}
    holders = [name for name in ("trace", "traces", "observations", "data") if name in row]
    if "id" in row or not holders:
        yield row
    for name in holders:
        items = row[name] if isinstance(row[name], list) else [row[name]]
        for item in items:
            # A listed trace has only the ids of its observations.
            if isinstance(item, dict):
                yield from _rows(item)


def _step(row: dict[str, Any], path: Path, line: int) -> TraceStep:
    if not _is_header(set(row)):
        raise InputError(f"the record lacks `id`, or a time. {_REMEDY}", path, line)
    id_ = as_text(row["id"])
    is_trace = "starttime" not in row
    trace = id_ if is_trace else as_text(row.get("traceid")) or id_
    given = decoded(row.get("metadata"))
    plain = given.items() if isinstance(given, dict) else ()
    metadata = {key: value for key, value in plain if isinstance(value, str | int | float)}
    if is_trace:
        row = {"tracename": row.get("name")} | row
    for key, names in _METADATA.items():
        if value := next(filter(None, map(row.get, names)), None):
            metadata[key] = as_text(value)
    return TraceStep(
        trace=trace,
        # A trace is the parent of the observations that have none.
        id="" if is_trace else id_,
        parent=None if is_trace else as_text(row.get("parentobservationid")),
        kind=STEP_KINDS.get(as_text(row.get("type")).lower(), "other"),
        name=as_text(row.get("name")),
        start=_seconds(row.get("starttime", row.get("timestamp")), path, line),
        input=row.get("input"),
        output=row.get("output"),
        error=as_text(row.get("statusmessage")) if row.get("level") == "ERROR" else None,
        metadata=metadata,
    )


def _seconds(value: Any, path: Path, line: int) -> float:
    # In CSV a time is JSON, with its quotes.
    text = as_text(value).strip('"')
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"the time {clip(text)!r} is not as Langfuse writes it, so the steps can't be put in "
            "order. Use the export itself, not a copy that a spreadsheet saved.",
            path,
            line,
        ) from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
