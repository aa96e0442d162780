"""Splitting rows by rubric, by the model that answered or by a field of their cases' metadata."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.evals.benchmark.format import Slice
from jevsim.evals.benchmark.rows import Rows, groups, numbered
from jevsim.evals.figures.format import Estimates
from jevsim.evals.run.format import StoredRun, model_of
from jevsim.evals.stats.intervals import Ints

RUBRIC = "rubric"
MAX_SLICES = 200
_JUDGE_FIELDS = ("model", "request.model")
_ABSENT = "(none)"


class Slicer:
    """Splits rows into slices.

    It reads each case's metadata once, for all the levels and questions of a benchmark.
    """

    def __init__(self, run: StoredRun, fields: Sequence[str]) -> None:
        self._by_rubric = RUBRIC in fields
        # None stands for the judge's model, which may differ between the checks of a case.
        self._columns = {
            field: None if _means_judge(run, field) else _column(run, field)
            for field in fields
            if field != RUBRIC
        }

    def slices(self, rows: Rows, measure: Callable[[Ints], Estimates]) -> list[Slice]:
        """Measure each slice of these rows. `measure` is given the places of a slice's rows."""
        return [
            Slice(field, value, len(places), measure(places))
            for field, values, numbers in self._splits(rows)
            for value, places in sorted((values[n], places) for n, places in groups(numbers))
        ]

    def _splits(self, rows: Rows) -> Iterator[tuple[str, list[str], Ints]]:
        """Yield each field, its values, and each row's place among those."""
        # Figures pooled over several rubrics can hide a bad one, so those are split unasked.
        several = len(rows) and rows.rubric.min() != rows.rubric.max()
        if self._by_rubric or (several and len(rows.rubric_ids) <= MAX_SLICES):
            yield RUBRIC, rows.rubric_ids, rows.rubric
        for field, column in self._columns.items():
            if column:
                yield field, column[0], column[1][rows.position]
            else:
                cases = map(rows.run.cases.__getitem__, rows.position.tolist())
                yield field, *numbered(list(map(_text, map(model_of, cases, rows.checks))))


def _means_judge(run: StoredRun, field: str) -> bool:
    """Tell whether a field names the judge's model.

    Many datasets name the model that wrote each response, and that comes first.
    """
    return field in _JUDGE_FIELDS and all(look_up(c.metadata, field) is None for c in run.cases)


def _column(run: StoredRun, field: str) -> tuple[list[str], Ints]:
    """Return the values of a metadata field, and each case's place among them."""
    name = field.removeprefix("metadata.")
    values, numbers = numbered([_text(look_up(case.metadata, name)) for case in run.cases])
    if values == [_ABSENT]:
        known = sorted({key for case in run.cases for key in case.metadata or ()})
        remedy = suggest(name, [RUBRIC, *known])
        raise InputError(f"--by: no case has the metadata field {clip(name)!r}. {remedy}")
    if len(values) > MAX_SLICES:
        raise InputError(
            f"--by: {clip(name)!r} has {len(values):,} values, over the limit of {MAX_SLICES}. "
            "Slice by a coarser field."
        )
    return values, numbers


def look_up(value: Any, name: str) -> Any:
    """Find a field of metadata by its name or by a dotted path, or return None."""
    if value and name in value:
        return value[name]
    for key in name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: Any) -> str:
    if value is None:
        return _ABSENT
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
