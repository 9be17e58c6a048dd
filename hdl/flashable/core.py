"""The flashable core: a front end, lanes that run a program, and two banks that hold the model."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model import Model, Network
from ...model.program import Capacity, Fill
from ..lib.arithmetic import counter, register, wire
from ..lib.streams import Core, Packing, connect_through_register
from .banks import Banks, block_ram, load_port
from .datapath import Datapath
from .front_end import FrontEnd
from .layout import CoreLayout

# The most rows that the buffers hold, and the most words that the pipeline does.
_BUFFERED_ROWS, _PIPELINE_WORDS = 2, 13

# What a learner needs. `use_spare` runs rows on the spare bank, and may change only while the core is
# `drained`. While `trusted`, a switch skips the check.
TRIAL_PORT = wiring.Signature({"use_spare": Out(1), "trusted": Out(1), "drained": In(1)})


class FlashableCore(Core):
    """A core that serves `model` from power-up, and any other that fits once it is written through `load`.

    Given a `Model`, and not only its network, it refuses images for other columns, classes or encoding, and
    it can take `raw_inputs`. The `capacity` is by default what fills the model's RAM blocks. One with no
    arithmetic built in takes any number of inputs, so the core then has `ends_row`, which is high when the
    next beat in completes a row. A reset drops the rows in flight and keeps the model.

    With `fill`, zero weights get steps for a learner to change, and the core has `ends_row` and `trial`.
    """

    def __init__(
        self,
        model: Model | Network | None,
        *,
        lanes: int = 1,
        dsp: bool = True,
        capacity: Capacity | None = None,
        read_back: bool = False,
        raw_inputs: bool = False,
        fill: Fill = "none",
    ) -> None:
        self.model = model if isinstance(model, Model) else None
        self.layout = layout = CoreLayout(model, lanes, dsp, capacity, raw_inputs, fill)
        self.capacity, self.image, self.addresses = layout.capacity, layout.image, layout.image.addresses
        self.read_back = read_back
        ports = {"load": In(load_port(self.image, self.read_back))}
        if not layout.holds_a_beat:
            ports["ends_row"] = Out(1)
        if fill != "none":
            ports["trial"] = In(TRIAL_PORT)
        packing = Packing.for_capacity(self.capacity, layout.program.network)
        super().__init__(packing, layout.cycles_per_row, layout.latency, **ports)

    def elaborate(self, platform: Any) -> Module:
        m, layout, members = Module(), self.layout, self.signature.members
        m.submodules.banks = banks = Banks(self.image, layout.words, self.read_back)
        m.submodules.front_end = front_end = FrontEnd(self.image, self.packing, layout.schedule.dsp)
        m.submodules.datapath = path = Datapath(layout.schedule, self.image)
        wiring.connect(m, wiring.flipped(self.load), banks.load)
        if layout.holds_a_beat:
            connect_through_register(m, self.s_axis, front_end.s_axis)
        else:
            wiring.connect(m, wiring.flipped(self.s_axis), front_end.s_axis)
            m.d.comb += self.ends_row.eq(front_end.ends_row)
        wiring.connect(m, front_end.records, banks.records)

        # Rows are counted modulo a power of two that those in flight never reach.
        shortest_row = self.capacity.outputs if self.capacity.arithmetic else 1
        rows_in = Signal((_BUFFERED_ROWS + -(-_PIPELINE_WORDS // shortest_row)).bit_length())
        with m.If(front_end.s_axis.tvalid & front_end.s_axis.tready & front_end.ends_row):
            m.d.sync += rows_in.eq(rows_in + 1)
        rows_made = self._count_made(m, front_end, rows_in)
        rows_read = self._run_program(m, banks.steps, path, rows_made)
        self._hold_operands(m, front_end.operands, path, rows_made[0], rows_read[0])
        rows_out = Signal.like(rows_in, name="rows_out")
        self._answer(m, path, rows_out)
        m.d.comb += [
            front_end.may_start.eq(((rows_in[:2] ^ rows_read) != 2) & ~self.load.busy),
            banks.drained.eq((rows_in == rows_out) & front_end.between_rows),
        ]
        if "trial" in members:
            trial = self.trial
            m.d.comb += [banks.use_spare.eq(trial.use_spare), banks.trusted.eq(trial.trusted)]
            m.d.comb += trial.drained.eq(banks.drained)
        return m

    def _count_made(self, m: Module, front_end: FrontEnd, rows_in: Value) -> Value:
        """The rows whose operands are all in a buffer, modulo 4. That may be a little after their inputs."""
        if not self.layout.schedule.operand_delay:
            return rows_in[:2]
        rows_made = Signal(2)
        with m.If(front_end.operands.last):
            m.d.sync += rows_made.eq(rows_made + 1)
        return rows_made

    def _run_program(self, m: Module, steps: Any, path: Datapath, rows_made: Value) -> Signal:
        """Offer the words in turn, once for each row. Gives the count of rows that are read, modulo 4."""
        rows_read = Signal(2)
        position = Signal.like(steps.address, name="position")
        finishes = wire(m, "finishes", path.takes & path.ends_row)
        following = position + path.takes
        if not self.capacity.arithmetic:
            # A board's deep memory answers late, so the carry chain must not wait for it.
            following = Mux(path.takes, position + 1, position)
        m.d.comb += [
            path.word.eq(steps.data),
            path.offered.eq(steps.valid & (rows_made != rows_read)),
            steps.address.eq(Mux(finishes, 0, following)),
        ]
        m.d.sync += position.eq(steps.address)
        with m.If(finishes):
            m.d.sync += rows_read.eq(rows_read + 1)
        return rows_read

    def _hold_operands(self, m: Module, made: Any, path: Datapath, filling: Value, reading: Value) -> None:
        """Each lane has its own copy. One half of it fills while the other is read."""
        for lane, (number, value) in enumerate(zip(path.operand_numbers, path.operand_values, strict=True)):
            write, read, word = block_ram(
                m, f"operands_{lane}", self.capacity, 2 * self.capacity.operands, made.value
            )
            m.d.comb += [
                write.addr.eq(Cat(filling, made.number)),
                write.en.eq(made.write),
                read.addr.eq(Cat(reading, number)),
                read.en.eq(path.advance),
                value.eq(word),
            ]

    def _answer(self, m: Module, path: Datapath, rows_out: Signal) -> None:
        """Send each score with the best class so far, and count the answered rows."""
        m_axis, capacity = self.m_axis, self.capacity
        score, best = register(path.score.shape(), "score"), register(path.score.shape(), "best_score")
        output = counter(capacity.outputs - 1, "output")
        winner = register(len(output), "best_class")
        is_first = Signal(init=1)
        m.d.comb += m_axis.tdata.eq(self.packing.result_of([score], winner))
        with m.If(m_axis.tready):
            m.d.sync += m_axis.tvalid.eq(0)
        with m.If(path.score_valid & path.advance):
            m.d.sync += [m_axis.tvalid.eq(1), m_axis.tlast.eq(path.is_last_score), score.eq(path.score)]
            with m.If(path.is_last_score):
                m.d.sync += rows_out.eq(rows_out + 1)
            if capacity.outputs > 1:
                m.d.sync += [
                    output.eq(Mux(path.is_last_score, 0, output + 1)),
                    is_first.eq(path.is_last_score),
                ]
                # Held inverted, the best score is compared by a bare carry chain.
                with m.If(is_first | ~(path.score + best)[-1]):
                    m.d.sync += [best.eq(~path.score), winner.eq(output)]
            if capacity.classes == 2 or not capacity.arithmetic:
                with m.If(is_first & path.is_last_score):
                    m.d.sync += winner.eq(~path.score[-1] & path.score.any())
        m.d.comb += path.advance.eq(~(path.score_valid & m_axis.tvalid & ~m_axis.tready))
