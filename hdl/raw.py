"""Gateware that centres and scales, so that integer columns can go in as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.memory import Memory

from ..model import Encoder, InputError, Number, Values
from ..model.shape import input_range, signed_bits, signed_range
from .lib.arithmetic import counter, multiply, register, saturate, wire
from .lib.streams import Core, Wrapper, whole_bytes

_MAX_RAW_BITS = 48
# With no range stated, the port must take a 16-bit ADC, signed or not.
_ADC_ENDS = -(2**15), 2**16 - 1


def raw_columns(encoder: Encoder) -> dict[int, Number]:
    """The columns that go in raw, by the position of their input."""
    return {
        index: column
        for index, column in enumerate(encoder.input_columns)
        if isinstance(column, Number) and column.integers
    }


def raw_port(encoder: Encoder) -> Shape:
    """The width and the signedness of a raw input: those of the encoder's `raw_range`, if it has one.

    Otherwise it is signed whole bytes that hold an ADC's values, the training values, and every value that
    the encoding does not saturate.
    """
    if encoder.raw_range:
        return Shape.cast(range(encoder.raw_range[0], encoder.raw_range[1] + 1))
    bounds, ends = input_range(encoder.input_bits), [*_ADC_ENDS]
    for column in raw_columns(encoder).values():
        ends += [*(column.integers or ()), _least(column, bounds[1]) - 1, _least(column, bounds[-1])]
    return signed(whole_bytes(signed_bits(range(min(ends), max(ends) + 1))))


class RawInputs(Wrapper):
    """A core that takes the encoder's integer columns as they are. Other inputs are still sent encoded.

    `columns` maps the position of each raw input to its column. A raw input has the shape `port`, which
    holds the values in `port_range`. Each input is in the low bits of its field, and the rest are ignored.
    """

    def __init__(self, core: Core, encoder: Encoder, *, dsp: bool = True) -> None:
        self.encoder, self._dsp = encoder, dsp
        self.columns, self.port = raw_columns(encoder), raw_port(encoder)
        if not self.columns:
            raise InputError(
                "no column held only integers in training, so none can go in raw; leave out --raw-inputs"
            )
        for column in self.columns.values():
            if column.integer_form()[2] > _MAX_RAW_BITS:
                raise InputError(
                    f"column {column.name!r} has a scale that is too fine to go in raw; "
                    "leave out --raw-inputs"
                )
        if self.port.width > _MAX_RAW_BITS:
            raise InputError(f"a raw port would need {self.port.width} bits; train with a --raw-range")
        self.port_range = signed_range(self.port.width) if self.port.signed else range(1 << self.port.width)
        bits = max(self.port.width, encoder.input_bits if self.has_encoded_inputs else 0)
        packing = replace(core.packing, input_bits=bits)
        super().__init__(core, packing, core.latency + (1 if packing.whole_rows else 2))

    @property
    def has_encoded_inputs(self) -> bool:
        return len(self.columns) < len(self.encoder.input_columns)

    def check(self, columns: Sequence[Values]) -> None:
        """Refuse values of the encoder's columns that the port cannot take."""
        low, high = self.port_range[0], self.port_range[-1]
        for index, values in self._raw_values(columns):
            name = self.columns[index].name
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
        """[row, input] integers for `s_axis`, from the values of the encoder's columns."""
        inputs = self.encoder.encode(columns).astype(np.int64)
        self.check(columns)
        for index, values in self._raw_values(columns):
            inputs[:, index] = values
        return inputs

    def _raw_values(self, columns: Sequence[Values]) -> Iterator[tuple[int, np.ndarray]]:
        by_name: dict[str, Any] = dict(zip(self.encoder.names, columns, strict=True))
        for index, column in self.columns.items():
            values = np.asarray(by_name[column.name], np.float64)
            yield index, np.where(np.isnan(values), column.median, values)

    def near(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows to send that try the rounding and saturation around these encoded ones, and their encoding."""
        sent, encoded, rng = inputs.astype(np.int64), inputs.copy(), np.random.default_rng(0)
        field, bounds = self.port_range, input_range(self.encoder.input_bits)
        for index, column in self.columns.items():
            wanted = inputs[:, index]
            steps = [min(max(_least(column, value), field[0]), field[-1] + 1) for value in wanted.tolist()]
            raw = np.array(steps) - rng.integers(2, size=len(inputs))
            far = rng.random(len(inputs)) < 0.5
            raw[far & (wanted == bounds[0])], raw[far & (wanted == bounds[-1])] = field[0], field[-1]
            sent[:, index] = raw.clip(field[0], field[-1])
            encoded[:, index] = column.unsaturated(sent[:, index]).clip(bounds[0], bounds[-1])
        return sent, encoded

    def elaborate(self, platform: Any) -> Module:
        m, inner = self.around_core("s_axis"), self.core.s_axis
        advance = wire(m, "advance", inner.tready | ~inner.tvalid)
        valid = Signal(self.latency - self.core.latency)
        m.d.comb += [self.s_axis.tready.eq(advance), inner.tvalid.eq(valid[-1])]
        with m.If(advance):
            m.d.sync += valid.eq(Cat(self.s_axis.tvalid, valid[:-1]))
        scale = self._scale_row if self.packing.whole_rows else self._scale_beat
        field = self.core.packing.input_field
        m.d.comb += [
            inner.tdata.word_select(index, field).eq(value) for index, value in enumerate(scale(m, advance))
        ]
        return m

    def _scale_row(self, m: Module, advance: Value) -> list[Value]:
        """Each input has its own constants, so a few adders do."""
        encoded = []
        for index in range(self.packing.inputs):
            field = self.s_axis.tdata.word_select(index, self.packing.input_field)
            value = self.core.packing.input_of(field)
            if column := self.columns.get(index):
                value = self._raw_input_of(field)
                gain, offset, shift = column.integer_form()
                rows = [value.shift_left(bit) for bit in range(gain.bit_length()) if gain >> bit & 1]
                total = reduce(add, [0, *rows, Const(offset, signed(offset.bit_length() + 1))])
                value = self._saturate(wire(m, f"scaled_{index}", total.shift_right(shift)))
            encoded.append(register(self.encoder.input_bits, f"encoded_{index}"))
            with m.If(advance):
                m.d.sync += encoded[-1].eq(value)
        return encoded

    def _scale_beat(self, m: Module, advance: Value) -> list[Value]:
        """One multiplier serves all inputs, whose constants are brought to a common shift."""
        count = self.packing.inputs
        forms = [self.columns[i].integer_form() if i in self.columns else (1, 0, 0) for i in range(count)]
        shift = max(own for _, _, own in forms)
        records = [
            {"gain": gain << shift - own, "offset": offset << shift - own} for gain, offset, own in forms
        ]
        if self.has_encoded_inputs:
            records = [record | {"is_raw": int(i in self.columns)} for i, record in enumerate(records)]
        layout = data.StructLayout(
            {
                key: signed(max(Const(record[key]).shape().width for record in records) + 1)
                for key in records[0]
            }
        )
        position = counter(count - 1, "position")
        m.submodules.constants = constants = Memory(shape=layout, depth=1 << len(position), init=records)
        constant = constants.read_port()
        m.d.comb += [constant.addr.eq(position), constant.en.eq(advance)]

        beat = register(self.packing.input_bits, "raw")
        raw = self._raw_input_of(beat)
        if self.has_encoded_inputs:
            raw = Mux(constant.data.is_raw, raw, self.core.packing.input_of(beat))
        raw = wire(m, "operand", raw, signed(len(beat) + (not self.port.signed)))
        value = (
            multiply(m, "gained", raw, constant.data.gain, self._dsp) + constant.data.offset
        ).shift_right(shift)
        scaled = register(value.shape(), "scaled")
        with m.If(advance):
            m.d.sync += [beat.eq(self.s_axis.tdata), scaled.eq(value)]
            with m.If(self.s_axis.tvalid):
                m.d.sync += position.eq(Mux(position == count - 1, 0, position + 1))
        return [self._saturate(scaled)]

    def _raw_input_of(self, field: Value) -> Value:
        value = field[: self.port.width]
        return value.as_signed() if self.port.signed else value

    def _saturate(self, value: Value) -> Value:
        """`value` is signed."""
        return value > 0 if self.encoder.input_bits == 1 else saturate(value, self.encoder.input_bits)


def _least(column: Number, encoded: int) -> int:
    """The least raw value that is encoded as `encoded` or more."""
    gain, offset, shift = column.integer_form()
    return -((offset - (encoded << shift)) // gain)
