"""Keeping a command that serves alive until it is told to stop."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress

# A shell starts a background job with SIGINT ignored, so that one is set too.
_STOPS = (signal.SIGINT, signal.SIGTERM)


def wait_for_interrupt(announce: Callable[[], None]) -> None:
    """Call `announce`, and then sleep until SIGINT or SIGTERM.

    The handlers are set first, since a script may send its signal on reading the address.
    """
    earlier = [signal.signal(number, signal.default_int_handler) for number in _STOPS]
    with suppress(KeyboardInterrupt):
        announce()
        while True:
            time.sleep(60)
    for number, handler in zip(_STOPS, earlier, strict=True):
        signal.signal(number, handler)
