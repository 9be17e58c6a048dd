"""A cocotb test of the register map, for a core of 256 words. test_verilog.py runs it."""

import itertools
from pathlib import Path

import cocotb
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from pisigma.sim.bench import power_up, stream_ends

SPARE, SERVING, CONTROL, WORDS = 0x400, 0x800, 0x8, 256


def image(name):
    return [int(word, 16) for word in Path(name).read_text().splitlines()[1:]]


@cocotb.test(timeout_time=2_000_000, timeout_unit="step")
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
    first, second = image("first.mem"), image("second.mem")
    for address in (0x0, 0xC, SERVING, 0xC00):
        assert (await bus.write(address, bytes(4))).resp == AxiResp.SLVERR
    for address in (0xC, 0xC00):
        assert (await bus.read(address, 4)).resp == AxiResp.SLVERR

    await bus.write_dwords(SPARE, second[:-5])
    await bus.write_dword(CONTROL, 1)
    assert await bus.read_dword(CONTROL) == 0b100

    reading = cocotb.start_soon(bus.read_dwords(SERVING, WORDS))
    await bus.write_dwords(SPARE, second)
    assert await reading == first
    assert await bus.read_dwords(SPARE, WORDS) == second
    # A write without the lowest byte stores nothing.
    await bus.write(SPARE + 5, b"\x3f")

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
    assert await bus.read_dwords(SERVING, WORDS) == second
    assert await bus.read_dwords(SPARE, WORDS) == first
    Path("passed").touch()
