"""The server in this process, set up by the options of `jevsim serve`."""

from contextlib import contextmanager

import click

from jevsim.cli.serve import command
from jevsim.cli.serving import open_door
from jevsim.harness.server.app import App
from jevsim.harness.server.running import Server


def upstream_flags(url):
    """Every API's upstream, so that no default can be called."""
    return [
        *("--typesafe-upstream", url),
        *("--openai-upstream", f"{url}/v1"),
        *("--anthropic-upstream", url),
    ]


@contextmanager
def serving(mode, *flags, upstream=None):
    """The server, with `log` and `harness` added. The online modes need an `upstream`."""
    assert upstream or mode in ("replay", "simulated")
    words = ["--mode", mode, *map(str, flags), *(upstream_flags(upstream) if upstream else ())]
    context = click.Context(command)
    command.parse_args(context, words)
    door, upstreams = open_door(context.params, most_explained=5)
    log = []
    app = App(door, upstreams, context.params["hosts"], log.append)
    with door.harness, Server(app) as server:
        server.log, server.harness = log, door.harness
        yield server
