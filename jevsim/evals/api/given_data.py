"""Cases and labels as a program holds them: test cases, and verdicts in a list or a dict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural, suggest
from jevsim.evals.cases.given_rows import Source, source_of
from jevsim.evals.metrics.datasets import as_cases, is_test_case
from jevsim.evals.run.format import StoredRun

_VERDICTS = ("pass", "fail", "review", "skipped", "unsure")


def case_source(value: Any) -> Source:
    """Turn the argument `cases`, which may be a list of test cases, into a `Source`."""
    value = listed(value)
    if isinstance(value, list) and any(map(is_test_case, value)):
        value = as_cases(value)
    return source_of("cases", value)


def label_source(name: str, value: Any, run: StoredRun) -> Source:
    """Turn the argument `name` into a `Source`. Bare verdicts are for the cases of `run`."""
    rows = listed(value)
    if are_bare_verdicts(rows):
        cases = run.cases
        case_ids = dict.fromkeys(case.case_id for case in cases)
        rubric_ids = dict.fromkeys(check.rubric_id for case in cases for check in case.checks)
        rows = label_rows(name, rows, list(case_ids), list(rubric_ids))
    source = source_of(name, rows)
    return source if isinstance(source, Path) else replace(source, passed=value)


def listed(value: Any) -> Any:
    """Make a list of an iterable, so that it can be looked at. Paths and frames stay as they are.

    A pandas Series whose index is text becomes a dict.
    """
    if is_test_case(value) or hasattr(value, "measure"):
        raise InputError(f"give a list, not one {type(value).__name__}. Put it in brackets.")
    is_frame = hasattr(value, "columns")
    if is_frame or isinstance(value, str | bytes | PathLike | Mapping):
        return value
    if hasattr(value, "iloc") and all(isinstance(key, str) for key in value.index):
        return value.to_dict()
    return list(value) if isinstance(value, Iterable) else value


def are_bare_verdicts(value: Any) -> bool:
    """Tell verdicts from a path, a frame or a list of whole labels."""
    if isinstance(value, list):
        return bool(value) and all(map(_is_scalar, value))
    return isinstance(value, Mapping)


def label_rows(
    name: str, value: Any, case_ids: Sequence[str], rubric_ids: Sequence[str]
) -> list[dict[str, Any]]:
    """Make whole labels of verdicts. With several rubrics, they come in a dict by rubric."""
    if isinstance(value, Mapping) and not all(map(_is_scalar, value.values())):
        by_rubric = {rubric_id: listed(verdicts) for rubric_id, verdicts in value.items()}
    elif len(rubric_ids) == 1:
        by_rubric = {rubric_ids[0]: value}
    else:
        example = f"{{{clip(next(iter(rubric_ids), 'name'))!r}: [...]}}"
        raise InputError(f"say which metric or rubric these are for, as in {example}.", name)
    rows = []
    for rubric_id, verdicts in by_rubric.items():
        if rubric_id not in rubric_ids:
            hint = suggest(str(rubric_id), rubric_ids)
            raise InputError(f"no metric or rubric is named {clip(str(rubric_id))!r}. {hint}", name)
        for case_id, verdict in _by_case(name, verdicts, case_ids):
            if expected := _expected(name, case_id, verdict):
                ids = {"caseId": str(case_id), "rubricId": rubric_id}
                rows.append(ids | {"expected": expected, "source": "imported"})
    return rows


def _by_case(name: str, verdicts: Any, case_ids: Sequence[str]) -> Iterable[tuple[Any, Any]]:
    if isinstance(verdicts, Mapping):
        return verdicts.items()
    if not isinstance(verdicts, list):
        raise InputError("give a rubric's verdicts as a list, or as a dict by case.", name)
    if len(verdicts) != len(case_ids):
        raise InputError(
            f"there are {plural(len(verdicts), 'verdict')} for {plural(len(case_ids), 'case')}. "
            "Give one for each case, in order, with None where there is no label.",
            name,
        )
    return zip(case_ids, verdicts, strict=True)


def _expected(name: str, case_id: Any, verdict: Any) -> str | None:
    """Read one verdict. None, NaN and blank text are no label."""
    if hasattr(verdict, "item"):
        verdict = verdict.item()
    if isinstance(verdict, bool):
        return "pass" if verdict else "fail"
    word = str(verdict).strip().lower()
    if verdict is None or word in ("", "nan", "<na>"):
        return None
    if word not in _VERDICTS:
        # Either of 0 and 1 is the failure in some people's data.
        raise InputError(
            f'the verdict on case {clip(str(case_id))!r} is {clip(repr(verdict))}. Give "pass" '
            'or "fail", or True for a pass and False for a failure.',
            name,
        )
    return word


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str) or not (isinstance(value, Iterable) or hasattr(value, "case_id"))
