"""The frozen core: a network's weights as wiring, pipelined to take one row a clock."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from ..model import Network
from ..model.circuit import FALSE, TRUE, Chain, FrozenForm, Lut, plan
from ..model.circuit.form import DEFAULT_FORM
from .lib.arithmetic import register, wire
from .lib.circuit_text import circuit_modules, formula, named_cells
from .lib.streams import Core, Packing


class FrozenCore(Core):
    """A core with constant weights and no RAM or DSP block. A row is one beat, and so is its answer.

    The pipeline moves as one, so `s_axis.tready` is low just while an answer waits for `m_axis.tready`. With
    no stages, the handshake passes straight through. A flag input is read from the one bit that is set in it.

    `to_verilog` writes each planned cell so that synthesis keeps it. Inside a larger Amaranth design the core
    is the same logic, which synthesis maps as it likes.
    """

    def __init__(self, network: Network, form: FrozenForm = DEFAULT_FORM) -> None:
        self.network, self.form, self.circuit = network, form, plan(network, form)
        super().__init__(Packing.of_whole_rows(network, form), cycles_per_row=1, latency=self.circuit.stages)

    def modules(self, name: str) -> list[str]:
        # Amaranth would warn that the core was never elaborated.
        self._MustUse__silence = True
        return circuit_modules(self.circuit, self.packing, name)

    def elaborate(self, platform: Any) -> Module:
        m, circuit = Module(), self.circuit
        advance, values = self._handshake(m), {}

        def read(bits: Sequence[int], stage: int) -> Value:
            return Cat(*(values[bit, stage] if bit > TRUE else Const(bit, 1) for bit in bits))

        def give(name: str, bit: int, stage: int, value: Value) -> None:
            values[bit, stage] = value
            for later in range(stage + 1, max(circuit.read_in.get(bit, [0])) + 1):
                held = values[bit, later] = register(1, f"{name}_s{later}")
                m.d.sync += held.eq(Mux(advance, values[bit, later - 1], held))

        def added(chain: Chain, stage: int) -> Value:
            left, right = (read([chain.carry, *bits], stage) for bits in (chain.left, chain.right))
            total = (left + right)[1:]
            return total if chain.enable == TRUE else Mux(values[chain.enable, stage], total, left[1:])

        for bit, (index, place) in circuit.ports.items():
            give(f"input{index}_{place}", bit, 0, self.s_axis.tdata[index * self.packing.input_field + place])
        for name, cell, stage in named_cells(circuit):
            if isinstance(cell, Lut):
                inputs = [values[bit, stage] for bit in cell.inputs]
                value = formula(cell.table, inputs) if inputs else Const(cell.table, 1)
                give(name, cell.output, stage, wire(m, name, value))
                continue
            total = wire(m, name, added(cell, stage))
            for place, bit in enumerate([*cell.sums, cell.carry_out]):
                if bit != FALSE:
                    give(f"{name}_{place}", bit, stage, ~total[place] if bit & 1 else total[place])
        scores = [read(score.bits, self.latency).as_signed() for score in circuit.scores]
        m.d.comb += self.m_axis.tdata.eq(self.packing.result_of(scores, read(circuit.winner, self.latency)))
        return m

    def _handshake(self, m: Module) -> Value:
        """Whether the pipeline advances."""
        valid = Signal(self.latency)
        valids = Cat(self.s_axis.tvalid, valid)
        advance = wire(m, "advance", self.m_axis.tready | ~valids[-1] if self.latency else self.m_axis.tready)
        m.d.comb += [
            self.s_axis.tready.eq(advance),
            self.m_axis.tvalid.eq(valids[-1]),
            self.m_axis.tlast.eq(1),
        ]
        if self.latency:
            m.d.sync += valid.eq(Mux(advance, valids[:-1], valid))
        return advance
