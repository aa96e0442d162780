"""Writing a run, one case a line, without holding its cases in memory."""

import shutil
import tempfile
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Self

import msgspec

from jevsim.core.files import replacing
from jevsim.core.secrets import Scrubber
from jevsim.evals.run.format import CaseResult, StoredRun


class RunWriter:
    """Writes a run. The cases wait in a temporary file, as the header above depends on them all."""

    def __init__(self, folder: Path | None = None, scrubber: Scrubber | None = None) -> None:
        self._scrubber = scrubber or Scrubber()
        try:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            self._spool = tempfile.TemporaryFile(buffering=1 << 18, dir=folder)  # noqa: SIM115
        except OSError as error:
            error.filename = str(folder or error.filename)
            raise
        self._digest = sha256()
        self._separator = b"\n"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add(self, cases: Iterable[CaseResult]) -> None:
        for case in cases:
            line = self._separator + self._scrubber.encode(case)
            self._digest.update(line)
            self._spool.write(line)
            self._separator = b",\n"

    def run_id(self, header: StoredRun) -> str:
        """A hash of the content, so that equal runs have equal ids."""
        digest = self._digest.copy()
        digest.update(self._header(header))
        return digest.hexdigest()[:16]

    def write(self, path: Path, header: StoredRun) -> None:
        self._spool.seek(0)
        with replacing(path) as stream:
            stream.write(self._header(header))
            shutil.copyfileobj(self._spool, stream, 1 << 20)
            stream.write(b"\n]}\n")

    def _header(self, run: StoredRun) -> bytes:
        """The run's JSON as far as the bracket that opens its cases."""
        text = msgspec.json.format(self._scrubber.encode(msgspec.structs.replace(run, cases=[])))
        return text[: text.rindex(b"[") + 1]


def write_run(path: Path, run: StoredRun) -> None:
    """Write a run that is already in memory, giving it an id if it has none."""
    with RunWriter() as writer:
        writer.add(run.cases)
        run.run_id = run.run_id or writer.run_id(run)
        writer.write(path, run)


def give_id(run: StoredRun) -> None:
    """Give a run the id that it would get when it is written."""
    with RunWriter() as writer:
        writer.add(run.cases)
        run.run_id = writer.run_id(run)
