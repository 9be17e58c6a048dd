"""`pisigma reproduce`: the experiments of the source texts."""

import pkgutil
import textwrap
from contextlib import nullcontext
from pathlib import Path

import click

from ... import studies
from ...studies import STUDIES
from ..console import json_option, progress, say, show

_LIST = "\n".join(f"  {name:<14} {study.summary} [runs: {study.runs:,}]" for name, study in STUDIES.items())


@click.command(epilog=f"\b\nStudies:\n{_LIST}")
@click.argument("name", type=click.Choice(list(STUDIES), case_sensitive=False), metavar="NAME")
@click.option(
    "--runs",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help="Runs of each method. Our slower default may get fewer.  [default: as listed below]",
)
@click.option("--data", type=Path, metavar="DIR", help="The folder with the Sonar, PenDigits or MONK files.")
@click.option("--out", type=Path, default="out", metavar="DIR", help="The folder for the plots.")
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="Threads.  [default: one for each core; under MPI, one a rank]",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="The same seed gives the same results."
)
@json_option
def command(
    name: str, runs: int | None, data: Path | None, out: Path, jobs: int | None, seed: int, as_json: bool
) -> None:
    """Run a study from the source texts, with the thesis method beside our default.

    Prints Min, Max, Mean and St.D. with t-tests, and draws the plots as SVG files.

    \b
    Examples:
      pisigma reproduce parity --runs 100
      mpiexec -n 8 pisigma reproduce sonar --data uci --out plots
    """
    from ...studies.experiment import Experiment
    from ...studies.findings import LEGEND, Findings
    from ...support.files import check_output, write_together
    from ...support.plots import as_svg, styled
    from ..cluster import joined

    study = STUDIES[name]
    with joined(jobs) as workers:
        workers.on_root(lambda: check_output(out / f"{name}.svg"))
        if data and not study.reads_data and workers.rank == 0:
            say(f"{name} makes its own data, so --data is not read.")
        with progress() if workers.rank == 0 else nullcontext(lambda stage, done, total: None) as report:
            experiment = Experiment(workers, runs or study.runs, seed, data, report)
            findings: Findings = pkgutil.resolve_name(f"{studies.__name__}.{study.function}")(experiment)
    if workers.rank:
        return
    with styled():
        plots = {out / f"{stem}.svg": as_svg(draw()) for stem, draw in findings.plots.items()}
    tables = [table.result() for table in findings.tables]
    result = {"study": name, "runs": experiment.runs, "seed": seed, "notes": findings.notes, "tables": tables}
    if not as_json:
        notes = [textwrap.fill(note, 100, break_on_hyphens=False) for note in [*findings.notes, LEGEND]]
        click.echo("\n\n".join([*notes, *(table.text() for table in findings.tables)]) + "\n")
    write_together(plots)
    show(result | {"plots": list(map(str, plots))}, [("Plots", ", ".join(map(str, plots)))], as_json)
