"""Weighted sums as heaps of bits.

Each bit of each addend goes into the column of its place value, complemented if its weight is negative.
Full adders then reduce each column to one bit, so there is no sign extension and no subtractor. A full adder
removes one bit for one cell of a carry chain. A chain's ends take cells too, so chains are few, and LUTs
do the work of short ones.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import xor

import numpy as np

from .cells import FALSE, TRUE, Word, varying_bits
from .graph import Graph

# A word and the constant that it is multiplied by.
Addend = tuple[Word, int]

# From this many full adders on, a chain and its two ends take fewer cells than LUTs do.
_LONG_CHAIN = 4
# The pairs among four bits, less the first bit if their count is even.
_OTHER_CARRY = sum((case.bit_count() // 2 - (case & ~case.bit_count() & 1)) << case for case in range(16))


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


def weighted_sum(
    graph: Graph, addends: Sequence[Addend], constant: int, low: int, high: int, unread: int = 0
) -> Word:
    """`constant` plus the addends, which lies from `low` to `high`. Its `unread` low bits go unused."""
    if low == high:
        return Word.constant(low)

    def total(*values: np.ndarray) -> np.ndarray:
        return (np.dot([weight for _, weight in addends], values) + constant).clip(low, high)

    if small := graph.look_up(total, [word for word, _ in addends]):
        return small
    return Word.of(low_bits(graph, addends, constant, varying_bits(low, high), unread), low, high)


def reaches(graph: Graph, addends: Sequence[Addend], least: int, low: int, high: int) -> int:
    """The bit that says whether the addends' sum, which lies from `low` to `high`, is at least `least`."""
    if not low < least <= high:
        return int(least <= low)
    sign = varying_bits(low - least, high - least) - 1
    return weighted_sum(graph, addends, -least, low - least, high - least, sign).bits[-1] ^ 1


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


def low_bits(
    graph: Graph, addends: Sequence[Addend], constant: int, width: int, unread: int = 0
) -> list[int]:
    """The lowest `width` bits of `constant` plus the addends."""
    bits, offset = _heap(addends)
    columns = [bits.get(place, []) + [TRUE] * (constant + offset >> place & 1) for place in range(width)]
    return _Heap(graph, columns, unread).reduced()


def _five_bits_added(graph: Graph, bits: Sequence[int]) -> list[int]:
    """The sum bit and two carries, as from two full adders. The last bit's LUTs have room left."""
    *four, last = bits
    is_odd = graph.fold(xor, four, FALSE)
    return [
        graph.gate(xor, is_odd, last),
        graph.select(is_odd, last, four[0]),
        graph.table(_OTHER_CARRY, four),
    ]


class _Heap:
    """Columns of bits, and how many full adders each still needs. The top column needs only its parity."""

    def __init__(self, graph: Graph, columns: list[list[int]], unread: int) -> None:
        self.graph, self.columns, self.unread = graph, columns, unread
        # With an odd number of bits, carries included, full adders alone leave exactly one in each column.
        self.adders, carries = [], 0
        for column in columns[:-1]:
            column += [FALSE] * ((len(column) + carries + 1) % 2)
            carries = (len(column) + carries) // 2
            self.adders.append(carries)
        self.adders.append(0)

    def reduced(self) -> list[int]:
        graph, columns = self.graph, self.columns

        def in_polarity(flip: int) -> Callable[[int], bool]:
            return lambda bit: bit > TRUE and not graph.needs_inverter(bit ^ flip)

        if not graph.saves_luts:
            self._count_in_luts()
        while any(self.adders):
            made = []
            if max(self.adders) > 1:
                # Bits of one polarity add up with no inverter. Constants wait, to make the last chain long.
                made = self._chains(in_polarity(0)) + self._chains(in_polarity(1))
            for first, outputs in made or self._chains(None) or self._chains(None, fewest=False):
                for place, bit in enumerate(outputs, first):
                    columns[place].append(bit)
        return [*(column[0] for column in columns[:-1]), graph.fold(xor, columns[-1], FALSE)]

    def _count_in_luts(self) -> None:
        """Do the work of the adders that no long chain could hold, two at a time."""
        graph, adders = self.graph, self.adders
        runs = [min(adders[at : at + _LONG_CHAIN]) for at in range(len(adders))]
        for place, column in enumerate(self.columns[:-1]):
            chained = max(runs[max(place + 1 - _LONG_CHAIN, 0) : place + 1])
            # A sum that is only two bits' parity fits into the LUTs that read it, if it is their last input.
            parity: list[int] = []
            while adders[place] > chained:
                count = 2 if adders[place] > chained + 1 else 1
                wanted = 2 * count + 1 - len(parity)
                bits = sorted((bit for bit in column if bit > TRUE), key=graph.depth)[:wanted]
                if len(bits) < wanted or not (count == 2 or parity):
                    break
                for bit in bits:
                    column.remove(bit)
                if count == 2:
                    total, *carries = _five_bits_added(graph, [*bits, *parity])
                else:
                    total, *carries = graph.add(bits[:1], bits[1:], parity[0])
                adders[place] -= count
                self.columns[place + 1] += carries
                column += [total] * len(parity)
                parity = [] if parity else [total]
            column += parity

    def _chains(
        self, suits: Callable[[int], bool] | None, fewest: bool = True
    ) -> list[tuple[int, list[int]]]:
        """Adders that run side by side, as long as the bits allow: where each starts, and its outputs.

        The `fewest` chains start only where the need for adders rises, and end only where it falls.
        """
        graph, adders, top = self.graph, self.adders, len(self.columns) - 1
        fewest = fewest and not graph.saves_luts

        def urgency(bit: int) -> tuple[bool, bool, int]:
            return bit > TRUE, graph.needs_inverter(bit) or graph.needs_inverter(bit ^ 1), -graph.depth(bit)

        def take(place: int) -> int:
            if not usable[place]:
                return FALSE
            self.columns[place].remove(usable[place][-1])
            return usable[place].pop()

        made, usable = (
            [],
            [sorted(filter(suits or (lambda _: True), own), key=urgency) for own in self.columns],
        )
        for first in range(top):
            while len(usable[first]) > 2 and not (fewest and first and adders[first] <= adders[first - 1]):
                end = next((at for at in range(first, top) if len(usable[at]) < 2), top)
                while fewest and end > first and adders[end - 1] <= adders[end]:
                    end -= 1
                if end == first:
                    break
                for place in range(first, end):
                    adders[place] -= 1
                # The cell that ends a chain in the top column has room for two of that column's bits.
                carries = not (end == top and usable[top] and end - first > 1)
                left, right = ([take(at) for at in range(first, end + (not carries))] for _ in range(2))
                unread = max(self.unread - first, 0) * (not any(adders[first:end]))
                made.append((first, graph.add(left, right, take(first), unread=unread, carries=carries)))
        return made
