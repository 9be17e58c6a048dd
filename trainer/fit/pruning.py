"""Pruning a float network's weights and gates, and growing new ones where they promise most."""

import numpy as np

from ...support import limits
from .budget import Budget
from .floats import SQUARE, FloatNetwork
from .gates import found_gates
from .gradient import Descent, falling_rates
from .recipe import Recipe

_SURVEY_ROWS = 1536
# A survey for regrowth takes about this many multiply-adds at most, so a wide table offers a sample.
_SURVEY_WORK, _FEWEST_OFFERED = 40_000_000, 96
# One round finds at most this share of the gates, so that later ones can answer to earlier ones.
_NEW_GATES = 0.35
# A first round is short, so it can afford to look at this many weights.
_DENSE_START = 20_000
_RIDGE_STEPS = 400


def saliences(network: FloatNetwork) -> np.ndarray:
    """How much each weight is missed if it goes. Adam's mean square stands in for the loss's curvature."""
    return network.weights.astype(float) ** 2 * np.sqrt(network.state[SQUARE])


def random_weights(orders: np.ndarray, fan: int, units: float, rng: np.random.Generator) -> np.ndarray:
    """[unit, fan] weights for units in terms of these `orders`, where an output has so many `units`."""
    # Higher orders start larger, because a product of many small factors has no slope.
    sizes = (0.1 / np.sqrt(units or 1)) ** (1 / orders[:, None]) / np.sqrt(fan + 3)
    return rng.standard_normal((len(orders), fan)) * sizes


def with_random_terms(
    network: FloatNetwork, outputs: np.ndarray, orders: np.ndarray, fan: int, rng: np.random.Generator
) -> FloatNetwork:
    """Further terms that add little to the scores. Each unit has a bias and `fan` inputs."""
    network, units = network.with_terms(outputs, orders)
    fan = min(fan, network.inputs)
    inputs = np.argsort(rng.random((len(units), network.inputs), np.float32), axis=1)[:, :fan]
    weights = random_weights(
        network.unit_orders[units], fan + 1, len(network.unit_terms) / network.outputs, rng
    )
    features = np.pad(inputs + 1, [(0, 0), (1, 0)])
    return network.with_weights(units.repeat(fan + 1), features.ravel(), weights.ravel())


