"""The search's last stage: islands evolve the leader's integer weights and gates against the exact model."""

from dataclasses import replace

import numpy as np

from ...model import Encoder
from ..fit.budget import Budget, AreaBudget
from ..fit.gradient import Rows
from ..fit.lowering import Rounded, loss_on
from ..fit.recipe import Recipe
from ..job import Job
from .archipelago import Outcome
from .driver import evolve_islands
from .objective import row_weights
from .sparse import VISIT, Prices, SparseEvolution

# About the nanoseconds of each island, and its most generations. Coarse weights have the most to gain, and
# then a dense network, which has yet to find its zeros.
_COARSE_WORK, _DENSE_WORK, _SIZED_WORK = (2e9, 100), (1e9, 100), (1e8, VISIT)
# A weight must earn this share of the loss that falls to it, but never more than so many nats. Where the
# search has chosen the size, a zero hardly has to be more than better.
_AREA_SHARE, _DENSE_SHARE, _SIZED_SHARE, _MAX_PRICE = 0.15, 0.4, 0.015, 2.0
_CHANGE, _MOVE = 0.5, 2.0


def refine(
    job: Job,
    start: Rounded,
    recipe: Recipe,
    budget: Budget,
    encoder: Encoder,
    noisy: Rows,
    copies: int,
) -> tuple[Rounded, Outcome, float]:
    """The best network, how the islands did, and the loss that is one nat a row.

    `noisy` has `copies` of each row, with any noise.
    """
    settings, workers, own, task = job.settings, job.workers, start.integers, noisy.task
    if not len(own.weights):
        return start, Outcome(own.weights, 0, 0, 0, [[(0, 0)]]), 1.0
    examples, loss = noisy.examples(slice(len(noisy))), loss_on(noisy, start)
    rows, at_random = len(examples) / copies, settings.start == "random"
    noise = 1.0 if task.classifies or at_random else max((2 * loss) ** 0.5, 1e-3)
    weights, nat = row_weights(examples.weights)
    shares = slice(workers.rank, None, workers.size) if settings.master_worker else slice(None)

    each, counts_area = budget.feature_prices(recipe, own)[own.features], isinstance(budget, AreaBudget)
    is_dense = recipe.orders and recipe.size >= len(own.unit_terms) * own.first_gate
    decays = recipe.decay / noise**2 / start.scale.to_integers(own) ** 2 / 2
    whole = loss / noise**2 * rows + bool(is_dense) * decays @ own.weights**2
    share = _AREA_SHARE if counts_area else _DENSE_SHARE if is_dense else _SIZED_SHARE
    price = min(share * whole / max(each.sum(), 20), _MAX_PRICE) * settings.weight_cost
    coarse = budget.is_coarse or at_random
    prices = Prices(price * each, budget.value_prices(), decays, 0 if coarse or is_dense else _CHANGE, _MOVE)

    def fits(network: Rounded) -> bool:
        return budget.excess(network.network(encoder, task), encoder) <= 0

    evolution = SparseEvolution(
        start,
        replace(examples, weights=weights).take(shares),
        examples.sample(512)[0].inputs,
        nat * copies,
        noise,
        prices,
        settings,
        fits if counts_area else None,
    )
    work = settings.members * len(examples) * (2 * len(own.unit_terms) + 0.1 * len(own.weights))
    allowed, most = _COARSE_WORK if coarse else _DENSE_WORK if is_dense else _SIZED_WORK
    generations = int(np.clip(allowed / work, 2, most))
    generations = generations if settings.generations is None else settings.generations

    def founders(island: int) -> np.ndarray:
        if not at_random:
            return evolution.first
        reach = max(evolution.allowed.stop // 8, 1)
        drawn = job.stream("start", island).integers(-reach, reach + 1, (settings.members, evolution.genes))
        return drawn * (np.arange(evolution.genes) < len(own.weights))

    count = job.checkpoint.saved.island_count
    outcome = evolve_islands(
        job, evolution, count, founders, generations * bool(settings.preset.evolves), VISIT
    )
    return evolution.network(outcome.genes), outcome, rows * nat * copies
