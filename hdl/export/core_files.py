"""The three files of a core: its Verilog, testbench and data sheet."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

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


def write_core(assembly: Assembly, folder: AnyPath) -> CoreFiles:
    """Write the Verilog, its testbench and its data sheet."""
    files = check_core_files(folder, assembly.options)
    texts = assembly.verilog, testbench(assembly), data_sheet(assembly)
    write_together(dict(zip(files, texts, strict=True)))
    return files
