"""One use of the simulator: its judge, its faults, and what a test has pinned and scripted."""

import threading
from collections import Counter
from hashlib import sha256
from typing import TYPE_CHECKING

from jevsim.protocol.messages import Request
from jevsim.simulator.chat import Prompt, Said, Scripts, unscripted
from jevsim.simulator.faults import Fault, Faults, SimulatedTimeout

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator


class Simulation:
    """It decides what is said, and a provider writes that down. Safe to share between threads."""

    def __init__(self, judge: "Simulator", faults: Faults | None = None) -> None:
        self.judge = judge
        self.faults = faults or Faults()
        self.scripts = Scripts()
        self._has_faults = faults is not None
        self._attempts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def next_fault(self, request: Request) -> Fault | None:
        """The fault of this attempt at a request. A time-out is raised, as it has no reply."""
        if not self._has_faults:
            return None
        key = request.key()
        with self._lock:
            attempt = self._attempts[key]
            self._attempts[key] += 1
        fault = self.faults.draw(self.judge.seed, key, attempt)
        if fault and fault.kind == "timeout":
            raise SimulatedTimeout(f"simulated time-out of {request.method} {request.path}")
        return fault

    def say(self, prompt: Prompt, fault: Fault | None) -> Said:
        """A fault uses up no script, so that the retry gets it."""
        if fault:
            return Said('{"simulated": "a reply that breaks o' if fault.kind == "malformed" else "")
        return self.scripts.next_for(prompt.text) or unscripted(prompt)

    def stem(self, request: Request) -> str:
        """What the ids in a request's reply are made of."""
        return sha256(f"{self.judge.seed}\n{request.key()}".encode()).hexdigest()[:32]
