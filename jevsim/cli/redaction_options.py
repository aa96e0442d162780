"""The options that name what to keep out of cassettes, and out of their keys."""

import click

from jevsim.cli.options import F
from jevsim.record.backends.options import secrets_in
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.volatile_kinds import KINDS, parse_volatile

_secret = click.option(
    "--secret-variable",
    "secret_variables",
    multiple=True,
    metavar="NAME",
    help="An environment variable whose value must not be stored.",
)
_field = click.option(
    "--redact-field",
    "fields",
    multiple=True,
    metavar="NAME",
    help="A JSON field whose value is stored as a digest.",
)
volatile_option = click.option(
    "--volatile",
    multiple=True,
    metavar="KIND",
    help=f"What is new on every run: {', '.join(KINDS)}, re:PATTERN or field:NAME.",
)


def redaction_options(command: F) -> F:
    return _secret(_field(command))


def redactor_from(
    variables: tuple[str, ...], fields: tuple[str, ...], volatile: tuple[str, ...] = ()
) -> Redactor:
    return Redactor(secrets_in(variables, "--secret-variable"), fields, parse_volatile(volatile))
