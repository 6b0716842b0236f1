"""Random numbers from a record's own 64-bit `random` field (SplitMix64), so snapshots include them."""

import numpy as np

from gym_demogrid.engine.jit import rule
from gym_demogrid.engine.state import Record

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@rule
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@rule
def random_bits(owner: Record) -> np.uint64:
    owner.random += _GOLDEN_GAMMA
    return scramble(owner.random)


@rule
def uniform(owner: Record) -> float:
    return float(random_bits(owner) >> np.uint64(11)) * 2.0**-53


@rule
def between(owner: Record, low: int, high: int) -> int:
    """A whole number from `low` to `high`, both included."""
    return low + int(uniform(owner) * (high - low + 1))


@rule
def normal(owner: Record) -> float:
    return np.sqrt(-2.0 * np.log(1.0 - uniform(owner))) * np.cos(2.0 * np.pi * uniform(owner))


@rule
def weighted(owner: Record, odds: np.ndarray) -> int:
    left = uniform(owner)
    for choice in range(len(odds) - 1):
        left -= odds[choice]
        if left < 0:
            return choice
    return len(odds) - 1
