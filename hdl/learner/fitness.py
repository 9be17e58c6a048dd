"""Adding up the loss of the stored rows, from the core's answers."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...model.learning import LEVEL_BITS, LOSS_BITS, ROW_LOSS_BITS, level_loss
from ...model.program import Capacity
from ..flashable.layout import memory_width
from ..lib.arithmetic import counter, delayed, register, wire
from ..lib.streams import axi_stream
from .ports import CONTROL_PORT, LOSS_PORT, label_port
from .ram import table_attributes


class Fitness(wiring.Component):
    """The gateware of `row_losses`. It holds the `labels` of two rows, until their `scores` have come.

    `awaits` is high while it holds any.
    """

    def __init__(self, capacity: Capacity, label_bits: int) -> None:
        self._capacity = capacity
        super().__init__(
            {
                "controls": In(CONTROL_PORT),
                "labels": In(label_port(label_bits)),
                "scores": In(axi_stream(capacity.score_bits, last=True)),
                "total": In(LOSS_PORT),
                "awaits": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, scores, total = Module(), self.scores, self.total
        scored = wire(m, "scored", scores.tvalid & scores.tready)
        ends_row = wire(m, "ends_row", scored & scores.tlast)
        label, has_label = self._label(m, ends_row)
        gap = self._gap(m, scored, label)
        level, leveled, leveling = self._level(m, gap, delayed(m, "row_ended", ends_row))
        m.d.comb += scores.tready.eq(has_label & ~(scores.tlast & leveling))

        # A table is cheaper than a multiplier.
        table = [level_loss(value) for value in range(1 << LEVEL_BITS)]
        # The columns that only fill the RAM repeat the low bits, or synthesis would take them out again.
        width = memory_width(self._capacity, len(table), ROW_LOSS_BITS)
        words = [(loss | loss << ROW_LOSS_BITS) % (1 << width) for loss in table]
        m.submodules.squares = squares = Memory(
            shape=width, depth=len(table), init=words, attrs=table_attributes(self._capacity)
        )
        square = squares.read_port()
        squared = delayed(m, "squared", leveled)
        loss = register(LOSS_BITS, "loss")
        m.d.comb += [
            square.addr.eq(level),
            total.loss.eq(loss),
            total.idle.eq(~self.awaits & ~leveling & ~squared),
        ]
        with m.If(squared):
            m.d.sync += loss.eq(loss + square.data[:ROW_LOSS_BITS])
        with m.If(total.clear):
            m.d.sync += loss.eq(0)
        return m

    def _level(self, m: Module, gap: Value, ended: Value) -> tuple[Value, Value, Value]:
        """The row's level, a flag for the cycle that it stands, and one until then. A shift takes a cycle."""
        controls = self.controls
        shifted, shifts = register(gap.shape(), "shifted"), register(len(controls.shift), "shifts")
        shifting = Signal()
        done = wire(m, "shifted_enough", shifting & (shifts == controls.shift))
        m.d.sync += [
            shifted.eq(Mux(ended, gap, shifted.shift_right(1))),
            shifts.eq(Mux(ended, 0, shifts + 1)),
            shifting.eq(ended | shifting & ~done),
        ]
        leveled = delayed(m, "leveled", done)

        # Regression's gap is an error of either sign.
        flips = wire(m, "flips", controls.regress & shifted[-1])
        fits = wire(m, "fits", shifted[LEVEL_BITS:].all() | ~shifted[LEVEL_BITS:].any())
        reach = wire(m, "reach", (shifted[:LEVEL_BITS] ^ flips.replicate(LEVEL_BITS)) + controls.margin)
        negative, carries = shifted[-1] & ~flips, reach[LEVEL_BITS]
        under, over = negative & ~(fits & carries), ~negative & (~fits | carries)
        level = register(LEVEL_BITS, "level")
        clipped = reach[:LEVEL_BITS] | over.replicate(LEVEL_BITS)
        m.d.sync += [
            level[0].eq(~under & Mux(controls.count_errors, clipped.any(), clipped[0])),
            level[1:].eq(Mux(under | controls.count_errors, 0, clipped[1:])),
        ]
        return level, leveled, wire(m, "leveling", ended | shifting | leveled)

    def _label(self, m: Module, ends_row: Value) -> tuple[Value, Value]:
        """The label of the row whose scores come next, and whether there is one."""
        labels = self.labels
        label, next_label = (register(len(labels.label), name) for name in ("label", "next_label"))
        has_label, has_next = Signal(), Signal()
        m.d.sync += [
            has_label.eq(Mux(has_label, ~ends_row, has_next)),
            has_next.eq(labels.valid | has_next & has_label),
        ]
        with m.If(labels.valid):
            m.d.sync += next_label.eq(labels.label)
        with m.If(~has_label):
            m.d.sync += label.eq(next_label)
        m.d.comb += [labels.wanted.eq(~has_next), self.awaits.eq(labels.valid | has_next | has_label)]
        return label, has_label

    def _gap(self, m: Module, scored: Value, label: Value) -> Value:
        """The row's gap, in the cycle after its last score.

        With a single score, the other side is class 0's score of zero, or regression's label. The rival's
        score is kept inverted, so that comparing and subtracting take no inverters of their own.
        """
        capacity, regress, is_last = self._capacity, self.controls.regress, self.scores.tlast
        score, index, is_first = (
            self.scores.tdata.as_signed(),
            counter(capacity.outputs - 1, "index"),
            Signal(init=1),
        )
        with m.If(scored):
            m.d.sync += [index.eq(Mux(is_last, 0, index + 1)), is_first.eq(is_last)]
        single = wire(
            m, "single", Const(capacity.outputs == 1) if capacity.arithmetic else is_first & is_last
        )
        own, not_rival = register(score.shape(), "own"), register(score.shape(), "not_rival")
        has_own, has_rival, own_is_first = (
            register(1, name) for name in ("has_own", "has_rival", "own_is_first")
        )
        is_own = wire(m, "is_own", Mux(single, label[0] | regress, label[: len(index)] == index))
        leads = wire(m, "leads", is_first | ~has_rival | ~(score + not_rival)[-1])
        with m.If(scored):
            m.d.sync += [
                has_own.eq(is_own | has_own & ~is_first),
                has_rival.eq(~is_own | has_rival & ~is_first),
            ]
        with m.If(scored & (is_own | single)):
            m.d.sync += own.eq(Mux(is_own, score, 0))
        with m.If(scored & (single | ~is_own & leads)):
            m.d.sync += [
                not_rival.eq(~Mux(regress, label.as_signed(), score)),
                own_is_first.eq(Mux(single, ~is_own, has_own & ~is_first)),
            ]
            with m.If(is_own & ~regress):
                m.d.sync += not_rival.eq(-1)
        # The bits below each side carry in a 1 where the row's own class wins a tie.
        return ~(Cat(own_is_first, own).as_signed() + Cat(Const(1), not_rival).as_signed()).shift_right(1)
