"""`pisigma train`: a model from a table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ..console import json_option, show
from ..tables import training_table_options
from ..training_options import counted_core_options, training_options


@click.command("train")
@click.argument("data")
@click.option(
    "-o",
    "--output",
    "--out",
    type=Path,
    default="model.json",
    metavar="MODEL",
    help="The model file to write.",
)
@click.option(
    "--capacity",
    metavar="N|Nx|steps=N,operands=N",
    help="With --like, the --capacity that the core was written with.",
)
@json_option
@training_table_options
@training_options
@counted_core_options
def command(
    data: str, output: Path, capacity: str | None, as_json: bool, counted_core: dict[str, Any], **options: Any
) -> None:
    """Train a model on DATA, alone or under mpiexec.

    DATA is a table, or one of scikit-learn's digits, wine, breast_cancer, iris and diabetes.

    \b
    Examples:
      pisigma train readings.csv --label fault -o model.json
      pisigma train more-readings.csv --like model.json -o update.json
      pisigma train adc.csv --max-cells 300 --raw-inputs --raw-range 0:255 --no-scores
      mpiexec -n 64 pisigma train readings.csv --checkpoint run.ckpt -o model.json
    """
    from ..training import train_and_save

    options["settings"] = replace(options["settings"], capacity=capacity, **counted_core).checked()
    if trained := train_and_save(data, [output], **options):
        show(trained.result, [*trained.summary, ("Written", str(trained.path))], as_json)
