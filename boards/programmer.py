"""The call to openFPGALoader that sends a bitstream to a board."""

import shutil
from pathlib import Path

from ..model import CheckError, InputError
from ..support.tools import ToolError, run_tool
from .build import file_stem, platform_of
from .definitions import BOARDS, Board
from .toolchains import TOOLCHAINS

TIME_LIMIT_SECONDS = 600


def find_bitstream(path: Path, board: Board | None) -> tuple[Path, Board]:
    """A bitstream and its board, from its file or its folder. `build` puts the board in the file's name."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    by_stem = {file_stem(known): known for known in BOARDS.values()}
    found = [
        (file, owner)
        for file in files
        if (owner := by_stem.get(file.stem, None if path.is_dir() else board))
        and file.suffix == _suffix(owner)
        and board in (None, owner)
    ]
    if len(found) > 1:
        raise InputError(f"{path} holds bitstreams for several boards: choose one with --board")
    if not found:
        kind = f"a {_suffix(board)} bitstream for the {board.name}" if board else "a known board's bitstream"
        advice = "Make one with `pisigma build`" + ("" if board else ", or give its file and --board")
        raise InputError(f"found nothing at {path} that is {kind}. {advice}")
    return found[0]


def loader_command(bitstream: Path, board: Board, to_flash: bool) -> list[str]:
    if not (to_flash or board.loads_ram):
        raise InputError(f"the {board.name}'s programmer is wired to its flash memory alone: use --flash")
    target = "--write-flash" if to_flash else "--write-sram"
    return ["openFPGALoader", "--board", board.loader, target, str(bitstream.absolute())]


def run_loader(command: list[str]) -> None:
    if not shutil.which(command[0]):
        raise CheckError("openFPGALoader is not installed. On Debian: sudo apt install openfpgaloader")
    try:
        run_tool(command[0], command, seconds=TIME_LIMIT_SECONDS, shown=True)
    except ToolError as error:
        if error.status is None:
            raise
        raise CheckError(
            f"{error}. Check that the board is plugged in, "
            "and that openFPGALoader's udev rules give you access to it"
        ) from None


def _suffix(board: Board) -> str:
    toolchain = TOOLCHAINS.get(platform_of(board).toolchain)
    return toolchain.suffix if toolchain else ".bit"
