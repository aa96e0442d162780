"""The blocks of a test that has the `vcr` marker, and of its wider fixtures."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import pytest

from jevsim.core.errors import JevsimError
from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import HttpRequest, Reply, Request
from jevsim.record.backends.keeping import KeepingBackend
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import PASS_THROUGH, raise_to_client
from jevsim.record.intercept.hosts import AllowedHosts
from jevsim.record.providers.bodies import RefusedRequestError
from jevsim.record.providers.routing import may_be_model_call
from jevsim.record.providers.tools.web import read_web_request
from jevsim.record.providers.wire import read_request
from jevsim.record.pytest.keeping import KeepingBlock
from jevsim.record.pytest.vcr.adopting import UNFILTERED, AdoptingBackend
from jevsim.record.pytest.vcr.filters import Filters, as_keyed, credentials_of, unapplied_error
from jevsim.record.pytest.vcr.players import open_as_players, open_as_view, open_protected
from jevsim.record.pytest.vcr.view import CassetteView, VcrRequest, flat_headers

__tracebackhide__ = True


class VcrFixtureBlock(KeepingBlock):
    """The block of a wider fixture, which may open a cassette that stays with vcrpy."""

    @contextmanager
    def displacing_others(self) -> Iterator[None]:
        with pytest.MonkeyPatch.context() as patch:
            # vcrpy sends past our hooks what its cassette lacks.
            if self.backend.offline:
                open_protected(patch)
            yield


class VcrBlock(KeepingBlock):
    """A block that records every host, as vcrpy does, through the suite's own filters."""

    def __init__(
        self,
        options: Options,
        open_cassette: Callable[[Path], Cassette],
        *,
        confined: bool,
        keeper: type[KeepingBackend] | None,
    ) -> None:
        everything = replace(options, record_hosts=(*options.record_hosts, "*", "localhost"))
        super().__init__(everything, open_cassette, confined=confined, keeper=keeper)
        self.view = CassetteView(self.backend)
        self._filters = Filters()
        self._is_plugin_opening = False

    @property
    def is_adopting(self) -> bool:
        return isinstance(self.backend, AdoptingBackend)

    @contextmanager
    def displacing_others(self) -> Iterator[None]:
        with pytest.MonkeyPatch.context() as patch:
            if isinstance(self.backend, AdoptingBackend):
                open_as_players(patch, self.backend.players, self._note_opened)
            else:
                open_as_view(patch, self.view, self._note_opened)
            yield

    @contextmanager
    def opened_by_plugin(self) -> Iterator[None]:
        """Mark the cassette that is opened inside as one whose options this block has already."""
        self._is_plugin_opening = True
        try:
            yield
        finally:
            self._is_plugin_opening = False

    def configure(self, vcr_options: Mapping[str, Any]) -> None:
        """Take the options that the suite gives to vcrpy."""
        self._filters.add(vcr_options)
        self.backend.redactor.add_secrets(self._filters.secrets)
        if isinstance(self.backend, AdoptingBackend):
            self.backend.filters = self._filters

    def allow_ignored_hosts(self) -> None:
        if self._filters.ignored_hosts:
            self.hosts = AllowedHosts([*self.options.allow_hosts, *self._filters.ignored_hosts])

    def wants(self, head: HttpRequest) -> bool:
        if self._filters.ignores(head.host):
            if may_be_model_call(head):
                return True
            self.admit(head.host)
            return False
        return super().wants(head)

    def replay_quickly(self, path: str, read: Callable[[], bytes]) -> None:
        """Take no shortcut, which would pass by the filters and the view."""

    def answer(self, http_request: HttpRequest) -> Reply | Forward:
        is_ignored = self._filters.ignores(http_request.host)
        filtered = None if is_ignored else self._filters.request(http_request)
        if filtered is None:
            if is_local(http_request.host) or not self._find_route(http_request):
                return self._let_pass(http_request)
            # vcrpy would pay for such a call on every run. Offline, no model is called.
            filtered = VcrRequest.of(http_request)
        self._refuse_unscrubbed(http_request)
        keyed = self._keyed(http_request, filtered)
        token = UNFILTERED.set(http_request)
        try:
            outcome = super().answer(keyed)
        except JevsimError as error:
            if self.is_adopting:
                self.fail_for(error)
            raise
        finally:
            UNFILTERED.reset(token)
        found = self._find_route(http_request)
        if found and found.route.placeholder is not None:
            # A request for credentials is never stored, and its caller needs the whole reply.
            return outcome
        if isinstance(outcome, Reply):
            self.view.add(filtered, outcome, is_played=True)
        elif outcome is not PASS_THROUGH:
            outcome.keep = partial(self._keep_filtered, outcome.keep, http_request, filtered)
        return outcome

    def _keyed(self, sent: HttpRequest, filtered: VcrRequest) -> HttpRequest:
        """Return the request to look up and to store, which the suite's serializer may scrub."""
        if not self.backend.cassette:
            return sent
        keyed = as_keyed(sent, filtered)
        serializer = self._filters.serializer
        # Serializers are slow, and have nothing to remove from a request that is stored as it is.
        if serializer is None or self._is_stored(keyed, self.backend.cassette):
            return keyed
        try:
            scrubbed = serializer.request(filtered)
        except JevsimError as error:
            self.fail_for(error)
            raise_to_client(error, sent)
        # A header that was dropped may still choose the answer. Of a model call's headers only
        # the API's own are stored, but any other call's may be private.
        is_model_call = self._find_route(sent) is not None
        for name, value in flat_headers(filtered.headers).items():
            kept = value if is_model_call else sha256(value.encode(errors="replace")).hexdigest()
            scrubbed.headers.setdefault(name, kept)
        return as_keyed(sent, scrubbed)

    def _is_stored(self, keyed: HttpRequest, cassette: Cassette) -> bool:
        found = self._find_route(keyed)
        try:
            request = read_request(keyed, found) if found else read_web_request(keyed)
        except RefusedRequestError:
            return False
        return cassette.holds(self.backend.redactor.request(request).key())

    def _note_opened(self, vcr_options: Mapping[str, Any]) -> None:
        """Take the filters of a cassette that the suite's own code has opened."""
        if not self._is_plugin_opening:
            self.configure(vcr_options)

    def _refuse_unscrubbed(self, sent: HttpRequest) -> None:
        """Store nothing for a suite that scrubs its cassettes in a way that can't be applied."""
        unapplied = self._filters.unapplied
        if self.is_adopting:
            # What the others have removed from an old reply is not there to be stored.
            unapplied = unapplied & {"filter_sensitive_data"}
        elif self.options.mode != "record":
            return
        if unapplied:
            error = unapplied_error(unapplied)
            self.fail_for(error)
            raise_to_client(error, sent)

    def _let_pass(self, sent: HttpRequest) -> Forward:
        """Send on a request that the suite has vcrpy ignore, if its host may be reached."""
        self.admit(sent.host)
        if self._find_route(sent):
            self.count_let_through()
        return PASS_THROUGH

    def _keep_filtered(
        self,
        keep: Callable[[Request, Reply], Reply],
        sent: HttpRequest,
        shown: VcrRequest,
        request: Request,
        reply: Reply,
    ) -> Reply:
        """Store a live reply as the suite's hooks leave it, without the keys that they removed."""
        filtered = self._filters.response(reply)
        if filtered is None:
            return reply
        if self._filters.serializer and reply.status:
            try:
                filtered = self._filters.serializer.reply(shown, filtered)
            except JevsimError as error:
                self.fail_for(error)
                return reply
        # The hooks may remove a token that the caller needs, so it is looked for before them.
        hands_out_credential = self.backend.redactor.learn(request, reply)
        secrets = (*request.secrets, *credentials_of(sent))
        kept = keep(msgspec.structs.replace(request, secrets=secrets), filtered)
        self.view.add(shown, kept, is_played=False)
        return reply if hands_out_credential else kept
