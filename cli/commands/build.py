"""`pisigma build`: a bitstream for a board."""

from pathlib import Path

import click

from ..console import json_option, progress, show
from ..link import baud_option
from ..options import lanes_option, learn_option


@click.command()
@click.argument("model_file", metavar="[MODEL]", required=False, type=click.Path(path_type=Path))
@click.option("--board", "name", required=True, help="icebreaker, icestick, ulx3s, tangnano9k or arty-a7.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The folder to write into.")
@lanes_option
@learn_option
@baud_option
@json_option
def command(
    model_file: Path | None, name: str, out: Path, lanes: int, learn: bool, baud: int, as_json: bool
) -> None:
    """Make a bitstream that takes any model within the board's capacity.

    MODEL, if given, is there at power-up. If it has layers of gates, the bitstream gets room for those too.
    The build fails if timing does. For arty-a7 it writes sources for Vivado, which are untested. Other sizes
    of part are ulx3s-25f, ulx3s-45f, ulx3s-85f and arty-a7-100t.

    \b
    Example:
      pisigma build model.json --board icebreaker --out out
    """
    from ...boards.build import build_bitstream, check_board
    from ...model import Model

    board = check_board(name)
    model = Model.load(model_file) if model_file else None
    with progress() as report:
        build = build_bitstream(board, out, model, lanes=lanes, learn=learn, baud=baud, progress=report)
    show(build.result(), build.summary(), as_json)
