"""Integer columns as an ADC gives them: which inputs a core can take raw, and how it scales them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..support.errors import InputError
from .arithmetic import input_range, signed_bits, signed_range
from .encoding import Encoder, Number, Values

_MAX_RAW_BITS = 48
# With no range stated, the port must take a 16-bit ADC, signed or not.
_ADC_ENDS = -(2**15), 2**16 - 1


class Scaling(NamedTuple):
    """The way from a raw value to its unsaturated input: `(value * gain + offset) >> shift`.

    With a `reference`, the value is first taken less the raw value at that place in the row.
    """

    gain: int = 1
    offset: int = 0
    shift: int = 0
    reference: int | None = None

    def least(self, encoded: int) -> int:
        """The least value that gives `encoded` or more."""
        return -((self.offset - (encoded << self.shift)) // self.gain)

    def coarser(self, bits: int) -> "Scaling":
        """The way to the input less its low `bits`, with the least gain that is exact."""
        spare = min((self.gain & -self.gain).bit_length() - 1, self.shift + bits)
        return Scaling(self.gain >> spare, self.offset >> spare, self.shift + bits - spare, self.reference)


class RawPort:
    """A row as a core with raw inputs takes it: integer columns as they are, and other inputs encoded.

    `columns` maps the place of each raw input to its column, and `scalings` has every input's. A raw input
    holds the `values`: those of the encoder's `raw_range`, or else whole signed bytes that hold an ADC's
    values, the training values, and every value that the encoding does not saturate.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, places = encoder, {}
        self.columns: dict[int, Number] = {}
        self.scalings = [Scaling()] * len(encoder.input_columns)
        for place, column in enumerate(encoder.input_columns):
            whole = isinstance(column, Number) and column.integers and not column.logarithm
            if whole and isinstance(column, Number) and (column.minus is None or column.minus in places):
                self.columns[place], places[column.name] = column, place
                self.scalings[place] = Scaling(*column.integer_form(), places.get(column.minus))
                if self.scalings[place].shift > _MAX_RAW_BITS:
                    raise InputError(
                        f"column {column.name!r} has a scale that is too fine to go in raw; "
                        "leave out --raw-inputs"
                    )
        if not self.columns:
            raise InputError(
                "no column held only integers in training, so none can go in raw; leave out --raw-inputs"
            )
        self.signed = not encoder.raw_range or encoder.raw_range[0] < 0
        self.width = self._width()
        if self.width > _MAX_RAW_BITS:
            raise InputError(f"a raw port would need {self.width} bits; train with a --raw-range")
        self.values = signed_range(self.width) if self.signed else range(1 << self.width)

    def _width(self) -> int:
        if stated := self.encoder.raw_range:
            return signed_bits(range(stated[0], stated[1] + 1)) - (not self.signed)
        bounds, ends = input_range(self.encoder.input_bits), [*_ADC_ENDS]
        for place, column in self.columns.items():
            scaling = self.scalings[place]
            ends += [*(column.integers or ()), scaling.least(bounds[1]) - 1, scaling.least(bounds[-1])]
        return -(-signed_bits(range(min(ends), max(ends) + 1)) // 8) * 8

    @property
    def has_encoded_inputs(self) -> bool:
        return len(self.columns) < len(self.scalings)

    @property
    def input_bits(self) -> int:
        """The width that holds any input of a row, raw or encoded."""
        return max(self.width, self.encoder.input_bits if self.has_encoded_inputs else 0)

    def check(self, columns: Sequence[Values]) -> None:
        """Refuse values of the encoder's columns that the port cannot take."""
        low, high = self.values[0], self.values[-1]
        for place, values in self._raw_values(columns):
            name = self.columns[place].name
            if len(rows := np.flatnonzero(values != np.floor(values))):
                raise InputError(
                    f"column {name!r} holds {values[rows[0]]:.15g}, and a raw input must be an integer"
                )
            if len(rows := np.flatnonzero((values < low) | (values > high))):
                raise InputError(
                    f"column {name!r} holds {values[rows[0]]:.15g}, which does not fit the raw port's "
                    f"{low}..{high} ({len(rows):,} of its {len(values):,} values do not); "
                    "train with a --raw-range that holds them"
                )

    def sent(self, columns: Sequence[Values]) -> np.ndarray:
        """[row, input] integers for the core, from the values of the encoder's columns."""
        inputs = self.encoder.encode(columns).astype(np.int64)
        self.check(columns)
        for place, values in self._raw_values(columns):
            inputs[:, place] = values
        return inputs

    def near(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows to send that try the rounding and saturation around these encoded ones, and their encoding."""
        sent, encoded, rng = inputs.astype(np.int64), inputs.copy(), np.random.default_rng(0)
        low, high, bounds = self.values[0], self.values[-1], input_range(self.encoder.input_bits)
        for place, column in self.columns.items():
            wanted, scaling = inputs[:, place], self.scalings[place]
            reference = None if scaling.reference is None else sent[:, scaling.reference]
            steps = [min(max(scaling.least(value), low - high), high - low + 1) for value in wanted.tolist()]
            raw = (
                np.array(steps) - rng.integers(2, size=len(inputs)) + (0 if reference is None else reference)
            )
            far = rng.random(len(inputs)) < 0.5
            raw[far & (wanted == bounds[0])], raw[far & (wanted == bounds[-1])] = low, high
            sent[:, place] = raw.clip(low, high)
            encoded[:, place] = column.unsaturated(sent[:, place], reference).clip(bounds[0], bounds[-1])
        return sent, encoded

    def _raw_values(self, columns: Sequence[Values]) -> Iterator[tuple[int, np.ndarray]]:
        by_name: dict[str, Any] = dict(zip(self.encoder.names, columns, strict=True))
        for place, column in self.columns.items():
            yield place, column.filled(self.encoder.with_gaps(np.asarray(by_name[column.name])))
