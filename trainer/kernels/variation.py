"""Mutation, crossover and selection, for every strategy and for whole networks and single units alike."""

from typing import NamedTuple

import numpy as np

from .lanes import BLOCK, greatest, lane_numbers, least, load, store, where
from .random_numbers import below, draw, scramble, uniform
from .target import kernel, routine

BINOMIAL, EXPONENTIAL, NO_CROSSOVER = range(3)
# F and K are held in thousandths, so that a mutant's halves are exact.
MILLE = 1000
ROLES = 7
_REDRAW_CHANCE = 0.1


class Rule(NamedTuple):
    """The mutant is member `base` plus `differences`, each (scaled by K and not F, plus, minus).

    Members are named by role: 0 is the parent, 1 the best, and the next `picks` are random.
    """

    base: int
    differences: np.ndarray
    picks: int
    crossover: int
    k: int
    limit: int
    wraps: bool
    adapts_f: bool
    adapts_cr: bool


class Population(NamedTuple):
    """The members of an island, or their trials. `rates` has each member's own F and CR."""

    genes: np.ndarray
    losses: np.ndarray
    rates: np.ndarray


@routine
def best_of(losses: np.ndarray) -> int:
    best = 0
    for index in range(len(losses)):
        if losses[index] < losses[best]:
            best = index
    return best


@routine
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(min(len(source), len(target))):
        target[index] = source[index]


@routine
def propose(
    rule: Rule, genes: int, members: Population, trials: Population, roles: np.ndarray, random: np.ndarray
) -> None:
    """Make one trial for each member."""
    size, stride = members.genes.shape
    roles[1] = best_of(members.losses)
    for parent in range(size):
        roles[0] = parent
        role = 2
        while role < 2 + rule.picks:
            roles[role] = below(random, size)
            distinct = roles[role] != parent
            for earlier in range(2, role):
                distinct &= roles[role] != roles[earlier]
            role += distinct

        f, cr = members.rates[parent, 0], members.rates[parent, 1]
        if rule.adapts_f and uniform(random) < _REDRAW_CHANCE:
            f = 0.3 + 0.8 * uniform(random)
        if rule.adapts_cr and uniform(random) < _REDRAW_CHANCE:
            cr = uniform(random)
        trials.rates[parent, 0], trials.rates[parent, 1] = f, cr

        # Every crossover takes a cyclic run of genes. The binomial one adds others by chance.
        start, key = below(random, genes), draw(random)
        run = genes if rule.crossover == NO_CROSSOVER else 1
        while rule.crossover == EXPONENTIAL and run < genes and uniform(random) < cr:
            run += 1
        chance = int(cr * 2**24) if rule.crossover == BINOMIAL else 0

        for at in range(0, genes, BLOCK):
            exact = load(members.genes, roles[rule.base] * stride + at) * MILLE
            for row in range(len(rule.differences)):
                plus = load(members.genes, roles[rule.differences[row, 1]] * stride + at)
                minus = load(members.genes, roles[rule.differences[row, 2]] * stride + at)
                exact += (plus - minus) * (rule.k if rule.differences[row, 0] else int(f * MILLE + 0.5))
            size_of = (greatest(exact, 0 - exact) + MILLE // 2) // MILLE
            size_of = size_of & (rule.limit - 1 if rule.wraps else -1)
            mutant = least(greatest(where(exact, 0 - size_of, size_of), -rule.limit), rule.limit - 1)
            position = lane_numbers() + at
            distance = where(position < start, position + (genes - start), position - start)
            taken = (distance < run) | (scramble(position + key) < chance)
            own = load(members.genes, parent * stride + at)
            store(trials.genes, parent * stride + at, where(taken, mutant, own))


@kernel
def make_trials(
    rule: Rule, genes: int, members: Population, trials: Population, roles: np.ndarray, random: np.ndarray
) -> None:
    """`propose`, for members whose losses are found outside a kernel."""
    propose(rule, genes, members, trials, roles, random)


@routine
def select(members: Population, trials: Population) -> None:
    """A trial replaces its parent when it is no worse."""
    size, stride = members.genes.shape
    for index in range(size):
        if trials.losses[index] <= members.losses[index]:
            members.losses[index] = trials.losses[index]
            members.rates[index, 0], members.rates[index, 1] = trials.rates[index, 0], trials.rates[index, 1]
            for at in range(index * stride, (index + 1) * stride, BLOCK):
                store(members.genes, at, load(trials.genes, at))
