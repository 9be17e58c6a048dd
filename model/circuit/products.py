"""What follows a unit's sum: shifts, saturation, products and their signs."""

from collections.abc import Sequence
from operator import and_, mul, xor

from ..arithmetic import signed_bits
from .cells import FALSE, TRUE, Word
from .comparing import at_least
from .graph import Graph
from .sums import weighted_sum


def sign_of_product(graph: Graph, factors: Sequence[Word]) -> Word:
    graph.name = "sign"
    nonzero = graph.any(graph.any(factor.bits) ^ 1 for factor in factors) ^ 1
    negative = graph.fold(xor, [factor.bits[-1] for factor in factors], FALSE)
    return Word.of([nonzero, graph.select(nonzero, negative, FALSE) if len(factors) > 1 else negative], -1, 1)


def narrowed(graph: Graph, word: Word, shift: int, bounds: range, keeps_sign: bool = False) -> Word:
    """The word shifted right, and saturated if its range needs that."""
    if keeps_sign and shift and word.high > 0:
        plain = narrowed(graph, word, shift, bounds)
        vanishes = graph.gate(and_, at_least(graph, word, 1), at_least(graph, plain, 1) ^ 1)
        lowest, *others = plain.extended(len(plain.bits) + 1)
        return Word.of([graph.any([lowest, vanishes]), *others], plain.low, max(plain.high, 1))
    width = signed_bits(bounds)
    low, high = word.low >> shift, word.high >> shift
    bits = word.extended(max(len(word.bits), shift + width))[shift:]
    if low in bounds and high in bounds:
        return Word.of(bits, low, high)
    sign, excess = bits[-1], bits[width - 1 : -1]
    overflow = graph.any(graph.gate(xor, bit, sign) for bit in excess[3:])
    overflow = graph.any([overflow, graph.gate(_differ, sign, *excess[:3])])
    saturated = [*(graph.select(overflow, sign ^ 1, bit) for bit in bits[: width - 1]), sign]
    return Word.of(saturated, *(min(max(end, bounds[0]), bounds[-1]) for end in (low, high)))


def _differ(first: int, *others: int) -> int:
    difference = 0
    for other in others:
        difference |= first ^ other
    return difference


def multiplied(graph: Graph, a: Word, b: Word) -> Word:
    """One row of adders for each bit of the narrower word, which switches that row on."""
    a, b = sorted((a, b), key=lambda word: -sum(bit > TRUE for bit in word.bits))
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    low, high = min(corners), max(corners)
    if b.low == b.high:
        return weighted_sum(graph, [(a, b.low)], 0, low, high)
    if small := graph.look_up(mul, [a, b]):
        return small
    zeros = next((place for place, bit in enumerate(a.bits) if bit != FALSE), 0)
    total, most = Word.constant(0), 0
    for row, enable in enumerate(b.bits):
        if enable == FALSE:
            continue
        subtracts, most = row == len(b.bits) - 1, most + (1 << row)
        ends = (low, high) if subtracts else (min(a.low, 0) * most, max(a.high, 0) * most)
        width = signed_bits(range(ends[0], ends[1] + 1))
        kept, addend = total.extended(width), a.extended(max(width - row, 0))[zeros:]
        if total.low == total.high and not subtracts:
            upper = [graph.select(enable, bit, FALSE) for bit in addend]
        else:
            # x - y is ~(~x + y), and the row before gives ~x free.
            left = [bit ^ subtracts for bit in kept[row + zeros :]]
            upper = [bit ^ subtracts for bit in graph.add(left, addend, enable=enable, carries=False)]
        total = Word.of([*kept[: row + zeros], *upper], *ends)
    return Word.of(total.extended(signed_bits(range(low, high + 1))), low, high)
