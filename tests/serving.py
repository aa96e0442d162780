"""The server in this process, set up by the options of `jevsim serve`."""

from contextlib import contextmanager
from unittest.mock import patch

import click

from jevsim.cli.serve import command
from jevsim.cli.serving import open_app
from jevsim.record.intercept.server.app import AppServer
from jevsim.record.providers import PROVIDERS


def upstream_flags(url):
    """Every API's upstream, so that no default can be called."""
    return [
        word
        for name, provider in PROVIDERS.items()
        for word in (f"--{name}-upstream", url + provider.prefix * (name != "azure"))
    ]


@contextmanager
def serving(mode, *flags, upstream=None):
    """The server, with `log` and `backend` added. The online modes need an `upstream`."""
    assert upstream or mode in ("replay", "simulated")
    words = ["--mode", mode, *map(str, flags), *(upstream_flags(upstream) if upstream else ())]
    context = click.Context(command)
    command.parse_args(context, words)
    log = []
    with patch("jevsim.cli.serving.log", log.append):
        app = open_app(context.params, context.params["hosts"])
    with app.backend, AppServer(app) as server:
        server.log, server.backend = log, app.backend
        yield server
