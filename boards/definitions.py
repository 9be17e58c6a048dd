"""The boards. Pins and clocks come from amaranth-boards, so each is a few lines here."""

from dataclasses import dataclass, replace

from ..hdl.flashable.capacity import Capacity
from ..model import InputError


@dataclass(frozen=True, kw_only=True)
class Board:
    """A supported FPGA board.

    `platform` is `module:class` of an Amaranth platform with a default clock, a `uart` and a `led`.

    `loader` is openFPGALoader's name for the board. Without `loads_ram`, the programmer is wired to the
    flash memory alone. `max_baud` is the limit of the board's USB bridge. A learner has a ring of
    `ring_words`, if one fits, and its population may cut the capacity to `learning_weights`.
    """

    name: str
    platform: str
    loader: str
    capacity: Capacity
    max_baud: int
    dsp: bool = True
    loads_ram: bool = True
    ring_words: int = 0
    learning_weights: int | None = None

    def capacities(self, learn: bool) -> tuple[Capacity, int]:
        """The capacity and the ring's words, with or without a learner."""
        if not learn:
            return self.capacity, 0
        if not self.ring_words:
            raise InputError(
                f"the {self.name} has no room for the learner; leave out --learn, or use an icebreaker"
            )
        return replace(self.capacity, weights=self.learning_weights or self.capacity.weights), self.ring_words


_ULX3S = Board(
    name="ulx3s",
    platform="amaranth_boards.ulx3s:ULX3S_12F_Platform",
    loader="ulx3s",
    capacity=Capacity(inputs=250, links=128, weights=15_000, classes=64, order=8, terms=32, input_bits=16),
    max_baud=3_000_000,
    ring_words=1 << 14,
    learning_weights=1_400,
)
_ARTY = Board(
    name="arty-a7",
    platform="amaranth_boards.arty_a7:ArtyA7_35Platform",
    loader="arty_a7_35t",
    capacity=_ULX3S.capacity,
    max_baud=12_000_000,
    ring_words=1 << 15,
    learning_weights=3_400,
)

BOARDS = {
    board.name: board
    for board in [
        Board(
            name="icebreaker",
            platform="amaranth_boards.icebreaker:ICEBreakerPlatform",
            loader="ice40_generic",
            capacity=Capacity(inputs=128, links=64, weights=3_600, classes=32, order=8, terms=16),
            max_baud=12_000_000,
            loads_ram=False,
            ring_words=1 << 14,
        ),
        Board(
            name="icestick",
            platform="amaranth_boards.icestick:ICEStickPlatform",
            loader="ice40_generic",
            capacity=Capacity(
                inputs=63, links=32, weights=1_800, classes=16, order=8, terms=4, weight_bits=6
            ),
            max_baud=12_000_000,
            dsp=False,
            loads_ram=False,
        ),
        Board(
            name="tangnano9k",
            platform="amaranth_boards.tang_nano_9k:TangNano9kPlatform",
            loader="tangnano9k",
            capacity=Capacity(inputs=128, links=64, weights=15_000, classes=32, order=8, terms=16),
            max_baud=3_000_000,
            ring_words=1 << 13,
            learning_weights=1_800,
        ),
        _ULX3S,
        *(
            replace(_ULX3S, name=f"ulx3s-{size}f", platform=f"amaranth_boards.ulx3s:ULX3S_{size}F_Platform")
            for size in (25, 45, 85)
        ),
        _ARTY,
        replace(
            _ARTY,
            name="arty-a7-100t",
            platform="amaranth_boards.arty_a7:ArtyA7_100Platform",
            loader="arty_a7_100t",
        ),
    ]
}


def find_board(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise InputError(f"there is no board {name!r}. Choose from {', '.join(BOARDS)}")
    return BOARDS[name.lower()]
