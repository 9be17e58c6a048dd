"""How a table's columns become a network's integer inputs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..support.errors import InputError, require_between
from .arithmetic import input_one, input_range

_ROWS_IN_CACHE = 1 << 15
LARGEST = 2.0**1000


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of text: row `i` holds `levels[codes[i]]`, or is missing where the code is -1."""

    codes: np.ndarray
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Coded":
        return Coded(self.codes[rows], self.levels)

    def positions_in(self, levels: Sequence[str]) -> np.ndarray:
        """Each row's index in `levels`, or -1 where it is missing or not among them."""
        position = {level: index for index, level in enumerate(levels)}
        return np.array([*(position.get(level, -1) for level in self.levels), -1], np.int32)[self.codes]


# Numbers are floats, with NaN where a value is missing.
Values = np.ndarray | Coded


class Number(
    Struct, frozen=True, forbid_unknown_fields=True, tag="number", tag_field="kind", omit_defaults=True
):
    """A column of numbers. Its input is `floor((value - centre) * scale)`, saturated.

    A missing value counts as `median`, and with `flags_missing` it also sets a second input. The value is
    first taken less the earlier column that `minus` names, or as its `logarithm`.

    The trainer picks short binary fractions for `centre` and `scale`, so on integers the floats are exact
    and equal `integer_form`. `integers` is the training range of a column that held nothing else.
    """

    name: str
    centre: float
    scale: float
    median: float
    integers: tuple[int, int] | None
    flags_missing: bool = False
    minus: str | None = None
    logarithm: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.centre) and math.isfinite(self.median) and 0 < self.scale < math.inf):
            raise InputError(f"column {self.name!r} needs a finite centre and median and a positive scale")
        if self.integers and not -(2**31) <= self.integers[0] <= self.integers[1] < 2**31:
            raise InputError(f"column {self.name!r} needs a rising range of 32-bit integers")
        if self.logarithm and self.minus is not None:
            raise InputError(f"column {self.name!r} cannot be both a difference and a logarithm")

    @property
    def input_names(self) -> list[str]:
        own = f"log {self.name}" if self.logarithm else self.name
        return [
            own if self.minus is None else f"{own} - {self.minus}",
            *[f"{self.name} missing"] * self.flags_missing,
        ]

    @property
    def keeps_integers_apart(self) -> bool:
        """Whether the column holds integers, and no two of them within the input's range round alike."""
        return bool(self.integers and self.scale >= 1 and not self.logarithm)

    def filled(self, values: np.ndarray) -> np.ndarray:
        """The values as new floats, with the median in place of NaN."""
        values = values.astype(np.float64)
        values[np.isnan(values)] = self.median
        return values

    def unsaturated(self, values: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
        """`reference` has the filled values of the column that `minus` names."""
        scaled = self.filled(values)
        with np.errstate(over="ignore"):
            if reference is not None:
                # Two infinities would leave no number at all.
                scaled = scaled.clip(-LARGEST, LARGEST) - reference.clip(-LARGEST, LARGEST)
            if self.logarithm:
                scaled = rough_log2(scaled)
            scaled -= self.centre
            scaled *= self.scale
        return np.floor(scaled, out=scaled)

    def integer_form(self) -> tuple[int, int, int]:
        """`(gain, offset, shift)` such that `(value * gain + offset) >> shift` is the unsaturated input."""
        gain = Fraction(self.scale)
        offset = -Fraction(self.centre) * gain
        return gain.numerator, math.floor(offset * gain.denominator), gain.denominator.bit_length() - 1


def rough_log2(values: np.ndarray) -> np.ndarray:
    """The logarithm at each power of two, and a straight line between them. That needs no maths library."""
    fractions, exponents = np.frexp(values.clip(1 / LARGEST, LARGEST))
    return 2 * fractions - 2 + exponents


@dataclass(frozen=True)
class Missing:
    """The source of the input that says that a number is missing."""

    name: str


class Category(Struct, frozen=True, forbid_unknown_fields=True, tag="category", tag_field="kind"):
    """One flag for each of `levels`. `unused` levels were seen in training but have no flag."""

    name: str
    levels: tuple[str, ...]
    unused: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.levels or len({*self.levels, *self.unused}) != len(self.levels) + len(self.unused):
            raise InputError(f"column {self.name!r} needs at least one category, and none twice")

    @property
    def input_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels]


@dataclass(frozen=True)
class Surprises:
    """Counts, by column name, of values that the encoding could not represent."""

    saturated: dict[str, int]
    unseen: dict[str, int]


