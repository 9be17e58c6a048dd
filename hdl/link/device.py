"""All that a bitstream holds: the flashable core behind the link, between two UART pins."""

from dataclasses import replace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...model import Model
from ..flashable.core import FlashableCore
from ..learner.core import LearningCore
from ..lib.arithmetic import NO_COLLISIONS
from .framing import FrameReceiver, FrameSender
from .image import BoardImage
from .learning import learner_spaces
from .protocol import DIGEST_BYTES, IDENTITY_BYTES, LOAD_NUMBERS, Feature, Identity, Space
from .requests import Executor
from .uart import Receiver, Transmitter


class Device(wiring.Component):
    """A board's gateware, serving `model` from power-up. While `busy` is low, it only awaits a byte.

    With `ring_words`, it has a learner with a ring of that size.
    """

    rx: In(1, init=1)
    tx: Out(1, init=1)
    busy: Out(1)

    def __init__(
        self,
        identity: Identity,
        divisor: int,
        model: Model | None = None,
        dsp: bool = True,
        ring_words: int = 0,
    ) -> None:
        self.identity, self.divisor, self.dsp, self.ring_words = identity, divisor, dsp, ring_words
        if ring_words:
            self.identity = replace(identity, features=identity.features | Feature.LEARNER)
        self.image = BoardImage(self.identity, model) if model else None
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        identity, network = self.identity, self.image.network if self.image else None
        made_with = {"capacity": identity.capacity, "lanes": identity.lanes, "dsp": self.dsp}
        if self.ring_words:
            core = LearningCore(network, words=self.ring_words, read_back=True, **made_with)
        else:
            core = FlashableCore(network, **made_with)
        m.submodules.core = core
        m.submodules.receiver = receiver = Receiver(self.divisor)
        m.submodules.frames_in = frames_in = FrameReceiver(identity.frame_bytes)
        m.submodules.executor = executor = Executor(core.packing, identity.word_bytes)
        m.submodules.frames_out = frames_out = FrameSender()
        m.submodules.transmitter = transmitter = Transmitter(self.divisor)

        wiring.connect(m, frames_in.request, executor.request)
        wiring.connect(m, executor.inputs, core.s_axis)
        wiring.connect(m, core.m_axis, executor.results)
        wiring.connect(m, executor.reply, frames_out.reply)
        wiring.connect(m, frames_out.wire, transmitter.bytes)
        m.d.comb += [
            receiver.line.eq(self.rx),
            frames_in.data.eq(receiver.data),
            frames_in.valid.eq(receiver.valid),
            frames_in.release.eq(executor.release),
            executor.ends_row.eq(core.ends_row),
            frames_out.finish.eq(executor.finish),
            self.tx.eq(transmitter.line),
        ]
        working = [receiver.busy, frames_in.busy, executor.reply.valid, ~transmitter.bytes.ready]

        bus = executor.bus
        _load_in_order(m, executor, core.load)
        turn, spaces = self._model_spaces(m, bus, core.load)
        spaces |= self._note_spaces(m, bus, turn)
        spaces[Space.COUNTERS] = _counters(m, bus, [receiver.error, frames_in.damaged, frames_in.dropped])
        with m.Switch(bus.space):
            for space, data in spaces.items():
                with m.Case(space):
                    m.d.comb += bus.read_data.eq(data)
        if isinstance(core, LearningCore):
            data, waits = learner_spaces(m, bus, core)
            working.append(core.learn.working)
            with m.If(bus.space[-1]):
                m.d.comb += bus.read_data.eq(data)
            with m.If(waits):
                m.d.comb += bus.stall.eq(1)
        m.d.sync += self.busy.eq(Cat(working).any())
        return m

    def _model_spaces(self, m: Module, bus: Any, load: Any) -> tuple[Signal, dict[Space, Value]]:
        """Writing the turn's other value switches over, so a request that comes twice switches once."""
        turn = Signal(reset_less=True)
        m.d.sync += load.switch.eq(bus.write & (bus.space == Space.TURN) & (bus.write_data[0] != turn))
        spaces = {Space.TURN: Cat(turn, load.refused)}
        if not self.ring_words:
            m.d.comb += [turn.eq(load.bank), bus.stall.eq(load.busy)]
            return turn, spaces

        # A learner switches banks too, and the turn counts only the host's switches.
        switching = Signal()
        m.d.sync += switching.eq(load.switch | switching & load.busy)
        with m.If(switching & ~load.busy & ~load.refused):
            m.d.sync += turn.eq(~turn)
        m.d.comb += [
            bus.stall.eq(load.busy | switching),
            load.read.eq(bus.read & (bus.space == Space.SERVING_WEIGHTS)),
            load.read_bank.eq(load.bank),
        ]
        return turn, spaces | {Space.SERVING_WEIGHTS: load.read_data}

    def _note_spaces(self, m: Module, bus: Any, turn: Signal) -> dict[Space, Value]:
        """One RAM holds the identity, and in its upper half a digest for each value of the turn."""
        half = 1 << (IDENTITY_BYTES - 1).bit_length()
        notes = self.identity.pack().ljust(half, b"\0") + (self.image.digest if self.image else b"")
        # The wider records of a core with gates need the RAM block.
        attrs = {"ram_style": "registers"} if self.identity.capacity.gates else NO_COLLISIONS
        m.submodules.notes = memory = Memory(shape=8, depth=2 * half, init=notes, attrs=attrs)
        read, write = memory.read_port(), memory.write_port()
        in_digests = Cat(bus.offset[: DIGEST_BYTES.bit_length() - 1], turn ^ ~_is_serving(bus)) | half
        m.d.comb += [
            read.addr.eq(Mux(bus.space == Space.IDENTITY, bus.offset & half - 1, in_digests)),
            write.addr.eq(in_digests),
            write.data.eq(bus.write_data),
            write.en.eq(bus.write & (bus.space == Space.SPARE_DIGEST)),
        ]
        return dict.fromkeys([Space.IDENTITY, Space.SPARE_DIGEST, Space.SERVING_DIGEST], read.data)


def _load_in_order(m: Module, executor: Executor, load: Any) -> None:
    """The core's check needs each word once and in order, so only the request whose number is due is taken.

    Writing the spare digest starts the numbers again.
    """
    bus, due = executor.bus, Signal(range(LOAD_NUMBERS))
    is_due = bus.space[: len(due)] == due
    m.d.comb += [load.address.eq(bus.offset), load.data.eq(bus.word), load.write.eq(bus.load & is_due)]
    with m.If(executor.release & executor.loading & is_due):
        m.d.sync += due.eq(due + 1)
    with m.If(bus.write & (bus.space == Space.SPARE_DIGEST)):
        m.d.sync += due.eq(0)


def _is_serving(bus: Any) -> Value:
    """Of the two digests, the spare one is even, and the serving one follows it."""
    return bus.space[0]


def _counters(m: Module, bus: Any, events: list[Signal]) -> Value:
    counts = [Signal(8, name=f"{event.name}_count") for event in events]
    for count, event in zip(counts, events, strict=True):
        with m.If(event):
            m.d.sync += count.eq(count + 1)
    return Cat(*counts, Const(0, 8)).word_select(bus.offset[:2], 8)
