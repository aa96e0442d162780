"""Getting the run and labels that a manifest names, by importing its answers or replaying it."""

import os
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from jevsim.core.bundled import CASSETTES, FIXTURES
from jevsim.core.errors import InputError, JevsimError
from jevsim.core.text import clip
from jevsim.core.wire.questions import DEFAULT_MODEL
from jevsim.evals.cases.labels import Labels, read_labels
from jevsim.evals.importers.runs.imported import Imported
from jevsim.evals.importers.runs.jeval import import_jeval
from jevsim.evals.importers.runs.jevals import import_jevals
from jevsim.evals.importers.runs.jevassert import import_jevassert
from jevsim.evals.importers.runs.table import import_csv
from jevsim.evals.judges.names import cascade_file
from jevsim.evals.publish.manifests import Recomputed, Replayed
from jevsim.evals.run.config import Config, read_config
from jevsim.evals.run.format import StoredRun, read_run
from jevsim.evals.run.options import RunOptions
from jevsim.evals.run.plans import plan_run
from jevsim.evals.run.runner import execute_run


class Files:
    """The files that a manifest may name. A stranger's must not read devices or private files."""

    def __init__(self, manifest: Path) -> None:
        self.manifest = manifest
        self._roots = [root.resolve() for root in (manifest.parent, Path(), FIXTURES, CASSETTES)]

    def find(self, name: str) -> Path:
        """The allowed file of this name, which is relative to the manifest."""
        return self.allow(self.manifest.parent / name.replace("\\", "/"))

    def allow(self, path: Path) -> Path:
        """Return the path if a manifest may read it, and otherwise refuse it."""
        shown = repr(clip(str(path), 200))
        real = Path(os.path.realpath(str(path).replace("\0", "")))
        if not any(map(real.is_relative_to, self._roots)):
            raise InputError(
                f"{shown} is outside the manifest's folder and the working directory. Move it, or "
                "run this from a folder that holds both.",
                self.manifest,
            )
        if not path.is_file():
            raise InputError(f"{shown} is not a file. Check the path.", self.manifest)
        return path


class PublishedFiles(Files):
    """The files that a published folder's manifest may name.

    They are the plain files in the folder itself and, once `listed` is set, only those with a
    checksum.
    """

    def __init__(self, manifest: Path) -> None:
        self.manifest = manifest
        self.listed: Collection[str] | None = None

    def allow(self, path: Path) -> Path:
        is_own = path.parent == self.manifest.parent and path.name in (self.listed or [path.name])
        if not is_own or path.is_symlink() or not path.is_file():
            raise InputError(
                f"{clip(str(path), 200)!r} is not one of the published folder's own files, so it "
                "is not read. Get the folder again.",
                self.manifest.parent,
            )
        return path


def recompute(source: Recomputed, files: Files) -> tuple[StoredRun, Labels]:
    """Import the published answers and their labels."""
    imported = _import(source, files)
    if source.labels:
        return imported.run, read_labels(files.find(source.labels))
    if not imported.labels:
        raise InputError("the answers come with no labels. Name `labels`.", files.manifest)
    return imported.run, {(label.case_id, label.rubric_id): label for label in imported.labels}


def _import(source: Recomputed, files: Files) -> Imported:
    path = files.find(source.answers)
    match source.format:
        case "csv":
            return import_csv(
                path, source.columns, rubric=source.rubric, judge=source.judge, levels=source.levels
            )
        case "jevsim":
            return Imported(read_run(path), [])
        case "jeval":
            return import_jeval(path)
        case "jevals":
            return import_jevals(path, source.options)
        case "jevassert":
            for name in ("pack.yaml", "cases.jsonl"):
                files.allow(path.with_name(name))
            return import_jevassert(path, ())


def replay(source: Replayed, files: Files) -> tuple[StoredRun, Labels]:
    """Replay the run from its cassette, and read its labels."""
    config = read_config(files.find(source.config)) if source.config else Config()
    for field in ("dataset", "rubrics", "cassette", "labels"):
        if named := getattr(source, field):
            path = files.find(named)
        elif configured := getattr(config, field):
            path = files.allow(Path(configured))
        else:
            raise InputError(f"name the `{field}` in `replayed`, or in its config.", files.manifest)
        setattr(config, field, str(path))
    if cascade := cascade_file(config.judge):
        files.allow(Path(cascade))
    # The outcome must not depend on the reader's environment, nor the manifest look into it.
    config.provider.model = config.provider.model or DEFAULT_MODEL
    config.redact.secret_variables = []
    labels = read_labels(Path(str(config.labels)))
    plan = plan_run(RunOptions(mode="replay", repeats=source.repeats), config)
    with TemporaryDirectory() as scratch:
        outcome = execute_run(plan, Path(scratch))
        if outcome.miss_error:
            raise JevsimError(f"{files.manifest} can't be replayed. {outcome.miss_error}")
        return read_run(outcome.path), labels
