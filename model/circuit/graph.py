"""The builder of a circuit's logic: gates and adders, with constants folded and equal ones shared."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_

import numpy as np

from ..arithmetic import signed_bits
from .cells import FALSE, TRUE, Cell, Chain, Lut, Word
from .truth import ALWAYS, INPUT_TABLES, LUT_INPUTS, composed, essential

# A carry may ripple through this many LUTs. Beyond, the pipeline's registers cost more than a chain does.
_LONGEST_RIPPLE = 4
_CHAIN_DEPTH = 2


class Graph:
    """Cells in the order of their making, each with the `name` of its time.

    A LUT's inputs and output are uninverted bits. `ports` gives each port's input and its place in that.
    """

    def __init__(self, saves_luts: bool = False) -> None:
        self.name, self.saves_luts = "", saves_luts
        self.cells: list[Cell] = []
        self.ports: dict[int, tuple[int, int]] = {}
        self._depths = [0]
        self._gates: dict[int, Lut] = {}
        self._known: dict[tuple[tuple[int, ...], int], int] = {}
        # A LUT gives either polarity free, once. Ports and bare carries have only their own.
        self._claimed: set[int] = set()

    def port(self, input_: int, place: int) -> int:
        bit = self._wire(0)
        self.ports[bit] = input_, place
        self._claimed.add(bit)
        return bit

    def depth(self, bit: int) -> int:
        return self._depths[bit >> 1]

    def needs_inverter(self, bit: int) -> bool:
        return bit not in self._claimed and bit ^ 1 in self._claimed

    def claim(self, bits: Iterable[int]) -> None:
        self._claimed.update(bit for bit in bits if bit > TRUE)

    def gate(self, function: Callable[..., int], *bits: int) -> int:
        """A bitwise `function` of up to four bits."""
        support = sorted({bit & ~1 for bit in bits if bit > TRUE})
        tables = [
            (INPUT_TABLES[support.index(bit & ~1)] if bit > TRUE else 0) ^ ALWAYS * (bit & 1) for bit in bits
        ]
        return self._lut(support, function(*tables) & ALWAYS)

    def table(self, table: int, bits: Sequence[int]) -> int:
        """Bit number `sum(bits[i] << i)` of `table`."""
        return self.gate(lambda *given: composed(table, given), *bits)

    def fold(self, function: Callable[[int, int], int], bits: Iterable[int], start: int) -> int:
        """An associative `function` of `start` and any number of bits, as a tree of full LUTs."""
        waiting = sorted(bits, key=self.depth)
        while len(waiting) > LUT_INPUTS:
            joined = self.gate(lambda *tables: reduce(function, tables), *waiting[:LUT_INPUTS])
            waiting = [*waiting[LUT_INPUTS:], joined]
        return self.gate(lambda *tables: reduce(function, tables, -start), *waiting)

    def any(self, bits: Iterable[int]) -> int:
        return self.fold(or_, dict.fromkeys(bit for bit in bits if bit != FALSE), FALSE)

    def select(self, choice: int, high: int, low: int) -> int:
        return self.gate(lambda choice, high, low: choice & high | ~choice & low, choice, high, low)

    def look_up(self, function: Callable[..., np.ndarray], words: Sequence[Word]) -> Word | None:
        """Any `function` of the words as one LUT for each bit, if they depend on four wires at most."""
        support = self._support({bit & ~1 for word in words for bit in word.bits} - {FALSE})
        if support is None:
            return None
        cases = np.arange(1 << LUT_INPUTS)
        values = []
        for word in words:
            places = [(self._table_of(bit, support) >> cases & 1) << i for i, bit in enumerate(word.bits)]
            # The wires may not be independent, so some of the cases never occur.
            values.append(np.minimum(np.maximum(sum(places) - 2 * places[-1], word.low), word.high))
        results = function(*values)
        low, high = int(results.min()), int(results.max())
        tables = [((results >> i & 1) << cases).sum() for i in range(signed_bits(range(low, high + 1)))]
        return Word.of([self._lut(support, int(table)) for table in tables], low, high)

    def add(
        self,
        left: Sequence[int],
        right: Sequence[int],
        carry: int = FALSE,
        *,
        enable: int = TRUE,
        unread: int = 0,
        carries: bool = True,
    ) -> list[int]:
        """The bits of `left + right + carry`, or of `left` where `enable` is low, in LUTs or on a chain.

        The carry out comes last, if it `carries`. The lowest `unread` sums are expected to go unused.
        """
        if twins := [at for at, (a, b) in enumerate(zip(left, right, strict=True)) if a == b]:
            # Equal operands are their own carry, and nextpnr may not route a chain that passes them.
            at, end = twins[0], twins[0] + 1
            *lower, carry = self.add(left[:at], right[:at], carry, enable=enable, unread=unread)
            total, carry = self._full_adder(left[at], right[at], carry, enable)
            upper = self.add(
                left[end:], right[end:], carry, enable=enable, unread=unread - end, carries=carries
            )
            return [*lower, total, *upper]
        sums, first = [], 0
        while first < len(left) and (left[first] > TRUE) + (right[first] > TRUE) + (carry > TRUE) < 2:
            total, carry = self._full_adder(left[first], right[first], carry, enable)
            sums.append(total)
            first += 1
        left, right = left[first:], right[first:]
        if left and self._chain_pays(left, right, carry, enable, max(unread - first, 0), carries):
            return sums + self._chain(left, right, carry, enable, carries)
        for a, b in zip(left, right, strict=True):
            total, carry = self._full_adder(a, b, carry, enable)
            sums.append(total)
        return sums + [carry] * carries

    def _full_adder(self, a: int, b: int, carry: int, enable: int) -> tuple[int, int]:
        total = self.gate(lambda a, b, c, enable: a ^ (b ^ c) & enable, a, b, carry, enable)
        return total, self.gate(lambda a, b, c: a & b | (a | b) & c, a, b, carry)

    def _chain_pays(
        self, left: Sequence[int], right: Sequence[int], carry: int, enable: int, unread: int, carries: bool
    ) -> bool:
        # The carry needs a LUT of its own only when the bits behind it no longer fit those that read it.
        behind, ripples, sums = int(carry > TRUE), 0, max(len(left) - unread, 0)
        for place, (a, b) in enumerate(zip(left, right, strict=True)):
            own = (a > TRUE) + (b > TRUE)
            if behind + own + (enable > TRUE and place >= unread) > LUT_INPUTS:
                behind, ripples = 1, ripples + 1
            behind += own
        ripples += carries
        # Synthesis makes no chain of fewer than three places, its ends included.
        if len(left) + (carry > TRUE) + carries < 3:
            return False
        if self.saves_luts:
            return ripples > 0
        # A carry takes a cell to enter a chain, and one to leave it.
        return (carry > TRUE) + len(left) + carries < sums + ripples or ripples > _LONGEST_RIPPLE

    def _chain(
        self, left: Sequence[int], right: Sequence[int], carry: int, enable: int, carries: bool
    ) -> list[int]:
        # Complementing all of an adder's bits changes nothing, and may save inverters.
        operands = {*left, *right, carry}
        flip = (
            enable == TRUE and sum(self.needs_inverter(b) - self.needs_inverter(b ^ 1) for b in operands) > 0
        )
        self.claim(bit ^ flip for bit in operands)
        depth, bare = max(map(self.depth, [*operands, enable])) + _CHAIN_DEPTH, carries and self.saves_luts
        # A carry takes a cell to leave its chain. As a place of its own it has a LUT, and so a free register.
        top = (FALSE,) * (carries and not bare)
        left, right = ((*(bit ^ flip for bit in bits), *top) for bits in (left, right))
        sums = tuple(self._wire(depth) for _ in left)
        chain = Chain(
            self.name, left, right, carry ^ flip, enable, sums, self._wire(depth) if bare else FALSE
        )
        self.claim([chain.carry_out])
        self.cells.append(chain)
        return [bit ^ flip for bit in chain.outputs]

    def _wire(self, depth: int) -> int:
        self._depths.append(depth)
        return 2 * len(self._depths) - 2

    def _support(self, wires: set[int]) -> list[int] | None:
        """At most four wires that decide these: themselves, or else those behind their gates."""
        if len(wires) > LUT_INPUTS:
            gates = self._gates
            wires = {each for wire in wires for each in (gates[wire].inputs if wire in gates else [wire])}
        return sorted(wires) if len(wires) <= LUT_INPUTS else None

    def _table_of(self, bit: int, support: list[int]) -> int:
        wire, table = bit & ~1, 0
        if wire in support:
            table = INPUT_TABLES[support.index(wire)]
        elif wire != FALSE:
            gate = self._gates[wire]
            table = composed(gate.table, tuple(self._table_of(each, support) for each in gate.inputs))
        return table ^ ALWAYS * (bit & 1)

    def _lut(self, support: Sequence[int], table: int) -> int:
        inverted = table & 1
        places, table = essential(table ^ ALWAYS * inverted)
        if len(places) < 2:
            return (support[places[0]] if places else FALSE) ^ inverted
        inputs = tuple([support[place] for place in places])
        if not (output := self._known.get((inputs, table))):
            output = self._wire(max([self._depths[bit >> 1] for bit in inputs]) + 1)
            self._known[inputs, table], self._gates[output] = output, Lut(self.name, inputs, table, output)
            self.cells.append(self._gates[output])
        return output ^ inverted
