"""From a dense gradient fit to few weights that are powers of two, retraining after every small step."""

import math

import numpy as np
from msgspec.structs import replace

from ...model import DenseNetwork, Shape
from ...model.area import most_luts
from ...model.circuit.sums import signed_digits
from ..data.examples import Examples
from ..kernels.descent import Rounding
from .area_hyperparameters import AreaHyperparameters
from .gradient import FLOAT_RATE, Descent, random_weights
from .hyperparameters import most_useful

STEPS = 600
_DECAY = 1e-4
# The share of the weights' cost that a round keeps, far from the budget and near it.
_KEPT_FAR, _KEPT_NEAR = 0.7, 0.85
_LEFT_TO_EVOLUTION = 0.03
# Weights whose effect on a logit has less than this variance are pushed to zero the hardest.
_SLIGHT = 0.03
# The share of each unit's remaining weights that a round fixes, the largest first.
_FIXED_SHARES = 0.2, 0.25, 0.33, 0.4, 0.5, 0.6, 1


def digit_counts(shape: Shape) -> np.ndarray:
    """How many times each weight value, from the lowest, puts its input into a sum."""
    return np.array([len(signed_digits(value)) for value in shape.weight_range])


def digit_luts(shape: Shape) -> np.ndarray:
    """The LUTs of one such digit, for each place in a unit: one for each bit. The bias counts as free."""
    luts = np.array([0, *[shape.input_bits] * shape.inputs, *[1] * len(shape.links)], np.float64)
    luts[[1 + flag for flag in shape.flags]] = 1
    return luts


def marginal_loss(examples: Examples, loss: float) -> float:
    """The loss that LUTs can be expected to trade against. Noise, which none can remove, must not count."""
    blind = 0.5
    if examples.task.classifies:
        shares = np.bincount(examples.labels, examples.weights) / examples.weights.sum()
        blind = -float(shares @ np.log(shares + 1e-12))
    return max(min(loss, (blind - loss) / 4), 1e-6)


class _Relaxed(Descent):
    """Float weights, with the rounding and saturation of the shape's units and products."""

    gain: float

    def arithmetic(self, gain: float | None) -> Rounding:
        return super().arithmetic(self.gain)


