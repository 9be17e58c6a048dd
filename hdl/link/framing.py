"""Gateware between bytes on the wire and whole frames with a good CRC."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..lib.arithmetic import NO_COLLISIONS
from .protocol import CRC_BYTES, END, ESCAPE, ESCAPE_FLIP, REQUEST_HEADER, SLOTS


def _serial_crc(m: Module, restart: Signal) -> Any:
    """A bit a cycle: half the area of a byte a cycle, and still far faster than the wire."""
    m.submodules.crc = crc = ResetInserter(restart)(CRC32_ISO_HDLC(data_width=1).create())
    return crc


class FrameReceiver(wiring.Component):
    """A receiver that holds each frame until its CRC has passed, so nothing damaged is acted on.

    One slot fills while the other is read from `request`. `release` ends the frame being read.
    `damaged` and `dropped` pulse for a frame that failed its check, or that found no free slot.
    """

    data: In(8)
    valid: In(1)
    request: Out(stream.Signature(8))
    release: In(1)
    damaged: Out(1)
    dropped: Out(1)
    busy: Out(1)

    def __init__(self, frame_bytes: int) -> None:
        self.frame_bytes = frame_bytes
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.slots = slots = Memory(
            shape=8, depth=SLOTS * self.frame_bytes, init=[], attrs=NO_COLLISIONS
        )
        write, read = slots.write_port(), slots.read_port()
        # Each counts frames modulo twice the slots, which tells full from empty.
        filled, emptied = Signal(range(2 * SLOTS)), Signal(range(2 * SLOTS))
        full = (filled ^ emptied) == SLOTS

        length, escaped, lost, ended = Signal(range(self.frame_bytes + 1)), Signal(), Signal(), Signal()
        hashing, bit = Signal(), Signal(3)
        crc = _serial_crc(m, ended)
        m.d.comb += [
            write.addr.eq(Cat(length[:-1], filled[:-1])),
            write.data.eq(self.data ^ Mux(escaped, ESCAPE_FLIP, 0)),
            crc.data.eq(write.data.bit_select(bit, 1)),
            crc.valid.eq(hashing),
        ]
        # Four zeros are an empty frame with a good CRC, so the length is checked too.
        long_enough = Signal()
        sound = crc.match_detected & ~escaped & long_enough
        with m.If(hashing & (length[:4] == REQUEST_HEADER.size + CRC_BYTES - 1)):
            m.d.sync += long_enough.eq(1)
        m.d.sync += ended.eq(self.valid & (self.data == END))

        with m.If(self.valid & (self.data == ESCAPE)):
            m.d.sync += escaped.eq(1)
        with m.Elif(self.valid & (self.data != END)):
            m.d.sync += [hashing.eq(1), lost.eq(lost | full | length[-1])]
        with m.If(hashing):
            m.d.sync += bit.eq(bit + 1)
            with m.If(bit.all()):
                m.d.comb += write.en.eq(~lost)
                m.d.sync += [hashing.eq(0), escaped.eq(0), length.eq(length + 1)]
        with m.If(ended):
            m.d.sync += [length.eq(0), escaped.eq(0), lost.eq(0), long_enough.eq(0)]
            with m.If(sound & ~lost):
                m.d.sync += filled.eq(filled + 1)
        m.d.comb += [self.dropped.eq(ended & lost), self.damaged.eq(ended & ~lost & ~sound & length.any())]

        position = Signal(range(self.frame_bytes))
        taken = self.request.valid & self.request.ready
        m.d.comb += [read.addr.eq(Cat(position, emptied[:-1])), self.request.payload.eq(read.data)]
        m.d.sync += self.request.valid.eq((filled != emptied) & ~taken & ~self.release)
        with m.If(self.release):
            m.d.sync += [position.eq(0), emptied.eq(emptied + 1)]
        with m.Elif(taken):
            m.d.sync += position.eq(position + 1)

        m.d.comb += self.busy.eq(self.valid | ended | (filled != emptied))
        return m


class FrameSender(wiring.Component):
    """A sender that escapes the bytes of `reply`. A beat with `finish` has no byte, and ends the frame."""

    reply: In(stream.Signature(8))
    finish: In(1)
    wire: Out(stream.Signature(8))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        restart, escaped = Signal(), Signal()
        crc = _serial_crc(m, restart)
        bit = Signal(range(8 * CRC_BYTES))
        byte = Mux(self.finish, crc.crc[:8], self.reply.payload)
        # Fed its own top bit, the register only shifts, which brings the CRC's next byte down.
        m.d.comb += crc.data.eq(Mux(self.finish, ~crc.crc[0], self.reply.payload.bit_select(bit[:3], 1)))

        with m.FSM():
            with m.State("LOOK"):
                m.d.sync += escaped.eq((byte == END) | (byte == ESCAPE))
                with m.If(self.reply.valid):
                    m.next = "ESCAPE"
            with m.State("ESCAPE"):
                m.d.comb += [self.wire.payload.eq(ESCAPE), self.wire.valid.eq(escaped)]
                with m.If(self.wire.ready):
                    m.next = "BYTE"
            with m.State("BYTE"):
                m.d.comb += [self.wire.payload.eq(byte ^ Mux(escaped, ESCAPE_FLIP, 0)), self.wire.valid.eq(1)]
                with m.If(self.wire.ready):
                    m.next = "HASH"
            with m.State("HASH"):
                m.d.comb += crc.valid.eq(1)
                m.d.sync += bit.eq(bit + 1)
                with m.If(bit.all()):
                    m.next = "END"
                with m.Elif(bit[:3].all()):
                    m.d.comb += self.reply.ready.eq(~self.finish)
                    with m.If(~self.finish):
                        m.d.sync += bit.eq(0)
                    m.next = "LOOK"
            with m.State("END"):
                m.d.comb += [self.wire.payload.eq(END), self.wire.valid.eq(1), restart.eq(1)]
                with m.If(self.wire.ready):
                    m.d.comb += self.reply.ready.eq(1)
                    m.next = "LOOK"
        return m
