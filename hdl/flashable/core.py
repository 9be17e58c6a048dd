"""The flashable core: rows and two banks of weights in RAM, around the datapath."""

from functools import cached_property
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...model import InputError, Network, Shape
from ..lib.arithmetic import counter, delayed, register, wire
from ..lib.streams import Core, Packing
from .capacity import Capacity, ImageLayout
from .datapath import Datapath
from .image import lane_bits, weight_words
from .schedule import Schedule
from .shape_source import NO_COLLISIONS, ShapeConstants, ShapeRegisters

# Rows are counted modulo 16, and the buffer and the pipeline together hold fewer.
_ROW_COUNT_BITS = 4


def load_port(addresses: int, data_bits: int, read_back: bool) -> wiring.Signature:
    """The port that changes the model, as its user sees it.

    `write` puts `data` at `address` of the spare bank. After a pulse on `switch`, rows that are already
    complete finish on the old bank and all later ones use the other. `read` puts the word at `address` of
    bank number `read_bank` on `read_data` for the next cycle. All three are ignored while `busy`.
    """
    members = {
        "address": Out((addresses - 1).bit_length()),
        "data": Out(data_bits),
        "write": Out(1),
        "switch": Out(1),
        "busy": In(1),
        "bank": In(1),
    }
    if read_back:
        members |= {"read": Out(1), "read_bank": Out(1), "read_data": In(data_bits)}
    return wiring.Signature(members)


def row_port(path: Datapath) -> wiring.Signature:
    """The part of the datapath's port that starts rows and paces them. A learner arbitrates it."""
    names = "row_waits", "input_value", "advance", "takes_row", "frees_row", "score_valid"
    return wiring.Signature({name: path.signature.members[name] for name in names})


