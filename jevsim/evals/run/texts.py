"""Finding the cases and rubrics behind a run, which holds neither."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from jevsim.core.bundled import FIXTURES
from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.cases import Case, read_cases
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.rubrics.checks import CheckId
from jevsim.evals.rubrics.format import Rubric, read_rubrics
from jevsim.evals.run.config import find_config, read_config
from jevsim.evals.run.format import StoredRun


@dataclass(frozen=True, kw_only=True)
class Texts:
    """Where a run's cases and rubrics are. What the user did not name is looked for."""

    run_path: Path | None
    cases: Source | None
    rubrics: Source | None
    inputs: Sequence[Path] = ()

    def find(
        self, run: StoredRun, wanted: list[CheckId]
    ) -> tuple[dict[str, Case], dict[str, Rubric]]:
        case_ids, rubric_ids = ({key[part] for key in wanted} for part in (0, 1))
        folders = [*([self.run_path.parent] if self.run_path else []), Path()]
        datasets, rubric_files = list(self.inputs), list(self.inputs)
        for folder in folders:
            with suppress(InputError):
                if (path := find_config(folder)) and (config := read_config(path)):
                    datasets += [Path(config.dataset)] if config.dataset else []
                    rubric_files += [Path(config.rubrics)] if config.rubrics else []
        cases, source = {}, self.cases
        if source is not None:
            cases = _cases(run, source, case_ids)
        else:
            for source in _same_name(run, datasets, folders):
                with suppress(InputError):
                    cases = _cases(run, source, case_ids)
                    break
        if self.rubrics is not None:
            return cases, _rubrics(run, self.rubrics, rubric_ids)
        beside = [source.parent] if cases and isinstance(source, Path) else []
        for path in [*rubric_files, *(folder / "rubrics.json" for folder in beside + folders)]:
            with suppress(InputError):
                return cases, _rubrics(run, path, rubric_ids)
        return cases, {}


def _same_name(run: StoredRun, known: list[Path], folders: list[Path]) -> Iterator[Path]:
    """A run holds only the name of its dataset's file."""
    if name := PureWindowsPath((run.dataset and run.dataset.path) or "").name:
        nearby = [*(path.parent for path in known), *folders, *Path().iterdir()]
        paths = dict.fromkeys(folder / name for folder in [*nearby, FIXTURES / "example"])
        yield from filter(os.path.isfile, paths)


def _cases(run: StoredRun, source: Source, wanted: set[str]) -> dict[str, Case]:
    """A label for a text that was not the one judged would mislead."""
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
    rubrics = {rubric.id: rubric for _, rubric in read_rubrics(source)}
    judged = {info.id: info.fingerprint for info in run.rubrics}
    for name in sorted(wanted):
        if name not in rubrics:
            problem = f"there is no rubric {clip(name)!r}"
        elif judged.get(name) not in (None, rubrics[name].fingerprint()):
            problem = f"rubric {clip(name)!r} has changed since the run"
        else:
            continue
        raise InputError(f"{problem}. Give the run's own rubrics.", source)
    return rubrics
