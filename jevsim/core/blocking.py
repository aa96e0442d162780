"""Marking the few waits for the disk that jevsim makes on purpose, even in an event loop.

Opening a block reads its files, and a recording syncs each exchange before its caller sees it. If
the loop ran on meanwhile, other tasks would get ahead of that caller, and a replay could not repeat
their order. blockbuster fails a test for any such wait, but it is there to judge the code under
test, so it is not shown these.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def may_block(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Exempt a function from blockbuster. It must use no event loop and call no user's code."""

    @wraps(function)
    def exempt(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
        __tracebackhide__ = True
        if "blockbuster" not in sys.modules:
            return function(*args, **options)
        import asyncio

        # It watches only a thread in which a loop is running.
        loop = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        try:
            return function(*args, **options)
        finally:
            asyncio._set_running_loop(loop)

    return exempt
