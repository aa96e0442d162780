"""What the embedding APIs' simulated replies have in common."""

import struct
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from jevsim.core.wire.messages import Reply
from jevsim.record.providers.chat import refuse_without
from jevsim.record.providers.provider import Json, SimulatedCall
from jevsim.simulator.faults import Fault
from jevsim.simulator.vectors import MOST_DIMENSIONS, unit_vector

Vector = list[float]

_MOST_NUMBERS = 2048 * 4096


@dataclass(frozen=True)
class EmbeddingFormat:
    """Simulates the replies of one embedding API."""

    # Finds the inputs and the dimensions, from the body and a text that names the model.
    read: Callable[[Json, str], tuple[list[Any], Any]]
    # Writes the reply, from the vectors and the request's body.
    whole: Callable[[list[Vector], Json], Json]
    required: tuple[str, ...] = ()

    def __call__(self, draft: SimulatedCall) -> Reply:
        body = draft.body()
        if refusal := refuse_without(draft, body, self.required):
            return refusal
        inputs, size = self.read(body, f"{body.get('model')} {draft.request.path}")
        if not (isinstance(size, int) and 1 <= size <= MOST_DIMENSIONS):
            message = f"The dimensions must be a whole number from 1 to {MOST_DIMENSIONS}."
            return draft.error(400, "invalid_request_error", message)
        most = _MOST_NUMBERS // size
        if not 1 <= len(inputs) <= most:
            return draft.error(400, "invalid_request_error", f"Send from 1 to {most} inputs.")

        def answer(fault: Fault | None) -> Reply:
            seed = draft.simulation.judge.seed
            vectors = [unit_vector(seed, _bytes_of(given), size) for given in inputs]
            if fault:
                kept = size // 2 if fault.kind == "malformed" else 0
                del vectors[fault.detail % len(vectors)][kept:]
            return draft.json(self.whole(vectors, body))

        return draft.attempt(answer)


def in_base64(vector: Vector) -> str:
    return b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def _bytes_of(given: Any) -> bytes:
    """Return the bytes that seed an input's vector. Tokens and images go by their JSON."""
    return given.encode() if isinstance(given, str) else msgspec.json.encode(given)
