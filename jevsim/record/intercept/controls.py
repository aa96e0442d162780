"""What a test holds: the requests that were made, and the means to steer the simulator."""

from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.modes import Mode
from jevsim.record.intercept.request_log import RequestLog, SentRequest
from jevsim.simulator.pins import Option, PinnedAnswer
from jevsim.simulator.scripts import ToolCalls
from jevsim.simulator.simulation import Simulation


class Controls:
    """Shows a block's requests, and steers its simulator.

    It is given by `jevsim.use`, `Transport.controls` and the `jevsim_controls` fixture.
    """

    def __init__(self, mode: Mode, log: RequestLog, simulation: Simulation | None) -> None:
        self._mode = mode
        self._log = log
        self._simulation = simulation

    def __repr__(self) -> str:
        return f"<jevsim.Controls {self._mode} {dict(self._log.counts())}>"

    @property
    def mode(self) -> Mode:
        return self._mode

    @property
    def requests(self) -> list[SentRequest]:
        """Each Jev and LLM request so far, retries included, in the order that they were made."""
        return self._log.read()

    @property
    def simulated(self) -> bool:
        """Whether any reply was simulated here, or replayed from a recording of the simulator."""
        return "simulated" in self._log.counts()

    def pin(
        self, question: str, *, answer: PinnedAnswer | None = None, truth: Option | None = None
    ) -> None:
        """Fix the simulated answer to a question, or only its truth, by its id or its text.

        A truth is an option: True or False, a choice's name, a score's level or its text. An
        answer is an option, a noul's probability, a score, or a dict of probabilities.
        """
        self._steered("pin").judge.pins.add(question, answer, truth)

    def script(
        self,
        reply: Any = None,
        *,
        tool_calls: ToolCalls | None = None,
        when: str | None = None,
        status: int | None = None,
    ) -> None:
        """Queue an LLM's reply: text, a value to send as JSON, or calls as `{name: arguments}`.

        Where the request forces a tool, a value becomes that tool's arguments.
        With `when` it is only for prompts that contain that text. Replies with the same `when`
        are served in order, and the last one from then on.

        With `status` it is an error, for Jev and embeddings too. Text is then its message, in the
        provider's own shape, and a value or bytes are its whole body.
        """
        self._steered("script").scripts.add(reply, tool_calls, when, status)

    def script_tool(self, tool: str, result: Any = None, *, status: int | None = None) -> None:
        """Queue what a recorded tool gives in the simulated mode, where it does not run.

        `tool` is a function's name, and `result` what it returns or, if an exception, raises. Or
        it is a request such as "DELETE /orders/*", and `result` the body of a reply with `status`.
        A tool's results are served in order, and the last one from then on.
        """
        from jevsim.record.intercept.tool_results import scripted_reply

        if self._mode != "simulated":
            raise InputError(f"script_tool() is for the simulated mode, and this is {self._mode}.")
        self._steered("script_tool").tool_scripts.add(tool, scripted_reply(tool, result, status))

    def _steered(self, method: str) -> Simulation:
        """Return the simulation, or explain that this mode has none for `method` to steer."""
        if self._simulation is None:
            raise InputError(
                f"{method}() steers the simulator, which is not running in the {self._mode} mode. "
                'Use the mode "simulated", or "replay" with simulate_misses=True.'
            )
        return self._simulation
