"""The chip's engine, draw for draw. hdl/learner/engine.py is the same algorithm as gateware."""

# Constants are cast to NumPy's types, or Numba would compile a routine once for each.
# pyright: reportArgumentType=false

from typing import NamedTuple

import numpy as np

from ...model import learning
from ...model.learning import BIAS_FAVOUR, CROSSOVER_BITS, LEVEL_BITS, MEMBERS, NUDGE_SIGN_BIT, NUDGE_SIZE_BIT
from ..kernels.forward import find_starts, store_scores
from ..kernels.lanes import BLOCK, Lanes, greatest, lane_numbers, least, load, splat, store, total, where
from ..kernels.packing import PackedShape
from ..kernels.target import inline, kernel, routine

# Rows of `genes` and `losses` after the members'.
SERVING, TRIAL = MEMBERS, MEMBERS + 1
# What `state` holds. The last three count the work that takes the chip's time.
DRAW, MEMBER, BEST, TRIALS, ROWS_SCORED, EVALUATIONS, PASSES = range(STATE_SIZE := 7)
_NO_LIMIT = 1 << 40

next_draw, level_loss = inline(learning.next_draw), inline(learning.level_loss)


class TwinState(NamedTuple):
    """The controls, the stored rows with the newest first, the population, and room to work in.

    A row of `genes` is dense, as the kernels read it. `places` says where in it each gene is.
    """

    crossover: int
    toll: int
    margin: int
    shift: int
    window: int
    target: int
    largest_weight: int
    regress: int
    count_errors: int
    random_base: int
    copy_base: int
    layout: PackedShape
    places: np.ndarray
    rows: np.ndarray
    labels: np.ndarray
    genes: np.ndarray
    losses: np.ndarray
    state: np.ndarray
    starts: np.ndarray
    scores: np.ndarray


@inline
def _copy(engine: TwinState, source: int, destination: int) -> None:
    for gene in engine.places:
        engine.genes[destination, gene] = engine.genes[source, gene]


@inline
def _gaps(engine: TwinState, labels: Lanes) -> Lanes:
    score = load(engine.scores, 0)
    if engine.regress:
        return greatest(labels - score, score - labels - 1)
    if engine.layout.outputs == 1:
        return where(labels == 0, score - 1, 0 - score)
    own, rival = splat(0), splat(-(1 << 30))
    for output in range(engine.layout.outputs):
        score = load(engine.scores, output * BLOCK)
        own = where(labels == output, score, own)
        rival = where(labels == output, rival, greatest(rival, score + (labels < output)))
    return rival - own


@routine
def _loss(engine: TwinState, index: int, limit: int) -> int:
    """The loss of `genes[index]`, or some part of it that is above `limit`."""
    genes, loss = engine.genes[index], 0
    top = 1 if engine.count_errors else (1 << LEVEL_BITS) - 1
    engine.state[EVALUATIONS] += 1
    find_starts(engine.layout, genes, engine.starts)
    for block in range(len(engine.rows)):
        store_scores(engine.layout, engine.rows, block, genes, engine.starts, engine.scores)
        gaps = _gaps(engine, load(engine.labels, block * BLOCK))
        levels = least(greatest((gaps >> engine.shift) + engine.margin, 0), top)
        losses = level_loss(levels) & (lane_numbers() < engine.window - block * BLOCK)
        if loss + total(losses) > limit:
            store(engine.scores, 0, losses)
            row = 0
            while loss <= limit:
                loss += engine.scores[row]
                row += 1
            engine.state[ROWS_SCORED] += block * BLOCK + row
            return loss
        loss += total(losses)
    engine.state[ROWS_SCORED] += engine.window
    return loss


@routine
def _rank(engine: TwinState, member: int, loss: int, is_best: bool) -> None:
    if is_best or loss + engine.toll <= engine.losses[engine.state[BEST]]:
        engine.state[BEST] = member
    engine.losses[member] = loss
    if loss + engine.toll < engine.losses[SERVING]:
        engine.losses[SERVING] = loss
        _copy(engine, member, SERVING)


@routine
def _mutate(engine: TwinState, member: int) -> None:
    genes, draw, largest = engine.genes, engine.state[DRAW], engine.largest_weight
    first = second = 0
    while first == 0 or second == 0 or first == second:
        first, second, draw = draw % MEMBERS, draw // MEMBERS % MEMBERS, next_draw(draw)
    base = member ^ first ^ second if engine.random_base else engine.state[BEST]
    _copy(engine, base if engine.copy_base else member, TRIAL)
    crossed = False
    while not crossed:
        engine.state[PASSES] += 1
        for gene in engine.places:
            bits = CROSSOVER_BITS if gene % engine.layout.fan_in else CROSSOVER_BITS - BIAS_FAVOUR
            if ~draw & (1 << bits) - 1 <= engine.crossover:
                difference = np.int64(genes[member ^ first, gene]) - genes[member ^ second, gene]
                step = difference >> 1
                if step == 0 or step == -1:
                    step = (1 - 2 * (draw >> NUDGE_SIGN_BIT & 1)) << (draw >> NUDGE_SIZE_BIT & 1)
                genes[TRIAL, gene] = min(max(genes[base, gene] + step, -largest - 1), largest)
                crossed = True
            draw = next_draw(draw)
    engine.state[DRAW] = draw


@kernel
def evolve(engine: TwinState, fills_at_random: bool, refreshes: bool, budget: int) -> None:
    state, losses = engine.state, engine.losses
    if fills_at_random:
        half = engine.largest_weight + 1 >> 1
        for member in range(MEMBERS):
            for gene in engine.places:
                engine.genes[member, gene] = (state[DRAW] & half - 1) - half * (state[DRAW] >> 7 & 1)
                state[DRAW] = next_draw(state[DRAW])
    if refreshes:
        losses[SERVING] = _loss(engine, np.int64(SERVING), np.int64(_NO_LIMIT))
        for member in range(MEMBERS):
            _rank(engine, member, _loss(engine, member, np.int64(_NO_LIMIT)), member == 0)
        state[MEMBER] = 0
        state[PASSES] += MEMBERS
    while state[TRIALS] < budget and losses[state[BEST]] > engine.target:
        member = state[MEMBER]
        _mutate(engine, member)
        limit = losses[member] - engine.toll
        loss = _loss(engine, np.int64(TRIAL), limit)
        if loss <= limit:
            _copy(engine, TRIAL, member)
            state[PASSES] += 1
            _rank(engine, member, loss, np.bool_(False))
        state[MEMBER] = (member + 1) % MEMBERS
        state[TRIALS] += 1
