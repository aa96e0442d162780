"""Profiles: how the simulated judge behaves.

A row of a fitted table is a count and a probability for each option. In a `picksOnly` table it is
a count, the pick's place among the options, and its probability.

A table fixes the accuracy, though an accuracy for one rubric makes that rubric's judge parametric.
A base rate replaces the table's shares of truths and leaves the answers for each truth alone,
since a real judge doesn't know the user's base rate. A jitter replaces the table's. Temperature,
bias and abstention are applied to the drawn answer.

On a question that has no rubric, the truths are equally likely, and a bias goes to the last option,
or to a score's levels in even steps.
"""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from jevsim.core.bundled import FIXTURES
from jevsim.core.documents import Probability, StrictStruct, read_settings
from jevsim.core.errors import InputError
from jevsim.core.files import replacing
from jevsim.core.text import clip, suggest
from jevsim.core.wire.limits import MAX_OPTIONS
from jevsim.core.wire.questions import NOUL_OPTIONS

VERSION = 1
VERDICT_OPTIONS = ("pass", "fail", "review")
_BUNDLED = FIXTURES / "profiles"

Spread = Annotated[float, msgspec.Meta(ge=0, le=10)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
TableType = Literal["verdict", "noul", "choice", "score"]


class Traits(StrictStruct, kw_only=True):
    """What a profile may set, for all rubrics or for one.

    A trait that is left out comes from the profile as a whole, or else from `Behaviour`.
    """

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
    # The standard deviation of the change in log-odds between two repeats.
    jitter: Spread | None = None
    # The correlation of this judge's errors with those of the run that it is simulated beside.
    correlation: Annotated[float, msgspec.Meta(ge=-1, le=1)] | None = None


class Table(StrictStruct, kw_only=True):
    """How often a real judge gave each answer, for each truth.

    A `verdict` table holds the masses of a rubric's sides, whatever its options are called.
    """

    # The rubric that it was fitted to, which it serves in preference to other tables.
    rubric: str | None = None
    type: TableType
    unit: Literal["case", "sentence"] = "case"
    options: Annotated[list[str], msgspec.Meta(min_length=2, max_length=MAX_OPTIONS)]
    # The standard deviation of the noise that blurs the log-odds of a drawn row.
    smoothing: Spread = 0.0
    jitter: Spread | None = None
    # Whether the real answers gave only their pick and its probability.
    picks_only: bool = False
    # By true option: a count of answers, and then their probability for each option. With
    # `picks_only`, the count is followed by the pick's place in `options` and its probability.
    rows: dict[str, list[list[Amount]]]

    def __post_init__(self) -> None:
        fixed = {
            "verdict": VERDICT_OPTIONS,
            "noul": NOUL_OPTIONS,
            "score": tuple(map(str, range(len(self.options)))),
        }.get(self.type, tuple(dict.fromkeys(self.options)))
        if tuple(self.options) != fixed:
            raise ValueError(f"this table's `options` must be {clip(', '.join(fixed))}")
        for truth, rows in self.rows.items():
            if truth not in fixed:
                raise ValueError(f"{clip(truth)!r} is not an option. {suggest(truth, fixed)}")
            if self.picks_only:
                self._check_picks(truth, rows)
            elif not all(len(row) == len(fixed) + 1 and row[0] and any(row[1:]) for row in rows):
                raise ValueError(
                    f"each row of {clip(truth)!r} needs a count above 0 and then {len(fixed)} "
                    "probabilities that are not all 0"
                )
        counts = self.counts()
        has_rows = all(counts[:2]) if self.type == "verdict" else any(counts)
        if not has_rows:
            raise ValueError("a table needs rows, and a verdict table for both pass and fail")

    def _check_picks(self, truth: str, rows: list[list[float]]) -> None:
        if self.type not in ("choice", "score"):
            raise ValueError("only the table of a choice or a score can have `picksOnly`")
        places = range(len(self.options))
        if not all(len(row) == 3 and row[0] and row[1] in places and row[2] <= 1 for row in rows):
            raise ValueError(
                f"each row of {clip(truth)!r} needs a count above 0, the pick's place in `options` "
                "from 0, and its probability"
            )

    def counts(self) -> list[float]:
        """Count the answers behind each true option."""
        return [math.fsum(row[0] for row in self.rows.get(option, ())) for option in self.options]

    @property
    def has_unsure_mass(self) -> bool:
        return self.type == "verdict" and any(row[3] for rows in self.rows.values() for row in rows)

    @property
    def sample_size(self) -> int:
        return round(sum(self.counts()))


class Profile(Traits, kw_only=True):
    """A profile file: the judge's traits, those for single rubrics, and any fitted tables."""

    profile_version: int = VERSION
    name: str | None = None
    description: str | None = None
    # Where the answers behind the tables came from, with any credit that is due.
    source: str | None = None
    rubrics: dict[str, Traits] = {}
    tables: list[Table] = []


class Behaviour(msgspec.Struct, frozen=True):
    """Traits with every value settled. The defaults are part of what a seed means."""

    accuracy: float = 0.85
    base_rate: float = 0.2
    temperature: float = 1.0
    bias: float = 0.0
    abstention: float = 0.0
    jitter: float = 0.1


def traits_of(profile: Profile, rubric: str | None) -> dict[str, float]:
    """Return the traits that the profile sets for a rubric, whose own win over the general ones."""
    return {
        name: value
        for traits in (profile, profile.rubrics.get(rubric or ""))
        for name in Behaviour.__struct_fields__
        if (value := getattr(traits, name, None)) is not None
    }


def refuse_conflict(profile: Profile, path: Path | None = None) -> None:
    """Refuse a profile that has both a fitted table and an accuracy."""
    if profile.tables and profile.accuracy is not None:
        raise InputError(
            "a fitted profile's accuracy is that of its table, so it can't also be set. Leave out "
            "the accuracy or the profile; temperature, bias and the other traits do apply.",
            path,
        )


def bundled_names() -> list[str]:
    return ["default", *sorted(path.stem for path in _BUNDLED.glob("*.json"))]


class _ProfileVersion(msgspec.Struct, rename="camel"):
    profile_version: int = VERSION


def load_profile(name: str | os.PathLike[str] | None) -> Profile:
    """Load a bundled profile by its name, or a profile file."""
    if name in (None, "default"):
        return Profile(name="default", description="A calibrated judge that is 85% accurate.")
    names = bundled_names()
    path = _BUNDLED / f"{name}.json" if str(name) in names else Path(str(name))
    if not path.exists() and not path.suffix:
        raise InputError(f"no profile is named {clip(str(name))!r}. {suggest(str(name), names)}")
    # A later version's new keys would otherwise be reported as misspellings.
    if (version := read_settings(path, _ProfileVersion).profile_version) != VERSION:
        raise InputError(
            f"the profile has version {version}, and this jevsim reads {VERSION}. Upgrade jevsim.",
            path,
        )
    profile = read_settings(path, Profile)
    refuse_conflict(profile, path)
    profile.name = profile.name or path.stem
    return profile


def encode_profile(profile: Profile) -> bytes:
    """Encode a profile as JSON with its version, and with each row of a table on one line."""
    fields = {"profileVersion": VERSION} | msgspec.to_builtins(profile)
    text = msgspec.json.format(msgspec.json.encode(fields))
    row = re.compile(rb"\[\n([-+\d.e,\s]+)\]")
    return row.sub(lambda found: b"[%s]" % b" ".join(found[1].split()), text) + b"\n"


def write_profile(path: Path, profile: Profile) -> None:
    with replacing(path) as stream:
        stream.write(encode_profile(profile))
