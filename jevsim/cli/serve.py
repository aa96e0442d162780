"""The `jevsim serve` command, which runs the server until it is interrupted."""

from collections.abc import Mapping
from typing import Any

import click

from jevsim.cli.serving import open_app, serving_options, show_summary
from jevsim.cli.waiting import wait_for_interrupt
from jevsim.core.errors import INCOMPLETE, InputError
from jevsim.evals.report.console import say, warn
from jevsim.record.backends.backend import Backend
from jevsim.record.intercept.server.app import AppServer
from jevsim.record.intercept.server.command import server_variables


@click.command("serve")
@serving_options
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    metavar="N",
    help="0 takes a free one.  [default: 8642]",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="Another name by which clients may call this server.",
)
def command(port: int, host: str, hosts: tuple[str, ...], **options: Any) -> None:
    """Serve Jev and LLM routes until interrupted.

    The first line printed ends in the server's address. It exits with 2 if any request missed.
    """
    if not host.strip():
        raise InputError("--host is empty. To listen on every address, give 0.0.0.0.")
    app = open_app(options, (host, *hosts))
    app.backend.misses.explains_all = True
    with app.backend as backend, AppServer(app, host, port) as server:
        wait_for_interrupt(lambda: _announce(server.url, host, backend, app.upstreams))
    show_summary(app)
    if backend.misses.count or app.failures:
        click.get_current_context().exit(INCOMPLETE)


def _announce(url: str, host: str, backend: Backend, upstreams: Mapping[str, str]) -> None:
    """Print the server's address, the variables that point clients at it, and its upstreams."""
    say(f"Serving in the {backend.mode} mode on {url}")
    for variable, value in server_variables(url, backend).items():
        say(f"  export {variable}={value}")
    for name, upstream in upstreams.items():
        say(f"Forwarding {name} requests to {upstream}")
    if host not in ("127.0.0.1", "::1", "localhost"):
        warn("the server asks for no password. Whoever can reach it can use the cassette.")
