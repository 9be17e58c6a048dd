"""The ring buffer of labelled rows."""

from typing import Any

from amaranth import Const, Elaboratable, Module, Mux, Signal

from ...model.learning import SPARE_ROWS
from ..lib.arithmetic import counter, exceeds, register, wire
from .ram import SinglePortRam
from .sharing import SharedCore
from .sizes import ring_rows


class Ring(Elaboratable):
    """A row is a word for its label and a word for each input, written from `head` on.

    The engine sees only the `rows` that it last `adopt`ed, and only if `full`. Rows that came since, which
    make it `changed`, wait in spare room. After `rewind`, the datapath reads from the newest row back.
    """

    def __init__(self, core: SharedCore, stream: Any, window: Signal, word_bits: int, words: int) -> None:
        self.core, self.stream, self.window = core, stream, window
        self.ram = SinglePortRam(word_bits, words)
        self.head = Signal(range(words))
        self.has_room = Signal()
        self.adopt = Signal()
        self.changed = Signal()
        self.full = Signal()
        self.rows = Signal.like(window)
        self.rewind = Signal()

    def elaborate(self, platform: Any) -> Module:
        m, core, stream, head = Module(), self.core, self.stream, self.head
        m.submodules.ring_ram = ram = self.ram
        path, inputs = core.path, core.path.settings.header.inputs
        column = counter(path.settings.largest.inputs, "column")
        waiting = counter(SPARE_ROWS, "waiting")
        stored = Signal.like(self.window)
        opened, newest, adopted, row = (
            register(len(head), f"{name}_at") for name in ("opened", "newest", "adopted", "row")
        )
        # Held inverted, it can be compared by a bare carry chain.
        not_rows = Signal.like(self.window, name="not_rows", init=(1 << len(self.window)) - 1)
        completes = wire(m, "completes", ram.write & exceeds(column, inputs, or_equal=True))
        full = exceeds(stored, self.window, or_equal=True) & self.window.any()
        if not core.capacity:
            full &= ~exceeds(self.window, Const(ring_rows(ram.depth, core.schedule.shape)))
        m.d.comb += [
            self.rows.eq(~not_rows),
            self.has_room.eq(~waiting[-1]),
            self.changed.eq(waiting.any() | (self.rows != self.window) | (self.full != full)),
            stream.tready.eq(self.has_room & ~core.lent & ~core.load.busy),
            ram.write.eq(stream.tvalid & stream.tready),
            ram.write_data.eq(stream.tdata),
            ram.address.eq(Mux(core.lent, row + path.input_address, head)),
            ram.read.eq(path.advance),
            core.stored_input.eq(core.packing.input_of(ram.read_data)),
        ]
        with m.If(ram.write):
            m.d.sync += [head.eq(head + 1), column.eq(Mux(completes, 0, column + 1))]
            with m.If(column == 0):
                m.d.sync += opened.eq(head)
        with m.If(completes):
            m.d.sync += [newest.eq(opened), waiting.eq(waiting + 1)]
            with m.If(~stored.all()):
                m.d.sync += stored.eq(stored + 1)
        with m.If(self.window == 0):
            m.d.sync += [stored.eq(0), column.eq(0)]

        with m.If(self.adopt):
            m.d.sync += [
                waiting.eq(completes),
                adopted.eq(newest),
                not_rows.eq(~self.window),
                self.full.eq(full),
            ]
        with m.If(self.rewind):
            m.d.sync += row.eq(adopted)
        with m.Elif(core.lent & path.frees_row):
            m.d.sync += row.eq(row + ~wire(m, "inputs", inputs, len(row)))
        return m
