"""From a graph's gates and adders to the cells of an iCE40.

In the result, a cell reads only bits that a port or an earlier cell gives in just that polarity.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from .cells import FALSE, TRUE, Cell, Chain, Lut
from .graph import Graph
from .truth import ALWAYS, INPUT_TABLES, LUT_INPUTS, composed, essential

# Synthesis makes LUTs of an adder with fewer places.
_SHORTEST_CHAIN = 3


def mapped(graph: Graph, results: Sequence[int]) -> list[Cell]:
    """The cells that give the `results`, each after those that it reads. This uses up the graph."""
    cells = _live(_merged(_live(graph.cells, results), results), results)
    cells = _in_polarity(cells, results, set(graph.ports))
    return [_fed(cell) if isinstance(cell, Chain) else cell for cell in cells]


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
    """With a constant carry in. Any other enters through a place of its own, which adds one to it.

    A place that added it to itself could also end the chain before. But nextpnr's router can loop for ever on
    a net that is both of a carry's operands.
    """
    left, right, carry = chain.left, chain.right, chain.carry
    if carry > TRUE:
        left, right, carry = (carry, *left), (FALSE, *right), TRUE
    # Places of a one and a zero pass the carry on.
    padding = max(_SHORTEST_CHAIN - len(left) - bool(chain.carry_out), 0)
    left, right = (TRUE,) * padding + left, (FALSE,) * padding + right
    sums = (FALSE,) * (len(left) - len(chain.sums)) + chain.sums
    return replace(chain, left=left, right=right, carry=carry, sums=sums)
