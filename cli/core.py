"""The options that say which core to make. A decorated command gets them as one argument, `core`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support.errors import InputError
from .options import dsp_option, lanes_option, learn_option, option_group

if TYPE_CHECKING:
    from ..hdl.options import CoreOptions


def checked_core(**fields: Any) -> "CoreOptions":
    from ..hdl.options import CoreOptions

    # In `run`, a budget of cells or LUTs is for the frozen core.
    context = click.get_current_context(silent=True)
    for budget in "max_cells", "max_luts":
        if context and context.params.get(budget):
            if fields["lanes"] > 1 or fields["bus"] != "plain" or fields["learn"]:
                raise InputError(
                    f"{spelled(budget)} trains for the frozen core, which takes no --lanes, --bus or --learn"
                )
            fields["frozen"] = True
    if fields["frozen"] and not fields["dsp"]:
        raise InputError("a frozen core never uses DSP blocks; leave out --no-dsp")
    return CoreOptions(**fields)


scores_option = click.option(
    "--no-scores",
    "scores",
    flag_value=False,
    default=True,
    show_default=False,
    help="Give only the class from a frozen core.",
)
stages_option = click.option(
    "--stages",
    type=int,
    metavar="N",
    help="A frozen core's latency; 0 is combinational.  [default: what reaches 90 MHz on an HX8K]",
)

core_options = option_group(
    lambda **values: {"core": checked_core(**values)},
    click.option("--frozen", is_flag=True, help="Make the weights constants: one row a clock, no RAM."),
    scores_option,
    stages_option,
    lanes_option,
    dsp_option,
    click.option(
        "--bus", type=click.Choice(["plain", "axi-lite"]), default="plain", help="How a model is loaded."
    ),
    click.option("--raw-inputs", is_flag=True, help="Centre and scale integer columns inside the core."),
    learn_option,
    click.option(
        "--capacity",
        metavar="N|Nx|steps=N,operands=N",
        help="Room for later models.  [default: what fills this model's RAM blocks]",
    ),
    click.option("--name", default="pisigma_core", help="The name of the module and of its files."),
)


def spelled(name: str) -> str:
    """The option that sets this field of `CoreOptions`."""
    return f"--no-{name}" if name in ("dsp", "scores") else f"--{name.replace('_', '-')}"


def frozen_options_text(core: "CoreOptions") -> str:
    """The options that shape a frozen core, as they are typed."""
    stages = "" if core.stages is None else f" --stages {core.stages}"
    return f"--frozen{' --raw-inputs' * core.raw_inputs}{' --no-scores' * (not core.scores)}{stages}"


def contradicted(written: "CoreOptions", given: Mapping[str, Any]) -> str | None:
    """The first of the `given` options that a core was not written with."""
    return next((spelled(name) for name, value in given.items() if getattr(written, name) != value), None)


def find_core(place: Path, name: str | None) -> tuple[Path, str]:
    """A written core's file and text. In a folder: the one named, else the default one or the only one."""
    from ..hdl.header import options_in
    from ..hdl.options import DEFAULT_NAME

    def text(file: Path) -> str:
        try:
            return file.read_text(errors="replace")
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None

    path = place if place.is_file() else place / f"{name or DEFAULT_NAME}.v"
    if not path.is_file() and not name:
        files = filter(Path.is_file, place.glob("*.v"))
        cores = [
            file for file in files if file.with_stem(f"{file.stem}_tb").is_file() or options_in(text(file))
        ]
        path = cores[0] if len(cores) == 1 else path
    if not path.is_file():
        raise InputError(f"there is no {path}; write it with `pisigma verilog`, or give its --name")
    return path, text(path)
