"""Simulated embeddings: a text's direction comes from its hash, so nearness means nothing."""

import math
import struct
from hashlib import shake_256

MOST_DIMENSIONS = 16_384


def unit_vector(seed: int, text: bytes, dimensions: int) -> list[float]:
    """Hash a text into a vector of length 1.

    Each number is exact in 32 bits, so that every encoding of it gives the same vector.
    """
    noise = shake_256(b"embedding\n%d\n%b" % (seed, text)).digest(2 * dimensions)
    # Odd, so never zero. Whole numbers sum to the same on every machine.
    parts = [2 * part + 1 for part in struct.unpack(f"<{dimensions}h", noise)]
    length = math.sqrt(sum(part * part for part in parts))
    floats = f"<{dimensions}f"
    return list(struct.unpack(floats, struct.pack(floats, *(part / length for part in parts))))
