"""Keeping waits for the disk and for threads out of the application's event loop."""

import sys
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def in_event_loop() -> bool:
    """Tell whether asyncio is running a loop in this thread, without importing it."""
    asyncio = sys.modules.get("asyncio")
    return bool(asyncio and asyncio._get_running_loop())


async def off_the_loop(work: Callable[[], Result]) -> Result:
    """Do some work in a thread of its own, while asyncio's loop runs on."""
    if not in_event_loop():
        return work()
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    # The loop's own pool would keep its thread after the block.
    pool = ThreadPoolExecutor(1)
    try:
        return await asyncio.wrap_future(pool.submit(work))
    finally:
        pool.shutdown(wait=False)
