"""What the same open tools make of either side's Verilog: iCE40 logic cells, timing, and Xilinx LUT6s."""

import itertools
import json
import sys
from dataclasses import replace
from typing import NamedTuple

from pisigma.hdl.lib import synthesis
from pisigma.hdl.lib.circuit_text import REMAP
from pisigma.support.tools import ToolError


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
    return store.get("cells", design, lambda: synthesis.packed_cells(_synthesised(store, design)), run)


def megahertz(store, design, run=True):
    """Fmax on an HX8K, placed and routed with a register on each input and output."""

    def place():
        result = _synthesised(store, design)
        netlist = json.loads(result.netlist_json)
        _add_port_registers(netlist["modules"][design.top])
        return synthesis.placed_megahertz(replace(result, netlist_json=json.dumps(netlist)), design.top)

    try:
        return store.get("timing", design, place, run)
    except ToolError as error:
        # One core that cannot be routed must not end a long run.
        print(f"No timing for a core: {error}", file=sys.stderr)
        return None


def xilinx(store, design, run=True):
    """From `synth_xilinx` for the 7 series, with no DSP or RAM. Vivado may fit two small LUTs in one site."""

    def count():
        script = [
            # Without this, our core keeps each of its LUT4s apart.
            f"read_verilog -D{REMAP} -defer design.v",
            f"synth_xilinx -top {design.top} -flatten -noiopad -nodsp -nobram",
            "json -o netlist.json",
        ]
        (netlist,) = synthesis.run_yosys(script, {"design.v": design.verilog}, ["netlist.json"])
        cells = json.loads(netlist)["modules"][design.top]["cells"].values()
        luts = [cell for cell in cells if cell["type"].startswith(("LUT", "INV", "SRL"))]
        outputs = {bit for cell in luts for bit in cell["connections"].get("O", ())}
        selects = [bit for cell in cells if cell["type"] == "CARRY4" for bit in cell["connections"]["S"]]
        # Constants are strings. A LUT can drive only the carry bit of its own site.
        driven = [bit for bit in selects if isinstance(bit, int)]
        return len(luts), len(driven) - len(outputs.intersection(driven))

    found = store.get("xilinx", design, count, run)
    return found and Xilinx(*found)


def _synthesised(store, design):
    def synthesise():
        result = synthesis.synthesise(*design)
        assert not result.rams, "logic in a RAM would not be counted"
        return replace(result, netlist="")

    return store.get("syntheses", design, synthesise)


def _add_port_registers(module):
    """Paths from and to ports are not timed, so the first stage would not be."""
    cells, ports = module["cells"], module["ports"]
    wired = {bit for cell in cells.values() for bits in cell["connections"].values() for bit in bits}
    named = [bit for net in module["netnames"].values() for bit in net["bits"]]
    fresh = itertools.count(1 + max(bit for bit in [*named, *wired] if isinstance(bit, int)))
    sides = {bit: port["direction"] for name, port in ports.items() if name != "clk" for bit in port["bits"]}
    for bit, side in sides.items():
        if isinstance(bit, int) and bit in wired:
            # An input's register feeds itself, which ties it to no place.
            output = bit if side == "input" else next(fresh)
            cells[f"port${bit}"] = {
                "type": "SB_DFF",
                "port_directions": {"C": "input", "D": "input", "Q": "output"},
                "connections": {"C": ports["clk"]["bits"], "D": [bit], "Q": [output]},
            }
