"""The user's function: its name, its import, and calling it whether it is sync or async."""

import asyncio
import inspect
import re
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.judges.importing import import_function, names_of_function

_NAMED = re.compile(r"python:(\w+(?:\.\w+)*):([\w.]+)")


class Application:
    """A function that was given, or named as python:MODULE:FUNCTION. Making one imports nothing."""

    def __init__(self, given: str | Callable[..., Any], folders: Sequence[Path]) -> None:
        self._folders = folders
        self._function = None
        if callable(given):
            self._function = given
            self._module, self._path = names_of_function(given)
        elif (parts := _NAMED.fullmatch(str(given))) and not parts[1].endswith(".py"):
            self._module, self._path = parts.groups()
        else:
            raise InputError(
                f"the application {clip(repr(given))} is not python:MODULE:FUNCTION. For `answer` "
                "in shop/bot.py, write python:shop.bot:answer."
            )
        self.name = f"python:{self._module}:{self._path}"

    def load(self) -> Callable[..., Any]:
        """Return the function, and refuse one that can't be called with a case."""
        function = self._function or import_function(
            self._module, self._path, self._folders, "application"
        )
        try:
            inspect.signature(function, follow_wrapped=False).bind({})
        except TypeError as error:
            raise InputError(
                f"the application {self.name} must take one argument, the case as a dict: {error}."
            ) from None
        except ValueError:
            # A function in C may have no signature.
            pass
        return function


class Finisher:
    """Waits for a result that is async, and joins one that is a stream of texts.

    All cases share one event loop, as an async client belongs to the loop that first uses it. The
    loop has a thread of its own, since a notebook's or a test's may be running in the caller's.
    """

    def __init__(self) -> None:
        self._loop: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        loop, done = self._loop.result()
        loop.call_soon_threadsafe(done.set)
        self._thread.join()

    def finish(self, result: Any) -> Any:
        if inspect.isawaitable(result) or isinstance(result, AsyncIterator):
            loop, _ = self._loop.result()
            result = asyncio.run_coroutine_threadsafe(_awaited(result), loop).result()
        return "".join(result) if isinstance(result, Iterator) else result

    def _serve(self) -> None:
        async def wait() -> None:
            done = asyncio.Event()
            self._loop.set_result((asyncio.get_running_loop(), done))
            await done.wait()

        asyncio.run(wait())


async def _awaited(result: Any) -> Any:
    try:
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, AsyncIterator):
            return "".join([part async for part in result])
    except SystemExit as error:
        # It would stop the loop under the other cases.
        raise RuntimeError(f"SystemExit({error.code!r})") from error
    return result
