"""Hooks that let the clients of Groq, Together and the like start offline without a key."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.placeholders import HOSTED_CLIENTS
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.credentials import PLACEHOLDER_KEY

MODULES = tuple(HOSTED_CLIENTS)


def targets(name: str, module: Any) -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    """Yield each function of a module to replace: its owner, its name and its hook."""
    classes, variable = HOSTED_CLIENTS.get(name, ((), ""))
    for client in classes:
        if isinstance(owner := getattr(module, client, None), type):
            yield owner, "__init__", partial(_hook, variable)


def _hook(variable: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def initialise(client: Any, *args: Any, **options: Any) -> Any:
        has_key = options.get("api_key") or os.environ.get(variable)
        # OpenAI's keys are stood in for whenever any are.
        if not has_key and OPEN_BLOCKS.stand_in_for(PROVIDERS["openai"]):
            options["api_key"] = PLACEHOLDER_KEY
        return original(client, *args, **options)

    return initialise
