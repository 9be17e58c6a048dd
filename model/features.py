"""Features: what weights multiply. The chip computes each of them from the encoded inputs.

A new kind is a class here, and its lowering for the flashable core, the frozen core and C.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .arithmetic import Arithmetic

MAX_GATE_BITS = 4


class _Tagged(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", omit_defaults=True):
    """What every kind of feature tells: its inputs, its value and its name."""

    @property
    def reads(self) -> tuple[int, ...]:
        """The inputs that it reads itself, and not through other gates."""
        return ()

    @property
    def wires(self) -> tuple[int, ...]:
        """The numbers of the features that it reads."""
        return ()

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> np.ndarray | int:
        """Its value in each row of [row, input] integers, where the features before it are `earlier`."""
        raise NotImplementedError

    def name(self, input_names: Sequence[str]) -> str:
        return input_names[self.reads[0]]


class One(_Tagged, frozen=True, tag="one"):
    """The constant that a bias multiplies."""

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> int:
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

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> np.ndarray:
        return inputs[:, self.input] >> self.shift if self.shift else inputs[:, self.input]


class Flag(_OfOneInput, frozen=True, tag="flag"):
    """The mark of a category or of a missing value. Its input is only ever zero or the inputs' one."""

    @property
    def above(self) -> int:
        """It is set where a threshold with this value is passed."""
        return 0

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> np.ndarray:
        return (inputs[:, self.input] > 0) * np.int16(arithmetic.one)


class Threshold(_OfOneInput, frozen=True, tag="threshold"):
    """A functional link: one where the input, with all of its bits, exceeds `above`, and otherwise zero."""

    above: int

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> np.ndarray:
        return (inputs[:, self.input] > self.above) * np.int16(arithmetic.one)

    def name(self, input_names: Sequence[str]) -> str:
        return f"{input_names[self.input]} > {self.above}"


class Bit(_OfOneInput, frozen=True, tag="bit"):
    """For a gate, one bit of an input in two's complement. The lowest has the `place` 0."""

    place: int

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> np.ndarray:
        return inputs[:, self.input] >> self.place & 1

    def name(self, input_names: Sequence[str]) -> str:
        return f"{input_names[self.input]}[{self.place}]"


class Wire(_Tagged, frozen=True, tag="wire"):
    """For a gate, the value of an earlier gate, by its number among the features."""

    feature: int

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> np.ndarray:
        return earlier[:, self.feature]

    def name(self, input_names: Sequence[str]) -> str:
        return f"gate {self.feature}"


GateBit = Flag | Threshold | Bit | Wire


class Condition(NamedTuple):
    """That a gate's bit is set, or with `wanted` false that it is not."""

    bit: GateBit
    wanted: bool

    def name(self, input_names: Sequence[str]) -> str:
        if isinstance(self.bit, Threshold) and not self.wanted:
            return f"{input_names[self.bit.input]} <= {self.bit.above}"
        return "not " * (not self.wanted) + self.bit.name(input_names)


class Gate(_Tagged, frozen=True, tag="gate"):
    """Any function of up to four `bits`: one where it holds, and otherwise zero.

    Each is a threshold, a flag, a bit of an input or an earlier gate. They form a number, the first lowest.
    The gate holds where `table` has a 1 at that place.
    """

    bits: tuple[GateBit, ...]
    table: int

    @classmethod
    def conjunction(cls, bits: Sequence[GateBit], wanted: Sequence[bool]) -> Self:
        """The gate that holds where each bit is as `wanted`: a path of a decision tree."""
        return cls(tuple(bits), 1 << sum(on << place for place, on in enumerate(wanted)))

    @property
    def reads(self) -> tuple[int, ...]:
        return tuple(sorted({place for bit in self.bits for place in bit.reads}))

    @property
    def wires(self) -> tuple[int, ...]:
        return tuple(bit.feature for bit in self.bits if isinstance(bit, Wire))

    def full_table(self, ignored: Sequence[int] = ()) -> int:
        """The table over four bits, in which those that it lacks or that are `ignored` count as zero."""
        read = sum(1 << place for place in range(len(self.bits)) if place not in ignored)
        return sum((self.table >> (case & read) & 1) << case for case in range(1 << MAX_GATE_BITS))

    @property
    def conjunctions(self) -> list[tuple[Condition, ...]]:
        """The gate holds where all conditions of one of these do. No two of them ever hold at once."""
        return [
            tuple(Condition(self.bits[place], wanted) for place, wanted in path)
            for path in _paths(self.table, len(self.bits))
        ]

    def name(self, input_names: Sequence[str]) -> str:
        return self.formula(lambda condition: condition.name(input_names))

    def formula(self, named: Callable[[Condition], str]) -> str:
        names = [" and ".join(map(named, conditions)) for conditions in self.conjunctions]
        return " or ".join(f"({name})" if len(names) > 1 else name or "always" for name in names) or "never"

    def values(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> np.ndarray:
        holds = np.uint16(self.table) >> self.cases(inputs, arithmetic, earlier) & 1
        return holds.view(np.int16) * np.int16(arithmetic.one)

    def cases(self, inputs: np.ndarray, arithmetic: Arithmetic, earlier: np.ndarray) -> np.ndarray:
        """The number that its bits form in each row. Bytes keep that quick."""
        cases = np.zeros(len(inputs), np.uint8)
        for bit in reversed(self.bits):
            cases += cases
            cases += (bit.values(inputs, arithmetic, earlier) > 0).view(np.uint8)
        return cases.astype(np.uint16)


_Path = tuple[tuple[int, bool], ...]


@functools.lru_cache(4096)
def _paths(table: int, bits: int, taken: _Path = ()) -> tuple[_Path, ...]:
    """The paths to a 1 in the table's smallest decision tree, below the choices that are `taken`."""
    cases = [case for case in range(1 << bits) if all(case >> place & 1 == on for place, on in taken)]
    ones = sum(table >> case & 1 for case in cases)
    if ones in (0, len(cases)):
        return (taken,) * (ones > 0)
    trees = (
        tuple(
            path for on in (True, False) for path in _paths(table, bits, tuple(sorted([*taken, (place, on)])))
        )
        for place in range(bits)
        if place not in dict(taken)
    )
    return min(trees, key=lambda paths: (len(paths), sum(map(len, paths))))


Simple = One | Scaled | Flag | Threshold
Feature = Simple | Gate
Part = TypeVar("Part", bound=Feature | GateBit)


def simple_features(features: Sequence[Feature]) -> list[Simple | GateBit]:
    """The features, with each gate's bits in place of it."""
    return [own for each in features for own in (each.bits if isinstance(each, Gate) else [each])]


def renumbered(feature: Part, places: Sequence[int] | dict[int, int]) -> Part:
    """The same feature where input `i` has moved to `places[i]`."""
    if isinstance(feature, Gate):
        return replace(feature, bits=tuple(renumbered(bit, places) for bit in feature.bits))
    return replace(feature, input=places[feature.input]) if isinstance(feature, _OfOneInput) else feature


def rewired(feature: Feature, numbers: Sequence[int] | dict[int, int]) -> Feature:
    """The same feature where feature `i` has moved to `numbers[i]`."""
    if not (isinstance(feature, Gate) and feature.wires):
        return feature
    bits = (Wire(numbers[bit.feature]) if isinstance(bit, Wire) else bit for bit in feature.bits)
    return Gate(tuple(bits), feature.table)
