"""Which steps of a program hold a gene, and how one mutates."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from ...model.learning import BIAS_FAVOUR, CROSSOVER_BITS, NUDGE_SIGN_BIT, NUDGE_SIZE_BIT
from ...model.program import ImageFormat, Kind
from ..lib.arithmetic import exceeds, wire


class Walk:
    """The `address` of a word of the image. It starts at 0, and after the last step returns to the first.

    Each `moves` goes on to the next word. In a cycle with `looks`, `word` must be the one at `address`:
    `at_gene` and `at_bias` then describe it, and `at_last` does from then on.
    """

    def __init__(self, m: Module, image: ImageFormat, word: Value) -> None:
        self.address = address = Signal(range(image.addresses))
        self.looks, self.moves = Signal(), Signal()
        step = Signal(data.StructLayout(image.step_fields))
        m.d.comb += step.eq(word)
        lane = address[: image.lane_stride.bit_length() - 1]
        at_step = wire(m, "at_step", address[image.first_step.bit_length() - 1 :].any())
        has_weight = ~step.operand.all() & ~step.kind.matches(Kind.HALVE, Kind.SET)
        in_a_lane = lane < image.lanes if image.lanes < image.lane_stride else 1
        self.at_gene = wire(m, "at_gene", at_step & in_a_lane & has_weight)
        self.at_bias = wire(m, "at_bias", step.operand == 0)

        # The lanes after the one that ends the row are idle, but are part of the program.
        has_ended = Signal()
        ends = wire(m, "ends", has_ended | self.looks & at_step & (step.kind == Kind.ENDS_ROW))
        self.at_last = wire(m, "at_last", ends & lane.all() if len(lane) else ends)
        m.d.sync += has_ended.eq(ends)
        with m.If(self.moves & self.at_last):
            m.d.sync += [address.eq(image.first_step), has_ended.eq(0)]
        with m.Elif(self.moves):
            m.d.sync += address.eq(address + 1)


def crosses(draw: Value, at_bias: Value, crossover: Value) -> Value:
    low = CROSSOVER_BITS - BIAS_FAVOUR
    return exceeds(crossover, Cat(~draw[:low], Mux(at_bias, 0, ~draw[low:CROSSOVER_BITS])), or_equal=True)


def mutation_step(m: Module, first: Value, second: Value, draw: Value) -> Value:
    """Half their difference, rounded down, or a nudge of 1 or 2 where that is only 0 or -1."""
    difference = wire(m, "difference", first - second)
    half, down, twice = difference.shift_right(1), draw[NUDGE_SIGN_BIT], draw[NUDGE_SIZE_BIT]
    return Mux(half.any() & ~half.all(), half, Cat(~twice, twice | down, down).as_signed())


def moved_by(m: Module, base: Value, step: Value, largest: Value) -> Value:
    """Their sum, clipped to the model's range of weights."""
    moved = wire(m, "moved", base + step)
    signs, spare_bits = moved[-1].replicate(len(moved)), ~wire(m, "free_bits", largest, len(moved))
    return Mux(((moved.as_unsigned() ^ signs) & spare_bits).any(), ~(spare_bits ^ signs), moved)


def random_weight(draw: Value, largest: Value) -> Value:
    """Uniform over the middle half of the range."""
    return Mux(draw[7], draw[:8] | ~Cat(largest[1:], 0, 0), draw[:8] & largest[1:])
