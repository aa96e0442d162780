"""A test's options and cassette, from its markers, the flags and the configuration."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from hashlib import sha256
from pathlib import Path
from typing import Any

import pytest

from jevsim.core.errors import InputError
from jevsim.core.modes import OFFLINE, Mode, parse_mode
from jevsim.core.text import suggest
from jevsim.record.backends.options import Options, secrets_in, strings
from jevsim.record.cassette.volatile_kinds import parse_volatile

Node = pytest.Item | pytest.Collector

_LISTS = ("secrets", "redact", "volatile", "allow_hosts", "record_hosts")
_MOST_NAME_CHARACTERS = 80


def options_for(item: Node) -> Options:
    """A closer marker overrides a farther one, and lists add up. No cassette is the test's own."""
    config = item.config
    shared = config.getini("jevsim_cassette")
    values: dict[str, Any] = {
        "cassette": config.rootpath / shared if shared else None,
        "seed": config.option.jevsim_seed,
        "simulate_misses": config.option.jevsim_simulate_misses,
        "secrets": (),
        "redact": tuple(config.getini("jevsim_redact")),
        "volatile": parse_volatile(_volatile_setting(config)),
        "allow_hosts": tuple(config.getini("jevsim_allow_hosts")),
        "record_hosts": tuple(
            " ".join(config.getini("jevsim_record_hosts")).replace(",", " ").split()
        ),
    }
    for marker in reversed(list(item.iter_markers("jevsim"))):
        for name, value in _arguments(marker).items():
            given = parse_volatile(value) if name == "volatile" else value
            values[name] = values[name] + strings(name, given) if name in _LISTS else given
    options = Options(mode=_mode(config, values.pop("mode", None)), **values)
    setting = "jevsim_secret_variables"
    options.secrets = (
        *options.secrets,
        *filter(None, secrets_in(config.getini(setting), setting, options.mode)),
    )
    if options.cassette:
        options.cassette = (item.path.parent / options.cassette).resolve()
    if options.steering:
        options.steering = item.path.parent / options.steering
    if options.profile and (item.path.parent / options.profile).is_file():
        options.profile = item.path.parent / options.profile
    return options


def fixture_options(scope: Node, users: list[pytest.Item]) -> Options:
    """What decides a key comes from the scope alone, so that any selection of tests replays."""
    options, theirs = options_for(scope), list(map(options_for, users))
    if len(modes := {one.mode for one in theirs}) == 1:
        [options.mode] = modes
    # Whatever one of them keeps out of its own cassette stays out of this one.
    for name in ("secrets", "redact", "allow_hosts"):
        values = (value for one in (options, *theirs) for value in getattr(one, name))
        setattr(options, name, tuple(dict.fromkeys(values)))
    return options


def own_cassette(item: pytest.Item) -> Path:
    """Users' files are found by this and the next, so they must never change."""
    return _beside(item.path, _file_name(item.name, item.listchain()[:-1]))


def fixture_cassette(name: str, scope: Node, function: Callable[..., object]) -> Path:
    """Beside its tests, or for a wider scope than a module beside the file that defines it."""
    home, root = scope.path, scope.config.rootpath
    if isinstance(scope, pytest.Session | pytest.Package):
        code = getattr(inspect.unwrap(function), "__code__", None)
        home = Path(code.co_filename if code else "")
        if not home.is_relative_to(root) or "site-packages" in home.relative_to(root).parts:
            home = root / "conftest.py"
    return _beside(home, f"fixture-{_file_name(name, scope.listchain())}")


def _beside(source: Path, name: str) -> Path:
    return (source.parent / "cassettes" / source.stem / f"{name}.jsonl").resolve()


def _file_name(name: str, parents: Sequence[object]) -> str:
    name = ".".join([*(one.name for one in parents if isinstance(one, pytest.Class)), name])
    # A name that had to be altered, or that a file system may fold in case, gets a digest.
    if re.fullmatch(rf"[a-z0-9_]{{1,{_MOST_NAME_CHARACTERS}}}", name):
        return name
    digest = sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[:_MOST_NAME_CHARACTERS].strip("-")
    return f"{readable}-{digest}"


def _volatile_setting(config: pytest.Config) -> list[str]:
    """Words, but a pattern takes the rest of its line, with its spaces and backslashes."""
    entries = []
    for line in config.getini("jevsim_volatile"):
        words, *pattern = re.split(r"(?<![^\s,])(?=re:)", line, maxsplit=1)
        entries += [*words.replace(",", " ").split(), *pattern]
    return entries


def _arguments(marker: pytest.Mark) -> dict[str, Any]:
    if len(marker.args) > 1:
        raise InputError("the jevsim marker takes a mode, and its other options by name.")
    known = [field.name for field in fields(Options)]
    for name in marker.kwargs:
        if name not in known:
            raise InputError(f"the jevsim marker has no option {name!r}. {suggest(name, known)}")
    return {"mode": marker.args[0], **marker.kwargs} if marker.args else dict(marker.kwargs)


def _mode(config: pytest.Config, marked: str | None) -> Mode:
    flag = "record" if config.option.jevsim_rerecord else config.option.jevsim_mode
    mode = parse_mode(marked or flag or "replay")
    # Whoever asks for an offline run gets one, whatever a marker says.
    return parse_mode(flag) if flag in OFFLINE and mode not in OFFLINE else mode
