"""Checking the settings that an entry point was given, and joining them with its project's."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, assert_never

from jevsim.core.errors import InputError
from jevsim.core.modes import Mode
from jevsim.core.project import ProjectFile, beside, find_project_files
from jevsim.core.settings import LIST_KINDS, ROWS, Entry, Row, Settings
from jevsim.core.text import clip, suggest
from jevsim.record.cassette.volatile_kinds import parse_volatile
from jevsim.simulator.faults import Faults

ProjectFinder = Callable[[tuple[Path, ...]], list[ProjectFile]]

_MOST_SECONDS = 3600


@dataclass
class Options(Settings):
    """Settings that have been checked, with every list as a tuple.

    Made directly, they hold only what they are given. An entry point uses `resolve_options`.
    """

    mode: Mode

    def __post_init__(self) -> None:
        for name, row in ROWS.items():
            value = getattr(self, name)
            if value is not row.default or name == "mode":
                setattr(self, name, _checked(row, value, name))


class Layer:
    """The settings that one place gives, such as a marker, the flags or a project's file.

    `values` are by the setting's name. Their paths start at `folder`, if there is one.
    """

    def __init__(self, entry: Entry, values: Mapping[str, Any], folder: Path | None = None) -> None:
        self.entry = entry
        self.values: dict[str, Any] = {}
        for name, given in values.items():
            row = ROWS[name]
            value = _checked(row, given, row.spelling(entry))
            if folder and value and _names_a_file(row, value, folder):
                value = folder / value
            self.values[name] = value

    def secrets(self, mode: Mode) -> list[str]:
        """The values of the secret variables that it names."""
        spelling = ROWS["secret_variables"].spelling(self.entry)
        return secrets_in(self.values.get("secret_variables", ()), spelling, mode)


class _ProjectLayer(Layer):
    """The settings of a project's file. Its errors name the file, which the user didn't."""

    def __init__(self, project: ProjectFile) -> None:
        self._path = project.path
        values = dict(project.settings)
        for name, value in values.items():
            if _names_a_file(ROWS[name], value, project.path.parent):
                values[name] = beside(project.path, value)
        try:
            super().__init__("project", values)
        except InputError as error:
            raise InputError(str(error), self._path) from None

    def secrets(self, mode: Mode) -> list[str]:
        try:
            return super().secrets(mode)
        except InputError as error:
            raise InputError(str(error), self._path) from None


def resolve_options(
    layers: Sequence[Layer], folders: Iterable[Path], find: ProjectFinder = find_project_files
) -> Options:
    """The options of an entry point: its project's settings, and then its own `layers` in order.

    The project's files are looked for from each of the `folders`, and from the cassette's.
    """
    own = combine(layers)
    cassette = Path(own["cassette"]) if own.get("cassette") else None
    starts = (*folders, cassette.parent) if cassette else tuple(folders)
    projects = find(starts)
    layers = [*project_layers(projects), *layers]
    values = combine(layers)
    if cassette and not values.get("volatile"):
        values["volatile"] = _volatile_of_run(cassette, projects)
    secrets = [secret for layer in layers for secret in layer.secrets(values["mode"]) if secret]
    values["secrets"] = (*values.get("secrets", ()), *secrets)
    return Options(**values)


def project_layers(projects: Sequence[ProjectFile]) -> list[Layer]:
    """The settings of the files that `find_project_files` gave, with the nearest last."""
    return [_ProjectLayer(project) for project in reversed(projects)]


def combine(layers: Iterable[Layer]) -> dict[str, Any]:
    """The layers' values in one dict. Lists add up, and otherwise a later layer wins."""
    values: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.values.items():
            if ROWS[name].kind in LIST_KINDS:
                values[name] = tuple(dict.fromkeys((*values.get(name, ()), *value)))
            else:
                values[name] = value
    return values


def _volatile_of_run(cassette: Path, projects: Iterable[ProjectFile]) -> tuple[str, ...]:
    """The cassette of a project's `jevsim run` replays only with that run's `volatile`."""
    for project in projects:
        if not (project.run_volatile and project.run_cassette):
            continue
        if project.run_cassette.resolve() == cassette.resolve():
            return project.run_volatile
    return ()


def _names_a_file(row: Row, value: Any, folder: Path) -> bool:
    return row.kind == "path" or (row.kind == "profile" and (folder / value).is_file())


def _checked(row: Row, value: Any, name: str) -> Any:
    """The value in its usual form, or an error that calls the setting `name`."""
    match row.kind:
        case "switch":
            return bool(value)
        case "integer":
            if not isinstance(value, int):
                raise InputError(f"{name} is {value!r}. Give a whole number.")
        case "seconds":
            if not (isinstance(value, int | float) and 0 <= value <= _MOST_SECONDS):
                raise InputError(f"{name} is {value!r}. Give the seconds, 0 to {_MOST_SECONDS}.")
        case "choice":
            if value not in row.choices:
                remedy = suggest(str(value), row.choices)
                raise InputError(f"there is no {row.name} {value!r}. {remedy}")
        case "path" | "profile":
            if not isinstance(value, str | os.PathLike | None):
                raise InputError(f"{name} is {clip(repr(value))}. Give the path of a file.")
        case "faults":
            if not isinstance(value, Faults | None):
                raise InputError(f"{name} must be a jevsim.Faults, such as Faults(rate_limit=0.1).")
        case "names":
            return strings(name, value)
        case "hosts":
            return host_patterns(name, value)
        case "volatile":
            return parse_volatile(value)
        case _:
            assert_never(row.kind)
    return value


def strings(name: str, given: Any) -> tuple[str, ...]:
    """One string or several, as a tuple. None, as from an unset variable, is passed over."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = tuple(value for value in several if value is not None)
    if not all(isinstance(value, str) for value in values):
        raise InputError(f"{name} must be a string or a list of strings.")
    return values


def host_patterns(name: str, given: Any) -> tuple[str, ...]:
    """One host or several, as a tuple. Each may have wildcards, but no scheme or port."""
    patterns = strings(name, given)
    for host in patterns:
        if "/" in host or host.count(":") == 1:
            raise InputError(f"{name} has {host!r}. Give a host with no scheme or port.")
    return patterns


def secrets_in(variables: Iterable[str], setting: str, mode: Mode = "record") -> list[str]:
    """The variables' values. To record, each must be set, as a misspelt name would leak."""
    secrets = [os.environ.get(name, "").strip() for name in variables]
    if mode == "record" and not all(secrets):
        # By its position, since what was given may be the secret itself.
        raise InputError(
            f"entry {secrets.index('') + 1} of {setting} names a variable that is not set, so its "
            "secret could be recorded. Export the secret, and give the variable's name without a $."
        )
    return secrets
