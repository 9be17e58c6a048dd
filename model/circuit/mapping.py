"""From a graph's gates and adders to the cells of an iCE40.

In the result, a cell reads only bits that a port or an earlier cell gives in just that polarity.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from .cells import FALSE, TRUE, Cell, Chain, Lut
from .graph import Graph
from .truth import ALWAYS, INPUT_TABLES, LUT_INPUTS, composed, essential

# Timing analysis follows a carry through all the adders of a joined chain, though no signal does.
_MOST_JOINED_PLACES = 16
_SHORTEST_CHAIN = 3


def mapped(graph: Graph, results: Sequence[int]) -> list[Cell]:
    """The cells that give the `results`, each after those that it reads. This uses up the graph."""
    cells = _live(_merged(_live(graph.cells, results), results), results)
    cells = _in_polarity(cells, results, set(graph.ports))
    cells = [_fed(cell) if isinstance(cell, Chain) else cell for cell in cells]
    return cells if graph.saves_luts else _joined(cells)


def _live(cells: Sequence[Cell], results: Sequence[int]) -> list[Cell]:
    """Without the cells, and the tops of chains, that the results do not need."""
    live, kept = {bit & ~1 for bit in results if bit > TRUE}, []
    for cell in reversed(cells):
        if isinstance(cell, Lut):
            if cell.output in live:
                live.update(cell.inputs)
                kept.append(cell)
        elif not live.isdisjoint(cell.outputs):
            sums = [bit if bit in live else FALSE for bit in cell.sums]
            if cell.carry_out not in live:
                cell.carry_out = FALSE
                while not sums[-1]:
                    sums.pop()
            cell.left, cell.right, cell.sums = cell.left[: len(sums)], cell.right[: len(sums)], tuple(sums)
            live.update([bit & ~1 for bit in cell.inputs])
            kept.append(cell)
    return kept[::-1]


def _merged(cells: list[Cell], results: Sequence[int]) -> list[Cell]:
    """Each LUT goes into those that read it, if it fits them all. That leaves it unread."""
    pinned = {bit & ~1 for bit in results}
    readers: dict[int, list[Lut]] = defaultdict(list)
    for cell in cells:
        if isinstance(cell, Lut):
            for wire in cell.inputs:
                readers[wire].append(cell)
        else:
            pinned.update([bit & ~1 for bit in cell.inputs])
    waiting = [cell for cell in cells if isinstance(cell, Lut) and cell.output not in pinned]
    # A LUT with one reader takes the least room, so those go first. A merge can make room for another.
    for most_readers in 1, len(cells), len(cells):
        left = []
        for lut in waiting:
            own = readers[lut.output]
            if len(own) > most_readers or any(len({*r.inputs, *lut.inputs}) > LUT_INPUTS + 1 for r in own):
                left.append(lut)
                continue
            for wire in lut.inputs:
                readers[wire].remove(lut)
            for reader in own[:]:
                for wire in reader.inputs:
                    readers[wire].remove(reader)
                _absorb(reader, lut)
                for wire in reader.inputs:
                    readers[wire].append(reader)
        waiting = left
    return cells


def _absorb(reader: Lut, lut: Lut) -> None:
    support = sorted({*reader.inputs, *lut.inputs} - {lut.output})
    tables = dict(zip(support, INPUT_TABLES, strict=False))
    tables[lut.output] = composed(lut.table, tuple([tables[wire] for wire in lut.inputs]))
    places, reader.table = essential(composed(reader.table, tuple([tables[wire] for wire in reader.inputs])))
    reader.inputs = tuple([support[place] for place in places])


def _in_polarity(cells: list[Cell], results: Sequence[int], ports: set[int]) -> list[Cell]:
    """Each LUT gives the polarity that chains and results need. Where they need both, an inverter follows."""
    exact = set(results)
    for cell in cells:
        if isinstance(cell, Chain):
            exact.update(cell.inputs)
    exact -= {FALSE, TRUE}
    flipped: set[int] = set()
    made: list[Cell] = [Lut("inverse", (bit,), 0b01, bit ^ 1) for bit in sorted(ports) if bit ^ 1 in exact]
    for cell in cells:
        made.append(cell)
        for wire in cell.outputs:
            if wire ^ 1 not in exact:
                continue
            if wire in exact or (isinstance(cell, Chain) and wire == cell.carry_out):
                made.append(Lut("inverse", (wire,), 0b01, wire ^ 1))
            else:
                flipped.add(wire)
        if isinstance(cell, Chain):
            cell.sums = tuple([bit ^ (bit in flipped) for bit in cell.sums])
        elif cell.output in flipped or not flipped.isdisjoint(cell.inputs):
            tables = [
                own ^ ALWAYS * (bit in flipped) for bit, own in zip(cell.inputs, INPUT_TABLES, strict=False)
            ]
            table = composed(cell.table, tuple(tables)) ^ ALWAYS * (cell.output in flipped)
            cell.table = table & (1 << (1 << len(tables))) - 1
            cell.inputs = tuple([bit ^ (bit in flipped) for bit in cell.inputs])
            cell.output ^= cell.output in flipped
    return made


def _fed(chain: Chain) -> Chain:
    """With a constant carry in. Any other enters through a place that adds it to itself."""
    count = max(chain.carry > TRUE, _SHORTEST_CHAIN - len(chain.sums) - bool(chain.carry_out))
    if not count:
        return chain
    feed = (chain.carry,) * count
    return replace(
        chain,
        left=feed + chain.left,
        right=feed + chain.right,
        carry=FALSE,
        sums=(FALSE,) * count + chain.sums,
    )


def _joined(cells: list[Cell]) -> list[Cell]:
    """With short chains end to end, so that the cell that gives one's carry out takes the next one's in.

    Those that are joined have equally many chains before them, so none of them depends on another.
    """
    levels: dict[int, tuple[int, int]] = {}
    ranked: list[tuple[tuple[int, int], Cell]] = []
    for cell in cells:
        chains, luts = max([levels.get(bit, (0, 0)) for bit in cell.inputs], default=(0, 0))
        rank = (chains + 1, 0) if isinstance(cell, Chain) else (chains, luts + 1)
        for bit in cell.outputs:
            levels[bit] = rank
        ranked.append((rank, cell))
    made: list[Cell] = []
    level, ends = 0, []
    for (chains, _), cell in sorted(ranked, key=lambda pair: pair[0]):
        if chains != level:
            level, ends = chains, []
        if isinstance(cell, Chain) and cell.enable == TRUE:
            room = _MOST_JOINED_PLACES - len(cell.sums) + 1
            is_fed = cell.left[0] == cell.right[0] and not cell.sums[0]
            if is_fed and (end := next((end for end in ends[-4:] if len(end.sums) <= room), None)):
                end.left, end.right = end.left[:-1] + cell.left, end.right[:-1] + cell.right
                end.sums += cell.sums[1:]
                if cell.left[-1] or cell.right[-1]:
                    ends.remove(end)
                continue
            if not (cell.left[-1] or cell.right[-1]):
                ends.append(cell)
        made.append(cell)
    return made
