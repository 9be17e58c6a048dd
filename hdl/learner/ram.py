"""The learner's two large memories."""

from typing import Any

from amaranth import Elaboratable, Module, Signal
from amaranth.lib.memory import Memory

from ..lib.large_rams import NAME


class SinglePortRam(Elaboratable):
    """`read_data` is the word at `address` in the last cycle that had `read` and no `write`."""

    def __init__(self, width: int, depth: int) -> None:
        self.depth = depth
        self.address = Signal(range(depth))
        self.write = Signal()
        self.write_data = Signal(width)
        self.read = Signal()
        self.read_data = Signal(width)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules[NAME] = words = Memory(shape=len(self.write_data), depth=self.depth, init=[])
        write, read = words.write_port(), words.read_port()
        m.d.comb += [
            write.addr.eq(self.address),
            write.data.eq(self.write_data),
            write.en.eq(self.write),
            read.addr.eq(self.address),
            read.en.eq(self.read & ~self.write),
            self.read_data.eq(read.data),
        ]
        return m
