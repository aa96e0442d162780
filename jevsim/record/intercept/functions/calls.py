"""One call of a recorded function inside a block."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import msgspec

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.backend import Miss
from jevsim.record.backends.context import with_caller
from jevsim.record.backends.order.callers import unreplayed
from jevsim.record.backends.recorder import Forward
from jevsim.record.intercept.arrival import (
    arriving,
    arriving_async,
    in_turn,
    in_turn_async,
    is_cancellation,
)
from jevsim.record.intercept.block import Block, raise_to_client
from jevsim.record.intercept.functions import exceptions, values
from jevsim.record.intercept.functions.keys import KeyBuilder
from jevsim.record.intercept.tools import running_function
from jevsim.record.providers.tools import RAISED

__tracebackhide__ = True

_AFRESH = "record afresh (pytest --jevsim-rerecord), or give it another version="


def begin(
    block: Block,
    key_builder: Callable[[], KeyBuilder],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> "FunctionCall":
    """Look a call up in the block, which fails if the call can't be keyed or is a miss."""
    try:
        return FunctionCall(block, key_builder(), args, kwargs)
    except InputError as error:
        _fail(block, error)
    except JevsimError as error:
        raise_to_client(error)


class FunctionCall:
    """A call that has been looked up, and that `finish` replays or records."""

    def __init__(
        self, block: Block, key_builder: KeyBuilder, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._block = block
        self._name = key_builder.name
        block.tools.claim(key_builder.name, key_builder.closure)
        self._read: Callable[[], Request] = lambda: key_builder.request(args, kwargs)
        self._request = self._read()
        self._outcome = self._look_up()

    def finish(self, function: Callable[[], Any]) -> Any:
        """Return or raise, in its turn, what the function does or did."""
        self._outcome = in_turn(self._look_up, self._outcome)
        if isinstance(self._outcome, Reply):
            return self._replay()
        with self._running(), arriving(self._outcome), unreplayed():
            result = function()
        return self._keep(result)

    async def finish_async(self, function: Callable[[], Awaitable[Any]]) -> Any:
        self._outcome = await in_turn_async(self._look_up, self._outcome)
        if isinstance(self._outcome, Reply):
            return self._replay()
        with self._running():
            async with arriving_async(self._outcome):
                with unreplayed():
                    result = await function()
        return self._keep(result)

    def _look_up(self) -> Reply | Forward:
        backend = self._block.backend
        outcome = backend.look_up(with_caller(backend, self._request))
        if isinstance(outcome, Miss):
            raise backend.misses.error_for_latest(outcome.request)
        return outcome

    def _replay(self) -> Any:
        """Return or raise what the function did when it was recorded."""
        assert isinstance(self._outcome, Reply)
        if self._outcome.ok:
            return self._rebuilt(self._outcome.content, "returned", values.decode)
        error = self._rebuilt(self._outcome.content, "raised", exceptions.rebuild)
        self._caution(
            f"raised its recorded {type(error).__name__}, and was not called. To call it again, "
            f"{_AFRESH}."
        )
        raise error

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Store the exception that the function raises, if any."""
        try:
            with running_function(self._name):
                yield
        except JevsimError:
            raise
        except Exception as error:
            stored, lost = exceptions.describe(error)
            self._store(RAISED, msgspec.json.encode({"raised": stored}))
            if lost:
                self._caution(
                    f"raised {type(error).__name__}, which will replay without its "
                    f"{', '.join(lost)}. If the caller needs that, raise an exception of your own."
                )
            raise
        except BaseException as error:
            if not (is_cancellation(error) and self._outcome.turn):
                self._caution("was interrupted, so that call won't replay.")
            raise

    def _keep(self, result: Any) -> Any:
        """Store the result, and return it as a replay will give it, which is without secrets."""
        try:
            content = msgspec.json.encode({"returned": values.encode(result)})
        except values.UnrecordableError as error:
            if self._outcome.turn:
                self._outcome.turn.leave()
            message = (
                f"{self._name} returned {error}, which can't be recorded. Return JSON-like "
                "values, dataclasses or pydantic models."
            )
            _fail(self._block, InputError(message))
        kept = self._store(200, content)
        return result if kept == content else self._rebuilt(kept, "returned", values.decode)

    def _store(self, status: int, content: bytes) -> bytes:
        """Store the outcome, and warn if the function has changed its arguments."""
        assert isinstance(self._outcome, Forward)
        try:
            kept = self._outcome.begin(status, {"content-type": "application/json"}).finish(content)
        except JevsimError as error:
            _fail(self._block, error)
        with suppress(InputError):
            if self._read().body == self._request.body:
                return kept
        self._caution("changed its arguments, which a replay won't do. Return the new value.")
        return kept

    def _rebuilt(self, content: bytes, field: str, rebuild: Callable[[Any], Any]) -> Any:
        try:
            return rebuild(msgspec.json.decode(content)[field])
        except (
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ) as error:
            message = f"what {self._name} {field} can't be rebuilt: {error}. Otherwise {_AFRESH}."
            _fail(self._block, InputError(message))

    def _caution(self, words: str) -> None:
        self._block.backend.caution(f"{self._name} {words}")


def _fail(block: Block, error: JevsimError) -> NoReturn:
    """Fail the block as well as raising, since agents catch whatever a tool raises."""
    block.fail_for(error)
    raise_to_client(error)
