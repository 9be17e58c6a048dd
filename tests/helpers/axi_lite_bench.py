"""A cocotb test of the register map, for a core of 18 weights. test_verilog.py runs it."""

import itertools
from pathlib import Path

import cocotb
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from pisigma.sim.bench import power_up, stream_ends

SPARE, SERVING, CONTROL, WORDS = 0x100, 0x200, 0x8, 18


@cocotb.test(timeout_time=200_000, timeout_unit="step")
async def register_map(dut):
    await power_up(dut)
    source, sink = stream_ends(dut)
    bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.rst)
    bus.write_if.w_channel.set_pause_generator(itertools.cycle([1, 1, 0]))
    bus.write_if.b_channel.set_pause_generator(itertools.cycle([1, 1, 1, 0, 0]))
    bus.read_if.r_channel.set_pause_generator(itertools.cycle([1, 0, 1, 1]))
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0

    assert await bus.read_dwords(0, 3) == [0x50695367, WORDS, 0]
    first = [int(word, 16) for word in Path("weights.mem").read_text().splitlines()[1:]]
    reading = cocotb.start_soon(bus.read_dwords(SERVING, WORDS))
    await bus.write_dwords(SPARE, range(WORDS))
    assert await reading == first
    assert await bus.read_dwords(SPARE, WORDS) == list(range(WORDS))
    for address in (0x0, 0xC, SPARE + 4 * WORDS, SERVING, 0x300):
        assert (await bus.write(address, bytes(4))).resp == AxiResp.SLVERR
    for address in (0xC, SPARE + 4 * WORDS, 0x300):
        assert (await bus.read(address, 4)).resp == AxiResp.SLVERR
    await bus.write(SPARE + 5, b"\x3f")
    assert await bus.read_dword(SPARE + 4) == 1

    # A row that nobody collects holds the switch up, but not the bus.
    sink.pause = True
    await source.send([5, 250])
    await source.wait()
    await bus.write_dword(CONTROL, 1)
    await ClockCycles(dut.clk, 100)
    assert await bus.read_dword(CONTROL) == 0b01
    assert (await bus.write(SPARE, b"\x3f")).resp == AxiResp.SLVERR
    sink.pause = False
    await sink.recv()
    assert await bus.read_dword(CONTROL) == 0b10

    dut.rst.value = 1
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    assert await bus.read_dwords(SERVING, WORDS) == list(range(WORDS))
    assert await bus.read_dwords(SPARE, WORDS) == first
    Path("passed").touch()
