"""Finding the cases and rubrics behind a run. Only a run of an application holds its cases."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import msgspec

from jevsim.core.bundled import FIXTURES
from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.cases import Case, read_cases
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.rubrics.checks import CheckId
from jevsim.evals.rubrics.format import Rubric, read_rubrics
from jevsim.evals.run.config import Config, find_config, read_config
from jevsim.evals.run.format import StoredRun, kept_cases


@dataclass(frozen=True, kw_only=True)
class RunSources:
    """Where a run's cases and rubrics are. What the user did not name is looked for."""

    run_path: Path | None
    cases: Source | None
    rubrics: Source | None
    inputs: Sequence[Path] = ()

    def find(
        self, run: StoredRun, wanted: list[CheckId]
    ) -> tuple[dict[str, Case], dict[str, Rubric]]:
        """The cases and rubrics of these checks, each by its id. Either is empty if not found."""
        case_ids = {case_id for case_id, _ in wanted}
        rubric_ids = {rubric_id for _, rubric_id in wanted}
        folders = self._starts()
        configs = _configs_in(folders)
        cases, dataset = self._find_cases(run, case_ids, self._datasets(run, configs))
        if self.rubrics is not None:
            return cases, _rubrics(run, self.rubrics, rubric_ids)
        if cases and isinstance(dataset, Path):
            folders = [dataset.parent, *folders]
        candidates = [
            *self.inputs,
            *(Path(config.rubrics) for config in configs if config.rubrics),
            *(folder / f"rubrics.{kind}" for folder in folders for kind in ("json", "yaml", "yml")),
        ]
        for path in candidates:
            with suppress(InputError):
                return cases, _rubrics(run, path, rubric_ids)
        return cases, {}

    def folders(self, run: StoredRun | None) -> list[Path]:
        """The folders of the run and of every file that may be its dataset."""
        named = [self.cases] if isinstance(self.cases, Path) else []
        nearby = self._datasets(run, _configs_in(self._starts())) if run else ()
        return [*self._starts(), *(path.parent for path in (*named, *self.inputs, *nearby))]

    def _starts(self) -> list[Path]:
        return [self.run_path.parent, Path()] if self.run_path else [Path()]

    def _datasets(self, run: StoredRun, configs: list[Config]) -> Iterator[Path]:
        known = [*self.inputs, *(Path(config.dataset) for config in configs if config.dataset)]
        return _same_name(run, known, self._starts())

    def _find_cases(
        self, run: StoredRun, wanted: set[str], candidates: Iterator[Path]
    ) -> tuple[dict[str, Case], Source | None]:
        """The cases and their source: the one that was named, or the first that has them all."""
        if kept := kept_cases(run):
            return kept, self.cases or next(candidates, None)
        if self.cases is not None:
            return _cases(run, self.cases, wanted), self.cases
        for path in candidates:
            with suppress(InputError):
                return _cases(run, path, wanted), path
        return {}, None


def _configs_in(folders: list[Path]) -> list[Config]:
    """The folders' configs. One that can't be read is passed over, as it was not asked for."""
    configs = []
    for folder in folders:
        with suppress(InputError):
            if path := find_config(folder):
                configs.append(read_config(path))
    return configs


def _same_name(run: StoredRun, known: list[Path], folders: list[Path]) -> Iterator[Path]:
    """The nearby files with the name of the run's dataset, which is all that a run holds of it."""
    if name := PureWindowsPath((run.dataset and run.dataset.path) or "").name:
        nearby = [*(path.parent for path in known), *folders, *Path().iterdir()]
        paths = dict.fromkeys(folder / name for folder in [*nearby, FIXTURES / "example"])
        yield from filter(os.path.isfile, paths)


def _cases(run: StoredRun, source: Source, wanted: set[str]) -> dict[str, Case]:
    """Read the wanted cases, and refuse any that is missing or is not the text that was judged."""
    cases = {case.id: case for case in read_cases(source) if case.id in wanted}
    for result in run.cases:
        if result.case_id not in wanted:
            continue
        if result.case_id not in cases:
            problem = f"there is no case {clip(result.case_id)!r}"
        elif result.fingerprint not in (None, cases[result.case_id].fingerprint()):
            problem = f"case {clip(result.case_id)!r} has changed since it was judged"
        else:
            continue
        raise InputError(f"{problem}. Give the run's own dataset.", source)
    return cases


def _rubrics(run: StoredRun, source: Source, wanted: set[str]) -> dict[str, Rubric]:
    """Read the rubrics, and refuse them if a wanted one is missing or has changed."""
    rubrics = {rubric.id: rubric for _, rubric in read_rubrics(source)}
    judged = {info.id: info.fingerprint for info in run.rubrics}
    for name in sorted(wanted):
        if name not in rubrics:
            problem = f"there is no rubric {clip(name)!r}"
        elif judged.get(name) not in (None, *_fingerprints(run, rubrics[name])):
            problem = f"rubric {clip(name)!r} has changed since the run"
        else:
            continue
        raise InputError(f"{problem}. Give the run's own rubrics.", source)
    return rubrics


def _fingerprints(run: StoredRun, rubric: Rubric) -> Iterator[str]:
    """The fingerprints that a rubric may have in a run, which gives a metric its reason model."""
    yield rubric.fingerprint()
    for model in run.settings.get("reasonModels") or ():
        params = {"model": model} | rubric.params
        yield msgspec.structs.replace(rubric, params=params).fingerprint()
