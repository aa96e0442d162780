"""Command-line flags that are made from the table of settings."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import click

from jevsim.cli.options import PATH, F
from jevsim.core.errors import InputError
from jevsim.core.settings import LIST_KINDS, Entry, Row, rows_at
from jevsim.core.text import clip, suggest
from jevsim.simulator.faults import Faults

_TYPES = {"integer": int, "seconds": float, "path": PATH}


def flag_for(row: Row, parameter: str | None = None) -> Callable[[F], F]:
    """The click option of a setting. Its value arrives as `parameter`, or by the row's name."""
    details: dict[str, Any] = {"help": row.meaning, "metavar": row.metavar}
    if row.kind == "switch":
        details["is_flag"] = True
    elif row.kind == "choice":
        details["type"] = click.Choice(row.choices, case_sensitive=False)
        details["required"] = row.default is None
    elif row.kind in (*LIST_KINDS, "faults"):
        details["multiple"] = True
    else:
        details["type"] = _TYPES.get(row.kind, str)
    if row.kind in ("integer", "seconds", "choice") and row.default is not None:
        details["help"] += f"  [default: {row.default}]"
    return click.option(row.spelling("server"), parameter or row.name, **details)


def flags_at(entry: Entry) -> Callable[[F], F]:
    """The click options of all the settings that can be given at an entry point."""

    def add(command: F) -> F:
        for row in reversed(rows_at(entry)):
            command = flag_for(row)(command)
        return command

    return add


def given_settings(flags: Mapping[str, Any], entry: Entry = "server") -> dict[str, Any]:
    """The settings whose flags were typed, by name."""
    given = {}
    for row in rows_at(entry):
        value = flags[row.name]
        if value is None or value is False or value == ():
            continue
        given[row.name] = _parse_faults(value) if row.kind == "faults" else value
    return given


def _parse_faults(settings: tuple[str, ...]) -> Faults:
    names = {field.name.replace("_", "-"): field.name for field in fields(Faults)}
    values: dict[str, Any] = {}
    for setting in settings:
        word, _, number = setting.partition("=")
        if (name := names.get(word.replace("_", "-"))) is None:
            raise InputError(f"--fault {clip(setting)}: no such fault. {suggest(word, names)}")
        try:
            values[name] = int(number) if name in ("only_first", "seed") else float(number)
        except ValueError:
            raise InputError(f"--fault {clip(setting)}: give a number, as in {word}=1.") from None
    return Faults(**values)
