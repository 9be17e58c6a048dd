"""`pisigma sim`: a check of the Verilog against the software model."""

import dataclasses
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..console import json_option, progress, say, show
from ..core import contradicted, core_options, find_core
from ..options import given_options
from ..tables import prediction_table_options

if TYPE_CHECKING:
    from ...hdl.options import CoreOptions
    from ...sim.simulators import Simulator
    from ...trainer.tables import ReadOptions

_SECONDS = 60
_WAVES = "waves.fst"


class _Sim(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """In `sim --waves model.json DATA`, the model is not the waveform's optional name."""
        words = [
            f"--waves={_WAVES}" if word == "--waves" and following.endswith(".json") else word
            for word, following in zip_longest(args, args[1:], fillvalue="")
        ]
        return super().parse_args(ctx, words)


@click.command("sim", cls=_Sim)
@click.argument("model_path", metavar="MODEL", type=Path)
@click.argument("data")
@core_options
@click.option("--rtl", type=Path, metavar="DIR", help="Check the Verilog that was written here, as it is.")
@click.option("--load", is_flag=True, help="First load MODEL into the core in --rtl, through its own port.")
@click.option("--all", "all_rows", is_flag=True, help="Take every row, however long that takes.")
@click.option(
    "--waves",
    type=Path,
    is_flag=False,
    flag_value=_WAVES,
    metavar="[FILE]",
    help="Write a waveform, as .fst or the far larger .vcd.  [default name: waves.fst]",
)
@click.option(
    "--simulator",
    type=click.Choice(["icarus", "verilator"]),
    help="[default: Verilator for a long job, if a new enough one is installed]",
)
@prediction_table_options
@json_option
def command(
    model_path: Path,
    data: str,
    core: "CoreOptions",
    rtl: Path | None,
    load: bool,
    all_rows: bool,
    waves: Path | None,
    simulator: "Simulator | None",
    reading: "ReadOptions",
    as_json: bool,
) -> None:
    """Check the Verilog's classes and scores against the software model, with cocotb.

    It takes DATA's rows and extreme ones, with random stalls, a reset in mid-row, a cut image and a load of
    other weights. A difference exits with status 1.

    \b
    Examples:
      pisigma sim model.json test.csv --lanes 4
      pisigma sim model.json test.csv --rtl rtl --waves check.fst
      pisigma sim retrained.json test.csv --rtl rtl --load
    """
    from ...hdl.header import layout_in
    from ...model import InputError, Model
    from ...sim.verify import assemble_for, verify_assembly
    from ...support.files import check_output
    from ...trainer.tables import read_for
    from ..learning import check_learner

    if load and not rtl:
        raise InputError("--load needs the core to load into; give --rtl DIR")
    model, verilog, capacity = Model.load(model_path), None, None
    if rtl:
        verilog, source, core = _written_core(rtl, core)
        try:
            capacity = layout_in(source, model, str(verilog))[1].capacity
        except InputError:
            # With nothing to load, the simulation shows whether the file is this model's.
            if load:
                raise
    if waves:
        check_output(waves, [model_path, data, verilog])
    table = read_for(model, data, reading, labelled=False)
    for note in table.notes:
        say(note)
    assembly = assemble_for(model, core, verilog, capacity)
    with progress() as report:
        verdict = verify_assembly(
            assembly,
            table.data.named(model.encoder.names),
            verilog,
            seconds=None if all_rows else _SECONDS,
            simulator=simulator,
            waves=waves,
            progress=report,
            load=load,
        )
        generations = 0 if load else check_learner(assembly, table.data, verilog, verdict, report)
    if verdict.rows < verdict.table_rows:
        say(f"Took a sample of {verdict.rows:,} of the {verdict.table_rows:,} rows; --all takes every row.")
    checks = "random stalls, a reset in mid-row" + ", a cut image, a load of other weights" * verdict.reloaded
    summary = [
        ("Rows", f"{verdict.rows:,} from the table, and {verdict.extreme_rows:,} extreme ones"),
        ("Mismatches", f"{verdict.mismatches:,}"),
        ("Cycles a row", f"{verdict.cycles_per_row:,}"),
        ("Latency", f"{verdict.latency:,} cycles"),
        ("Checked with", f"{verdict.simulator.title()}: {checks}"),
        *([("Learner", f"equal to its twin after each of {generations} generations")] if generations else []),
        *([("Waveform", str(waves))] if waves else []),
    ]
    result = dataclasses.asdict(verdict) | ({"generations": generations} if core.learn else {})
    show(result | ({"waves": str(waves)} if waves else {}), summary, as_json)
    verdict.require_match()


def _written_core(rtl: Path, core: "CoreOptions") -> "tuple[Path, str, CoreOptions]":
    """The file, its text, and the options that it was written with. One that does not say has the user's."""
    from ...hdl.header import options_in
    from ...model import CheckError

    given = given_options(core.__struct_fields__)
    path, verilog = find_core(rtl, given.get("name"))
    written = options_in(verilog) or core
    if option := contradicted(written, given):
        raise CheckError(
            f"{path} was not written with this {option}; leave it out to check the file as it is"
        )
    return path, verilog, written
