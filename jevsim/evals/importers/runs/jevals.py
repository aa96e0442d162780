"""Run logs of Jevals (jevals.com): a header, then an answer a line, in no fixed order."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from jevsim.core.documents import fit
from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural
from jevsim.core.tolerance import EPSILON
from jevsim.core.wire.questions import NOUL_OPTIONS, QUESTION_TYPES
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.records import json_records, parse_object
from jevsim.evals.importers.ids import LabelSet, SeenIds
from jevsim.evals.importers.runs.imported import (
    Imported,
    answer_check,
    answer_label,
    assemble,
    count_repeats_from_zero,
    drop_simulated_measurements,
    error_check,
)
from jevsim.evals.judges.usage import RequestInfo, Usage
from jevsim.evals.run.format import CaseResult, RubricInfo

_Count = Annotated[int, msgspec.Meta(ge=0)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class _Header(msgspec.Struct):
    bench: str
    system: str | None = None
    config: dict[str, Any] = {}
    started_at: str | None = None


class _Usage(msgspec.Struct):
    input: _Count | None = None
    output: _Count | None = None


class _JevalsRow(msgspec.Struct):
    item_id: str
    epoch: _Count = 0
    target: _Count | None = None
    output: Any = None
    model: str | None = None
    usage: _Usage | None = None
    cost_usd: _Amount | None = None
    seconds: _Amount | None = None
    malformed: Any = None
    refusal: Any = None


def import_jevals(path: Path, options: Sequence[str] = ()) -> Imported:
    """Import a Jevals log.

    `options` are a choice task's, in its suite's order. Without them such a task has no labels.
    """
    header, rows = _read_log(path)
    kind, seen = _question([row.output for _, row in rows if not (row.malformed or row.refusal)])
    offered = tuple(options) if kind == "choice" and options else seen
    rescaled = sum(_rescale(row.output) for _, row in rows)
    cases = [_case(row, header, kind, offered) for _, row in rows]
    count_repeats_from_zero(cases)
    model = str(header.config["model"]) if header.config.get("model") else None
    rubrics = [RubricInfo(id=header.bench, kind="question")]
    run = assemble("jevals", path, header.system or model, rubrics, cases)
    run.created_at = header.started_at
    if run.provider and model:
        run.provider.requested_model = model
    costs = [row.cost_usd for _, row in rows if row.cost_usd is not None]
    run.cost = {"estimatedUsd": math.fsum(costs)} if costs else None
    drop_simulated_measurements(run)
    imported = Imported(run)
    if rescaled:
        imported.notes.append(
            f"Rescaled {plural(rescaled, 'answer')} whose listed probabilities don't sum to 1. "
            "An option that is not listed has 0."
        )
    if not offered:
        imported.notes.append("No answer shows the options, so the targets are left out.")
    elif kind == "choice" and not options:
        imported.notes.append("For a choice task's labels, list its --options in order.")
    else:
        imported.labels = _labels(rows, header.bench, kind, offered, path)
    return imported


def _read_log(path: Path) -> tuple[_Header, list[tuple[int, _JevalsRow]]]:
    """Return a log's header, and its rows with their lines, in the order of items and epochs."""
    header = None
    rows = []
    ids = SeenIds(path)
    for line, raw in json_records(path):
        record = parse_object(raw, path, line)
        if record.get("type") == "header":
            ids.claim("a header", line, "Import one log at a time.")
            header = fit(record, _Header, raw, path, line)
        else:
            row = fit(record, _JevalsRow, raw, path, line)
            ids.claim(f"epoch {row.epoch} of item {row.item_id!r}", line)
            rows.append((line, row))
    if header is None:
        raise InputError('no line has "type": "header". Name a whole Jevals log.', path)
    # The length goes first so that numeric ids sort as numbers.
    return header, sorted(rows, key=lambda r: (len(r[1].item_id), r[1].item_id, r[1].epoch))


def _question(outputs: list[Any]) -> tuple[str, tuple[str, ...]]:
    """Infer the type and options of the question, which a log shows only through its answers."""
    answers = [o for o in outputs if isinstance(o, dict) and o.get("type") in QUESTION_TYPES]
    if not answers:
        return "choice", ()
    kind = Counter(answer["type"] for answer in answers).most_common(1)[0][0]
    if kind == "noul":
        return kind, NOUL_OPTIONS
    shapes = Counter(
        frozenset(answer["probabilities"])
        for answer in answers
        if isinstance(answer.get("probabilities"), dict)
    )
    if kind == "choice":
        # An LLM lists only its likeliest options, so no one answer need show them all.
        return kind, tuple(sorted(frozenset().union(*shapes)))
    # The commonest shape, so that one answer with a made-up level is that answer's error.
    levels = len(shapes.most_common(1)[0][0]) if shapes else 0
    return kind, tuple(map(str, range(levels)))


def _rescale(output: Any) -> bool:
    """Divide stated probabilities by their sum, unless only rounding keeps that from 1.

    Return whether they were changed.
    """
    stated = output.get("probabilities") if isinstance(output, dict) else None
    if not isinstance(stated, dict):
        return False
    if not all(isinstance(p, int | float) and 0 <= p <= 1 for p in stated.values()):
        return False
    total = math.fsum(stated.values())
    if not total or abs(total - 1) <= 0.005 * len(stated) + EPSILON:
        return False
    output["probabilities"] = {option: round(p / total, 12) for option, p in stated.items()}
    return True


def _case(row: _JevalsRow, header: _Header, kind: str, options: tuple[str, ...]) -> CaseResult:
    if row.refusal or row.malformed:
        reason = "The judge refused." if row.refusal else "The judge's answer was malformed."
        check = error_check(row.item_id, header.bench, reason)
    else:
        check = answer_check(row.item_id, header.bench, kind, options, row.output)
    request = RequestInfo(
        provider=header.system,
        model=row.model,
        latency_ms=None if row.seconds is None else round(row.seconds * 1000, 6),
        usage=Usage(row.usage.input, row.usage.output) if row.usage else None,
    )
    return CaseResult(case_id=row.item_id, repeat=row.epoch, checks=[check], request=request)


def _labels(
    rows: list[tuple[int, _JevalsRow]], bench: str, kind: str, options: tuple[str, ...], path: Path
) -> list[Label]:
    labels = LabelSet(path)
    for line, row in rows:
        if row.target is None:
            continue
        if row.target >= len(options):
            raise InputError(
                f"the target {row.target} is not among the options, counted from 0: "
                f"{clip(', '.join(options))}. Correct it.",
                path,
                line,
            )
        labels.add(answer_label(row.item_id, bench, kind, options[row.target]), line)
    return labels.listed()
