"""Features: what weights multiply. The chip computes each of them from the encoded inputs.

A new kind is a class here, and its lowering for the flashable core, the frozen core and C.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .arithmetic import Arithmetic


class _Tagged(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", omit_defaults=True):
    """What every kind of feature tells: its inputs, its value and its name."""

    @property
    def reads(self) -> tuple[int, ...]:
        """The inputs that it depends on."""
        return ()

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic) -> np.ndarray | int:
        """Its value in each row of [row, input] integers."""
        raise NotImplementedError

    def name(self, input_names: Sequence[str]) -> str:
        return input_names[self.reads[0]]


class One(_Tagged, frozen=True, tag="one"):
    """The constant that a bias multiplies."""

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic) -> int:
        return arithmetic.one

    def name(self, input_names: Sequence[str]) -> str:
        return "bias"


class _OfOneInput(_Tagged, frozen=True):
    input: int

    @property
    def reads(self) -> tuple[int, ...]:
        return (self.input,)


class Scaled(_OfOneInput, frozen=True, tag="scaled"):
    """A scaled column: an input, less the low bits that only thresholds look at."""

    shift: int = 0

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic) -> np.ndarray:
        return inputs[:, self.input] >> self.shift if self.shift else inputs[:, self.input]


class Flag(_OfOneInput, frozen=True, tag="flag"):
    """The mark of a category or of a missing value. Its input is only ever zero or the inputs' one."""

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic) -> np.ndarray:
        return (inputs[:, self.input] > 0) * np.int16(arithmetic.one)


class Threshold(_OfOneInput, frozen=True, tag="threshold"):
    """A functional link: one where the input, with all of its bits, exceeds `above`, and otherwise zero."""

    above: int

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic) -> np.ndarray:
        return (inputs[:, self.input] > self.above) * np.int16(arithmetic.one)

    def name(self, input_names: Sequence[str]) -> str:
        return f"{input_names[self.input]} > {self.above}"


class Gate(_Tagged, frozen=True, tag="gate"):
    """Any function of up to four thresholds or flags, its `bits`: one where it holds, and otherwise zero.

    The bits form a number, the first lowest. The gate holds where `table` has a 1 at that place.
    """

    bits: tuple[Flag | Threshold, ...]
    table: int

    @classmethod
    def conjunction(cls, bits: Sequence[Flag | Threshold], wanted: Sequence[bool]) -> Self:
        """The gate that holds where each bit is as `wanted`: a path of a decision tree."""
        return cls(tuple(bits), 1 << sum(on << place for place, on in enumerate(wanted)))

    @property
    def reads(self) -> tuple[int, ...]:
        return tuple(sorted({bit.input for bit in self.bits}))

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic) -> np.ndarray:
        places = sum((bit.values(inputs, arithmetic) > 0) << place for place, bit in enumerate(self.bits))
        return (self.table >> np.asarray(places) & 1).astype(np.int16) * np.int16(arithmetic.one)


Feature = One | Scaled | Flag | Threshold | Gate


def renumbered(feature: Feature, places: Sequence[int] | dict[int, int]) -> Feature:
    """The same feature where input `i` has moved to `places[i]`."""
    if isinstance(feature, Gate):
        return replace(feature, bits=tuple(renumbered(bit, places) for bit in feature.bits))
    return feature if isinstance(feature, One) else replace(feature, input=places[feature.input])
