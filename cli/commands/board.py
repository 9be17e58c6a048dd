"""`pisigma board`: a virtual board on a local port."""

import json
import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from ..console import json_option, say
from ..options import lanes_option, learn_option


@click.command()
@click.argument("model_file", metavar="[MODEL]", required=False, type=click.Path(path_type=Path))
@click.option("--board", "name", help="Take this real board's capacity, in place of a large one.")
@lanes_option
@learn_option
@click.option("--pty", is_flag=True, help="Appear as a serial device, in place of a loopback port.")
@json_option
def command(
    model_file: Path | None, name: str | None, lanes: int, learn: bool, pty: bool, as_json: bool
) -> None:
    """Run a virtual board: a bitstream's gateware in compiled simulation.

    The first line printed is its port, for the --port of other commands. It starts with MODEL, if given, and
    runs until Ctrl-C.

    \b
    Example:
      pisigma board model.json
    """
    from ...boards.definitions import find_board
    from ...boards.driver import Driver
    from ...hdl.link.image import BoardImage
    from ...model import Model
    from ...sim.virtual import CAPACITY, RING_WORDS, VirtualBoard, virtual_identity
    from ...sim.virtual_ports import serve_pty, serve_socket

    like = find_board(name) if name else None
    model = Model.load(model_file) if model_file else None
    if like:
        capacity, ring_words = like.capacities(learn, lanes, model and model.network)
    else:
        capacity, ring_words = CAPACITY.extended_for(model.network) if model else CAPACITY, RING_WORDS * learn
    if model:
        # One that does not fit is refused before the compiler starts.
        BoardImage(virtual_identity(capacity, lanes), model)
    # A shell starts a background job with SIGINT ignored, so that one is set too.
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.default_int_handler)

    # A program that reads both streams from one pipe must still find the port on the first line.
    watched = sys.stderr.isatty()
    board = VirtualBoard.create(
        capacity,
        lanes=lanes,
        ring_words=ring_words,
        dsp=not like or like.dsp,
        report=say if watched else lambda stage: None,
    )
    driver = Driver(board)
    if model:
        driver.flash(model)

    def announce(port: str) -> None:
        click.echo(json.dumps({"port": port, "capacity": driver.identity.limits}) if as_json else port)
        say(f"A virtual board for {driver.identity.capacity_text}. Ctrl-C stops it.")

    with suppress(KeyboardInterrupt):
        (serve_pty if pty else serve_socket)(board, announce)
