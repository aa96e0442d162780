"""Which column of another judge's table holds what."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import clip, suggest
from jevsim.core.wire.questions import NOUL_OPTIONS, QUESTION_TYPES

# Each field, with the names under which its column is found unasked.
FIELDS = {
    "case": ("caseId", "case", "id", "item", "itemId"),
    "rubric": ("rubricId", "rubric"),
    "repeat": ("repeat", "epoch"),
    "status": ("status", "verdict", "prediction", "predicted"),
    "fail-probability": ("failProbability", "pFail", "unacceptable"),
    "noul": ("noul", "pYes", "pTrue"),
    "score": (),
    "choice": (),
    "label": ("label", "expected", "target"),
    "latency-ms": ("latencyMs",),
    "input-tokens": ("inputTokens",),
    "output-tokens": ("outputTokens",),
}
_VERDICTS = ("status", "fail-probability")
_RESULTS = (*_VERDICTS, *QUESTION_TYPES)


@dataclass
class Columns:
    """Column names are folded, as by `fold`."""

    single: dict[str, str]
    # The type of the question, if the table holds answers and not verdicts.
    kind: str | None
    # The column of each option's probability. A noul has one, for "true".
    probabilities: dict[str, str]

    @property
    def options(self) -> tuple[str, ...]:
        return NOUL_OPTIONS if self.kind == "noul" else tuple(self.probabilities)

    @property
    def used(self) -> set[str]:
        return {*self.single.values(), *self.probabilities.values()}


class ColumnMapping:
    """What the user mapped, to be completed from a table's header."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        fields = {fold(field): field for field in FIELDS}
        for key in mapping:
            if fold(key) not in fields:
                raise InputError(f"{clip(key)!r} is no field to map. {suggest(key, FIELDS)}")
        self._given = {fields[fold(key)]: column for key, column in mapping.items()}
        kinds = [field for field in QUESTION_TYPES if field in self._given]
        if kinds and len(self._given.keys() & _RESULTS) > 1:
            raise InputError(
                "map either verdicts (status, fail-probability) or one of noul, score and choice."
            )

    def describe(self) -> str:
        """The header that is wanted, for the message if there is none."""
        wanted = [f"{column!r} (your {field})" for field, column in self._given.items()]
        if "case" not in self._given:
            wanted.append("`caseId`")
        if not self._given.keys() & _RESULTS:
            wanted.append("a result such as `status`, `failProbability` or `p_yes`")
        return f"{' and '.join(wanted)} (--map FIELD=COLUMN takes other names)"

    def resolve(self, header: set[str]) -> Columns | None:
        """The columns, if this row of folded names is the header."""
        found = self._found(header)
        kind = next((field for field in QUESTION_TYPES if field in found), None)
        probabilities = _option_columns(kind, found.pop(kind)) if kind else {}
        columns = Columns({f: fold(name) for f, name in found.items()}, kind, probabilities)
        has_result = kind or found.keys() & _VERDICTS
        return columns if "case" in found and has_result and columns.used <= header else None

    def _found(self, header: set[str]) -> dict[str, str]:
        free = header - {fold(column) for column in self._given.values()}
        found = {
            field: name
            for field, names in FIELDS.items()
            for name in reversed(names)
            if fold(name) in free
        }
        if levels := list(takewhile(free.__contains__, (f"p{level}" for level in count()))):
            found["score"] = ",".join(levels)
        # A table is read as verdicts or as answers to one question. What the user mapped decides.
        result = next((f for known in (self._given, found) for f in _RESULTS if f in known), None)
        kept = _VERDICTS if result in _VERDICTS else (result,)
        return {f: c for f, c in (found | self._given).items() if f in kept or f not in _RESULTS}


def _option_columns(kind: str, listed: str) -> dict[str, str]:
    if kind == "noul":
        return {"true": fold(listed)}
    entries = [entry.strip() for entry in listed.split(",")]
    if kind == "score":
        return {str(level): fold(entry) for level, entry in enumerate(entries)}
    return {entry.split(":")[0].strip(): fold(entry.split(":")[-1]) for entry in entries}
