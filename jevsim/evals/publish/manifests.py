"""Manifests: the data, settings and expected figures of a reproduction."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from jevsim.core.bundled import FIXTURES
from jevsim.core.documents import Probability, StrictStruct, read_settings
from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.publish.folder import CHECKSUMS, MANIFEST

# Version 2 adds `published`.
VERSION = 2
MAX_SIMULATED_CASES = 50_000
_BUNDLED = FIXTURES / "reproductions"

Words = Annotated[str, msgspec.Meta(min_length=1)]
Number = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]
Labelled = Annotated[int, msgspec.Meta(ge=1, le=MAX_SIMULATED_CASES // 2)]


class Replayed(StrictStruct, kw_only=True):
    """A run to replay. The files named here win over the config's."""

    config: str | None = None
    dataset: str | None = None
    rubrics: str | None = None
    cassette: str | None = None
    labels: str | None = None
    repeats: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1


class Recomputed(StrictStruct, kw_only=True):
    """Published answers, as `jevsim import` takes them."""

    answers: str
    format: Literal["csv", "jevsim", "jeval", "jevals", "jevassert"] = "csv"
    # Notices an edit that is too small to move any figure.
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-fA-F]{64}$")] | None = None
    # In place of those that come with the answers.
    labels: str | None = None
    columns: dict[str, str] = {}
    rubric: str | None = None
    judge: str | None = None
    options: list[str] = []
    levels: list[str] = []


class SimulatedCurve(StrictStruct, kw_only=True):
    """A published automation curve, and the profile that should give curves like it."""

    counts: str
    run: str
    profile: str
    labelled_fail: Labelled
    labelled_pass: Labelled


class Published(StrictStruct):
    """Marks a folder of `jevsim publish`, which has checksums, the run and the whole benchmark."""

    simulated: bool
    # The edition of the statistical methods that its figures were computed by.
    method: Annotated[int, msgspec.Meta(ge=1)] = 1
    # The edition of the code that made its README and report.
    pages: str | None = None


class Figure(StrictStruct, kw_only=True):
    """One published figure."""

    name: Words
    # Where a benchmark's `result` holds it, such as "automation/points/0.9/accuracy".
    at: str
    expected: Number
    # In place of the manifest's `decimals`.
    tolerance: Annotated[float, msgspec.Meta(ge=0, le=1e15)] | None = None


class NotComparable(StrictStruct):
    """A published figure that jevsim can't compute in the same way, and why."""

    name: Words
    published: Words
    reason: Words


class Manifest(StrictStruct, kw_only=True):
    """What to reproduce, and the figures to expect.

    Its kind of evidence is whichever of `replayed`, `recomputed` and `simulated` it has.
    """

    manifest_version: int
    title: Words
    credit: Words
    notes: list[str] = []
    replayed: Replayed | None = None
    recomputed: Recomputed | None = None
    simulated: SimulatedCurve | None = None
    published: Published | None = None
    # The benchmark's settings.
    target_accuracy: Probability | None = None
    by: list[str] = []
    confidences: list[Probability] = []
    picked_by: PickedBy | None = None
    decimals: Annotated[int, msgspec.Meta(ge=0, le=9)] = 4
    figures: list[Figure] = []
    not_comparable: list[NotComparable] = []

    def __post_init__(self) -> None:
        if not self.credit.strip():
            raise ValueError("`credit` is blank. Say whose figures these are")
        if [self.replayed, self.recomputed, self.simulated].count(None) != 2:
            raise ValueError("give exactly one of `replayed`, `recomputed` and `simulated`")
        if self.simulated and self.figures:
            raise ValueError("a simulation's figures come from its `counts`. Remove `figures`")
        if self.simulated and self.published:
            raise ValueError("a published folder is `replayed` or `recomputed`")
        if not (self.simulated or self.published or self.figures):
            raise ValueError("there is nothing to check. Add the expected `figures`")


class _ManifestVersion(msgspec.Struct, rename="camel"):
    manifest_version: int


Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_SIMULATED_CASES)]


class CountedPoint(msgspec.Struct):
    """The decisions at a threshold. Fail is the positive class."""

    threshold: float
    tp: Count
    fp: Count
    fn: Count
    tn: Count


class _CountedRun(msgspec.Struct):
    curve: Annotated[list[CountedPoint], msgspec.Meta(min_length=1, max_length=100)]


class _Counts(msgspec.Struct):
    runs: dict[str, _CountedRun]


def evidence(manifest: Manifest) -> str:
    """Say in a few words how a manifest's figures are checked."""
    if manifest.replayed:
        return "replayed from a cassette"
    if manifest.published:
        answers = "simulated" if manifest.published.simulated else "published"
        return f"recomputed from {answers} answers, not replayed, as the cases' text is left out"
    if manifest.recomputed:
        return "recomputed from published answers"
    return "simulated from published counts"


def bundled_manifests() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.toml"), key=lambda p: p.stem)}


def find_manifest(name: str) -> Path:
    """Find a published folder's manifest, a bundled one by its name, or a file."""
    # A user who names a folder "example" must not be told that ours matches.
    if any(os.path.lexists(Path(name, own)) for own in (MANIFEST, CHECKSUMS)):
        return Path(name, MANIFEST)
    bundled = bundled_manifests()
    path = bundled.get(name, Path(name))
    if not path.suffix and not path.is_file():
        remedy = "Name the manifest in this folder." if path.is_dir() else suggest(name, bundled)
        raise InputError(f"no reproduction is named {clip(name)!r}. {remedy}")
    return path


def read_manifest(path: Path) -> Manifest:
    # A later version's new keys would otherwise be reported as misspellings.
    if (version := read_settings(path, _ManifestVersion).manifest_version) not in (1, VERSION):
        raise InputError(
            f"the manifest has version {version}, and this jevsim reads {VERSION}. Upgrade jevsim.",
            path,
        )
    return read_settings(path, Manifest)


def read_curve(path: Path, run: str) -> list[CountedPoint]:
    """Read one run's points from a file of published counts."""
    runs = read_settings(path, _Counts).runs
    if run not in runs:
        raise InputError(f"there is no run {clip(run)!r}. {suggest(run, runs)}", path)
    return runs[run].curve
