"""The modes that call the service."""

from jevsim.backends.backend import Backend
from jevsim.backends.recorder import Forward
from jevsim.cassette.exchange import is_storable, make_exchange
from jevsim.cassette.redaction import Redactor
from jevsim.cassette.store import Cassette
from jevsim.protocol.messages import Reply, Request


class LiveBackend(Backend):
    mode = "live"
    offline = False

    def look_up(self, request: Request, *, fresh: bool = False, write: bool = True) -> Forward:
        if self.watch:
            self._show(self.redactor.request(request), "live")
        return self._forward(request)


class RecordBackend(Backend):
    """It asks for each occurrence that is not stored, and again for each that failed."""

    mode = "record"
    offline = False
    cassette: Cassette

    def __init__(self, redactor: Redactor, cassette: Cassette) -> None:
        self.cassette = cassette
        self._writable = False
        super().__init__(redactor)

    def look_up(
        self, request: Request, *, fresh: bool = False, write: bool = True
    ) -> Reply | Forward:
        redacted = self.redactor.request(request)
        reply = self._serve(self.cassette, redacted.key())
        if not (reply or self._writable):
            self.cassette.check_writable()
            self._writable = True
        with self._lock:
            self.unrecorded += reply is None
        self._show(redacted, reply or "live")
        return reply or self._forward(request)

    def keep(self, request: Request, reply: Reply) -> Reply:
        reply = super().keep(request, reply)
        if not is_storable(reply.status):
            return reply
        exchange = make_exchange(self.redactor.request(request), reply)
        with self._lock:
            self.unrecorded -= 1
            earlier = self.cassette.failure(exchange.key) if exchange.failed else None
            if earlier and earlier.as_reply().content == exchange.as_reply().content:
                exchange = earlier
            else:
                self.cassette.append(exchange)
                self.recorded += 1
            self.served[exchange.key] = self.served.get(exchange.key, 0) + (not exchange.failed)
        return exchange.as_reply()
