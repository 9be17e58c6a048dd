"""The design's connection to a board's pins."""

# Amaranth makes a component's ports at run time, and its `m.d.comb +=` defeats the checker.
# pyright: reportAttributeAccessIssue=false

from typing import Any

from amaranth import Elaboratable, Module
from amaranth.lib.io import Buffer

from ..hdl.link.device import Device


class BoardTop(Elaboratable):
    """The top level: the default clock, the UART's two data pins, and the first LED for activity."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.device = device = self.device
        uart = platform.request("uart", 0, dir="-")
        m.submodules.rx = rx = Buffer("i", uart.rx)
        m.submodules.tx = tx = Buffer("o", uart.tx)
        m.submodules.led = led = Buffer("o", platform.request("led", 0, dir="-"))
        m.d.comb += [device.rx.eq(rx.i), tx.o.eq(device.tx), led.o.eq(device.busy)]
        return m
