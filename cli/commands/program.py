"""`pisigma program`: the upload of a bitstream to a board."""

import shlex
from pathlib import Path

import click

from ..console import json_option, say, show


@click.command()
@click.argument("path", metavar="BITSTREAM", type=click.Path(exists=True, path_type=Path))
@click.option("--board", "name", help="The board, if the file's name does not give it.")
@click.option(
    "--flash/--ram",
    "to_flash",
    default=None,
    help="Flash memory lasts through a power cut. The default is RAM, on boards that can load it.",
)
@click.option("--dry-run", is_flag=True, help="Print the openFPGALoader command, and do not run it.")
@json_option
def command(path: Path, name: str | None, to_flash: bool | None, dry_run: bool, as_json: bool) -> None:
    """Send a bitstream to a board, with openFPGALoader.

    BITSTREAM is a file that `pisigma build` wrote, or its folder. To change only the model, use
    `pisigma flash`.

    \b
    Example:
      pisigma program out --flash
    """
    from ...boards.definitions import find_board
    from ...boards.programmer import find_bitstream, loader_command, run_loader

    bitstream, board = find_bitstream(path, find_board(name) if name else None)
    if to_flash is None and not board.loads_ram:
        say(f"The {board.name} loads only from its flash memory, so the bitstream goes there.")
        to_flash = True
    loader, memory = loader_command(bitstream, board, bool(to_flash)), "flash" if to_flash else "ram"
    if not dry_run:
        run_loader(loader)
    result = {"board": board.name, "bitstream": str(bitstream), "memory": memory, "command": loader}
    show(result, [("Would run" if dry_run else "Ran", shlex.join(loader))], as_json)
