"""Seeded faults for the simulated service."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, NamedTuple, get_args

from jevsim.core.errors import InputError, JevsimError

Kind = Literal["rate_limit", "overloaded", "timeout", "malformed", "missing"]
# The order is part of what a seed means.
KINDS: tuple[Kind, ...] = get_args(Kind)


class SimulatedTimeout(JevsimError):
    """A reply that never comes. Each entry point turns it into its clients' own time-out."""


class Fault(NamedTuple):
    """What goes wrong with one attempt at a request."""

    kind: Kind
    # A further random number, which picks the answer to damage and the way.
    detail: int


@dataclass(frozen=True, kw_only=True)
class Faults:
    """The share of attempts that end in each fault. The shares sum to at most 1.

    `rate_limit` is a 429 that asks for a wait of `retry_after` seconds, and `overloaded` a 529.
    `malformed` and `missing` are a 200 with one answer damaged or left out. With `only_first`,
    later attempts at a request always succeed. `seed` defaults to the simulator's.
    """

    rate_limit: float = 0.0
    overloaded: float = 0.0
    timeout: float = 0.0
    malformed: float = 0.0
    missing: float = 0.0
    retry_after: float = 0.01
    only_first: int | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        for kind in KINDS:
            _check_range(kind, getattr(self, kind), 1)
        _check_range("retry_after", self.retry_after, 3600)
        if (total := sum(getattr(self, kind) for kind in KINDS)) > 1 + 1e-9:
            raise InputError(f"the shares of the faults sum to {total:g}. Keep the sum within 1.")
        if self.only_first is not None and not (
            isinstance(self.only_first, int) and self.only_first >= 0
        ):
            raise InputError(f"only_first is {self.only_first!r}. Give a number of attempts.")

    def draw(self, seed: int, key: str, attempt: int) -> Fault | None:
        """Draw the fault, if any, of one attempt at the request with this key. The first is 0."""
        if self.only_first is not None and attempt >= self.only_first:
            return None
        seed = seed if self.seed is None else self.seed
        digest = sha256(f"fault\n{seed}\n{key}\n{attempt}".encode()).digest()
        position = int.from_bytes(digest[:6]) / (1 << 48)
        for kind in KINDS:
            position -= getattr(self, kind)
            if position < 0:
                return Fault(kind, int.from_bytes(digest[6:12]))
        return None


def _check_range(name: str, value: object, most: int) -> None:
    if not (isinstance(value, int | float) and 0 <= value <= most):
        raise InputError(f"{name} is {value!r}. Give a number from 0 to {most}.")
