"""Whether a rubric has anything to ask about a case."""

from typing import Any

from jevsim.core.spelling import fold
from jevsim.evals.cases.cases import Case
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.rubrics.format import Evidence
from jevsim.evals.rubrics.kind import Kind, Plan


def plan_check(kind: Kind, case: Case) -> Plan | Check:
    """Return the kind's plan, or a verdict if the case is ruled out or lacks evidence."""
    needs = kind.needs
    if applicability := kind.rubric.applicability:
        for field, wanted in applicability.only_when_metadata.items():
            if not _matches(_look_up(case.metadata or {}, field), wanted):
                return kind.verdict(
                    case, "skipped", f"The case's {field} is not one it applies to."
                )
        needs = (*needs, *applicability.requires)
    for evidence in needs:
        if not _has(case, evidence):
            return kind.verdict(case, "review", f"The case has no {evidence} to judge by.")
    return kind.plan(case)


def _look_up(metadata: dict[str, Any], field: str) -> Any:
    if field in metadata:
        return metadata[field]
    return next((value for name, value in metadata.items() if fold(name) == fold(field)), None)


def _matches(value: Any, wanted: Any) -> bool:
    # Compared as text, since a table has only text where JSON has 2 or true.
    choices = wanted if isinstance(wanted, list) and not isinstance(value, list) else [wanted]
    return _as_text(value) in map(_as_text, choices)


def _as_text(value: Any) -> str | None:
    # An absent field is not the word "none", and data frames write 2 as 2.0.
    return None if value is None else str(value).strip().lower().removesuffix(".0")


def _has(case: Case, evidence: Evidence) -> bool:
    if evidence == "toolEvents":
        # An empty list is evidence too: it says that no tool was called.
        return case.tool_events is not None
    if evidence == "messages":
        return bool(case.messages or case.turns)
    if evidence == "context":
        return bool(case.context)
    return bool((case.policy or "").strip())
