"""Stand-ins for the credentials without which clients refuse to start. None is ever sent."""

import os
from collections.abc import Iterator, Mapping

import msgspec

from jevsim.core.wire.messages import Reply
from jevsim.record.backends.backend import Backend
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.provider import Json, Provider


class Placeholders:
    """The placeholders that have been put in the environment, for variables that were not set."""

    def __init__(self) -> None:
        # What each variable held before, and the placeholder that it has now.
        self._replaced: dict[str, tuple[str | None, str]] = {}

    def supply(self, placeholders: Mapping[str, str]) -> None:
        for name, placeholder in placeholders.items():
            if not os.environ.get(name, "").strip():
                self._replaced[name] = os.environ.get(name), placeholder
                os.environ[name] = placeholder

    def withdraw(self) -> None:
        """Restore each variable, unless the code has set it since."""
        while self._replaced:
            name, (before, placeholder) = self._replaced.popitem()
            if os.environ.get(name) != placeholder:
                continue
            if before is None:
                del os.environ[name]
            else:
                os.environ[name] = before
        for provider in PROVIDERS.values():
            provider.forget_placeholders()


def wanted_providers(backend: Backend) -> Iterator[Provider]:
    """Yield the providers that an offline backend could answer."""
    recorded = backend.cassette.paths if backend.cassette and not backend.simulation else None
    return (provider for provider in PROVIDERS.values() if provider.is_wanted(recorded))


def placeholder_reply(content: str | Json) -> Reply:
    """Make the reply to a client that asks a service for its credentials."""
    # Google's libraries know a metadata server by this header.
    headers = {"metadata-flavor": "Google"}
    if isinstance(content, str):
        return Reply(200, headers | {"content-type": "text/plain"}, content.encode())
    return Reply(200, headers | {"content-type": "application/json"}, msgspec.json.encode(content))