class Encoder(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The way from a table's columns to a network's integer inputs.

    `raw_range` is the lowest and the highest value that integer columns can hold, if the user has said.
    `missing` lists the numbers that stand for no reading.
    """

    input_bits: int
    columns: tuple[Number | Category, ...]
    raw_range: tuple[int, int] | None = None
    missing: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require_between("input_bits", self.input_bits, 1, 16)
        if len(set(self.names)) != len(self.columns):
            raise InputError("two columns have the same name")
        if not all(map(math.isfinite, self.missing)):
            raise InputError("a number that stands for no reading must be finite")
        earlier = set()
        for column in self.numbers:
            if column.minus is not None and column.minus not in earlier:
                raise InputError(
                    f"column {column.name!r} is taken less {column.minus!r}, which is no earlier number"
                )
            earlier.add(column.name)
        if self.raw_range:
            self._check_raw_range(*self.raw_range)

    def _check_raw_range(self, low: int, high: int) -> None:
        if not -(2**31) <= low < high < 2**32:
            raise InputError(f"the raw range must be two rising 32-bit integers, not {low}:{high}")
        for column in self.numbers:
            for value in column.integers or ():
                if not low <= value <= high:
                    raise InputError(
                        f"column {column.name!r} holds {value}, which is outside the raw range {low}:{high}"
                    )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def numbers(self) -> list[Number]:
        return [column for column in self.columns if isinstance(column, Number)]

    @property
    def input_names(self) -> list[str]:
        return [name for column in self.columns for name in column.input_names]

    @property
    def input_columns(self) -> list[Number | Category | Missing]:
        """What each input comes from."""
        return [
            Missing(column.name) if place and isinstance(column, Number) else column
            for column in self.columns
            for place in range(len(column.input_names))
        ]

    @property
    def flags(self) -> tuple[int, ...]:
        return tuple(i for i, column in enumerate(self.input_columns) if not isinstance(column, Number))

    def encode(self, columns: Sequence[Values]) -> np.ndarray:
        """[row, input] integers, from the values of this encoder's columns in order."""
        inputs = np.zeros((len(columns[0]), len(self.input_columns)), np.int16, order="F")
        bounds, one = input_range(self.input_bits), input_one(self.input_bits)
        for start in range(0, len(inputs), _ROWS_IN_CACHE):
            rows, first = slice(start, start + _ROWS_IN_CACHE), 0
            for column, values, scaled in self._scaled([values[rows] for values in columns]):
                if isinstance(values, Coded) and isinstance(column, Category):
                    positions = values.positions_in(column.levels)
                    known = np.flatnonzero(positions >= 0)
                    inputs[start + known, first + positions[known]] = one
                else:
                    inputs[rows, first] = scaled.clip(bounds[0], bounds[-1], out=scaled)
                    if isinstance(column, Number) and column.flags_missing:
                        inputs[rows, first + 1] = np.isnan(values) * one  # pyright: ignore[reportArgumentType, reportCallIssue]
                first += len(column.input_names)
        return inputs

    def surprises(self, columns: Sequence[Values]) -> Surprises:
        bounds, found = input_range(self.input_bits), Surprises({}, {})
        for column, values, scaled in self._scaled(columns):
            if isinstance(column, Category) and isinstance(values, Coded):
                unknown = values.positions_in(column.levels + column.unused) < 0
                if count := np.count_nonzero(unknown & (values.codes >= 0)):
                    found.unseen[column.name] = int(count)
            elif count := np.count_nonzero((scaled < bounds[0]) | (scaled > bounds[-1])):
                found.saturated[column.name] = int(count)
        return found

    def with_gaps(self, values: np.ndarray) -> np.ndarray:
        """A column's numbers, with NaN for those that stand for no reading."""
        return np.where(np.isin(values, self.missing), np.nan, values) if self.missing else values

    def _scaled(self, columns: Sequence[Values]) -> Iterator[tuple[Number | Category, Values, np.ndarray]]:
        """Each column, its values, and for numbers their unsaturated inputs."""
        wanted, references = {column.minus for column in self.numbers}, {}
        for column, values in zip(self.columns, columns, strict=True):
            if isinstance(column, Number) and not isinstance(values, Coded):
                values = self.with_gaps(np.asarray(values))
                if column.name in wanted:
                    references[column.name] = column.filled(values)
                yield column, values, column.unsaturated(values, references.get(column.minus))
            elif isinstance(column, Category) and isinstance(values, Coded):
                yield column, values, values.codes
            else:
                kind = "numbers" if isinstance(column, Number) else "categories"
                raise InputError(f"column {column.name!r} held {kind} in training, and here it does not")

    def select(self, inputs: Iterable[int]) -> tuple["Encoder", list[int]]:
        """The smallest encoder that gives these inputs, and which of the present inputs it gives."""
        wanted, end, columns, given, references = set(inputs), len(self.input_columns), [], [], set()
        for column in reversed(self.columns):
            own = range(end - len(column.input_names), end)
            kept, end = [place for place in own if place in wanted], own.start
            if isinstance(column, Category) and kept:
                levels = {column.levels[place - own.start]: None for place in kept}
                dropped = tuple(level for level in column.levels if level not in levels)
                columns.append(Category(column.name, tuple(levels), column.unused + dropped))
            elif isinstance(column, Number) and (kept or column.name in references):
                kept = sorted({own.start, *kept})
                columns.append(replace(column, flags_missing=len(kept) > 1))
                references.add(column.minus)
            given += kept
        return replace(self, columns=tuple(columns[::-1])), sorted(given)
