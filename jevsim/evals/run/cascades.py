"""Turning the result of `jevsim cascade` into a judge that a run can ask."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.documents import fit, parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document
from jevsim.core.spelling import SpellingError, convert
from jevsim.core.text import clip
from jevsim.evals.run.config import CascadeSetting

_SCHEMA_VERSIONS = (1, 2)


class _SavedStage(msgspec.Struct):
    judge: str | None
    pricing: dict[str, Any] | None
    recalibration: dict[str, Any] | None = None


class _SavedCascade(msgspec.Struct):
    """The fields of a cascade that a run needs. `compare/cascade_format.py` has them all."""

    first: _SavedStage
    second: _SavedStage
    threshold: float | None
    reason: str


def read_cascade_judge(path: Path) -> CascadeSetting:
    """The judge that `--judge cascade:FILE` names."""
    data = read_document(path)
    document = parse_json(data, path)
    if not isinstance(document, Mapping) or not {"schemaVersion", "curve"} <= document.keys():
        raise InputError(
            "this is not a jevsim cascade. Make one with `jevsim cascade --out`.", path
        )
    if (version := document["schemaVersion"]) not in _SCHEMA_VERSIONS:
        raise InputError(
            f"the cascade has schemaVersion {clip(repr(version))}, and this jevsim reads "
            f"{_SCHEMA_VERSIONS[-1]}. Upgrade jevsim.",
            path,
        )
    return cascade_judge(fit(document, _SavedCascade, data, path), path)


def cascade_judge(result: object, path: Path | None = None) -> CascadeSetting:
    """The two judges and the threshold of a cascade, as a run keeps them."""
    cascade = msgspec.convert(result, _SavedCascade, from_attributes=True)
    if not (cascade.first.judge and cascade.second.judge):
        raise InputError(
            "a run of this cascade was simulated, imported or a cascade itself, so it names no "
            "judge to ask. Make the cascade from two runs that were recorded or live.",
            path,
        )
    if cascade.threshold is None:
        raise InputError(
            f"this cascade has no threshold. {cascade.reason} To run it all the same, make it "
            "again with --threshold.",
            path,
        )
    setting: dict[str, Any] = {"threshold": cascade.threshold}
    for name, stage in (("first", cascade.first), ("second", cascade.second)):
        setting[name] = {
            "judge": stage.judge,
            "pricing": stage.pricing,
            "recalibration": stage.recalibration or {},
        }
    try:
        return convert(setting, CascadeSetting)
    except SpellingError as error:
        raise InputError(f"{error} Make the cascade again.", path) from None
