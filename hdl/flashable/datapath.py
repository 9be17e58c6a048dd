"""The lanes and the fold: from a row's operands, step by step, to its scores."""

from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from amaranth import Cat, Const, EnableInserter, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...model.arithmetic import DSP_BITS
from ...model.program import ImageFormat, Kind
from ...model.program.steps import KIND_BITS, SETTING_BITS, SETTINGS
from ..lib.arithmetic import (
    counter,
    delayed,
    multiply,
    multiply_serially,
    narrow,
    narrow_by_registers,
    register,
    wire,
)
from .bit_serial import fold_bit_serially
from .schedule import TREE_LEVELS, Schedule


class HeldFormats(NamedTuple):
    """The `SETTINGS`, as registers or as constants. A `top` is the position of a sign bit.

    In a core that takes units of two widths, `narrow_units` is the smaller and the register that chooses it.
    """

    unit_shift: Any
    unit_top: Any
    product_shift: Any
    product_top: Any
    keeps_sign: Any
    narrow_units: tuple[int, Value] | None = None


class Datapath(wiring.Component):
    """A pipeline that takes one `word` of steps in a cycle. It stands still while `advance` is low.

    While it is `offered` a word it `takes` it, unless a unit must wait for the fold. Each lane's
    `operand_values` must be that of its `operand_numbers` at the last `advance`. Each score stands on
    `score` for one `advance` with `score_valid`.
    """

    def __init__(self, schedule: Schedule, image: ImageFormat) -> None:
        self.schedule, capacity, fields = schedule, image.capacity, image.step_fields
        step = data.StructLayout(fields | {"weight": signed(fields["weight"])})
        super().__init__(
            {
                "advance": In(1),
                "word": In(data.ArrayLayout(step, schedule.lanes)),
                "offered": In(1),
                "takes": Out(1),
                "ends_row": Out(1),
                "operand_numbers": Out(data.ArrayLayout(fields["operand"], schedule.lanes)),
                "operand_values": In(data.ArrayLayout(signed(capacity.operand_bits), schedule.lanes)),
                "score": Out(signed(capacity.score_bits)),
                "score_valid": Out(1),
                "is_last_score": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Any:
        m = Module()
        kind = wire(m, "kind", reduce(or_, (step.kind for step in self.word)))
        issue = self._issue(m, kind)
        self._formats = self._hold_formats(m, issue & (kind == Kind.SET))
        total, kind = self._sum(m, issue, kind)
        starts_term = Signal(init=1)
        if self.schedule.bit_serial:
            product, folded = fold_bit_serially(m, self._formats, total, _ends_unit(kind), starts_term)
        else:
            unit, kind = self._narrow_unit(m, total, kind)
            product, folded = self._fold(m, unit, _ends_unit(kind), starts_term)
        ending = register(2, "ending")
        with m.If(_ends_unit(kind)):
            m.d.sync += [ending.eq(kind), starts_term.eq(kind[:2].any())]
        self._add_terms(
            m, product, delayed(m, "product_valid", folded), ending, delayed(m, "halves", kind == Kind.HALVE)
        )
        return EnableInserter(self.advance)(m)

    def _issue(self, m: Module, kind: Value) -> Value:
        """Only plain sums go on while the fold is still busy with the last unit."""
        schedule, resting = self.schedule, Const(0)
        issue = Signal()
        if schedule.pace > 1:
            rest = counter(schedule.pace - 1, "rest")
            multiplies = Signal()
            resting = rest.any()
            with m.If(resting):
                m.d.sync += rest.eq(rest - 1)
            with m.If(issue & _ends_unit(kind)):
                m.d.sync += multiplies.eq(~kind[:2].any())
                m.d.sync += rest.eq(Mux(multiplies, schedule.pace - 1, schedule.first_pace - 1))
        m.d.comb += [
            issue.eq(self.offered & ~(resting & kind.any())),
            self.takes.eq(issue & self.advance),
            self.ends_row.eq(kind.all()),
            self.operand_numbers.eq(Cat(step.operand for step in self.word)),
        ]
        return issue

    def _hold_formats(self, m: Module, sets: Value) -> HeldFormats:
        """Every row of a program sets the same values, so no unit that is still on its way sees a change."""
        capacity, payload = self.schedule.capacity, self.word[0].operand

        def held(name: str, value: Value, chosen: Value | int = 1) -> Signal:
            setting = register(len(value), name)
            with m.If(sets & chosen):
                m.d.sync += setting.eq(value)
            return setting

        if not (arithmetic := capacity.arithmetic):
            widths = (1 if name == "keeps_sign" else SETTING_BITS for name in SETTINGS)
            return HeldFormats(
                *(
                    held(name, payload[:bits], payload[SETTING_BITS:][:3] == number)
                    for number, (name, bits) in enumerate(zip(SETTINGS, widths, strict=True))
                )
            )
        return HeldFormats(
            arithmetic.unit_shift,
            arithmetic.unit_bits - 1,
            arithmetic.product_shift,
            arithmetic.product_bits - 1,
            capacity.classes == 2 and held("keeps_sign", payload[0]),
            (arithmetic.narrow_unit_bits, held("has_narrow_units", payload[1]))
            if capacity.takes_narrow_units
            else None,
        )

    def _sum(self, m: Module, issue: Value, kind: Value) -> tuple[Signal, Value]:
        """A unit's sum, and the kind of the step that went into it in the last cycle."""
        schedule, own, early = self.schedule, [], []
        for lane, (step, value) in enumerate(zip(self.word, self.operand_values, strict=True)):
            weight = _through(m, f"lane_{lane}_weight", step.weight, 2)
            operand = _through(m, f"lane_{lane}_operand", value, 1)
            product = multiply(m, f"lane_{lane}", operand, weight, schedule.dsp)
            product = _through(m, f"lane_{lane}_product", product, 1)
            # The steps after the one that ends a unit belong to the next.
            if lane:
                ended = Cat(*(_ends_unit(before.kind) for before in list(self.word)[:lane])).any()
                is_early = _through(m, f"lane_{lane}_is_early", ended, 3)
                early.append(Mux(is_early, product, 0))
                product = Mux(is_early, 0, product)
            own.append(product)

        control = Cat(Mux(issue, kind, 0), issue)
        for stage in range(3 + schedule.tree_cycles):
            control = delayed(m, f"control_{stage}", control)
        kind, valid = Value.cast(control[:KIND_BITS]), control[KIND_BITS]
        total, added = register(signed(schedule.capacity.sum_bits), "sum"), self._tree(m, "own", own)
        starts_unit = Signal(init=1)
        if early:
            early_sum = self._tree(m, "early", early)
            carried = Signal(early_sum.shape(), name="carried")
        with m.If(valid):
            m.d.sync += starts_unit.eq(_ends_unit(kind))
            if early:
                m.d.sync += [total.eq(Mux(starts_unit, carried, total) + added), carried.eq(early_sum)]  # pyright: ignore
            else:
                m.d.sync += total.eq(Mux(starts_unit, added, total + added))
        return total, delayed(m, "summed", kind)

    def _tree(self, m: Module, name: str, values: list[Value]) -> Value:
        for stage in range(self.schedule.tree_cycles):
            for _ in range(TREE_LEVELS):
                values = [reduce(lambda a, b: a + b, values[at : at + 2]) for at in range(0, len(values), 2)]
            values = [_through(m, f"{name}_{stage}_{at}", value, 1) for at, value in enumerate(values)]
        return values[0]

    def _narrow_unit(self, m: Module, total: Value, kind: Value) -> tuple[Signal, Value]:
        formats, arithmetic = self._formats, self.schedule.capacity.arithmetic
        if arithmetic:
            value = narrow(
                total, arithmetic.unit_shift, arithmetic.unit_bits, formats.keeps_sign, formats.narrow_units
            )
        else:
            value = narrow_by_registers(
                m, "sum", total, _ends_unit(kind), formats.unit_shift, formats.unit_top, formats.keeps_sign
            )
            kind = delayed(m, "shifted", kind)
        unit = register(signed(arithmetic.unit_bits if arithmetic else DSP_BITS), "unit")
        with m.If(_ends_unit(kind)):
            m.d.sync += unit.eq(value)
        return unit, delayed(m, "narrowed", kind)

    def _fold(self, m: Module, unit: Signal, valid: Value, starts_term: Value) -> tuple[Signal, Value]:
        """The product so far, and a flag for the cycle that completes it with `unit`."""
        arithmetic = self.schedule.capacity.arithmetic
        product = register(signed(arithmetic.product_bits if arithmetic else DSP_BITS), "product")
        value, multiplied = self._times(m, product, unit, wire(m, "multiplies", valid & ~starts_term))
        with m.If(valid & starts_term):
            m.d.sync += product.eq(unit)
        with m.If(multiplied):
            m.d.sync += product.eq(value)
        return product, valid & starts_term | multiplied

    def _times(self, m: Module, product: Signal, unit: Signal, valid: Value) -> tuple[Value, Value]:
        """The narrowed `product * unit` and its flag, `pace - 1` cycles after `valid`."""
        schedule, formats = self.schedule, self._formats
        if schedule.digit_bits:
            wide, valid = multiply_serially(m, product, unit, valid, schedule.digit_bits)
        elif schedule.pace == 1:
            wide = wire(m, "wide", product * unit)
        else:
            wide, valid = _through(m, "wide", product * unit, 1), delayed(m, "wide_valid", valid)
        if arithmetic := schedule.capacity.arithmetic:
            return narrow(wide, arithmetic.product_shift, arithmetic.product_bits, formats.keeps_sign), valid
        value = narrow_by_registers(
            m, "wide", wide, valid, formats.product_shift, formats.product_top, formats.keeps_sign
        )
        return value, delayed(m, "narrowed_valid", valid)

    def _add_terms(self, m: Module, product: Signal, valid: Value, ending: Value, halves: Value) -> None:
        """`ending` is the low bits of the kind of step that ended the unit."""
        total = register(self.score.shape(), "sum_of_terms")
        starts_output = Signal(init=1)
        with m.If(valid & ending.any()):
            m.d.sync += [total.eq(Mux(starts_output, product, total + product)), starts_output.eq(ending[1])]
        with m.If(halves):
            m.d.sync += total.eq(total.shift_right(1))
        m.d.sync += [self.score_valid.eq(valid & ending[1]), self.is_last_score.eq(ending.all())]
        m.d.comb += self.score.eq(total)


def _ends_unit(kind: Value) -> Value:
    return kind[KIND_BITS - 1]


def _through(m: Module, name: str, value: Value, stages: int) -> Value:
    """`value`, after so many registers of data."""
    for stage in range(stages):
        later = register(value.shape(), f"{name}_{stage}" if stage else name)
        m.d.sync += later.eq(value)
        value = later
    return value
