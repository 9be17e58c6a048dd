"""Losses, in integers: sums over rows are then the same in any order and on any number of ranks."""

from typing import Any, NamedTuple

import numpy as np

from .forward import store_scores, unit_sum
from .lanes import BLOCK, Lanes, greatest, least, least_unsigned, load, splat, store, total, where
from .target import inline, routine

# Cross-entropy; squared error of a value; squared error after a threshold; the same after tanh.
ENTROPY, SQUARED, THRESHOLD, TANH = range(4)

LOGIT_ONE = 1 << 10
LOSS_ONE = 1 << 12
WEIGHT_ONE = 1 << 8
MAX_ROW_WEIGHT = (1 << 15) - 1
NO_BOUND = 1 << 62
# Rows that are more wrong than this are outliers, and count no further.
MAX_NATS = 16
_MAX_ENTROPY = MAX_NATS * LOSS_ONE - 1
# log(1 + exp(-t)) is within 0.02 of log(2) * (1 - t / 10.8)**8.
_SOFT_REACH = 11_067
# Indexed by the margin in 64ths, from -4 to 4.
_TANH_ERRORS = np.rint((1 - np.tanh((np.arange(512) - 255.5) / 64)) ** 2 * LOSS_ONE / 4).astype(np.int32)


class Objective(NamedTuple):
    """Packed rows and their loss. A score within `reach`, times `gain`, is a logit with 20 fraction bits.

    `labels` are class indices, or target scores. A row's weight is 0 in the last block's padding. `layout`
    is a `PackedShape`, or `Formats` for rows that are [feature, row].
    """

    layout: Any
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    kind: int
    gain: int
    reach: int


@inline
def logits(objective: Objective, scores: Lanes) -> Lanes:
    return least(greatest(scores, -objective.reach), objective.reach) * objective.gain >> 10


@inline
def softplus(margin: Lanes) -> Lanes:
    """log(1 + exp(margin)), from `LOGIT_ONE` units to `LOSS_ONE` units."""
    bump = greatest(_SOFT_REACH - greatest(margin, 0 - margin), 0)
    bump = bump * bump >> 12
    bump = bump * bump >> 15
    return (greatest(margin, 0) << 2) + (bump * bump >> 18)


@inline
def wanted(objective: Objective, block: int, output: int) -> Lanes:
    """The rows for which this output should be high."""
    return load(objective.labels, block * BLOCK) == (output if objective.layout.outputs > 1 else 1)


@inline
def weighted_total(objective: Objective, block: int, losses: Lanes) -> int:
    return total(losses * load(objective.weights, block * BLOCK) >> 8)


@inline
def smooth_loss(objective: Objective, block: int, scores: Lanes, rival: Lanes, should_win: Lanes) -> int:
    if objective.kind == SQUARED:
        error = least(
            greatest(logits(objective, scores - load(objective.labels, block * BLOCK)), -32_767), 32_767
        )
        losses = error * error >> 9
    else:
        lead = logits(objective, scores) - rival
        losses = least(softplus(where(should_win, 0 - lead, lead)), _MAX_ENTROPY)
    return weighted_total(objective, block, losses)


@inline
def _lone_term_is_positive(
    objective: Objective, block: int, output: int, genes: np.ndarray, starts: np.ndarray
) -> Lanes:
    """That needs only its units' signs and a test for zero."""
    layout, first = objective.layout, output * objective.layout.units
    negative = smallest = unit_sum(layout, objective.rows, block, genes, starts, first)
    for unit in range(first + 1, first + layout.units):
        sums = unit_sum(layout, objective.rows, block, genes, starts, unit)
        negative, smallest = negative ^ sums, least_unsigned(smallest, sums)
    return (negative > -1) & (smallest != 0)


@routine
def _add_sign_losses(
    objective: Objective,
    networks: np.ndarray,
    starts: np.ndarray,
    bounds: np.ndarray,
    losses: np.ndarray,
    stakes: np.ndarray,
) -> None:
    for block in range(len(objective.rows)):
        for output in range(objective.layout.outputs):
            weights = load(objective.weights, block * BLOCK) * (LOSS_ONE // WEIGHT_ONE)
            if_all_low = total(where(wanted(objective, block, output), weights, 0))
            store(stakes, 0, where(wanted(objective, block, output), 0 - weights, weights))
            for index in range(len(networks)):
                if losses[index] <= bounds[index]:
                    high = _lone_term_is_positive(objective, block, output, networks[index], starts[index])
                    losses[index] += if_all_low + total(where(high, load(stakes, 0), 0))


@inline
def _loss_of_scores(objective: Objective, block: int, scores: np.ndarray) -> int:
    """The row after the outputs' is scratch."""
    outputs, loss = objective.layout.outputs, 0
    spare = scores[outputs]
    if objective.kind == SQUARED:
        return smooth_loss(objective, block, load(scores, 0), splat(0), splat(0))
    for output in range(outputs):
        score, high = load(scores, output * BLOCK), wanted(objective, block, output)
        if objective.kind == THRESHOLD:
            store(spare, 0, where((score > 0) ^ high, LOSS_ONE, 0))
        else:
            margin = logits(objective, where(high, score, 0 - score)) >> 4
            store(spare, 0, least(greatest(margin, -256), 255) + 256)
            for row in range(BLOCK):
                spare[row] = _TANH_ERRORS[spare[row]]
        loss += weighted_total(objective, block, load(spare, 0))
    return loss


@routine
def add_network_losses(
    objective: Objective,
    networks: np.ndarray,
    starts: np.ndarray,
    bounds: np.ndarray,
    losses: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add each network's loss, stopping once it passes its bound. All see a block while it is in cache."""
    if objective.kind == THRESHOLD and len(objective.layout.term_ends) == 1:
        _add_sign_losses(objective, networks, starts, bounds, losses, scratch)
        return
    for block in range(len(objective.rows)):
        for index in range(len(networks)):
            if losses[index] <= bounds[index]:
                store_scores(objective.layout, objective.rows, block, networks[index], starts[index], scratch)
                losses[index] += _loss_of_scores(objective, block, scratch)
