"""Scoring recipes on training rows that they were not fitted to."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...model import Arithmetic, Link, Shape
from ..data.examples import Examples
from ..data.splits import FOLDS
from ..data.thresholds import ranked_links
from ..fit.gradient import BATCH_ROWS, Descent, choose_gain, quantise
from ..fit.hyperparameters import Hyperparameters, follow, select_features, steps_for
from ..job import Job

# Factors on the logits, among which calibration chooses.
SHARPNESSES = 2 ** np.arange(-4, 3.01, 0.25)


Measure = Callable[[Examples, np.ndarray], list[float]]


class ValidationScore(NamedTuple):
    """How a recipe did on held-out folds.

    `risk` ranks recipes: the mean of the error and the steadier Brier score, or the squared error.
    """

    risk: float
    error: float


class Validation:
    """Cross-validation of recipes.

    `folds` is [repeat, row], and -1 is never held out. A table that is all fold 0 is scored on itself. A
    `gain` is the one that the integer network must have.
    """

    def __init__(
        self,
        job: Job,
        template: Shape,
        examples: Examples,
        folds: np.ndarray,
        budget: float,
        gain: float | None = None,
    ) -> None:
        self.job, self.template, self.examples, self.folds = job, template, examples, folds
        self.gain = gain
        splits = [
            (repeat, fold)
            for repeat, deal in enumerate(folds)
            for fold in np.unique(deal[deal >= 0]).tolist()
        ]
        # Enough held-out rows to tell recipes apart, and enough budget left to try a few dozen.
        affordable = budget / 40 / self._fit_work(6 * template.outputs, template.inputs)
        wanted = min(np.ceil(8000 * FOLDS / len(examples) / 2), affordable // 2)
        self.splits = splits[: 2 * max(int(wanted), 1)]
        # Six bits cost a classifier next to nothing, so its trial fits stay in floats.
        standard = Arithmetic.standard(template.weight_bits, template.input_bits)
        coarse = template.weight_bits < 5 or replace(template.arithmetic, keeps_sign=False) != standard
        self.rounding_matters = not template.task.classifies or coarse
        self.exact = not folds.any()
        self.links: list[list[Link]] = [[] for _ in self.splits]
        self.held_out = min(
            sum(len(self._rows(split)[1]) for split in range(len(self.splits))), len(examples)
        )

    def find_links(self) -> int:
        """Rank the links on each split's own rows, and give how many there are."""

        def find(split: int) -> list[float]:
            links = ranked_links(self.examples.take(self._rows(split)[0]), self.job.settings.seed + split)
            return [float(number) for link in links for number in (link.source, link.threshold)]

        names = {f"links {split}": split for split in range(len(self.splits))}
        found = self.job.remembered(find, names)
        for name, split in names.items():
            self.links[split] = [
                Link(*pair) for pair in np.array(found.get(name, []), int).reshape(-1, 2).tolist()
            ]
        return max(map(len, self.links))

    def work(self, recipe: Hyperparameters) -> float:
        """Roughly the multiply-adds that scoring it takes."""
        units = self.template.outputs * sum(recipe.orders)
        offered = self.template.inputs + recipe.links
        selection = 0.6 * self._fit_work(units, offered) if recipe.features < offered else 0
        growth = 1 + recipe.grown * len(recipe.orders) / 2 + 0.8 * self.rounding_matters
        return len(self.splits) * (selection + growth * self._fit_work(units, recipe.features))

    def scores(self, recipes: Sequence[Hyperparameters]) -> dict[Hyperparameters, ValidationScore]:
        """After a stop, some recipes may be missing."""
        return {
            recipe: ValidationScore(*means)
            for recipe, means in self._means("score", recipes, self.risks).items()
        }

    def calibrate(self, recipe: Hyperparameters) -> float | None:
        """The factor on the logits that gives the best held-out chances, or a regression's typical error."""
        losses = self._means("calibration", [recipe], self._losses).get(recipe)
        if losses is None:
            return None
        return (
            float(SHARPNESSES[np.argmin(losses)])
            if self.examples.task.classifies
            else float(np.sqrt(2 * losses[0]))
        )

    def _fit_work(self, units: int, features: int) -> float:
        """The constants stand for what is not a multiply-add: activations, links, the loss, and Python."""
        step = 2 * BATCH_ROWS * (units * (features + 12) + 4 * features + 60)
        return (
            step * steps_for(len(self.examples), units * (features + 1))
            + 300 * self.examples.inputs.size
            + 5e7
        )

    def _rows(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        repeat, fold = self.splits[split]
        held = self.folds[repeat] == fold
        return np.flatnonzero(held if held.all() else ~held), np.flatnonzero(held)

    def _means(
        self, purpose: str, recipes: Sequence[Hyperparameters], measure: Measure
    ) -> dict[Hyperparameters, list[float]]:
        def fit(task: tuple[Hyperparameters, int]) -> list[float]:
            recipe, split = task
            rng = self.job.stream("validation", split)
            training, held = map(self.examples.take, self._rows(split))
            selection = select_features(recipe, self.template, self.links[split], training, rng)
            steps = steps_for(len(self.examples), selection.shape.weights)
            training = training.select(selection.inputs)
            descent = Descent(selection.shape, training, rng)
            network = follow(recipe, descent, steps)
            weights, gain = network.weights, None
            if self.rounding_matters:
                gain = self.gain or choose_gain(network, training)
                integers = quantise(descent, network, gain, steps // 3, recipe.decay, **recipe.noise)
                weights = integers.weights / selection.shape.weight_range.stop
            logits = Descent(selection.shape, held.select(selection.inputs), rng).logits(weights, gain)
            return [float(held.weights.sum()), *measure(held, logits)]

        splits = range(len(self.splits))
        tasks = {f"{purpose} {recipe} {split}": (recipe, split) for recipe in recipes for split in splits}
        found = self.job.remembered(fit, tasks, [self.work(recipe) for recipe, _ in tasks.values()])
        means = {}
        for recipe in recipes:
            names = [f"{purpose} {recipe} {split}" for split in splits]
            if names and all(name in found for name in names):
                table = np.array([found[name] for name in names])
                means[recipe] = np.average(table[:, 1:], axis=0, weights=table[:, 0]).tolist()
        return means

    @staticmethod
    def risks(held: Examples, logits: np.ndarray) -> list[float]:
        return [held.risk(logits), held.error(logits)]

    @staticmethod
    def _losses(held: Examples, logits: np.ndarray) -> list[float]:
        return [
            held.loss(logits * sharpness) for sharpness in (SHARPNESSES if held.task.classifies else [1.0])
        ]
