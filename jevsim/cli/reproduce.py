"""`jevsim reproduce`."""

import click

from jevsim.core.errors import GATE_FAILED
from jevsim.evals.publish.manifests import bundled_manifests, find_manifest, read_manifest
from jevsim.evals.publish.report import manifest_list, reproduction_report, summary_table
from jevsim.evals.publish.reproduce import reproduce
from jevsim.evals.report.console import say
from jevsim.evals.report.terminal import show_blocks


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
        show_blocks(*manifest_list({path.stem: read_manifest(path) for path in paths}))
        return
    results = []
    for path in paths:
        results.append(reproduce(path))
        reproduction_report(results[-1]).show()
        if name is None:
            say("\n")
    if name is None:
        show_blocks(summary_table(results))
    if not all(result.passed for result in results):
        raise click.exceptions.Exit(GATE_FAILED)
