"""When the flashable core does what. Nothing in it depends on the data, so timing needs no simulation."""

from dataclasses import dataclass
from typing import Self

from ...model.arithmetic import DSP_BITS
from ...model.program import Capacity, Kind, Program

_SERIAL_DIGITS = 1, 2, 4, 8
# Cycles that `fold_bit_serially` takes for a term's first unit, and for a later one.
_BIT_SERIAL_CYCLES = 1 + 3 * DSP_BITS, 1 + 5 * DSP_BITS
# A smaller multiplier is worth so many more cycles.
_TOLERATED = 1.08
# The levels of the lanes' adder tree between two registers.
TREE_LEVELS = 2


@dataclass(frozen=True)
class Schedule:
    """The pace of one core. Its lanes take a word of steps in every cycle, unless a unit must wait.

    One multiplier folds the finished units into terms, and is busy for `pace` cycles with each. It is
    serial, `digit_bits` a cycle, or parallel where that is 0.
    """

    capacity: Capacity
    lanes: int
    dsp: bool
    digit_bits: int
    pace: int

    @classmethod
    def of(cls, capacity: Capacity, program: Program, dsp: bool = True) -> Self:
        """Without DSP blocks, a core for one design gets the smallest multiplier that keeps up with it."""
        lanes = program.lanes
        if not capacity.arithmetic:
            if not dsp and lanes == 1:
                return cls(capacity, lanes, dsp, 1, _BIT_SERIAL_CYCLES[1])
            # A shift by a register's amount takes a cycle of its own.
            digit_bits = 0 if dsp else min(1 << (lanes - 1).bit_length(), 4)
            return cls(capacity, lanes, dsp, digit_bits, 2 + (1 if dsp else DSP_BITS // digit_bits))
        if dsp:
            options = [cls(capacity, lanes, dsp, 0, pace) for pace in (2, 1)]
        else:
            unit_bits = capacity.arithmetic.unit_bits
            options = [cls(capacity, lanes, dsp, bits, 1 + -(-unit_bits // bits)) for bits in _SERIAL_DIGITS]
        quickest = options[-1].cycles_per_row(program)
        return next(
            each
            for each in options
            if each.cycles_per_row(program) <= quickest * (1.02 if dsp else _TOLERATED)
        )

    @property
    def bit_serial(self) -> bool:
        """The smallest core for any arithmetic also shifts and saturates one bit a cycle."""
        return not self.capacity.arithmetic and self.digit_bits == 1

    @property
    def first_pace(self) -> int:
        """The cycles between a term's first unit, which needs no multiplier, and the next."""
        return _BIT_SERIAL_CYCLES[0] if self.bit_serial else 1

    @property
    def operand_delay(self) -> int:
        """The cycles from a record to its operand: the scaler's, and one to read a gate's bits."""
        scaler = self.capacity.scaler
        return (2 + scaler.references if scaler else 0) + self.capacity.layers

    @property
    def tree_cycles(self) -> int:
        return -(-(self.lanes - 1).bit_length() // TREE_LEVELS)

    def cycles_per_row(self, program: Program) -> int:
        """The front end fills one buffer of operands while the lanes read the other."""
        front_end = len(program.operands)
        alone, wait = self._run(program, 0)
        lanes, _ = self._run(program, wait)
        return max(front_end, lanes, -(-(front_end + self.operand_delay + alone) // 2))

    def latency(self, program: Program) -> int:
        cycles, wait = self._run(program, 0)
        narrowing = 1 if self.capacity.arithmetic else 2
        folding = (
            wait + 1 if self.bit_serial else narrowing + (self.pace if self._ends_in_product(program) else 1)
        )
        return self.operand_delay + cycles + 3 + self.tree_cycles + folding + 3

    def _ends_in_product(self, program: Program) -> bool:
        endings = [kind for kind in program.kinds if kind >= Kind.ENDS_UNIT]
        return endings[-2:-1] == [Kind.ENDS_UNIT]

    def _run(self, program: Program, wait: int) -> tuple[int, int]:
        """The cycles of one row, and how long the next must `wait` with any step that is no plain sum."""
        cycles, multiplies = 0, False
        for kind in program.kinds:
            cycles += 1 + (wait if kind else 0)
            if kind >= Kind.ENDS_UNIT:
                wait, multiplies = (self.pace if multiplies else self.first_pace) - 1, kind == Kind.ENDS_UNIT
            else:
                wait = 0 if kind else max(wait - 1, 0)
        return cycles, wait
