"""Random numbers whose whole state is one integer, so a checkpoint can hold it."""

import numpy as np

from .lanes import Lanes
from .target import inline


@inline
def draw(state: np.ndarray) -> int:
    """32 bits of SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(mixed >> np.uint64(32))  # pyright: ignore[reportReturnType]


@inline
def below(state: np.ndarray, count: int) -> int:
    return draw(state) * count >> 32


@inline
def uniform(state: np.ndarray) -> float:
    return draw(state) / 2**32


@inline
def scramble(counters: Lanes) -> Lanes:
    """24 random bits for each counter, by MurmurHash3's finaliser."""
    mixed = (counters ^ counters >> 16 & 0xFFFF) * 0x85EBCA6B
    mixed = (mixed ^ mixed >> 13 & 0x7FFFF) * 0xC2B2AE35
    return mixed >> 8 & 0xFFFFFF
