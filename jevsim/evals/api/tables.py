"""What a run's rows and a benchmark's disagreements take from the cases, to serve as tables."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from jevsim.core.spelling import fold
from jevsim.core.wire.chat import as_text
from jevsim.evals.benchmark.format import Disagreement, Result
from jevsim.evals.cases.cases import Case, read_cases
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.records import is_table, json_records, parse_object
from jevsim.evals.run.format import StoredRun, kept_cases

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class CaseColumns:
    """The ids and texts of a run's cases, as the user's own table has them.

    The cases are read when they are first needed. One that has changed since has no text.
    """

    def __init__(self, run: StoredRun, cases: Source | None) -> None:
        self._run = run
        self._source = cases

    def id_of(self, case_id: str) -> str | int:
        """Return an id as a number if the cases were numbered, so that it merges with them."""
        return int(case_id) if self._is_numbered else case_id

    def text_of(self, case_id: str) -> dict[str, str | None]:
        """Return a case's `input` and `output`. A conversation or a state counts as the output."""
        case = self._cases.get(case_id)
        if case is None:
            return {"input": None, "output": None}
        output = case.output
        if output is None and case.turns:
            output = "\n".join(f"{turn.role}: {turn.content}" for turn in case.turns)
        elif output is None:
            output = as_text(case.state)
        return {"input": case.input, "output": output}

    @cached_property
    def _cases(self) -> dict[str, Case]:
        if (kept := kept_cases(self._run)) or self._source is None:
            return kept
        judged = {case.case_id: case.fingerprint for case in self._run.cases}
        return {
            case.id: case
            for case in read_cases(self._source)
            if case.id in judged and judged[case.id] in (None, case.fingerprint())
        }

    @cached_property
    def _is_numbered(self) -> bool:
        source = self._source
        if source is None or not all(_INTEGER.fullmatch(case.case_id) for case in self._run.cases):
            return False
        if isinstance(source, Path) and is_table(source):
            # A sheet has no types, and pandas reads such a column as numbers.
            return True
        for line, raw in json_records(source):
            fields = {fold(key): value for key, value in parse_object(raw, source, line).items()}
            return isinstance(fields.get("id", fields.get("caseid")), int | float)
        return False


class DisagreementRow(Disagreement, dict=True):
    """A disagreement that is also a mapping with its case's text, as `pandas.DataFrame` takes it.

    The text is no field, so it stays out of the benchmark's file.
    """

    def keys(self) -> list[str]:
        return [*self.__struct_fields__, "input", "output"]

    def values(self) -> list[Any]:
        return [self[name] for name in self]

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self[name]) for name in self]

    def get(self, name: str, default: Any = None) -> Any:
        return dict(self.items()).get(name, default)

    def __getitem__(self, name: str) -> Any:
        columns: CaseColumns = self.__dict__["columns"]
        if name == "case_id":
            return columns.id_of(self.case_id)
        if name == "parts":
            return [part.text for part in self.parts]
        if name in self.__struct_fields__:
            return getattr(self, name)
        return columns.text_of(self.case_id)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __reduce__(self) -> tuple[Any, ...]:
        return _row, (Disagreement(**asdict(self)), self.__dict__["columns"])

    def __copy__(self) -> "DisagreementRow":
        return _row(self, self.__dict__["columns"])


Mapping.register(DisagreementRow)


def tabulate_disagreements(result: Result, columns: CaseColumns) -> None:
    """Make each of a benchmark's lists of disagreements a list of rows."""
    for section in (result, result.sentences, *result.answers.values()):
        if section:
            section.disagreements = [_row(item, columns) for item in section.disagreements]


def _row(item: Disagreement, columns: CaseColumns) -> DisagreementRow:
    row = DisagreementRow(**asdict(item))
    row.__dict__["columns"] = columns
    return row
