"""Bits, words and the two kinds of cell that a circuit is made of.

A bit is the number `2 * wire + inverted`, so `bit ^ 1` is its complement. Wire 0 is the constant zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..arithmetic import signed_bits

FALSE, TRUE = 0, 1


@dataclass(frozen=True)
class Word:
    """An integer in two's complement, lowest bit first, and the values that it can take."""

    bits: tuple[int, ...]
    low: int
    high: int

    @staticmethod
    def of(bits: Sequence[int], low: int, high: int) -> "Word":
        """The value in this range, from its lowest `bits`. Bits that the range decides become constants."""
        width, varying = signed_bits(range(low, high + 1)), varying_bits(low, high)
        return Word((*bits[:varying], *(low >> place & 1 for place in range(varying, width))), low, high)

    @staticmethod
    def constant(value: int) -> "Word":
        return Word.of((), value, value)

    @staticmethod
    def flag(bit: int, one: int) -> "Word":
        """The power of two `one` where the bit is set, and otherwise zero."""
        return Word.of([FALSE] * (one.bit_length() - 1) + [bit], one * (bit == TRUE), one * (bit != FALSE))

    def extended(self, width: int) -> tuple[int, ...]:
        return (self.bits + self.bits[-1:] * width)[:width]

    def unsigned(self, width: int) -> tuple[int, ...]:
        """The bits of the value plus `2 ** (width - 1)`, which keeps the order."""
        *others, sign = self.extended(width)
        return *others, sign ^ 1

    def shifted(self, shift: int) -> "Word":
        """Divided by `2 ** shift`, rounded down."""
        return Word.of(self.extended(len(self.bits) + shift)[shift:], self.low >> shift, self.high >> shift)


def varying_bits(low: int, high: int) -> int:
    """How many of the lowest bits differ among the values from `low` to `high`."""
    return signed_bits(range(low, high + 1)) if low < 0 <= high else (low ^ high).bit_length()


@dataclass(eq=False, slots=True)
class Lut:
    """One LUT4. `output` is bit number `sum(inputs[i] << i)` of `table`."""

    name: str
    inputs: tuple[int, ...]
    table: int
    output: int

    @property
    def outputs(self) -> tuple[int, ...]:
        return (self.output,)


@dataclass(eq=False, slots=True)
class Chain:
    """One carry chain, with a logic cell for each place.

    `sums` is `left + right + carry`, and holds FALSE where nothing reads it. A sum's LUT complements it if
    its bit is an inverted one, and gives `left` instead where `enable` is low. `carry_out`, unless FALSE,
    leaves the chain through no LUT.
    """

    name: str
    left: tuple[int, ...]
    right: tuple[int, ...]
    carry: int
    enable: int
    sums: tuple[int, ...]
    carry_out: int = FALSE

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(bit for bit in (*self.left, *self.right, self.carry, self.enable) if bit > TRUE)

    @property
    def outputs(self) -> tuple[int, ...]:
        return tuple(bit for bit in (*self.sums, self.carry_out) if bit)


Cell = Lut | Chain