class Pruning:
    """The changes of structure that one recipe asks for, within a budget."""

    def __init__(self, recipe: Recipe, budget: Budget, descent: Descent) -> None:
        self.recipe, self.budget, self.descent = recipe, budget, descent

    def with_terms(self, network: FloatNetwork, expansion: float) -> FloatNetwork:
        """The terms that the recipe asks for. A network that has them gets some more to choose from."""
        recipe, rng, outputs = self.recipe, self.descent.rng, network.outputs
        if not len(network.term_outputs):
            for order in recipe.orders or (1,):
                fan = (
                    int(max(_DENSE_START, expansion * recipe.size) / outputs / sum(recipe.orders or (1,))) + 1
                )
                network = with_random_terms(network, np.arange(outputs), np.full(outputs, order), fan, rng)
                if recipe.ridge:
                    network = self._fit_last_term(network)
        if recipe.orders or recipe.order == 1:
            return network
        fan, order = min(recipe.fan, network.inputs + 1), (2 + recipe.order) / 2
        price = fan * order * self.budget.weight_price(recipe) + (order - 1) * self.budget.product_price(
            recipe
        )
        wanted = round(recipe.size / price)
        count = max(wanted - np.count_nonzero(network.orders > 1), -(-wanted // 5))
        owners = rng.permutation(outputs)[np.arange(count) % outputs]
        held = np.bincount(network.term_outputs, minlength=outputs)
        owners = owners[held[owners] + np.arange(count) // outputs < self.budget.most_terms]
        orders = rng.permutation(np.rint(np.linspace(recipe.order, 2, len(owners))).astype(np.int64))
        return with_random_terms(network, owners, orders, int(expansion * recipe.fan), rng)

    def is_idle(self, network: FloatNetwork) -> bool:
        """Whether the network has every weight that it could have, and can afford them."""
        full = len(network.weights) == len(network.unit_terms) * network.first_gate
        fixed = self.recipe.orders and self._most_literals(1) < 1 and not self.recipe.digits
        return bool(
            full and fixed and len(self.pruned(network, self.recipe.size).weights) == len(network.weights)
        )

    def pruned(self, network: FloatNetwork, size: float, slack: float = 1, spare: float = 0) -> FloatNetwork:
        """Within `size`. The limits on features are `slack` times wider, and gates leave a share `spare`."""
        recipe, first = self.recipe, network.first_gate
        literals = np.concatenate([np.zeros(first), network.literals])
        network = self._within(network, literals, self._most_literals(slack) * (1 - spare))
        most, each = self.budget.most_operands(recipe.size, network.inputs)
        operands = np.concatenate([[0], np.full(network.inputs, each), network.literals])
        # A few inputs of many are hard to tell at first, so their limit starts far wider.
        network = self._within(network, operands, min(most * slack, (recipe.operands or np.inf) * slack**3))
        most_weights = (self.budget.max_weights or np.inf) * slack
        while (prices := self.budget.prices(recipe, network)).sum() > max(size, 0) or len(
            prices
        ) > most_weights:
            order = np.argsort(-self._worth(network) / prices, kind="stable")
            kept = np.zeros(len(order), bool)
            affordable = np.searchsorted(prices[order].cumsum(), size, "right")
            kept[order[: int(min(affordable, most_weights, len(order) - 1))]] = True
            network = self._keeping(network, kept)
        return network

    def with_gates(self, network: FloatNetwork, slack: float) -> FloatNetwork:
        """With new gates for what the network gets wrong. Their weights are zero."""
        most, depth = self._most_literals(slack), self.recipe.depth
        if most < 1:
            return network
        literals = max(min(most - network.literals.sum(), most * _NEW_GATES), 0)
        gates, outputs = found_gates(self.descent, network, int(literals / (1 + depth) * 2 + 1), depth)
        network, features = network.with_gates(gates)
        # An output's first unit is its linear one, where it has that.
        units = np.searchsorted(network.term_outputs[network.unit_terms], outputs)
        return network.with_weights(units, features, np.zeros(len(units)))

    def regrown(self, network: FloatNetwork, size: float, slack: float, least: float) -> FloatNetwork:
        """With new gates and weights, all zero, up to `size` and for at least the price `least`."""
        recipe, descent = self.recipe, self.descent
        network = self.with_gates(network, slack)
        rows = min(len(descent.rows), _SURVEY_ROWS)
        count = max(_SURVEY_WORK // (rows * len(network.unit_terms)), _FEWEST_OFFERED)
        offered = np.append(0, 1 + descent.rng.permutation(network.feature_count - 1)[:count])
        prices = self.budget.feature_prices(recipe, network)[offered]
        promise = descent.promise(network, offered, rows) / prices
        place = np.full(network.feature_count, -1)
        place[offered] = np.arange(len(offered))
        taken = place[network.features] >= 0
        promise[network.units[taken], place[network.features[taken]]] = -1
        wanted = min(
            max(size - self.budget.prices(recipe, network).sum(), least), size / 2
        ) / self.budget.weight_price(recipe)
        count = min(int(wanted) + 1, np.count_nonzero(promise >= 0))
        units, places = np.divmod(np.argpartition(-promise.ravel(), max(count - 1, 0))[:count], len(offered))
        return network.with_weights(units, offered[places], np.zeros(count))

    def penalties(self, network: FloatNetwork) -> np.ndarray | float:
        """Decay that falls with a weight's size. It sorts weights into needed and not before they are cut."""
        if not (self.recipe.pressure and len(squares := network.weights**2)):
            return 0.0
        typical = np.partition(squares, len(squares) // 2)[len(squares) // 2]
        return self.recipe.pressure * self.recipe.decay * typical / (squares + 0.1 * typical + 1e-12)

    def _fit_last_term(self, network: FloatNetwork) -> FloatNetwork:
        """A ridge polynomial network fits each new term to what the earlier, fixed ones leave."""
        newest = network.unit_orders[network.units] == network.orders.max()
        return self.descent.run(network, falling_rates(self.recipe.rate, _RIDGE_STEPS), free=newest)

    def _most_literals(self, slack: float) -> float:
        recipe = self.recipe
        if recipe.links is not None:
            return recipe.links * slack
        operands = self.budget.most_operands(recipe.size, len(self.descent.rows.inputs))[0]
        return min(recipe.gates * recipe.size, operands, limits.MAX_LINKS // self.budget.seats) * slack

    def _worth(self, network: FloatNetwork) -> np.ndarray:
        worth = saliences(network)
        if self.recipe.orders and len(worth):
            # Terms that were asked for must live, so each unit's best weight goes last.
            best = np.zeros(len(network.unit_terms))
            np.maximum.at(best, network.units, worth)
            worth = worth + (worth == best[network.units]) * (worth > 0) * 100 * worth.max()
        return worth

    def _within(self, network: FloatNetwork, prices: np.ndarray, most: float) -> FloatNetwork:
        """Without the features that do least for their `prices`, until those add up to `most`."""
        prices = prices * (np.bincount(network.features, minlength=network.feature_count) > 0)
        if prices.sum() <= most:
            return network
        worth = np.bincount(network.features, saliences(network), network.feature_count)
        order = np.argsort(-worth / (prices + 1), kind="stable")
        dropped = np.zeros(len(order), bool)
        dropped[order] = (prices[order].cumsum() > most) & (prices[order] > 0)
        return self._keeping(network, ~dropped[network.features])

    def _keeping(self, network: FloatNetwork, kept: np.ndarray) -> FloatNetwork:
        return network.keeping(kept, np.ones(len(network.term_outputs), bool) if self.recipe.orders else None)
