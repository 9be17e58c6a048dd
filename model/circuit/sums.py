"""Weighted sums as heaps of bits.

Each bit of each addend goes into the column of its place value, complemented if its weight is negative.
Full adders then reduce each column to one bit. A full adder is one LUT and removes one bit, so there is no
sign extension and no subtractor, and a sum costs about one LUT for each bit put in.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import xor

import numpy as np

from ..arithmetic import signed_bits
from .graph import FALSE, TRUE, Graph, Word

# A word and the constant that it is multiplied by.
Addend = tuple[Word, int]


def signed_digits(value: int) -> list[int]:
    """The fewest signed powers of two that add up to `value`."""
    digits = []
    while value:
        digit = value & -value
        # Three is as short as 2 + 1, which is narrower than 4 - 1.
        if abs(value) == 3 * digit:
            return [*digits, value // 3, value // 3 * 2]
        digits.append(-digit if value & 2 * digit else digit)
        value -= digits[-1]
    return digits


def span(addends: Sequence[Addend], constant: int = 0) -> tuple[int, int]:
    ends = [(word.low * weight, word.high * weight) for word, weight in addends]
    return constant + sum(map(min, ends)), constant + sum(map(max, ends))


def weighted_sum(graph: Graph, addends: Sequence[Addend], constant: int, low: int, high: int) -> Word:
    """`constant` plus the addends, which is known to lie from `low` to `high`."""
    if low == high:
        return Word.constant(low)

    def total(*values: np.ndarray) -> np.ndarray:
        return (np.dot([weight for _, weight in addends], values) + constant).clip(low, high)

    if small := graph.look_up(total, [word for word, _ in addends]):
        return small
    columns, offset = _heap(addends)
    width = signed_bits(range(low, high + 1)) - (not low < 0 <= high)
    return Word.of(_reduce(graph, columns, constant + offset, width), low, high)


def partial_sum(graph: Graph, addends: Sequence[Addend]) -> tuple[Word, int]:
    """A word, and the constant to add to it to get the sum. Leaving that for later saves adders."""
    offset = _heap(addends)[1]
    low, high = span(addends, -offset)
    return weighted_sum(graph, addends, -offset, low, high), offset


def _heap(addends: Sequence[Addend]) -> tuple[dict[int, list[int]], int]:
    """The bits at each place, and the constant that makes up the sum."""
    weights: Counter[int] = Counter()
    offset = 0
    for word, weight in addends:
        for place, bit in enumerate(word.bits):
            value = (weight << place) * (-1 if place == len(word.bits) - 1 else 1)
            offset += value * (bit & 1)
            weights[bit & ~1] += -value if bit & 1 else value
    del weights[FALSE]
    columns: dict[int, list[int]] = {}
    for bit, weight in weights.items():
        for digit in signed_digits(weight):
            columns.setdefault(digit.bit_length() - 1, []).append(bit ^ (digit < 0))
            offset += min(digit, 0)
    return columns, offset


def _reduce(graph: Graph, heap: dict[int, list[int]], constant: int, width: int) -> list[int]:
    """The lowest `width` bits of the heap's sum."""
    columns = [heap.get(place, []) + [TRUE] * (constant >> place & 1) for place in range(width)]
    # With an odd number of bits, carries included, full adders alone leave exactly one in each column.
    carries = 0
    for column in columns[:-1]:
        column += [FALSE] * ((len(column) + carries + 1) % 2)
        carries = (len(column) + carries) // 2
    while any(len(column) > 2 for column in columns[:-1]):
        _add_level(graph, columns)
    return [*(column[0] for column in columns[:-1]), graph.fold(xor, columns[-1], FALSE)]


def _add_level(graph: Graph, columns: list[list[int]]) -> None:
    """Take out bits with carry chains that run side by side, and put the chains' outputs in."""
    made = []
    if any(len(column) > 3 for column in columns[:-1]):
        # Bits of one polarity add up with no inverter. Constants wait, so that the last chain is long.
        for flip in 0, 1:
            made += _chains(
                graph, columns, lambda bit, flip=flip: bit > TRUE and not graph.needs_inverter(bit ^ flip)
            )
    for first, outputs in made or _chains(graph, columns, lambda bit: True):
        for place, bit in enumerate(outputs, first):
            columns[place].append(bit)


def _chains(
    graph: Graph, columns: list[list[int]], suits: Callable[[int], bool]
) -> list[tuple[int, list[int]]]:
    """Chains as long as the suitable bits allow: the column where each starts, and its outputs."""

    def urgency(bit: int) -> tuple[bool, bool, int]:
        return bit > TRUE, graph.needs_inverter(bit) or graph.needs_inverter(bit ^ 1), -graph.ready(bit)

    def take(place: int) -> int:
        columns[place].remove(usable[place][-1])
        return usable[place].pop()

    made, usable = [], [sorted(filter(suits, column), key=urgency) for column in columns[:-1]]
    for first, bits in enumerate(usable):
        while len(bits) > 2:
            end = next((place for place in range(first, len(usable)) if len(usable[place]) < 2), len(usable))
            left, right = ([take(place) for place in range(first, end)] for _ in range(2))
            made.append((first, graph.add_either_way(left, right, take(first))))
    return made
