"""`jevsim reproduce`."""

import click

from jevsim.errors import GATE_FAILED
from jevsim.experiments.reproduce import reproduce
from jevsim.formats.manifests import bundled_manifests, find_manifest, read_manifest
from jevsim.report.console import console, say
from jevsim.report.reproductions import show_manifests, show_reproduction, show_summary


@click.command("reproduce")
@click.argument("name", required=False)
@click.option("--list", "listing", is_flag=True, help="Name the reproductions, and run none.")
def command(name: str | None, listing: bool) -> None:
    """Recompute published figures and check them, offline and with no key.

    NAME is a bundled reproduction or the path of a manifest. Without it, all the bundled ones
    run. The exit code is 1 if a figure does not match.
    """
    paths = list(bundled_manifests().values()) if name is None else [find_manifest(name)]
    if listing:
        show_manifests({path.stem: read_manifest(path) for path in paths})
        return
    results = []
    for path in paths:
        results.append(reproduce(path))
        show_reproduction(results[-1])
        if name is None:
            say()
            console().rule(style="dim")
    if name is None:
        show_summary(results)
    if not all(result.passed for result in results):
        raise click.exceptions.Exit(GATE_FAILED)
