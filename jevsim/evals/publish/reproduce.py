"""Checking a manifest's figures against those that its data gives."""

import os
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from math import nan
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from jevsim.core.documents import parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document
from jevsim.core.text import clip, closest, plural
from jevsim.core.tolerance import EPSILON
from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.evals.benchmark.answers_scales import name_levels_by_place
from jevsim.evals.benchmark.build import benchmark
from jevsim.evals.benchmark.format import METHOD, Benchmark
from jevsim.evals.cases.labels import Labels
from jevsim.evals.publish import folder as names
from jevsim.evals.publish.curves import BandedPoint, simulate_curve
from jevsim.evals.publish.manifests import Figure, Manifest, read_manifest
from jevsim.evals.publish.pages import check_pages
from jevsim.evals.publish.sources import Files, PublishedFiles, recompute, replay
from jevsim.evals.run.format import CaseResult, StoredRun, read_run

Figures = dict[str, float | None]


class CheckedFigure(NamedTuple):
    """A published figure beside the one that its data gives."""

    figure: Figure
    obtained: float | None
    matches: bool


class CheckedFolder(NamedTuple):
    """What was checked of a published folder."""

    figures: int
    # The digest of the checksums, which stands for the whole folder.
    digest: str
    # How many of the pages' figures were compared, or None if the whole pages were.
    statements: int | None


class Reproduction(NamedTuple):
    """The outcome of checking a manifest. It has `figures` or, if it is simulated, a `curve`."""

    name: str
    manifest: Manifest
    model: str | None
    figures: list[CheckedFigure]
    curve: list[BandedPoint]
    # How a published folder fails, beyond its manifest's figures.
    problems: Sequence[str] = ()
    folder: CheckedFolder | None = None
    # The answers' SHA-256, where it is not the manifest's.
    other_digest: str | None = None

    @property
    def matches(self) -> list[bool]:
        banded = [band.holds for point in self.curve for band in point.bands if band]
        return [figure.matches for figure in self.figures] + banded

    @property
    def passed(self) -> bool:
        return all(self.matches) and not (self.other_digest or self.problems)


def reproduce(path: Path) -> Reproduction:
    """Check a manifest's figures against its data.

    A manifest may be a stranger's, so this runs none of its code, goes nowhere live and leaves no
    file.
    """
    if path.name == names.MANIFEST and os.path.lexists(path.with_name(names.CHECKSUMS)):
        return _reproduce_folder(path)
    manifest = read_manifest(path)
    files = Files(path)
    if manifest.published:
        problem = f"{names.CHECKSUMS} is missing, or the manifest was renamed"
        return Reproduction(path.stem, manifest, None, [], [], [problem])
    if manifest.simulated:
        curve = simulate_curve(manifest.simulated, files)
        return Reproduction(path.stem, manifest, SIMULATED_MODEL, [], curve)
    result, _, _ = _check_figures(path.stem, manifest, files)
    if (source := manifest.recomputed) and source.sha256:
        digest = names.digest_of(files.find(source.answers))
        return result._replace(other_digest=None if digest == source.sha256.lower() else digest)
    return result


def measure(run: StoredRun, labels: Labels, manifest: Manifest, labels_path: str = "") -> Benchmark:
    """Benchmark a run with a manifest's settings."""
    return benchmark(
        run,
        labels,
        labels_path=labels_path,
        target_accuracy=manifest.target_accuracy,
        by=manifest.by,
        confidences=manifest.confidences,
        picked_by=manifest.picked_by,
        method=manifest.published.method if manifest.published else METHOD,
    )


def figures_in(result: Any) -> Figures:
    """Every figure of a benchmark's `result`, by its place in it."""
    return dict(_numbers(result))


def _check_figures(
    name: str, manifest: Manifest, files: Files
) -> tuple[Reproduction, StoredRun, Figures]:
    """Compare the manifest's figures with the data's. Also return the run and all its figures."""
    if manifest.recomputed:
        run, labels = recompute(manifest.recomputed, files)
    else:
        assert manifest.replayed
        run, labels = replay(manifest.replayed, files)
    if run.simulated and not (manifest.published and manifest.published.simulated):
        raise InputError(
            "the data holds simulated answers, which are no evidence about a judge. Publish a "
            "recorded run.",
            files.manifest,
        )
    if manifest.published and manifest.published.method == 1:
        name_levels_by_place(run)
    result = measure(run, labels, manifest).result
    obtained = figures_in(msgspec.to_builtins(result))
    figures = [_compare(f, obtained, manifest.decimals, files.manifest) for f in manifest.figures]
    return Reproduction(name, manifest, result.model, figures, []), run, obtained


