"""Two banks that each hold a model's image, and the guard that lets only a whole, right one serve."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...model.program import Capacity, ImageFormat
from ...model.program.image import CHECK_BITS, absorbed
from ..lib.arithmetic import NO_COLLISIONS, delayed, register, wire
from .layout import memory_width


def load_port(image: ImageFormat, read_back: bool) -> wiring.Signature:
    """The port that changes the model, as its user sees it.

    `write` puts `data` at `address` of the spare bank. An image is written in order, from address 0. After
    a pulse on `switch`, rows that have begun finish on the old bank and all later ones use the other. If
    the image is not whole and right, `refused` rises instead, until the next write or switch. `read` puts
    the word at `address` of bank `read_bank` on `read_data` for the next cycle. All are ignored while `busy`.
    """
    members = {
        "address": Out((image.addresses - 1).bit_length()),
        "data": Out(image.word_bits),
        "write": Out(1),
        "switch": Out(1),
        "busy": In(1),
        "bank": In(1),
        "refused": In(1),
    }
    if read_back:
        members |= {"read": Out(1), "read_bank": Out(1), "read_data": In(image.word_bits)}
    return wiring.Signature(members)


def fetch_port(depth: int, bits: int) -> wiring.Signature:
    """A memory as its reader sees it: `data` is the word at last cycle's `address`, if that is `valid`."""
    return wiring.Signature({"address": Out((depth - 1).bit_length()), "data": In(bits), "valid": In(1)})


def block_ram(
    m: Module, name: str, capacity: Capacity, depth: int, data: Value, first: Sequence[int] = ()
) -> tuple[Any, Any, Value]:
    """A memory that stores `data`: its write port, its read port and the word read."""
    bits = len(data)
    width = memory_width(capacity, depth, bits)
    memory = Memory(
        shape=width, depth=depth, init=[word % (1 << bits) for word in first], attrs=NO_COLLISIONS
    )
    m.submodules[name] = memory
    write, read = memory.write_port(), memory.read_port()
    # Synthesis would take a constant column out again.
    m.d.comb += write.data.eq(Cat(data, data[0].replicate(width - bits)))
    return write, read, read.data[:bits]


class Banks(wiring.Component):
    """The memories of the front end's `records` and of the lanes' `steps`. Both banks start with `words`.

    A switch waits for `drained`. With `use_spare` the readers get the spare bank, and with `trusted` a
    switch needs no check. Both are for a learner.
    """

    def __init__(self, image: ImageFormat, words: Sequence[int], read_back: bool) -> None:
        self.image, self._words, self._read_back = image, words, read_back
        self._step_parts = [sum(image.step_fields.values())] * image.lanes
        super().__init__(
            {
                "load": In(load_port(image, read_back)),
                "records": In(fetch_port(image.capacity.operands, sum(image.record_parts))),
                "steps": In(fetch_port(image.depth, sum(self._step_parts))),
                "drained": In(1),
                "use_spare": In(1),
                "trusted": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, load, image = Module(), self.load, self.image
        writes = wire(m, "writes", load.write & ~load.busy)
        self._switch(m, writes)

        borrows = wire(m, "borrows", load.read & ~load.busy) if self._read_back else Const(0)
        running = wire(m, "running_bank", load.bank ^ self.use_spare)
        fetched, fetched_bank = Signal(), register(1, "fetched_bank")
        m.d.sync += [fetched.eq(~borrows), fetched_bank.eq(running)]
        valid = wire(m, "fetch_valid", fetched & (fetched_bank == running))

        first_step = image.first_step.bit_length() - 1
        is_step = wire(m, "is_step", load.address[first_step:].any())
        step_address = wire(m, "step_address", Cat(load.address[:first_step], load.address[first_step:] - 1))
        read_words = []
        for name, port, parts, stride, start, depth, address, chosen in (
            (
                "records",
                self.records,
                image.record_parts,
                image.record_stride,
                0,
                image.capacity.operands,
                load.address,
                ~is_step,
            ),
            (
                "steps",
                self.steps,
                self._step_parts,
                image.lane_stride,
                image.first_step,
                image.depth,
                step_address,
                is_step,
            ),
        ):
            low, outputs = stride.bit_length() - 1, []
            row = address[low:][: len(port.address)]
            read_address = Cat(running, port.address)
            if self._read_back:
                read_address = Mux(borrows, Cat(load.read_bank, row), read_address)
            for part, bits in enumerate(parts):
                # The bank is the lowest bit of the address, so no space is lost to a power of two.
                first = [word for word in self._words[start + part :: stride][:depth] for _ in range(2)]
                write, read, word = block_ram(
                    m, f"{name}_{part}", image.capacity, 2 * depth, load.data[:bits], first
                )
                addressed = chosen & (address[:low] == part) if low else chosen
                m.d.comb += [
                    write.addr.eq(Cat(~load.bank, row)),
                    write.en.eq(writes & addressed),
                    read.addr.eq(read_address),
                ]
                outputs.append(word)
                read_words.append((f"{name}_{part}", addressed, word))
            m.d.comb += [port.data.eq(Cat(outputs)), port.valid.eq(valid)]
        for name, addressed, word in read_words if self._read_back else ():
            with m.If(delayed(m, f"read_{name}", addressed)):
                m.d.comb += load.read_data.eq(word)
        return m

    def _switch(self, m: Module, writes: Value) -> None:
        """The check is zero at power-up and after a switch too, since the spare bank is whole then."""
        load, image = self.load, self.image
        check, bank = register(CHECK_BITS, "check"), register(1, "serving_bank")
        with m.If(writes):
            absorbs = absorbed(check, load.data, load.address, image.word_bits)
            m.d.sync += [check.eq(absorbs), load.refused.eq(0)]
            with m.If(load.address == 0):
                m.d.sync += check.eq(image.first_check(load.data))
            if image.addresses < 1 << len(load.address):
                with m.Elif(load.address >= image.addresses):
                    m.d.sync += check[0].eq(1)

        # A write may come in the very cycle of the switch, so the check is looked at in the next.
        whole = wire(m, "whole", (check == 0) | self.trusted)
        m.d.comb += load.bank.eq(bank)
        with m.If(load.busy & (self.drained | ~whole)):
            m.d.sync += [load.busy.eq(0), load.refused.eq(~whole), bank.eq(bank ^ whole)]
        with m.Elif(load.switch):
            m.d.sync += load.busy.eq(1)
