"""The gradient fits on all training rows: each island's start, and the refit after evolution."""

from typing import Any

import numpy as np

from ...model import DenseNetwork, Shape
from ..data.examples import Examples
from ..job import Job
from ..settings import Settings
from .classical import fit_by_rule
from .gradient import (
    BATCH_ROWS,
    FLOAT_RATE,
    Descent,
    FloatNetwork,
    integer_decays,
    quantise,
    rescaled,
    rounded,
)
from .hyperparameters import follow, steps_for
from .pilot import Pilot

_THINNING_ROUNDS = 4
_RETRAINING_RATE = 0.015


def starting_weights(job: Job, pilot: Pilot, examples: Examples, island: int) -> np.ndarray:
    """One fitted network for an island, or a random one for each of its members."""
    settings, shape, recipe = job.settings, pilot.selection.shape, pilot.recipe
    rng = job.stream("start", island)
    if settings.preset.start == "random" or settings.start == "random":
        return random_population(shape, settings, rng)
    if settings.preset.start == "rule":
        network = fit_by_rule(shape, examples, settings, rng)
        return rounded(shape, rescaled(network, pilot.gain)).weights
    descent = Descent(shape, examples, rng)
    batch_rows = _batch_rows(len(examples))
    steps = 2 * steps_for(len(examples), shape.weights)
    if settings.epochs:
        steps = -(-settings.epochs * len(examples) // batch_rows)
    if job.cut_short:
        steps, batch_rows = min(steps, 1000), BATCH_ROWS
    network = follow(recipe, descent, steps, batch_rows)
    options: dict[str, Any] = recipe.noise | {"batch_rows": batch_rows}
    if island >= settings.preset.islands and settings.preset.evolves:
        # Further islands start from fits that are pressed towards zero weights, each with its own force.
        # One function has many factorisations, and DE alone seldom crosses to a sparser one.
        pressure = settings.weight_cost * pilot.price(len(examples)) * 2 ** rng.uniform(-3, 0)
        for _ in range(_THINNING_ROUNDS):
            squares = network.weights**2
            decays = recipe.decay + pressure / (squares + squares.mean() / 50 + 1e-12)
            network = FloatNetwork(
                shape, descent.run(network.weights, steps // 4 + 1, FLOAT_RATE, decays, **options)
            )
    return quantise(descent, network, pilot.gain, steps // 3 + 1, recipe.decay, **options).weights


def random_population(shape: Shape, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """[member, weight] integers: over the whole range for the thesis's method, and otherwise small."""
    reach = shape.weight_range[-1] if settings.preset.textbook else max(shape.weight_range.stop // 8, 1)
    return rng.integers(-reach, reach + 1, (settings.members, shape.weights))


def retrained(job: Job, pilot: Pilot, network: DenseNetwork, examples: Examples) -> DenseNetwork:
    """Refit the weights that DE kept. It fits its fixed rows too closely, and Adam's noise undoes that."""
    shape, descent = network.shape, Descent(network.shape, examples, job.stream("retraining"))
    steps = steps_for(len(examples), shape.weights)
    return rounded(shape, refitted(descent, pilot, network.weights / shape.weight_range.stop, steps))


def refitted(descent: Descent, pilot: Pilot, weights: np.ndarray, steps: int) -> np.ndarray:
    """`descent`'s weights for the integer arithmetic, after `steps` in which zeros stay zero."""
    return descent.run(
        weights,
        steps,
        _RETRAINING_RATE,
        integer_decays(descent.shape, pilot.recipe.decay, pilot.gain),
        gain=pilot.gain,
        free=weights != 0,
        batch_rows=_batch_rows(descent.rows),
        **pilot.recipe.noise,
    )


def _batch_rows(rows: int) -> int:
    """A large table gets larger batches, and not ever more steps."""
    return BATCH_ROWS * int(np.clip(rows // 25_000, 1, 8))
