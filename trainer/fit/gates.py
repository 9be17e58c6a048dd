"""Finding gates: the paths of boosted trees on what a network still gets wrong."""

import numpy as np

from ...model.arithmetic import input_range
from ...model.task import log_probabilities
from ..kernels.trees import BINS, DEPTH, NODES, Tree, grow
from .floats import NO_GATES, FloatNetwork
from .gradient import Descent, Rows

_MOST_ROWS, _MOST_SOURCES = 6000, 96
# A tree offers about so many good gates. It sees this share of the rows, and of the inputs.
_GATES_A_TREE, _ROW_SHARE, _SOURCE_SHARE = 8, 0.8, 0.8
_RIDGE, _SHRINKAGE = 2.0, 0.5
# Rows that are this sure are sampled, and the others are all taken.
_SURE = 0.03


def found_gates(
    descent: Descent, network: FloatNetwork, count: int, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` gates of up to `depth` literals, the most promising first, and the output that each is for."""
    rows, rng = descent.rows, descent.rng
    places = (descent.row + np.arange(min(len(rows), _MOST_ROWS))) % len(rows)
    slopes, bends = _derivatives(rows, places, descent.logits(network, len(places), descent.row))
    histograms, found = np.zeros((NODES // 2, BINS, 2), np.float32), []
    for _ in range(-(-count // _GATES_A_TREE)):
        # The outputs that are most wrong get the most trees.
        wrong = (slopes**2).sum(axis=1, dtype=float) + 1e-9
        output = rng.choice(len(wrong), p=wrong / wrong.sum())
        chances = _ROW_SHARE * ((np.abs(slopes[output]) + bends[output]) / _SURE).clip(0.02, 1)
        own = np.flatnonzero(rng.random(len(places)) < chances)
        sources = rng.permutation(network.inputs)[
            : min(int(_SOURCE_SHARE * network.inputs) + 1, _MOST_SOURCES)
        ]
        tree = Tree(np.zeros(NODES, np.int64), np.zeros(NODES, np.int64), *np.zeros((3, NODES)))
        nodes, stakes = np.ones(len(own), np.uint8), (_ROW_SHARE / chances[own]).astype(np.float32)
        derivatives = slopes[output, own] * stakes, bends[output, own] * stakes
        grow(rows.bins, sources, places[own].astype(np.uint32), *derivatives, _RIDGE, tree, nodes, histograms)
        values = tree.slopes / (tree.bends + _RIDGE)
        slopes[output, own] -= _SHRINKAGE * bends[output, own] * values[nodes]
        merits = values * tree.slopes
        for parent in np.flatnonzero(tree.gains[: 1 << depth]).tolist():
            # A core without gates has only thresholds, which are on above their cut.
            child = 2 * parent + int(depth == 1 or merits[2 * parent + 1] > merits[2 * parent])
            found.append((tree.gains[parent] / child.bit_length(), output, tree, child))
    best = sorted(found, key=lambda entry: -entry[0])[:count]
    gates = np.array([_path(rows, tree, node) for _, _, tree, node in best], np.int32) if best else NO_GATES
    return gates, np.array([output for _, output, _, _ in best], np.int64)


def _derivatives(rows: Rows, places: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loss's [output, row] first and second derivatives."""
    labels, weights = rows.labels[places], rows.weights[places]
    if rows.task.classifies:
        chances = np.exp(log_probabilities(logits)).T[-logits.shape[1] :]
        wanted = labels == np.arange(rows.task.classes)[-logits.shape[1] :, None]
        slopes, bends = chances - wanted, chances * (1 - chances) + 1e-4
    else:
        errors = logits.T - labels
        slopes, bends = errors / (errors.std() + 1e-9), np.ones_like(errors)
    return np.ascontiguousarray(slopes * weights, np.float32), np.ascontiguousarray(
        bends * weights, np.float32
    )


def _path(rows: Rows, tree: Tree, node: int) -> list[tuple[int, int, int]]:
    """The literals that lead to a node. Of two on the same side of one input, the later is the tighter."""
    literals: dict[tuple[int, int], int] = {}
    while node > 1:
        above = (int(tree.cuts[node // 2]) + 1 << rows.bin_shift) - 1 + input_range(rows.bits)[0]
        literals.setdefault((int(tree.inputs[node // 2]), 1 if node % 2 else -1), above)
        node //= 2
    path = sorted((source, above, sense) for (source, sense), above in literals.items())
    return path + [(0, 0, 0)] * (DEPTH - len(path))
