"""The cocotb test of a learner. It asks for answers while the core learns, and then reads the population."""

import random
from typing import Any

import cocotb
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, SimTimeoutError, with_timeout
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamFrame

from .bench import PERIOD, Fault, cycles, run_job, stream_ends
from .bench_setup import Generation, LearningSetup

# A generation with a refresh is 17 evaluations, and answering takes time from them.
_PATIENCE_EVALUATIONS = 100


class Ports:
    """The learner's controls and status as plain ports."""

    def __init__(self, dut: Any) -> None:
        self.dut = dut

    async def set(self, name: str, value: int) -> None:
        await FallingEdge(self.dut.clk)
        getattr(self.dut, f"learn_{name}").value = value

    async def get(self, name: str) -> int:
        await FallingEdge(self.dut.clk)
        return int(
            getattr(self.dut, "learn_member_read_data" if name == "member_data" else f"learn_{name}").value
        )

    async def send(self, word: int) -> None:
        dut = self.dut
        await FallingEdge(dut.clk)
        dut.s_sample_tdata.value, dut.s_sample_tvalid.value = word, 1
        await RisingEdge(dut.clk)
        while not dut.s_sample_tready.value:
            await RisingEdge(dut.clk)
        dut.s_sample_tvalid.value = 0


class Registers:
    """The learner's controls and status as AXI-Lite registers."""

    def __init__(self, dut: Any, addresses: dict[str, int]) -> None:
        self.bus, self.addresses = (
            AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.rst),
            addresses,
        )

    async def set(self, name: str, value: int) -> None:
        reply: Any = await self.bus.write(self.addresses[name], value.to_bytes(4, "little"))
        if reply.resp:
            raise Fault(f"the learner refused a write to its register {name}")

    async def get(self, name: str) -> int:
        return await self.bus.read_dword(self.addresses[name])

    async def send(self, word: int) -> None:
        await self.set("sample", word)
        while await self.get("sample"):
            pass


class LearningBench:
    def __init__(self, dut: Any, setup: LearningSetup, record: Any) -> None:
        self.dut, self.setup, self.record = dut, setup, record
        self.source, self.sink = stream_ends(dut)
        self.learner = Registers(dut, setup.registers) if setup.registers else Ports(dut)
        self.random = random.Random(0)

    def note(self, *words: object) -> None:
        print(*words, file=self.record, flush=True)

    async def run(self) -> None:
        self.dut.rst.value = 0
        await ClockCycles(self.dut.clk, 2)
        for name, value in self.setup.controls.items():
            await self.learner.set(name, value)
        patience = _PATIENCE_EVALUATIONS * (self.setup.evaluation_cycles + 100)
        for number, generation in enumerate(self.setup.generations):
            try:
                await with_timeout(self.work(generation), patience * PERIOD, "step")
                await with_timeout(self.compare(number, generation), patience * PERIOD, "step")
            except SimTimeoutError:
                raise Fault(f"the learner hangs in generation {number}") from None
        self.note("end")

    async def work(self, generation: Generation) -> None:
        learner = self.learner
        await learner.set("pause", 1)
        while await learner.get("working"):
            await cycles(self.setup.evaluation_cycles // 8)
        for word in generation.words:
            await learner.send(word)
        await learner.set("budget", generation.budget)
        await learner.set("pause", 0)
        while await learner.get("working"):
            await cycles(self.random.randint(1, 2 * self.setup.evaluation_cycles))
            await self.ask(generation.answers)
        await self.ask(generation.answers[-1:])

    async def ask(self, allowed: list[list[int]]) -> None:
        setup, sent = self.setup, []
        beats: Any = setup.question
        self.source.send_nowait(AxiStreamFrame(beats, tx_complete=sent.append))
        answer = await self.sink.recv(compact=False)
        if list(answer.tdata) not in allowed:
            raise Fault("an answer during learning is not that of the weights that the twin serves")
        delay = (answer.sim_time_end - sent[0].sim_time_start) // PERIOD - setup.answer_cycles
        if delay > setup.worst_delay:
            raise Fault(f"learning delayed an answer by {delay} cycles, and the limit is {setup.worst_delay}")
        self.note("delay", delay)

    async def compare(self, number: int, generation: Generation) -> None:
        differs = f"the learner differs from its twin after generation {number}:"
        for name, expected in generation.status.items():
            if (found := await self.learner.get(name)) != expected:
                raise Fault(f"{differs} {name} is {found}, not {expected}")
        for member, weights in enumerate(generation.population):
            await self.learner.set("member", member)
            for address, expected in zip(self.setup.addresses, weights, strict=True):
                await self.learner.set("member_address", address)
                if (found := await self.learner.get("member_data")) != expected:
                    raise Fault(f"{differs} word {address} of member {member} is {found}, not {expected}")
            self.note("member")


@cocotb.test()
async def drive_learner(dut: Any) -> None:
    await run_job(dut, LearningBench)
