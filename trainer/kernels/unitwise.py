"""Differential evolution of one unit at a time, against the cached values of all the others."""

from typing import NamedTuple

import numpy as np

from .forward import find_starts, multiply, store_scores, unit_value
from .lanes import BLOCK, Lanes, call_back, load, splat, store
from .losses import NO_BOUND, Objective, smooth_loss, store_rival, wanted
from .random_numbers import below, uniform
from .target import inline, kernel, routine
from .variation import Population, Rule, best_of, copy, propose, select
from .whole import Workspace

# A block's cache holds these, and then the factors of the term in hand.
REST, RIVAL, FACTORS = range(3)


class Costs(NamedTuple):
    """The prices that DE pays for its weights.

    A weight `w` on input `i` of unit `u` costs `prices[i, w + limit] + int(decays[u] * w * w)`. Input
    `partners[i, n]`, times `slopes[i, n]`, stands in well for input `i`. `means` is in biases.
    """

    prices: np.ndarray
    decays: np.ndarray
    partners: np.ndarray
    slopes: np.ndarray
    means: np.ndarray


class Cache(NamedTuple):
    """The values of the units that are not in hand.

    `scores` is [block, output, row], and `context` is [block, slot, row]. `halt[0]` ends a sweep.
    """

    scores: np.ndarray
    context: np.ndarray
    starts: np.ndarray
    variants: Population
    halt: np.ndarray


@inline
def _term(objective: Objective, context: np.ndarray, order: int, position: int, value: Lanes) -> Lanes:
    """The cached term, with `value` as the factor at `position`."""
    product = value if position == 0 else load(context, FACTORS * BLOCK)
    for index in range(1, order):
        factor = value if position == index else load(context, (FACTORS + index) * BLOCK)
        product = multiply(objective.layout, product, factor)
    return product


@routine
def _measure(
    objective: Objective,
    costs: Costs,
    cache: Cache,
    work: Workspace,
    output: int,
    term: tuple[int, int],
    unit: int,
) -> None:
    """The trials' losses with their costs. One that passes its parent's loss is dropped there."""
    layout, trials = objective.layout, work.trials
    limit = costs.prices.shape[1] // 2
    for index in range(len(trials.losses)):
        price = 0
        for gene in range(layout.fan_in):
            weight = trials.genes[index, gene]
            price += costs.prices[gene, weight + limit] + int(costs.decays[unit] * (weight * weight))
        find_starts(layout, trials.genes[index], work.starts[index])
        trials.losses[index], work.bounds[index] = 0, cache.variants.losses[index] - price
    for block in range(len(objective.rows)):
        context = cache.context[block]
        for index in range(len(trials.losses)):
            if trials.losses[index] <= work.bounds[index]:
                value = unit_value(layout, objective.rows, block, trials.genes[index], work.starts[index], 0)
                scores = _term(objective, context, term[1] - term[0], unit - term[0], value) + load(
                    context, 0
                )
                rival = load(context, RIVAL * BLOCK)
                trials.losses[index] += smooth_loss(
                    objective, block, scores, rival, wanted(objective, block, output)
                )
    if work.add_up:
        call_back(work.add_up)
    for index in range(len(trials.losses)):
        trials.losses[index] += cache.variants.losses[index] - work.bounds[index]


@inline
def _shift_weight(genes: np.ndarray, gene: int, change: float, limit: int, random: np.ndarray) -> int:
    """Add `change`, rounded up or down by chance, and give the change that fitted."""
    old = genes[gene]
    genes[gene] = min(max(old + int(np.floor(change + uniform(random))), -limit), limit - 1)
    return genes[gene] - old


@routine
def _tweak(costs: Costs, genes: np.ndarray, limit: int, random: np.ndarray) -> None:
    """Zero, step, double or halve a weight. The bias, and often a correlated input, make up for it."""
    fan_in = len(costs.means)
    gene, zeroing = below(random, fan_in), uniform(random) < 0.4
    for _ in range(8 if zeroing or uniform(random) < 0.75 else 0):
        if genes[gene] == 0:
            gene = below(random, fan_in)
    step = float((2 * below(random, 2) - 1) * (1 + (below(random, 4) == 0)))
    if genes[gene] and (zeroing or uniform(random) < 0.1):
        step = genes[gene] * (-1.0 if zeroing else 1.0 if step > 0 else -0.5)
    change = _shift_weight(genes, gene, step, limit, random)
    drift = change * costs.means[gene]
    if uniform(random) < 0.6:
        choice = below(random, costs.partners.shape[1])
        for _ in range(4):
            if genes[costs.partners[gene, choice]] == 0:
                choice = below(random, costs.partners.shape[1])
        partner = costs.partners[gene, choice]
        if genes[partner]:
            wish = -change * costs.slopes[gene, choice] * (0.5 + uniform(random))
            drift += _shift_weight(genes, partner, wish, limit, random) * costs.means[partner]
    if gene:
        _shift_weight(genes, 0, -drift, limit, random)


