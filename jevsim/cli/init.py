"""`jevsim init`"""

import os
import shlex
from pathlib import Path

import click

from jevsim.cli.options import PATH
from jevsim.core.bundled import CASSETTES, FIXTURES
from jevsim.core.errors import InputError
from jevsim.core.files import replacing
from jevsim.evals.report.console import say


@click.command("init")
@click.argument("folder", type=PATH, default=".")
def command(folder: Path) -> None:
    """Copy the example project into FOLDER (default: here). It never overwrites a file."""
    files = {path.name: path.read_bytes() for path in sorted((FIXTURES / "example").glob("*.*"))}
    files["open-judges.jsonl"] = (CASSETTES / "open-judges.jsonl").read_bytes()
    files["cassette.jsonl"] = b""
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise InputError(
            f"it already has {', '.join(taken)}, so nothing was written. "
            "Name another folder, as in `jevsim init example`.",
            folder.absolute(),
        )
    for name, content in files.items():
        with replacing(folder / name) as stream:
            stream.write(content)
        say(f"Wrote {folder / name}")
    say("\nNext:", "bold")
    if folder != Path():
        say(f"  cd {shlex.quote(str(folder))}")
    say(
        "  jevsim run --config open-judges.toml  # replays an open model, no key\n"
        "  jevsim run --mode simulated           # free, no key\n"
        "  jevsim run --mode record              # asks Jev; needs TYPESAFE_API_KEY\n"
        "  jevsim run --mode replay              # once recorded, needs no key"
    )
