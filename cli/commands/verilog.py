"""`pisigma verilog`: a model's core, testbench and data sheet."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..console import json_option, say, show
from ..core import core_options, frozen_options_text

if TYPE_CHECKING:
    from ...hdl.options import CoreOptions


@click.command("verilog")
@click.argument("model_path", metavar="MODEL", type=Path)
@click.option("--out", "-o", type=Path, required=True, metavar="DIR", help="The folder to write into.")
@core_options
@json_option
def command(model_path: Path, out: Path, core: "CoreOptions", as_json: bool) -> None:
    """Write a model's core as one Verilog file, with a self-checking testbench and a data sheet.

    \b
    Examples:
      pisigma verilog model.json --out rtl --lanes 4 --bus axi-lite
      pisigma verilog model.json --out rtl --frozen --name classifier
      pisigma verilog model.json --out rtl --frozen --raw-inputs --no-scores --stages 0
    """
    from ...hdl.assembly import Assembly
    from ...hdl.export.core_files import check_core_files, write_core
    from ...model import Model

    model = Model.load(model_path)
    check_core_files(out, core, [model_path])
    assembly = Assembly(model, core)
    files = {kind: str(path) for kind, path in write_core(assembly, out)._asdict().items()}
    if core.frozen and (trained := core.trained_for(model)):
        if (wanted := frozen_options_text(trained)) != frozen_options_text(core):
            say(f"The model was trained for {wanted}, so its budget may not hold for this core.")
    layout = assembly.flashable.layout if assembly.flashable else None
    result = {
        "cycles_per_row": assembly.core.cycles_per_row,
        "latency": assembly.core.latency,
        "lanes": layout and core.lanes,
        "steps": layout and layout.program.steps,
        "capacity": layout and layout.capacity.size._asdict(),
    }
    summary = [
        ("Cycles a row", f"{assembly.core.cycles_per_row:,}"),
        ("Latency", f"{assembly.core.latency:,} cycles"),
        *([("Capacity", layout.capacity_text)] if layout else []),
        *((kind.replace("_", " ").capitalize(), path) for kind, path in files.items()),
    ]
    show(result | files, summary, as_json)