class FlashableCore(Core):
    """Serves `network` from power-up, and other weights once they are written through `load`.

    With a `capacity` the shape is in registers, and `capacity.image` of any network that fits can be loaded.
    Such a core has `ends_row`, which is high when the next beat in completes a row. Otherwise the shape is
    built in, and what is loaded is `weight_image`. A reset drops the rows in flight and keeps the model.
    """

    full_scores = False

    def __init__(
        self,
        network: Network | None,
        *,
        lanes: int = 1,
        dsp: bool = True,
        capacity: Capacity | None = None,
        read_back: bool = False,
    ) -> None:
        if network is None:
            if capacity is None:
                raise InputError("a flashable core needs a network or a capacity")
            blank = Shape.create(1, 2, [1], weight_bits=capacity.weight_bits, input_bits=capacity.input_bits)
            network = Network(blank, np.zeros(blank.weight_dims, int))
        self.schedule = schedule = Schedule.of(network.shape, lanes, dsp, capacity)
        if self.full_scores:
            self.schedule = schedule = schedule.with_full_scores()
        self.capacity, self.read_back = capacity, read_back or capacity is not None
        self._lane_bits = lane_bits(schedule.lanes)
        if capacity:
            self._words = np.frombuffer(capacity.image(network, lanes), np.int8).reshape(
                -1, 1 << self._lane_bits
            )
            self.addresses, data_bits = capacity.image_bytes(lanes), 8
            packing, ports = capacity.packing(network.shape), {"ends_row": Out(1)}
        else:
            self._words = weight_words(network, schedule.lanes)[:, : schedule.lanes]
            self.addresses, data_bits = len(self._words) << self._lane_bits, network.shape.weight_bits
            packing, ports = Packing.of(network.shape, signs_only=schedule.signs_only), {}
        load = In(load_port(self.addresses, data_bits, self.read_back))
        super().__init__(packing, schedule.cycles_per_row, schedule.latency, load=load, **ports)

    @cached_property
    def path(self) -> Datapath:
        schedule, capacity = self.schedule, self.capacity
        if capacity:
            settings = ShapeRegisters(capacity, schedule.lanes)
            first_word = ImageLayout(capacity, schedule.lanes).weights_at >> self._lane_bits
        else:
            settings, first_word = ShapeConstants(schedule), 0
        return Datapath(schedule, settings, first_word, self.addresses >> self._lane_bits)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.shape = self.path.settings
        m.submodules.datapath = self.path
        drained = Signal()
        path, (port, bank) = self.path, self._serving_port(m, drained)

        rows_in = self._buffer_rows(m, path, port)
        rows_out, blocked = self._answer(m, path, port)
        borrowed = self._hold_weights(m, path, bank)
        self._switch_banks(m, path, drained)
        m.d.comb += [drained.eq(rows_in == rows_out), port.advance.eq(~blocked & ~borrowed)]
        return m

    def _serving_port(self, m: Module, drained: Value) -> tuple[Any, Value]:
        """The `row_port` that the streams use, and the bank that the datapath reads."""
        return self.path, self.load.bank

    def _buffer_rows(self, m: Module, path: Datapath, port: Any) -> Signal:
        """One half of the buffer fills while the other is worked on. Gives the count of complete rows."""
        settings, s_axis = path.settings, self.s_axis
        depth = 2 * (settings.largest.inputs + 1)
        m.submodules.rows = rows = Memory(
            shape=settings.input_shape, depth=depth, init=[], attrs=NO_COLLISIONS
        )
        row_write = rows.write_port()
        row_read = rows.read_port()
        rows_in = Signal(_ROW_COUNT_BITS)
        rows_started = Signal(2)
        rows_freed = Signal(2)
        column = counter(settings.largest.inputs, "column", init=1)
        ends_row = self.ends_row if self.capacity else Signal(name="ends_row")
        m.d.comb += [
            ends_row.eq(column == settings.header.inputs),
            s_axis.tready.eq(((rows_in[:2] ^ rows_freed) != 2) & ~self.load.busy),
            row_write.addr.eq(Cat(rows_in[0], column)),
            row_write.data.eq(self.packing.input_of(s_axis.tdata)),
            row_write.en.eq(s_axis.tvalid & s_axis.tready),
            row_read.addr.eq(Cat(rows_freed[0], path.input_address)),
            row_read.en.eq(port.advance),
            port.input_value.eq(row_read.data),
            port.row_waits.eq(rows_in[:2] != rows_started),
        ]
        with m.If(row_write.en):
            m.d.sync += column.eq(Mux(ends_row, 1, column + 1))
            with m.If(ends_row):
                m.d.sync += rows_in.eq(rows_in + 1)
        with m.If(port.takes_row & port.row_waits):
            m.d.sync += rows_started.eq(rows_started + 1)
        with m.If(port.frees_row):
            m.d.sync += rows_freed.eq(rows_freed + 1)
        return rows_in

    def _answer(self, m: Module, path: Datapath, port: Any) -> tuple[Signal, Value]:
        """Send each score with the best class so far. Gives the count of answered rows, and when to wait."""
        m_axis = self.m_axis
        rows_out = Signal(_ROW_COUNT_BITS)
        score, best = register(path.score.shape(), "score"), register(path.score.shape(), "best_score")
        winner = register(len(path.output_index), "best_class")
        m.d.comb += m_axis.tdata.eq(self.packing.result_of([score], winner))
        with m.If(m_axis.tready):
            m.d.sync += m_axis.tvalid.eq(0)
        with m.If(port.score_valid & port.advance):
            m.d.sync += [m_axis.tvalid.eq(1), m_axis.tlast.eq(path.is_last_output), score.eq(path.score)]
            with m.If(path.is_last_output):
                m.d.sync += rows_out.eq(rows_out + 1)
            is_first = path.output_index == 0
            if path.settings.largest.last_output:
                with m.If(is_first | (path.score > best)):
                    m.d.sync += [best.eq(path.score), winner.eq(path.output_index)]
            if self.capacity or self.packing.classes == 2:
                with m.If(is_first & path.is_last_output):
                    m.d.sync += winner.eq(~path.score[-1] & path.score.any())
        blocked = port.score_valid & m_axis.tvalid
        # Unless scores can come in every cycle, the pipeline's enable need not depend on an input pin.
        return rows_out, blocked & ~m_axis.tready if self.schedule.pace == 1 else blocked

    def _hold_weights(self, m: Module, path: Datapath, worked_bank: Value) -> Value:
        """Gives a flag for the cycles in which the memory's output is not the datapath's."""
        load, low, bits = self.load, self._lane_bits, len(self.load.data)
        slots = self._words.shape[1]
        words = [
            sum(value % (1 << bits) << bits * slot for slot, value in enumerate(word))
            for word in self._words.tolist()
        ]
        # The bank is the lowest bit of the address, so no space is lost to a power of two.
        m.submodules.banks = memory = Memory(
            shape=slots * bits,
            depth=2 * (self.addresses >> low),
            init=[word for word in words for _ in range(2)],
            attrs=NO_COLLISIONS,
        )
        write = memory.write_port(granularity=bits)
        read = memory.read_port()
        writes = load.write & ~load.busy
        m.d.comb += [
            write.addr.eq(Cat(~load.bank, load.address[low:])),
            write.data.eq(load.data.replicate(slots)),
            write.en.eq(writes << load.address[:low] if low else writes),
            read.addr.eq(Cat(worked_bank, path.weight_address)),
            *(weight.eq(read.data.word_select(lane, bits)) for lane, weight in enumerate(path.weights)),
        ]
        if not self.read_back:
            return Const(0)

        slot, borrows = counter(slots - 1, "read_slot"), wire(m, "borrows", load.read & ~load.busy)
        for index in range(slots):
            with m.If(slot == index):
                m.d.comb += load.read_data.eq(read.data.word_select(index, bits))
        readers = [(borrows, load.read_bank, load.address)]
        if self.capacity:
            readers.append((path.settings.loading, load.bank, path.settings.address))
            m.d.comb += path.settings.byte.eq(load.read_data)
        for reads, bank, address in readers:
            with m.If(reads):
                m.d.comb += read.addr.eq(Cat(bank, address[low:]))
                if low:
                    m.d.sync += slot.eq(address[:low])
        return delayed(m, "borrowed", borrows)

    def _switch_banks(self, m: Module, path: Datapath, drained: Value) -> None:
        load, bank = self.load, register(1, "serving_bank")
        switching = Signal()
        m.d.comb += [load.bank.eq(bank), load.busy.eq(switching)]
        flips = wire(m, "flips", switching & drained)
        with m.If(flips):
            m.d.sync += [switching.eq(0), bank.eq(~bank)]
        with m.If(load.switch & ~load.busy):
            m.d.sync += switching.eq(1)
        if self.capacity:
            m.d.comb += [path.settings.start.eq(flips), load.busy.eq(switching | path.settings.loading)]
