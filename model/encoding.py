"""How a table's columns become a network's integer inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from msgspec import Struct

from ..support.errors import InputError, require_between
from .shape import input_one, input_range

_ROWS_IN_CACHE = 1 << 15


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


class Number(Struct, frozen=True, forbid_unknown_fields=True, tag="number", tag_field="kind"):
    """One input: `floor((value - centre) * scale)`, saturated. A missing value counts as `median`.

    The trainer picks short binary fractions for `centre` and `scale`, so on integers the floats are exact
    and equal `integer_form`. `integers` is the training range of a column that held nothing else.
    """

    name: str
    centre: float
    scale: float
    median: float
    integers: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.centre) and math.isfinite(self.median) and 0 < self.scale < math.inf):
            raise InputError(f"column {self.name!r} needs a finite centre and median and a positive scale")

    @property
    def input_names(self) -> list[str]:
        return [self.name]

    def unsaturated(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = np.subtract(values, self.centre, dtype=np.float64)
            scaled[np.isnan(scaled)] = self.median - self.centre
            scaled *= self.scale
        return np.floor(scaled, out=scaled)

    def integer_form(self) -> tuple[int, int, int]:
        """`(gain, offset, shift)` such that `(value * gain + offset) >> shift` is `unsaturated(value)`."""
        gain = Fraction(self.scale)
        offset = -Fraction(self.centre) * gain
        return gain.numerator, math.floor(offset * gain.denominator), gain.denominator.bit_length() - 1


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
    """Turns a table's columns into a network's inputs.

    `raw_range` is the lowest and the highest value that integer columns can hold, if the user has said.
    """

    input_bits: int
    columns: tuple[Number | Category, ...]
    raw_range: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        require_between("input_bits", self.input_bits, 1, 16)
        if len(set(self.names)) != len(self.columns):
            raise InputError("two columns have the same name")
        if self.raw_range:
            self._check_raw_range(*self.raw_range)

    def _check_raw_range(self, low: int, high: int) -> None:
        if not -(2**31) <= low < high < 2**32:
            raise InputError(f"the raw range must be two rising 32-bit integers, not {low}:{high}")
        for column in self.columns:
            for value in (column.integers or ()) if isinstance(column, Number) else ():
                if not low <= value <= high:
                    raise InputError(
                        f"column {column.name!r} holds {value}, which is outside the raw range {low}:{high}"
                    )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def input_names(self) -> list[str]:
        return [name for column in self.columns for name in column.input_names]

    @property
    def input_columns(self) -> list[Number | Category]:
        """The column that each input comes from."""
        return [column for column in self.columns for _ in column.input_names]

    @property
    def flags(self) -> tuple[int, ...]:
        return tuple(i for i, column in enumerate(self.input_columns) if isinstance(column, Category))

    def encode(self, columns: Sequence[Values]) -> np.ndarray:
        """[row, input] integers, from the values of this encoder's columns in order."""
        bounds, one = input_range(self.input_bits), input_one(self.input_bits)
        inputs = np.zeros((len(columns[0]), len(self.input_columns)), np.int16, order="F")
        first = 0
        for column, values in zip(self.columns, columns, strict=True):
            if isinstance(column, Number) and not isinstance(values, Coded):
                for start in range(0, len(values), _ROWS_IN_CACHE):
                    scaled = column.unsaturated(values[start : start + _ROWS_IN_CACHE])
                    inputs[start : start + len(scaled), first] = scaled.clip(
                        bounds[0], bounds[-1], out=scaled
                    )
            elif isinstance(column, Category) and isinstance(values, Coded):
                positions = values.positions_in(column.levels)
                rows = np.flatnonzero(positions >= 0)
                inputs[rows, first + positions[rows]] = one
            else:
                kind = "numbers" if isinstance(column, Number) else "categories"
                raise InputError(f"column {column.name!r} held {kind} in training, and here it does not")
            first += len(column.input_names)
        return inputs

    def surprises(self, columns: Sequence[Values]) -> Surprises:
        bounds, found = input_range(self.input_bits), Surprises({}, {})
        for column, values in zip(self.columns, columns, strict=True):
            if isinstance(column, Number) and not isinstance(values, Coded):
                scaled = column.unsaturated(values)
                if count := np.count_nonzero((scaled < bounds[0]) | (scaled > bounds[-1])):
                    found.saturated[column.name] = int(count)
            elif isinstance(column, Category) and isinstance(values, Coded):
                unknown = values.positions_in(column.levels + column.unused) < 0
                if count := np.count_nonzero(unknown & (values.codes >= 0)):
                    found.unseen[column.name] = int(count)
        return found

    def select(self, inputs: Sequence[int]) -> "Encoder":
        """The encoder that gives only these of the inputs, in their present order."""
        wanted, first, columns = set(inputs), 0, []
        for column in self.columns:
            kept = [first + offset in wanted for offset in range(len(column.input_names))]
            first += len(kept)
            if isinstance(column, Category) and any(kept):
                levels = tuple(level for level, keep in zip(column.levels, kept, strict=True) if keep)
                dropped = tuple(level for level, keep in zip(column.levels, kept, strict=True) if not keep)
                columns.append(Category(column.name, levels, column.unused + dropped))
            elif any(kept):
                columns.append(column)
        return Encoder(self.input_bits, tuple(columns), self.raw_range)
