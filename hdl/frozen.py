"""The frozen core: a network's weights as wiring, pipelined to take one row a clock."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from ..model import Network
from ..model.circuit import FALSE, TRUE, Chain, Circuit, Lut, plan
from .lib.arithmetic import register, wire
from .lib.streams import Core, Packing


class FrozenCore(Core):
    """A core with constant weights and no RAM or DSP block. A row is one beat, and so is its answer.

    The pipeline moves as one, so `s_axis.tready` is low just while an answer waits for `m_axis.tready`.
    A flag input is read from the one bit that is set in it.
    """

    def __init__(self, network: Network) -> None:
        self._plan = plan(network)
        packing = Packing.of_whole_rows(network)
        super().__init__(packing, cycles_per_row=1, latency=self._plan.stages)

    def elaborate(self, platform: Any) -> Module:
        m, circuit = Module(), self._plan
        advance, valid = Signal(), Signal(self.latency)
        m.d.comb += [
            advance.eq(self.m_axis.tready | ~self.m_axis.tvalid),
            self.s_axis.tready.eq(advance),
            self.m_axis.tvalid.eq(valid[-1]),
            self.m_axis.tlast.eq(1),
        ]
        with m.If(advance):
            m.d.sync += valid.eq(Cat(self.s_axis.tvalid, valid[:-1]))

        pipeline = _Pipeline(m, circuit, advance)
        for index, word in enumerate(circuit.inputs):
            pipeline.drive(f"input{index}", 0, word.bits, self.packing.input_of(self.s_axis.tdata, index))
        pipeline.build()
        scores = [pipeline.read(score.bits, self.latency).as_signed() for score in circuit.scores]
        winner = pipeline.read(circuit.winner, self.latency)
        m.d.comb += self.m_axis.tdata.eq(self.packing.result_of(scores, winner))
        return m


class _Pipeline:
    """A plan's cells as logic, with registers that carry each bit to the last stage that reads it."""

    def __init__(self, m: Module, circuit: Circuit, advance: Value) -> None:
        self._m, self._advance = m, advance
        self._used = circuit.graph.usage(circuit.results)
        self._values: dict[tuple[int, int], Any] = {}
        self._last_stage: dict[int, int] = {}
        for cell in self._used.cells:
            if isinstance(cell, Lut):
                self._keep(map(self._stored, cell.inputs), cell.stage)
            else:
                self._keep([*cell.needs(self._used.live), self._stored(cell.enable)], cell.stage)
        self._keep(circuit.results, circuit.stages)

    def build(self) -> None:
        counts: Counter[str] = Counter()
        for cell in self._used.cells:
            if isinstance(cell, Lut):
                stem, bits, value = f"{cell.name}_lut", [cell.output], self._gate(cell)
            else:
                stem, bits, value = f"{cell.name}_add", cell.outputs, self._chain(cell)
            self.drive(f"{stem}{counts[stem]}", cell.stage, bits, value)
            counts[stem] += 1

    def drive(self, name: str, stage: int, bits: Sequence[int], value: Value) -> None:
        """Name the `value` of `bits`. `NAME_not` is its complement, and `NAME_sN` its register in stage N."""
        plain, sources = wire(self._m, name, value), {}
        for flip in 0, 1:
            read = {
                bit ^ flip: at for at, bit in enumerate(bits) if bit > TRUE and bit ^ flip in self._last_stage
            }
            polarity = wire(self._m, f"{name}_not", ~plain) if flip and read else plain
            sources |= {bit: polarity[at] for bit, at in read.items()}
        while True:
            self._values.update({(bit, stage): source for bit, source in sources.items()})
            stage += 1
            kept = {bit: source for bit, source in sources.items() if self._last_stage[bit] >= stage}
            if not kept:
                return
            held = register(len(kept), f"{name}_s{stage}")
            self._m.d.sync += held.eq(Mux(self._advance, Cat(*kept.values()), held))
            sources = {bit: held[at] for at, bit in enumerate(kept)}

    def read(self, bits: Sequence[int], stage: int) -> Value:
        return Cat(*(self._values[bit, stage] if bit > TRUE else Const(bit, 1) for bit in bits))

    def _keep(self, bits: Iterable[int], stage: int) -> None:
        for bit in bits:
            self._last_stage[bit] = max(self._last_stage.get(bit, 0), stage)

    def _stored(self, bit: int) -> int:
        """A LUT can read either polarity, so it takes the one that is there anyway."""
        wire, exact = bit & ~1, self._used.exact
        return wire ^ (wire ^ 1 in exact and wire not in exact)

    def _gate(self, gate: Lut) -> Value:
        stored = [self._stored(bit) for bit in gate.inputs]
        flips, cases = sum((bit & 1) << place for place, bit in enumerate(stored)), 1 << len(stored)
        table = tuple(gate.table >> (case ^ flips) & 1 for case in range(cases))
        return _formula(table, [self._values[bit, gate.stage] for bit in stored])

    def _chain(self, chain: Chain) -> Value:
        width = len(chain.needs(self._used.live)) // 2
        left, right = chain.left[:width], chain.right[:width]
        # The extra low bit brings the carry in, and stops synthesis from merging chains into a larger tree.
        total = (self.read([TRUE, *left], chain.stage) + self.read([chain.carry, *right], chain.stage))[1:]
        if chain.enable != TRUE:
            stored = self._stored(chain.enable)
            choices = total, self.read([*left, FALSE], chain.stage)
            total = Mux(self.read([stored], chain.stage), *choices[:: 1 if stored == chain.enable else -1])
        return total


def _formula(table: tuple[int, ...], inputs: Sequence[Value]) -> Value:
    """A truth table as AND, OR and XOR. Synthesis would turn a multiplexer into a reset, for another LUT."""
    *others, last = inputs
    low, high = table[: len(table) // 2], table[len(table) // 2 :]
    if low == high:
        return _formula(low, others)
    if len(set(low)) == len(set(high)) == 1:
        return last if high[0] else ~last
    if len(set(low)) == 1:
        return ~last | _formula(high, others) if low[0] else last & _formula(high, others)
    if len(set(high)) == 1:
        return last | _formula(low, others) if high[0] else ~last & _formula(low, others)
    if all(a != b for a, b in zip(low, high, strict=True)):
        return last ^ _formula(low, others)
    return last & _formula(high, others) | ~last & _formula(low, others)
