"""Remembering which texts were labelled, for labels that have no fingerprints."""

import glob
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import msgspec

from jevsim.core.bundled import FIXTURES
from jevsim.core.errors import InputError
from jevsim.core.files import write_lines
from jevsim.core.json_records import file_records
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.labels import Label
from jevsim.evals.report.console import warn

SUFFIX = ".fingerprints"
_VERSION = 1
_ABOUT = (
    "jevsim notes here which text each label was made for. Commit this file with the labels. "
    "Delete a case's lines once you have checked its labels against its new text."
)
_SPELLINGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

# What each of the latest lists and frames of labels was used with, by its `id`. The object is kept
# too, so that no other gets that `id`.
_of_objects: dict[int, tuple[object, list["_Line"]]] = {}
_MOST_OBJECTS = 16


class _Line(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """The header, or the verdicts that were given to one text of one case."""

    version: int | None = None
    about: str | None = None
    case_id: str = ""
    fingerprint: str = ""
    # Each is `RUBRIC=VERDICT`.
    labels: list[str] = []


_decode = msgspec.json.Decoder(_Line).decode


class LabelMemory(ABC):
    """What some labels have been used with.

    It keeps each verdict with its text, and nothing of the labels' bytes or order, so that saving
    them again or adding to them makes none of them fresh.
    """

    # How a user says that the labels hold for the new texts, as the end of a sentence.
    remedy: str
    # Why nothing vouches for the labels' texts, now or at their next use, and what to do about it.
    gap: str | None = None

    def __init__(self, lines: list[_Line]) -> None:
        self._lines = lines
        self._new: list[_Line] = []

    def recall(self, labels: Sequence[Label], texts: Mapping[str, str | None]) -> None:
        """Give each label the fingerprint of the text that it was made for.

        A verdict that is new for its check was made for the case's present text, in `texts`. One
        that stayed the same may never have been looked at again, however many others changed.
        """
        latest = {line.case_id: line for line in self._lines}
        for label in labels:
            present = texts.get(label.case_id)
            verdict = _verdict(label)
            line = latest.get(label.case_id)
            if line and line.fingerprint == present and verdict in line.labels:
                label.fingerprint = present
                continue
            earlier = self._texts.get((label.case_id, verdict), [])
            # Sorting a sheet moves texts and their labels to other ids.
            if earlier and (present, verdict) not in self._labelled:
                label.fingerprint = earlier[-1]
                continue
            label.fingerprint = present
            if present and present not in earlier:
                self._new.append(
                    _Line(case_id=label.case_id, fingerprint=present, labels=[verdict])
                )

    def save(self) -> None:
        """Keep what is new for the labels' next use."""
        if not self._new:
            return
        verdicts = defaultdict(set)
        for line in self._lines + self._new:
            verdicts[line.case_id, line.fingerprint].update(line.labels)
        lines = [
            _Line(case_id=case_id, fingerprint=text, labels=sorted(given))
            for (case_id, text), given in verdicts.items()
        ]
        self._write(sorted(lines, key=attrgetter("case_id")))

    @abstractmethod
    def _write(self, lines: list[_Line]) -> None: ...

    @cached_property
    def _texts(self) -> dict[tuple[str, str], list[str]]:
        """The fingerprints that a case had with a verdict, the earliest first."""
        texts = defaultdict(list)
        for line in self._lines:
            for verdict in line.labels:
                texts[line.case_id, verdict].append(line.fingerprint)
        return texts

    @cached_property
    def _labelled(self) -> set[tuple[str | None, str]]:
        """Each fingerprint with each verdict that it was given, under any id."""
        return {(line.fingerprint, verdict) for line in self._lines for verdict in line.labels}


def memory_of(source: Source) -> LabelMemory | None:
    """Open the memory of a file or an object. A pipe has none."""
    path = source if isinstance(source, Path) else source.path
    if path:
        return _FileMemory(path) if path.is_file() else None
    if isinstance(source, Path) or source.passed is None:
        return None
    return _ObjectMemory(source.passed)


class _ObjectMemory(LabelMemory):
    """The memory of a list, dict or frame, which lasts while the program runs."""

    remedy = "pass a copy of the labels"
    gap = "they were not read from a file. Keep them in one, beside which jevsim notes their texts"

    def __init__(self, passed: object) -> None:
        super().__init__(_of_objects.get(id(passed), (passed, []))[1])
        self._passed = passed

    def _write(self, lines: list[_Line]) -> None:
        _of_objects[id(self._passed)] = self._passed, lines
        for oldest in list(_of_objects)[:-_MOST_OBJECTS]:
            _of_objects.pop(oldest, None)


class _FileMemory(LabelMemory):
    """The memory of a file, which is another file beside it."""

    def __init__(self, labels_path: Path) -> None:
        real = labels_path.resolve() if labels_path.is_symlink() else labels_path
        self._path = real.with_name(real.name + SUFFIX)
        found = self._path if self._path.is_file() else _of_other_format(real)
        super().__init__(_read(found) if found else [])
        self.remedy = (
            f"delete their cases' lines from {found}, or that whole file if all were checked"
        )

    def _write(self, lines: list[_Line]) -> None:
        """Write the file, unless the folder is not the user's to change."""
        folder = self._path.parent.resolve()
        if folder.is_relative_to(FIXTURES) or (folder / "SHA256SUMS").exists():
            return
        try:
            # The system would let root write to a read-only folder.
            if not folder.stat().st_mode & 0o222:
                raise PermissionError
            write_lines(self._path, [_Line(version=_VERSION, about=_ABOUT), *lines])
        except OSError:
            self.gap = "their folder is read-only. Use them once in a folder that can be written"
            warn(
                f"{self._path.name} can't be written beside the labels, so nothing will notice if "
                "their cases change. Use them once in a folder that can be written, and keep that "
                "file."
            )


def _read(path: Path) -> list[_Line]:
    lines = []
    for number, raw in file_records(path):
        try:
            line = _decode(raw)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            raise InputError(
                "this is not a line that jevsim wrote. Restore the file, or delete it if the "
                "labels are those of the present texts.",
                path,
                number,
            ) from None
        if line.version not in (None, _VERSION):
            raise InputError(
                f"it has version {line.version}, and this jevsim reads {_VERSION}. Upgrade jevsim.",
                path,
            )
        if line.fingerprint:
            lines.append(line)
    return lines


def _of_other_format(labels_path: Path) -> Path | None:
    """Find the memory of the same labels from before they were saved in another format."""
    for path in sorted(labels_path.parent.glob(f"{glob.escape(labels_path.stem)}.*{SUFFIX}")):
        if Path(path.stem).stem == labels_path.stem:
            return path
    return None


def _verdict(label: Label) -> str:
    """Spell a label's rubric and verdict in one way, however a spreadsheet saved them."""
    if label.answer is None:
        return f"{label.rubric_id}={label.expected}".lower()
    answer = str(label.answer).strip().lower().removesuffix(".0")
    return f"{label.rubric_id}={label.expected or ''}/{_SPELLINGS.get(answer, answer)}".lower()
