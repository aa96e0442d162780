"""Options and types that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from jevsim.core.errors import InputError
from jevsim.core.modes import MODES
from jevsim.core.spelling import SpellingError, convert
from jevsim.simulator.profiles import Profile, Traits, load_profile

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
MODE = click.Choice(MODES, case_sensitive=False)

_TRAITS = {
    "accuracy": "The simulated judge's accuracy on balanced labels.  [default: 0.85]",
    "base_rate": "The share of cases that truly fail, where no label says.  [default: 0.2]",
    "temperature": "Below 1 the judge is over-confident, above 1 under-confident.  [default: 1]",
    "bias": "Added to the log-odds of failing.  [default: 0]",
    "abstention": "The share of answers that take no side.  [default: 0]",
    "jitter": "The deviation of the log-odds between repeats.  [default: 0.1]",
}

seed_option = click.option(
    "--seed", type=int, metavar="N", help="The simulator's seed.  [default: 0]"
)
profile_option = click.option(
    "--profile", metavar="NAME|FILE", help="How the simulated judge behaves."
)


def _pairs(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    mapping = {field.strip(): column for field, _, column in (p.partition("=") for p in pairs)}
    if not all(mapping.values()):
        raise click.BadParameter("write FIELD=COLUMN, as in id=Ticket.")
    if len(mapping) < len(pairs):
        raise click.BadParameter("a field is mapped twice. Keep one.")
    return mapping


map_option = click.option(
    "--map",
    "mapping",
    multiple=True,
    metavar="FIELD=COLUMN",
    callback=_pairs,
    help="Name the sheet's column for a field.",
)


def trait_options(command: F) -> F:
    """Add --accuracy and the other traits as options, whose values `profile_from` takes."""
    for name, text in reversed(_TRAITS.items()):
        flag = "--" + name.replace("_", "-")
        option = click.option(flag, name, multiple=True, metavar="[RUBRIC=]X", help=text)
        command = option(command)
    return command


def profile_from(name: str | None, traits: dict[str, tuple[str, ...]]) -> Profile:
    """Load a profile and lay the flags over it, each for all questions or for one rubric."""
    profile = load_profile(name)
    for trait, settings in traits.items():
        flag = "--" + trait.replace("_", "-")
        for setting in settings:
            rubric, _, number = setting.rpartition("=")
            try:
                value = getattr(convert({trait: float(number)}, Traits), trait)
            except SpellingError as error:
                cause = str(error).partition(": ")[2]
                raise InputError(f"{flag} {setting}: {cause}") from None
            except ValueError:
                raise InputError(f"{flag} {setting}: give a number, such as 0.9.") from None
            if rubric:
                own = profile.rubrics.get(rubric, Traits())
                profile.rubrics[rubric] = msgspec.structs.replace(own, **{trait: value})
            else:
                setattr(profile, trait, value)
    return profile
