"""Write docs/reference.md from the code: `python -m scripts.reference`.

The commands come from click, the settings from `jevsim/core/settings.py`, the keys of a run from
`jevsim/evals/run/config.py` and the figures from `jevsim/evals/figures/table.py`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import msgspec

from jevsim.cli import JOBS, cli
from jevsim.core.settings import LIST_KINDS, ROWS, SUITE_ROWS, Entry, Row
from jevsim.evals.figures.figure import Figure, FigureGroup
from jevsim.evals.figures.format import EXIT_CODES
from jevsim.evals.figures.table import GROUPS, REQUIRED_CHECKS
from jevsim.evals.run.config import Config, Gates, ProviderSetting

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"

_TEXT = """\
# Reference

<!-- Written by `python -m scripts.reference`. Edit that script, or the code that it reads. -->

This page lists the [commands](#commands), the [settings](#settings) of the recorder, the keys of
[the project's file](#the-projects-file), and the [figures and gates](#figures-and-gates).

## Commands

A command exits with 0 when it is done, 1 when a gate has failed, 2 when its result is incomplete,
and 3 for bad usage or input. The name after `-o` chooses the format: `.html` or `.md` is a page,
and any other name is data. `jevsim COMMAND --help` says more about each command.

{commands}

### Shared flags

{shared_flags}

## Settings

These are the settings of [`jevsim.use`, `Transport` and the pytest plugin](testing.md), and of
[`serve` and `exec`](cassettes.md). A setting that the mode has no use for is ignored.

{settings}

These apply to a whole pytest run:

{suite}

### Where each one is given

The Python column has the keywords of `jevsim.use`, `Transport` and the marker. An empty cell means
that the setting can't be given there.

{spellings}

Lists add up over all the places that give them. For any other setting a marker or an argument wins,
then a flag, then pytest's configuration, and last the project's file. A path in a project's file
starts at that file's folder, and one in pytest's configuration at the root folder.

## The project's file

Put what holds for a whole project in its `jevsim.toml`. In `pyproject.toml`, the same keys go under
`[tool.jevsim]`.

```toml
dataset = "cases.jsonl"

[redact]
fields = ["email"]
secret_variables = ["SHOP_PASSWORD"]

[record]
volatile = ["uuid", "timestamp"]
allow_hosts = ["db"]
```

- `[redact]` holds for everything that writes or checks a cassette: blocks, tests and the metrics in
  them, the server, `jevsim run` and the `cassette` commands.
- `[record]` holds for `jevsim.use`, `Transport`, tests, `serve` and `exec`.
- The other keys belong to `jevsim run`. Its `seed` or `cassette` does not change what a test does.

A block or server that opens the run's own `cassette`, and is given no `volatile`, takes the run's,
because that cassette is keyed by it.

jevsim looks for project files in and above the working directory and the cassette's folder. It also
looks from the file that calls `jevsim.use` or `Transport`, from the script that was started, and
under pytest from the test's folder and the root folder. Each search ends at the root of a Git
repository. The lists of all the files that it finds add up. For any other setting the file nearest
to the code wins.

A project file that can't be read is an error, and so is a misspelt or misplaced `[redact]`. Nothing
is recorded until you correct it.

### The keys of a run

`jevsim run` reads the file that `--config` names. Without that flag it takes the first of
`jevsim.toml`, `jevsim.json`, `jevsim.config.json`, `jeval.config.json` and a `pyproject.toml` with
`[tool.jevsim]` that is in the working directory. Keys may be in camelCase or snake_case, and an
unknown key is an error. A flag wins over its key.

{run_keys}

## Figures and gates

A figure's key is its name in the `estimates` of the JSON file, where it stands with its denominator
and its 95% interval ([methods](methods.md)). A key means the same everywhere, so only its first row
explains it. A later row says which checks it counts there.

A gate sets a limit on a figure, and its column gives the exit code when the limit is missed. A
figure that is n/a passes no gate, and exits 2. In Python, `--min-recall` is `min_recall`.

{figures}
"""

_ENTRY_COLUMNS: dict[Entry, str] = {
    "python": "Python",
    "project": "`jevsim.toml`",
    "pytest_config": "pytest's configuration",
    "pytest_flag": "pytest's flag",
    "server": "`serve` and `exec`",
}

# The keys and their defaults are read from `Config`. A key that is missing here stops the script.
_RUN_KEYS = {
    "dataset": "The cases, as `--dataset`.",
    "rubrics": "What to check, as `--rubrics`.",
    "output": "The folder for runs, which is `runs` unless you name another.",
    "cassette": "The file to record to or replay from, as `--cassette`.",
    "labels": "The labels to benchmark the run against, as `--labels`.",
    "truth": "The labels that the simulator takes as the truth, as `--truth`.",
    "judge": "The judge, as `--judge`. A flag that names another drops `pricing` and "
    "`recalibration`, since they describe this one.",
    "recalibration": "By rubric, the `slope` and `shift` that `jevsim recalibrate` found.",
    "seed": "The simulator's seed.",
    "profile": "How the simulated judge behaves, as `--profile`.",
    "provider.mode": "The mode, as `--mode`. jeval's `fixture` means `simulated`.",
    "provider.model": "The model of Jev to ask for, or else `TYPESAFE_DEFAULT_MODEL`, or else "
    "`jev-latest`. It is part of each request's key.",
    "provider.reasonModel": "The LLM that writes the reasons of metric rubrics that name none.",
    "provider.fixtures": "A file of pinned answers for the simulated mode.",
    "provider.strictFixtures": "Make a question that has no pinned answer an error.",
    "thresholds": "`pass` (0.75) and `fail` (0.5), for rubrics that set none. They must sum to at "
    "least 1.",
    "concurrency": "Live requests at once, as `--concurrency`.",
    "timeoutMs": "How long to wait for each request to the judge.",
    "maxAttempts": "How often to try each request to the judge.",
    "digest": "Shorten long conversations. A table sets `maxChars` (110000) and `headShare`, and "
    "`false` turns it off.",
    "pricing": "`inputPerMillionTokensUsd`, `outputPerMillionTokensUsd`, `asOf` and `source`. "
    "Where Jev answered, the default is Jev's price.",
    "reasonPricing": "The same for the LLM that writes reasons, as `--reason-price`.",
    "provenance": "Anything that you want copied into the run.",
    "ci.allowErrors": "Let `--ci` pass although a required check ended in an error.",
    "ci.allowSkippedRequired": "Let `--ci` pass although a required check was skipped.",
    "ci.allowEmptyDataset": "Let `--ci` pass on a dataset with no cases.",
    "ci.allowSimulated": "Let `--ci` pass on simulated answers.",
    "ci.allowMixedModels": "Let `--ci` pass although the answers came from several versions of "
    "the judge's model.",
    "redact": "`fields` and `secretVariables` to keep out of the cassette, as above.",
    "volatile": "Values that are new on every run, as the setting of that name.",
}


class _Flag(NamedTuple):
    """A flag as `--help` describes it."""

    name: str
    usage: str
    meaning: str


def render() -> str:
    """Return the text of the page."""
    commands = {
        job: [found for name in names for found in _leaves(name, cli, click.Context(cli))]
        for job, names in JOBS.items()
    }
    users = defaultdict(list)
    for leaves in commands.values():
        for name, command in leaves:
            for flag in _flags(command):
                users[flag].append(name)
    shared = {flag: names for flag, names in users.items() if len(names) > 1}

    sections = []
    for job, leaves in commands.items():
        sections.append(f"### {job}")
        sections += [_command_section(name, command, shared) for name, command in leaves]
    shared_rows = [
        [f"`{flag.usage}`", _command_list(shared[flag]), flag.meaning] for flag in sorted(shared)
    ]
    settings = [[f"`{row.name}`", _default(row), _meaning(row)] for row in ROWS.values()]
    suite = [[_spellings(row), _meaning(row)] for row in SUITE_ROWS.values()]
    spellings = [[_spelling(row, entry) for entry in _ENTRY_COLUMNS] for row in ROWS.values()]
    return _TEXT.format(
        commands="\n\n".join(sections),
        shared_flags=_table(["Flag", "Commands", "Meaning"], shared_rows),
        settings=_table(["Setting", "Default", "Meaning"], settings),
        suite=_table(["Setting", "Meaning"], suite),
        spellings=_table(list(_ENTRY_COLUMNS.values()), spellings),
        run_keys=_table(["Key", "Default", "Meaning"], _run_key_rows(Config)),
        figures="\n\n".join(_figure_sections()),
    )


def _leaves(
    path: str, parent: click.Group, context: click.Context
) -> Iterator[tuple[str, click.Command]]:
    """Yield the command at this path or, if it is a group, each of its subcommands."""
    command = parent.get_command(context, path.split()[-1])
    if isinstance(command, click.Group):
        for name in command.commands:
            yield from _leaves(f"{path} {name}", command, context)
    elif command is not None:
        yield path, command


def _flags(command: click.Command) -> list[_Flag]:
    flags = []
    for param in command.params:
        record = param.get_help_record(click.Context(command))
        if isinstance(param, click.Option) and record:
            usage, meaning = record
            flags.append(_Flag(param.opts[-1], usage, _plain(meaning)))
    return flags


def _command_section(name: str, command: click.Command, shared: dict[_Flag, list[str]]) -> str:
    # Versions of click disagree on how they write an argument, so the page does that itself.
    arguments = [_argument(p) for p in command.params if isinstance(p, click.Argument)]
    summary = _plain((command.help or "").strip().split("\n\n")[0])
    parts = [f"#### `jevsim {' '.join([name, *arguments])}`", summary]
    flags = _flags(command)
    if own := [[f"`{flag.usage}`", flag.meaning] for flag in flags if flag not in shared]:
        parts.append(_table(["Flag", "Meaning"], own))
    if names := [flag.name for flag in flags if flag in shared]:
        parts.append(f"[Shared flags](#shared-flags): {_code_list(names)}.")
    return "\n\n".join(parts)


def _argument(argument: click.Argument) -> str:
    if argument.metavar:
        return argument.metavar
    name = argument.human_readable_name
    if not argument.required:
        name = f"[{name}]"
    return name if argument.nargs == 1 else f"{name}..."


def _command_list(names: Sequence[str]) -> str:
    """Name commands briefly, as in "`run`, `dataset` (sheet, chat)"."""
    subcommands: dict[str, list[str]] = defaultdict(list)
    for name in names:
        command, *rest = name.split()
        subcommands[command] += rest
    return ", ".join(
        f"`{command}` ({', '.join(rest)})" if rest else f"`{command}`"
        for command, rest in subcommands.items()
    )


def _default(row: Row) -> str:
    if row.kind in LIST_KINDS:
        return "empty list"
    return "" if row.default is None else f"`{row.default}`"


def _meaning(row: Row) -> str:
    text = _plain(row.meaning)
    if row.choices:
        text += f" One of {_code_list(row.choices)}."
    return text


def _spelling(row: Row, entry: Entry) -> str:
    if entry == "server" and "exec" in row.entries:
        return f"`exec {row.spelling('exec')}`"
    return f"`{row.spelling(entry)}`" if entry in row.entries else ""


def _spellings(row: Row) -> str:
    return ", ".join(_spelling(row, entry) for entry in row.entries)


def _run_key_rows(struct: type[msgspec.Struct], prefix: str = "") -> Iterator[list[str]]:
    meanings = _RUN_KEYS | {
        f"ci.{figure.gate.config_key}": f"The {figure.gate.bound} that `--ci` allows for the "
        f'[figure](#a-runs-required-checks) "{figure.name}".'
        for figure in REQUIRED_CHECKS
        if figure.gate
    }
    for field in msgspec.structs.fields(struct):
        key = prefix + re.sub("_(.)", lambda match: match[1].upper(), field.name)
        if field.type in (ProviderSetting, Gates):
            yield from _run_key_rows(field.type, f"{key}.")
        elif isinstance(field.default, int | float):
            yield [f"`{key}`", f"`{str(field.default).lower()}`", meanings[key]]
        else:
            yield [f"`{key}`", "", meanings[key]]


def _figure_sections() -> Iterator[str]:
    explained: set[str] = set()
    # The title of the group in which each row first stands.
    first_group: dict[tuple[str, ...], str] = {}
    for command in dict.fromkeys(group.command for group in GROUPS):
        yield f"### Figures of `jevsim {command}`"
        for group in (group for group in GROUPS if group.command == command):
            rows = []
            repeated = defaultdict(list)
            for figure in group:
                gate = _gate(figure, group)
                title = first_group.setdefault((figure.key, figure.method, gate), group.title)
                if title != group.title:
                    repeated[title].append(figure.key)
                    continue
                text = figure.method
                if figure.key not in explained:
                    text = f"{figure.meaning} {figure.method}"
                    explained.add(figure.key)
                rows.append([figure.name, f"`{figure.key}`", text, figure.better or "", gate])
            yield f"#### {group.title}"
            opening = f"These are in {group.place}."
            if repeated:
                places = [f'{_code_list(keys)} as in "{title}"' for title, keys in repeated.items()]
                opening += f" They include {'; '.join(places)}."
            yield opening
            if rows:
                yield _table(["Figure", "Key", "Meaning and method", "Better", "Gate"], rows)


def _gate(figure: Figure, group: FigureGroup) -> str:
    if figure.gate is None:
        return ""
    name = f"ci.{figure.gate.config_key}" if group.command == "run" else figure.gate.flag
    if figure.gate.holds_interval:
        mark = "the limit" if figure.gate.fails_beyond is None else f"{figure.gate.fails_beyond:g}"
        return f"`{name}` holds the interval: it exits 1 if that is all beyond {mark}, or else 2"
    return f"`{name}` exits {EXIT_CODES[figure.gate.if_missed]}"


def _plain(text: str) -> str:
    """Put a help text on one line, and keep Markdown from reading its signs as markup."""
    return re.sub(r"[*$]", r"\\\g<0>", " ".join(text.split()))


def _code_list(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = []
    for cells in (header, *rows):
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
