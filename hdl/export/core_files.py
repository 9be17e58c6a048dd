"""Writing a core's files."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...model import Model
from ...support.files import AnyPath, check_output, write_together
from ..assembly import Assembly
from ..lib.verilog import check_name
from ..options import CoreOptions
from .datasheet import data_sheet
from .testbench import testbench


class CoreFiles(NamedTuple):
    verilog: Path
    testbench: Path
    data_sheet: Path


@dataclass(frozen=True)
class Written:
    """`lanes` are those in use, which can be fewer than were asked for. A frozen core has None."""

    files: CoreFiles
    cycles_per_row: int
    latency: int
    lanes: int | None


def check_core_files(
    folder: AnyPath, options: CoreOptions, inputs: Iterable[AnyPath | None] = ()
) -> CoreFiles:
    """The paths that `write_core` would write. Refuses a bad name or folder, or a path among the `inputs`."""
    check_name(options.name)
    files = CoreFiles(*(Path(folder, options.name + ending) for ending in (".v", "_tb.v", ".md")))
    inputs = list(inputs)
    for path in files:
        check_output(path, inputs)
    return files


def write_core(model: Model, folder: AnyPath, options: CoreOptions) -> Written:
    """Write the Verilog, its testbench and its data sheet."""
    files, assembly = check_core_files(folder, options), Assembly(model, options)
    write_together(
        dict(zip(files, (assembly.verilog, testbench(assembly), data_sheet(assembly)), strict=True))
    )
    lanes = assembly.flashable.schedule.lanes if assembly.flashable else None
    return Written(files, assembly.core.cycles_per_row, assembly.core.latency, lanes)
