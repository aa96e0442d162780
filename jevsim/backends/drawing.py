"""The simulated judge's answers to jevsim's own asks, with what Jev's service would add to them."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from jevsim.protocol import limits
from jevsim.protocol.answers import Answer
from jevsim.protocol.asks import Ask
from jevsim.providers.jev.keys import jev_request
from jevsim.simulator.shapes import Drawn
from jevsim.simulator.simulation import Simulation

TOO_LONG = (
    f"Jev would refuse this request as too long: it takes {limits.MAX_STATE_TOKENS:,} tokens for "
    f"the state and one question, and {limits.MAX_REQUEST_TOKENS:,} in all. Shorten the case."
)


class Delivered(NamedTuple):
    truth: Drawn
    answers: dict[str, Answer]
    problems: dict[str, str]


def deliver(simulation: Simulation, ask: Ask, truth: Drawn) -> Delivered | str:
    """What reaches the caller through the faults, or else its error."""
    fault = None
    if simulation.has_faults:
        fault = simulation.last_fault(jev_request(ask.model, ask.state, ask.questionnaire))
    if fault is None:
        return Delivered(truth, truth.answers, {})
    if fault.kind not in ("malformed", "missing"):
        return fault.describe()
    lost = sorted(truth.answers)[fault.detail % len(truth.answers)]
    kept = {key: answer for key, answer in truth.answers.items() if key != lost}
    return Delivered(truth, kept, {lost: fault.describe()})


def draw(simulation: Simulation, asks: Sequence[Ask]) -> list[Drawn]:
    with simulation.answering():
        return simulation.judge.answer(asks)


def is_too_long_for_jev(ask: Ask) -> bool:
    # Bytes are never fewer than characters, and nearly every ask is settled by them.
    size = len(ask.state) + len(ask.questionnaire.canonical)
    if limits.estimate_tokens(size) <= limits.MAX_STATE_TOKENS:
        return False
    questions = map(msgspec.json.encode, ask.questionnaire.questions.values())
    return limits.overflows(len(ask.state.decode()), [len(one.decode()) for one in questions])
