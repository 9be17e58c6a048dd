"""The ring buffer of labelled rows."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model.learning import SPARE_ROWS
from ...model.program import Capacity
from ..lib.arithmetic import counter, exceeds, register, wire
from ..lib.streams import axi_stream
from .ports import CONTROL_PORT, WINDOW_PORT, label_port
from .ram import SinglePortRam
from .sizes import ring_rows


class Ring(wiring.Component):
    """The store of `samples`: a word for a row's label and a word for each input, written from `head` on.

    Rows that the engine has not adopted wait in spare room, while it `has_room`. A row of the `window` that
    `may_start` goes out on `labels` and `inputs`, until the core says that a beat `ends_row`.
    """

    def __init__(self, capacity: Capacity, word_bits: int, words: int) -> None:
        self._capacity, self._words = capacity, words
        super().__init__(
            {
                "controls": In(CONTROL_PORT),
                "samples": In(axi_stream(word_bits)),
                "head": Out(range(words)),
                "has_room": Out(1),
                "window": In(WINDOW_PORT),
                "may_start": In(1),
                "labels": Out(label_port(word_bits)),
                "inputs": Out(axi_stream(word_bits)),
                "ends_row": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, samples, head, size = Module(), self.samples, self.head, self.controls.window
        m.submodules.ring_ram = ram = SinglePortRam(len(samples.tdata), self._words)
        column = counter(self._capacity.inputs or self._capacity.operands - 1, "column")
        inputs = self.controls.inputs[: len(column)]
        waiting = counter(SPARE_ROWS, "waiting")
        stored = Signal.like(size)
        opened, newest, adopted = (
            register(len(head), f"{name}_at") for name in ("opened", "newest", "adopted")
        )
        # Held inverted, it can be compared by a bare carry chain.
        not_rows = Signal.like(size, name="not_rows", init=(1 << len(size)) - 1)
        completes = wire(m, "completes", ram.write & exceeds(column, inputs, or_equal=True))
        full = exceeds(stored, size, or_equal=True) & size.any()
        if self._capacity.inputs:
            full &= ~exceeds(size, Const(ring_rows(self._words, self._capacity.inputs)))
        m.d.comb += [
            self.has_room.eq(~waiting[-1]),
            self.window.changed.eq(waiting.any() | (~not_rows != size) | (self.window.full != full)),
            samples.tready.eq(self.has_room & ~self.labels.valid & ~self.inputs.tvalid),
            ram.write.eq(samples.tvalid & samples.tready),
            ram.write_data.eq(samples.tdata),
        ]
        with m.If(ram.write):
            m.d.sync += [head.eq(head + 1), column.eq(Mux(completes, 0, column + 1))]
            with m.If(column == 0):
                m.d.sync += opened.eq(head)
        with m.If(completes):
            m.d.sync += [newest.eq(opened), waiting.eq(waiting + 1)]
            with m.If(~stored.all()):
                m.d.sync += stored.eq(stored + 1)
        with m.If(size == 0):
            m.d.sync += [stored.eq(0), column.eq(0)]

        with m.If(self.window.adopt):
            m.d.sync += [
                waiting.eq(completes),
                adopted.eq(newest),
                not_rows.eq(~size),
                self.window.full.eq(full),
            ]
        self._replay(m, ram, adopted, ~not_rows, inputs)
        return m

    def _replay(self, m: Module, ram: SinglePortRam, newest: Value, rows: Value, inputs: Value) -> None:
        """A word that waits to be stored goes before the next row."""
        window, labels, beats = self.window, self.labels, self.inputs
        at, started = register(len(self.head), "read_at"), register(len(rows), "started")
        free = ~labels.valid & ~beats.tvalid & ~ram.write
        starts = wire(m, "starts", window.replay & ~window.replayed & self.may_start & labels.wanted & free)
        taken = wire(m, "taken", beats.tvalid & beats.tready)
        ends = wire(m, "ends", taken & self.ends_row)
        m.d.comb += [
            window.replayed.eq(exceeds(started, rows, or_equal=True)),
            ram.address.eq(Mux(ram.write, self.head, at)),
            ram.read.eq(starts | labels.valid | taken),
            labels.label.eq(ram.read_data),
            beats.tdata.eq(ram.read_data),
        ]
        m.d.sync += [labels.valid.eq(starts), beats.tvalid.eq(labels.valid | beats.tvalid & ~ends)]
        with m.If(starts):
            m.d.sync += started.eq(started + 1)
        with m.If(window.rewind):
            m.d.sync += [at.eq(newest), started.eq(0)]
        with m.Elif(ram.read):
            # From the word after a row, two rows back.
            m.d.sync += at.eq(at + Mux(ends, ~wire(m, "two_rows", Cat(1, inputs), len(at)), 1))
