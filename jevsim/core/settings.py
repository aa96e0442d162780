"""The table of settings, from which every entry point and the reference page are made.

To add a setting, add a row to `Settings`, read it from `options.NAME` where it is needed, and run
`python -m scripts.reference`. It is then a keyword of `jevsim.use`, `Transport` and the
marker, a key and a flag of pytest, a flag of `serve` and `exec`, and a key of the project's file,
except where its row says `not_at`.

Every pytest run loads this module, so it imports nothing that pytest has not loaded already.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, MISSING, dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal, get_args

if TYPE_CHECKING:
    import jevsim

# Where a setting can be given. "python" is `jevsim.use`, `Transport` and the marker, "server" is
# `serve` and `exec`, "exec" is that command alone, and "project" is `jevsim.toml`.
Entry = Literal["python", "pytest_config", "pytest_flag", "server", "exec", "project"]
_USUAL_ENTRIES = tuple(entry for entry in get_args(Entry) if entry != "exec")

# What a setting holds, which decides how it is typed, checked and combined.
Kind = Literal[
    "switch",
    "integer",
    "seconds",
    "choice",
    "path",
    "profile",
    "faults",
    "names",
    "hosts",
    "volatile",
]
# These are lists, which add up over the places that give them. Otherwise the nearest place wins.
LIST_KINDS: Final = ("names", "hosts", "volatile")


class Row:
    """How one setting is described, spelt and limited. Its name and default are its field's."""

    name: str
    default: Any

    def __init__(
        self,
        kind: Kind,
        meaning: str,
        *,
        not_at: tuple[Entry, ...] = (),
        only_at: tuple[Entry, ...] = _USUAL_ENTRIES,
        choices: tuple[str, ...] = (),
        server_flag: str | None = None,
        project_key: str | None = None,
        steers_simulator: bool = False,
        reaches_fixtures: bool = False,
    ) -> None:
        self.kind = kind
        # One or two plain sentences, for `--help` and the reference page.
        self.meaning = meaning
        self.entries = tuple(entry for entry in only_at if entry not in not_at)
        self.choices = choices
        self._server_flag = server_flag
        self._project_key = project_key
        # The server warns of such a flag in a mode that simulates nothing.
        self.steers_simulator = steers_simulator
        # A class, module or session fixture gets this list from all the tests that use it.
        self.reaches_fixtures = reaches_fixtures

    def spelling(self, entry: Entry) -> str:
        """The name by which a user gives this setting at an entry point."""
        dashed = self.name.replace("_", "-")
        spellings = {
            "python": self.name,
            "pytest_config": f"jevsim_{self.name}",
            "pytest_flag": f"--jevsim-{dashed}",
            "server": self._server_flag or f"--{dashed}",
            "exec": f"--{dashed}",
            "project": self._project_key or f"record.{self.name}",
        }
        return spellings[entry]

    @property
    def metavar(self) -> str | None:
        """What stands for the value in `--help`."""
        return _METAVARS.get(self.kind)


_METAVARS = {
    "integer": "N",
    "seconds": "SECONDS",
    "path": "FILE",
    "profile": "NAME|FILE",
    "faults": "NAME=X",
    "names": "NAME",
    "hosts": "HOST",
    "volatile": "KIND",
}


