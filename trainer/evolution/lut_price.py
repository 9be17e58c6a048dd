"""Differential evolution of the integer weights, with a price on LUTs that is steered to meet the budget."""

from dataclasses import dataclass, replace

import numpy as np

from ...model import DenseNetwork
from ...model.area import most_luts
from ..cluster.stopping import must_stop
from ..data.examples import Examples
from ..data.prediction import compiled
from ..fit.pruning import digit_counts, digit_luts, marginal_loss
from ..settings import Settings
from .driver import EvolutionDriver
from .island import VISIT
from .objective import make_costs

# A digit of a bias often fills an adder's spare input, and so costs nothing.
_BIAS_DIGIT_LUTS = 0.4
_SWEEPS_TO_FIT = 20
# With LUTs to spare the price falls, but no further than this: a weight must still be of some use.
_LEAST_PRICE = 0.2


@dataclass(frozen=True)
class Evolved:
    """The network that fits with the least `loss`. `curve` is the loss after each sweep."""

    network: DenseNetwork
    luts: int
    loss: float
    evaluations: int = 0
    curve: tuple[float, ...] = ()


def evolve(
    network: DenseNetwork,
    step: float,
    examples: Examples,
    luts: int,
    sweeps: int,
    settings: Settings,
    rng: np.random.Generator,
) -> Evolved:
    """Visit every unit `sweeps` times, and then as often as it takes to fit."""

    def measured(candidate: DenseNetwork) -> Evolved:
        loss = examples.loss(compiled(candidate.sparse())(examples.inputs) * step)
        return Evolved(candidate, most_luts(candidate.sparse()), loss)

    shape, latest = network.shape, measured(network)
    fitting = [latest] if latest.luts <= luts else []
    # A regression's loss is counted in units of its own error, which keeps the integers in range.
    variance = 1.0 if shape.task.classifies else max(2 * latest.loss, 1e-6)
    driver = EvolutionDriver(shape, examples, settings, step, variance**0.5)
    table = np.maximum(digit_luts(shape), _BIAS_DIGIT_LUTS)[:, None] * digit_counts(shape)
    nats_a_lut = marginal_loss(examples, latest.loss) / variance * len(examples) / max(luts, 20)
    costs = make_costs(shape, examples, table * nats_a_lut, np.zeros(shape.units), driver.nat)

    island, price, curve = None, 1.0, []
    while len(curve) < (0 if must_stop() else sweeps) + (0 if fitting else _SWEEPS_TO_FIT):
        excess = (latest.luts + 1) / (luts + 1)
        price = max(price * np.clip(excess**6, 0.6, 1.7) * (1.15 if excess > 1 else 1), _LEAST_PRICE)
        priced = costs._replace(prices=(costs.prices * min(price, 1e6)).astype(np.int64))
        evolution = driver.of_units(priced)
        island = island or evolution.found(0, network.weights, rng)
        evolution.advance(island, VISIT)
        latest = measured(island.best(shape))
        curve.append(latest.loss)
        if latest.luts <= luts:
            fitting.append(latest)
    best = min(fitting or [measured(DenseNetwork(shape, 0 * network.weights))], key=lambda found: found.loss)
    return replace(best, evaluations=island.evaluations if island else 0, curve=tuple(curve))
