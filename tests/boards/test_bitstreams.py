"""Bitstreams from the real tools, the synthesised netlist from its pins, and the programmer's command."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from amaranth_boards.icestick import ICEStickPlatform
from board_support import PENDIGITS, random_model
from running import gated_network, pisigma, pisigma_json, plain_model, random_inputs

from pisigma.boards.build import build_bitstream, platform_of
from pisigma.boards.definitions import BOARDS
from pisigma.boards.driver import Driver
from pisigma.hdl.lib.synthesis import cell_models
from pisigma.hdl.link.uart import baud_divisor
from pisigma.model import CheckError, Shape, decide
from pisigma.model.program import Capacity
from pisigma.sim.virtual import VirtualBoard, compile_design

# The pads stay in; the board's LED lights when its pin is low.
PINS = """
module top(input clk, input rx, output tx, output busy);
    wire dark;
    assign busy = !dark;
    pisigma_icebreaker chip(.clk12_0__io(clk), .uart_0__rx__io(rx), .uart_0__tx__io(tx), .led_0__io(dark));
endmodule
"""


@pytest.fixture
def model_file(tmp_path):
    random_model(PENDIGITS).save(path := tmp_path / "model.json")
    return path


def test_the_icebreaker_builds_and_its_netlist_answers_from_its_pins(model_file, tmp_path):
    out = tmp_path / "with space"
    built = pisigma_json("build", model_file, "--board", "icebreaker", "--out", out)
    assert built["clock_mhz"] == 12 and built["fmax_mhz"] >= 30 and 500 < built["luts"] < 5_280
    assert b"\x7e\xaa\x99\x7e" in Path(built["bitstream"]).read_bytes()[:64]

    netlist = (out / "pisigma_icebreaker_netlist.v").read_text()
    assert ".INIT_0(" in netlist and not re.search(r"\.INIT_\w\(256'\w+x", netlist)
    script = [
        "read_verilog -defer -DICE40_U -DNO_ICE40_DEFAULT_ASSIGNMENTS cells.v",
        "read_verilog netlist.v pins.v",
    ]
    library = compile_design(
        script, {"cells.v": cell_models().read_text(), "netlist.v": netlist, "pins.v": PINS}
    )
    first, second = random_model(PENDIGITS), plain_model(gated_network(4, inputs=4, share=0.5))
    for rate in 0.98, 1.02:
        driver = Driver(VirtualBoard(library, 12e6 / 115_200 / rate))
        if rate < 1:
            inputs = random_inputs(PENDIGITS, 3)
            assert np.array_equal(driver.predict(first, inputs), decide(first.network.scores(inputs)))
        driver.flash(second)
        inputs = random_inputs(second.network, 8)
        assert np.array_equal(driver.predict(second, inputs, scores=True), second.network.scores(inputs))
        assert driver.channel.repeats == 0


def test_the_icestick_fits_with_no_dsp(model_file, tmp_path):
    built = pisigma_json("build", model_file, "--board", "icestick", "--out", tmp_path)
    assert built["luts"] <= 1_280 and built["dsps"] == 0 and built["fmax_mhz"] >= built["clock_mhz"] == 12


@pytest.mark.thorough
def test_failed_timing_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(ICEStickPlatform, "default_clk_frequency", 230.4e6)
    tiny = Capacity(steps=16, classes=2, terms=1, input_bits=2, weight_bits=2)
    with pytest.raises(CheckError, match=r"timing fails.* 230\.4 MHz"):
        build_bitstream(replace(BOARDS["icestick"], capacity=tiny), tmp_path, baud=11_520_000)
    assert not list(tmp_path.iterdir())


def test_the_arty_gets_sources_marked_as_untested(model_file, tmp_path):
    built = pisigma_json("build", model_file, "--board", "arty-a7", "--out", tmp_path)
    verilog, constraints, script = texts = [Path(file).read_text() for file in built["files"]]
    assert built["bitstream"] is None and all("UNTESTED" in text.splitlines()[0] for text in texts)
    assert (
        "module pisigma_arty_a7(" in verilog and "write_bitstream" in script and "-period 10.0" in constraints
    )
    subprocess.run(["iverilog", "-i", "-o", os.devnull, built["files"][0]], check=True)


@pytest.mark.thorough
def test_run_says_that_a_board_gets_the_flashable_core_whatever_was_trained_for(tmp_path):
    options = "--max-luts", 30, "--orders", 1, "--board", "arty-a7", "--out", tmp_path
    done = pisigma("run", "iris", *options)
    assert "own flashable core. --frozen (or --max-luts) will shape only" in done.stderr
    assert "0 mismatches" in done.stdout and (tmp_path / "pisigma_arty_a7.v").exists()
    assert "--max-luts trains for" in pisigma("run", "iris", *options, "--lanes", 2, status=2).stderr


@pytest.mark.parametrize(
    ("name", "mhz", "clock", "rx", "tx"),
    [
        ("icebreaker", 12, "35", "6", "9"),
        ("icestick", 12, "21", "9", "8"),
        ("ulx3s", 25, "G2", "M1", "L4"),
        ("tangnano9k", 27, "52", "18", "17"),
        ("arty-a7", 100, "E3", "A9", "D10"),
    ],
)
def test_pins_and_clocks_are_as_documented(name, mhz, clock, rx, tx):
    platform = platform_of(BOARDS[name])
    uart = {pin.name: pin.ios[0].names for pin in platform.lookup("uart").ios}
    assert (uart["rx"], uart["tx"], platform.lookup(platform.default_clk).ios[0].names) == (
        [rx],
        [tx],
        [clock],
    )
    assert platform.default_clk_frequency == mhz * 1e6
    assert mhz * 1e6 / baud_divisor(mhz * 1e6, 115_200) == pytest.approx(115_200, rel=0.002)


@pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
def test_every_board_has_room_for_pendigits(board):
    board.capacity.program(random_model(PENDIGITS).network)


@pytest.mark.parametrize("learn", [False, True])
def test_the_icebreaker_has_room_for_a_model_like_the_readme_s(learn):
    network = random_model(Shape.create(56, 10, [4])).network
    assert network.nonzero_weights > 2_200
    BOARDS["icebreaker"].capacities(learn)[0].program(network)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--board", "breadboard"], "Choose from icebreaker"),
        (["--board", "icestick", "--baud", "3000000"], "--baud 1500000"),
        (["--board", "ulx3s", "--baud", "5000000"], "up to 3,000,000"),
        (["--board", "icestick"], "--max-weights"),
        (["--board", "icebreaker", "--lanes", "16"], "too little RAM"),
    ],
)
def test_what_cannot_work_is_refused_before_synthesis(arguments, message, tmp_path):
    random_model(Shape.create(60, 10, [4, 4])).save(model := tmp_path / "large.json")
    refusal = pisigma("build", model, "--out", tmp_path / "out", *arguments, status=2).stderr
    assert message in refusal and "synthesising" not in refusal and not (tmp_path / "out").exists()


@pytest.fixture
def loader(tmp_path):
    """An environment whose only openFPGALoader prints its arguments."""
    script = tmp_path / "openFPGALoader"
    script.write_text('#!/bin/sh\nprintf "[%s]" "$@"\nexit ${LOADER_STATUS:-0}\n')
    script.chmod(0o755)
    return {**os.environ, "PATH": str(tmp_path)}


@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("pisigma_ulx3s.bit", [], "[ulx3s][--write-sram]"),
        ("pisigma_tangnano9k.fs", ["--flash"], "[tangnano9k][--write-flash]"),
        ("pisigma_icestick.bin", [], "[ice40_generic][--write-flash]"),
        ("pisigma_arty_a7.bit", ["--ram"], "[arty_a7_35t][--write-sram]"),
    ],
)
def test_program_hands_the_bitstream_over(file, options, expected, loader, tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    (folder / file).touch()
    for path in folder, folder / file:
        assert (
            f"[--board]{expected}[{folder / file}]" in pisigma("program", path, *options, env=loader).stderr
        )


def test_program_refuses_what_would_go_wrong(loader, tmp_path):
    for file in "pisigma_icestick.bin", "pisigma_ulx3s.bit", "renamed.bit":
        (tmp_path / file).touch()
    for arguments, status, message, changes in [
        (["."], 2, "several boards", {}),
        (["renamed.bit"], 2, "--board", {}),
        (["pisigma_icestick.bin", "--board", "icebreaker"], 2, "for the icebreaker", {}),
        (["pisigma_icestick.bin", "--ram"], 2, "--flash", {}),
        (["renamed.bit", "--board", "ulx3s"], 1, "plugged in", {"LOADER_STATUS": "3"}),
        (["pisigma_ulx3s.bit"], 1, "apt install", {"PATH": str(tmp_path / "empty")}),
    ]:
        assert (
            message
            in pisigma("program", *arguments, status=status, cwd=tmp_path, env=loader | changes).stderr
        )


@pytest.mark.skipif(not shutil.which("openFPGALoader"), reason="openFPGALoader is not installed")
def test_openfpgaloader_knows_our_boards_and_flags():
    boards, flags = (
        subprocess.check_output(["openFPGALoader", option], text=True)
        for option in ("--list-boards", "--help")
    )
    assert {board.loader for board in BOARDS.values()} <= set(boards.split())
    assert {"--board", "--write-sram", "--write-flash"} <= set(re.findall(r"--[\w-]+", flags))
