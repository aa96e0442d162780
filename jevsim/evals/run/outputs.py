"""What an application gave a run. It is apart from `application/`, which few runs import."""

from collections.abc import Collection
from dataclasses import dataclass, field

from jevsim.core.errors import MissError
from jevsim.evals.cases.cases import Case
from jevsim.evals.run.format import KeptCase


@dataclass
class Outputs:
    """The cases with the application's outputs, and what went wrong in getting them."""

    name: str = ""
    cases: list[Case] = field(default_factory=list)
    # By case id, the copy that the run holds, and why a case has no output.
    kept: dict[str, KeptCase] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    missed: list[str] = field(default_factory=list)
    miss_error: MissError | None = None
    # The first blocked host or refused call. Like a miss, it leaves the run incomplete.
    fault: str | None = None
    # Whether any of the application's calls got a simulated reply.
    simulated: bool = False
    warnings: list[str] = field(default_factory=list)
    unrecorded: int = 0
    used_keys: Collection[str] = ()
    # An output may repeat these from the application's calls, so the judge's calls need them too.
    secrets: Collection[str] = ()
    volatile: list[str] = field(default_factory=list)
