"""The boards. Pins and clocks come from amaranth-boards, so each is a few lines here."""

from dataclasses import dataclass, replace
from typing import Self

from ..model import InputError, Network
from ..model.features import MAX_GATE_BITS
from ..model.learning import MEMBERS
from ..model.program import Capacity, ImageFormat
from ..model.program.capacity import check_rows, power_of_two

_BLOCK_BYTES = 2048
# More would only lengthen a trial, and the path through the RAM.
_MOST_POPULATION_BLOCKS = 32


@dataclass(frozen=True)
class BlockRam:
    """The RAM `blocks` that a part has left for its lanes, and the words by bits that each can be.

    A learner's ring and population take some of them, unless the part has `large_rams` for those.
    Where writes have a mask for each bit, `packs` says that the odd bits of many words can share a block.
    """

    blocks: int
    shapes: tuple[tuple[int, int], ...] = (4096, 4), (2048, 9), (1024, 18), (512, 36)
    packs: bool = False
    large_rams: bool = False

    def steps(self, capacity: Capacity, lanes: int, ring_words: int) -> int:
        """The most that fit, beside a learner if there are `ring_words`."""
        if self.large_rams or not ring_words:
            return self._steps_in(self.blocks, capacity, lanes)
        blocks = self.blocks - 2 * ring_words // _BLOCK_BYTES
        return max(
            min(
                self._steps_in(blocks - population, capacity, lanes),
                (population * _BLOCK_BYTES // MEMBERS // power_of_two(lanes) - check_rows(lanes)) * lanes,
            )
            for population in range(1, _MOST_POPULATION_BLOCKS + 1)
        )

    def left_by(self, larger: Capacity, usual: Capacity) -> Self:
        """What is left where a `larger` front end stands in place of the `usual` one."""
        return replace(self, blocks=self.blocks - self._front_end(larger) + self._front_end(usual))

    def _front_end(self, capacity: Capacity) -> int:
        """The blocks for two banks of records, two of the link's requests, and any gates' bits."""
        doubled = *ImageFormat(capacity).record_parts, capacity.input_bits
        of_bits = MAX_GATE_BITS * capacity.layers * self._holding(capacity.operands, 1)
        return of_bits + sum(self._holding(2 * capacity.operands, bits) for bits in doubled)

    def _holding(self, depth: int, bits: int) -> int:
        return min(-(-depth // words) * -(-bits // width) for words, width in self.shapes)

    def _steps_in(self, blocks: int, capacity: Capacity, lanes: int) -> int:
        """Each lane holds its steps twice, and two rows of operands."""
        bits = sum(ImageFormat(capacity).step_fields.values())
        blocks = blocks // lanes - self._holding(2 * capacity.operands, capacity.operand_bits)
        depth = max(
            words * (blocks * width // bits if self.packs else blocks // -(-bits // width))
            for words, width in self.shapes
        )
        return (depth // 2 - check_rows(lanes)) * lanes


@dataclass(frozen=True, kw_only=True)
class Board:
    """A supported FPGA board.

    `platform` is `module:class` of an Amaranth platform with a default clock, a `uart` and a `led`.

    `loader` is openFPGALoader's name for the board. Without `loads_ram`, the programmer is wired to the
    flash memory alone. `max_baud` is the limit of the board's USB bridge. A learner has a ring of
    `ring_words`, if one fits. It and more lanes leave less of the `ram` for steps.
    """

    name: str
    platform: str
    loader: str
    capacity: Capacity
    max_baud: int
    dsp: bool = True
    loads_ram: bool = True
    ring_words: int = 0
    ram: BlockRam | None = None

    def capacities(self, learn: bool, lanes: int = 1, network: Network | None = None) -> tuple[Capacity, int]:
        """The capacity and the ring's words, with or without a learner.

        A `network` that needs layers gets them, and enough operands, in exchange for steps.
        """
        if learn and not self.ring_words:
            raise InputError(
                f"the {self.name} has no room for the learner; leave out --learn, or use an icebreaker"
            )
        capacity = self.capacity.extended_for(network) if network else self.capacity
        steps, ring_words = capacity.steps, self.ring_words * learn
        if self.ram:
            steps = min(steps, self.ram.left_by(capacity, self.capacity).steps(capacity, lanes, ring_words))
        if steps < 1 and capacity != self.capacity:
            raise InputError(
                f"the {self.name} has too little RAM for this model's gates; use a larger board"
                + ", or fewer --lanes" * (lanes > 1)
            )
        if steps < 1:
            raise InputError(f"the {self.name} has too little RAM for {lanes} lanes; use fewer --lanes")
        return replace(capacity, steps=steps), ring_words


_ULX3S = Board(
    name="ulx3s",
    platform="amaranth_boards.ulx3s:ULX3S_12F_Platform",
    loader="ulx3s",
    capacity=Capacity(steps=32_766, operands=512, classes=64, terms=32, input_bits=16, gates=True),
    ram=BlockRam(52),
    max_baud=3_000_000,
    ring_words=1 << 14,
)
_ARTY = Board(
    name="arty-a7",
    platform="amaranth_boards.arty_a7:ArtyA7_35Platform",
    loader="arty_a7_35t",
    capacity=_ULX3S.capacity,
    ram=BlockRam(92),
    max_baud=12_000_000,
    ring_words=1 << 15,
)

BOARDS = {
    board.name: board
    for board in [
        Board(
            name="icebreaker",
            platform="amaranth_boards.icebreaker:ICEBreakerPlatform",
            loader="ice40_generic",
            capacity=Capacity(steps=2_302, operands=256, classes=32, terms=16, input_bits=16, gates=True),
            ram=BlockRam(24, ((256, 16), (512, 8)), packs=True, large_rams=True),
            max_baud=12_000_000,
            loads_ram=False,
            ring_words=1 << 14,
        ),
        Board(
            name="icestick",
            platform="amaranth_boards.icestick:ICEStickPlatform",
            loader="ice40_generic",
            capacity=Capacity(steps=1_534, operands=128, classes=16, terms=4, weight_bits=6),
            max_baud=12_000_000,
            dsp=False,
            loads_ram=False,
        ),
        Board(
            name="tangnano9k",
            platform="amaranth_boards.tang_nano_9k:TangNano9kPlatform",
            loader="tangnano9k",
            capacity=Capacity(steps=8_190, operands=512, classes=32, terms=16, input_bits=16, gates=True),
            ram=BlockRam(23),
            max_baud=3_000_000,
            ring_words=1 << 13,
        ),
        _ULX3S,
        *(
            replace(
                _ULX3S,
                name=f"ulx3s-{size}f",
                platform=f"amaranth_boards.ulx3s:ULX3S_{size}F_Platform",
                ram=BlockRam(blocks),
            )
            for size, blocks in [(25, 52), (45, 104), (85, 204)]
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
