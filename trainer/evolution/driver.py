"""The one way into differential evolution of integer weights, for every method and for the studies."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...model import Shape
from ..cluster.workers import Workers
from ..data.examples import Examples
from ..job import Job
from ..kernels import losses
from ..settings import Settings
from .archipelago import Archipelago, Outcome
from .island import Evolution, WholeEvolution
from .objective import make_objective, row_weights


class EvolutionDriver:
    """A dense shape and its rows, laid out once for any number of runs of DE.

    A score times `scale` is a logit, or a value whose typical error is `noise`. With `workers`, only rank 0
    needs `examples`. `nat` is the integer loss that stands for one nat on one of the `rows`.
    """

    def __init__(
        self,
        shape: Shape,
        examples: Examples | None,
        settings: Settings,
        scale: float = 1.0,
        noise: float = 1.0,
        workers: Workers | None = None,
    ) -> None:
        self.shape, self.settings, parts = shape, settings, []
        if examples is not None:
            weights, nat = row_weights(examples.weights)
            weighted = replace(examples, weights=weights)
            shares = workers.size if workers and settings.master_worker else 1
            parts = [(len(examples), nat, weighted.take(slice(rank, None, shares))) for rank in range(shares)]
        if workers:
            parts = [workers.deal(parts or None)] if settings.master_worker else workers.share(parts)
        [(self.rows, self.nat, own)] = parts
        kind = losses.TANH if settings.activation == "analog" else losses.THRESHOLD
        kind = kind if shape.task.classifies else losses.SQUARED
        self.objective = make_objective(shape, own, kind, scale, noise)

    def of_networks(self) -> WholeEvolution:
        goal = int(self.settings.target_error * self.rows * self.nat)
        return WholeEvolution(self.shape, self.objective, self.settings, goal)


def random_population(shape: Shape, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """[member, weight] integers over the whole range."""
    return rng.integers(-shape.weight_range[-1], shape.weight_range.stop, (settings.members, shape.weights))


def evolve_islands(
    job: Job,
    evolution: Evolution,
    count: int,
    start: Callable[[int], np.ndarray],
    generations: int,
    step: int,
) -> Outcome:
    """Found `count` islands on the weights that `start` gives, or resume them, and run them to the end."""
    saved = job.checkpoint.saved
    # Islands keep the length that they were founded with, which another release may have chosen.
    if not saved.islands or saved.generations is None:
        saved.generations = generations
    archipelago = Archipelago(job, evolution, count)
    archipelago.populate(start)
    return archipelago.run(saved.generations, step)
