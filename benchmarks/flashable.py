"""Area, speed and verification of the flashable core, on PenDigits at order 2.

python benchmarks/flashable.py --data DIR
"""

import json
import subprocess
import tempfile
from pathlib import Path

from harness import (
    PISIGMA,
    QUICK_FLAGS,
    command_line,
    data_folder,
    print_heading,
    print_row,
    sized,
)

from pisigma.boards.toolchains import run_tool
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.synthesis import synthesise
from pisigma.hdl.lib.verilog import ports_of
from pisigma.hdl.options import CoreOptions
from pisigma.model import Model
from pisigma.sim.verify import verify
from pisigma.trainer.tables import ReadOptions, read_for

CORES = {
    "(default)": CoreOptions(),
    "--no-dsp": CoreOptions(dsp=False),
    "--lanes 4": CoreOptions(lanes=4),
    "--lanes 4 --no-dsp": CoreOptions(lanes=4, dsp=False),
    "--bus axi-lite": CoreOptions(bus="axi-lite"),
    "--raw-inputs": CoreOptions(raw_inputs=True),
    "--capacity 4x": CoreOptions(capacity="4x"),
}


def between_registers(design):
    """The core with a register on each port, behind three pins, since the part has too few for all."""
    widths, connections = {"input": 0, "output": 0}, []
    for port, (direction, width) in ports_of(design.core).items():
        connections.append(
            ".clk(clk)" if port == "clk" else f".{port}({direction}s[{widths[direction]} +: {width}])"
        )
        widths[direction] += width
    return f"""{design.verilog}
module top(input clk, input in, output out);
  reg [{widths["input"] - 1}:0] inputs;
  wire [{widths["output"] - 1}:0] outputs;
  reg [{widths["output"] - 1}:0] folded;
  always @(posedge clk) begin inputs <= {{inputs, in}}; folded <= (folded >> 1) ^ outputs; end
  assign out = folded[0];
  pisigma_core core({", ".join(connections)});
endmodule"""


def fmax_mhz(design, folder):
    netlist = synthesise(between_registers(design), "top", dsp=design.options.dsp).netlist_json
    (folder / "top.json").write_text(netlist)
    run_tool("nextpnr-ice40 --up5k --package sg48 --json top.json --report report.json".split(), folder)
    clocks = json.loads((folder / "report.json").read_text())["fmax"]
    return min(clock["achieved"] for name, clock in clocks.items() if name.startswith("clk"))


def main():
    parser = command_line(__doc__)
    parser.add_argument("--seconds", type=float, help="sample the test rows to simulate each core this long")
    arguments = parser.parse_args()
    train, test = (data_folder(arguments) / "thesis" / f"pendigits-{part}.csv" for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = (
            "train",
            train,
            "--test",
            test,
            "--orders",
            "2",
            *QUICK_FLAGS,
            "-o",
            folder / "model.json",
            "--json",
        )
        trained = json.loads(subprocess.check_output([PISIGMA, *command]))
        model = Model.load(folder / "model.json")
        columns = read_for(model, str(test), ReadOptions(), labelled=False).data.named(model.encoder.names)
        print(f"Test accuracy {trained['accuracy']:.2%}, {model.network.nonzero_weights} weights\n")
        print_heading(
            "Options",
            "LUT4",
            "FF",
            "DSP",
            "RAM",
            "Cycles a row",
            "Latency",
            "Fmax, MHz",
            "Rows",
            "Mismatches",
        )
        for label, options in list(CORES.items())[: sized(None, 1)]:
            design = Assembly(model, options)
            area = synthesise(design.verilog, dsp=options.dsp)
            verdict = verify(model, columns, options, seconds=arguments.seconds)
            cells = [label, area.luts, area.flip_flops, area.dsps, area.rams, verdict.cycles_per_row]
            cells += [verdict.latency, f"{fmax_mhz(design, folder):.0f}", verdict.rows, verdict.mismatches]
            print_row(*cells)


if __name__ == "__main__":
    main()
