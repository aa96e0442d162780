"""The backend of a test that is being adopted."""

from contextvars import ContextVar
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from jevsim.core.errors import JevsimError, MissError
from jevsim.core.secrets import SCRUBBED
from jevsim.core.text import clip, printable
from jevsim.core.wire.messages import HttpRequest, Reply, Request
from jevsim.record.backends.keeping import KeepingBackend, describe_change
from jevsim.record.cassette.exchange import is_storable, make_exchange
from jevsim.record.cassette.importing import is_stand_in, time_of
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.stale import as_stale
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.vcr_file import Interaction, decoded_content
from jevsim.record.cassette.volatile import Volatile, unmasked
from jevsim.record.providers.bodies import RefusedRequestError
from jevsim.record.providers.routing import find_route, stored_route
from jevsim.record.providers.tools import is_tool, web
from jevsim.record.providers.wire import read_request
from jevsim.record.pytest.vcr.filters import Filters, credentials_of, unapplied_error
from jevsim.record.pytest.vcr.players import Played, Player
from jevsim.record.pytest.vcr.view import VcrRequest
from jevsim.record.pytest.vcr.volatile import new_kinds

__tracebackhide__ = True

# The request that is being answered, before the suite's filters, which its old cassette applies.
UNFILTERED: ContextVar[HttpRequest | None] = ContextVar("jevsim_unfiltered", default=None)


