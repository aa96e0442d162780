"""Finding and reading a project's file: `jevsim.toml`, or `[tool.jevsim]` in `pyproject.toml`.

The file has three parts. `[redact]` holds at every entry point. `[record]` holds for blocks, tests
and the server. The other keys belong to `jevsim run`, and `evals.run.config` reads them.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from jevsim.core.documents import StrictStruct, fit, parse_settings
from jevsim.core.errors import InputError
from jevsim.core.files import read_document
from jevsim.core.settings import LIST_KINDS, Row, rows_at
from jevsim.core.spelling import fold
from jevsim.core.text import clip, closest

PYPROJECT = "pyproject.toml"
# In the order of preference. The JSON files have the same keys, and the last is jeval's.
FILE_NAMES = ("jevsim.toml", "jevsim.json", "jevsim.config.json", "jeval.config.json", PYPROJECT)

_SCALAR_TYPES = {"switch": bool, "integer": int, "seconds": float}
# The keys below these are the user's own words.
_FREE_FORM = ("provenance", "recalibration")


class ProjectFile(NamedTuple):
    """What a project's file says to the recorder."""

    path: Path
    # The values under `[redact]` and `[record]`, by the name of their setting.
    settings: Mapping[str, Any]
    # The cassette of `jevsim run`, and the volatile values by which it is keyed.
    run_cassette: Path | None
    run_volatile: tuple[str, ...]


class _RunKeys(msgspec.Struct):
    cassette: str | None = None
    volatile: list[str] = []


def find_project_files(folders: Iterable[str | os.PathLike[str]]) -> list[ProjectFile]:
    """The project files in and above some folders, each once, the first folder's nearest first.

    The search ends at the root of a Git repository. A file that can't be read is an error, since
    passing over it would store what it says to redact.
    """
    found = []
    for folder in _with_parents(folders):
        for name in FILE_NAMES:
            # Every block searches, and this is several times as quick as pathlib.
            if not os.access(f"{folder}{os.sep}{name}", os.F_OK):
                continue
            if project := read_project_file(Path(folder, name)):
                found.append(project)
    return found


def _with_parents(folders: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    seen = set()
    for start in folders:
        try:
            folder = os.path.abspath(start)  # noqa: PTH100
        except FileNotFoundError:
            # The working directory has been deleted.
            continue
        while folder not in seen:
            seen.add(folder)
            yield folder
            if not os.access(f"{folder}{os.sep}.git", os.F_OK):
                folder = os.path.dirname(folder)  # noqa: PTH120


def read_project_file(path: Path) -> ProjectFile | None:
    """Read a project's file. A `pyproject.toml` with no `[tool.jevsim]` gives None."""
    data = read_document(path)
    if path.name == PYPROJECT and b"jevsim" not in data:
        return None
    return _parse(path, data)


def project_table(path: Path, data: bytes) -> Any:
    """The part of a file that is jevsim's: all of it, or else `[tool.jevsim]` or None."""
    document = parse_settings(data, path)
    if path.name != PYPROJECT:
        return document
    if "jevsim" in document:
        raise InputError("`[jevsim]` is not read. Write `[tool.jevsim]`.", path)
    tools = document.get("tool")
    return tools.get("jevsim") if isinstance(tools, dict) else None


@lru_cache(maxsize=64)
def _parse(path: Path, data: bytes) -> ProjectFile | None:
    table = project_table(path, data)
    if table is None and path.name == PYPROJECT:
        return None
    sections = fit(table, _file_struct(), data, path)
    _refuse_misplaced_keys(table, path)
    settings = {}
    for row in rows_at("project"):
        section, key = row.spelling("project").split(".")
        value = getattr(getattr(sections, section), key, None)
        if value is not None:
            settings[row.name] = value
    cassette = beside(path, sections.cassette) if sections.cassette else None
    return ProjectFile(path, settings, cassette, tuple(sections.volatile))


def beside(file: Path, name: str) -> Path:
    """The path that a file names, which starts at its folder and may have Windows' backslashes."""
    return file.parent / Path(name.replace("\\", "/")).expanduser()


@cache
def _file_struct() -> Any:
    """The struct of a project's file, with a strict section for each that the table names."""
    keys: dict[str, list[Any]] = {}
    for row in rows_at("project"):
        section, key = row.spelling("project").split(".")
        keys.setdefault(section, []).append((key, _type_in_file(row) | None, None))
    sections: list[Any] = [
        (section, msgspec.defstruct(section, fields, bases=(StrictStruct,)) | None, None)
        for section, fields in keys.items()
    ]
    return msgspec.defstruct("Sections", sections, bases=(_RunKeys,))


def _type_in_file(row: Row) -> Any:
    if row.kind in LIST_KINDS:
        return list[str]
    return _SCALAR_TYPES.get(row.kind, str)


def _refuse_misplaced_keys(table: dict[str, Any], path: Path, above: str = "") -> None:
    """Raise for a misspelt or misplaced `[redact]` or `[record]`, which would do nothing.

    Only `jevsim run` knows all the other keys, so they can't simply be refused as unknown.
    """
    for key, value in table.items():
        word = fold(key)
        if word in _FREE_FORM or (not above and word in ("redact", "record")):
            continue
        if closest(word, ("redact", "redaction", "fields", "secretvariables", "secrets"), 0.75):
            raise InputError(
                f"`{clip(above + key)}` is not read, so it would redact nothing. Write `fields` "
                f"and `secret_variables` under `[{_prefix(path)}redact]`.",
                path,
            )
        if closest(word, ("record", "recording"), 0.75):
            remedy = f"Did you mean `[{_prefix(path)}record]`?"
            raise InputError(f"`{clip(above + key)}` is not read. {remedy}", path)
        if isinstance(value, dict):
            _refuse_misplaced_keys(value, path, f"{above}{key}.")


def _prefix(path: Path) -> str:
    return "tool.jevsim." if path.name == PYPROJECT else ""
