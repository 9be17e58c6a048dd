"""The cocotb test that runs inside the simulator. It drives a core and writes down what comes out.

The clock runs in the simulator, and no coroutine wakes in a cycle that moves no beat, so long rows cost
no Python. `verify` compares the answers with the reference.
"""

import pickle
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TextIO

import cocotb
from cocotb.clock import Clock
from cocotb.queue import Queue
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, SimTimeoutError, Timer, with_timeout
from cocotbext.axi import (
    AxiLiteBus,
    AxiLiteMaster,
    AxiStreamBus,
    AxiStreamFrame,
    AxiStreamSink,
    AxiStreamSource,
)

from .bench_setup import RECORD_FILE, SETUP_FILE, Beats, BenchSetup, Bursts, LearningSetup, Reload

PERIOD = 10
# Cycles of a row that is cheap to keep the source waiting on always, and of one that is too dear ever.
_SHORT_ROW, _LONG_ROW = 50, 5000


class Fault(Exception):
    """A core's breach of the stream protocol, which leaves no answer to compare."""


def cycles(count: int) -> Timer:
    return Timer(count * PERIOD, "step")


async def power_up(dut: Any) -> None:
    """Start the clock and leave the core in reset, with its outputs known."""
    dut.rst.value = 1
    Clock(dut.clk, PERIOD, "step", impl="gpi").start(start_high=False)
    await ClockCycles(dut.clk, 2)


def stream_ends(dut: Any) -> tuple[AxiStreamSource, AxiStreamSink]:
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst, byte_lanes=1)
    return source, AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst, byte_lanes=1)


