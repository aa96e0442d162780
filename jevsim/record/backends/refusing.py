"""The backend of code that may call no model: an unmarked test, or work whose block has ended."""

from collections.abc import Callable

from jevsim.core.errors import JevsimError
from jevsim.core.modes import Mode
from jevsim.core.text import clip, printable
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.backend import Backend
from jevsim.record.cassette.redaction import Redactor

__tracebackhide__ = True


class RefusingBackend(Backend):
    """Answers nothing. For each request it raises the error that `refusal` makes of its name."""

    offline = True
    is_guard = True

    def __init__(self, mode: Mode, refusal: Callable[[str], JevsimError]) -> None:
        self.mode = mode
        self._refusal = refusal
        super().__init__(Redactor())

    def look_up(self, request: Request, *, fresh: bool = False, write: bool = True) -> Reply:
        raise self._refusal(printable(f"{request.method} {clip(request.endpoint, 200)}"))
