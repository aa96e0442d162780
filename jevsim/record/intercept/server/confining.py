"""Keeping the command of an offline `jevsim exec` from going round the server."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from jevsim.core.text import clip, printable
from jevsim.core.wire.messages import HttpRequest
from jevsim.record.intercept.hosts import AllowedHosts, BlockedError
from jevsim.record.intercept.proxy import RefusingProxy
from jevsim.record.intercept.unrecordable import calls_model


@contextmanager
def confining(allowed: AllowedHosts, report: Callable[[str], None]) -> Iterator[dict[str, str]]:
    """Run a proxy that refuses and reports models and other hosts, and give its variables."""

    def admit(request: HttpRequest) -> None:
        host = printable(clip(request.host, 255))
        if calls_model(request):
            remedy = "Have its client read the base URL's variable, which names the server."
        elif request.host not in allowed:
            remedy = f"To let it through, add --allow-hosts {host}."
        else:
            return
        message = f"blocked a connection to {host}, since this mode is offline. {remedy}"
        report(message)
        raise BlockedError(message)

    with closing(RefusingProxy(admit)) as proxy:
        yield proxy.variables()
