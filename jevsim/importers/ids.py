"""Noticing a record that a file holds twice."""

from pathlib import Path

from jevsim.errors import InputError
from jevsim.text import clip


class Ids:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[str, int] = {}

    def claim(self, name: str, line: int, remedy: str = "Keep one.") -> None:
        """`name` identifies the record, in words fit for the message."""
        if name in self._lines:
            message = f"{clip(name, 160)} is also on line {self._lines[name]}. {remedy}"
            raise InputError(message, self._path, line)
        self._lines[name] = line
