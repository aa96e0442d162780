"""Which of the open `jevsim.use` blocks a hooked call belongs to."""

from collections.abc import Callable
from typing import NoReturn, Protocol

from jevsim.core.errors import JevsimError
from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import HttpRequest, Reply
from jevsim.record.backends import context
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.recorder import Forward
from jevsim.record.intercept import strays
from jevsim.record.intercept.block import PASS_THROUGH, Block, raise_to_client
from jevsim.record.intercept.unrecordable import refuse_unrecordable
from jevsim.record.providers.provider import Provider
from jevsim.record.providers.routing import find_route

__tracebackhide__ = True


class BlockObserver(Protocol):
    """Is told when a block opens or closes. A process that has started children has one."""

    def block_opened(self) -> None: ...

    def block_closed(self, block: Block) -> None: ...


class InheritedBlocks(Protocol):
    """Gives the blocks of the process that started this one."""

    def blocks(self) -> list[Block]: ...


class OpenBlocks:
    """The blocks that are open in this process. It hands each hooked call to the right one."""

    def __init__(self) -> None:
        self.by_backend: dict[Backend | None, Block] = {}
        # Set once a block has started a process, and in a process that a block has started.
        self.as_parent: BlockObserver | None = None
        self.as_child: InheritedBlocks | None = None

    def is_inside(self) -> bool:
        """Whether any block is open, here or in the process that started this one."""
        return bool(self.by_backend or self.as_child)

    def own(self) -> list[Block]:
        """Return the block of this process that the calling code entered last, or else all."""
        block = self.by_backend.get(context.innermost())
        return [block] if block else self.for_outside_threads()

    def for_outside_threads(self) -> list[Block]:
        """Return the blocks for a thread that entered none. A guard counts only when alone."""
        blocks = list(self.by_backend.values())
        return [block for block in blocks if not block.backend.is_guard] or blocks[-1:]

    def inherited(self) -> list[Block]:
        return self.as_child.blocks() if self.as_child else []

    def every(self) -> list[Block]:
        """Return all the blocks that are open here, or else those of the parent process."""
        return list(self.by_backend.values()) or self.inherited()

    def listening(self) -> bool:
        """Whether the hooks are to catch the calling code's requests."""
        return (self.is_inside() or bool(strays.origins())) and not context.is_unhooked()

    def wants(self, head: HttpRequest) -> bool:
        # Every block is asked, so that a thread that belongs to none must satisfy them all.
        return any([block.wants(head) for block in self._candidates()])  # noqa: C419

    def for_tools(self) -> Block | None:
        """Return the block that records or replays a function which is called here, if any."""
        blocks = self._candidates()
        if not any(block.tools.apply for block in blocks):
            return None
        if len(blocks) > 1:
            self._refuse_ambiguous(blocks)
        self._note_call(blocks[0])
        return blocks[0]

    def stand_in_for(self, provider: Provider) -> bool:
        blocks = self._candidates()
        return bool(blocks) and all(block.stands_in_for(provider) for block in blocks)

    def replay_quickly(self, path: str, read: Callable[[], bytes]) -> Reply | None:
        blocks = self._candidates()
        return blocks[0].replay_quickly(path, read) if len(blocks) == 1 else None

    def answer(self, http_request: HttpRequest) -> Reply | Forward:
        blocks = self._candidates()
        if len(blocks) == 1:
            self._note_call(blocks[0])
            return blocks[0].answer(http_request)
        if not (
            find_route(http_request)
            or any(block.tools.records(http_request.host) for block in blocks)
        ):
            self.admit(http_request.host)
        elif blocks:
            self._refuse_ambiguous(blocks, http_request)
        return PASS_THROUGH

    def admit(self, host: str, *, looking_up: bool = False) -> None:
        """Raise `BlockedError` unless the calling code may connect to a host, or look it up.

        A thread that belongs to no block must satisfy them all.
        """
        if is_local(host):
            return
        blocks = self._candidates()
        # An event loop's thread may look up a name for a request that was noted, or its proxy.
        if looking_up and context.innermost() and not context.is_unhooked():
            for block in blocks:
                block.tools.note_passing(host, is_http=False)
        # Event loops resolve names, and a batch makes its live calls, in threads of their own.
        if (looking_up or context.is_unhooked()) and any(block.allows(host) for block in blocks):
            return
        for block in blocks:
            block.admit(host, is_http=False)

    def admit_unrecordable(self, http_request: HttpRequest, client: str) -> None:
        """Raise unless a `client` whose traffic can't be recorded may send this request."""
        for block in self._candidates():
            refuse_unrecordable(block, http_request, client)

    def resolved(self, host: str, addresses: list[str]) -> None:
        """Allow the addresses that an allowed name has resolved to."""
        for block in self.every():
            if host in block.hosts:
                block.hosts.addresses.update(addresses)

    def _refuse_ambiguous(
        self, blocks: list[Block], http_request: HttpRequest | None = None
    ) -> NoReturn:
        """Fail every block, for a call that could belong to any of them."""
        error = JevsimError(context.SEVERAL_BLOCKS)
        for block in blocks:
            block.fail_for(error)
        raise_to_client(error, http_request)

    def _note_call(self, block: Block) -> None:
        if block.backend is not context.innermost():
            strays.note_call(block)

    def _candidates(self) -> list[Block]:
        if block := self.by_backend.get(context.innermost()):
            return [block]
        if blocks := self.for_outside_threads():
            return strays.instead_of(block.backend for block in blocks) or blocks
        return self.inherited() or strays.ended_blocks()


OPEN_BLOCKS = OpenBlocks()
context.refusing = strays.refusing_backends
