"""Noticing a record that a file holds twice, or labels in two ways."""

from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.labels import Label


class SeenIds:
    """Remembers the line of each record in a file, to refuse one that comes twice."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[str, int] = {}

    def claim(self, name: str, line: int, remedy: str = "Keep one.") -> None:
        """Note a record, or refuse it as a repeat. `name` describes it in the message."""
        if name in self._lines:
            message = f"{clip(name, 160)} is also on line {self._lines[name]}. {remedy}"
            raise InputError(message, self._path, line)
        self._lines[name] = line


class LabelSet:
    """Collects one label for each check, from rows that may give it again for each repeat."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._labels: dict[tuple[str, str], tuple[int, Label]] = {}

    def add(self, label: Label, line: int) -> None:
        other, first = self._labels.setdefault((label.case_id, label.rubric_id), (line, label))
        if first != label:
            raise InputError(
                f"the label for case {clip(label.case_id)!r} disagrees with the one on line "
                f"{other}. Correct one.",
                self._path,
                line,
            )

    def listed(self) -> list[Label]:
        return [label for _, label in self._labels.values()]
