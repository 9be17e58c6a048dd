"""Differential evolution against its definition, one generation at a time."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from running import random_inputs

from pisigma.model import DenseNetwork, Shape
from pisigma.trainer.data.examples import Examples
from pisigma.trainer.evolution.island import WholeEvolution
from pisigma.trainer.evolution.objective import make_objective
from pisigma.trainer.kernels import losses
from pisigma.trainer.settings import Settings

SHAPE = Shape.create(9, 2, (2,))
F, K = Fraction(7, 10), Fraction(3, 10)
MUTANTS = {
    "best/1": lambda own, best, r: best + F * (r[0] - r[1]),
    "rand/1": lambda own, best, r: r[0] + F * (r[1] - r[2]),
    "current-to-best/1": lambda own, best, r: own + F * (best - own) + F * (r[0] - r[1]),
    "best/2": lambda own, best, r: best + F * (r[0] - r[1]) + F * (r[2] - r[3]),
    "rand/2": lambda own, best, r: r[0] + F * (r[1] - r[2]) + F * (r[3] - r[4]),
    "current-to-rand/1": lambda own, best, r: own + K * (r[2] - own) + F * (r[0] - r[1]),
}


def started(seed, row_weight, shape=SHAPE, **options):
    """With a row weight of 0 the loss is flat, so every trial must replace its parent."""
    rng = np.random.default_rng(seed)
    examples = Examples(
        random_inputs(shape, 600, rng), rng.integers(2, size=600), np.full(600, row_weight), shape.task
    )
    settings = Settings(method="thesis", **options).checked()
    evolution = WholeEvolution(
        shape, make_objective(shape, examples, losses.THRESHOLD, 1.0), settings, goal=-1
    )
    island = evolution.found(0, rng.integers(-31, 32, (settings.members, shape.weights)), rng)
    evolution.measure(island)
    return evolution, island, examples


def one_generation(evolution, island):
    before = island.members.genes[:, : evolution.shape.weights].astype(int)
    evolution.advance(island, 1)
    return before, island.members.genes[:, : evolution.shape.weights].astype(int)


def rounded_and_wrapped(mutant):
    return [(1 if gene > 0 else -1) * (int(abs(gene) + Fraction(1, 2)) % 32) for gene in mutant]


@pytest.mark.parametrize("strategy", MUTANTS)
def test_each_strategy_makes_its_mutant(strategy):
    # current-to-rand/1 has no crossover, so its CR must not matter.
    cr = 0 if strategy == "current-to-rand/1" else 1
    evolution, island, _ = started(0, 0, strategy=strategy, population=6, f=0.7, k=0.3, cr=cr)
    before, after = one_generation(evolution, island)
    members = before.astype(object)
    for index, trial in enumerate(after.tolist()):
        others = itertools.permutations(np.delete(members, index, axis=0))
        assert any(
            rounded_and_wrapped(MUTANTS[strategy](members[index], members[0], r)) == trial for r in others
        )


def test_best_is_the_member_with_the_lowest_loss():
    evolution, island, _ = started(0, 0, population=6, f=0, cr=1)
    island.members.losses[:] = 9, 8, 7, 3, 5, 6
    before, after = one_generation(evolution, island)
    assert (after == before[3]).all()


def taken_genes(crossover, cr):
    """Which genes each of many trials took from a mutant that differs from its parent everywhere."""
    evolution, island, _ = started(
        0, 0, Shape.create(99, 2, (2,)), population=2000, f=0, cr=cr, crossover=crossover
    )
    island.members.genes[:], island.members.genes[0] = 0, 1
    return one_generation(evolution, island)[1][1:] == 1


def test_binomial_crossover_takes_a_share_and_always_one():
    assert (taken_genes("binomial", 0).sum(axis=1) == 1).all()
    taken = taken_genes("binomial", 0.3)
    assert np.abs(taken.mean(axis=0) - 0.3035).max() < 0.04
    assert taken.sum(axis=1).var() == pytest.approx(199 * 0.3 * 0.7, rel=0.15)


def test_exponential_crossover_takes_one_cyclic_run():
    taken = taken_genes("exponential", 0.9)
    assert ((taken & ~np.roll(taken, 1, axis=1)).sum(axis=1) == 1).all()
    assert taken.sum(axis=1).mean() == pytest.approx(10, rel=0.1)
    assert (taken[:, 0] & taken[:, -1]).any()


def test_dropping_trials_early_leaves_true_losses_that_never_rise():
    evolution, island, examples = started(1, 256, population=12)
    first = island.loss
    for _ in range(60):
        before = island.members.losses.copy()
        evolution.advance(island, 1)
        kept = island.members.losses.copy()
        evolution.measure(island)
        assert (kept <= before).all() and (kept == island.members.losses).all()
    best = DenseNetwork(SHAPE, island.best[: SHAPE.weights].reshape(SHAPE.weight_dims)).sparse()
    wrong = SHAPE.task.errors(best.scores(examples.inputs), examples.labels).sum()
    assert island.loss == wrong * losses.LOSS_ONE < first
    assert np.abs(island.members.genes[:, : SHAPE.weights]).max() <= 31
