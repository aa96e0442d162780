"""The secrets that a block has seen so far, which are then known by their values."""

import re
import threading
from collections.abc import Iterable
from itertools import islice
from urllib.parse import quote, quote_plus

import msgspec

from jevsim.core.secrets import SCRUBBED, is_distinctive
from jevsim.record.providers.tools.marks import DIGEST
from jevsim.record.providers.tools.secrets import is_example, is_stand_in

_DIGEST = re.compile(re.escape(DIGEST.encode()) + rb"[0-9a-f]{32}]")
# Up to this many spellings are searched for one by one, which is faster than the index.
_FEW = 16


class LearnedSecrets:
    """Secrets, each with the mark that replaces it: `[secret]`, or its digest if it may be an id.

    A block may see a new token with every request, so a search takes no longer as they grow many.
    """

    def __init__(self) -> None:
        self.marks: dict[str, str] = {}
        # The secret behind each spelling, as in JSON or in a link, and behind each digest.
        self._by_spelling: dict[bytes, str] = {}
        self._by_digest: dict[bytes, str] = {}
        # Spellings by each run of four among their last seven bytes. Wherever one lies in a
        # text, one of these runs starts at a multiple of four.
        self._by_run: dict[int, list[bytes]] = {}
        self._lock = threading.Lock()

    def add(self, secret: str, mark: str = SCRUBBED) -> None:
        """Remember a secret, unless ordinary text may hold the same value."""
        if secret in self.marks or not is_distinctive(secret) or secret.isdigit():
            return
        if is_stand_in(secret) or is_example(secret) or SCRUBBED[:-1] in secret:
            return
        with self._lock:
            self.marks[secret] = mark
            if mark != SCRUBBED:
                self._by_digest[mark.encode()] = secret
            for spelling in _spellings(secret):
                self._by_spelling[spelling] = secret
                for start in range(-7, -3):
                    run = _runs(spelling[start:])[0]
                    self._by_run.setdefault(run, []).append(spelling)

    def latest(self) -> list[str]:
        """List the last few credentials, to look for where a stream may have split them."""
        with self._lock:
            last = list(islice(reversed(self.marks.items()), _FEW))
        return [secret for secret, mark in last if mark == SCRUBBED]

    def hidden(self, content: bytes) -> bytes:
        """Replace the secrets in a text or in encoded JSON by their marks."""
        with self._lock:
            candidates: Iterable[bytes] = self._by_spelling
            if len(self._by_spelling) > _FEW:
                shared = self._by_run.keys() & _runs(content)
                candidates = {spelling for run in shared for spelling in self._by_run[run]}
            found = [spelling for spelling in candidates if spelling in content]
        # Longest first, as one secret may contain another.
        for spelling in sorted(found, key=lambda spelling: (-len(spelling), spelling)):
            content = content.replace(spelling, self.marks[self._by_spelling[spelling]].encode())
        return content

    def restored(self, content: bytes, *, is_json: bool) -> bytes:
        """Put back the values whose digests a content holds, if this block has sent them."""

        def value_of(digest: re.Match[bytes]) -> bytes:
            if (secret := self._by_digest.get(digest[0])) is None:
                return digest[0]
            return msgspec.json.encode(secret)[1:-1] if is_json else secret.encode()

        return _DIGEST.sub(value_of, content) if self._by_digest else content


def _spellings(secret: str) -> set[bytes]:
    in_json = msgspec.json.encode(secret)[1:-1]
    in_links = (quote(secret).encode(), quote_plus(secret).encode())
    return {secret.encode(), in_json, in_json.replace(b"/", b"\\/"), *in_links}


def _runs(content: bytes) -> memoryview:
    """Cut bytes into runs of four, each as a number."""
    return memoryview(content)[: len(content) // 4 * 4].cast("I")
