"""The simulators that run a cocotb test on Verilog: Icarus and Verilator.

cocotb's own runner has no time-out, and behaves differently under pytest, so the commands are made here.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import find_libpython
from cocotb_tools import config

from ..model import CheckError
from ..support.tools import ToolError, cause_in, run_tool

Simulator = Literal["icarus", "verilator"]

_OLDEST_VERILATOR = (5, 36)
_BUILD_SECONDS = 1800
_INSTALL = {
    "icarus": "Icarus Verilog is not installed; get it with `apt install iverilog`, or the like",
    "verilator": "this needs Verilator 5.036 or later, make and a C++ compiler; or use --simulator icarus",
}


class BuildError(CheckError):
    """A simulator's refusal of the sources."""


def is_installed(simulator: Simulator) -> bool:
    if simulator == "icarus":
        return all(map(shutil.which, ("iverilog", "vvp")))
    if not all(map(shutil.which, ("verilator", "make", "c++"))):
        return False
    try:
        version = run_tool("verilator", ["verilator", "--version"]).stdout
    except ToolError:
        return False
    found = re.search(r"(\d+)\.(\d+)", version)
    return bool(found) and (int(found[1]), int(found[2])) >= _OLDEST_VERILATOR


def require(simulator: Simulator) -> None:
    if not is_installed(simulator):
        raise CheckError(_INSTALL[simulator])


@dataclass(frozen=True)
class Simulation:
    """A simulation of the `sources` in `folder`. `waves` names a .vcd or .fst file to write there."""

    simulator: Simulator
    folder: Path
    sources: Sequence[str]
    top: str
    waves: str | None = None

    def build(self) -> None:
        require(self.simulator)
        command = self._icarus_build() if self.simulator == "icarus" else self._verilator_build()
        try:
            run_tool(command[0], command, self.folder, seconds=_BUILD_SECONDS)
        except ToolError as error:
            if error.status is None:
                raise
            cause = cause_in(error.output) or f"status {error.status}"
            raise BuildError(f"{command[0]} cannot compile it: {cause}") from None

    def _icarus_build(self) -> list[str]:
        command = ["iverilog", "-g2012", "-o", "simulation", "-s", self.top, *self.sources]
        if self.waves:
            dump = f'$dumpfile("{self.waves}"); $dumpvars(0, {self.top});'
            (self.folder / "dump-waves.v").write_text(
                f"module dump__waves; initial begin {dump} end endmodule"
            )
            command += ["-s", "dump__waves", "dump-waves.v"]
        return command

    def _verilator_build(self) -> list[str]:
        main = config.share_dir / "lib" / "verilator" / "verilator.cpp"
        libraries = f"-Wl,-rpath,{config.libs_dir} -L{config.libs_dir} -lcocotbvpi_verilator"
        tracing = ["--trace-fst" if self.waves.endswith(".fst") else "--trace"] if self.waves else []
        return [
            *"verilator --cc --exe --build -j 0 --vpi --public-flat-rw -Wno-fatal --no-timing".split(),
            *("--prefix", "Vtop", "-o", "simulation", "--top-module", self.top, "-LDFLAGS", libraries),
            *("-MAKEFLAGS", "OPT_GLOBAL=-O1", *tracing, str(main), *self.sources),
        ]

    def run(self, test_module: str, progress: Callable[[], int], quiet_seconds: float) -> str:
        """Run the tests of a module, and give what the simulator printed.

        It gives up if what `progress` returns stands still for `quiet_seconds`.
        """
        if self.simulator == "icarus":
            dump_format = f"-{self.waves[-3:]}" if self.waves else "-none"
            command = ["vvp", "-n", "-m", config.lib_entry("vpi", "icarus"), "simulation", dump_format]
        else:
            command = ["obj_dir/simulation", *(["--trace", "--trace-file", self.waves] if self.waves else [])]
        reached, reached_at = progress(), time.monotonic()

        def watch() -> None:
            nonlocal reached, reached_at
            if (now := progress()) != reached:
                reached, reached_at = now, time.monotonic()
            elif time.monotonic() - reached_at > quiet_seconds:
                raise CheckError(f"the simulation hangs: nothing came of it for {quiet_seconds:.0f} seconds")

        environment = self._environment(test_module)
        try:
            done = run_tool(
                self.simulator.title(), command, self.folder, environment=environment, watch=watch
            )
        except ToolError as error:
            if error.status is None:
                raise
            # The exit status says nothing of the tests, so the caller judges by what they wrote.
            return error.output.strip() or str(error)
        return done.stdout + done.stderr

    def _environment(self, test_module: str) -> dict[str, str]:
        libpython = find_libpython.find_libpython()
        if not libpython:
            version = ".".join(map(str, sys.version_info[:2]))
            raise CheckError(
                f"cocotb needs Python's shared library; get it with `apt install libpython{version}`"
            )
        return {key: value for key, value in os.environ.items() if not key.startswith("COCOTB_")} | {
            "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
            "PYGPI_PYTHON_BIN": sys.executable,
            "PYTHONPATH": os.pathsep.join(sys.path),
            "COCOTB_TOPLEVEL": self.top,
            "COCOTB_TEST_MODULES": test_module,
            "COCOTB_LOG_LEVEL": "WARNING",
            "COCOTB_ANSI_OUTPUT": "0",
            "COCOTB_REWRITE_ASSERTION_FILES": "",
            "COCOTB_TRUST_INERTIAL_WRITES": str(int(self.simulator == "verilator")),
        }
