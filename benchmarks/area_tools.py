"""What the same open tools make of either side's Verilog: iCE40 logic cells, timing, and Xilinx LUT6s."""

import itertools
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from pisigma.boards.toolchains import run_tool
from pisigma.hdl.lib.synthesis import run_yosys, synthesise


class Design(NamedTuple):
    verilog: str
    top: str


class Xilinx(NamedTuple):
    """`carry_sites` are the bits of carry chains that take a LUT6's place with no LUT of their own."""

    luts: int
    carry_sites: int

    @property
    def sites(self):
        return self.luts + self.carry_sites


def packed_cells(store, design, run=True):
    """ICESTORM_LC after plain `synth_ice40` and nextpnr's packer."""

    def pack():
        used = _nextpnr(_netlist(store, design), "--pack-only")["utilization"]
        assert not used["ICESTORM_RAM"]["used"], "logic in a RAM would not be counted"
        return used["ICESTORM_LC"]["used"]

    return store.get("cells", design, pack, run)


def megahertz(store, design, run=True):
    """Fmax on an HX8K, placed and routed with a register on each input and output."""

    def place():
        report = _nextpnr(_between_registers(_netlist(store, design)), "--timing-allow-fail")
        return min(clock["achieved"] for clock in report["fmax"].values())

    return store.get("timing", design, place, run)


def xilinx(store, design, run=True):
    """From `synth_xilinx` for the 7 series, with no DSP or RAM. Vivado may fit two small LUTs in one site."""

    def count():
        script = [
            "read_verilog -defer design.v",
            f"synth_xilinx -top {design.top} -flatten -noiopad -nodsp -nobram",
            "json -o netlist.json",
        ]
        (netlist,) = run_yosys(script, {"design.v": design.verilog}, ["netlist.json"])
        cells = json.loads(netlist)["modules"][design.top]["cells"].values()
        luts = [cell for cell in cells if cell["type"].startswith(("LUT", "INV", "SRL"))]
        outputs = {bit for cell in luts for bit in cell["connections"].get("O", ())}
        selects = [bit for cell in cells if cell["type"] == "CARRY4" for bit in cell["connections"]["S"]]
        # Constants are strings. A LUT can drive only the carry bit of its own site.
        driven = [bit for bit in selects if isinstance(bit, int)]
        return len(luts), len(driven) - len(outputs.intersection(driven))

    found = store.get("xilinx", design, count, run)
    return found and Xilinx(*found)


def _netlist(store, design):
    """The top module alone, in Yosys's JSON."""

    def synthesised():
        return json.loads(synthesise(*design).netlist_json)["modules"][design.top]

    return store.get("netlists", design, synthesised)


def _between_registers(module):
    """A row has more bits than the part has pins, and paths from pins are not timed."""
    cells, ports = dict(module["cells"]), dict(module["ports"])
    wired = {bit for cell in cells.values() for bits in cell["connections"].values() for bit in bits}
    named = [bit for net in module["netnames"].values() for bit in net["bits"]]
    fresh = itertools.count(1 + max(bit for bit in [*named, *wired] if isinstance(bit, int)))
    clock = ports.pop("clk", None) or {"direction": "input", "bits": [next(fresh)]}
    sides = {bit: port["direction"] for port in ports.values() for bit in port["bits"]}
    for bit, side in sides.items():
        if isinstance(bit, int) and bit in wired:
            cells[f"port${bit}"] = {
                "type": "SB_DFF",
                "port_directions": {"C": "input", "D": "input", "Q": "output"},
                # An input's register feeds itself, which ties it to no place.
                "connections": {
                    "C": clock["bits"],
                    "D": [bit],
                    "Q": [bit if side == "input" else next(fresh)],
                },
            }
    return module | {"cells": cells, "ports": {"clk": clock}}


def _nextpnr(module, option):
    with tempfile.TemporaryDirectory() as name:
        Path(name, "core.json").write_text(json.dumps({"modules": {"top": module}}))
        options = "--hx8k --package ct256 --json core.json --report report.json"
        run_tool(["nextpnr-ice40", *options.split(), option], Path(name))
        return json.loads(Path(name, "report.json").read_text())
