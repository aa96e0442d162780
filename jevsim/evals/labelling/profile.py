"""What `jevsim label` remembers about a queue for one user of the machine."""

import getpass
import os
import secrets
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from jevsim.core.files import replacing


class _Stored(msgspec.Struct):
    token: str = msgspec.field(default_factory=lambda: secrets.token_hex(12))
    reviewer: str = ""


class Profile:
    """The secret in the page's address, and the reviewer's name, kept over a restart.

    They are in a folder that only this user can read. Where that can't be written, they last until
    the command ends.
    """

    def __init__(self, queue: Path, settings_folder: Path) -> None:
        name = sha256(os.fsencode(queue.resolve())).hexdigest()[:16]
        self._path = settings_folder / "labelling" / f"{name}.json"
        try:
            self._stored = msgspec.json.decode(self._path.read_bytes(), type=_Stored)
        except (OSError, ValueError):
            self._stored = _Stored()
            self._save()

    @property
    def token(self) -> str:
        return self._stored.token

    @property
    def reviewer(self) -> str:
        """The name that was last given for this queue, or else the login name."""
        try:
            return self._stored.reviewer or getpass.getuser()
        except (OSError, KeyError):
            return "reviewer"

    def remember(self, reviewer: str) -> None:
        self._stored.reviewer = reviewer
        self._save()

    def _save(self) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self._path) as stream:
                stream.write(msgspec.json.encode(self._stored))
