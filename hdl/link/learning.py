"""The learner's address spaces on the link."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from ..learner.core import LearningCore
from ..lib.arithmetic import wire
from .protocol import CONTROL_PLACES, HEAD_BITS, STATUS_FIELDS, Space

# Held inverted, these need one inverter for each bit of the bus, and none for each of their own.
_SUBTRACTED = "toll", "window", "target", "budget"


def learner_spaces(m: Module, bus: Any, core: LearningCore) -> tuple[Value, Value]:
    """What they read as, and when the bus must wait."""
    learn = core.learn
    writes = {space: bus.write & (bus.space == space) for space in Space}
    place = bus.offset[: max(places[-1] for places in CONTROL_PLACES.values()).bit_length()]
    for name, places in CONTROL_PLACES.items():
        control = getattr(learn, name)
        flip = -(name in _SUBTRACTED)
        held = Signal(len(control), name=f"{name}_held", init=flip % (1 << len(control)))
        m.d.comb += control.eq(held ^ flip)
        for byte, offset in enumerate(places):
            with m.If(writes[Space.CONTROLS] & (place == offset)):
                m.d.sync += held[8 * byte : 8 * byte + 8].eq(bus.write_data ^ flip)
    m.d.comb += [
        learn.member_address.eq(bus.offset),
        learn.member_data.eq(bus.write_data),
        learn.member_write.eq(writes[Space.MEMBER]),
    ]

    # Only the word that the ring wants next is taken, so a request that comes twice adds its rows once.
    sample, head = core.s_sample, core.ring.head[:HEAD_BITS]
    has_low_byte = Signal()
    with m.If(sample.tready):
        m.d.sync += sample.tvalid.eq(0)
    with m.If(writes[Space.SAMPLES]):
        m.d.sync += has_low_byte.eq(0)
        with m.If(~bus.offset[0] & ~sample.tvalid & (bus.offset[1:][: len(head)] == head)):
            m.d.sync += [sample.tdata[:8].eq(bus.write_data), has_low_byte.eq(1)]
        with m.If(bus.offset[0] & has_low_byte):
            m.d.sync += [sample.tdata[8:].eq(bus.write_data), sample.tvalid.eq(1)]

    of_ring = {"head": head, "ring_bits": Const(len(core.ring.head))}
    status = Cat(
        wire(m, f"status_{name}", of_ring[name] if name in of_ring else getattr(learn, name), bits)
        for name, bits in STATUS_FIELDS.items()
    )
    # Twelve bytes hold it. What other offsets and spaces read as is left to the cheapest logic.
    low, high = status[:64].word_select(bus.offset[:3], 8), status[64:].word_select(bus.offset[:2], 8)
    data = Mux(bus.space[1], learn.member_read_data, Mux(bus.offset[3], high, low))
    return data, sample.tvalid & core.ring.has_room
