"""The options that name further secrets and fields to keep out of cassettes."""

import click

from jevsim.backends.options import secrets_in
from jevsim.cassette.redaction import Redactor
from jevsim.cli.options import F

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


def redaction_options(command: F) -> F:
    return _secret(_field(command))


def redactor_from(variables: tuple[str, ...], fields: tuple[str, ...]) -> Redactor:
    return Redactor(secrets_in(variables, "--secret-variable"), fields)
