"""Scoring a recipe on training rows that it was not fitted to, and what a difference in score is worth."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ...model.history import Attempt
from ...model.task import log_probabilities
from ..data.examples import Examples
from ..fit.budget import Budget
from ..fit.candidate import Candidate, seconds_for, steps_for
from ..fit.floats import FloatNetwork
from ..fit.gradient import BATCH_ROWS, Descent
from ..fit.recipe import Recipe
from ..job import Job
from .rows import SearchRows

# Factors on the logits, among which calibration chooses. A few rows that are all right would take any.
SHARPNESSES = 2 ** np.arange(-3, 1.01, 0.25)
# Enough held-out rows to tell recipes apart.
_ENOUGH_ROWS = 4800
# The nominal seconds that one candidate may take on a table of so many rows. It always gets one fold.
_ROWS, _SECONDS = (30, 150, 500, 1500, 5000), (0.01, 0.045, 0.045, 0.1, 0.14)
# What doubling a small network must take off a classifier's risk, or the share of a squared error.
_PRICE, _SHARE_PRICE = 4.5e-4, 0.03
# That price grows by as much again with a cycle for each five rows, within these bounds, up to this factor.
_DEARER_AT, _DEAREST = (200, 1000), 12


class Score(Struct, frozen=True):
    """How a recipe did on each of some folds.

    A risk is the mean of the error and the steadier Brier score, or the squared error. `sharpness`
    calibrates the logits. `networks` are the folds' fits, where a later candidate may go on from them.
    """

    risks: list[float]
    errors: list[float]
    rows: list[int]
    cost: float
    sharpness: float
    attempt: Attempt
    networks: list[bytes] = []

    @property
    def risk(self) -> float:
        return float(np.average(self.risks, weights=self.rows))

    @property
    def error(self) -> float:
        return float(np.average(self.errors, weights=self.rows))


class Validation:
    """Cross-validation of recipes within a budget. Its work is counted from sizes, and never by a clock."""

    def __init__(self, job: Job, rows: SearchRows, budget: Budget) -> None:
        self.job, self.rows, self.budget = job, rows, budget
        self.count, self.task = len(rows.training_set.searched), budget.template.task

    def steps(self, recipe: Recipe, rows: int) -> int:
        if epochs := self.job.settings.epochs:
            return -(-epochs * rows // BATCH_ROWS)
        return steps_for(rows, recipe.size / self.budget.weight_price(recipe))

    def folds_for(self, recipe: Recipe, times: float = 1) -> range:
        """As many as tell recipes apart, or as `times` a candidate's work pays for."""
        each = seconds_for(recipe, self.budget, self.count, self.steps(recipe, self.count))
        enough = math.ceil(times**0.5 * _ENOUGH_ROWS / self.rows.folds[0].sum())
        affordable = round(times * float(np.interp(self.count, _ROWS, _SECONDS)) / each)
        return range(max(min(enough, affordable, len(self.rows.folds)), 1))

    def score(
        self,
        recipe: Recipe,
        folds: Sequence[int],
        rng: np.random.Generator,
        parent: Score | None = None,
        rival: Score | None = None,
        keeps_networks: bool = False,
    ) -> Score:
        """It goes on from the `parent`'s networks, and gives up once it is clearly behind its `rival`."""
        helds: list[Examples] = []
        logits, fits, costs, risks = [], [], [], []
        for place, fold in enumerate(folds):
            start = FloatNetwork.unpacked(parent.networks[place]) if parent and parent.networks else None
            candidate, held = self.candidate(recipe, fold, rng, start), self.rows.held(recipe, fold)
            network, scale = candidate.floats, candidate.descent.scale
            if self.budget.is_coarse:
                network, scale = (rounded := candidate.rounded()).floats, rounded.scale
            fits.append(candidate.floats)
            costs.append(self.budget.estimate(candidate.floats))
            helds.append(held.examples(slice(len(held))))
            logits.append(Descent(held, rng, scale=scale).logits(network).astype(float))
            risks.append(helds[-1].risk(logits[-1]))
            if rival and 3 * len(risks) >= len(folds):
                behind = np.mean(risks) - np.mean(rival.risks[: len(risks)])
                if behind > 2.5 * self.noise(rival.risk, sum(map(len, helds))):
                    break
        parts = zip(*((held.inputs, held.labels, held.weights) for held in helds), strict=True)
        inputs, labels, weights = map(np.concatenate, parts)
        sharpness = _sharpness(Examples(inputs, labels, weights, self.task), np.concatenate(logits))
        errors, rows = [h.error(own) for h, own in zip(helds, logits, strict=True)], list(map(len, helds))
        attempt = _attempt(recipe, fits[0], float(np.average(errors, weights=rows)))
        networks = [fit.packed() for fit in fits] if keeps_networks else []
        return Score(risks, errors, rows, float(np.mean(costs)), sharpness, attempt, networks)

    def noise(self, risk: float, rows: int) -> float:
        """The difference in risk that two equally good recipes show by chance on the same rows."""
        rows = min(rows, self.count)
        return error_noise(risk, rows) if self.task.classifies else 1.5 * risk / math.sqrt(rows) + 1e-7

    def merit(self, risk: float, cost: float, level: Score) -> float:
        """The risk with a price on the cost. `level` is a good score, which says how much risk there is."""
        price = _PRICE if self.task.classifies else _SHARE_PRICE * level.risk
        price += self.noise(level.risk, sum(level.rows)) / 6
        dearer_at = float(np.clip(self.count / 5, *_DEARER_AT))
        rising = min(max(cost, 1), dearer_at * (_DEAREST - 1))
        logs = math.log(rising) + rising / dearer_at + _DEAREST * math.log(max(cost / rising, 1))
        return risk + self.job.settings.weight_cost * price * logs / math.log(2)

    def disagreement(self, recipe: Recipe, fold: int, rng: np.random.Generator) -> float:
        """The risk that is due to a fit's own chance, from two fits' probabilities on held-out rows.

        A committee of n such fits keeps one nth of it.
        """
        held, chances = self.rows.held(recipe, fold), []
        for _ in range(2):
            candidate = self.candidate(recipe, fold, rng, None)
            logits = Descent(held, rng, scale=candidate.descent.scale).logits(candidate.floats)
            chances.append(np.exp(log_probabilities(logits.astype(float))))
        squares = ((chances[0] - chances[1]) ** 2).sum(axis=1)
        return float(np.average(squares, weights=held.weights[: len(held)])) / 4

    def candidate(
        self, recipe: Recipe, fold: int | None, rng: np.random.Generator, start: FloatNetwork | None
    ) -> Candidate:
        rows, encoder = self.rows.training(recipe, fold), self.rows.encoder_for(recipe)
        return Candidate(recipe, self.budget, encoder, rows, self.steps(recipe, len(rows)), rng, start)


def error_noise(risk: float, rows: int) -> float:
    """The difference in risk that two equally good classifiers show by chance on the same rows."""
    return 0.3 * math.sqrt(risk * rows + 4) / rows


def _sharpness(held: Examples, logits: np.ndarray) -> float:
    coarse = held.sharpness(logits, SHARPNESSES[::4])
    return held.sharpness(logits, SHARPNESSES[np.abs(np.log2(SHARPNESSES / coarse)) < 0.6])


def _attempt(recipe: Recipe, network: FloatNetwork, error: float) -> Attempt:
    fullest = network.term_outputs == np.bincount(network.term_outputs).argmax()
    orders = tuple(sorted(network.orders[fullest].tolist()))
    return Attempt(
        orders, len(network.gates), max(len(network.weights), 1), recipe.decay, round(1 - error, 4)
    )
