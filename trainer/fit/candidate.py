"""One candidate: a network that is fitted, pruned in steps with regrowth, and rounded."""

import numpy as np
from msgspec.structs import replace

from ...model import Encoder
from .budget import Budget, AreaBudget
from .floats import FloatNetwork
from .gates import tree_cells
from .gradient import BATCH_ROWS, Descent, Rows, Scale, falling_rates
from .lowering import Rounded
from .pruning import Pruning
from .recipe import Recipe
from .rounding import balanced, gains_for, least_harmful, limits_of, nearest, rounded

ROUNDS = 8
# A fit starts this many times too large, and each round replaces this share of its weights.
EXPANSION, _CHURN = 1.8, 0.08
# The shares of the steps before the rate starts to fall, and before the structure is final.
_STEADY, _PRUNING = 0.5, 0.75
_MEASURED_ROUNDS = 3
# Rounding gets this share of the steps again, at this share of the rate.
_ROUNDING_STEPS, _ROUNDING_RATE = 0.3, 0.25


def steps_for(rows: int, weights: float) -> int:
    """Thirty passes over the rows, within bounds. A small network is cheap, so it gets up to 300."""
    batches = rows / BATCH_ROWS
    return int(np.clip(max(30 * batches, min(1.5e6 / (weights + 200), 300 * batches, 1500)), 300, 4000))


def seconds_for(recipe: Recipe, budget: Budget, rows: int, steps: int) -> float:
    """About how long a fit takes on one core. Only the ratios between fits matter."""
    weights, inputs = recipe.size / budget.weight_price(recipe), budget.template.inputs
    literals = min(recipe.gates * recipe.size, budget.most_operands(recipe.size, inputs)[0])
    literals = literals if recipe.links is None else recipe.links
    descent = steps * (weights + 2 * literals + 3 * budget.template.outputs + 50) * 1.3e-8
    trees = literals * (1 + tree_cells(rows, inputs) / 5e4) * 2.5e-5
    return (0.008 + descent + trees + weights * min(inputs, 300) * 2e-7) * (1.5 if budget.is_coarse else 1)


class Candidate:
    """A recipe, followed on some rows. It goes on from a `parent`, or starts at random."""

    def __init__(
        self,
        recipe: Recipe,
        budget: Budget,
        encoder: Encoder,
        rows: Rows,
        steps: int,
        rng: np.random.Generator,
        parent: FloatNetwork | None = None,
    ) -> None:
        self.recipe, self.budget, self.encoder, self.steps = recipe, budget, encoder, steps
        # A large table gets larger batches, and not ever more steps.
        batch_rows = BATCH_ROWS * int(np.clip(len(rows) // 25_000, 1, 8))
        noise = recipe.jitter, recipe.blur, recipe.gate_jitter
        self.descent = Descent(rows, rng, recipe.decay, *noise, budget.scale(recipe), batch_rows)
        self.pruning = Pruning(recipe, budget, self.descent)
        start = parent or FloatNetwork.empty(len(rows.inputs), rows.task.outputs)
        start = self.pruning.with_terms(start, EXPANSION)
        # Gates come before any fit, or the sums of a wide table would leave them nothing to explain.
        self.floats = self._fitted(start if parent else self.pruning.with_gates(start, EXPANSION))

    def rounded(self) -> Rounded:
        """The integer network, within the budget."""
        recipe, steps = self.recipe, int(self.steps * _ROUNDING_STEPS)
        while True:
            network = self.floats if self.descent.scale else balanced(self.floats)
            rate = recipe.rate * _ROUNDING_RATE
            found = rounded(network, self.descent, self._scale(network), recipe.digits, rate, steps)
            if (excess := self._excess(found)) <= 0 or not len(network.weights):
                return found
            size = self.budget.prices(self.recipe, network).sum()
            network = self.pruning.pruned(network, size - min(excess + 0.01 * size, 0.3 * size))
            self.floats = self._run(network, falling_rates(recipe.rate / 2, steps))

    def _fitted(self, network: FloatNetwork) -> FloatNetwork:
        recipe, pruning, size = self.recipe, self.pruning, self.recipe.size
        falling = falling_rates(recipe.rate, self.steps - int(_STEADY * self.steps))
        rates = np.append(np.full(int(_STEADY * self.steps), recipe.rate), falling)
        if pruning.is_idle(network):
            return self._run(network, rates)
        early, late = np.split(rates, [int(_PRUNING * self.steps)])
        for left, part in zip(reversed(range(ROUNDS)), np.array_split(early, ROUNDS), strict=True):
            network = self._run(network, part, pruning.penalties(network) if left < ROUNDS - 1 else 0)
            slack, churn = EXPANSION ** min(left / (0.7 * ROUNDS), 1) ** 1.5, _CHURN * bool(left)
            if left < _MEASURED_ROUNDS and isinstance(self.budget, AreaBudget):
                size = self._priced_limit(pruning.pruned(network, size)) * recipe.size / self.budget.limit
            network = pruning.pruned(network, size * slack * (1 - churn), slack, 2 * churn)
            if left:
                network = pruning.regrown(network, size * slack, slack, size * slack * churn / 2)
        return self._run(network, late)

    def _run(
        self, network: FloatNetwork, rates: np.ndarray, penalties: np.ndarray | float = 0
    ) -> FloatNetwork:
        scale = self.descent.scale
        limits = limits_of(network, self.budget.shifts(scale)[0]) if scale else 1e6
        return self.descent.run(network, rates, penalties=penalties, limits=limits)

    def _scale(self, network: FloatNetwork) -> Scale:
        fixed, arithmetic = self.descent.scale, replace(self.budget.template.arithmetic, keeps_sign=False)
        scales = self.budget.shifts(fixed) if fixed else gains_for(network, arithmetic)
        return least_harmful(network, self.descent, scales, self.recipe.digits)

    def _excess(self, found: Rounded) -> float:
        return self.budget.excess(found.network(self.encoder, self.descent.rows.task), self.encoder)

    def _priced_limit(self, network: FloatNetwork) -> float:
        """The sum of prices at which the real cost would meet the budget. Prices are only a guess."""
        priced = self.budget.prices(self.recipe, network).sum()
        excess = self._excess(nearest(network, self._scale(network), self.recipe.digits))
        return max(priced - 0.9 * excess, priced / 2, 1)
