"""The learner's memories."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...model.program import Capacity
from ..lib.arithmetic import NO_COLLISIONS
from ..lib.large_rams import NAME


def table_attributes(capacity: Capacity) -> dict[str, Any]:
    """For a small table. A board has logic to spare, and needs its RAM blocks for steps."""
    return NO_COLLISIONS if capacity.arithmetic else {"ram_style": "registers"}


class SinglePortRam(wiring.Component):
    """A RAM whose `read_data` is the word at `address` in the last cycle that had `read` and no `write`."""

    def __init__(self, width: int, depth: int) -> None:
        self.depth = depth
        writing = {"write": In(1), "write_data": In(width)}
        super().__init__({"address": In(range(depth)), **writing, "read": In(1), "read_data": Out(width)})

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
