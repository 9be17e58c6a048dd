"""Differential evolution of one unit's weights, against the cached values of all the others."""

from typing import NamedTuple

import numpy as np

from .forward import multiply, narrow
from .lanes import BLOCK, call_back, load, splat
from .losses import NO_BOUND, Objective, smooth_loss, wanted
from .random_numbers import below, uniform
from .target import inline, kernel, routine
from .variation import Population, Rule, best_of, copy, propose, select
from .whole import Workspace

# The rows of a context: the score without the term, the logit to beat, and then the term's factors.
REST, RIVAL, FACTORS = range(3)
_TWEAK_SHARE = 0.6


class UnitTask(NamedTuple):
    """A unit at `position` in a term of `output`. It reads these `features` of the objective's rows.

    A weight `w` at place `i` costs `prices[i, w + limit]`. The feature at place `j`, times `slopes[i, j]`,
    stands in best for the one at `i`. `means` is in biases, or all zero if place 0 holds no bias.
    """

    output: int
    position: int
    context: np.ndarray
    features: np.ndarray
    prices: np.ndarray
    slopes: np.ndarray
    means: np.ndarray


@routine
def _measure(objective: Objective, task: UnitTask, parents: Population, work: Workspace) -> None:
    """The trials' losses with their prices. One that passes its parent's loss is dropped there."""
    form, trials, context = objective.layout, work.trials, task.context
    rows, limit = context.shape[1], task.prices.shape[1] // 2
    for index in range(len(trials.losses)):
        price = 0
        for gene in range(len(task.features)):
            price += task.prices[gene, trials.genes[index, gene] + limit]
        trials.losses[index], work.bounds[index] = 0, parents.losses[index] - price
    for block in range(rows // BLOCK):
        row = block * BLOCK
        for index in range(len(trials.losses)):
            if trials.losses[index] > work.bounds[index]:
                continue
            value, genes = splat(0), trials.genes[index]
            for gene in range(len(task.features)):
                value += load(objective.rows, task.features[gene] * rows + row) * genes[gene]
            value = narrow(value, form.unit_shift, form.unit_limit, form.keeps_sign)
            product = value if task.position == 0 else load(context, FACTORS * rows + row)
            for place in range(1, len(context) - FACTORS):
                factor = value if task.position == place else load(context, (FACTORS + place) * rows + row)
                product = multiply(form, product, factor)
            scores, rival = product + load(context, REST * rows + row), load(context, RIVAL * rows + row)
            trials.losses[index] += smooth_loss(
                objective, block, scores, rival, wanted(objective, block, task.output)
            )
    if work.add_up:
        call_back(work.add_up)
    for index in range(len(trials.losses)):
        trials.losses[index] += parents.losses[index] - work.bounds[index]


@inline
def _shift_weight(genes: np.ndarray, gene: int, change: float, limit: int, random: np.ndarray) -> int:
    """Add `change`, rounded up or down by chance, and give the change that fitted."""
    old = genes[gene]
    genes[gene] = min(max(old + int(np.floor(change + uniform(random))), -limit), limit - 1)
    return genes[gene] - old


@routine
def _tweak(task: UnitTask, genes: np.ndarray, limit: int, random: np.ndarray) -> None:
    """Zero, step, double or halve a weight. The bias, and often another weight, make up for it."""
    count = len(task.features)
    gene, zeroing = below(random, count), uniform(random) < 0.3
    step = float((2 * below(random, 2) - 1) * (1 + (below(random, 4) == 0)))
    if genes[gene] and (zeroing or uniform(random) < 0.2):
        step = genes[gene] * (-1.0 if zeroing else 1.0 if step > 0 else -0.5)
    change = _shift_weight(genes, gene, step, limit, random)
    drift, partner = change * task.means[gene], below(random, count)
    for _ in range(min(count // 3, 8)):
        other = below(random, count)
        if abs(task.slopes[gene, other]) > abs(task.slopes[gene, partner]):
            partner = other
    if genes[partner] and uniform(random) < 0.6:
        wish = -change * task.slopes[gene, partner] * (0.5 + uniform(random))
        drift += _shift_weight(genes, partner, wish, limit, random) * task.means[partner]
    if gene:
        _shift_weight(genes, 0, -drift, limit, random)


@routine
def _tweak_some(
    task: UnitTask, variants: Population, trials: Population, limit: int, random: np.ndarray
) -> None:
    """Differences vanish as integers converge, so stale trials and some others become steps from the best."""
    best = variants.genes[best_of(variants.losses)]
    for index in range(len(trials.losses)):
        trial, parent = trials.genes[index], variants.genes[index]
        new_for_parent = new_for_best = 0
        for gene in range(len(task.features)):
            new_for_parent |= trial[gene] ^ parent[gene]
            new_for_best |= trial[gene] ^ best[gene]
        if not (new_for_parent and new_for_best) or uniform(random) < _TWEAK_SHARE:
            copy(best, trial)
            copy(variants.rates[index], trials.rates[index])
            _tweak(task, trial, limit, random)


@kernel
def evolve_unit(
    objective: Objective,
    task: UnitTask,
    rule: Rule,
    variants: Population,
    random: np.ndarray,
    work: Workspace,
    generations: int,
) -> None:
    """Give the `variants` of one unit so many generations."""
    trials = work.trials
    # The other units have changed since the last visit, so generation 0 measures the variants.
    for index in range(len(variants.losses)):
        copy(variants.genes[index], trials.genes[index])
        copy(variants.rates[index], trials.rates[index])
        variants.losses[index] = NO_BOUND
    for generation in range(generations + 1):
        if generation:
            propose(rule, len(task.features), variants, trials, work.roles, random)
            _tweak_some(task, variants, trials, rule.limit, random)
        _measure(objective, task, variants, work)
        select(variants, trials)
