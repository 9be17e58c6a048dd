"""Centring and scaling in front of a frozen core, so that integer columns can go in as they are."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

from amaranth import Const, Module, Value, signed

from ..model import Encoder, InputError, Model, Target
from ..model.raw import RawPort
from .flashable.core import FlashableCore
from .lib.arithmetic import register, saturate, wire
from .lib.streams import Core, Wrapper


def RawInputs(core: Core, encoder: Encoder) -> Core:
    """The same core, taking the encoder's integer columns as they are. Other inputs are still sent encoded.

    A flashable core's scaling is part of what is flashed, so that core is made anew with `raw_inputs`.
    """
    if core.packing.whole_rows:
        return ConstantScaling(core, RawPort(encoder))
    if not isinstance(core, FlashableCore):
        raise InputError("RawInputs needs the core itself; put it inside AxiLite, not around it")
    # Amaranth would warn that the core which is replaced was never elaborated.
    core._MustUse__silence = True
    network, schedule, room = core.layout.program.network, core.layout.schedule, core.capacity
    model = core.model or Model(encoder, network, Target("", tuple(map(str, range(network.classes)))))
    model = replace(model, encoder=encoder, capacity=room.size)
    return FlashableCore(
        model, lanes=schedule.lanes, dsp=schedule.dsp, read_back=core.read_back, raw_inputs=True
    )


class ConstantScaling(Wrapper):
    """A core that takes whole rows, behind a few adders for each raw input.

    Each input is in the low bits of its field, and the rest are ignored.
    """

    def __init__(self, core: Core, raw: RawPort) -> None:
        self.raw = raw
        super().__init__(core, replace(core.packing, input_bits=raw.input_bits), core.latency + 1)

    def elaborate(self, platform: Any) -> Module:
        m, inner, bits = self.around_core("s_axis"), self.core.s_axis, self.raw.encoder.input_bits
        advance = wire(m, "advance", inner.tready | ~inner.tvalid)
        m.d.comb += self.s_axis.tready.eq(advance)
        with m.If(advance):
            m.d.sync += inner.tvalid.eq(self.s_axis.tvalid)
        for place in range(self.packing.inputs):
            value = self.core.packing.input_of(self._field(place))
            if place in self.raw.columns:
                scaled = wire(m, f"scaled_{place}", self._scaled(place))
                value = scaled > 0 if bits == 1 else saturate(scaled, bits)
            encoded = register(bits, f"encoded_{place}")
            with m.If(advance):
                m.d.sync += encoded.eq(value)
            m.d.comb += inner.tdata.word_select(place, self.core.packing.input_field).eq(encoded)
        return m

    def _field(self, place: int) -> Value:
        return self.s_axis.tdata.word_select(place, self.packing.input_field)

    def _value(self, place: int) -> Value:
        value = self._field(place)[: self.raw.width]
        return value.as_signed() if self.raw.signed else value

    def _scaled(self, place: int) -> Value:
        gain, offset, shift, reference = self.raw.scalings[place]
        value = self._value(place) if reference is None else self._value(place) - self._value(reference)
        rows = [value.shift_left(bit) for bit in range(gain.bit_length()) if gain >> bit & 1]
        return reduce(add, [*rows, Const(offset, signed(offset.bit_length() + 1))]).shift_right(shift)
