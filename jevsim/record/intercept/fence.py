"""What keeps a client offline even though no hook sees it: no real key, and a refusing proxy.

The proxy's variables are set with `putenv`, which libraries in C and Rust read and `os.environ`
does not show. So the Python clients, which the hooks guard, keep the user's own proxy and have none
of ours to remember after the block.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jevsim.core.environment import REPLACED
from jevsim.core.wire.messages import HttpRequest
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.children.channel import BlockEndedError
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.placeholders import (
    Placeholders,
    real_keys,
    wanted_hosted_keys,
    wanted_providers,
    withhold_keys,
)
from jevsim.record.intercept.proxy import RefusingProxy
from jevsim.record.intercept.strays import started_by


class Fence:
    """This process's keys and proxy variables, which follow from the blocks that are open."""

    def __init__(self) -> None:
        self._placeholders = Placeholders()
        self._proxy: RefusingProxy | None = None
        # It stays the same from block to block, for a child or a channel that lasts.
        self._port = 0
        # How many test runs keep the proxy between their blocks, as its thread is slow to start.
        self.keepers = 0
        # The variables that have been set with `putenv`.
        self._variables: dict[str, str] = {}

    def supply_keys(self, block: Block) -> None:
        """Give a placeholder to each variable that a client needs and that is not set."""
        for provider in filter(block.stands_in_for, wanted_providers(block.backend)):
            self._placeholders.supply(provider.placeholders())
        if _replaces_keys(block):
            self._placeholders.supply(wanted_hosted_keys(block.backend))

    def update(self, blocks: Sequence[Block]) -> None:
        """Suit the environment to the open blocks. One that goes live needs it as it was."""
        is_offline = all(block.backend.offline for block in blocks)
        replacing = [block.hosts for block in blocks if _replaces_keys(block)]
        withhold_keys(real_keys(os.environ, *replacing) if replacing and is_offline else ())
        if not replacing:
            self._placeholders.withdraw()
        needs_proxy = any(map(_is_fenced, blocks))
        if needs_proxy and not self._proxy:
            with started_by(()):
                self._proxy = RefusingProxy(_admit, self._port)
            self._port = self._proxy.port
        self._put(self._proxy.variables() if self._proxy and needs_proxy and is_offline else {})
        if self._proxy and not (needs_proxy or self.keepers):
            self._proxy.close()
            self._proxy = None

    def variables_for(self, blocks: Sequence[Block]) -> dict[str, str]:
        """Return the proxy's variables for a process that these blocks start."""
        proxy = self._proxy
        if proxy is None:
            # A forked child has those of its parent's proxy.
            return self._variables
        return proxy.variables() if all(map(_is_fenced, blocks)) else {}

    def restore(self, name: str) -> None:
        """Give a variable the value that it should have in C, after a `putenv`."""
        _put_in_c(name, self._variables.get(name, os.environ.get(name)))

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Let a process that starts meanwhile inherit the user's own keys and proxy."""
        keys = {name: before for name, (before, _) in list(REPLACED.items()) if before}
        own = {name: os.environ.get(name) for name in self._variables} | keys
        for name, value in own.items():
            _put_in_c(name, value)
        try:
            yield
        finally:
            for name in own:
                self.restore(name)

    def disown(self) -> None:
        """Leave the proxy to the parent, in a forked child."""
        if self._proxy:
            self._proxy.disown()
        self._proxy = None
        self._port = self.keepers = 0

    def _put(self, variables: dict[str, str]) -> None:
        earlier, self._variables = self._variables, variables
        for name in earlier | variables:
            self.restore(name)


def _put_in_c(name: str, value: str | None) -> None:
    if value is None:
        os.unsetenv(name)
    else:
        os.putenv(name, value)


def _replaces_keys(block: Block) -> bool:
    """A guard leaves the keys, since a client that is built under it may record later."""
    return block.backend.offline and not block.backend.is_guard


def _is_fenced(block: Block) -> bool:
    return block.backend.offline and block.confined


def _admit(request: HttpRequest) -> None:
    if not OPEN_BLOCKS.is_inside():
        raise BlockEndedError
    OPEN_BLOCKS.admit_unrecordable(request, "a client that jevsim has no hook in")


FENCE = Fence()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=FENCE.disown)
