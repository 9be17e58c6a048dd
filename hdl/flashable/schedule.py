"""When the flashable core does what. The schedule is fixed, so its timing needs no simulation."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from ...model import Shape
from ...model.shape import DSP_BITS
from ...support.errors import require_between
from ...support.limits import MAX_LANES

if TYPE_CHECKING:
    from .capacity import Capacity

_SERIAL_DIGITS = (1, 2, 4)
# Cycles that `fold_bit_serially` takes for a term's first unit, and for a later one.
_BIT_SERIAL_CYCLES = 1 + 3 * DSP_BITS, 1 + 5 * DSP_BITS


@dataclass(frozen=True)
class Schedule:
    """Each lane sums one unit, a weight a cycle, so the units of a row are worked in groups of `lanes`.

    One multiplier then folds the finished sums into terms, taking one every `pace` cycles. It is serial,
    `digit_bits` a cycle, or parallel where that is 0. `capacity` is None where the shape is built in.
    """

    shape: Shape
    lanes: int
    dsp: bool
    digit_bits: int
    pace: int
    capacity: "Capacity | None" = None
    full_scores: bool = False

    @classmethod
    def of(cls, shape: Shape, lanes: int = 1, dsp: bool = True, capacity: "Capacity | None" = None) -> Self:
        """The quickest schedule on at most `lanes`. Lanes that would save no cycle are left out."""
        require_between("lanes", lanes, 1, MAX_LANES)
        if capacity and not dsp and lanes == 1:
            return cls(shape, lanes, dsp, 1, _BIT_SERIAL_CYCLES[1], capacity)
        if capacity:
            # A shift by a register's amount takes a cycle of its own.
            digit_bits = 0 if dsp else min(1 << (lanes - 1).bit_length(), _SERIAL_DIGITS[-1])
            return cls(shape, lanes, dsp, digit_bits, 2 + (1 if dsp else DSP_BITS // digit_bits), capacity)
        options = [
            cls(shape, count, dsp, digit_bits, pace)
            for count in range(1, lanes + 1)
            for digit_bits, pace in _multipliers(shape, dsp, shape.keeps_sign)
        ]
        return min(options, key=lambda option: option.cycles_per_row)

    def with_full_scores(self) -> Self:
        """For a learner, to which signs are not enough. The lanes stay, and so does the order of weights."""
        if not self.signs_only:
            return self
        options = [
            replace(self, digit_bits=digit_bits, pace=pace, full_scores=True)
            for digit_bits, pace in _multipliers(self.shape, self.dsp, signs_only=False)
        ]
        return min(options, key=lambda option: option.cycles_per_row)

    @property
    def signs_only(self) -> bool:
        return self.shape.keeps_sign and not self.capacity and not self.full_scores

    @property
    def bit_serial(self) -> bool:
        """The smallest core with its shape in registers also shifts and saturates one bit a cycle."""
        return self.capacity is not None and self.digit_bits == 1

    @property
    def groups(self) -> int:
        return -(-self.shape.outputs * self.shape.units // self.lanes)

    @property
    def last_lane(self) -> int:
        """The lane that has a row's last unit."""
        return (self.shape.outputs * self.shape.units - 1) % self.lanes

    @property
    def period(self) -> int:
        """Cycles for each group."""
        return max(self.shape.fan_in, self.lanes * self.pace)

    @property
    def cycles_per_row(self) -> int:
        return self.groups * self.period

    @property
    def latency(self) -> int:
        shape, capacity = self.shape, self.capacity
        links, terms = (capacity.links, capacity.terms) if capacity else (len(shape.links), len(shape.orders))
        last_weight = 1 + (self.groups - 1) * self.period + shape.fan_in
        last_sum = last_weight + (links > 0) + 3 + (self.lanes > 1) + self.last_lane * self.pace
        last_term = last_sum + (2 if capacity else 1) + (self.pace if shape.orders[-1] > 1 else 1)
        if self.bit_serial:
            last_term = last_sum + _BIT_SERIAL_CYCLES[shape.orders[-1] > 1]
        return last_term + (terms > 1) + 2


def _multipliers(shape: Shape, dsp: bool, signs_only: bool) -> list[tuple[int, int]]:
    """The `(digit_bits, pace)` to choose from, the best first."""
    if signs_only or max(shape.orders) == 1:
        return [(0, 1)]
    if dsp:
        return [(0, 2), (0, 1)]
    return [(bits, 1 + -(-shape.unit_bits // bits)) for bits in _SERIAL_DIGITS]
