"""Finding gates: the paths of boosted trees on what a network still gets wrong."""

import numpy as np

from ..kernels.trees import DEPTH, Forest, boost, nursery
from .floats import FloatNetwork
from .gradient import Descent

_MOST_ROWS, _MOST_CELLS = 3000, 300_000
# A tree of each depth offers about so many good gates. It sees this share of the inputs.
_GATES_A_TREE, _SOURCE_SHARE = (1, 3, 5, 8), 0.8


def tree_cells(rows: int, inputs: int) -> int:
    """About how many of a table's cells one tree reads."""
    return min(min(rows, _MOST_ROWS) * inputs, _MOST_CELLS)


def found_gates(
    descent: Descent, network: FloatNetwork, count: int, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` gates of up to `depth` literals, the most promising first, and the output of each."""
    rows, rng = descent.rows, descent.rng
    taken = min(len(rows), _MOST_ROWS)
    first = int(rng.integers(len(rows) - taken + 1))
    slopes, weights = descent.slopes(network, taken, first), rows.weights[first : first + taken]
    if rows.task.classifies:
        sizes = np.abs(slopes)
        bends = sizes - sizes * sizes / (weights + np.float32(1e-20)) + np.float32(1e-4) * weights
    else:
        slopes, bends = slopes / (slopes.std() + np.float32(1e-9)), weights[None].copy()
    trees = -(-count // _GATES_A_TREE[depth - 1])
    forest = Forest(
        np.zeros((trees, 1 << depth, DEPTH, 3), np.int32), np.zeros((trees, 1 << depth)), np.zeros(trees, int)
    )
    wrong = np.einsum("or,or->o", slopes, slopes).astype(float)
    sources = min(int(_SOURCE_SHARE * network.inputs) + 1, _MOST_CELLS // taken)
    room = nursery(network.inputs, taken)
    boost(rows.levels, first, slopes, bends, wrong, sources, depth, descent.random, room, forest)
    merits = forest.merits.ravel()
    best = np.argsort(-merits, kind="stable")[: min(count, np.count_nonzero(merits))]
    return forest.gates.reshape(-1, DEPTH, 3)[best], forest.outputs[best >> depth]
