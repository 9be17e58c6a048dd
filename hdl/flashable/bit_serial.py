"""A term's product, one bit a cycle, for the smallest parts.

Shifting by a register's amount and saturating at a register's width cost a few gates on a stream of bits,
against hundreds on whole words.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed

from ...model.arithmetic import DSP_BITS
from ..lib.arithmetic import counter, register, wire


def fold_bit_serially(
    m: Module, formats: Any, total: Value, valid: Value, starts_term: Value
) -> tuple[Signal, Value]:
    """The product so far, and a flag for the cycle that completes it with the unit whose sum is `total`.

    There are three passes. The first narrows the sum into `held`. The second, which a term's first unit
    skips, multiplies by `held` and narrows the result back into it. The third moves `held` to the product.
    """
    narrowing = Signal()
    multiplying = Signal()
    storing = Signal()
    tick = counter(2 * DSP_BITS - 1, "tick")
    in_upper_half = tick[-1]
    pass_ends = wire(m, "pass_ends", tick[:-1].all() & (in_upper_half | storing))
    source, is_first = register(total.shape(), "sum_bits"), register(1, "is_first")
    m.d.sync += [source.eq(Mux(valid, total, source.shift_right(1))), tick.eq(tick + 1)]
    with m.If(pass_ends | valid):
        m.d.sync += [
            tick.eq(0),
            narrowing.eq(valid),
            multiplying.eq(narrowing & ~is_first),
            storing.eq(multiplying | narrowing & is_first),
        ]
    with m.If(valid):
        m.d.sync += is_first.eq(starts_term)

    bit_in = Signal()
    shift = Mux(narrowing, formats.unit_shift, formats.product_shift)
    top = wire(m, "top", Mux(narrowing, formats.unit_top, formats.product_top))
    bit_out = _narrow(m, bit_in, tick, pass_ends | valid, shift, top, formats.keeps_sign)

    # The factor is sign-extended to the width of the result, so no step has to subtract.
    product, high = register(signed(DSP_BITS), "product"), register(signed(DSP_BITS), "serial_high")
    row = wire(m, "serial_row", Mux(bit_out, high + product, high))
    m.d.sync += high.eq(Mux(multiplying, row.shift_right(1), 0))
    m.d.comb += bit_in.eq(Mux(narrowing, source[0], row[0]))
    with m.If(storing):
        m.d.sync += product.eq(Cat(product[1:], bit_out))
    return product, storing & pass_ends


def _narrow(
    m: Module, bit: Value, tick: Value, pass_ends: Value, shift: Value, top: Value, keeps_sign: Value
) -> Value:
    """The reference's `narrow`. A value comes in lowest bit first, and goes out so in the next pass."""
    place = wire(m, "place", tick - shift, signed(len(tick) + 1))
    is_shifted_out = place[-1]
    held, held_top = register(DSP_BITS, "held"), register(len(top), "held_top")
    with m.If(is_shifted_out | ~place[-2]):
        m.d.sync += held.eq(Cat(held[1:], bit))

    previous, past_top, spilled, any_below, any_above, negative, saturates, rounds_up = (
        register(1, name)
        for name in "previous past_top spilled any_below any_above negative saturates rounds_up".split()
    )
    spills = spilled | past_top & (bit ^ previous)
    m.d.sync += [
        previous.eq(bit),
        past_top.eq(past_top | (place == top)),
        spilled.eq(spills),
        any_below.eq(any_below | bit & is_shifted_out),
        any_above.eq(any_above | bit & ~is_shifted_out),
        rounds_up.eq(0),
    ]
    with m.If(pass_ends):
        m.d.sync += [
            Cat(past_top, spilled, any_below, any_above).eq(0),
            negative.eq(bit),
            saturates.eq(spills),
            held_top.eq(top),
            rounds_up.eq(keeps_sign & any_below & ~any_above & ~bit),
        ]
    return wire(
        m, "narrowed_bit", Mux(tick >= held_top, negative, Mux(saturates, ~negative, held[0] | rounds_up))
    )
