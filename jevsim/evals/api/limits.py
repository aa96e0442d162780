"""Checking the gates that a program passes as arguments."""

from collections.abc import Mapping

from jevsim.core.errors import InputError
from jevsim.core.text import suggest
from jevsim.evals.api.arguments import number, share
from jevsim.evals.figures.figure import Command
from jevsim.evals.figures.gates import Limits
from jevsim.evals.figures.table import gates_of


def checked_limits(command: Command, arguments: Mapping[str, float | None]) -> Limits:
    """Return the limits that are set. A misspelt gate is an error, or it would pass unseen."""
    figures = {rule.setting: figure for rule, figure in gates_of(command).items()}
    limits = {}
    for name, value in arguments.items():
        if name not in figures:
            raise InputError(f"{command} has no argument {name!r}. {suggest(name, list(figures))}")
        if value is None:
            continue
        if figures[name].unit == "count":
            limits[name] = number(name, value, 0, 2**63, whole=True)
        else:
            limits[name] = share(name, value)
    return limits
