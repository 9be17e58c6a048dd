"""`pisigma flash`: a new model for a running board."""

from pathlib import Path

import click

from ..console import json_option, show
from ..link import PORT_HELP, baud_option


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.option("--port", required=True, metavar="PORT", help=PORT_HELP)
@baud_option
@json_option
def command(model_file: Path, port: str, baud: int, as_json: bool) -> None:
    """Load a model into a running board, with no new bitstream.

    The board switches over only once its core has found the image whole. It keeps the model until it loses
    power; a model given to `pisigma build` is there at every power-up.

    \b
    Example:
      pisigma flash model.json --port /dev/ttyUSB1
    """
    from ...boards.driver import Driver
    from ...model import Model

    model = Model.load(model_file)
    with Driver(port, baud) as board:
        errors = board.counters()
        board.flash(model)
    name, weights, repeats = board.identity.name, model.network.nonzero_weights, board.channel.repeats
    counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in vars(errors).items())
    summary = [
        ("Flashed", f"{weights:,} weights, checked and now serving"),
        ("Board", f"{name} on {port}"),
        ("Capacity", board.identity.capacity_text),
        ("Link", f"{repeats} requests repeated; before this, the board had counted {counts}"),
    ]
    show({"board": name, "weights": weights, "repeats": repeats, **vars(errors)}, summary, as_json)
