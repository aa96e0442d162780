"""A test's options, from its project's file, pytest's configuration, the flags and its markers."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from jevsim.core.errors import InputError
from jevsim.core.modes import OFFLINE, Mode, parse_mode
from jevsim.core.project import find_project_files
from jevsim.core.settings import LIST_KINDS, ROWS, Row, rows_at
from jevsim.core.text import suggest
from jevsim.record.backends.options import (
    Layer,
    Options,
    combine,
    project_layers,
    resolve_options,
)

Node = pytest.Item | pytest.Collector


class SuiteSettings:
    """The settings of one pytest run. Files, keys and flags are read once for all its tests."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._folders = (config.rootpath, config.invocation_params.dir)
        self._find_projects = cache(find_project_files)
        self._layers = [
            Layer("pytest_config", _configured(config), config.rootpath),
            Layer("pytest_flag", _flagged(config), config.invocation_params.dir),
        ]

    def options_for(self, node: Node) -> Options:
        """A test's options. A closer marker overrides a farther one, and lists add up.

        They have no cassette unless one was named, in which case it is shared.
        """
        folder = node.path if isinstance(node, pytest.Session) else node.path.parent
        markers = [_arguments(marker) for marker in node.iter_markers("jevsim")]
        marked_mode = next((marker["mode"] for marker in markers if "mode" in marker), None)
        layers = list(self._layers)
        for marker in reversed(markers):
            marker.pop("mode", None)
            layers.append(Layer("python", marker, node.path.parent))
        layers.append(Layer("python", {"mode": self._mode(marked_mode)}))
        options = resolve_options(layers, (folder, *self._folders), self._find_projects)
        if options.cassette:
            options.cassette = Path(options.cassette).resolve()
        return options

    def fixture_options(self, scope: Node, users: list[pytest.Item]) -> Options:
        """The options of a class, module or session fixture that the tests in `users` share.

        What decides a key comes from the scope alone, so that any selection of tests replays. But
        whatever a test keeps out of its own cassette stays out of the fixture's.
        """
        options = self.options_for(scope)
        of_tests = [self.options_for(test) for test in users]
        modes = {one.mode for one in of_tests}
        if len(modes) == 1:
            options.mode = modes.pop()
        for name, row in ROWS.items():
            if row.reaches_fixtures:
                values = (value for one in (options, *of_tests) for value in getattr(one, name))
                setattr(options, name, tuple(dict.fromkeys(values)))
        return options

    def guard_options(self) -> Options:
        """The options of unmarked code in an offline suite: only what it may reach."""
        values = combine([*project_layers(self._find_projects(self._folders)), *self._layers])
        return Options(
            mode="replay",
            allow_hosts=values.get("allow_hosts", ()),
            ignore_routes=values.get("ignore_routes", ()),
        )

    def _mode(self, marked: str | None) -> Mode:
        flags = self._config.option
        flag = "record" if flags.jevsim_rerecord else flags.jevsim_mode
        if flags.jevsim_adopt or flags.jevsim_accept:
            flag = "replay"
        mode = parse_mode(marked or flag or "replay")
        if flag in OFFLINE and mode not in OFFLINE:
            # Whoever asks for an offline run gets one, whatever a marker says.
            return parse_mode(flag)
        return mode


def _flagged(config: pytest.Config) -> dict[str, Any]:
    """The settings whose flags were given, by name."""
    # Until the conftest files are loaded, the flags are only in the first of these.
    flags = vars(config.known_args_namespace) | vars(config.option)
    values = {row.name: flags[f"jevsim_{row.name}"] for row in rows_at("pytest_flag")}
    return {name: value for name, value in values.items() if value is not None}


def _configured(config: pytest.Config) -> dict[str, Any]:
    """The settings that pytest's configuration gives, by name."""
    values = {}
    for row in rows_at("pytest_config"):
        key = row.spelling("pytest_config")
        try:
            value = config.getini(key)
            if value not in (None, "", []):
                values[row.name] = _parse_configured(row, value)
        except (TypeError, ValueError) as error:
            raise InputError(f"{key} can't be read: {error}. Correct it.", config.inipath) from None
    return values


def _parse_configured(row: Row, value: Any) -> Any:
    if row.kind == "volatile":
        return _volatile_entries(value)
    if row.kind in LIST_KINDS:
        # pytest splits at spaces only, and "email," would name no field.
        parts = (part.strip() for word in value for part in word.split(","))
        return [part for part in parts if part]
    if row.kind == "integer":
        return int(value)
    if row.kind == "seconds":
        return float(value)
    return value


def _volatile_entries(lines: list[str]) -> list[str]:
    """Split lines into words. A pattern takes the rest of its line, with its spaces."""
    entries = []
    for line in lines:
        words, *pattern = re.split(r"(?<![^\s,])(?=re:)", line, maxsplit=1)
        entries += [*words.replace(",", " ").split(), *pattern]
    return entries


def _arguments(marker: pytest.Mark) -> dict[str, Any]:
    """A marker's arguments by name."""
    if len(marker.args) > 1:
        raise InputError("the jevsim marker takes a mode, and its other options by name.")
    known = [row.name for row in rows_at("python")]
    for name in marker.kwargs:
        if name not in known:
            raise InputError(f"the jevsim marker has no option {name!r}. {suggest(name, known)}")
    return {"mode": marker.args[0], **marker.kwargs} if marker.args else dict(marker.kwargs)
