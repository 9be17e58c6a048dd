"""The two kinds of cell that a circuit is made of, when each is ready, and what each costs in LUT4s.

A bit is the number `2 * wire + inverted`, so `bit ^ 1` is its complement. Wire 0 is the constant zero.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from ..arithmetic import signed_bits

FALSE, TRUE = 0, 1
LUT_INPUTS = 4

# A pipeline stage holds four adders, or as many gates as take the same time. Shorter stages run faster,
# but their registers then take more of an iCE40's logic cells than the LUTs do.
STAGE_TIME, _CHAIN_TIME, _GATE_TIME = 8, 2, 1

# Truth tables are 16-bit integers. These are the tables of a LUT's own four inputs.
_ALL = 0xFFFF
_INPUT_TABLES = 0xAAAA, 0xCCCC, 0xF0F0, 0xFF00


@dataclass(frozen=True)
class Word:
    """An integer in two's complement, lowest bit first, and the values that it can take."""

    bits: tuple[int, ...]
    low: int
    high: int

    @staticmethod
    def of(bits: Sequence[int], low: int, high: int) -> "Word":
        """The value in this range, from its lowest `bits`. Bits that the range decides become constants."""
        width = signed_bits(range(low, high + 1))
        varying = width if low < 0 <= high else (low ^ high).bit_length()
        return Word((*bits[:varying], *(low >> place & 1 for place in range(varying, width))), low, high)

    @staticmethod
    def constant(value: int) -> "Word":
        return Word.of((), value, value)

    def extended(self, width: int) -> tuple[int, ...]:
        return (self.bits + self.bits[-1:] * width)[:width]


@dataclass(frozen=True, eq=False)
class Lut:
    """One LUT4.

    `output` is bit number `sum(inputs[i] << i)` of `table`. Inputs and output are uninverted bits.
    """

    name: str
    stage: int
    inputs: tuple[int, ...]
    table: int
    output: int


@dataclass(frozen=True, eq=False)
class Chain:
    """One carry chain.

    `outputs` is `left + right + carry`, whose top bit is the carry out. Where `enable` is low the others are
    `left` instead, which uses each sum LUT's spare input.
    """

    name: str
    stage: int
    left: tuple[int, ...]
    right: tuple[int, ...]
    carry: int
    enable: int
    outputs: tuple[int, ...]

    def needs(self, live: set[int]) -> list[int]:
        """The bits that the carry logic reads for the outputs among `live`."""
        width = max(place for place, bit in enumerate(self.outputs) if bit in live) + 1
        return [*self.left[:width], *self.right[:width], self.carry]


@dataclass(frozen=True)
class Usage:
    """The cells that some results depend on, and the polarities in which carry chains and ports need bits."""

    cells: list[Lut | Chain]
    live: set[int]
    exact: set[int]


