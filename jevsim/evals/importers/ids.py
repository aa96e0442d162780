"""Noticing a record that a file holds twice, or labels in two ways."""

from pathlib import Path

from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.labels import Expected, Label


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
    """Collects one label for each check, from rows that may give it again.

    Rows that disagree are an error, unless each names its reviewer. Then they are a dispute.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        # Each check's distinct labels, with the line of the first.
        self._labels: dict[tuple[str, str], tuple[int, list[Label]]] = {}

    def add(self, label: Label, line: int) -> None:
        other, given = self._labels.setdefault((label.case_id, label.rubric_id), (line, []))
        if label in given:
            return
        if given and not (
            given[0].reviewer and label.reviewer and given[0].inclusion == label.inclusion
        ):
            raise InputError(
                f"the label for case {clip(label.case_id)!r} disagrees with the one on line "
                f"{other}. Correct one.",
                self._path,
                line,
            )
        given.append(label)

    def listed(self) -> list[Label]:
        """Return each check's label. A disputed one is `review`, and its note has the opinions."""
        return [_joined(given) for _, given in self._labels.values()]

    def disputes(self) -> list[str]:
        """Name each check on which reviewers disagree, with what they say."""
        return [
            f"case {clip(case_id)!r}, rubric {clip(rubric_id)!r} ({_opinions(given)})"
            for (case_id, rubric_id), (_, given) in self._labels.items()
            if _is_disputed(given)
        ]


def _verdicts(labels: list[Label]) -> set[Expected]:
    """Return the verdicts of the reviewers who were sure."""
    return {label.expected for label in labels if label.expected and label.expected != "review"}


def _is_disputed(labels: list[Label]) -> bool:
    given = (str(label.answer) for label in labels if label.answer is not None)
    answers = {answer.lower().removesuffix(".0") for answer in given}
    return len(_verdicts(labels)) > 1 or len(answers) > 1


def _opinions(labels: list[Label]) -> str:
    said = []
    for label in labels:
        words = [str(value) for value in (label.expected, label.answer) if value is not None]
        said.append(f"{clip(label.reviewer or '')} says {clip(' and '.join(words))}")
    return ", ".join(sorted(said))


def _joined(labels: list[Label]) -> Label:
    """Make one label of several reviewers' labels for a check."""
    if len(labels) == 1:
        return labels[0]
    notes = [f"{label.reviewer}: {label.note}" for label in labels if label.note]
    verdicts = _verdicts(labels)
    expected = next((label.expected for label in labels if label.expected), None)
    answer = next((label.answer for label in labels if label.answer is not None), None)
    if _is_disputed(labels):
        notes.insert(0, f"Disputed: {_opinions(labels)}.")
        expected, answer = "review", None
    elif verdicts:
        expected = verdicts.pop()
    reviewers = ", ".join(sorted({label.reviewer or "" for label in labels}))
    note = "\n".join(notes) or None
    return replace(labels[0], expected=expected, answer=answer, reviewer=reviewers, note=note)
