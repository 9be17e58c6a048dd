"""The learner's registers on AXI4-Lite."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Value

from ...model.learning import CONTROLS, STATUS
from ..flashable.axi_lite import OKAY, AxiLite
from ..lib.arithmetic import delayed
from .core import LearningCore

# One 32-bit word each, in this order. Few cores have `inputs`, so it comes last.
REGISTERS = sorted(
    [*CONTROLS, *STATUS, "sample", "member", "member_address", "member_data"],
    key=lambda name: name == "inputs",
)


class LearningAxiLite(AxiLite):
    """`AxiLite` for a `LearningCore`, with `registers` in place of `learn` and `s_sample`.

    `sample` holds one word until the ring has taken it, and reads 1 meanwhile. A write to it then gets
    SLVERR. So does `member_data` while the engine works, and a write of less than a whole word.
    """

    def __init__(self, core: LearningCore) -> None:
        super().__init__(core, learn=None, s_sample=None)
        absent, first = set(CONTROLS) - set(core.controls), 3 << self._region_bits
        self.registers = {name: first + 4 * word for word, name in enumerate(REGISTERS) if name not in absent}

    def _last_region(self, m: Module, word: Value, writing: Value, reading: Value) -> None:
        bus, learn, sample = self.s_axil, self.core.learn, self.core.s_sample
        writing &= bus.wstrb.all()
        at = {name: word == REGISTERS.index(name) for name in self.registers}
        writable = {name: getattr(learn, name) for name in (*self.core.controls, "member", "member_address")}
        for name, register in writable.items():
            with m.If(writing & at[name]):
                m.d.sync += [register.eq(bus.wdata), bus.bresp.eq(OKAY)]

        with m.If(sample.tready):
            m.d.sync += sample.tvalid.eq(0)
        with m.If(writing & at["sample"] & ~sample.tvalid):
            m.d.sync += [sample.tdata.eq(bus.wdata), sample.tvalid.eq(1), bus.bresp.eq(OKAY)]
        at["member_data"] &= ~learn.working & ~delayed(m, "was_working", learn.working)
        m.d.comb += learn.member_data.eq(bus.wdata)
        with m.If(writing & at["member_data"]):
            m.d.comb += learn.member_write.eq(1)
            m.d.sync += bus.bresp.eq(OKAY)

        readable = writable | {name: getattr(learn, name) for name in STATUS}
        readable |= {"sample": sample.tvalid, "member_data": learn.member_read_data}
        chosen = (value & at[name].replicate(len(value)) for name, value in readable.items())
        with m.If(reading & Cat(at.values()).any()):
            m.d.sync += [bus.rdata.eq(reduce(or_, chosen)), bus.rresp.eq(OKAY)]
