"""A JSON file as a table, so that `--map` reads its records as it does the rows of a sheet."""

from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.columns import Header
from jevsim.evals.cases.layouts import flat_records
from jevsim.evals.cases.records import json_records, parse_object
from jevsim.evals.cases.rows import Row
from jevsim.evals.cases.tables import IsHeader, NoHeaderError, Remedy


def json_rows(path: Path, is_header: IsHeader, expected: str, remedy: Remedy) -> list[Row]:
    """Read JSON records as `read_table` reads a table. The columns are all of their keys."""
    records = [
        (line, record)
        for line, raw in json_records(path)
        for record in flat_records(parse_object(raw, path, line))
    ]
    if not records:
        raise InputError("the file is empty.", path)
    header = Header(dict.fromkeys(key for _, record in records for key in record), path, None)
    if not is_header(header.names):
        listed = clip(", ".join(map(repr, header.titles)), 600)
        advice = remedy(path, header.titles)
        message = f"its records need {expected}. Their fields are {listed}. {advice}"
        raise NoHeaderError(message, header)
    return [
        Row({key: value for key, value in record.items() if value is not None}, header, line)
        for line, record in records
    ]
