"""`pisigma run`: the main job, from a table to verified Verilog and a report."""

import dataclasses
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..console import json_option, progress, say, show
from ..core import core_options
from ..tables import training_table_options
from ..training_options import training_options

if TYPE_CHECKING:
    from ...hdl.options import CoreOptions

# Long enough to find a fault. `pisigma sim --all` takes every row.
_SIMULATION_SECONDS = 20


@click.command("run")
@click.argument("data")
@click.option("--out", type=Path, default="out", metavar="DIR", help="The folder to write into.")
@click.option("--board", metavar="NAME", help="Also build a bitstream for this board.")
@json_option
@core_options
@training_table_options
@training_options
def command(
    data: str, out: Path, board: str | None, as_json: bool, core: "CoreOptions", **options: Any
) -> None:
    """Train on DATA, write the Verilog, verify it against the software model, and report.

    DATA is a table, or one of scikit-learn's digits, wine, breast_cancer, iris and diabetes.

    \b
    Examples:
      pisigma run digits --out out
      pisigma run train.csv --test test.csv --orders 2 --board icebreaker --out out
    """

    from ...boards.build import build_bitstream, check_board
    from ...hdl.assembly import Assembly
    from ...hdl.export.core_files import check_core_files, write_core
    from ...model import InputError
    from ...sim.simulators import require
    from ...sim.verify import verify_assembly
    from ...support.files import reserved, write_together
    from ...support.wording import counted
    from ..learning import check_learner
    from ..training import train_and_save

    if core.frozen and (options["settings"].max_area or options["pareto"] is not None):
        options["settings"] = dataclasses.replace(
            options["settings"], raw_inputs=core.raw_inputs, no_scores=not core.scores, stages=core.stages
        )
    if options["settings"].like is not None:
        if core.frozen:
            raise InputError("--like trains for a flashable core; leave out --like or --frozen")
        options["settings"] = dataclasses.replace(options["settings"], capacity=core.capacity)
    model_path, report_path = out / "model.json", out / "report.html"
    target = check_board(board) if board else None
    capacity = target.capacities(core.learn, core.lanes)[0] if target else None
    outputs = [model_path, report_path, *check_core_files(out, core, [data, options["scoring"].test])]
    resources = click.get_current_context()

    def get_ready() -> None:
        require("icarus")
        resources.with_resource(reserved(out))
        if target and (left_out := _not_in_bitstream(core, target.dsp)):
            say(
                f"The bitstream holds the board's own flashable core. {left_out} "
                f"will shape only {out / core.name}.v."
            )

    # An earlier run's model, Verilog and report belong together, so they are replaced together, at the end.
    trained = train_and_save(
        data,
        outputs,
        get_ready=get_ready,
        as_draft=lambda: any(map(Path.exists, outputs)),
        capacity=capacity,
        lanes=core.lanes,
        fill="biases" if core.learn else "none",
        **options,
    )
    if trained is None:
        return
    with _finishing(model_path, trained.path) as scratch:
        if trained.interrupted:
            raise click.Abort
        model, test = trained.model, trained.tables.test
        with progress() as report:
            like = trained.tables.like
            assembly = Assembly(model, core, like and core.layout(like).capacity)
            written, columns = write_core(assembly, scratch), test.named(model.encoder.names)
            verdict = verify_assembly(
                assembly, columns, written.verilog, seconds=_SIMULATION_SECONDS, progress=report
            )
            generations = check_learner(assembly, test, written.verilog, verdict, report)
            build, made = None, list(written)
            if target and not verdict.mismatches:
                build = build_bitstream(
                    target, Path(scratch), model, lanes=core.lanes, learn=core.learn, progress=report
                )
                made += build.files
                moved = [out / file.name for file in build.files]
                build = dataclasses.replace(build, files=moved, bitstream=build.bitstream and moved[0])
        from ..report import report_html

        page = report_html(
            model,
            title=data,
            training=trained.tables.training,
            test=test,
            scored_on=trained.tables.scored_on,
            core=core,
            verdict=verdict,
            bitstream=build.summary() if build else (),
            command=["pisigma", *sys.argv[1:]],
        )
        made_files = {out / file.name: file.read_bytes() for file in made}
        files = {model_path: model.to_json(), **made_files, report_path: page}
        write_together(files)
    sampled = f" (a sample of {verdict.table_rows:,})" if verdict.rows < verdict.table_rows else ""
    checked = f"{verdict.rows:,} rows{sampled} and {verdict.extreme_rows} extreme ones"
    result = trained.result | {
        "scored_rows": trained.result["rows"],
        "rows": verdict.rows,
        "mismatches": verdict.mismatches,
        "cycles_per_row": verdict.cycles_per_row,
        **(build.result() if build else {}),
        "model": str(model_path),
        "files": list(map(str, files)),
    }
    summary = [
        *trained.summary,
        ("Speed", f"{counted(verdict.cycles_per_row, 'cycle')} a row"),
        ("Verified", f"{checked}: {verdict.mismatches:,} mismatches"),
        *([("Learner", f"equal to its twin after each of {generations} generations")] if generations else []),
        *(build.summary() if build else []),
        ("Written", f"{out}/: " + ", ".join(file.name for file in files)),
    ]
    show(result, summary, as_json)
    verdict.require_match()


def _not_in_bitstream(core: "CoreOptions", has_dsp: bool) -> str:
    """The options in force that a board's core does not follow."""
    options = {
        "--frozen (or --max-cells or --max-luts)": core.frozen,
        "--raw-inputs": core.raw_inputs,
        "--bus": core.bus != "plain",
        "--no-dsp": has_dsp and not core.dsp,
    }
    return " and ".join(option for option, given in options.items() if given)


@contextmanager
def _finishing(model_path: Path, saved: Path) -> Iterator[str]:
    """A scratch folder for the steps after training. If one fails, say where the model is."""
    try:
        with tempfile.TemporaryDirectory(prefix="pisigma-") as scratch:
            yield scratch
    except BaseException:
        say(
            f"Wrote {saved}" + ", and left the earlier run's files as they were" * (saved != model_path) + "."
        )
        raise
    if saved != model_path:
        saved.unlink(missing_ok=True)
