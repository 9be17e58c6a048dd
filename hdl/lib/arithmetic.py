"""Gateware that multiplies, shifts and saturates."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

# No word is used in the cycle that writes it, so synthesis need not add logic to order the two.
NO_COLLISIONS = {"no_rw_check": 1}


def register(shape: Any, name: str) -> Signal:
    """A register of data. A flag says when it counts, so it needs no reset."""
    return Signal(shape, name=name, reset_less=True)


def counter(last: int, name: str, init: int = 0) -> Signal:
    """A register that reaches `last`. It has at least one bit, which Verilog needs."""
    return Signal(max(last.bit_length(), 1), name=name, init=init)


def wire(m: Module, name: str, value: Value, shape: Any = None) -> Signal:
    """`value`, under a name that shows in the Verilog and in waveforms."""
    named = Signal(shape or value.shape(), name=name)
    m.d.comb += named.eq(value)
    return named


def delayed(m: Module, name: str, value: Value) -> Signal:
    later = Signal(value.shape(), name=name)
    m.d.sync += later.eq(value)
    return later


def exceeds(value: Value, bound: Value, or_equal: bool = False) -> Value:
    """`value > bound`, unsigned, as a bare carry chain. Yosys would add a test for equality."""
    bits = max(len(value), len(bound))
    return (Cat(Const(or_equal, 1), value) + ~Cat(0, bound, Const(0, bits - len(bound))))[bits + 1]


def saturate(value: Value, bits: int) -> Value:
    """A signed `value`, clipped to `bits` signed bits."""
    if len(value) <= bits:
        return value
    spill, sign = value[bits - 1 :], value[-1]
    return Mux(spill.all() | ~spill.any(), value[:bits], Cat((~sign).replicate(bits - 1), sign)).as_signed()


def saturate_to_either(value: Value, bits: int, fewer_bits: int, takes_fewer: Value) -> Value:
    """A signed `value`, clipped to `bits` signed bits, or while `takes_fewer` to `fewer_bits`."""
    sign = value[-1]
    extended = Cat(value, sign.replicate(max(bits - len(value), 0)))
    spills, spills_fewer = (
        Cat(bit ^ sign for bit in extended[top - 1 :]).any() for top in (bits, fewer_bits)
    )
    limit = Cat((~sign).replicate(fewer_bits - 1), (sign == takes_fewer).replicate(bits - fewer_bits), sign)
    return Mux(spills | takes_fewer & spills_fewer, limit, extended[:bits]).as_signed()


def narrow(
    value: Value, shift: int, bits: int, keeps_sign: Value | bool, fewer: tuple[int, Value] | None = None
) -> Value:
    """The reference's `narrow`, with a built-in shift and width. `fewer` is a second width and its switch."""
    shifted = value.shift_right(shift)
    narrowed = saturate_to_either(shifted, bits, *fewer) if fewer else saturate(shifted, bits)
    if keeps_sign is not False and shift:
        return narrowed | (keeps_sign & value[:shift].any() & ~value[shift:].any())
    return narrowed


def narrow_by_registers(
    m: Module, name: str, value: Value, valid: Value, shift: Value, top: Value, keeps_sign: Value
) -> Value:
    """The reference's `narrow` of `value`, in the cycle after `valid`, with the sign bit at `top`."""
    bits, sign = 1 << len(top), value[-1]
    shifted, spilled = value, Const(0)
    for stage in reversed(range(len(shift))):
        # Only bits that the later stages can bring into the result are kept.
        kept = bits + (1 << stage) - 1
        spilled |= ~shift[stage] & Cat(bit ^ sign for bit in shifted[kept:]).any()
        moved = Mux(shift[stage], shifted.shift_right(1 << stage), shifted)
        shifted = wire(m, f"{name}_by_{1 << stage}", moved, signed(kept))

    held = register(bits, f"{name}_shifted")
    negative, lost, stays_positive = (
        register(1, f"{name}_{flag}") for flag in ("negative", "lost", "positive")
    )
    with m.If(valid):
        m.d.sync += [
            held.eq(shifted),
            negative.eq(sign),
            lost.eq(spilled),
            stays_positive.eq(keeps_sign & ~sign & value.any()),
        ]
    sign_bits = wire(m, f"{name}_sign_bits", Const(-1, signed(bits)) << top, bits)
    signs = negative.replicate(bits)
    overflows = wire(m, f"{name}_overflows", lost | ((held ^ signs) & sign_bits).any())
    return (Mux(overflows, ~(sign_bits ^ signs), held) | (stays_positive & ~held[1:].any())).as_signed()


def multiply(m: Module, name: str, value: Value, factor: Value, dsp: bool) -> Value:
    """The product of two signed values. Without `dsp` it is rows of adders, and no tool sees a multiplier."""
    if dsp:
        return value * factor
    high, low = _add_rows(m, name, Const(0, value.shape()), value, factor, Const(1))
    return Cat(low, high).as_signed()


def multiply_serially(
    m: Module, value: Value, factor: Value, start: Value, digit_bits: int
) -> tuple[Value, Value]:
    """The product of two signed values, and a flag for the one cycle that it stands.

    `factor` is read at `start`, which is also the first of the cycles that each take a digit of it.
    `value` must not change meanwhile.
    """
    digits = -(-len(factor) // digit_bits)
    high = Signal(value.shape(), name="serial_high")
    low = register(digits * digit_bits, "serial_low")
    digit = counter(digits - 1, "serial_digit")
    last = wire(m, "serial_last", digit == digits - 1)
    working = wire(m, "serial_working", start | digit.any())
    done = delayed(m, "serial_done", working & last)

    left = wire(m, "serial_left", Mux(start, factor, low), len(low))
    next_high, low_bits = _add_rows(m, "serial", high, value, left[:digit_bits], last)
    with m.If(working):
        m.d.sync += [high.eq(next_high), low.eq(Cat(left[digit_bits:], low_bits))]
        m.d.sync += digit.eq(Mux(last, 0, digit + 1))
    with m.If(done):
        m.d.sync += high.eq(0)
    return Cat(low, high).as_signed(), done


def _add_rows(
    m: Module, name: str, high: Any, value: Value, bits: Value, ends_in_sign: Value
) -> tuple[Value, Value]:
    """`high + value * bits`, as its high part and its `len(bits)` low bits."""
    low = []
    for index, bit in enumerate(bits):
        if index < len(bits) - 1:
            added = high + value
        else:
            # The 1 below each side turns into the carry that completes a subtraction.
            flipped = value.as_unsigned() ^ ends_in_sign.replicate(len(value))
            added = (Cat(1, high).as_signed() + Cat(ends_in_sign, flipped).as_signed()).shift_right(1)
        # Choosing after the adder, not before it, lets both share one LUT for each bit.
        row = wire(m, f"{name}_row_{index}", Mux(bit, added, high), signed(len(value) + 1))
        low.append(row[0])
        high = row.shift_right(1)
    return high, Cat(low)
