"""Reading people's ratings as levels of a score question.

A level is known by its place on the scale, from 0. People write its name, its number, or the mean
of several raters' numbers. What a number means is settled for all of a rubric's ratings at once.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import msgspec

from jevsim.core.text import clip, suggest
from jevsim.evals.cases.rows import parse_decimal

Rating = bool | int | float | str

# A name such as "4", "4 - good" or "4 stars", but not "1-2 errors".
_NUMBERED = re.compile(r"([+-]?\d{1,9}(?:\.\d{1,9})?)(?:$|[\s:.)=]++(?!-?\s*\d))")
# What parts a level's title from its description, as in "Good: it answers the question".
_DESCRIPTION = re.compile(r":| [-\u2013\u2014] ")


class RatingError(ValueError):
    """Ratings that can't be read. `index` is that of one which shows why."""

    def __init__(self, message: str, index: int) -> None:
        super().__init__(message)
        self.index = index


def level_names(criteria: Sequence[Any]) -> list[str]:
    """Name the levels of a score question, each in one line of text."""
    texts = (c if isinstance(c, str) else msgspec.json.encode(c).decode() for c in criteria)
    return [" ".join(text.split()) for text in texts]


def nearest_level(place: float) -> int:
    """Round a mean rating to a level. One that is halfway goes to the higher."""
    return math.floor(place + 0.5)


def number_in(rating: Rating) -> float | None:
    """Return the number that a rating is, with either decimal mark, or None if it is none."""
    number = parse_decimal(str(rating).strip())
    return None if number is None else float(number)


class Scale:
    """The levels of a score question, lowest first."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.top = len(names) - 1
        # The levels' own numbers, if each name starts with one and they run one way.
        self.numbers = _numbers(names)
        # Whether a level's own number can be taken for the place of another.
        self.renumbered = bool(self.numbers) and self.numbers != list(range(len(names)))
        self._by_name = _unique([_DESCRIPTION.split(name)[0] for name in names])
        if self.numbers:
            words = [_NUMBERED.sub("", name, count=1).lstrip("-\u2013\u2014 ") for name in names]
            self._by_name |= _unique(words)
        self._by_name |= _unique(names)

    def place(self, rating: Rating) -> float | None:
        """Find the place of a level's name, or of a number on a scale that has its own."""
        number = number_in(rating)
        if number is None or not self.numbers:
            return self._by_name.get(_plain(str(rating)))
        for level, (start, end) in enumerate(pairwise(self.numbers)):
            if min(start, end) <= number <= max(start, end):
                return level + (number - start) / (end - start)
        return None

    def places(self, ratings: Sequence[Rating]) -> list[float]:
        """Find the place of each rating, or raise a `RatingError`.

        Numbers are the levels' own if they all can be. Otherwise they count the levels, from 0 if
        one is below 1, and from 1 if one is beyond the last place.
        """
        known = {rating: self.place(rating) for rating in set(map(str, ratings))}
        found = [known[str(rating)] for rating in ratings]
        numbers = {}
        for index, rating in enumerate(ratings):
            number = number_in(rating)
            if number is None and found[index] is None:
                remedy = suggest(str(rating), self.names)
                raise RatingError(f"{clip(str(rating))!r} is not a level. {remedy}", index)
            if number is not None and (self.numbers or found[index] is None):
                numbers[index] = number
        if None in found:
            first = self._first_number(numbers, found.index(None))
            for index, number in numbers.items():
                found[index] = number - first
        return [place for place in found if place is not None]

    def spelling(self, place: float) -> int | float | str:
        """Write a place for a labels file: the level's own number if it has one, as text."""
        if not self.renumbered:
            return int(place) if place == int(place) else place
        below = min(int(place), self.top - 1)
        start, end = self.numbers[below : below + 2]
        return f"{start + (place - below) * (end - start):.12g}"

    def _first_number(self, numbers: dict[int, float], culprit: int) -> int:
        """Settle whether these numbers count the levels from 0 or from 1."""
        low, high = min(numbers.values()), max(numbers.values())
        if 0 <= low < 1 and high <= self.top:
            return 0
        levels = f"the levels are {clip(', '.join(self.names), 120)}"
        span = f"the ratings run from {low:g} to {high:g}"
        if self.numbers or low < 1 or high > self.top + 1:
            if not self.numbers:
                culprit = min(numbers, key=numbers.__getitem__)
                if low >= 0:
                    culprit = max(numbers, key=numbers.__getitem__)
            raise RatingError(
                f"{numbers[culprit]:g} is not a level: {span}, and {levels}. Write each rating as "
                "its level is named.",
                culprit,
            )
        if high > self.top:
            return 1
        raise RatingError(
            f"{span}, so they could count from 0 or from 1: {levels}. Write each level's name, or "
            f"number the levels themselves, as in '1: {clip(self.names[0], 30)}'.",
            culprit,
        )


def _plain(name: str) -> str:
    return " ".join(name.casefold().split()).rstrip(".")


def _unique(names: Sequence[str]) -> dict[str, float]:
    """Map each name that only one level has to its place."""
    plain = list(map(_plain, names))
    return {name: place for place, name in enumerate(plain) if name and plain.count(name) == 1}


def _numbers(names: Sequence[str]) -> list[float]:
    found = [float(match[1]) for name in names if (match := _NUMBERED.match(name))]
    ordered = sorted(set(found))
    if len(found) == len(names) > 1 and found in (ordered, ordered[::-1]):
        return found
    return []
