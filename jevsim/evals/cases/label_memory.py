"""The file that remembers which texts were labelled, for labels that have no fingerprints."""

import glob
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import msgspec

from jevsim.core.bundled import FIXTURES
from jevsim.core.errors import InputError
from jevsim.core.files import write_lines
from jevsim.core.json_records import file_records
from jevsim.evals.cases.labels import Label
from jevsim.evals.report.console import warn

SUFFIX = ".fingerprints"
_VERSION = 1
_ABOUT = (
    "jevsim notes here which text each label was made for. Commit this file with the labels. "
    "Delete a case's lines once you have checked its labels against its new text."
)
_SPELLINGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

# A file counts as labelled anew if this share of the changed texts, and this many, have new
# verdicts, with some in each of this many equal parts of it.
_RELABELLED_SHARE = 0.2
_RELABELLED_COUNT = 5
_RELABELLED_PARTS = 5


class _Line(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """The header, or the verdicts that were given to one text of one case."""

    version: int | None = None
    about: str | None = None
    case_id: str = ""
    fingerprint: str = ""
    # Each is `RUBRIC=VERDICT`.
    labels: list[str] = []


_decode = msgspec.json.Decoder(_Line).decode


class LabelMemory:
    """What the labels of one file have been used with.

    It keeps each verdict with its text, and nothing of the file's bytes or order, so that saving
    the labels again or adding to them makes none of them fresh.
    """

    def __init__(self, labels_path: Path) -> None:
        real = labels_path.resolve() if labels_path.is_symlink() else labels_path
        self.path = real.with_name(real.name + SUFFIX)
        # By case id, and then by fingerprint.
        self._verdicts: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
        # By fingerprint alone, since sorting a sheet moves texts and their labels to other ids.
        self._by_text: dict[str, list[str]] = {}
        self._changed = False
        self.read_from = self.path if self.path.is_file() else _of_other_format(real)
        if self.read_from:
            self._read(self.read_from)

    def recall(self, labels: Sequence[Label], texts: Mapping[str, str | None]) -> None:
        """Give each label the fingerprint of the text that it was made for.

        A verdict that is new for its check was made for the case's present text, in `texts`.
        """
        # The labels whose case has another text than before, each with whether its verdict is new.
        changed: list[tuple[Label, bool]] = []
        new = []
        for label in labels:
            present = texts.get(label.case_id)
            known = self._verdicts.get(label.case_id, {})
            verdict = _verdict(label)
            if present and verdict in self._by_text.get(present, ()):
                label.fingerprint = present
                if verdict not in known.get(present, ()):
                    new.append(label)
                continue
            earlier = [text for text, verdicts in known.items() if verdict in verdicts]
            label.fingerprint = earlier[-1] if earlier else present
            if present and not earlier:
                new.append(label)
            if present and (earlier or _had_other_text(label, known, present)):
                changed.append((label, not earlier))
        if _is_relabelled([is_new for _, is_new in changed]):
            kept = [label for label, is_new in changed if not is_new]
            for label in kept:
                label.fingerprint = texts[label.case_id]
            new += kept
            if kept:
                warn(
                    f"{self.path.stem} changed throughout when its texts did, so the labels that "
                    f"stayed the same ({len(kept):,}) are taken to hold for the new texts too."
                )
        for label in new:
            assert label.fingerprint
            self._verdicts[label.case_id].setdefault(label.fingerprint, []).append(_verdict(label))
            self._changed = True

    def save(self) -> None:
        """Write what is new, unless the folder is not the user's to change."""
        folder = self.path.parent.resolve()
        is_finished = folder.is_relative_to(FIXTURES) or (folder / "SHA256SUMS").exists()
        if not self._changed or is_finished:
            return
        lines = [_Line(version=_VERSION, about=_ABOUT)]
        for case_id, known in sorted(self._verdicts.items()):
            for text, verdicts in known.items():
                lines.append(_Line(case_id=case_id, fingerprint=text, labels=sorted(set(verdicts))))
        try:
            # The system would let root write to a read-only folder.
            if not folder.stat().st_mode & 0o222:
                raise PermissionError
            write_lines(self.path, lines)
        except OSError:
            warn(
                f"{self.path.name} can't be written beside the labels, so nothing will notice if "
                "their cases change. Use them once in a folder that can be written, and keep that "
                "file."
            )

    def _read(self, path: Path) -> None:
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
                    f"it has version {line.version}, and this jevsim reads {_VERSION}. Upgrade "
                    "jevsim.",
                    path,
                )
            if line.fingerprint:
                self._verdicts[line.case_id].setdefault(line.fingerprint, []).extend(line.labels)
                self._by_text.setdefault(line.fingerprint, []).extend(line.labels)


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


def _had_other_text(label: Label, known: Mapping[str, list[str]], present: str) -> bool:
    """Tell whether a label's check has been labelled before, and only for other texts."""
    prefix = f"{label.rubric_id}=".lower()
    labelled = [text for text, given in known.items() if any(v.startswith(prefix) for v in given)]
    return bool(labelled) and present not in labelled


def _is_relabelled(is_new: Sequence[bool]) -> bool:
    """Tell whether new verdicts run all through the changed texts' labels.

    A file that was made for the new texts repeats many old verdicts. One in which a few rows were
    corrected, or that is half done, does not pass for such a file.
    """
    if sum(is_new) < max(_RELABELLED_COUNT, _RELABELLED_SHARE * len(is_new)):
        return False
    ends = [len(is_new) * part // _RELABELLED_PARTS for part in range(_RELABELLED_PARTS + 1)]
    return all(any(is_new[start:end]) for start, end in pairwise(ends))
