"""Checking a program's arguments, as click checks a command's flags."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from typing import Any, ParamSpec, Protocol, TypeVar

from jevsim.core.errors import InputError, JevsimError

P = ParamSpec("P")
T = TypeVar("T")

_FLAG = re.compile(r"(?<= )--([a-z]+(?:-[a-z]+)*)")


class Frame(Protocol):
    """A DataFrame of pandas or polars."""

    @property
    def columns(self) -> Any: ...


class TestCaseObject(Protocol):
    """An `LLMTestCase` or a `ConversationalTestCase`, ours or deepeval's."""

    @property
    def flaky(self) -> Any: ...


class MetricObject(Protocol):
    """A `JevEval` or a `ConversationalJevEval`, ours or deepeval's."""

    def measure(self, test_case: Any) -> Any: ...


StrPath = str | PathLike[str]
Data = StrPath | Iterable[Mapping[str, Any]] | Frame
Cases = Data | Iterable[TestCaseObject]
# Whole labels, or bare verdicts: in the order of the cases, by case, or either of those by rubric.
LabelData = Data | Iterable[bool | str | None] | Mapping[str, Any]


def number(name: str, value: Any, least: float, most: float, *, whole: bool = False) -> Any:
    """Check that an argument is None or a number in range, and return it as an int or a float."""
    if value is None:
        return None
    fits = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    # Written this way round, the test refuses NaN too.
    if not (fits and least <= value <= most):
        wanted = "a whole number" if whole else "a number"
        if least >= 0 and most < 2**31:
            wanted += f" from {least:g} to {most:g}"
        elif least >= 0:
            wanted += f" of at least {least:g}"
        raise InputError(f"{name} is {value!r}. Give {wanted}.")
    return int(value) if whole else float(value)


def share(name: str, value: Any) -> Any:
    """Check that an argument is None or a number from 0 to 1."""
    return number(name, value, 0, 1)


def flags_explained(function: Callable[P, T]) -> Callable[P, T]:
    """Add to a function's errors a note on which argument each flag in the message stands for.

    Messages are written for the commands. A note shows in a traceback, and not in a command's
    output.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        __tracebackhide__ = True
        try:
            return function(*args, **kwargs)
        except JevsimError as error:
            for flag in dict.fromkeys(_FLAG.findall(f" {error}")):
                name = "cases" if flag == "dataset" else flag.replace("-", "_")
                parameters = inspect.signature(function).parameters
                is_gate = "gates" in parameters and name.startswith(("min_", "max_"))
                if name in parameters or is_gate:
                    error.add_note(f"In Python, --{flag} is the argument `{name}`.")
            raise

    return call
