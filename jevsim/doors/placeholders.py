"""Stand-ins for the credentials without which clients refuse to start. None is ever sent."""

from collections.abc import Iterator

import msgspec

from jevsim.backends.backend import Backend
from jevsim.protocol.messages import Reply
from jevsim.providers import PROVIDERS
from jevsim.providers.provider import Json, Provider


def wanted_providers(backend: Backend) -> Iterator[Provider]:
    """Those that an offline backend could answer."""
    recorded = backend.cassette.paths if backend.cassette and not backend.simulation else None
    return (provider for provider in PROVIDERS.values() if provider.is_wanted(recorded))


def placeholder_reply(content: str | Json) -> Reply:
    # Google's libraries know a metadata server by this header.
    headers = {"metadata-flavor": "Google"}
    if isinstance(content, str):
        return Reply(200, headers | {"content-type": "text/plain"}, content.encode())
    return Reply(200, headers | {"content-type": "application/json"}, msgspec.json.encode(content))
