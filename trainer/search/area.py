"""Finding the recipe that does best, within a number of LUTs, on training rows that it was not fitted to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...model import InputError, Link
from ..data.prediction import compiled
from ..evolution.island import VISIT
from ..evolution.lut_price import Evolved, evolve
from ..fit.area_hyperparameters import AreaHyperparameters
from ..fit.hyperparameters import without_unused_features
from ..fit.pruning import STEPS, Pruning
from .area_rows import EncodedRows
from .area_space import changed, changes
from .validation import SHARPNESSES, Validation

_TRIAL_SWEEPS = 4
_FEWEST_STARTS, _MAX_ROUNDS = 2, 8
# Filling the whole budget must buy this share of the risk.
_SIZE_PENALTY = 0.03


class AreaScore(NamedTuple):
    """How a recipe did within the LUTs. Means over the splits. `log_sharpness` calibrates the logits."""

    risk: float
    error: float
    log_sharpness: float
    luts: float
    weights: float


@dataclass(frozen=True)
class Fit:
    """An evolved network, and which of the encoder's inputs it reads."""

    recipe: AreaHyperparameters
    evolved: Evolved
    inputs: np.ndarray


class AreaSearch:
    """A climb from recipe to recipe, within a number of LUTs.

    Work is counted in about a second of one core, from sizes alone, so no result depends on a clock.
    """

    def __init__(self, rows: EncodedRows, luts: int) -> None:
        self.rows, self.luts, self.job = rows, luts, rows.job
        self.scores: dict[AreaHyperparameters, AreaScore] = {}

    def ranked_recipes(self, starts: Sequence[AreaHyperparameters], work: float) -> list[AreaHyperparameters]:
        """Try every single step from the best recipe, then the good steps together, while the work lasts."""
        settings = self.job.settings
        self._work, self._left = work, work
        # If the leanest is refused then all are, and its reason is the one to give.
        self.features(starts[0])
        self._try(starts, at_least=_FEWEST_STARTS)
        for _ in range(_MAX_ROUNDS if self.scores else 0):
            best = min(self.scores, key=self._rank)
            steps = {changed(best, step, settings): step for step in changes(best, settings)}
            self._try(steps)
            better = [
                other for other in steps if other in self.scores and self._rank(other) < self._rank(best)
            ]
            if not better:
                break
            together, blends = {}, []
            for other in sorted(better, key=self._rank)[:5]:
                together = steps[other] | together
                blends.append(changed(best, together, settings))
            self._left += sum(self._trial_work(blend) for blend in blends[1:3])
            self._try(blends)
        return sorted(self.scores, key=self._rank) or [starts[0]]

    def fit(
        self, recipe: AreaHyperparameters, split: int | None, sweeps: int, rng: np.random.Generator
    ) -> Fit:
        encoded, settings = self.rows.encoded(recipe, split), self.job.settings
        shape = recipe.shape(self.rows.training_set.template, encoded.links if recipe.links else [])
        pruned = Pruning(recipe, shape, encoded.training, rng).run(self.luts, self.features(recipe))
        network, inputs = without_unused_features(pruned)
        examples = encoded.training.select(inputs)
        return Fit(recipe, evolve(network, recipe.step, examples, self.luts, sweeps, settings, rng), inputs)

    def training_error(self, fit: Fit) -> float:
        """Of a fit to all rows, on those rows without the noise."""
        own = self.rows.encoded(fit.recipe, None).held.select(fit.inputs)
        logits = compiled(fit.evolved.network.sparse())(own.inputs) * fit.recipe.step
        return own.error(logits)

    def features(self, recipe: AreaHyperparameters) -> int:
        """The most inputs and links that it may read. An `InputError` says why there is no room for any."""
        room, max_weights = self.job.room, self.job.settings.max_weights
        shape = recipe.shape(self.rows.training_set.template, [Link(0, 0)] * recipe.links)
        units, features = shape.outputs * shape.units, shape.fan_in - 1
        if max_weights:
            if max_weights < 2 * units:
                raise InputError(f"max_weights must be at least {2 * units:,} for these classes and orders")
            features = min(features, max_weights // units - 1)
        if room:
            features = min(features, room.dense_weights // units - 1, room.operands - 1)
            room.check(replace(shape, inputs=1, links=shape.links[: max(features - 1, 0)], flags=()))
        return features

    def work(self, recipe: AreaHyperparameters, split: int | None, sweeps: int) -> float:
        template, settings = self.rows.training_set.template, self.job.settings
        units, fan_in = template.outputs * sum(recipe.orders), template.fan_in + recipe.links
        rows, luts = self.rows.count(recipe, split), min(self.luts, 4 * units * fan_in)
        descent = 18 * STEPS * (units + 2) * (fan_in + 10) * 7e-9
        trials = (sweeps + 1) * VISIT * settings.members * units
        evolution = trials * rows * (100 + min(fan_in, luts)) * 4e-12
        encoding = rows * (template.inputs * 5e-8 + (sweeps + 12) * template.outputs * 2e-8)
        planning = (sweeps + 6) * luts * 1.5e-5 * max(template.outputs / 30, 1)
        return 0.02 + descent + evolution + encoding + planning

    def _trial_work(self, recipe: AreaHyperparameters) -> float:
        return len(self.rows.splits) * self.work(recipe, 0, _TRIAL_SWEEPS)

    def _allows(self, recipe: AreaHyperparameters) -> bool:
        try:
            return self.features(recipe) > 0
        except InputError:
            return False

    def _rank(self, recipe: AreaHyperparameters) -> float:
        score = self.scores[recipe]
        return (score.risk + 1e-6) * (1 + _SIZE_PENALTY * score.luts / (self.luts + 1))

    def _try(self, recipes: Iterable[AreaHyperparameters], at_least: int = 0) -> None:
        names: dict[AreaHyperparameters, list[str]] = {}
        for recipe in dict.fromkeys(recipes):
            affordable = len(names) < at_least or self._trial_work(recipe) <= self._left
            if recipe not in self.scores and affordable and self._allows(recipe):
                self._left -= self._trial_work(recipe)
                names[recipe] = [
                    f"{self.luts} LUTs {recipe} {split}" for split in range(len(self.rows.splits))
                ]
        tasks = {name: (recipe, split) for recipe in names for split, name in enumerate(names[recipe])}
        found = self.job.remembered(
            self._trial, tasks, [self._trial_work(task[0]) for task in tasks.values()]
        )
        for recipe, wanted in names.items():
            if all(name in found for name in wanted):
                self.scores[recipe] = AreaScore(*np.mean([found[name] for name in wanted], axis=0).tolist())
        done = np.clip(1 - self._left / self._work, 0, 1)
        self.job.progress("Searching for widths and terms", int(100 * done), 100)

    def _trial(self, task: tuple[AreaHyperparameters, int]) -> list[float]:
        recipe, split = task
        fit = self.fit(recipe, split, _TRIAL_SWEEPS, self.job.stream("area trial", split))
        held, network = self.rows.encoded(recipe, split).held.select(fit.inputs), fit.evolved.network
        logits = compiled(network.sparse())(held.inputs) * recipe.step
        sharpness = held.sharpness(logits, SHARPNESSES[8:-4:2])
        score = Validation.risks(held, logits * sharpness)
        return [*score, float(np.log(sharpness)), float(fit.evolved.luts), float(network.shape.weights)]
