"""Checking a manifest's figures against those that its data gives."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from jevsim.benchmark.build import benchmark
from jevsim.errors import InputError
from jevsim.experiments.reproduce_curves import BandedPoint, simulate_curve
from jevsim.experiments.reproduce_sources import Files, recompute, replay
from jevsim.formats.manifests import Figure, Manifest, read_manifest
from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.stats.tolerance import EPSILON
from jevsim.text import clip, closest


class Compared(NamedTuple):
    figure: Figure
    obtained: float | None
    matches: bool


class Reproduction(NamedTuple):
    """It has `figures` or, if it is simulated, a `curve`."""

    name: str
    manifest: Manifest
    model: str | None
    figures: list[Compared]
    curve: list[BandedPoint]
    # The answers' SHA-256, where it is not the manifest's.
    other_digest: str | None = None

    @property
    def matches(self) -> list[bool]:
        banded = [band.holds for point in self.curve for band in point.bands if band]
        return [figure.matches for figure in self.figures] + banded

    @property
    def passed(self) -> bool:
        return all(self.matches) and not self.other_digest


def reproduce(path: Path) -> Reproduction:
    """A manifest may be a stranger's: it runs no code, goes nowhere live and leaves no file."""
    manifest, files = read_manifest(path), Files(path)
    if manifest.simulated:
        curve = simulate_curve(manifest.simulated, files)
        return Reproduction(path.stem, manifest, SIMULATED_MODEL, [], curve)
    if source := manifest.recomputed:
        run, labels = recompute(source, files)
        other_digest = source.sha256 and _other_digest(files.find(source.answers), source.sha256)
    else:
        assert manifest.replayed
        (run, labels), other_digest = replay(manifest.replayed, files), None
    if run.simulated:
        raise InputError(
            "the data holds simulated answers, which are no evidence about a judge. Publish a "
            "recorded run.",
            path,
        )
    result = benchmark(
        run,
        labels,
        labels_path="",
        target_accuracy=manifest.target_accuracy,
        by=manifest.by,
        confidences=manifest.confidences,
    ).result
    obtained = dict(_numbers(msgspec.to_builtins(result)))
    figures = [_compare(figure, obtained, manifest.decimals, path) for figure in manifest.figures]
    return Reproduction(path.stem, manifest, result.model, figures, [], other_digest)


def _other_digest(path: Path, expected: str) -> str | None:
    digest = sha256(path.read_bytes()).hexdigest()
    return None if digest == expected.lower() else digest


def _numbers(value: Any, place: str = "") -> Iterator[tuple[str, float | None]]:
    """Each number or null with its place."""
    if isinstance(value, list):
        value = {name: entry for entry in value if (name := _name_of(entry))}
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _numbers(inner, f"{place}/{key}" if place else key)
    elif value is None or type(value) in (int, float):
        yield place, value


def _name_of(entry: Any) -> str | None:
    """An entry of a list goes by what it is for, since its position depends on the settings."""
    match entry:
        case {"threshold": number} | {"confidence": number} | {"range": (number, _)}:
            return f"{number:g}"
        case {"field": field, "value": value}:
            return f"{field}={value}"
    return None


def _compare(
    figure: Figure, obtained: dict[str, float | None], decimals: int, path: Path
) -> Compared:
    if figure.at not in obtained:
        near = closest(figure.at, obtained)
        remedy = f"Did you mean {near!r}?" if near else "Look in `jevsim benchmark --out`."
        raise InputError(f"the benchmark has no figure at {clip(figure.at)!r}. {remedy}", path)
    value = obtained[figure.at]
    tolerance = 0.5 * 10**-decimals if figure.tolerance is None else figure.tolerance
    matches = value is not None and abs(value - figure.expected) <= tolerance + EPSILON
    return Compared(figure, value, matches)
