"""Where the datapath gets its shape: from constants, or from registers that an image fills."""

from typing import Any

from amaranth import Cat, Const, Elaboratable, Module, Signal, signed
from amaranth.lib import data
from amaranth.lib.memory import Memory

from ...model import Shape
from ...model.shape import signed_bits
from ..lib.arithmetic import counter, register, wire
from .capacity import Capacity, Header, ImageLayout, power_of_two
from .schedule import Schedule

# No word is used in the cycle that writes it, so synthesis need not add logic to order the two.
NO_COLLISIONS = {"no_rw_check": 1}


class ShapeSource(Elaboratable):
    """`header` has a value for each field of `Header`, and `largest` the most that each can be.

    `link` is the record at `link_index` one cycle after `advance`. `last_factor` is the order less one of
    term number `term`. The widths are those of `widest`, with `score_bits` for a score.
    """

    header: Any

    def __init__(self, largest: Header, widest: Shape, score_bits: int, order: int) -> None:
        self.largest, self.widest, self.score_bits, self.order = largest, widest, score_bits, order
        self.links = len(widest.links)
        self.input_shape = signed(signed_bits(widest.input_range))
        self.advance = Signal()
        self.link_index = counter(max(self.links - 1, 0), "link_index")
        self.link = Signal(
            data.StructLayout({"step": largest.inputs.bit_length(), "threshold": self.input_shape})
        )
        self.term = counter(largest.last_term, "term")
        self.last_factor = counter(order - 1, "last_factor")

    def _read_links(self, m: Module, memory: Memory) -> None:
        m.submodules.links = memory
        port = memory.read_port()
        m.d.comb += [port.addr.eq(self.link_index), port.en.eq(self.advance), self.link.eq(port.data)]


class ShapeConstants(ShapeSource):
    def __init__(self, schedule: Schedule) -> None:
        shape = schedule.shape
        super().__init__(Header.of(schedule), shape, shape.score_bits, max(shape.orders))
        self.header = Header(*map(Const, self.largest))

    def elaborate(self, platform: Any) -> Module:
        m, shape = Module(), self.widest
        for term, order in enumerate(shape.orders):
            with m.If(self.term == term):
                m.d.comb += self.last_factor.eq(order - 1)
        if self.links:
            records = [{"step": link.source + 1, "threshold": link.threshold} for link in shape.links]
            self._read_links(
                m, Memory(shape=self.link.shape(), depth=1 << len(self.link_index), init=records)
            )
        return m


class ShapeRegisters(ShapeSource):
    """After a reset or `start`, reads the image up to its weights: `byte` is last cycle's `address`."""

    def __init__(self, capacity: Capacity, lanes: int) -> None:
        score_bits = capacity.widest_score.score_bits
        super().__init__(capacity.largest_header(lanes), capacity.widest_unit, score_bits, capacity.order)
        self.layout = ImageLayout(capacity, lanes)
        widths = zip(Header._fields, self.layout.header_widths, strict=True)
        self.header = Header(*(Signal(width, name=name) for name, width in widths))
        self.start = Signal()
        self.loading = Signal(init=1)
        self.address = counter(self.layout.weights_at, "address")
        self.byte = Signal(8)

    def elaborate(self, platform: Any) -> Module:
        m, layout = Module(), self.layout
        # It rests one before address 0, where nothing is stored.
        at = counter(layout.weights_at, "at", init=(1 << len(self.address)) - 1)
        header = register(8 * layout.header_bytes, "header")
        m.d.comb += [self.address.eq(at + 1), Cat(self.header).eq(header)]
        with m.If(self.loading):
            # Every byte passes through the header's registers, and the last ones stay.
            m.d.sync += [at.eq(self.address), header.eq(Cat(header[8:], self.byte))]
            with m.If(at == layout.weights_at - 1):
                m.d.sync += [at.eq(at.init), self.loading.eq(0)]
        with m.If(self.start):
            m.d.sync += self.loading.eq(1)

        m.submodules.orders = orders = Memory(
            shape=len(self.last_factor), depth=1 << len(self.term), init=[], attrs=NO_COLLISIONS
        )
        write = orders.write_port()
        read = orders.read_port()
        m.d.comb += [
            write.addr.eq(at & layout.order_slots - 1),
            write.data.eq(self.byte),
            write.en.eq(at < layout.orders_end),
            read.addr.eq(self.term),
            self.last_factor.eq(read.data),
        ]
        if self.links:
            size = layout.link_bytes
            links = Memory(
                shape=8 * size, depth=power_of_two(max(self.links, 2)), init=[], attrs=NO_COLLISIONS
            )
            write = links.write_port(granularity=8)
            byte_bits = size.bit_length() - 1
            in_table = wire(m, "in_links", at < layout.links_end)
            m.d.comb += [
                write.addr.eq(at[byte_bits:]),
                write.data.eq(self.byte.replicate(size)),
                write.en.eq(in_table << (at & size - 1)[: byte_bits + 1]),
            ]
            self._read_links(m, links)
        return m
