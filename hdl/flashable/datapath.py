"""The arithmetic of the flashable core. It owns neither weights nor rows, and asks for both by address."""

from typing import Any, NamedTuple

from amaranth import Cat, Const, EnableInserter, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...model.shape import signed_bits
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
from ..lib.streams import SIGNS
from .bit_serial import fold_bit_serially
from .schedule import Schedule
from .shape_source import ShapeSource


class Step(NamedTuple):
    """What is known of one weight of each lane, as it moves down the pipeline."""

    valid: Value
    is_bias: Value
    is_link: Value
    ends_group: Value
    ends_row: Value

    def delayed(self, m: Module, stage: str) -> "Step":
        return Step(
            *(delayed(m, f"{stage}_{name}", flag) for name, flag in zip(self._fields, self, strict=True))
        )


class Datapath(wiring.Component):
    """A pipeline with a fixed schedule. It stands still, as a whole, while `advance` is low.

    A row starts in a cycle with `row_waits` and `takes_row`. `input_value` must be the row's input number
    `input_address - 1`, read at the last `advance`, and `frees_row` marks the row's last read. `weights` must
    be the word at last cycle's `weight_address`, whatever `advance` was; a row starts at `first_word`.
    Each score stands on `score` for one `advance` with `score_valid`. `output_index` is its number.
    """

    def __init__(self, schedule: Schedule, settings: ShapeSource, first_word: int, words: int) -> None:
        self.schedule, self.settings, self.first_word = schedule, settings, first_word
        largest = settings.largest
        super().__init__(
            {
                "advance": In(1),
                "row_waits": In(1),
                "takes_row": Out(1),
                "frees_row": Out(1),
                "input_address": Out(largest.inputs.bit_length()),
                "input_value": In(settings.input_shape),
                "weight_address": Out((words - 1).bit_length()),
                "weights": In(data.ArrayLayout(signed(settings.widest.weight_bits), schedule.lanes)),
                "score": Out(signed(signed_bits(SIGNS) if schedule.signs_only else settings.score_bits)),
                "score_valid": Out(1),
                "output_index": Out(max(largest.last_output.bit_length(), 1)),
                "is_last_output": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Any:
        m = Module()
        m.d.comb += self.settings.advance.eq(self.advance)
        step, operand = self._fetch(m, *self._sequence(m))
        total, valid = self._take_turns(m, *self._sum(m, step, operand))
        if self.schedule.bit_serial:
            starts_term, ends_term, ends_output = self._place_unit(m, valid)
            product, folded = fold_bit_serially(m, self.settings.header, total, valid, starts_term)
        else:
            unit, valid = self._narrow_unit(m, total, valid)
            starts_term, ends_term, ends_output = self._place_unit(m, valid)
            product, folded = self._fold(m, unit, valid, starts_term)
        self._add_terms(m, product, delayed(m, "product_valid", folded) & ends_term, ends_output)
        return EnableInserter(self.advance)(m)

    def _sequence(self, m: Module) -> tuple[Step, Signal]:
        """Count through the bias, the inputs and the links, once for each group of units."""
        schedule, header, largest = self.schedule, self.settings.header, self.settings.largest
        running = Signal()
        at_bias = Signal(init=1)
        at_link = Signal()
        position, group = counter(largest.last_step, "position"), counter(largest.last_group, "group")
        issue = wire(m, "issue", running)
        spacing = schedule.lanes * schedule.pace
        if schedule.capacity or spacing > schedule.shape.fan_in:
            # Short units must wait until the product multiplier has taken the last group's sums.
            rest = counter(spacing - 1, "rest")
            with m.If(rest.any()):
                m.d.sync += rest.eq(rest - 1)
                m.d.comb += issue.eq(running & ~at_bias)
            with m.Elif(running & at_bias):
                m.d.sync += rest.eq(spacing - 1)

        ends_group = wire(m, "ends_group", position == header.last_step)
        ends_row = wire(m, "ends_row", ends_group & (group == header.last_group))
        with m.If(issue):
            m.d.sync += [position.eq(Mux(ends_group, 0, position + 1)), at_bias.eq(ends_group)]
            with m.If(ends_group):
                m.d.sync += group.eq(Mux(ends_row, 0, group + 1))
            if self.settings.links:
                link_index = self.settings.link_index
                m.d.sync += at_link.eq(~ends_group & (at_link | (position == header.inputs)))
                m.d.sync += link_index.eq(Mux(at_link & ~ends_group, link_index + 1, 0))
        with m.If(~running | ends_row):
            m.d.comb += self.takes_row.eq(self.advance)
            m.d.sync += running.eq(self.row_waits)
        return Step(issue, at_bias, at_link, issue & ends_group, issue & ends_row), position

    def _fetch(self, m: Module, step: Step, position: Value) -> tuple[Step, Value]:
        """The step whose weights stand on `weights`, and what they multiply."""
        settings = self.settings
        one = Const(1) << settings.header.one_shift
        operand = self.input_value
        if settings.links:
            step = step.delayed(m, "linked")
            position = Mux(step.is_link, settings.link.step, delayed(m, "linked_position", position))
            threshold = delayed(m, "threshold", settings.link.threshold)
        m.d.comb += [self.input_address.eq(position), self.frees_row.eq(step.ends_row & self.advance)]
        step = step.delayed(m, "fetched")
        if settings.links:
            operand = Mux(step.is_link, Mux(self.input_value > threshold, one, 0), operand)  # pyright: ignore

        word = Signal.like(self.weight_address, init=self.first_word)
        following = Mux(step.ends_row, self.first_word, word + 1)
        m.d.comb += self.weight_address.eq(Mux(step.valid & self.advance, following, word))
        m.d.sync += word.eq(self.weight_address)
        return step, Mux(step.is_bias, one, operand)

    def _sum(self, m: Module, step: Step, value: Value) -> tuple[list[Signal], Value, Value]:
        """Each lane's sum, and flags for the cycle in which a group's, and a row's last, are complete."""
        operand = register(self.settings.input_shape, "operand")
        m.d.sync += operand.eq(value)
        step = step.delayed(m, "loaded").delayed(m, "weighted")
        sums = []
        for lane, fetched in enumerate(self.weights):
            weight = register(fetched.shape(), f"lane_{lane}_weight")
            weighted = register(signed(len(operand) + len(weight)), f"lane_{lane}_weighted")
            total = register(signed(self.settings.widest.sum_bits), f"lane_{lane}_sum")
            m.d.sync += [
                weight.eq(fetched),
                weighted.eq(multiply(m, f"lane_{lane}", operand, weight, self.schedule.dsp)),
                total.eq(Mux(step.is_bias, weighted, total + weighted)),
            ]
            sums.append(total)
        return sums, delayed(m, "summed", step.ends_group), delayed(m, "summed_row", step.ends_row)

    def _take_turns(
        self, m: Module, sums: list[Signal], summed: Value, ends_row: Value
    ) -> tuple[Value, Value]:
        """The sums one by one, `pace` cycles apart, while the lanes go on with the next group."""
        lanes, pace = self.schedule.lanes, self.schedule.pace
        if lanes == 1:
            return sums[0], summed
        queue = [register(total.shape(), f"queue_{lane}") for lane, total in enumerate(sums)]
        queued = Signal()
        behind, pause = counter(lanes - 1, "behind"), counter(pace - 1, "pause")
        turn = wire(m, "turn", queued & (pause == 0))
        with m.If(summed):
            m.d.sync += [Cat(queue).eq(Cat(sums)), queued.eq(1), pause.eq(0)]
            m.d.sync += behind.eq(Mux(ends_row, self.settings.header.last_lane, lanes - 1))
        with m.Elif(turn):
            m.d.sync += [Cat(queue[:-1]).eq(Cat(queue[1:])), queued.eq(behind.any())]
            m.d.sync += [behind.eq(behind - 1), pause.eq(pace - 1)]
        with m.Elif(queued):
            m.d.sync += pause.eq(pause - 1)
        return queue[0], turn

    def _narrow_unit(self, m: Module, total: Value, valid: Value) -> tuple[Signal, Value]:
        header, widest = self.settings.header, self.settings.widest
        if self.schedule.capacity:
            value = narrow_by_registers(
                m, "sum", total, valid, header.unit_shift, header.unit_top, header.keeps_sign
            )
            valid = delayed(m, "shifted_valid", valid)
        elif self.schedule.signs_only:
            value = Cat(total.any(), total[-1]).as_signed()
        else:
            value = narrow(total, widest.unit_shift, widest.unit_bits, widest.keeps_sign)
        unit = register(value.shape() if self.schedule.signs_only else signed(widest.unit_bits), "unit")
        with m.If(valid):
            m.d.sync += unit.eq(value)
        return unit, delayed(m, "unit_valid", valid)

    def _place_unit(self, m: Module, valid: Value) -> tuple[Value, Value, Value]:
        """Whether this unit starts a term, and then whether it ended one and was in an output's last."""
        settings = self.settings
        factor, term = counter(settings.order - 1, "factor"), settings.term
        ends_term = Signal()
        ends_output = Signal()
        at_last_factor, at_last_term = factor == settings.last_factor, term == settings.header.last_term
        with m.If(valid):
            m.d.sync += [ends_term.eq(at_last_factor), ends_output.eq(at_last_term)]
            if settings.order > 1:
                m.d.sync += factor.eq(Mux(at_last_factor, 0, factor + 1))
            if settings.largest.last_term:
                with m.If(at_last_factor):
                    m.d.sync += term.eq(Mux(at_last_term, 0, term + 1))
        return wire(m, "starts_term", factor == 0), ends_term, ends_output

    def _fold(self, m: Module, unit: Signal, valid: Value, starts_term: Value) -> tuple[Signal, Value]:
        """The product so far, and a flag for the cycle that completes it with `unit`."""
        width = unit.shape() if self.schedule.signs_only else signed(self.settings.widest.product_bits)
        product, multiplied = register(width, "product"), Const(0)
        with m.If(valid & starts_term):
            m.d.sync += product.eq(unit)
        if self.settings.order > 1:
            value, multiplied = self._times(m, product, unit, wire(m, "multiplies", valid & ~starts_term))
            with m.If(multiplied):
                m.d.sync += product.eq(value)
        return product, valid & starts_term | multiplied

    def _times(self, m: Module, product: Signal, unit: Signal, valid: Value) -> tuple[Value, Value]:
        """The narrowed `product * unit` and its flag, `pace - 1` cycles after `valid`."""
        schedule, header, widest = self.schedule, self.settings.header, self.settings.widest
        if schedule.signs_only:
            nonzero = product[0] & unit[0]
            return Cat(nonzero, nonzero & (product[1] ^ unit[1])), valid
        if schedule.digit_bits:
            wide, valid = multiply_serially(m, product, unit, valid, schedule.digit_bits)
        elif schedule.pace == 1:
            wide = wire(m, "wide", product * unit)
        else:
            wide = register(signed(len(product) + len(unit)), "wide")
            m.d.sync += wide.eq(product * unit)
            valid = delayed(m, "wide_valid", valid)
        if not schedule.capacity:
            return narrow(wide, widest.product_shift, widest.product_bits, widest.keeps_sign), valid
        value = narrow_by_registers(
            m, "wide", wide, valid, header.product_shift, header.product_top, header.keeps_sign
        )
        return value, delayed(m, "narrowed_valid", valid)

    def _add_terms(self, m: Module, product: Signal, valid: Value, ends_output: Value) -> None:
        if self.settings.largest.last_term:
            total = register(self.score.shape(), "sum_of_terms")
            starts_output = Signal(init=1)
            with m.If(valid):
                m.d.sync += [
                    total.eq(Mux(starts_output, product, total + product)),
                    starts_output.eq(ends_output),
                ]
            product, valid = total, delayed(m, "sum_of_terms_valid", valid & ends_output)
        m.d.comb += [
            self.score.eq(product),
            self.score_valid.eq(valid),
            self.is_last_output.eq(self.output_index == self.settings.header.last_output),
        ]
        if self.settings.largest.last_output:
            with m.If(valid):
                m.d.sync += self.output_index.eq(Mux(self.is_last_output, 0, self.output_index + 1))
