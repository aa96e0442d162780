"""Random numbers that are a pure function of a stream and a slot.

numpy's generators may change between versions, and a seed has to keep its meaning, so this is
SplitMix64 (Steele, Lea and Flood, 2014) read at a position, with Box-Muller for the normals.
"""

from functools import lru_cache
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Streams = NDArray[np.uint64]

_MASK = (1 << 64) - 1
_STEP = 0x9E3779B97F4A7C15
_FIRST = 0xBF58476D1CE4E5B9
_SECOND = 0x94D049BB133111EB
# Converted once: in a batch of one, converting takes as long as the arithmetic.
_12, _27, _30, _31, _FIRST_WORD, _SECOND_WORD = (
    np.array(value, dtype=np.uint64) for value in (12, 27, 30, 31, _FIRST, _SECOND)
)

# Where each kind of draw starts in a stream. The gaps leave room for 255 options on each side.
CASE_TRUTH = 0
TOPIC_TRUTH = 1
ABSTENTION = 2
TABLE_ROW = 3
OPTION_TRUTH = 4
SIDE_NOISE = 16
OPTION_NOISE = 1 << 10
# How many slots lie between the draws of two sides, and between those of two repeats.
SIDE_BLOCK = 1 << 10
REPEAT_BLOCK = 1 << 16


def state_stream(seed: int, state: bytes) -> int:
    """Hash a seed and a state into a stream.

    XOR it with a question's digest to get the stream of that question on that state.
    """
    return int.from_bytes(sha256(b"%d\n" % seed + state).digest()[:8])


def uniform(stream: int, slot: int) -> float:
    """Return the number between 0 and 1 at one slot of a stream."""
    bits = (stream + (slot + 1) * _STEP) & _MASK
    bits = ((bits ^ (bits >> 30)) * _FIRST) & _MASK
    bits = ((bits ^ (bits >> 27)) * _SECOND) & _MASK
    return (((bits ^ (bits >> 31)) >> 12) + 0.5) / (1 << 52)


def uniforms(streams: Streams, first_slot: int, count: int = 1) -> Floats:
    """Return `uniform` for `count` slots of each stream, shaped (streams, count)."""
    result: Floats = ((words(streams, first_slot, count) >> _12) + 0.5) * 2.0**-52
    return result


def words(streams: Streams, first_slot: int, count: int) -> Streams:
    """Return the 64 bits at `count` slots of each stream. They serve as new streams, too."""
    bits = streams[:, None] + _offsets(first_slot, count)
    bits ^= bits >> _30
    bits *= _FIRST_WORD
    bits ^= bits >> _27
    bits *= _SECOND_WORD
    bits ^= bits >> _31
    return bits


@lru_cache(maxsize=64)
def _offsets(first_slot: int, count: int) -> Streams:
    return np.arange(first_slot + 1, first_slot + 1 + count, dtype=np.uint64) * np.uint64(_STEP)


def normals(streams: Streams, first_slot: int, count: int = 1) -> Floats:
    """Return `count` standard normal numbers for each stream. Each takes two slots."""
    pairs = uniforms(streams, first_slot, 2 * count)
    result: Floats = np.sqrt(-2 * np.log(pairs[:, 0::2])) * np.cos(2 * np.pi * pairs[:, 1::2])
    return result


def of_repeats(streams: Streams, repeats: Integers) -> Streams:
    """Move the streams on to slots that belong to each repeat alone, repeat 0 included."""
    return streams + (repeats + 1).astype(np.uint64) * np.uint64(REPEAT_BLOCK * _STEP & _MASK)


def edges_of(shares: Floats) -> Floats:
    """Return where `categories` cuts the unit interval to draw with these shares."""
    totals = np.cumsum(shares)
    edges: Floats = totals[:-1] / totals[-1]
    return edges


def categories(streams: Streams, slot: int, edges: Floats) -> Integers:
    """Draw a category for each stream, by the `edges_of` the categories' shares."""
    return edges.searchsorted(uniforms(streams, slot)[:, 0], side="right")
