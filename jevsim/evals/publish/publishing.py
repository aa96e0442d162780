"""Writing the folder that `jevsim reproduce` checks: whole and checked, or not at all."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import write_json, write_lines
from jevsim.core.secrets import Scrubber
from jevsim.core.text import clip, plural
from jevsim.evals.benchmark.format import METHOD, Benchmark
from jevsim.evals.cases.labels import Labels
from jevsim.evals.publish import folder as names
from jevsim.evals.publish.evidence import WITHOUT_TEXT, without_text, write_replay
from jevsim.evals.publish.manifests import (
    VERSION,
    Figure,
    Manifest,
    Published,
    Recomputed,
    Replayed,
    read_manifest,
)
from jevsim.evals.publish.pages import make_pages, pages_edition
from jevsim.evals.publish.reproduce import Reproduction, figures_in, measure, reproduce
from jevsim.evals.publish.sources import PublishedFiles
from jevsim.evals.run.config import Config
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.writer import write_run
from jevsim.record.cassette.verification import holds_key_like

# By their places in a benchmark. A group stands for the level or the rubric.
_HEADLINES = {
    r"(sentences/)?sampleCount": "labelled checks",
    r"(sentences/)?failureDetection/precision": "failure precision",
    r"(sentences/)?failureDetection/recall": "failure recall",
    r"(sentences/)?failureDetection/accuracy": "accuracy",
    r"(sentences/)?abstention/reviewRateOnBinary": "review rate",
    r"(sentences/)?calibration/expectedCalibrationError": "calibration error",
    r"(sentences/)?auroc": "AUROC",
    r"answers/([^/]+)/accuracy": "accuracy of the answers",
}


def publish(
    run: StoredRun,
    labels: Labels,
    folder: Path,
    *,
    replay: Config | None,
    scrubber: Scrubber,
    title: str | None = None,
    credit: str | None = None,
    **benchmark_settings: Any,
) -> Reproduction:
    """Write a run's folder, check it as a reader would, and return that check.

    Without a config to `replay`, no text of a case is published. `benchmark_settings` go by the
    manifest's names for them.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("this is already there. Publish to a new or empty folder.", folder)
    judge = run.provider and run.provider.model
    cases = plural(len({case.case_id for case in run.cases}), "case")
    title = (title or "").strip() or f"{judge or 'A judge'} on {cases}"
    replayed = recomputed = None
    if replay:
        replayed = Replayed(config=names.CONFIG, repeats=run.settings.get("repeats", 1))
    else:
        recomputed = Recomputed(answers=names.RUN, format="jevsim", labels=names.LABELS)
    manifest = Manifest(
        manifest_version=VERSION,
        title=f"SIMULATED: {title}" if run.simulated else title,
        credit=(credit or "").strip() or "Not given.",
        published=Published(method=METHOD, simulated=run.simulated, pages=pages_edition()),
        replayed=replayed,
        recomputed=recomputed,
        **benchmark_settings,
    )
    measured = measure(run, labels, manifest, names.LABELS)
    if not replay:
        warnings = measured.warnings
        run, labels = without_text(run, labels, manifest.by)
        measured = measure(run, labels, manifest, names.LABELS)
        # Some are found from the text, and the reader is owed them all.
        measured.warnings = warnings
    manifest.figures = sorted(_headlines(measured), key=lambda f: f.at.startswith("sentences/"))
    manifest.notes = [*run.settings.get("warnings", ()), *measured.warnings]

    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".jevsim-") as scratch:
        draft = Path(scratch, target.name)
        draft.mkdir()
        if replay:
            write_replay(draft, run, replay)
        _write_results(draft, run, labels, measured, manifest)
        _refuse_secrets(draft, scrubber, has_text=replay is not None)
        names.write_checksums(draft)
        # Git would change the line ends on Windows, and with them the checksums.
        (draft / ".gitattributes").write_bytes(b"* -text\n")
        result = reproduce(draft / names.MANIFEST)
        if not result.passed:
            raise InputError(
                f"a reader's check would fail, as {'; '.join(result.problems)}. Give the run's own "
                f"--rubrics, --cassette and --config, {WITHOUT_TEXT}"
            )
        # An empty folder that is there stays the same one, as a shell may be standing in it.
        target.mkdir(exist_ok=True)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == names.CHECKSUMS):
            path.rename(target / path.name)
    return result


def _headlines(measured: Benchmark) -> Iterator[Figure]:
    """The benchmark's main figures, which the manifest lists."""
    figures = figures_in(msgspec.to_builtins(measured.result))
    for pattern, name in _HEADLINES.items():
        for place, value in figures.items():
            if value is not None and (found := re.fullmatch(pattern, place)):
                subject = found[1] and clip(found[1].removesuffix("/"))
                shown = f"{subject}: {name}" if subject else name
                yield Figure(name=shown, at=place, expected=value)


def _write_results(
    folder: Path, run: StoredRun, labels: Labels, measured: Benchmark, manifest: Manifest
) -> None:
    write_run(folder / names.RUN, run)
    write_lines(folder / names.LABELS, labels.values())
    write_json(folder / names.BENCHMARK, measured)
    write_json(folder / names.MANIFEST, manifest)
    # They are made from the files as written, since that is what a reader has.
    files = PublishedFiles(folder / names.MANIFEST)
    for name, page in make_pages(read_manifest(files.manifest), files).items():
        (folder / name).write_bytes(page.encode())


def _refuse_secrets(folder: Path, scrubber: Scrubber, *, has_text: bool) -> None:
    """Refuse a folder that holds a secret. The message says where, and never what."""
    for path in sorted(folder.iterdir(), key=lambda path: (path.suffix != ".jsonl", path.name)):
        with path.open("rb") as stream:
            for number, line in enumerate(stream, 1):
                if scrubber.finds(line) or holds_key_like(line):
                    place = f"line {number} of {path.name}"
                    if path.name == names.CASES:
                        place = f"case {clip(scrubber.copy(msgspec.json.decode(line)['id']))!r}"
                    remedy = (
                        f"Take it out and run again, {WITHOUT_TEXT}" if has_text else "Take it out."
                    )
                    raise InputError(
                        f"{place} holds a secret, or what looks like a key, so nothing was "
                        f"published. {remedy}"
                    )
