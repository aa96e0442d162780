"""The server for children that are not Python, which starts when the first of them calls."""

import socket
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from subprocess import Popen
from typing import Any

from jevsim.core.errors import JevsimError
from jevsim.record.backends.context import SEVERAL_BLOCKS
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.children.channel import HOST, Listener


class ChildServer:
    """A port for the children of one block that had the same `addresses` of services."""

    def __init__(
        self,
        number: int | None,
        addresses: Mapping[str, str],
        blocks_for: Callable[[int | None], list[Block]],
    ) -> None:
        self.number = number
        self.addresses = addresses
        self.processes: weakref.WeakSet[Popen[Any]] = weakref.WeakSet()
        # The block that its server answers for.
        self.serving: Block | None = None
        self.listener: Listener | None = None
        self._blocks_for = blocks_for
        self._port = 0

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self._port}"

    @property
    def is_needed(self) -> bool:
        """Whether a process that was given this port may still be running."""
        return any(process.returncode is None for process in self.processes)

    def open(self) -> None:
        if self.listener is None:
            self.listener = Listener(self._port, self._serve)
            self._port = self.listener.port
            self.listener.start()

    def close(self) -> None:
        """Stop listening, once the requests in flight have been answered."""
        if self.listener:
            self.listener.close()
        self.listener = self.serving = None

    def _serve(self) -> None:
        assert self.listener is not None
        blocks = self._blocks_for(self.number)
        try:
            if len(blocks) != 1:
                raise JevsimError(SEVERAL_BLOCKS)
            [self.serving] = blocks
            _run_server(self.listener, self.serving, self.addresses)
        except Exception as error:
            self.serving = None
            for block in blocks:
                block.fail_for(JevsimError(f"a child process could not be served: {error}"))
            with suppress(OSError):
                self.listener.accept().close()


def _run_server(listener: Listener, block: Block, addresses: Mapping[str, str]) -> None:
    """Serve a block until the listener closes. The server's libraries load only now."""
    from jevsim.record.intercept.server.app import App, AppServer
    from jevsim.record.intercept.server.upstreams import choose_upstreams

    def report(message: str) -> None:
        if app.failures:
            block.fail_for(JevsimError(f"a child process got no answer: {message}"))

    upstreams = {} if block.backend.offline else choose_upstreams({}, addresses)
    app: App = App(block.backend, upstreams, (), report, block.options.pace)
    # The server closes its socket, and ours may have to serve another block.
    copy = socket.socket(fileno=socket.dup(listener.socket.fileno()))
    with AppServer(app, listener=copy):
        listener.closing.wait()
