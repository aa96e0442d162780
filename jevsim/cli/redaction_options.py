"""The options that name further secrets and fields to keep out of cassettes."""

import os

import click

from jevsim.cassette.redaction import Redactor
from jevsim.cli.options import F
from jevsim.errors import InputError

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


def redactor_from(
    variables: tuple[str, ...], fields: tuple[str, ...], *, need: bool = True
) -> Redactor:
    """A misspelt variable would let its secret through. Only a replay has no `need` of them."""
    secrets = [os.environ.get(name, "").strip() for name in variables]
    if need and not all(secrets):
        # By its position, since what was given may be the secret itself.
        raise InputError(
            f"--secret-variable number {secrets.index('') + 1} names a variable that is not set. "
            "Export the secret, and give the variable's name without a $."
        )
    return Redactor(secrets, fields)
