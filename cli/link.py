"""The options of the commands that reach a board over the serial link."""

import click

from ..boards import DEFAULT_BAUD
from .options import Command

PORT_HELP = "A board's serial port, such as /dev/ttyUSB1, or the port that `pisigma board` prints."

baud_option = click.option(
    "--baud", type=click.IntRange(1200, 12_000_000), default=DEFAULT_BAUD, help="The bitstream's UART rate."
)


def port_options(command: Command) -> Command:
    return click.option("--port", metavar="PORT", help=PORT_HELP)(baud_option(command))
