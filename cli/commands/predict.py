"""`pisigma predict`: one answer for each row of a table."""

from typing import TYPE_CHECKING

import click

from ..console import json_option, say, show
from ..link import port_options
from ..tables import prediction_table_options

if TYPE_CHECKING:
    from ...trainer.tables import ReadOptions


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("source", metavar="DATA")
@click.option("--scores", is_flag=True, help="Print each row's integer scores in place of its label.")
@click.option("-o", "--output", metavar="FILE", help="Write a CSV file, with a header, for a spreadsheet.")
@port_options
@json_option
@prediction_table_options
def command(
    model_file: str,
    source: str,
    scores: bool,
    output: str | None,
    port: str | None,
    baud: int,
    as_json: bool,
    reading: "ReadOptions",
) -> None:
    """Print one prediction for each row of DATA, from software or from a board.

    Labels are spelled as in training. Columns are matched by name, and the label and other columns may be
    there or not. DATA may be - for standard input.

    \b
    Example:
      pisigma predict out/model.json new-rows.csv
    """
    from ...model import Model
    from ...support.files import check_output, write_atomically
    from ...trainer.tables import read_for
    from ..answers import answers_for
    from ..predictions import as_csv, as_lines, predictions
    from ..scoring import surprise_lines

    if output is not None:
        check_output(output, [model_file, source])
    model = Model.load(model_file)
    table = read_for(model, source, reading, labelled=False)
    for line in table.notes + surprise_lines(model, table.data):
        say(line)
    answers = answers_for(model, table.data, port, baud, scores)
    frame = predictions(model, answers, scores)
    if output is not None:
        write_atomically(output, as_csv(frame))
        say(f"Wrote {output}")
    if as_json:
        result = {"scores": answers.tolist()} if scores else {"predictions": frame.to_series().to_list()}
        show({"rows": len(frame), **result}, [], as_json)
    elif output is None:
        click.echo(as_lines(frame), nl=False)
