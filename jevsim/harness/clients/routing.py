"""Which of the open `jevsim.use` blocks a hooked call belongs to."""

from jevsim.errors import JevsimError
from jevsim.harness import context
from jevsim.harness.clients.block import Block, Outgoing, Pending, raise_to_client
from jevsim.harness.clients.hosts import is_local
from jevsim.harness.live import past_the_seam
from jevsim.harness.seam import Harness
from jevsim.protocol.messages import Reply

__tracebackhide__ = True


class OpenBlocks:
    def __init__(self) -> None:
        self.by_harness: dict[Harness | None, Block] = {}

    def listening(self) -> bool:
        return bool(self.by_harness) and not past_the_seam.get()

    def replay_quickly(self, body: bytes) -> Reply | None:
        blocks = self._candidates()
        return blocks[0].replay_quickly(body) if len(blocks) == 1 else None

    def answer(self, outgoing: Outgoing) -> Reply | Pending | None:
        blocks = self._candidates()
        if len(blocks) == 1:
            return blocks[0].answer(outgoing)
        if not outgoing.is_model_call():
            self.admit(outgoing.host)
        elif blocks:
            error = JevsimError(context.SEVERAL_BLOCKS)
            for block in blocks:
                block.fault = block.fault or error
            raise_to_client(outgoing.unretried(error))
        return None

    def admit(self, host: str, *, looking_up: bool = False) -> None:
        """A thread that belongs to no block must satisfy them all."""
        if is_local(host):
            return
        blocks = self._candidates()
        # Event loops resolve names, and the seam makes its live calls, in threads of their own.
        if (looking_up or past_the_seam.get()) and any(block.allows(host) for block in blocks):
            return
        for block in blocks:
            block.admit(host)

    def resolved(self, host: str, addresses: list[str]) -> None:
        for block in list(self.by_harness.values()):
            if host in block.hosts:
                block.hosts.addresses.update(addresses)

    def _candidates(self) -> list[Block]:
        block = self.by_harness.get(context.innermost())
        return [block] if block else list(self.by_harness.values())


OPEN_BLOCKS = OpenBlocks()