class AdoptingBackend(KeepingBackend):
    """Answers from the test's old cassette, and keeps each answer under today's request."""

    def __init__(self, redactor: Redactor, cassette: Cassette) -> None:
        super().__init__(redactor, cassette)
        # The old cassettes that are open. The last one answers.
        self.players: list[Player] = []
        self.filters = Filters()
        # The source of the tests in this test's folder.
        self.test_source = b""
        # For each that was asked, the places of the answers that it gave.
        self._played: dict[Player, list[int]] = {}
        self._old_secrets: tuple[str, ...] = ()
        # The ready kinds of volatile value that have turned out to differ from the old ones.
        self._new_kinds: set[str] = set()

    def save(self, *, is_shared: bool) -> None:
        volatile = Volatile({*self.redactor.volatile.entries, *self._new_kinds})
        lines = []
        stale_keys = set()
        for line in self.kept:
            request = volatile.mask(unmasked(line.as_request()))
            remade = make_exchange(request, line.as_reply())
            # A line that is not stale would take the place of the stale ones before it.
            if line.stale or remade.key in stale_keys:
                remade = as_stale(remade)
                stale_keys.add(remade.key)
                if not line.stale:
                    self.changes.append(["an earlier answer to the same request"])
            lines.append(remade)
        self.kept = lines
        super().save(is_shared=is_shared)

    def look_up(self, request: Request, *, fresh: bool = False, write: bool = True) -> Reply:
        redacted = self.redactor.request(request)
        sent = UNFILTERED.get() or request.target
        with self._lock:
            played = None
            if sent and self.players:
                played = self._play(sent) or self._play_scrubbed(request, redacted)
            if played is None:
                self._show(redacted, "miss")
                raise self._miss(redacted)
            changes = self._changes(played, request, redacted)
            # What makes a request differ from the old one may be just what was removed from that.
            if changes and (scrubbers := self.filters.unapplied - {"persister"}):
                raise unapplied_error(scrubbers)
            self._played[self.players[-1]].append(played.place)
            reply = self._keep(request, redacted, played.interaction, changes)
        return self._show_hit(redacted, reply)

    def _play(self, sent: HttpRequest) -> Played | None:
        player = self.players[-1]
        if player not in self._played:
            self._played[player] = []
            # One request's key may turn up in the reply to another.
            found = (credentials_of(_request_of(one)) for one in player.interactions())
            secrets = {secret for some in found for secret in some if not is_stand_in(secret)}
            self._old_secrets += tuple(secrets)
        return player.play(sent)

    def _play_scrubbed(self, request: Request, redacted: Request) -> Played | None:
        """Answer a request that quotes an earlier reply, from which a secret has been scrubbed.

        The old request still holds that secret, so the suite's matchers see a difference.
        """
        url = unquote(request.target.url) if request.target else ""
        if SCRUBBED not in url and SCRUBBED.encode() not in request.body:
            return None
        player = self.players[-1]
        for place, interaction in enumerate(player.interactions()):
            old = _request_of(interaction)
            recorded = self._recorded(old, request)
            is_unplayed = place not in self._played[player]
            if is_unplayed and recorded and not describe_change(recorded, redacted):
                return player.play(old)
        return None

    def _keep(
        self, request: Request, redacted: Request, old: Interaction, changes: list[str]
    ) -> Reply:
        try:
            content = decoded_content(old)
        except ValueError as error:
            raise JevsimError(f"{self.players[-1].path}: {error}") from None
        headers = {n: v for n, v in old.reply_headers.items() if n != "content-encoding"}
        reply = Reply(old.status, headers, content, recorded_at=time_of(headers.get("date")))
        if serializer := self.filters.serializer:
            reply = serializer.old_reply(VcrRequest.of(_request_of(old)), reply)
        with_old_secrets = replace(request, secrets=(*request.secrets, *self._old_secrets))
        exchange = make_exchange(redacted, self.redactor.reply(with_old_secrets, reply))
        if changes:
            exchange = as_stale(exchange)
        if is_storable(request, old.status):
            self.kept.append(exchange)
            if changes:
                self.changes.append(changes)
        return self._hit(exchange, redacted)

    def _changes(self, played: Played, request: Request, redacted: Request) -> list[str]:
        """Say how today's request differs from the one that an answer was given to."""
        today = request.target
        assert today is not None
        old = _request_of(played.interaction)
        changes = []
        if old.host and old.host != today.host:
            changes.append(f"the host, which was {clip(old.host, 100)}")
        before = self._played[self.players[-1]]
        # A model's answer depends on the request alone. A service's depends on the earlier ones.
        has_state = stored_route(request.path).route.resource
        if played.place in before and request.method not in ("GET", "HEAD"):
            changes.append("how often the request is sent")
        elif has_state and played.place < max(before, default=0):
            changes.append("the order of the requests")
        if not old.host or (today.body and not old.body):
            return [*changes, "unknown, as the old cassette left the request out"]
        if (recorded := self._recorded(old, request)) is None:
            return [*changes, "unknown, as the old cassette's request can't be read"]
        if not (places := describe_change(recorded, redacted)):
            return changes
        kinds = new_kinds(recorded, redacted, self.test_source)
        kinds = kinds.difference(self.redactor.volatile.entries)
        self._new_kinds |= kinds
        return [*changes, *places, *(f"{kind!r} values, now volatile" for kind in sorted(kinds))]

    def _recorded(self, old: HttpRequest, today: Request) -> Request | None:
        """Read and redact an old request as today's was, or return None if it can't be read."""
        assert today.target is not None
        # The headers that it lacks may have been filtered out.
        headers = today.target.headers | old.headers
        if "user-agent" in today.target.headers:
            headers["user-agent"] = today.target.headers["user-agent"]
        # vcrpy may have stored the body decoded.
        if "content-encoding" not in old.headers:
            headers.pop("content-encoding", None)
        whole = replace(old, headers=headers)
        found = None if is_tool(today.path) else find_route(whole)
        try:
            read = read_request(whole, found) if found else web.read_web_request(whole)
        except RefusedRequestError:
            return None
        return self.redactor.request(replace(read, secrets=(*read.secrets, *self._old_secrets)))

    def _miss(self, redacted: Request) -> MissError:
        name = printable(f"{redacted.method} {clip(redacted.endpoint, 200)}")
        if self.players:
            return MissError(f"the old cassette has no answer to {name}: {self.players[-1].path}")
        return MissError(
            f"no old cassette is open to answer {name}. Adopting needs the suite's own plugin "
            "(pytest-recording, pytest-vcr or cassetter), or its own call of use_cassette."
        )


def _request_of(old: Interaction) -> HttpRequest:
    return HttpRequest(old.method, old.url, urlsplit(old.url).hostname or "", old.headers, old.body)
