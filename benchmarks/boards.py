"""Bitstreams, time on the wire, and one virtual board that takes three models in turn.

python benchmarks/boards.py --data DIR [bitstreams wire virtual]
"""

import json
import os
import subprocess
import time
from functools import cache

import numpy as np
from harness import (
    PISIGMA,
    QUICK_FLAGS,
    TOY,
    command_line,
    data_folder,
    print_heading,
    print_row,
    run_parts,
    scratch_folder,
    sized,
)

from pisigma.boards.definitions import BOARDS
from pisigma.boards.driver import Driver
from pisigma.model import Model, decide
from pisigma.sim.virtual import CLOCK_HZ, VirtualBoard
from pisigma.trainer.tables import ReadOptions, read_for

BAUD = 115_200
MODELS = {
    "pendigits": ["--orders", "2"],
    "sonar": ["--orders", "1,2,3", "--input-bits", "12"],
    "monk2": ["--orders", "3", "--categorical", "all", "--weight-bits", "4"],
}
TABLES = sized(list(MODELS), ["pendigits"])


def pisigma(*arguments):
    return subprocess.run([PISIGMA, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


class UsbBridge(VirtualBoard):
    """Hands over what it has received every 16 ms, as an FTDI bridge does by default."""

    def run(self, cycles):
        started, period = self.cycles, round(0.016 * CLOCK_HZ)
        received = super().run(period)
        self.waited += period - (self.cycles - started)
        return received

    waited = 0


@cache
def trained(data, name):
    path, table = scratch_folder() / "model.json", data / "thesis" / f"{name}-train.csv"
    pisigma("train", table, *MODELS[name], "--decay", "2", "--jitter", "0", *QUICK_FLAGS, "-o", path)
    return path


def bitstreams(given):
    model_file, folder = trained(data_folder(given), "pendigits"), scratch_folder()
    print_heading(
        "Board", "Logic cells", "RAM blocks", "DSP blocks", "Fmax, MHz", "Clock, MHz", "Build, CPU s"
    )
    # Placing is slow for any model, so the toy size takes a board that gets only sources.
    for board in sized(["icebreaker", "icestick", "ulx3s", "tangnano9k"], ["arty-a7"]):
        started = os.times().children_user
        built = json.loads(pisigma("build", model_file, "--board", board, "--out", folder, "--json"))
        figures = [built[key] for key in ("luts", "rams", "dsps", "fmax_mhz", "clock_mhz")]
        print_row(board, *map(str, figures), f"{os.times().children_user - started:.0f}")


def wire(given):
    model = Model.load(trained(data_folder(given), "pendigits"))
    table = read_for(model, str(given.data / "thesis" / "pendigits-test.csv"), ReadOptions(), labelled=False)
    inputs = model.encoder.encode(table.data.named(model.encoder.names))[: sized(None, 4)]
    print_heading("Gateware", "Host", "Flash, s", "Rows a second", "Share of the wire")
    for name in sized(["icebreaker", "icestick"], ["virtual"]):
        if TOY:
            # That of `pisigma board`, so that only one is compiled.
            gateware = VirtualBoard.create()
        else:
            divisor = round(CLOCK_HZ / BAUD)
            gateware = VirtualBoard.create(BOARDS[name].capacity, dsp=BOARDS[name].dsp, divisor=divisor)
        baud = sized(BAUD, gateware.baudrate)
        for host, port in ("no delay", VirtualBoard), ("16 ms USB delay", UsbBridge):
            board = port(gateware.library, CLOCK_HZ / baud)

            def seconds(board=board):
                return (board.cycles + getattr(board, "waited", 0)) / CLOCK_HZ

            driver = Driver(board)
            driver.flash(model)
            flashed = seconds()
            assert np.array_equal(driver.predict(model, inputs), decide(model.network.scores(inputs)))
            taken = seconds() - flashed
            share = inputs.size * 10 / baud / taken
            print_row(name, host, f"{flashed:.3f}", f"{len(inputs) / taken:.0f}", f"{share:.1%}")


def virtual(given):
    data = data_folder(given)
    print_heading("Model", "Weights", "Test rows", "Rows that differ", "flash, s", "predict --scores, s")
    with subprocess.Popen([PISIGMA, "board"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as board:
        try:
            port = board.stdout.readline().decode().strip()
            for name in TABLES:
                model_file, table = trained(data, name), data / "thesis" / f"{name}-test.csv"
                started = time.perf_counter()
                weights = json.loads(pisigma("flash", model_file, "--port", port, "--json"))["weights"]
                flashed = time.perf_counter()
                answers = pisigma("predict", model_file, table, "--scores", "--port", port).splitlines()
                times = f"{flashed - started:.2f}", f"{time.perf_counter() - flashed:.2f}"
                expected = pisigma("predict", model_file, table, "--scores").splitlines()
                differ = sum(ours != theirs for ours, theirs in zip(answers, expected, strict=True))
                print_row(name, weights, len(answers), differ, *times)
        finally:
            board.terminate()


if __name__ == "__main__":
    run_parts(command_line(__doc__, [bitstreams, wire, virtual]).parse_args())
