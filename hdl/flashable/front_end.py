"""The front end: from a row's inputs, as they arrive, to its operands."""

from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...model.features import MAX_GATE_BITS
from ...model.program import ImageFormat, Scaler
from ...model.program.capacity import HIGH_BYTE_SHIFT
from ..lib.arithmetic import NO_COLLISIONS, exceeds, multiply, register, saturate, wire
from ..lib.streams import Packing, axi_stream
from .banks import block_ram, fetch_port

_SIGNED_FIELDS = "least", "offset"


class _InFlight(NamedTuple):
    """A record on its way through the front end, with its operand's number. It counts while `steps`."""

    steps: Value
    number: Value
    record: Any

    def later(self, m: Module, name: str, value: Value) -> tuple["_InFlight", Signal]:
        """The same a cycle later, and `value` with it."""
        later = (
            Signal(name=f"{name}_valid"),
            register(len(self.number), f"{name}_number"),
            register(self.record.shape(), f"{name}_record"),
            register(value.shape(), name),
        )
        m.d.sync += [each.eq(now) for each, now in zip(later, (*self, value), strict=True)]
        return _InFlight(*later[:3]), later[3]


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

        stage = _InFlight(steps, number, record)
        stage, holds, scaled = self._scale(m, scaler, stage) if scaler else (stage, *self._pass(m, record))
        if self._image.capacity.layers:
            stage, holds, scaled = self._look_up(m, stage, holds, scaled)
        steps, number, record = stage
        port, writes = self.operands, steps
        if self._image.capacity.gates:
            clears = wire(m, "clears", self._of_input(record, record.clears.any()))
            writes, number = steps & ~(clears & holds), Mux(clears, record.clears, number)
        m.d.comb += [
            port.write.eq(writes),
            port.number.eq(number),
            port.value.eq(Mux(record.compares, self._one_if(record, holds), scaled)),
            port.last.eq(steps & record.ends_row),
        ]
        return m

    def _of_input(self, record: Any, flag: Value) -> Value:
        """`flag`, unless the record is a lookup's, whose bits mean other things."""
        return flag & ~record.looks_up if self._image.capacity.layers else flag

    def _as_lookup(self, record: Any) -> Any:
        layout = data.StructLayout(self._image.lookup_fields)
        return data.View(layout, record.as_value()[: layout.size])

    def _holds(self, record: Any, at_least: Value) -> Value:
        return at_least ^ record.inverts if self._image.capacity.gates else at_least

    def _one_if(self, record: Any, holds: Value) -> Value:
        if arithmetic := self._image.capacity.arithmetic:
            return Mux(holds, arithmetic.one, 0)
        return holds << record.one_shift if "one_shift" in self._image.record_fields else holds

    def _pass(self, m: Module, record: Any) -> tuple[Value, Value]:
        """Whether the record's test of an encoded input holds, and that input as a feature."""
        capacity = self._image.capacity
        value = wire(m, "input", self._packing.input_of(self.s_axis.tdata), record.least.shape())
        # With both sign bits flipped, the comparison is an unsigned one.
        passes = exceeds(*(Cat(each[:-1], ~each[-1]) for each in (value, record.least)), or_equal=True)
        holds = self._holds(record, passes)
        if "bit" in self._image.record_fields:
            shifted = wire(m, "shifted", value >> record.bit)
            holds = Mux(record.picks, shifted[0], holds)
            if not capacity.arithmetic:
                return holds, shifted
        if capacity.arithmetic:
            return holds, value.shift_right(capacity.input_bits - capacity.feature_bits)
        if capacity.input_bits > HIGH_BYTE_SHIFT:
            high_byte = record.inverts if capacity.gates else record.high_byte
            value = Mux(high_byte, value.shift_right(HIGH_BYTE_SHIFT), value)
        return holds, value

    def _scale(self, m: Module, scaler: Scaler, stage: _InFlight) -> tuple[_InFlight, Value, Value]:
        """As `_pass` for a raw input, a few cycles later."""
        arithmetic, tdata, record = self._image.capacity.arithmetic, self.s_axis.tdata, stage.record
        assert arithmetic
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
                write.en.eq(self._of_input(record, stage.steps & record.takes_beat)),
            ]
            m.d.comb += read.addr.eq(record.reference)
            stage, held = stage.later(m, "held", value)
            value = held - read.data
        stage, value = stage.later(m, "raw", value)
        gain = Cat(stage.record.gain, Const(0, 1)).as_signed()
        gained = multiply(m, "gained", value, gain, self._dsp) + stage.record.offset
        stage, value = stage.later(m, "gained", gained)
        record = stage.record
        shifted = wire(m, "shifted", value >> record.shift)
        scaled = shifted > 0 if arithmetic.feature_bits == 1 else saturate(shifted, arithmetic.feature_bits)
        holds = self._holds(record, ~value[-1])
        if self._image.capacity.layers:
            spill = shifted[arithmetic.feature_bits - 1 :]
            picked = Mux(spill.all() | ~spill.any(), (value >> record.bit)[0], ~value[-1])
            holds = Mux(record.picks, picked, holds)
        return stage, holds, scaled

    def _look_up(
        self, m: Module, stage: _InFlight, holds: Value, scaled: Value
    ) -> tuple[_InFlight, Value, Value]:
        """The same a cycle later, where a gate holds as its table says.

        Whether each operand holds is kept in one RAM for each of a gate's bits, so a gate takes one cycle.
        """
        capacity, asked = self._image.capacity, self._as_lookup(stage.record)
        stage, both = stage.later(m, "tested", Cat(holds, scaled))
        gate = self._as_lookup(stage.record)
        result, newest, bits = Signal(name="holds"), register(1, "newest_bit"), []
        for at in range(MAX_GATE_BITS):
            source = asked[f"source{at}"]
            write, read, stored = block_ram(m, f"bits_{at}", capacity, capacity.operands, result)
            is_stored = register(1, f"bit_{at}_is_stored")
            m.d.comb += [write.addr.eq(stage.number), write.en.eq(stage.steps), read.addr.eq(source)]
            m.d.sync += is_stored.eq(source.any())
            bits.append(Mux(is_stored, stored, newest))
        m.d.comb += result.eq(Mux(gate.looks_up, gate.table.bit_select(Cat(bits), 1), both[0]))
        with m.If(stage.steps):
            m.d.sync += newest.eq(result)
        return stage, result, both[1:].as_signed() if scaled.shape().signed else both[1:]