class Graph:
    """Builds cells, sharing equal gates and merging those that fit one LUT. New cells take on `name`."""

    def __init__(self) -> None:
        self.name = ""
        self.cells: list[Lut | Chain] = []
        self._ready = [0]
        self._gates: dict[int, Lut] = {}
        self._known: dict[tuple[tuple[int, ...], int], int] = {}
        # A LUT gives either polarity free, once. Ports and carries have only their own.
        self._fixed: set[int] = set()
        self._claimed: set[int] = set()

    def port(self) -> int:
        """A new input. Some of the first stage is left to the logic that drives it."""
        return self._wire(_CHAIN_TIME, fixed=True)

    def ready(self, bit: int) -> int:
        return self._ready[bit >> 1]

    def needs_inverter(self, bit: int) -> bool:
        return bit not in self._claimed and bit ^ 1 in self._claimed

    def claim(self, bits: Iterable[int]) -> None:
        self._claimed.update(bit for bit in bits if bit > TRUE)

    def gate(self, function: Callable[..., int], *bits: int) -> int:
        """A bitwise `function` of up to four bits."""
        support = self._support(bits)
        assert support is not None
        return self._lut(support, function(*(self._table_of(bit, support) for bit in bits)) & _ALL)

    def table(self, table: int, bits: Sequence[int]) -> int:
        """Bit number `sum(bits[i] << i)` of `table`."""
        return self.gate(lambda *given: _composed(table, given), *bits)

    def fold(self, function: Callable[[int, int], int], bits: Iterable[int], start: int) -> int:
        """An associative `function` of `start` and any number of bits, as a tree of full LUTs."""
        waiting = sorted(bits, key=self.ready)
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
        support = self._support([bit for word in words for bit in word.bits])
        if support is None:
            return None
        cases = np.arange(1 << LUT_INPUTS)
        values = []
        for word in words:
            places = [(self._table_of(bit, support) >> cases & 1) << i for i, bit in enumerate(word.bits)]
            # The wires may not be independent, so some of the cases never occur.
            values.append(np.clip(sum(places) - 2 * places[-1], word.low, word.high))
        results = function(*values)
        low, high = int(results.min()), int(results.max())
        tables = [((results >> i & 1) << cases).sum() for i in range(signed_bits(range(low, high + 1)))]
        return Word.of([self._lut(support, int(table)) for table in tables], low, high)

    def add(
        self, left: Sequence[int], right: Sequence[int], carry: int = FALSE, enable: int = TRUE
    ) -> list[int]:
        """The sum bits and the carry out of one carry chain."""
        operands = [*left, *right, carry]
        self.claim(operands)
        stage, ready = self._schedule([*operands, enable], _CHAIN_TIME)
        outputs = [*(self._wire(ready) for _ in left), self._wire(ready, fixed=True)]
        self.cells.append(Chain(self.name, stage, tuple(left), tuple(right), carry, enable, tuple(outputs)))
        return outputs

    def add_either_way(self, left: Sequence[int], right: Sequence[int], carry: int = FALSE) -> list[int]:
        """As `add`. Complementing all of an adder's bits changes nothing, and may save inverters."""
        operands = {*left, *right, carry}
        flip = sum(self.needs_inverter(bit) - self.needs_inverter(bit ^ 1) for bit in operands) > 0
        flipped = self.add([bit ^ flip for bit in left], [bit ^ flip for bit in right], carry ^ flip)
        return [bit ^ flip for bit in flipped]

    def usage(self, results: Sequence[int]) -> Usage:
        exact, live, cells = set(results), {bit & ~1 for bit in results}, []
        for cell in reversed(self.cells):
            if isinstance(cell, Lut) and cell.output in live:
                live.update(cell.inputs)
                cells.append(cell)
            elif isinstance(cell, Chain) and not live.isdisjoint(cell.outputs):
                needed = cell.needs(live)
                exact.update(needed)
                live.update(bit & ~1 for bit in [*needed, cell.enable])
                cells.append(cell)
        return Usage(cells[::-1], live - {FALSE}, exact - {FALSE, TRUE})

    def luts(self, results: Sequence[int]) -> int:
        used = self.usage(results)
        inverters = sum(bit & 1 and (bit ^ 1 in used.exact or bit ^ 1 in self._fixed) for bit in used.exact)
        return len(used.live - self._fixed) + inverters

    def _wire(self, ready: int, *, fixed: bool = False) -> int:
        bit = 2 * len(self._ready)
        self._ready.append(ready)
        if fixed:
            self._fixed.add(bit)
            self._claimed.add(bit)
        return bit

    def _schedule(self, bits: Iterable[int], duration: int) -> tuple[int, int]:
        """The stage of a cell that reads these bits, and the time at which it is ready."""
        start = max(map(self.ready, bits))
        stage = (start + duration - 1) // STAGE_TIME
        return stage, max(start, stage * STAGE_TIME) + duration

    def _support(self, bits: Sequence[int]) -> tuple[int, ...] | None:
        """At most four wires that decide these bits, reaching through their gates wherever that fits."""
        wires = {bit & ~1 for bit in bits} - {FALSE}
        gates = [self._gates[wire] for wire in sorted(wires) if wire in self._gates]
        for opened in [gates, *([gate] for gate in gates)]:
            deeper = wires.difference(gate.output for gate in opened).union(*(gate.inputs for gate in opened))
            if len(deeper) <= LUT_INPUTS and all(gate.output in wires for gate in opened):
                wires = deeper
        return tuple(sorted(wires)) if len(wires) <= LUT_INPUTS else None

    def _table_of(self, bit: int, support: tuple[int, ...]) -> int:
        wire, table = bit & ~1, 0
        if wire in support:
            table = _INPUT_TABLES[support.index(wire)]
        elif wire != FALSE:
            gate = self._gates[wire]
            table = _composed(gate.table, (self._table_of(each, support) for each in gate.inputs))
        return table ^ _ALL * (bit & 1)

    def _lut(self, support: tuple[int, ...], table: int) -> int:
        inverted = table & 1
        table ^= _ALL * inverted
        cases, inputs = [0], []
        for place, (wire, high) in enumerate(zip(support, _INPUT_TABLES, strict=False)):
            if (table & high) >> (1 << place) != table & ~high:
                inputs.append(wire)
                cases += [case | 1 << place for case in cases]
        if len(inputs) < 2:
            return (inputs[0] if inputs else FALSE) ^ inverted
        key = tuple(inputs), sum((table >> case & 1) << index for index, case in enumerate(cases))
        if key not in self._known:
            stage, ready = self._schedule(inputs, _GATE_TIME)
            output = self._known[key] = self._wire(ready)
            self._gates[output] = Lut(self.name, stage, *key, output)
            self.cells.append(self._gates[output])
        return self._known[key] ^ inverted


def _composed(table: int, inputs: Iterable[int]) -> int:
    """The truth table of a LUT whose inputs have these truth tables."""
    cases = [_ALL]
    for given in inputs:
        cases = [case & ~given for case in cases] + [case & given for case in cases]
    return sum(case for index, case in enumerate(cases) if table >> index & 1)
