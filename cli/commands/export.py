"""`pisigma export`: a model as a C header, or as a flashable core's image."""

from pathlib import Path

import click

from ..console import json_option, show
from ..core import contradicted, find_core, spelled
from ..options import dsp_option, given_options, lanes_option


@click.command("export")
@click.argument("model_path", metavar="MODEL")
@click.argument("file", required=False)
@click.option("--c", "as_c", is_flag=True, help="A C99 header with no dependencies, input encoding included.")
@click.option("--mem", "as_memory", is_flag=True, help="The flashable core's image, for $readmemh.")
@click.option(
    "--for",
    "rtl",
    type=Path,
    metavar="DIR",
    help="The image for the core that was written here. A model that does not suit it is refused.",
)
@click.option("-o", "--out", metavar="FILE", help="Another way to give FILE.")
@click.option(
    "--name", default="pisigma", help="With --c: the prefix of the header's names. With --for: which core."
)
@lanes_option
@dsp_option
@json_option
def command(
    model_path: str,
    file: str | None,
    as_c: bool,
    as_memory: bool,
    rtl: Path | None,
    out: str | None,
    name: str,
    lanes: int,
    dsp: bool,
    as_json: bool,
) -> None:
    """Write a model as a C header or a flashable core's image, to FILE or else to standard output.

    For a core that is already written, use --for. --mem is for the core that `pisigma verilog` would write
    for MODEL itself, with these --lanes and --no-dsp.

    \b
    Examples:
      pisigma export model.json --c model.h
      pisigma export model.json --for rtl image.mem
    """
    from ...hdl.export.c_header import c_header
    from ...hdl.flashable.layout import memory_file
    from ...hdl.header import layout_in
    from ...hdl.options import CoreOptions
    from ...model import InputError, Model
    from ...support.files import check_output, write_atomically

    if as_c == (as_memory or rtl is not None) or (file and out):
        raise InputError("give one of --c and --mem (or --for), and at most one file to write")
    given = given_options(["name", "lanes", "dsp"])
    mode, unusable = ("--c", ["lanes", "dsp"]) if as_c else ("--mem", [] if rtl else ["name"])
    if options := [spelled(option) for option in unusable if option in given]:
        raise InputError(f"{mode} has no use for {' or '.join(options)}")
    model, path, verilog = Model.load(model_path), file or out, None
    if as_c:
        text = c_header(model, name)
    elif rtl:
        verilog, source = find_core(rtl, given.get("name"))
        core, layout = layout_in(source, model, str(verilog))
        if option := contradicted(core, given):
            raise InputError(f"{verilog} was not written with this {option}; leave it out")
        text = memory_file(layout)
    else:
        text = memory_file(CoreOptions(lanes=lanes, dsp=dsp).layout(model))
    if path:
        check_output(path, [model_path, verilog])
        write_atomically(path, text)
        show({"file": path}, [("Wrote", path)], as_json)
    elif as_json:
        show({"text": text}, [], as_json)
    else:
        click.echo(text, nl=False)