def _reproduce_folder(path: Path) -> Reproduction:
    """Check a published folder.

    The checksums notice any edit. The other checks notice one after which the checksums were made
    again.
    """
    files = PublishedFiles(path)
    name = path.absolute().parent.name
    manifest = read_manifest(files.allow(path))
    digests = names.read_checksums(files.find(names.CHECKSUMS))
    problems = [f"{file} has no checksum" for file in names.ALWAYS if file not in digests]
    for file, digest in digests.items():
        if not os.path.lexists(path.with_name(file)):
            problems.append(f"{file} is missing")
        elif names.digest_of(files.find(file)) != digest:
            problems.append(f"{file} has changed")
    if not manifest.published:
        problems.append("the manifest is not one that `jevsim publish` wrote")
    if problems:
        return Reproduction(name, manifest, None, [], [], problems)
    files.listed = digests
    result, run, obtained = _check_figures(name, manifest, files)
    if manifest.replayed:
        problems += _other_answers(read_run(files.find(names.RUN)), run)
    stated = _stated_figures(files.find(names.BENCHMARK))
    if other := [at for at, value in stated.items() if not _same(value, obtained.get(at, nan))]:
        count = plural(len(other), "figure")
        problems.append(
            f"{count} in {names.BENCHMARK} came out otherwise, such as {clip(other[0])}"
        )
    pages = check_pages(manifest, files, stated)
    problems += pages.problems
    folder_digest = names.digest_of(files.manifest.with_name(names.CHECKSUMS))
    folder = CheckedFolder(len(stated), folder_digest, pages.statements)
    return result._replace(problems=problems, folder=folder)


def _other_answers(published: StoredRun, replayed: StoredRun) -> list[str]:
    """Name the first case in which the published run and its replay differ, if any."""

    def answers(case: CaseResult | None) -> object:
        return case and (
            (case.case_id, case.repeat, case.fingerprint),
            [(c.rubric_id, c.status, c.answers, c.scores, c.score) for c in case.checks],
        )

    for stated, given in zip_longest(published.cases, replayed.cases):
        if answers(stated) != answers(given):
            case = clip((stated or given).case_id)
            return [f"the replay and {names.RUN} differ, first in case {case!r}"]
    return []


def _stated_figures(path: Path) -> Figures:
    """The figures in a published benchmark's file.

    It is not read as a `Benchmark`, whose defaults would pass for figures that were published.
    """
    document = parse_json(read_document(path), path)
    if not isinstance(document, dict) or not (figures := figures_in(document.get("result", {}))):
        raise InputError("this holds no figures. Get the folder again.", path)
    return figures


def _same(stated: float | None, obtained: float | None) -> bool:
    if stated is None or obtained is None:
        return stated is obtained
    # The last digits may differ between machines.
    return obtained - 1e-6 <= stated <= obtained + 1e-6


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
    """Name an entry of a list by what it is for, since its position depends on the settings."""
    match entry:
        case {"threshold": number} | {"confidence": number} | {"range": (number, _)} if isinstance(
            number, int | float
        ):
            return f"{number:g}"
        case {"field": field, "value": value}:
            return f"{field}={value}"
    return None


def _compare(figure: Figure, obtained: Figures, decimals: int, path: Path) -> CheckedFigure:
    if figure.at not in obtained:
        near = closest(figure.at, obtained)
        remedy = f"Did you mean {near!r}?" if near else "Look in `jevsim benchmark --out`."
        raise InputError(f"the benchmark has no figure at {clip(figure.at)!r}. {remedy}", path)
    value = obtained[figure.at]
    tolerance = 0.5 * 10**-decimals if figure.tolerance is None else figure.tolerance
    matches = value is not None and abs(value - figure.expected) <= tolerance + EPSILON
    return CheckedFigure(figure, value, matches)
