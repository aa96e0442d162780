"""Profiles: how the simulated judge behaves."""

from pathlib import Path
from typing import Annotated

import msgspec

from jevsim.bundled import FIXTURES
from jevsim.errors import InputError
from jevsim.formats.documents import read_settings
from jevsim.formats.rubrics import Probability, Typed
from jevsim.text import suggest

VERSION = 1
_BUNDLED = FIXTURES / "profiles"


class Traits(Typed, kw_only=True):
    """A trait that is left out comes from the profile as a whole, or else from `Behaviour`."""

    # The share of right answers on balanced classes; for a rubric, of pass against fail.
    accuracy: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    # The share of a rubric's cases that truly fail.
    base_rate: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    # Divides the log-odds: below 1 is over-confident, above 1 under-confident.
    temperature: Annotated[float, msgspec.Meta(ge=0.01, le=100)] | None = None
    # Added to the log-odds of failing or, for a bare question, of its last option.
    bias: Annotated[float, msgspec.Meta(ge=-20, le=20)] | None = None
    # The share of answers on which the judge declines to take a side.
    abstention: Probability | None = None
    # The standard deviation of a repeat's log-odds around those of repeat 0.
    jitter: Annotated[float, msgspec.Meta(ge=0, le=10)] | None = None


class Profile(Traits, kw_only=True):
    profile_version: int = VERSION
    name: str | None = None
    description: str | None = None
    rubrics: dict[str, Traits] = {}


class Behaviour(msgspec.Struct, frozen=True):
    """Traits with every value settled. The defaults are part of what a seed means."""

    accuracy: float = 0.85
    base_rate: float = 0.2
    temperature: float = 1.0
    bias: float = 0.0
    abstention: float = 0.0
    jitter: float = 0.05


def behaviour_of(profile: Profile, rubric: str | None) -> Behaviour:
    values = {}
    for traits in (profile, profile.rubrics.get(rubric or "")):
        for name in Behaviour.__struct_fields__:
            if (value := getattr(traits, name, None)) is not None:
                values[name] = value
    return Behaviour(**values)


def load_profile(name: str | Path | None) -> Profile:
    """A bundled profile by its name, or a profile file."""
    if name in (None, "default"):
        return Profile(name="default")
    bundled = {path.stem: path for path in _BUNDLED.glob("*.json")}
    path = bundled.get(str(name), Path(str(name)))
    if not path.exists() and not path.suffix:
        raise InputError(
            f"no profile is named {name!r}. {suggest(str(name), ['default', *bundled])}"
        )
    profile = read_settings(path, Profile)
    if profile.profile_version != VERSION:
        raise InputError(f"this jevsim reads profile version {VERSION}. Upgrade jevsim.", path)
    profile.name = profile.name or path.stem
    return profile
