"""Adding up the loss of the stored rows, from the datapath's scores."""

from typing import Any

from amaranth import Cat, Const, Elaboratable, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from ...model.learning import LEVEL_BITS, LOSS_BITS, ROW_LOSS_BITS, level_loss
from ..lib.arithmetic import delayed, exceeds, register, wire
from .ring import Ring


class Fitness(Elaboratable):
    """`clear` starts over. While `scoring`, rows go in until it has `all_rows`. `loss` is whole once `idle`.

    It is the gateware of `row_losses`.
    """

    def __init__(self, ring: Ring, controls: Any) -> None:
        self.ring, self.core, self.controls = ring, ring.core, controls
        self.clear = Signal()
        self.scoring = Signal()
        self.all_rows = Signal()
        self.idle = Signal()
        self.loss = register(LOSS_BITS, "loss")

    def elaborate(self, platform: Any) -> Module:
        m, core, ring = Module(), self.core, self.ring
        sample_waits = ring.stream.tvalid & ring.has_room
        m.d.comb += [core.offer.eq(self.scoring & ~self.all_rows & ~sample_waits), ring.rewind.eq(self.clear)]

        scored = wire(m, "scored", core.lent & core.path.score_valid & core.path.advance)
        ends_row = wire(m, "ends_row", scored & core.path.is_last_output)
        gap = self._gap(m, scored, self._label(m, ends_row))
        level, leveled = self._level(m, gap, delayed(m, "row_ended", ends_row))

        # One block RAM is cheaper than a multiplier.
        table = [level_loss(value) for value in range(1 << LEVEL_BITS)]
        m.submodules.squares = squares = Memory(shape=ROW_LOSS_BITS, depth=len(table), init=table)
        square = squares.read_port()
        squared = delayed(m, "squared", leveled)
        rows = register(len(ring.rows), "rows")
        m.d.comb += [
            square.addr.eq(level),
            self.idle.eq(~core.lent & ~core.hold_row & ~squared),
            self.all_rows.eq(exceeds(rows, ring.rows, or_equal=True)),
        ]
        with m.If(squared):
            m.d.sync += self.loss.eq(self.loss + square.data)
        with m.If(core.start):
            m.d.sync += rows.eq(rows + 1)
        with m.If(self.clear):
            m.d.sync += [self.loss.eq(0), rows.eq(0)]
        return m

    def _level(self, m: Module, gap: Value, ended: Value) -> tuple[Value, Value]:
        """The row's level, and a flag for the cycle that it stands. Shifting takes a cycle for each bit."""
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
        m.d.comb += self.core.hold_row.eq(ended | shifting | leveled)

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
        return level, leveled

    def _label(self, m: Module, ends_row: Value) -> Value:
        """The label of the row whose scores come out. It was read where the datapath asks for the bias."""
        path, word = self.core.path, self.ring.ram.read_data
        is_label = Signal()
        even, odd = register(len(word), "even_label"), register(len(word), "odd_label")
        fills_odd = Signal()
        reads_odd = Signal()
        with m.If(path.advance):
            m.d.sync += is_label.eq(path.input_address == 0)
        # An idle datapath asks for the bias too, so a label counts only once the first input is asked for.
        with m.If(self.core.lent & is_label & path.input_address[0]):
            with m.If(fills_odd):
                m.d.sync += odd.eq(word)
            with m.Else():
                m.d.sync += even.eq(word)
        with m.If(self.core.lent & path.frees_row):
            m.d.sync += fills_odd.eq(~fills_odd)
        with m.If(ends_row):
            m.d.sync += reads_odd.eq(~reads_odd)
        return wire(m, "label", Mux(reads_odd, odd, even))

    def _gap(self, m: Module, scored: Value, label: Value) -> Value:
        """The row's gap, in the cycle after its last score.

        With a single score, the other side is class 0's score of zero, or regression's label. The rival's
        score is kept inverted, so that comparing and subtracting take no inverters of their own.
        """
        path, regress = self.core.path, self.controls.regress
        score, index, is_first = path.score, path.output_index, path.output_index == 0
        single = wire(m, "single", path.settings.header.last_output == 0)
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
