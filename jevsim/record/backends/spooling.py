"""The live mode of a run that its budget may stop, whose replies must then not be lost."""

import shutil
import tempfile
from pathlib import Path

from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.online import LiveBackend
from jevsim.record.cassette.exchange import is_storable, make_exchange
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette


class SpoolingBackend(LiveBackend):
    """Forwards every request, and holds the replies in a temporary cassette until it is closed."""

    def __init__(self, redactor: Redactor) -> None:
        super().__init__(redactor)
        self._folder = tempfile.TemporaryDirectory(prefix="jevsim-")
        self._spool = Cassette(Path(self._folder.name, "spool.jsonl"))
        self.spooled = 0

    def __exit__(self, *_: object) -> None:
        self._spool.close()
        self._folder.cleanup()

    def keep(self, request: Request, reply: Reply) -> Reply:
        kept = super().keep(request, reply)
        stored = self.redactor.request(request)
        if is_storable(stored, reply.status):
            exchange = make_exchange(stored, self.redactor.reply(request, reply))
            with self._lock:
                self._spool.append(exchange)
                self.spooled += 1
        return kept

    def save(self, folder: Path) -> Path:
        """Copy the replies to a new cassette in a folder, and return its path."""
        folder.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.NamedTemporaryFile(
                dir=folder, prefix="stopped-", suffix=".jsonl", delete=False
            ) as saved,
            self._spool.location.open("rb") as spool,
        ):
            shutil.copyfileobj(spool, saved)
        return folder / Path(saved.name).name