# Each generated method would add to the start of every pytest run.
@dataclass(repr=False, eq=False)
class Settings:
    """The settings of one block or server. One that the mode has no use for is ignored."""

    mode: Annotated[
        str,
        Row(
            "choice",
            "How requests are answered. Under pytest the default is replay.",
            choices=("live", "record", "replay", "simulated"),
            # A committed file must not be able to send every run live.
            not_at=("pytest_config", "project"),
        ),
    ]
    _: KW_ONLY
    cassette: Annotated[
        str | os.PathLike[str] | None,
        Row(
            "path",
            "The file to record to or replay from. Under pytest each test has its own by default.",
            not_at=("pytest_flag", "project"),
        ),
    ] = None
    simulate_misses: Annotated[
        bool,
        Row(
            "switch",
            "In replay, simulate what the cassette lacks. Those replies are marked and not stored.",
            # Set for a whole project, it would keep a test green on invented answers for good.
            not_at=("pytest_config", "project"),
        ),
    ] = False

    allow_repeats: Annotated[
        bool,
        Row(
            "switch",
            "In replay, give a request's last answer again when it is sent more often than it was "
            "recorded. The server always does.",
            not_at=("server",),
        ),
    ] = False

    # The simulator.
    seed: Annotated[int, Row("integer", "The simulator's seed.", steers_simulator=True)] = 0
    profile: Annotated[
        str | os.PathLike[str] | None,
        Row("profile", "How the simulated judge behaves.", steers_simulator=True),
    ] = None
    faults: Annotated[
        "jevsim.Faults | None",
        Row(
            "faults",
            "The share of simulated attempts that end in rate-limit, overloaded, timeout, "
            "malformed or missing. Also sets retry-after, only-first and seed.",
            only_at=("python", "server"),
            server_flag="--fault",
            steers_simulator=True,
        ),
    ] = None
    steering: Annotated[
        str | os.PathLike[str] | None,
        Row("path", "A JSON or TOML file of scripts and pins.", steers_simulator=True),
    ] = None
    pace: Annotated[
        float, Row("seconds", "The wait before each event of a replayed or simulated stream.")
    ] = 0

    # What is stored and matched. These decide the keys, so they have no pytest flag, which every
    # later run would have to repeat.
    secrets: Annotated[
        Iterable[str],
        Row(
            "names",
            "Values that must not be stored.",
            # A file or a command line is no place for a secret.
            only_at=("python",),
            reaches_fixtures=True,
        ),
    ] = ()
    secret_variables: Annotated[
        Iterable[str],
        Row(
            "names",
            "Environment variables whose values must not be stored. Each must be set to record.",
            not_at=("pytest_flag",),
            server_flag="--secret-variable",
            project_key="redact.secret_variables",
        ),
    ] = ()
    redact: Annotated[
        Iterable[str],
        Row(
            "names",
            "JSON fields whose values are stored as digests.",
            not_at=("pytest_flag",),
            server_flag="--redact-field",
            project_key="redact.fields",
            reaches_fixtures=True,
        ),
    ] = ()
    volatile: Annotated[
        str | re.Pattern[str] | Iterable[str | re.Pattern[str]],
        Row(
            "volatile",
            "What is new on every run, and so must not decide a match: uuid, uuid_hex, timestamp, "
            "date, today, tmp_path, re:PATTERN or field:NAME.",
            not_at=("pytest_flag",),
        ),
    ] = ()

    # Other traffic, which the server never sees.
    record_hosts: Annotated[
        Iterable[str],
        Row(
            "hosts",
            "Hosts whose HTTP traffic is recorded and replayed too.",
            not_at=("server", "pytest_flag"),
        ),
    ] = ()
    run_tools: Annotated[
        bool,
        Row(
            "switch",
            "In the simulated mode, really run recorded functions and the calls to record_hosts.",
            not_at=("server",),
        ),
    ] = False
    allow_hosts: Annotated[
        Iterable[str],
        Row(
            "hosts",
            "Hosts that other traffic may reach offline, such as db, *.example.com or *.",
            only_at=("python", "pytest_config", "pytest_flag", "exec", "project"),
            reaches_fixtures=True,
        ),
    ] = ()
    ignore_routes: Annotated[
        Iterable[str],
        Row(
            "names",
            "Routes that only look like a model's, such as /v2/chat or api.openai.com/v1/files*. "
            "They count as other traffic.",
            not_at=("server", "pytest_flag"),
            reaches_fixtures=True,
        ),
    ] = ()


# The settings of a whole pytest run, by name. The plugin reads them from pytest's `config`.
SUITE_ROWS = {
    "offline": Row(
        "switch", "Refuse the model calls of unmarked tests too.", only_at=("pytest_config",)
    ),
    "rerecord": Row(
        "switch",
        "Record afresh. A cassette is replaced only when its tests have passed.",
        only_at=("pytest_flag",),
    ),
    "accept": Row(
        "switch",
        "Keep the old answers for requests that have changed, as stale, in the tests that pass.",
        only_at=("pytest_flag",),
    ),
    "adopt": Row(
        "switch",
        "Give each test that has the vcr marker a jevsim cassette, made from its old one.",
        only_at=("pytest_flag",),
    ),
    "vcr": Row(
        "switch",
        "Answer the tests that have the vcr marker from jevsim's cassettes.",
        only_at=("pytest_config",),
    ),
    "used": Row(
        "path",
        "After a whole, passing run, list the recordings used, for `jevsim cassette prune`.",
        only_at=("pytest_flag",),
    ),
}


def _named_rows() -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for field in fields(Settings):
        row = rows[field.name] = get_args(field.type)[1]
        row.name = field.name
        row.default = None if field.default is MISSING else field.default
    for name, row in SUITE_ROWS.items():
        row.name = name
        row.default = None
    return rows


# The rows of `Settings`, by name.
ROWS = _named_rows()


def rows_at(entry: Entry) -> list[Row]:
    """The rows of `Settings` that can be given at an entry point."""
    return [row for row in ROWS.values() if entry in row.entries]
