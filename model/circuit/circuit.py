"""A planned circuit, its registers, and what it takes of an iCE40."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from .cells import FALSE, TRUE, Cell, Chain, Lut, Word
from .form import FrozenForm
from .pipeline import cell_stages
from .timing import balanced_period, default_period, stages_after

# nextpnr always makes one cell to drive zeros, and one for ones.
_CONSTANT_CELLS = 2
_TILE_CELLS = 8


def control_luts(stages: int, saves_luts: bool) -> int:
    """One LUT stalls the pipeline. Each valid bit has its own, or else they share one for their reset."""
    return stages and 1 + (1 if saves_luts else stages)


def control_cells(stages: int, saves_luts: bool) -> int:
    return _CONSTANT_CELLS + control_luts(stages, saves_luts) + stages * saves_luts


@dataclass(frozen=True)
class Circuit:
    """A network as cells, from the bits of its `ports` to its scores and its class.

    `ports` gives each port's input and its place in that. Where the network `decides_by_signs`, the score is
    only the sign of the reference's: -1, 0 or 1. Ports are in stage 0, and results are read after the last.
    """

    form: FrozenForm
    ports: dict[int, tuple[int, int]]
    cells: list[Cell]
    scores: list[Word]
    winner: list[int]

    @property
    def results(self) -> list[int]:
        return [*(bit for score in self.scores for bit in score.bits), *self.winner]

    @cached_property
    def stages(self) -> int:
        return max(self._timing[1], default=0) + 1 if self.form.stages is None else self.form.stages

    @cached_property
    def staged(self) -> list[tuple[Cell, int]]:
        """Each cell and its stage."""
        if self.stages < 2:
            return [(cell, 0) for cell in self.cells]
        return list(
            zip(self.cells, cell_stages(self.cells, self.results, self.stages, *self._timing), strict=True)
        )

    @cached_property
    def _timing(self) -> tuple[int, list[int]]:
        """The period, and the fewest stages that must follow each cell's."""
        stages = self.form.stages
        period = balanced_period(self.cells, stages) if stages else default_period(self.cells)
        return period, stages_after(self.cells, period)

    @cached_property
    def read_in(self) -> dict[int, set[int]]:
        """The stages that read each bit."""
        stages = defaultdict(set)
        for cell, stage in self.staged:
            for bit in cell.inputs:
                stages[bit].add(stage)
        for bit in self.results:
            stages[bit].add(self.stages)
        return {bit: own for bit, own in stages.items() if bit > TRUE}

    @property
    def luts(self) -> int:
        """The LUT4s after synthesis, with the handshake's."""
        own = sum(1 if isinstance(cell, Lut) else sum(map(bool, cell.sums)) for cell in self.cells)
        return own + control_luts(self.stages, self.form.saves_luts)

    @cached_property
    def logic_cells(self) -> int:
        """The cells after packing, with the handshake's."""
        count = control_cells(self.stages, self.form.saves_luts) - self._lodgers()
        count += sum(max(self.read_in.get(bit, [0])) for bit in self.ports)
        for cell, stage in self.staged:
            bare = FALSE
            if isinstance(cell, Chain):
                bare = cell.carry_out
                count += len(cell.sums) + bool(bare)
            else:
                count += 1
            for bit in cell.outputs:
                stages = self.read_in[bit]
                count += max(stages) - stage - (stage not in stages and bit != bare)
        return count

    @property
    def doubtful_cells(self) -> int:
        """How many more cells packing may take, as it depends on pins and orders that synthesis picks."""
        chains = [(cell, stage) for cell, stage in self.staged if isinstance(cell, Chain)]
        pairs = Counter(
            (a, b, stage)
            for chain, stage in chains
            for a, b, total in zip(chain.left, chain.right, chain.sums, strict=True)
            if total
        )
        firsts = {(chain.left[0], chain.right[0], stage) for chain, stage in chains}
        lefts = {a for a, _, _ in firsts}
        rivals = {
            (a, b, stage)
            for cell, stage in self.staged
            if isinstance(cell, Lut) and len(cell.inputs) > 2
            for a in lefts.intersection(cell.inputs)
            for b in cell.inputs
            if a != b
        }
        count = 0
        for chain, stage in chains:
            # nextpnr finds a chain's first LUT by its two operands, and fails if another LUT has them too.
            first = chain.left[0], chain.right[0], stage
            count += 2 if pairs[first] > bool(chain.sums[0]) else first in rivals and bool(chain.sums[0])
            # A tile has inputs for eight full LUTs, and none to spare for an enable that is not global.
            if chain.enable != TRUE and any(max(self.read_in[bit]) > stage for bit in chain.outputs):
                count += 2 * (len(chain.sums) // _TILE_CELLS)
        return count

    def _lodgers(self) -> int:
        """nextpnr moves a LUT of one or two inputs into a cell that it feeds and that holds only a carry."""
        small = {
            cell.output: stage
            for cell, stage in self.staged
            if isinstance(cell, Lut) and 0 < len(cell.inputs) <= 2
        }
        homes = [
            {bit for bit in (a, b) if small.get(bit) == stage}
            for cell, stage in self.staged
            if isinstance(cell, Chain)
            for a, b, total in zip(cell.left, cell.right, cell.sums, strict=True)
            if not total
        ]
        offers = Counter(bit for home in homes for bit in home)
        # Where homes compete for LUTs the order decides, so count only what every order gives.
        sure = sum(any(offers[bit] == 1 for bit in home) for home in homes)
        return max(sure, len({bit for home in homes if len(home) == 1 for bit in home}))
