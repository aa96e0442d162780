"""The answers that a queue's row offers, where its rubric asks a score or a choice."""

from collections.abc import Mapping
from functools import lru_cache

from jevsim.core.text import clip, suggest
from jevsim.evals.cases.ratings import Scale, nearest_level, number_in

_YES_AND_NO = {"yes": "true", "1": "true", "no": "false", "0": "false"}


class Offered:
    """A row's `answerOptions` and, if its rubric has a pass rule, its `passingAnswers`."""

    def __init__(self, options: str, passing: str) -> None:
        self.options = options.splitlines()
        self.passing = passing.splitlines()
        self._scale = Scale(self.options)

    def named(self, typed: str) -> str | None:
        """Return the option that a reviewer typed, or their number if it lies between two."""
        if typed in self.options:
            return typed
        if self.options == ["false", "true"]:
            typed = _YES_AND_NO.get(typed.lower(), typed)
        place = self._scale.place(typed)
        if place is None:
            return None
        return typed if place % 1 else self.options[int(place)]

    def read(self, typed: str) -> str:
        """Return a typed answer as `named` does, or raise a ValueError if it is none.

        Without a pass rule the benchmark has the last word, as it knows a question's type: a number
        may count its levels, and a class may be one that the judge never picked.
        """
        answer = self.named(typed)
        if answer is None and self.passing:
            remedy = suggest(typed, self.options)
            if number_in(typed) is not None:
                remedy = f"Write one of: {clip(', '.join(self.options), 200)}."
            raise ValueError(f"`answer` can't be {clip(typed)!r}. {remedy}")
        return answer or typed

    def passes(self, answer: str) -> bool:
        """Tell whether an answer that `read` returned meets the pass rule."""
        if answer not in self.options:
            answer = self.options[nearest_level(self._scale.place(answer) or 0)]
        return answer in self.passing


def offered_in(row: Mapping[str, str]) -> Offered | None:
    """Return what a row offers, given its cells by their names or their folded names."""
    options = row.get("answerOptions") or row.get("answeroptions")
    if not options:
        return None
    return _offered(options, row.get("passingAnswers") or row.get("passinganswers") or "")


_offered = lru_cache(maxsize=64)(Offered)
