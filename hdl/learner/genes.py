"""Where each weight is, and how one mutates."""

from amaranth import Cat, Module, Mux, Signal, Value

from ...model.learning import BIAS_FAVOUR, CROSSOVER_BITS, NUDGE_SIGN_BIT, NUDGE_SIZE_BIT
from ..flashable.datapath import Datapath
from ..flashable.image import lane_bits
from ..lib.arithmetic import counter, exceeds, wire


class Walk:
    """Each `step` moves `address` to the next weight of a bank, and from the last back to the first.

    The order is the model's, whatever the lanes, so their number does not change what is learnt.
    """

    def __init__(self, m: Module, path: Datapath) -> None:
        header, largest, lanes = path.settings.header, path.settings.largest, path.schedule.lanes
        position, group = counter(largest.last_step, "position"), counter(largest.last_group, "group")
        word = Signal.like(path.weight_address, init=path.first_word)
        group_word = Signal.like(word)
        lane = counter(lanes - 1, "lane")
        ends_unit = wire(m, "ends_unit", position == header.last_step)
        self.step = Signal()
        self.address = Cat(lane[: lane_bits(lanes)], word)
        self.at_bias = wire(m, "at_bias", position == 0)
        self.at_last = wire(
            m, "at_last", ends_unit & (group == header.last_group) & (lane == header.last_lane)
        )
        with m.If(self.step):
            m.d.sync += [position.eq(Mux(ends_unit, 0, position + 1)), word.eq(word + 1)]
            with m.If(self.at_last):
                m.d.sync += [signal.eq(signal.init) for signal in (word, group_word, group, lane)]
            with m.Elif(ends_unit & (lane == lanes - 1)):
                m.d.sync += [group_word.eq(word + 1), group.eq(group + 1), lane.eq(0)]
            if lanes > 1:
                with m.Elif(ends_unit):
                    m.d.sync += [word.eq(group_word), lane.eq(lane + 1)]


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
