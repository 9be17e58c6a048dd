"""Gradient boosting of shallow trees, whose paths are the gates worth trying."""

# Numba's scalars stand where the annotations say int and float.
# pyright: reportArgumentType=false, reportReturnType=false

from typing import NamedTuple

import numpy as np

from .descent import ABOVE, INPUT, SENSE
from .random_numbers import below, uniform
from .target import inline, kernel, routine

BINS, DEPTH = 256, 4
# Node 1 is the root, and node n has the children 2n and 2n + 1, of which the second is above the cut.
NODES = 2 << DEPTH
_RIDGE, _SHRINKAGE = 2.0, 0.5
# A tree sees this share of the rows. Those that are surer than `_SURE` are sampled further.
_ROW_SHARE, _SURE = 0.8, 0.05


class Levels(NamedTuple):
    """The inputs as [input, row] `ranks` among their `counts` levels, and each [input, rank] level's ends."""

    ranks: np.ndarray
    counts: np.ndarray
    bottoms: np.ndarray
    tops: np.ndarray


class Forest(NamedTuple):
    """For each split [tree, node], the gate to its better child and its merit. A tree has one output."""

    gates: np.ndarray
    merits: np.ndarray
    outputs: np.ndarray


class Nursery(NamedTuple):
    """Room to grow a tree. A pair is a slope over a bend, in fixed point, so that one addition sums both."""

    sources: np.ndarray
    rows: np.ndarray
    pairs: np.ndarray
    nodes: np.ndarray
    histograms: np.ndarray
    cut_gains: np.ndarray
    totals: np.ndarray
    gains: np.ndarray
    inputs: np.ndarray
    cuts: np.ndarray
    aboves: np.ndarray