class Pruning:
    """A gradient fit that loses weights until it meets a budget of LUTs.

    `weights` are floats, and `weights * to_integers << unit_shift` are the network's.
    """

    def __init__(
        self, recipe: AreaHyperparameters, shape: Shape, examples: Examples, rng: np.random.Generator
    ) -> None:
        self.recipe, self.shape, self.descent = recipe, shape, _Relaxed(shape, examples, rng)
        self.descent.gain = recipe.step * 2**shape.product_shift
        self.to_integers = 2 / shape.one * 2**shape.product_shift
        # The size at which a unit's weights would have moved a logit by about one.
        self.sizes = self.descent.gain ** (-1 / np.repeat(shape.orders, shape.orders)[:, None])
        self.prices = digit_luts(shape) * (1 + recipe.digits) / 2
        self.decays = _DECAY * len(examples) / self.sizes**2 * (self.prices > 0)
        self.levels = np.array(shape.weight_range)[digit_counts(shape) <= recipe.digits]
        self.weights = random_weights(shape, rng) * self.sizes
        self.free = np.ones(shape.weight_dims, bool)

    def run(self, luts: int, features: int) -> DenseNetwork:
        """A network of about `luts`, which reads at most so many inputs and links."""
        self._retrain(3 * STEPS)
        if features < self.shape.fan_in - 1:
            self._keep_features(features)
        # Planning is slow and the weights' cost is quick, so each plan sets a goal for the cost.
        goal = min(self._cost(), 1.2 * luts)
        while True:
            while (cost := self._cost()) > goal:
                self._prune_to(max(goal, cost * (_KEPT_FAR if cost > 4 * luts else _KEPT_NEAR)), luts)
            if not cost or (excess := self._planned_luts() - luts) <= _LEFT_TO_EVOLUTION * luts:
                break
            goal = max(cost - 0.8 * excess, cost / 2)
        self._retrain(2 * STEPS)
        shift = self._unit_shift()
        factor = self.to_integers * 2**shift
        for share in _FIXED_SHARES:
            movable = self.free & (self.prices > 0)
            ranks = np.argsort(np.argsort(np.where(movable, -self._effects(), 1), kind="stable"))
            chosen = movable & (ranks < np.ceil(movable.sum(axis=2, keepdims=True) * share))
            self._fix(chosen, self._nearest(self.weights * factor) / factor)
            self._retrain(STEPS // 2)
        return self._network(shift, self.weights * factor)

    def _cost(self) -> float:
        return float((self.free * self.prices).sum())

    def _planned_luts(self) -> int:
        shift = self._unit_shift()
        weights = self.weights * self.to_integers * 2**shift
        # A weight that the penalty holds near zero may yet grow back, so it counts.
        return most_luts(
            self._network(shift, np.where(np.abs(weights) < 1, np.sign(weights), weights)).sparse()
        )

    def _prune_to(self, cost: float, luts: int) -> None:
        effects = self._effects()
        prices = self.free * self.prices
        order = np.argsort(-effects / np.maximum(prices, 1), axis=None, kind="stable")
        spent = np.empty(prices.size)
        spent[order] = prices.ravel()[order].cumsum()
        self._fix((prices > 0) & (spent.reshape(prices.shape) > cost), 0)
        # Decay in inverse proportion to a weight's effect is a logarithmic penalty, which sorts weights into
        # needed and not before the next round has to choose.
        loss = marginal_loss(self.descent.examples, self.descent.loss(self.weights))
        price = self.recipe.pressure * loss * self.descent.rows / max(luts, 20) * self.prices
        self._retrain(STEPS, price * (self.descent.deviations / self.sizes) ** 2 / (effects + _SLIGHT))

    def _keep_features(self, count: int) -> None:
        kept = most_useful(self.shape, self._effects().sum(axis=(0, 1))[1:], count)
        self._fix(~np.isin(np.arange(self.shape.fan_in), [0, *(kept + 1)]) & self.free, 0)
        self._retrain(STEPS)

    def _effects(self) -> np.ndarray:
        return (self.weights / self.sizes * self.descent.deviations) ** 2

    def _fix(self, chosen: np.ndarray, values: np.ndarray | float) -> None:
        """Set these weights for good. The bias keeps each unit's mean as it was."""
        fixed = np.where(chosen, values, self.weights)
        fixed[..., 0] += (self.weights - fixed) @ self.descent.means / 2
        self.weights, self.free = fixed, self.free & ~chosen

    def _retrain(self, steps: int, penalty: np.ndarray | float = 0) -> None:
        decays, rates = self.decays + penalty, self.free * self.sizes
        self.weights = self.descent.run(self.weights, steps, FLOAT_RATE, decays, free=rates)

    def _unit_shift(self) -> int:
        """Large enough to give a typical weight some choice of value, if the biases and the others fit."""
        sizes = np.abs(self.weights) * self.to_integers + 1e-9
        others = sizes[self.free & (self.prices > 0)] if self.free[..., 1:].any() else sizes
        wanted = round(math.log2(2 ** (1 + self.recipe.digits) / np.median(others)))
        largest = max(np.quantile(sizes[..., 0], 0.95), np.quantile(others, 0.9))
        return min(
            max(min(wanted, math.floor(math.log2(1.1 * self.shape.weight_range.stop / largest))), 0), 15
        )

    def _nearest(self, weights: np.ndarray) -> np.ndarray:
        return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, weights)]

    def _network(self, shift: int, weights: np.ndarray) -> DenseNetwork:
        integers, allowed = self._nearest(weights), self.shape.weight_range
        integers[..., 0] = np.rint(weights[..., 0]).clip(allowed[0], allowed[-1])
        return DenseNetwork(replace(self.shape, unit_shift=shift), integers)
