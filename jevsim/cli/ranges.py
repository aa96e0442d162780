"""Ranges of numbers in words, where click would write `1<=x<=4611686018427387904`."""

from typing import Any

import click

# A limit past this only keeps a number within a machine word.
_ENDLESS = 2**31


class _PlainRange(click.ParamType):
    """One of click's ranges, with its help and its error in words."""

    def __init__(self, checked: click.IntRange | click.FloatRange) -> None:
        self._checked = checked
        if isinstance(checked, click.IntRange):
            self.name, self._noun = "n", "a whole number"
        else:
            self.name, self._noun = "number", "a number"
        low, high = checked.min, checked.max
        ends = []
        if low is not None:
            ends.append(f"{'above' if checked.min_open else 'at least'} {low:g}")
        if high is not None:
            ends.append(f"{'below' if checked.max_open else 'at most'} {high}")
        closed = len(ends) == 2 and not (checked.min_open or checked.max_open)
        self._exactly = f"from {low:g} to {high}" if closed else " and ".join(ends)
        self.words = ends[0] if high and high > _ENDLESS else self._exactly

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._checked.convert(value, param, ctx)
        except click.BadParameter:
            words = self._exactly if len(str(value)) > len(str(_ENDLESS)) else self.words
            self.fail(f"{value!r} won't do. Give {self._noun} that is {words}.", param, ctx)


def with_plain_ranges(command: click.Command) -> click.Command:
    """Put the ranges of a command and of its subcommands in words, and return the command."""
    for param in command.params:
        if isinstance(param.type, click.IntRange | click.FloatRange):
            param.type = plain = _PlainRange(param.type)
            if isinstance(param, click.Option):
                param.help = f"{param.help or ''}  [{plain.words}]"
    if isinstance(command, click.Group):
        for child in command.commands.values():
            with_plain_ranges(child)
    return command
