"""One use of the simulator: its judge, its faults, and what a test has pinned and scripted."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.text import clip
from jevsim.core.wire.messages import Request
from jevsim.simulator.chat import Completion, Prompt, unscripted
from jevsim.simulator.faults import Fault, Faults, SimulatedTimeout
from jevsim.simulator.scripts import Scripts
from jevsim.simulator.tool_scripts import ToolScripts

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator

_BROKEN_OFF = '{"simulated": "a reply that breaks o'


class ScriptEntry(msgspec.Struct, forbid_unknown_fields=True):
    reply: Any = None
    tool_calls: dict[str, Any] | list[Any] | None = None
    when: str | None = None
    status: int | None = None


class PinEntry(msgspec.Struct, forbid_unknown_fields=True):
    question: str
    answer: Any = None
    truth: Any = None


class SteeringFile(msgspec.Struct, forbid_unknown_fields=True):
    """A file of scripts and pins. Each entry holds the arguments of `script` or `pin`."""

    aliases: ClassVar[dict[str, str]] = {"script": "scripts", "pin": "pins"}

    scripts: list[ScriptEntry] = []
    pins: list[PinEntry] = []


class Simulation:
    """Decides what the simulated service answers, which a provider then writes in its format.

    It is safe to share between threads.
    """

    def __init__(self, judge: "Simulator", faults: Faults | None = None) -> None:
        self.judge = judge
        self.faults = faults or Faults()
        self.has_faults = faults is not None
        self.scripts = Scripts()
        self.tool_scripts = ToolScripts()
        # The descriptions of uploaded files, by API and then by id.
        self.files: dict[str, dict[str, Any]] = {}
        # Called when there can be no answer, since the code under test may catch that error.
        self.on_error: Callable[[JevsimError], None] | None = None
        self._occurrences: Counter[str] = Counter()
        self._lock = threading.Lock()

    def steer_by(self, path: Path) -> None:
        """Add a file's scripts and pins."""
        from jevsim.core.documents import read_settings

        file = read_settings(path, SteeringFile)
        place = ""
        if not (file.scripts or file.pins):
            raise InputError("the file steers nothing. Give it `scripts` or `pins`.", path)
        try:
            for number, script in enumerate(file.scripts, 1):
                place = f"script {number}"
                self.scripts.add(script.reply, script.tool_calls, script.when, script.status)
            for number, pin in enumerate(file.pins, 1):
                place = f"pin {number}"
                self.judge.pins.add(pin.question, pin.answer, pin.truth)
        except InputError as error:
            raise InputError(str(error), f"{path}, {place}") from None

    def complaints(self) -> list[str]:
        """Describe the pins and scripts that came to nothing, or didn't suit their request."""
        pins = self.judge.pins.unmatched()
        idle = (f"no simulated question met the pin {clip(name)!r}." for name in pins)
        return [*idle, *self.scripts.complaints(), *self.tool_scripts.complaints()]

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Report to `on_error` an error that is raised while a reply is being made."""
        try:
            yield
        except JevsimError as error:
            if self.on_error and not isinstance(error, SimulatedTimeout):
                self.on_error(error)
            raise

    def next_fault(self, request: Request) -> Fault | None:
        """Draw the fault of this attempt at a request. A time-out is raised, as it has no reply."""
        fault = self._draw(request) if self.has_faults else None
        if fault and fault.kind == "timeout":
            raise SimulatedTimeout(f"simulated time-out of {request.method} {request.path}")
        return fault

    def say(self, prompt: Prompt, fault: Fault | None) -> Completion:
        """Return the reply to a prompt. A fault uses up no script, so that the retry gets it."""
        if fault:
            return Completion(_BROKEN_OFF if fault.kind == "malformed" else None)
        return self.scripts.next_for(prompt) or unscripted(prompt)

    def stem(self, request: Request) -> str:
        """Return the hash that the ids in a request's reply are made of."""
        return sha256(f"{self.judge.seed}\n{request.key()}".encode()).hexdigest()[:32]

    def occurrence_of(self, key: str) -> int:
        """Count one more occurrence of a key, and return how many came before it."""
        with self._lock:
            self._occurrences[key] += 1
            return self._occurrences[key] - 1

    def _draw(self, request: Request) -> Fault | None:
        key = request.key()
        return self.faults.draw(self.judge.seed, key, self.occurrence_of(key))
