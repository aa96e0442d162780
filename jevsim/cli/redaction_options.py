"""What the `cassette` commands keep out of cassettes: their flags, and the project's `[redact]`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jevsim.cli.options import F
from jevsim.cli.setting_flags import flag_for
from jevsim.core.project import find_project_files
from jevsim.core.settings import ROWS
from jevsim.record.backends.options import combine, project_layers, secrets_in
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.volatile_kinds import parse_volatile

volatile_option: Callable[[Any], Any] = flag_for(ROWS["volatile"])


def redaction_options(command: F) -> F:
    """Add --secret-variable and --redact-field, as `secret_variables` and `fields`."""
    command = flag_for(ROWS["redact"], "fields")(command)
    return flag_for(ROWS["secret_variables"])(command)


def redactor_from(
    variables: tuple[str, ...],
    fields: tuple[str, ...],
    volatile: tuple[str, ...] = (),
    *,
    cassette: Path | None = None,
    importing: bool = False,
) -> Redactor:
    """The redactor of the flags, and of the projects of the working directory and the `cassette`.

    A project's secret variables must be set only for `importing`, which stores text that was never
    scrubbed. So a job that holds no secrets can still verify and prune.
    """
    folders = [Path(), cassette.parent] if cassette else [Path()]
    layers = project_layers(find_project_files(folders))
    secrets = secrets_in(variables, "--secret-variable")
    for layer in layers:
        secrets += layer.secrets("record" if importing else "replay")
    project_fields = combine(layers).get("redact", ())
    return Redactor(secrets, (*project_fields, *fields), parse_volatile(volatile))