class Bench:
    def __init__(self, dut: Any, setup: BenchSetup, record: Any) -> None:
        self.dut, self.setup, self.record = dut, setup, record
        self.source, self.sink = stream_ends(dut)
        self.bus = None
        if "s_axil_awaddr" in setup.ports:
            self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.rst)
        self.random = random.Random(0)
        self.stalls = False
        self.patience = (20 * (setup.cycles_per_row + setup.latency) + 2000) * PERIOD

    def note(self, *words: object) -> None:
        print(*words, file=self.record, flush=True)

    async def run(self) -> None:
        await self.reset()
        if self.setup.first_image:
            await self.write_image(self.setup.first_image)
            await self.switch()
            if await self.was_refused():
                raise Fault("the core refused the model's image; was it written for another model?")
        await self.time_rows(self.setup.timed)
        self.stalls = True
        cocotb.start_soon(self.stall_answers())
        await self.exchange(self.setup.stalled)
        await self.reset_in_mid_row(self.setup.timed[-1])
        await self.exchange(self.setup.after_reset)
        if self.setup.reload:
            await self.reload(self.setup.reload)
        await cycles(self.setup.latency + 20)
        if not self.sink.empty() or self.sink.active:
            raise Fault("the core gave more answers than it was sent rows")
        self.note("end")

    async def reset(self) -> None:
        await RisingEdge(self.dut.clk)
        self.source.clear()
        self.dut.rst.value = 1
        await RisingEdge(self.dut.clk)
        self.dut.rst.value = 0
        self.sink.clear()
        await ClockCycles(self.dut.clk, 2)

    async def within_time(self, awaited: Any, failure: str) -> Any:
        try:
            return await with_timeout(awaited, self.patience, "step")
        except SimTimeoutError:
            raise Fault(f"the core hangs: it {failure} in {self.patience // PERIOD:,} cycles") from None

    def queue(self, beats: Any) -> None:
        self.source.send_nowait(AxiStreamFrame(beats))

    async def send(self, beats: Beats) -> None:
        self.queue(beats)
        # A stall or two for each row, wherever they fall in it.
        while self.stalls and self.random.random() < 0.6:
            await cycles(self.random.randint(1, len(beats)))
            self.source.pause = True
            await cycles(self.random.randint(1, 3))
            self.source.pause = False

    async def receive(self) -> Any:
        frame = await self.within_time(self.sink.recv(compact=False), "gave no complete answer")
        self.note("answer", *(f"{beat:x}" for beat in frame.tdata))
        return frame

    async def stall_answers(self) -> None:
        """Some stalls are long enough to back the whole pipeline up."""
        gap = self.setup.cycles_per_row // self.setup.answer_beats + 1
        while True:
            await cycles(self.random.randint(1, 4 * gap))
            self.sink.pause = True
            await cycles(self.random.randint(1, 3 * gap if self.random.random() < 0.2 else 3))
            self.sink.pause = False

    async def exchange(self, rows: Sequence[Beats]) -> None:
        """A source that is kept waiting wakes in every cycle, so only a few rows overfill the core."""
        setup = self.setup
        fills_core = max((setup.latency + len(setup.timed[0]) + 8) // setup.cycles_per_row + 1, 2)
        places: Queue[None] = Queue()

        async def send_all() -> None:
            for beats in rows:
                await places.get()
                await self.send(beats)

        spare = 2 if setup.cycles_per_row < _LONG_ROW else 0
        for _ in range(fills_core + spare):
            places.put_nowait(None)
        sender = cocotb.start_soon(send_all())
        for answered in range(len(rows)):
            await self.receive()
            if setup.cycles_per_row < _SHORT_ROW or not 4 <= answered < 4 + spare:
                places.put_nowait(None)
        await sender

    async def time_rows(self, rows: Sequence[Beats]) -> None:
        taken = cocotb.start_soon(self.time_of_beat(len(rows[0])))
        for beats in rows[:-1]:
            self.queue(beats)
        if at_once := self.setup.cycles_per_row < _LONG_ROW:
            await self.send(rows[-1])
        answers = [await self.receive()]
        if not at_once:
            await self.send(rows[-1])
        answers += [await self.receive() for _ in rows[1:]]
        if not taken.done():
            raise Fault("the core answered before it had a whole row")
        ends = [answer.sim_time_end // PERIOD for answer in answers]
        self.note("timing", ends[-1] - ends[-2], ends[0] - taken.result() // PERIOD)

    async def time_of_beat(self, count: int) -> int:
        """When the core takes the last of the next so many beats."""
        while count:
            await RisingEdge(self.dut.clk)
            count -= self.dut.s_axis_tvalid.value == 1 and self.dut.s_axis_tready.value == 1
        return int(get_sim_time("step"))

    async def reset_in_mid_row(self, beats: Beats) -> None:
        """One row is being worked on, and half of the next has come in."""
        self.queue(beats + beats[: len(beats) // 2])
        await self.within_time(self.source.wait(), "took no row")
        if delay := self.random.randrange(max(self.setup.latency, 1)):
            await cycles(delay)
        await self.reset()

    async def reload(self, reload: Reload) -> None:
        """Write the spare bank while rows flow, and switch between two rows that are close together."""
        *meanwhile, after_refusal, last_old = reload.old_rows
        flowing = cocotb.start_soon(self.exchange(meanwhile))
        await self.write_image(reload.image[:1])
        await flowing
        await self.switch()
        if not await self.was_refused():
            raise Fault("the core did not refuse an image that was cut short")
        flowing = cocotb.start_soon(self.exchange([after_refusal]))
        await self.write_image(reload.image)
        await flowing
        await self.send(last_old)
        await self.within_time(self.source.wait(), "took no row")
        # A row of one beat has begun only once that has left the core's input register.
        await ClockCycles(self.dut.clk, 2)
        await self.switch()
        self.queue(reload.new_rows[0])
        await self.receive()
        await self.receive()
        if await self.was_refused():
            raise Fault("the core refused the image of other weights; was it written for another model?")
        await self.exchange(reload.new_rows[1:])

    async def switch(self) -> None:
        if self.bus:
            await self.within_time(self.bus.write_dword(self.setup.control, 1), "did not answer on AXI-Lite")
        else:
            self.dut.load_switch.value = 1
            await RisingEdge(self.dut.clk)
            self.dut.load_switch.value = 0

    async def was_refused(self) -> bool:
        """Of the last switch, in a core with no row in flight."""
        await ClockCycles(self.dut.clk, 3)
        if self.bus:
            return bool(
                await self.within_time(self.bus.read_dword(self.setup.control), "did not answer on AXI-Lite")
                & 4
            )
        return bool(self.dut.load_refused.value)

    async def write_image(self, bursts: Bursts) -> None:
        dut = self.dut
        for address, word in (pair for first, words in bursts for pair in enumerate(words, first)):
            if address % 256 == 0:
                self.note("writing")
            if self.bus:
                write = self.bus.write_dword(self.setup.spare_bank + 4 * address, word)
                await self.within_time(write, "did not answer on AXI-Lite")
            else:
                await FallingEdge(dut.clk)
                dut.load_write.value, dut.load_address.value, dut.load_data.value = 1, address, word
        if not self.bus:
            await FallingEdge(dut.clk)
            dut.load_write.value = 0


def check_ports(dut: Any, setup: BenchSetup | LearningSetup) -> None:
    for port, (direction, width) in setup.ports.items():
        if not hasattr(dut, port):
            raise Fault(f"it has no port {port}; was it written with other options?")
        if (found := len(getattr(dut, port))) != width:
            raise Fault(f"its {port} has {found} bits, not {width}; was it written for another model?")
        if direction == "input":
            getattr(dut, port).value = 0


async def run_job(dut: Any, bench: Callable[[Any, Any, TextIO], Any]) -> None:
    """Run `bench` on the setup in the working folder. A fault goes into the record."""
    setup = pickle.loads(Path(SETUP_FILE).read_bytes())
    with Path(RECORD_FILE).open("w") as record:
        try:
            check_ports(dut, setup)
            await power_up(dut)
            await bench(dut, setup, record).run()
        except Fault as fault:
            print("fault", fault, file=record)


@cocotb.test()
async def drive_core(dut: Any) -> None:
    await run_job(dut, Bench)
