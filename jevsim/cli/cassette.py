"""The `jevsim cassette` commands that list, check and rewrite cassettes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jevsim.cli.cassette_review import diff, drift
from jevsim.cli.cassette_tables import show_changes, show_exchange, show_index, show_overviews
from jevsim.cli.options import PATH
from jevsim.cli.output import DataPath
from jevsim.cli.redaction_options import redaction_options, redactor_from, volatile_option
from jevsim.core.errors import GATE_FAILED, InputError
from jevsim.core.files import refuse_overwrite
from jevsim.core.text import clip, plural
from jevsim.evals.report.console import say, warn
from jevsim.record.backends.options import host_patterns
from jevsim.record.cassette import rewriting
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.overview import find_cassettes, overview, select
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.used_keys import read_used_keys
from jevsim.record.cassette.verification import verify as verify_cassette

if TYPE_CHECKING:
    from jevsim.record.cassette.importing import Recordings

Paths = tuple[Path, ...]
Names = tuple[str, ...]

_MOST_FINDINGS = 20

_paths = click.argument("paths", type=PATH, nargs=-1, metavar="[PATH]...")
_sources = click.argument("sources", type=PATH, nargs=-1, required=True, metavar="SOURCE...")
_output = click.option(
    "-o",
    "--out",
    "output",
    type=DataPath("Name a .jsonl file."),
    required=True,
    metavar="CASSETTE",
    help="The cassette to add to. It is created if need be.",
)


@click.group("cassette")
def command() -> None:
    """Inspect, compare, check, prune, merge and import cassettes.

    A PATH is a cassette, or a folder to search for them.
    """


command.add_command(diff)
command.add_command(drift)


@command.command("list")
@_paths
def list_cassettes(paths: Paths) -> None:
    """Sum up each cassette, by default those under this folder."""
    show_overviews({path: overview(path) for path in find_cassettes(paths or [Path()])})


@command.command()
@click.argument("cassette", type=PATH)
@click.argument("which", required=False, metavar="[LINE|KEY]")
def show(cassette: Path, which: str | None) -> None:
    """List a cassette's exchanges, or print one in full."""
    if which is None:
        show_index(read_exchanges(cassette))
        return
    for index, exchange in enumerate(select(cassette, which)):
        if index:
            say()
        show_exchange(exchange)


@command.command()
@_paths
@redaction_options
def verify(paths: Paths, secret_variables: Names, fields: Names) -> None:
    """Find damaged lines, invalid answers and leaked keys.

    It changes nothing, and exits with 1 if it finds any.
    """
    sound = True
    for path in find_cassettes(paths or [Path()]):
        redactor = redactor_from(secret_variables, fields, cassette=path)
        count, findings = verify_cassette(path, redactor)
        if findings:
            sound = False
        for finding in findings[:_MOST_FINDINGS]:
            say(f"{path}, line {finding.line}: {finding.message}")
        found = plural(len(findings), "problem") if findings else "no problems"
        if len(findings) > _MOST_FINDINGS:
            found += f" (the first {_MOST_FINDINGS} are shown)"
        say(f"{path}: {plural(count, 'exchange')}, {found}.", "red" if findings else "green")
    if not sound:
        click.get_current_context().exit(GATE_FAILED)


