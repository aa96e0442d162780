"""Calls from a child to its parent, over loopback.

A call is a method of the parent's service, with its arguments: `client.call(Parent.keep, ...)`. So
the type checker holds both ends to that method's one signature.

Each end proves that it has the key before anything is unpickled. A port, unlike a socket's file,
leaves nothing behind when a process is killed.
"""

import os
import pickle
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge, wait
from typing import Concatenate, Generic, ParamSpec, TypeVar, cast

from jevsim.core.errors import JevsimError
from jevsim.record.intercept.event_loop import in_event_loop

Service = TypeVar("Service")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

HOST = "127.0.0.1"
_BROKEN = (OSError, EOFError, AuthenticationError)

__tracebackhide__ = True


class BlockEndedError(JevsimError):
    """The parent no longer has the block, or is gone."""

    def __init__(self) -> None:
        super().__init__(
            "the jevsim block that started this process has ended, and no other is open, so the "
            "request was not sent. Wait for the process inside the block, or start it outside."
        )


class Listener:
    """A listening socket, with a thread that calls `on_caller` whenever a connection waits."""

    def __init__(self, port: int, on_caller: Callable[[], None]) -> None:
        """Listen on the port that children may know from before, or on another if it is in use."""
        self.socket = _new_socket()
        if os.name == "posix":
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            self.socket.bind((HOST, port))
        except OSError:
            self.socket.bind((HOST, 0))
        self.socket.listen(1024)
        self.socket.setblocking(False)
        self.port: int = self.socket.getsockname()[1]
        self.closing = threading.Event()
        self._on_caller = on_caller
        self._thread = threading.Thread(target=self._watch, name="jevsim-children", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def accept(self) -> socket.SocketType:
        """Accept a connection as a plain socket, which no hook has replaced."""
        descriptor, _ = self.socket._accept()  # type: ignore[attr-defined]
        accepted = socket.SocketType(fileno=descriptor)
        accepted.setblocking(True)
        return accepted

    def close(self, *, join: bool = True) -> None:
        """Stop listening. The thread closes the socket as it ends, which `join` waits for."""
        self.closing.set()
        # Closing a socket wakes no thread that waits on it, but a caller does.
        waker = _new_socket()
        if waker.connect_ex((HOST, self.port)):
            # A sandbox on Linux may have no loopback, and there this wakes the thread too.
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)
        if join:
            self._thread.join()
        waker.close()

    def _watch(self) -> None:
        # `on_caller` may take the connection that was meant to wake us, so this looks first.
        while not self.closing.is_set():
            wait([self.socket])  # type: ignore[list-item]
            if not self.closing.is_set():
                self._on_caller()
        self.socket.close()


class ChannelServer:
    """The parent's end, which runs each call on `service`, in a thread for each connection.

    `lock` is held across a fork, so that the child knows every socket.
    """

    def __init__(self, port: int, key: bytes, service: object, lock: threading.RLock) -> None:
        self._key = key
        self._service = service
        self._lock = lock
        self._callers: dict[threading.Thread, tuple[socket.SocketType, Connection]] = {}
        self._listener = Listener(port, self._accept)
        self.port = self._listener.port
        self._listener.start()

    def close(self) -> None:
        """Close every connection, once the calls that are being answered are finished."""
        # With no child connected, there is nothing for an event loop to wait for.
        self._listener.close(join=bool(self._callers) or not in_event_loop())
        with self._lock:
            callers = dict(self._callers)
            for accepted, _ in callers.values():
                with suppress(OSError):
                    accepted.shutdown(socket.SHUT_RD)
        for thread, (accepted, _) in callers.items():
            # A child that has been stopped would never take its answer.
            thread.join(1)
            with self._lock, suppress(OSError):
                accepted.shutdown(socket.SHUT_RDWR)
            thread.join()

    def disown(self) -> None:
        """Close a forked child's copies of the sockets, which would outlive the parent."""
        self._listener.socket.close()
        for accepted, connection in self._callers.values():
            accepted.close()
            connection.close()

    def _accept(self) -> None:
        with self._lock, suppress(OSError):
            accepted = self._listener.accept()
            thread = threading.Thread(target=self._converse, name="jevsim-child", daemon=True)
            self._callers[thread] = accepted, Connection(socket.dup(accepted.fileno()))
            thread.start()

    def _converse(self) -> None:
        accepted, connection = self._callers[threading.current_thread()]
        try:
            deliver_challenge(connection, self._key)
            answer_challenge(connection, self._key)
            while True:
                connection.send_bytes(self._outcome(connection.recv_bytes()))
        except (*_BROKEN, AssertionError):
            pass
        finally:
            with self._lock:
                del self._callers[threading.current_thread()]
                accepted.close()
                connection.close()

    def _outcome(self, call: bytes) -> bytes:
        """Run a pickled call, and return its pickled result and exception."""
        try:
            method, args, kwargs = pickle.loads(call)
            return pickle.dumps((method(self._service, *args, **kwargs), None))
        except Exception as error:
            return pickle.dumps((None, error))


class ChannelClient(Generic[Service]):
    """The child's end. Threads that call at once each take a connection."""

    def __init__(self, port: int, key: bytes) -> None:
        self._port = port
        self._key = key
        self._idle: list[Connection] = []

    def call(
        self,
        method: Callable[Concatenate[Service, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run a method of the parent's service there, and return or raise what it does."""
        message = pickle.dumps((method, args, kwargs))
        connection = None
        try:
            connection = self._connection()
            connection.send_bytes(message)
            result, failure = pickle.loads(connection.recv_bytes())
        except BaseException as error:
            # An answer that is still to come must not be taken for the next call's.
            if connection:
                connection.close()
            if isinstance(error, _BROKEN):
                raise BlockEndedError from None
            raise
        self._idle.append(connection)
        if failure:
            raise failure
        return cast(Result, result)

    def disown(self) -> None:
        """Drop a forked child's copies of the connections, which carry its parent's answers."""
        self._idle = []

    def _connection(self) -> Connection:
        """Return an idle connection that is still open, or else make a new one."""
        with suppress(IndexError):
            # The parent closes its end between blocks, which makes ours readable.
            while (connection := self._idle.pop()).poll():
                connection.close()
            return connection
        made = _new_socket()
        try:
            made.connect((HOST, self._port))
            connection = Connection(made.detach())
        finally:
            made.close()
        # By now a stranger may have the port, and never speak.
        if not connection.poll(60):
            raise TimeoutError
        answer_challenge(connection, self._key)
        deliver_challenge(connection, self._key)
        return connection


def _new_socket() -> socket.SocketType:
    """Make a plain socket, which neither our guard nor a test's ban on sockets replaces."""
    made = socket.SocketType(socket.AF_INET, socket.SOCK_STREAM)
    made.setblocking(True)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return made
