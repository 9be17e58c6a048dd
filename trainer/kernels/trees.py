"""One round of gradient boosting: a tree of depth four, whose paths are the gates worth trying."""

from typing import NamedTuple

import numpy as np

from .target import kernel, routine

BINS, DEPTH = 256, 4
# Node 1 is the root, and node n has the children 2n and 2n + 1, of which the second is above the cut.
NODES = 2 << DEPTH


class Tree(NamedTuple):
    """Each node's split, and its rows' sums. A node that is not split has a `gains` of 0."""

    inputs: np.ndarray
    cuts: np.ndarray
    gains: np.ndarray
    slopes: np.ndarray
    bends: np.ndarray


@routine
def _try_cuts(tree: Tree, node: int, source: int, histogram: np.ndarray, ridge: float) -> None:
    """A cut lies midway between two bins that hold rows. This also empties the histogram."""
    slope, bend = tree.slopes[node], tree.bends[node]
    whole, low_slope, low_bend, last = slope * slope / (bend + ridge), 0.0, 0.0, -1
    for place in range(BINS):
        if not histogram[place, 1]:
            continue
        gain = (
            low_slope**2 / (low_bend + ridge) + (slope - low_slope) ** 2 / (bend - low_bend + ridge) - whole
        )
        if last >= 0 and gain > tree.gains[node]:
            tree.inputs[node], tree.cuts[node], tree.gains[node] = source, (last + place - 1) // 2, gain
        low_slope, low_bend, last = low_slope + histogram[place, 0], low_bend + histogram[place, 1], place
        histogram[place, 0] = histogram[place, 1] = 0


@kernel
def grow(
    bins: np.ndarray,
    sources: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    bends: np.ndarray,
    ridge: float,
    tree: Tree,
    nodes: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Fill `tree` from these `rows` and `sources` of the [input, row] `bins`.

    `slopes` and positive `bends` are the loss's derivatives on those rows. `nodes` starts as ones, and
    `histograms`, as [node, bin, 2], as zeros.
    """
    for depth in range(DEPTH + 1):
        for place in range(len(rows)):
            tree.slopes[nodes[place]] += slopes[place]
            tree.bends[nodes[place]] += bends[place]
        if depth == DEPTH:
            return
        for source in sources:
            own = bins[source]
            for place in range(len(rows)):
                histograms[nodes[place], own[rows[place]], 0] += slopes[place]
                histograms[nodes[place], own[rows[place]], 1] += bends[place]
            for node in range(1 << depth, 2 << depth):
                if tree.bends[node]:
                    _try_cuts(tree, node, source, histograms[node], ridge)
        for place in range(len(rows)):
            node = nodes[place]
            above = tree.gains[node] > 0 and bins[tree.inputs[node], rows[place]] > tree.cuts[node]
            nodes[place] = 2 * node + above
