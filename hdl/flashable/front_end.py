"""The front end: from a row's inputs, as they arrive, to its operands."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...model.program import ImageFormat, Scaler
from ...model.program.capacity import HIGH_BYTE_SHIFT
from ..lib.arithmetic import NO_COLLISIONS, exceeds, multiply, register, saturate, wire
from ..lib.streams import Packing, axi_stream
from .banks import fetch_port

_SIGNED_FIELDS = "least", "offset"


def operand_port(image: ImageFormat) -> wiring.Signature:
    """Operands as the front end writes them. `last` marks the cycle that completes a row's."""
    value = signed(image.capacity.operand_bits)
    return wiring.Signature(
        {"write": Out(1), "number": Out(image.step_fields["operand"]), "value": Out(value), "last": Out(1)}
    )


class FrontEnd(wiring.Component):
    """The maker of one operand in each cycle, by its record. An input stays on the bus until it is used up.

    A row begins only if it `may_start`. `ends_row` is high while the next beat would complete one, and
    `between_rows` until a row has begun.
    """

    def __init__(self, image: ImageFormat, packing: Packing, dsp: bool) -> None:
        self._image, self._packing, self._dsp = image, packing, dsp
        super().__init__(
            {
                "s_axis": In(axi_stream(packing.input_width)),
                "records": Out(fetch_port(image.capacity.operands, sum(image.record_parts))),
                "operands": Out(operand_port(image)),
                "may_start": In(1),
                "between_rows": Out(1, init=1),
                "ends_row": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, s_axis, scaler = Module(), self.s_axis, self._image.capacity.scaler
        fields = self._image.record_fields.items()
        layout = data.StructLayout(
            {name: signed(bits) if name in _SIGNED_FIELDS else bits for name, bits in fields}
        )
        record = Signal(layout)
        number = Signal.like(self.records.address)
        able = wire(m, "able", self.records.valid & (self.may_start | ~self.between_rows))
        steps = wire(m, "steps", able & s_axis.tvalid)
        m.d.comb += [
            record.eq(self.records.data),
            s_axis.tready.eq(able & record.takes_beat),
            self.ends_row.eq(record.ends_row),
            self.records.address.eq(Mux(steps & record.ends_row, 0, number + steps)),
        ]
        m.d.sync += number.eq(self.records.address)
        with m.If(steps):
            m.d.sync += self.between_rows.eq(record.ends_row)

        if scaler:
            steps, number, record, holds, value = self._scale(m, scaler, steps, number, record)
        else:
            holds, value = self._pass(m, record)
        port, writes = self.operands, steps
        if self._image.capacity.gates:
            clears = wire(m, "clears", record.clears.any())
            writes, number = steps & ~(clears & holds), Mux(clears, record.clears, number)
        m.d.comb += [
            port.write.eq(writes),
            port.number.eq(number),
            port.value.eq(value),
            port.last.eq(steps & record.ends_row),
        ]
        return m

    def _holds(self, record: Any, at_least: Value) -> Value:
        return at_least ^ record.inverts if self._image.capacity.gates else at_least

    def _pass(self, m: Module, record: Any) -> tuple[Value, Value]:
        """Whether the comparison of an encoded input holds, and its operand."""
        capacity, fields = self._image.capacity, self._image.record_fields
        value = wire(m, "input", self._packing.input_of(self.s_axis.tdata), record.least.shape())
        # With both sign bits flipped, the comparison is an unsigned one.
        passes = exceeds(*(Cat(each[:-1], ~each[-1]) for each in (value, record.least)), or_equal=True)
        holds = self._holds(record, passes)
        if capacity.arithmetic:
            scaled = value.shift_right(capacity.input_bits - capacity.feature_bits)
            return holds, Mux(record.compares, Mux(holds, capacity.arithmetic.one, 0), scaled)
        if capacity.input_bits > HIGH_BYTE_SHIFT:
            high_byte = record.inverts if capacity.gates else record.high_byte
            value = Mux(high_byte, value.shift_right(HIGH_BYTE_SHIFT), value)
        return holds, Mux(
            record.compares, holds << record.one_shift if "one_shift" in fields else holds, value
        )

    def _scale(self, m: Module, scaler: Scaler, steps: Value, number: Value, record: Any) -> tuple[Any, ...]:
        """As `_pass` for a raw input, a few cycles later, and so after its flag, number and record."""
        arithmetic, tdata = self._image.capacity.arithmetic, self.s_axis.tdata
        assert arithmetic

        def stage(name: str, value: Value) -> Signal:
            nonlocal steps, number, record
            later = (
                Signal(name=f"{name}_valid"),
                register(len(number), f"{name}_number"),
                register(record.shape(), f"{name}_record"),
                register(value.shape(), name),
            )
            m.d.sync += [
                each.eq(now) for each, now in zip(later, (steps, number, record, value), strict=True)
            ]
            steps, number, record, value = later
            return value

        value = tdata[: scaler.port_bits].as_signed() if scaler.signed else tdata[: scaler.port_bits]
        if scaler.encoded_bits:
            encoded = tdata[: scaler.encoded_bits]
            value = Mux(record.is_encoded, encoded.as_signed() if scaler.encoded_bits > 1 else encoded, value)
        value = wire(m, "input", value, signed(len(value) + (not value.shape().signed)))
        if scaler.references:
            m.submodules.row = row = Memory(
                shape=value.shape(), depth=1 << len(record.place), init=[], attrs=NO_COLLISIONS
            )
            write, read = row.write_port(), row.read_port()
            # Place 0 is never written, so it stays zero for the inputs that have no reference.
            m.d.comb += [
                write.addr.eq(record.place),
                write.data.eq(value),
                write.en.eq(steps & record.takes_beat),
            ]
            m.d.comb += read.addr.eq(record.reference)
            value = stage("held", value) - read.data
        value = stage("raw", value)
        gain = Cat(record.gain, Const(0, 1)).as_signed()
        value = stage("gained", multiply(m, "gained", value, gain, self._dsp) + record.offset)
        shifted = wire(m, "shifted", value >> record.shift)
        scaled = shifted > 0 if arithmetic.feature_bits == 1 else saturate(shifted, arithmetic.feature_bits)
        holds = self._holds(record, ~value[-1])
        return steps, number, record, holds, Mux(record.compares, Mux(holds, arithmetic.one, 0), scaled)
