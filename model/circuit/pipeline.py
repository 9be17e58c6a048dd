"""The choice of each cell's stage, so that the registers between the stages take the fewest logic cells.

A logic cell has one output, its LUT's or its register's. So a register is free behind a LUT that is read
only in later stages, and any other takes a cell. Each boundary in turn is a minimum cut under that cost.
"""

from collections.abc import Sequence

import numpy as np

from .cells import TRUE, Cell, Chain
from .timing import arrivals

_BEFORE, _AFTER = 0, 1
_UNCUT = 1 << 24


def cell_stages(
    cells: Sequence[Cell], results: Sequence[int], stages: int, period: int, after: Sequence[int]
) -> list[int]:
    """Each cell's stage, from 0. At this `period`, at least so many stages must come `after` each cell's."""
    if not cells:
        return []
    nets, inputs = _Nets(cells, results), [cell.inputs for cell in cells]
    outputs = [cell.outputs for cell in cells]
    last = stages - 1 - np.array(after)
    chosen = np.full(len(cells), stages - 1)
    for stage in range(stages - 1):
        times: dict[int, int] = {}
        unready = {bit for at in np.flatnonzero(chosen >= stage).tolist() for bit in outputs[at]}
        free, due = np.zeros(len(cells), bool), (last == stage) & (chosen >= stage)
        for at in np.flatnonzero(chosen >= stage).tolist():
            if unready.isdisjoint(inputs[at]):
                ready = arrivals(cells[at], times)
                if due[at] or max(ready) <= period:
                    times.update(zip(outputs[at], ready, strict=True))
                    unready.difference_update(outputs[at])
                    free[at] = not due[at]
        chosen[due | nets.cheapest(chosen < stage, due, free)] = stage
    return chosen.tolist()


class _Nets:
    """Who gives and who reads each bit. After the cells come two more members: the ports and the results."""

    def __init__(self, cells: Sequence[Cell], results: Sequence[int]) -> None:
        ports, ends = len(cells), len(cells) + 1
        givers = {bit: at for at, cell in enumerate(cells) for bit in cell.outputs}
        bare = {cell.carry_out for cell in cells if isinstance(cell, Chain)}
        reads = [(bit, at) for at, cell in enumerate(cells) for bit in set(cell.inputs)]
        bits, self.reader = (
            np.array(reads + [(bit, ends) for bit in results if bit > TRUE], int).reshape(-1, 2).T
        )
        bits, self.net = np.unique(bits, return_inverse=True)
        self.giver = np.array([givers.get(bit, ports) for bit in bits.tolist()], int)
        self.has_no_lut = (self.giver == ports) | np.isin(bits, list(bare))

    def cheapest(self, earlier: np.ndarray, due: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Which `free` cells to put in the stage of those that are `due`: of equal cuts, the latest."""
        if not free.any():
            return free
        # Loading SciPy takes longer than planning most circuits, and one stage needs none of it.
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import breadth_first_order, maximum_flow

        count, nets = int(free.sum()), len(self.giver)
        node = np.append(np.where(earlier | due, _BEFORE, _AFTER), [_BEFORE, _AFTER])
        node[np.flatnonzero(free)] = 2 + np.arange(count)
        reader, giver = node[self.reader], node[self.giver]
        is_open = (np.bincount(self.net, reader > _AFTER, nets) > 0) | (giver > _AFTER)
        opened, reads = np.flatnonzero(is_open), is_open[self.net]
        # A net costs a cell if its `some` node is before the cut and its `every` node after it.
        some = 2 + count + 2 * (np.cumsum(is_open) - 1)
        every, net, reader = some + 1, self.net[reads], reader[reads]
        never_free = np.flatnonzero(is_open & (self.has_no_lut | np.append(earlier, True)[self.giver]))
        # An edge that may not be cut says that its head is before the cut if its tail is.
        tails = np.concatenate([some[opened], reader, every[net], reader, giver[never_free]])
        heads = np.concatenate([every[opened], some[net], reader, giver[net], some[never_free]])
        sizes = np.where(np.arange(len(tails)) < len(opened), 1, _UNCUT)
        useful, size = (tails != heads) & (tails != _AFTER) & (heads != _BEFORE), 2 + count + 2 * len(opened)
        graph = csr_array(
            (sizes[useful], (tails[useful].astype(np.int32), heads[useful].astype(np.int32))), (size, size)
        )
        graph.data = graph.data.clip(max=_UNCUT).astype(np.int32)
        spare = csr_array((graph - maximum_flow(graph, _BEFORE, _AFTER).flow).T > 0)
        is_after = np.zeros(size, bool)
        is_after[breadth_first_order(spare, _AFTER, return_predecessors=False)] = True
        return free & ~is_after[node[:-2]]
