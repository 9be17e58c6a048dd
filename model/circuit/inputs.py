"""The bits of a row as features need them: compared with constants, or cut to an input's top bits.

An input is a rising function of its raw value. So a threshold on it is a threshold on the raw value, and a
scale that is a power of two, about an aligned centre, is wiring.
"""

import functools
from collections.abc import Callable

from ..arithmetic import input_one, signed_bits
from ..network import Network
from ..raw import RawPort, Scaling
from .cells import FALSE, TRUE, Lut, Word, varying_bits
from .comparing import at_least
from .graph import Graph
from .mapping import mapped
from .sums import low_bits, span, weighted_sum

# Each further bit doubles the comparators, so beyond this adders are always smaller.
_MOST_COMPARED_BITS = 4


class RowBits:
    """A network's inputs in a graph. Each port, comparator and word is made when it is first asked for."""

    def __init__(self, graph: Graph, network: Network, raw: RawPort | None) -> None:
        self._graph, self._raw, self._flags = graph, raw, set(network.flags)
        self._bits, self._bounds = network.input_bits, network.input_range
        self._port = functools.cache(self._new_port)
        self._value = functools.cache(self._new_value)
        self.exceeds = functools.cache(self._exceeds)
        self.top = functools.cache(self._top)

    def _exceeds(self, place: int, above: int) -> int:
        """The bit that says whether an input exceeds a value."""
        if above >= self._bounds[-1]:
            return FALSE
        least = self._raw.scalings[place].least(above + 1) if self._raw else above + 1
        return at_least(self._graph, self._value(place), least)

    def _top(self, place: int, shift: int) -> Word:
        """An input less its lowest `shift` bits."""
        value = self._value(place)
        if not (self._raw and place in self._raw.columns):
            return value.shifted(shift)
        scaling = self._raw.scalings[place].coarser(shift)._replace(reference=None)
        bounds = self._bounds[0] >> shift, self._bounds[-1] >> shift
        way = _cheaper_way(value.low, value.high, scaling, bounds, self._graph.saves_luts)
        return way(self._graph, value, scaling, bounds)

    def _new_value(self, place: int) -> Word:
        """What is sent for an input, less its reference's if it is a raw difference."""
        reference = self._raw.scalings[place].reference if self._raw else None
        if reference is None:
            return self._port(place)
        addends = [(self._port(place), 1), (self._port(reference), -1)]
        return weighted_sum(self._graph, addends, 0, *span(addends))

    def _new_port(self, place: int) -> Word:
        values = self._bounds
        if self._raw and place in self._raw.columns:
            values = self._raw.values
        elif place in self._flags:
            one = input_one(self._bits)
            return Word.flag(self._graph.port(place, one.bit_length() - 1), one)
        return _port(self._graph, place, values[0], values[-1])


def _port(graph: Graph, place: int, low: int, high: int) -> Word:
    return Word.of([graph.port(place, at) for at in range(varying_bits(low, high))], low, high)


def _reached(value: Word, scaling: Scaling, bounds: tuple[int, int]) -> tuple[int, int]:
    """The lowest and the highest input, saturated to the `bounds`."""
    low, high = (end * scaling.gain + scaling.offset >> scaling.shift for end in (value.low, value.high))
    return min(max(low, bounds[0]), bounds[1]), min(max(high, bounds[0]), bounds[1])


def _by_adders(graph: Graph, value: Word, scaling: Scaling, bounds: tuple[int, int]) -> Word:
    """The sum has only the places that an unsaturated input has. Comparators say when it is saturated."""
    low, high = _reached(value, scaling, bounds)
    width, shift = varying_bits(low, high), scaling.shift
    if not width:
        return Word.constant(low)
    bits = low_bits(graph, [(value, scaling.gain)], scaling.offset, shift + width, shift)[shift:]
    over, under = (at_least(graph, value, scaling.least(end)) for end in (high + 1, low))
    bits = [
        graph.select(over, high >> place & 1, graph.select(under, bit, low >> place & 1))
        for place, bit in enumerate(bits)
    ]
    # About the middle of the port's range, the sign is the port's top bit.
    if low < 0 <= high and (over, under) != (FALSE, TRUE) and scaling.least(0) in (0, value.high + 1 >> 1):
        bits[-1] = at_least(graph, value, scaling.least(0)) ^ 1
    return Word.of(bits, low, high)


def _by_comparators(graph: Graph, value: Word, scaling: Scaling, bounds: tuple[int, int]) -> Word:
    """Each bit flips at some of the input's steps, so it is the parity of their comparators."""
    low, high = _reached(value, scaling, bounds)
    steps = {level: at_least(graph, value, scaling.least(level)) for level in range(low + 1, high + 1)}
    bits = [
        graph.fold(int.__xor__, [bit for level, bit in steps.items() if not level % (1 << at)], low >> at & 1)
        for at in range(varying_bits(low, high))
    ]
    return Word.of(bits, low, high)


@functools.lru_cache(4096)
def _cheaper_way(
    low: int, high: int, scaling: Scaling, bounds: tuple[int, int], saves_luts: bool
) -> Callable[[Graph, Word, Scaling, tuple[int, int]], Word]:
    def cells(way: Callable[[Graph, Word, Scaling, tuple[int, int]], Word]) -> int:
        graph = Graph(saves_luts)
        made = mapped(graph, way(graph, _port(graph, 0, low, high), scaling, bounds).bits)
        return sum(1 if isinstance(cell, Lut) else len(cell.sums) for cell in made)

    if signed_bits(range(bounds[0], bounds[1] + 1)) > _MOST_COMPARED_BITS:
        return _by_adders
    return min(_by_adders, _by_comparators, key=cells)
