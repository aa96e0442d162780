"""The secrets that a block has seen so far, which are then known by their values."""

import re
import threading
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

import msgspec

from jevsim.core.secrets import SCRUBBED, is_distinctive
from jevsim.core.wire.messages import Reply
from jevsim.core.wire.streams import decoded, framing_of
from jevsim.record.cassette.echoes import Edit, edit_content
from jevsim.record.providers.tools.marks import DIGESTED
from jevsim.record.providers.tools.secrets import is_example, is_stand_in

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
        self._by_digest: dict[str, str] = {}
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
                self._by_digest[mark] = secret
            for spelling in _spellings(secret):
                self._by_spelling[spelling] = secret
                for start in range(-7, -3):
                    run = _runs(spelling[start:])[0]
                    self._by_run.setdefault(run, []).append(spelling)

    def hidden(self, content: bytes) -> bytes:
        """Replace the secrets in a text or in encoded JSON by their marks."""
        for spelling in self._found_in(content):
            content = content.replace(spelling, self.marks[self._by_spelling[spelling]].encode())
        return content

    def hidden_in(self, reply: Reply) -> bytes:
        """Return a reply's content without the secrets, even those that a stream splits."""
        if framing_of(reply.status, reply.headers):
            return edit_content(reply, self._hiding)
        return self.hidden(reply.content)

    def restored_in(self, reply: Reply) -> bytes:
        """Return a reply's content with the values of the digests that this block knows."""
        if not self._by_digest:
            return reply.content
        if framing_of(reply.status, reply.headers):
            return edit_content(reply, self._restoring)
        is_json = decoded(reply.content) is not None

        def value_of(found: re.Match[bytes]) -> bytes:
            secret = self._by_digest.get(found[0].decode(), found[0].decode())
            return msgspec.json.encode(secret)[1:-1] if is_json else secret.encode()

        return re.sub(DIGESTED.pattern.encode(), value_of, reply.content)

    def _found_in(self, content: bytes) -> list[bytes]:
        """List the spellings in a content, the longest first, as one may contain another."""
        with self._lock:
            candidates: Iterable[bytes] = self._by_spelling
            if len(self._by_spelling) > _FEW:
                shared = self._by_run.keys() & _runs(content)
                candidates = {spelling for run in shared for spelling in self._by_run[run]}
            found = [spelling for spelling in candidates if spelling in content]
        return sorted(found, key=lambda spelling: (-len(spelling), spelling))

    def _hiding(self, text: str) -> Iterator[Edit]:
        if spellings := self._found_in(text.encode()):
            for found in re.finditer("|".join(re.escape(s.decode()) for s in spellings), text):
                yield Edit(*found.span(), self.marks[self._by_spelling[found[0].encode()]])

    def _restoring(self, text: str) -> Iterator[Edit]:
        for found in DIGESTED.finditer(text):
            if found[0] in self._by_digest:
                yield Edit(*found.span(), self._by_digest[found[0]])


def _spellings(secret: str) -> set[bytes]:
    in_json = msgspec.json.encode(secret)[1:-1]
    in_links = (quote(secret).encode(), quote_plus(secret).encode())
    return {secret.encode(), in_json, in_json.replace(b"/", b"\\/"), *in_links}


def _runs(content: bytes) -> memoryview:
    """Cut bytes into runs of four, each as a number."""
    return memoryview(content)[: len(content) // 4 * 4].cast("I")
