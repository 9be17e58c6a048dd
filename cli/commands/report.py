"""`pisigma report`: one offline HTML page about any model."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..console import json_option, say, show
from ..tables import prediction_table_options

if TYPE_CHECKING:
    from ...trainer.tables import ReadOptions


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("source", metavar="[DATA]", required=False)
@click.option(
    "-o", "--output", "--out", type=Path, default="report.html", metavar="FILE", help="The page to write."
)
@click.option(
    "--train",
    metavar="FILE",
    help="The training table, to fit the baselines to.  [default: cross-validate them on DATA]",
)
@json_option
@prediction_table_options
def command(
    model_file: str,
    source: str | None,
    output: Path,
    train: str | None,
    as_json: bool,
    reading: "ReadOptions",
) -> None:
    """Write a report on MODEL as one HTML file that needs no network.

    With a labelled table DATA, it has the score, the baselines and the confusion matrix or residuals.

    \b
    Example:
      pisigma report out/model.json test.csv -o report.html
    """
    from ...model import InputError, Model
    from ...support.files import check_output, write_atomically
    from ...trainer.tables import read_for
    from ..report import report_html

    if train and not source:
        raise InputError("--train is for the baselines, which also need DATA to be scored on")
    check_output(output, [model_file, source, train])
    model, data = Model.load(model_file), {}
    for name in dict.fromkeys(filter(None, [source, train])):
        table = read_for(model, name, reading, labelled=True)
        data[name] = table.data
        for note in table.notes:
            say(note)
    scored_on = "table on standard input" if source == "-" else f"table {source}"
    page = report_html(
        model, title=model_file, training=data.get(train), test=data.get(source), scored_on=scored_on
    )
    write_atomically(output, page)
    show({"report": str(output)}, [("Written", str(output))], as_json)
