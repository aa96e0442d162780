"""Write docs/settings.md from the table of settings: `python -m scripts.settings_reference`."""

from pathlib import Path

from jevsim.core.settings import LIST_KINDS, ROWS, SUITE_ROWS, Entry, Row

PAGE = Path(__file__).resolve().parents[1] / "docs" / "settings.md"

_COLUMNS: dict[Entry, str] = {
    "python": "Python",
    "project": "`jevsim.toml`",
    "pytest_config": "pytest's configuration",
    "pytest_flag": "pytest's flag",
    "server": "`serve` and `exec`",
}

_TEXT = """\
<!-- Made by `python -m scripts.settings_reference`. Edit that or jevsim/core/settings.py. -->
# Settings

These are the settings of [`jevsim.use` and `Transport`](testing.md), of the
[pytest plugin](pytest.md) and of [`serve` and `exec`](server.md). Put the ones that hold for a
whole project in its `jevsim.toml`:

```toml
[redact]
fields = ["email"]
secret_variables = ["SHOP_PASSWORD"]

[record]
volatile = ["uuid", "timestamp"]
allow_hosts = ["db"]
```

In `pyproject.toml`, the same keys go under `[tool.jevsim.redact]` and `[tool.jevsim.record]`.

## What each one means

A setting that the mode has no use for is ignored.

{meanings}

These apply to a whole pytest run:

{suite}

## Where each one is given

The Python column has the keywords of `jevsim.use`, `Transport` and the marker. An empty cell means
that the setting can't be given there.

{spellings}

Lists add up over all the places that give them. For any other setting a marker or an argument wins,
then a flag, then pytest's configuration, and last the project's file. A path in a project's file
starts at that file's folder, and one in pytest's configuration at the root folder.

## The project's file

- `[redact]` holds for everything that writes or checks a cassette: blocks, tests and the metrics in
  them, the server, `jevsim run` and the `cassette` commands.
- `[record]` holds for `jevsim.use`, `Transport`, tests, `serve` and `exec`.
- The [other keys](running.md#config) belong to `jevsim run`. Its `seed` or `cassette` does not
  change what a test does.

A block or server that opens the run's own `cassette`, and is given no `volatile`, takes the run's,
because that cassette is keyed by it.

jevsim looks for project files in and above the working directory and the cassette's folder. It also
looks from the file that calls `jevsim.use` or `Transport`, from the script that was started, and
under pytest from the test's folder and the root folder. Each search ends at the root of a Git
repository. The lists of all the files that it finds add up. For any other setting the file nearest
to the code wins.

A project file that can't be read is an error, and so is a misspelt or misplaced `[redact]`. Nothing
is recorded until you correct it.
"""


def render() -> str:
    """The text of the page."""
    meanings = [[f"`{row.name}`", _default(row), _meaning(row)] for row in ROWS.values()]
    suite = [[_spellings(row), _meaning(row)] for row in SUITE_ROWS.values()]
    spellings = [[_spelling(row, entry) for entry in _COLUMNS] for row in ROWS.values()]
    return _TEXT.format(
        meanings=_table(["Setting", "Default", "Meaning"], meanings),
        suite=_table(["Setting", "Meaning"], suite),
        spellings=_table(list(_COLUMNS.values()), spellings),
    )


def _default(row: Row) -> str:
    if row.kind in LIST_KINDS:
        return "empty list"
    return "" if row.default is None else f"`{row.default}`"


def _meaning(row: Row) -> str:
    text = row.meaning.replace("*", r"\*")
    if row.choices:
        text += " One of " + ", ".join(f"`{choice}`" for choice in row.choices) + "."
    return text


def _spelling(row: Row, entry: Entry) -> str:
    if entry == "server" and "exec" in row.entries:
        return f"`exec {row.spelling('exec')}`"
    return f"`{row.spelling(entry)}`" if entry in row.entries else ""


def _spellings(row: Row) -> str:
    return ", ".join(_spelling(row, entry) for entry in row.entries)


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