@command.command()
@_paths
@click.option(
    "--used",
    "used_files",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Also drop what none of these lists, from `pytest --jevsim-used`, `run --used` or "
    "`exec --used`.",
)
@click.option(
    "--answered-by",
    "models",
    multiple=True,
    metavar="MODEL",
    help="Also drop this model's answers, so that the next recording asks again.",
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@redaction_options
def prune(
    paths: Paths,
    used_files: Paths,
    models: Names,
    dry_run: bool,
    secret_variables: Names,
    fields: Names,
) -> None:
    """Drop torn lines and superseded failures, and scrub the rest again.

    With --used and no PATH, it prunes the cassettes that FILE names.
    """
    if not paths and not used_files:
        raise InputError("there is nothing to prune. Name a cassette, a folder or --used FILE.")
    used = read_used_keys(used_files)
    cassettes = list(find_cassettes(paths)) if paths else list(filter(Path.exists, used))
    if not cassettes:
        raise InputError("no cassette that --used names exists. Write that file again.")
    if models:
        _check_models(models, cassettes)
    for path in cassettes:
        listed = used.get(path.resolve())
        if used_files and listed is None:
            warn(f"--used says nothing of {path}, so none of its answers is dropped.")
        redactor = redactor_from(secret_variables, fields, cassette=path)
        changes = rewriting.prune(path, redactor, listed, answered_by=models, dry_run=dry_run)
        show_changes(path, changes, dry_run=dry_run)
        if changes.unlisted:
            warn(
                f"{path}: kept {plural(changes.unlisted, 'exchange')} that may be newer than the "
                "list of used keys. Write that list again."
            )
        if listed and not (listed.used or dry_run) and rewriting.remove_if_empty(path):
            say(f"{path} is deleted, as nothing uses it.")


def _check_models(models: Names, cassettes: list[Path]) -> None:
    """Refuse a model that answered nothing in these cassettes, which is most likely a typo."""
    known = sorted({model for path in cassettes for model in overview(path).models})
    unknown = [model for model in models if model not in known]
    if unknown:
        raise InputError(
            f"nothing here was answered by {clip(unknown[0])!r}. Name one that did answer: "
            f"{clip(', '.join(known), 300) or 'there is none'}."
        )


@command.command()
@click.argument("paths", type=PATH, nargs=-1, required=True, metavar="PATH...")
@volatile_option
@click.option("--undo", is_flag=True, help="Let nothing be volatile.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
def rekey(paths: Paths, volatile: Names, undo: bool, dry_run: bool) -> None:
    """Key what is recorded by another volatile setting.

    Give the whole setting, since it replaces the earlier one. No value is lost.
    """
    if undo == bool(volatile):
        raise InputError("give either the setting, as in --volatile uuid, or --undo.")
    for path in list(find_cassettes(paths)):
        redactor = redactor_from((), (), volatile, cassette=path)
        show_changes(path, rewriting.rekey(path, redactor, dry_run=dry_run), dry_run=dry_run)


@command.command()
@_sources
@_output
@redaction_options
def merge(sources: Paths, output: Path, secret_variables: Names, fields: Names) -> None:
    """Add other cassettes' exchanges to a cassette.

    What it holds already stays first, and is not added again. A SOURCE may be a folder.
    """
    redactor = redactor_from(secret_variables, fields, cassette=output)
    paths = list(find_cassettes(sources))
    # Read once beforehand, so that a bad source leaves no empty cassette behind.
    for path in paths:
        overview(path)
    exchanges = ((exchange for _, exchange in read_exchanges(path)) for path in paths)
    show_changes(output, rewriting.add(output, exchanges, redactor))


@command.command("import")
@_sources
@click.option(
    "-o",
    "--out",
    "output",
    type=DataPath("Name a .jsonl file or a folder.", path_type=str),
    required=True,
    metavar="CASSETTE|FOLDER/",
    help="The cassette to add to, or a folder that gets one for each file.",
)
@click.option("--model", help="The model that was asked for, where a source doesn't say.")
@click.option(
    "--record-host",
    "hosts",
    multiple=True,
    metavar="HOST",
    help="Also keep a vcrpy cassette's traffic with this host, for `record_hosts`.",
)
@redaction_options
@volatile_option
def import_recordings(
    sources: Paths,
    output: str,
    model: str | None,
    hosts: Names,
    secret_variables: Names,
    fields: Names,
    volatile: Names,
) -> None:
    """Add another tool's recordings to a cassette, or each to its own in a folder.

    A SOURCE is a vcrpy or cassetter cassette, a folder of them, a jevkit .jevl file, or a jevassert
    pack: its folder, or a file of predictions in it.
    """
    from jevsim.record.cassette.import_targets import reconciled

    patterns = host_patterns("--record-host", hosts)
    planned = {}
    reordered = 0
    # Everything is read first, so that a bad source leaves nothing half imported.
    for target, files in _targets(sources, output).items():
        refuse_overwrite(target, *files)
        redactor = redactor_from(
            secret_variables, fields, volatile, cassette=target, importing=True
        )
        found = {}
        for file in files:
            recordings = _read_source(file, redactor, model, patterns)
            for reason, count in recordings.skipped.items():
                say(f"{file}: {count:,} left out: {reason}.")
            reordered += recordings.reordered
            found[file] = recordings.exchanges
        # Several runs of a judge are repeats, where several tests' cassettes are not.
        of_tests = {file: found[file] for file in files if not _is_judges(file)}
        of_judges = [found[file] for file in files if _is_judges(file)]
        if any(found.values()):
            planned[target] = ([*reconciled(target, of_tests), *of_judges], redactor)
    if not planned:
        raise InputError("there is no Jev or LLM exchange to import. Check the source.")
    for target, (exchanges, redactor) in planned.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        show_changes(target, rewriting.add(target, exchanges, redactor))
    if reordered:
        warn(
            f"`parsed_body` has lost the order of a schema's fields in "
            f"{plural(reordered, 'request')}. Where the code sends another order, "
            "`pytest --jevsim-accept` mends the miss."
        )


def _targets(sources: Paths, output: str) -> dict[Path, list[Path]]:
    """List the files to import, by the cassette that they go to."""
    from jevsim.record.cassette.import_targets import target_in
    from jevsim.record.cassette.vcr_file import find_vcr_files

    place = Path(output)
    folders = [source for source in sources if source.is_dir() and not _is_pack(source)]
    is_folder = place.is_dir() or output.endswith(("/", os.sep)) or (folders and not place.suffix)
    targets: dict[Path, list[Path]] = {}
    for source in dict.fromkeys(sources):
        files, root = [source], source.parent
        if source in folders:
            files, root = [*find_vcr_files(source), *sorted(source.rglob("*.jevl"))], source
        if not files:
            raise InputError(
                "this folder holds no vcrpy cassette, and no pack.yaml. Name another.", source
            )
        for file in files:
            targets.setdefault(target_in(place, file, root) if is_folder else place, []).append(
                file
            )
    return targets


def _is_pack(source: Path) -> bool:
    """Tell whether a source is a jevassert pack's folder, or a file in one."""
    if source.is_dir():
        return (source / "pack.yaml").exists()
    return (source.suffix == ".jsonl" or source.name == "pack.yaml") and source.exists()


def _is_judges(source: Path) -> bool:
    return _is_pack(source) or source.suffix.lower() == ".jevl"


def _read_source(source: Path, redactor: Redactor, model: str | None, hosts: Names) -> "Recordings":
    """Read one SOURCE of `import`. A jevassert pack holds cases too, so `evals` reads it."""
    from jevsim.record.cassette import importing

    importing.refuse_cassette(source)
    if _is_pack(source):
        from jevsim.evals.importers.runs.jevassert_pack import pack_exchanges

        calls = (
            importing.jev_call(call.request, call.response, call.latency_ms)
            for call in pack_exchanges(source, model)
        )
        return importing.as_recordings(calls, redactor)
    return importing.read_recordings(source, redactor, model, hosts)
