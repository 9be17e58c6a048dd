"""The thesis's DE on one table, set up once, for studies that count generations or time them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from ..trainer.cluster.workers import Workers
from ..trainer.data.dataset import Dataset
from ..trainer.data.splits import Split
from ..trainer.data.training_set import prepare
from ..trainer.evolution.driver import EvolutionDriver, evolve_islands, random_population
from ..trainer.job import Job
from ..trainer.settings import Settings
from .experiment import Experiment

GENERATIONS = 1000
STRATEGIES = "best/1", "rand/1"
ISLANDS = 8
_STEP = 50
_ORDERS = 1, 2, 3, 4


class ThesisRun(NamedTuple):
    """The end of one run. `error` is the best mean squared error: for two classes, the error rate."""

    solved: bool
    generations: int
    error: float


class Thesis:
    """One term of this `order`, with threshold outputs. `options` are the trainer's."""

    def __init__(self, data: Dataset, order: int, **options: Any) -> None:
        self.settings = Settings(method="thesis", orders=order, **options).checked()
        training_set, examples = prepare(data, self.settings, Split())
        self.shape = structs.replace(training_set.template, orders=(order,))
        self.driver = EvolutionDriver(self.shape, examples, self.settings)
        self.evolution = self.driver.of_networks()

    def serial(self, seed: int) -> ThesisRun:
        rng = np.random.default_rng(seed)
        island = self.evolution.found(0, random_population(self.shape, self.settings, rng), rng)
        self.evolution.measure(island)
        self.evolution.advance(island, GENERATIONS)
        return self._run(island.loss, island.generation)

    def distributed(self, seed: int, workers: Workers | None = None) -> ThesisRun:
        """All islands stop within `_STEP` generations of the first that gets to the target."""
        job = Job(replace(self.settings, seed=seed), workers or Workers(1))

        def start(island: int) -> np.ndarray:
            return random_population(self.shape, self.settings, job.stream("start", island))

        islands = self.settings.islands or 1
        outcome = evolve_islands(job, self.driver.of_networks(), islands, start, GENERATIONS, _STEP)
        return self._run(outcome.loss, outcome.generations)

    def _run(self, loss: int, generations: int) -> ThesisRun:
        return ThesisRun(
            loss <= self.evolution.goal, generations, loss / (self.driver.rows * self.driver.nat)
        )


def smallest_order(experiment: Experiment, data: Dataset) -> int:
    """The lowest order at which a pilot run gets every training row right.

    If there is none, it is the lowest whose best run is within a point of the best of all.
    """
    pilots, errors = experiment.pilots(), {}
    for order in _ORDERS:
        methods = {
            name: Thesis(data, order, islands=ISLANDS, strategy=name).distributed for name in STRATEGIES
        }
        runs = pilots.repeat("Finding the smallest network", methods)
        errors[order] = min(run.error for name in methods for run in runs[name])
        if not errors[order]:
            return order
    return min(order for order, error in errors.items() if error <= min(errors.values()) + 0.01)
