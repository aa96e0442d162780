"""Runs: what a judge said about each case. The field names are jeval's, plus our own.

Nearly everything is optional on reading, so that a few lines of script can write a run.
"""

from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.documents import fit, parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document
from jevsim.core.secrets import Scrubber
from jevsim.core.text import clip
from jevsim.evals.cases.cases import Case
from jevsim.evals.judges.usage import RequestInfo, TotalUsage
from jevsim.evals.rubrics.checks import Check, Severity, Thresholds

SCHEMA_VERSION = 1


class KeptCase(Case, kw_only=True, forbid_unknown_fields=False):
    """A case with an application's output, as its run holds it: redacted, and without metadata."""

    # The fingerprints of the case before the application answered it, and as it was judged.
    given_as: str = msgspec.field(name="givenAs")
    judged_as: str = msgspec.field(name="judgedAs")

    def fingerprint(self) -> str:
        return self.judged_as


class CaseResult(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    """The checks of one repeat of one case."""

    case_id: str
    repeat: int = 0
    # A digest of what was judged, to notice one case under two ids.
    fingerprint: str | None = None
    # The id of the first case that has the same input, if that is another.
    grouped_with: str | None = None
    checks: list[Check]
    # The sum over the case's requests, of which there are several if it has metric rubrics.
    request: RequestInfo | None = None
    # Ours is text; jeval writes an object.
    error: Any = None
    metadata: dict[str, Any] | None = None
    # Where an application wrote the output, no dataset holds it, so the first repeat does.
    case: KeptCase | None = None
    # Fields of an imported case that we don't read.
    extra: dict[str, Any] | None = None


class Latency(msgspec.Struct):
    """The requests' times in milliseconds, with nearest-rank percentiles."""

    count: int = 0
    mean: float | None = None
    p50: float | None = None
    p95: float | None = None
    max: float | None = None


class Summary(msgspec.Struct, kw_only=True, rename="camel"):
    """The totals of a run."""

    case_count: int = 0
    case_errors: int = 0
    check_count: int = 0
    counts: dict[str, int] = {}
    # Ours is rubric id -> status -> count; other tools' shapes are kept as they are.
    per_rubric: Any = None
    latency_ms: Latency | None = None
    usage: TotalUsage | None = None


class ProviderInfo(msgspec.Struct, rename="camel"):
    id: str | None = None
    model: str | None = None
    requested_model: str | None = None


class DatasetInfo(msgspec.Struct, rename="camel"):
    path: str | None = None
    fingerprint: str | None = None
    case_count: int | None = None


class RubricInfo(msgspec.Struct, kw_only=True):
    id: str
    version: str | int | float | None = None
    kind: str | None = None
    severity: Severity = "major"
    required: bool = True
    fingerprint: str | None = None
    # Whose rule split its sentences, where the rubric says.
    split: str | msgspec.UnsetType = msgspec.UNSET
    # The names of a score question's levels, lowest first. Answers call them "0", "1" and so on.
    levels: list[str] | msgspec.UnsetType = msgspec.UNSET
    # Set for another tool's metric that fails high scores, such as a share of toxic replies.
    low_is_good: bool | msgspec.UnsetType = msgspec.field(default=msgspec.UNSET, name="lowIsGood")


class StoredRun(msgspec.Struct, kw_only=True, rename="camel"):
    """A run as its file holds it: a header, and then the cases."""

    schema_version: int = SCHEMA_VERSION
    run_id: str | None = None
    created_at: str | None = None
    mode: str
    simulated: bool
    provider: ProviderInfo | None = None
    # Where an imported run came from, or the config's `provenance`.
    provenance: Any = None
    dataset: DatasetInfo | None = None
    rubrics: list[RubricInfo] = []
    thresholds: Thresholds | None = None
    settings: dict[str, Any] = {}
    cost: dict[str, Any] | None = None
    summary: Summary | None = None
    cases: list[CaseResult]


def model_of(case: CaseResult, check: Check | None) -> str | None:
    """The model that answered a check, or its case if the check names none."""
    if check and check.model:
        return check.model
    return case.request.model if case.request else None


def kept_cases(run: StoredRun) -> dict[str, Case]:
    """The cases that a run of an application holds, by id. Any other run holds none."""
    return {
        result.case_id: msgspec.structs.replace(result.case, metadata=result.metadata)
        for result in run.cases
        if result.case
    }


def low_is_good(run: StoredRun) -> set[str]:
    """Name the metrics that fail high scores."""
    return {rubric.id for rubric in run.rubrics if rubric.low_is_good}


def mixed_models(run: StoredRun) -> str | None:
    """What to say of a run in which several models answered to one name."""
    if not isinstance(mixed := run.settings.get("mixedModels"), dict) or not mixed:
        return None
    return "; ".join(
        f"{clip(asked)} was answered by {clip(' and '.join(map(str, models)), 200)}"
        for asked, models in mixed.items()
        if isinstance(models, list)
    )


def read_run(path: Path) -> StoredRun:
    """Read a run of ours, of jeval's, or of another judge's script."""
    data = read_document(path)
    try:
        run = msgspec.json.decode(data, type=StoredRun)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        value = parse_json(data, path)
        if not isinstance(value, dict) or "cases" not in map(str.lower, value):
            raise InputError(
                "this is not a run: it has no `cases`. Make one with `jevsim run` or "
                "`jevsim import`.",
                path,
            ) from None
        _check_version(value.get("schemaVersion", SCHEMA_VERSION), path)
        run = fit(value, StoredRun, data, path)
    _check_version(run.schema_version, path)
    _refuse_repeated_cases(run, data, path)
    # It may have been written where the key was not known to be one.
    if (scrubber := Scrubber()).finds(data):
        run = scrubber.copy(run)
    if run.cost and "amount" in run.cost and run.cost.get("currency", "USD") == "USD":
        # jeval's name for it.
        run.cost.setdefault("estimatedUsd", run.cost["amount"])
    # One simulated answer marks the whole run, whatever its header claims.
    run.simulated = (
        run.simulated
        or run.mode in ("simulated", "fixture")
        or any(case.request and case.request.simulated for case in run.cases)
    )
    return run


def _check_version(version: object, path: Path) -> None:
    if str(version).removesuffix(".0") != str(SCHEMA_VERSION):
        raise InputError(
            f"the run has schemaVersion {clip(str(version))}, and this jevsim reads "
            f"{SCHEMA_VERSION}. Upgrade jevsim.",
            path,
        )


def _refuse_repeated_cases(run: StoredRun, data: bytes, path: Path) -> None:
    if len({case.case_id for case in run.cases}) == len(run.cases):
        return
    seen: dict[tuple[str, int], int] = {}
    for index, case in enumerate(run.cases):
        first = seen.setdefault((case.case_id, case.repeat), index)
        if first != index:
            lines = _case_lines(data, first, index)
            raise InputError(
                f"case {clip(case.case_id)!r} is in the run twice, as cases {first + 1} and "
                f"{index + 1} (lines {lines[0]} and {lines[1]}). Keep one, or number them with "
                "`repeat`.",
                path,
            )


class _RawCases(msgspec.Struct):
    cases: list[msgspec.Raw] = []


def _case_lines(data: bytes, *indexes: int) -> list[int]:
    """The line of the file on which each of these cases starts."""
    starts = []
    end = 0
    for raw in map(bytes, msgspec.json.decode(data, type=_RawCases).cases[: max(indexes) + 1]):
        starts.append(data.index(raw, end))
        end = starts[-1] + len(raw)
    return [data.count(b"\n", 0, starts[index]) + 1 if starts else 1 for index in indexes]
