"""A register map for the flashable core's weights."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model import InputError
from ..lib.arithmetic import delayed, wire
from ..lib.streams import Wrapper
from .core import FlashableCore

ID, WORDS, CONTROL = 0x0, 0x4, 0x8
ID_VALUE = int.from_bytes(b"PiSg")

OKAY, SLVERR = 0, 2
_LEAST_REGION_BITS = 8


def axi_lite(address_bits: int) -> wiring.Signature:
    """A 32-bit AXI4-Lite bus as its manager sees it."""
    channels = {
        "aw": (Out, {"addr": address_bits}),
        "w": (Out, {"data": 32, "strb": 4}),
        "b": (In, {"resp": 2}),
        "ar": (Out, {"addr": address_bits}),
        "r": (In, {"data": 32, "resp": 2}),
    }
    members = {}
    for channel, (flow, fields) in channels.items():
        members |= {channel + field: flow(width) for field, width in (fields | {"valid": 1}).items()}
        members[channel + "ready"] = flow(1).flip()
    return wiring.Signature(members)


class AxiLite(Wrapper):
    """`core`, with `s_axil` in place of its `load` port.

    The registers are at `ID`, `WORDS` and `CONTROL`. An image has a 32-bit word for each of its own from
    `spare_bank` up, to write and read, and from `serving_bank` up, to read. The bus never waits for the
    streams: an access that cannot be served, such as a write during a switch, gets SLVERR.
    """

    def __init__(self, core: FlashableCore, **ports: None) -> None:
        if not core.read_back:
            raise InputError("AxiLite needs a core that was made with read_back=True")
        self._region_bits = max(len(core.load.address) + 2, _LEAST_REGION_BITS)
        self.spare_bank, self.serving_bank = 1 << self._region_bits, 2 << self._region_bits
        super().__init__(
            core, core.packing, core.latency, load=None, s_axil=In(axi_lite(self._region_bits + 2)), **ports
        )

    def elaborate(self, platform: Any) -> Module:
        m, bus, load = self.around_core(), self.s_axil, self.core.load
        writing = Signal()
        reading = Signal()
        fetching = delayed(m, "fetching", reading)
        # One access at a time. Neither kind starves, since each waits for its own response to be taken.
        idle = ~(writing | reading | fetching)
        write_waits = bus.awvalid & bus.wvalid & ~bus.bvalid
        m.d.sync += [
            writing.eq(idle & write_waits),
            reading.eq(idle & ~write_waits & bus.arvalid & ~bus.rvalid),
        ]
        m.d.comb += [bus.awready.eq(writing), bus.wready.eq(writing), bus.arready.eq(reading)]

        address = wire(m, "address", Mux(writing, bus.awaddr, bus.araddr))
        word, region = address[2 : self._region_bits], address[self._region_bits :]
        in_bank = wire(m, "in_bank", (word < self.core.addresses) & ~load.busy)
        in_spare, in_serving = in_bank & (region == 1), in_bank & (region == 2)
        at = {offset: address[2:] == offset // 4 for offset in (ID, WORDS, CONTROL)}
        stores = writing & bus.wstrb[0]
        m.d.comb += [
            load.address.eq(word),
            load.data.eq(bus.wdata),
            load.write.eq(stores & in_spare),
            load.switch.eq(stores & at[CONTROL] & bus.wdata[0]),
            load.read.eq(reading & (in_spare | in_serving)),
            load.read_bank.eq(load.bank ^ in_spare),
        ]

        with m.If(bus.bready):
            m.d.sync += bus.bvalid.eq(0)
        with m.If(writing):
            m.d.sync += [
                bus.bvalid.eq(1),
                bus.bresp.eq(Mux(in_spare | at[CONTROL] & ~load.busy, OKAY, SLVERR)),
            ]

        with m.If(bus.rready):
            m.d.sync += bus.rvalid.eq(0)
        with m.If(reading):
            m.d.sync += [bus.rdata.eq(0), bus.rresp.eq(Mux(load.read, OKAY, SLVERR))]
            for offset, value in {
                ID: ID_VALUE,
                WORDS: self.core.addresses,
                CONTROL: Cat(load.busy, load.bank, load.refused),
            }.items():
                with m.If(at[offset]):
                    m.d.sync += [bus.rdata.eq(value), bus.rresp.eq(OKAY)]
        with m.If(delayed(m, "fetching_word", load.read)):
            m.d.sync += bus.rdata.eq(load.read_data)
        with m.If(fetching):
            m.d.sync += bus.rvalid.eq(1)
        self._last_region(m, word, writing & (region == 3), reading & (region == 3))
        return m

    def _last_region(self, m: Module, word: Value, writing: Value, reading: Value) -> None:
        """A learner puts its registers here."""