@routine
def _settle(
    objective: Objective, cache: Cache, network: np.ndarray, output: int, term: tuple[int, int], sign: int
) -> None:
    """Cache a term's factors, and take the term out of its score (`sign` -1) or put it back in (+1)."""
    layout, order = objective.layout, term[1] - term[0]
    genes = network[(output * layout.units + term[0]) * layout.fan_in :]
    find_starts(layout, genes, cache.starts[:order])
    for block in range(len(objective.rows)):
        context, scores = cache.context[block], cache.scores[block]
        for index in range(order):
            value = unit_value(layout, objective.rows, block, genes, cache.starts, index)
            store(context, (FACTORS + index) * BLOCK, value)
        value = _term(objective, context, order, order, splat(0))
        if sign < 0:
            store(context, REST * BLOCK, load(scores, output * BLOCK) - value)
        else:
            store(scores, output * BLOCK, load(context, REST * BLOCK) + value)


@routine
def _tweak_some(
    costs: Costs, variants: Population, trials: Population, limit: int, share: float, random: np.ndarray
) -> None:
    """Differences vanish as integers converge, so stale trials and some others become steps from the best."""
    best = variants.genes[best_of(variants.losses)]
    for index in range(len(trials.losses)):
        trial, parent = trials.genes[index], variants.genes[index]
        new_for_parent = new_for_best = 0
        for gene in range(len(costs.means)):
            new_for_parent |= trial[gene] ^ parent[gene]
            new_for_best |= trial[gene] ^ best[gene]
        if not (new_for_parent and new_for_best) or uniform(random) < share:
            copy(best, trial)
            copy(variants.rates[index], trials.rates[index])
            _tweak(costs, trial, limit, random)


@kernel
def sweep(
    objective: Objective,
    rule: Rule,
    costs: Costs,
    members: Population,
    random: np.ndarray,
    cache: Cache,
    work: Workspace,
    generations: int,
    tweak_share: float,
) -> None:
    """Give each unit of the best member `generations`, with the members' same units as the population."""
    layout, variants, trials = objective.layout, cache.variants, work.trials
    size, fan_in = len(members.losses), layout.fan_in
    leader = best_of(members.losses)
    network = members.genes[leader]
    find_starts(layout, network, cache.starts)
    for block in range(len(objective.rows)):
        store_scores(layout, objective.rows, block, network, cache.starts, cache.scores[block])
    for output in range(layout.outputs):
        store(work.scratch, 0, output)
        for block in range(len(objective.rows)):
            store_rival(objective, cache.scores[block], work.scratch[0], cache.context[block, RIVAL])
        for number in range(len(layout.term_ends)):
            term = layout.term_ends[number - 1] if number else 0, layout.term_ends[number]
            _settle(objective, cache, network, output, term, np.int64(-1))  # pyright: ignore[reportArgumentType]
            for unit in range(term[0], term[1]):
                if cache.halt[0]:
                    return
                at = (output * layout.units + unit) * fan_in
                # The other units have changed since the last visit, so generation 0 measures the members.
                for index in range(size):
                    copy(members.genes[index, at : at + fan_in], trials.genes[index])
                    copy(variants.rates[index], trials.rates[index])
                    variants.losses[index] = NO_BOUND
                for generation in range(generations + 1):
                    if generation:
                        propose(rule, fan_in, variants, trials, work.roles, random)
                        _tweak_some(costs, variants, trials, rule.limit, tweak_share, random)
                    _measure(objective, costs, cache, work, output, term, unit)
                    select(variants, trials)
                best = best_of(variants.losses)
                for index in range(size):
                    source = best if index == leader else leader if index == best else index
                    copy(variants.genes[source], members.genes[index, at : at + fan_in])
                _settle(objective, cache, network, output, term, np.int64(1))  # pyright: ignore[reportArgumentType]
