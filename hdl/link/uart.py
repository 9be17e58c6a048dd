"""A UART with eight data bits, no parity and one stop bit. `divisor` is the clock cycles in a bit."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from ...model import InputError

MIN_DIVISOR = 8
# A byte survives about 4% between the two ends. The board takes one of them, and leaves the host the rest.
MAX_RATE_ERROR = 0.01


def baud_divisor(clock_hz: float, baud: int) -> int:
    divisor = max(round(clock_hz / baud), MIN_DIVISOR)
    if abs(clock_hz / divisor / baud - 1) > MAX_RATE_ERROR:
        raise InputError(
            f"a {clock_hz / 1e6:g} MHz clock cannot make {baud:,} baud to within {MAX_RATE_ERROR:.0%}; "
            f"the nearest rate is --baud {round(clock_hz / divisor)}"
        )
    return divisor


class Receiver(wiring.Component):
    """A UART's receiver.

    `valid` or `error` is high for one cycle in each stop bit. `data` then holds for over a bit's time.
    """

    line: In(1, init=1)
    data: Out(8)
    valid: Out(1)
    error: Out(1)
    busy: Out(1)

    def __init__(self, divisor: int) -> None:
        self.divisor = divisor
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        level, before = Signal(init=1), Signal(init=1)
        m.submodules.synchroniser = FFSynchronizer(self.line, level, init=1)
        m.d.sync += [before.eq(level), self.valid.eq(0), self.error.eq(0)]

        timer, middle, bit = Signal(range(self.divisor), reset_less=True), Signal(), Signal(range(10))
        with m.If(~self.busy | (timer == self.divisor - 1)):
            m.d.sync += timer.eq(0)
        with m.Else():
            m.d.sync += timer.eq(timer + 1)
        m.d.sync += middle.eq(self.busy & (timer == (self.divisor - 5) // 2))

        with m.If(~self.busy):
            # An edge starts a byte, so a line that is held low counts as one error.
            m.d.sync += [self.busy.eq(before & ~level), bit.eq(0)]
        with m.Elif(middle):
            m.d.sync += bit.eq(bit + 1)
            with m.If(bit == 0):
                m.d.sync += self.busy.eq(~level)
            with m.Elif(bit == 9):
                m.d.sync += [self.busy.eq(0), self.valid.eq(level), self.error.eq(~level)]
            with m.Else():
                m.d.sync += self.data.eq(Cat(self.data[1:], level))
        return m


class Transmitter(wiring.Component):
    bytes: In(stream.Signature(8))
    line: Out(1, init=1)

    def __init__(self, divisor: int) -> None:
        self.divisor = divisor
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer, bit = Signal(range(self.divisor), reset_less=True), Signal(range(10), reset_less=True)
        waiting, busy, over = Signal(8, reset_less=True), Signal(), Signal()
        m.d.comb += self.bytes.ready.eq(~busy)
        m.d.sync += [timer.eq(timer + 1), over.eq(busy & (timer == self.divisor - 2))]

        with m.If(~busy):
            m.d.sync += [timer.eq(0), bit.eq(0), waiting.eq(self.bytes.payload)]
            m.d.sync += [busy.eq(self.bytes.valid), self.line.eq(~self.bytes.valid)]
        with m.Elif(over):
            m.d.sync += [timer.eq(0), bit.eq(bit + 1), busy.eq(bit != 9)]
            m.d.sync += Cat(self.line, waiting).eq(Cat(waiting, 1))
        return m
