"""A hook that puts off loading a bundle of certificates until a connection needs it.

Each new HTTP client parses a hundred or more certificates, which takes ten times as long as the
rest of a replayed test, and an offline block seldom connects to anything.

A context that waits ends up trusting just what it would have: it loads what the file held when it
was named. Until then it trusts less, never more.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

MODULES = ("ssl",)

# Every connection goes through one of the first two, and the others report what is loaded.
_USES = ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats")
_CERTIFICATE = re.compile(
    rb"^-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+^-----END CERTIFICATE-----", re.MULTILINE
)
_MOST_BUNDLES = 8
# The files that have loaded without an error: the content of each, and its certificates.
_sound_bundles: list[tuple[bytes, str]] = []


def targets(name: str, module: Any) -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    """Yield each function of a module to replace: its owner, its name and its hook."""
    if name == "ssl":
        # truststore and gevent put a subclass in its place, which calls this one in the end.
        for kind in module.SSLContext.__mro__:
            if kind.__module__ == "ssl":
                yield kind, "load_verify_locations", partial(_hook, module.PROTOCOL_TLS_CLIENT)


def _hook(client_protocol: int, load: Callable[..., None]) -> Callable[..., None]:
    def load_verify_locations(
        context: Any, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        may_wait = cafile and cadata is None and context.protocol == client_protocol
        content = _content_of(cafile) if may_wait and _is_offline() else b""
        certificates = next((found for known, found in _sound_bundles if known == content), None)
        if certificates is None or _USES[0] in vars(context):
            # A file is really loaded the first time, so a missing or damaged one raises here.
            load(context, cafile, capath, cadata)
            if certificates is None:
                _remember(content)
            return
        if capath is not None:
            load(context, None, capath)
        _before_first_use(context, partial(load, context, cadata=certificates))

    return load_verify_locations


def _is_offline() -> bool:
    blocks = OPEN_BLOCKS.own()
    return bool(blocks) and all(block.backend.offline for block in blocks)


def _content_of(cafile: Any) -> bytes:
    """Read a bundle. One that can't be read, or only once as a pipe, counts as empty."""
    with suppress(OSError, TypeError, ValueError), open(os.fspath(cafile), "rb", 0) as file:  # noqa: PTH123
        if file.seekable():
            return file.readall()
    return b""


def _remember(content: bytes) -> None:
    """Note a sound bundle, unless it holds what only a file can give, such as revocations."""
    certificates = _CERTIFICATE.findall(content)
    if certificates and len(certificates) == content.count(b"-----BEGIN"):
        _sound_bundles.append((content, b"\n".join(certificates).decode()))
        del _sound_bundles[:-_MOST_BUNDLES]


def _before_first_use(context: Any, load: Callable[[], None]) -> None:
    """Have a context call `load` before it is used. This outlasts the hooks."""
    lock = threading.Lock()

    def use(name: str, *args: Any, **options: Any) -> Any:
        with lock:
            if name in vars(context):
                load()
                for other in _USES:
                    delattr(context, other)
        return getattr(context, name)(*args, **options)

    for name in _USES:
        setattr(context, name, partial(use, name))
