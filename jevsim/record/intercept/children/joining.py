"""Putting a new Python interpreter in the block that started it. `startup/` calls this."""

import os
from contextlib import suppress

from jevsim.record.intercept import hooks
from jevsim.record.intercept.children.channel import BlockEndedError
from jevsim.record.intercept.children.child import become_child
from jevsim.record.intercept.children.config import VARIABLE, decode_config, undo_redirection
from jevsim.record.intercept.children.parent import Parent
from jevsim.record.intercept.fence import FENCE
from jevsim.record.providers.credentials import PLACEHOLDER_KEY


def join(encoded: str) -> None:
    """Install the hooks, and restore the environment that the parent changed.

    The hooks see every request, so this process needs no variables that point at a server. It
    withholds the real keys itself, so that a block of its own can record with them.
    """
    config = decode_config(encoded)
    child = become_child(config)
    hooks.install()
    undo_redirection(os.environ, config)
    if VARIABLE in os.environ:
        # A process that this one starts by means that we don't see can then still join.
        os.environ[VARIABLE] = child.config.encode()
    with suppress(BlockEndedError):
        if config.withheld is not None:
            for name, key in child.parent.call(Parent.withheld_keys, config.withheld).items():
                if os.environ.get(name) == PLACEHOLDER_KEY:
                    os.environ[name] = key
        blocks = child.blocks()
        FENCE.update(blocks)
        for block in blocks:
            FENCE.supply_keys(block)