def nursery(inputs: int, rows: int) -> Nursery:
    return Nursery(
        np.arange(inputs),
        np.zeros(rows, np.uint32),
        np.zeros(rows, np.int64),
        np.zeros(rows, np.uint8),
        np.zeros((NODES // 2, BINS), np.int64),
        np.zeros(BINS, np.float32),
        np.zeros(NODES, np.int64),
        np.zeros(NODES, np.float32),
        *np.zeros((3, NODES), np.int64),
    )


@inline
def _value(pair: int, ridge: float) -> float:
    """Newton's step for the rows whose sum this is, with its sign reversed."""
    return np.float32(np.int32(pair >> 32)) / (np.float32(np.int32(pair)) + ridge)


@inline
def _merit(pair: int, ridge: float) -> float:
    return np.float32(np.int32(pair >> 32)) * _value(pair, ridge)


@inline
def _doubt(slope: float, bend: float) -> float:
    return min(max((abs(slope) + bend) * (1 / _SURE), 0.02), 1.0)


@routine
def _try_cuts(levels: Levels, room: Nursery, node: int, source: int, ridge: float) -> None:
    """A cut lies midway between two levels that hold rows. This also empties the histogram."""
    sums, gains, count, total = room.histograms[node], room.cut_gains, levels.counts[source], 0
    for rank in range(count):
        total += sums[rank]
        sums[rank] = total
    whole, better = _merit(total, ridge), 0
    for rank in range(count):
        gains[rank] = _merit(sums[rank], ridge) + _merit(total - sums[rank], ridge) - whole
    least = room.gains[node]
    for rank in range(count):
        better += gains[rank] > least
    if better:
        cut = after = gains[:count].argmax()
        while sums[after] == sums[cut]:
            after += 1
        room.gains[node], room.inputs[node], room.cuts[node] = gains[cut], source, cut
        room.aboves[node] = (levels.tops[source, cut] + levels.bottoms[source, after] - 1) >> 1
    sums[:count] = 0


@routine
def _grow(
    levels: Levels, first: int, room: Nursery, count: int, sources: int, depth: int, ridge: float
) -> None:
    """A tree on the first `count` rows and the first `sources` of the nursery."""
    rows, pairs, nodes, histograms = room.rows, room.pairs, room.nodes, room.histograms
    room.gains[:], room.totals[:], nodes[:count] = 0, 0, 1
    room.totals[1] = pairs[:count].sum()
    for level in range(depth):
        for source in room.sources[:sources]:
            ranks = levels.ranks[source, first:]
            for place in range(count):
                histograms[nodes[place], ranks[rows[place]]] += pairs[place]
            for node in range(1 << level, 2 << level):
                if room.totals[node]:
                    _try_cuts(levels, room, node, source, ridge)
        for place in range(count):
            node = nodes[place]
            above = levels.ranks[room.inputs[node], first + rows[place]] > room.cuts[node]
            nodes[place] = 2 * node + (above & (room.gains[node] > 0))
            room.totals[nodes[place]] += pairs[place]


@routine
def _write_path(room: Nursery, node: int, gate: np.ndarray) -> None:
    """The literals that lead to a node, in order. Of two on one side of an input, the later stays."""
    count = 0
    while node > 1:
        source, sense, place = room.inputs[node >> 1], 2 * (node & 1) - 1, 0
        while place < count and 3 * gate[place, INPUT] + gate[place, SENSE] < 3 * source + sense:
            place += 1
        if gate[place, INPUT] != source or gate[place, SENSE] != sense:
            for later in range(count, place, -1):
                for field in range(3):
                    gate[later, field] = gate[later - 1, field]
            gate[place, INPUT], gate[place, ABOVE], gate[place, SENSE] = source, room.aboves[node >> 1], sense
            count += 1
        node >>= 1


@routine
def _most_wrong(wrong: np.ndarray, random: np.ndarray) -> int:
    """An output, drawn in proportion to its `wrong`."""
    left = uniform(random) * wrong.sum()
    for output in range(len(wrong)):
        left -= wrong[output]
        if left < 0:
            return output
    return len(wrong) - 1


@kernel
def boost(
    levels: Levels,
    first: int,
    slopes: np.ndarray,
    bends: np.ndarray,
    wrong: np.ndarray,
    sources: int,
    depth: int,
    random: np.ndarray,
    room: Nursery,
    forest: Forest,
) -> None:
    """Fill the zeroed `forest` with trees of so many `sources` each.

    `slopes` and `bends` are the loss's [output, place] derivatives on the rows from `first` on. `wrong`
    has each output's sum of squared slopes.
    """
    for tree in range(len(forest.outputs)):
        output = forest.outputs[tree] = _most_wrong(wrong, random)
        slope, bend, count, mass = slopes[output], bends[output], 0, 0.0
        for place in range(len(slope)):
            chance = _doubt(slope[place], bend[place])
            room.rows[count] = place
            is_taken = uniform(random) < _ROW_SHARE * chance
            count, mass = count + is_taken, mass + is_taken * (abs(slope[place]) + bend[place]) / chance
        one = 2.0**30 / (mass + 1)
        for taken in range(count):
            place = room.rows[taken]
            stake = one / _doubt(slope[place], bend[place])
            room.pairs[taken] = (int(slope[place] * stake) << 32) + int(bend[place] * stake) + 1
        for place in range(sources):
            other = place + below(random, len(room.sources) - place)
            room.sources[place], room.sources[other] = room.sources[other], room.sources[place]
        ridge = np.float32(_RIDGE * one)
        _grow(levels, first, room, count, sources, depth, ridge)
        for node in range(1, 1 << depth):
            if room.gains[node] > 0:
                low, high = _merit(room.totals[2 * node], ridge), _merit(room.totals[2 * node + 1], ridge)
                # A core without gates has only thresholds, which are on above their cut.
                _write_path(room, 2 * node + (high > low or depth == 1), forest.gates[tree, node])
                forest.merits[tree, node] = room.gains[node] / one / (int(np.log2(node)) + 2)
        for taken in range(count):
            place = room.rows[taken]
            before = slope[place]
            slope[place] -= _SHRINKAGE * bend[place] * _value(room.totals[room.nodes[taken]], ridge)
            wrong[output] += slope[place] ** 2 - before**2
