"""The last stage of training: islands evolve the integer weights against the exact integer model."""

from collections.abc import Callable

import numpy as np

from ..data.examples import Examples
from ..fit.gradient import integer_decays, score_scale
from ..fit.pilot import Pilot
from ..job import Job
from .archipelago import Outcome
from .driver import EvolutionDriver, evolve_islands
from .island import VISIT
from .objective import make_costs

_DEFAULT_GENERATIONS = 100
_THESIS_GENERATIONS = 1000
# Multiply-adds, counting the loss as 100 for each row.
_DEFAULT_WORK = 1.5e12
_WORK_BETWEEN_LOOKS = 5e10
_CURVE_POINTS = 25
_SMALL_TABLE_ROWS = 15_000
_JITTERED_ROWS, _MIN_COPIES, _MAX_COPIES = 16_000, 4, 32


def refine(
    job: Job,
    pilot: Pilot,
    examples: Examples | None,
    sample: Examples,
    start: Callable[[int], np.ndarray],
) -> tuple[Outcome, float]:
    """Evolve islands from the weights that `start` gives. Also give the loss that is one nat a row.

    Only rank 0 needs `examples`, and every rank needs a `sample` of them.
    """
    settings, shape, noise = job.settings, pilot.selection.shape, pilot.noise
    # Evolution sees the gradient fit's noise too, or on a small table it would undo that smoothing.
    copies = int(np.clip(_JITTERED_ROWS // len(sample), _MIN_COPIES, _MAX_COPIES))
    by_units = settings.preset.evolves == "units"
    if not by_units or not pilot.recipe.jitter or len(sample) > _SMALL_TABLE_ROWS:
        copies = 1
    elif examples is not None:
        deviation = pilot.recipe.jitter * shape.one / 2
        examples = examples.jittered(copies, deviation, shape.input_range, job.stream("jitter"))
    driver = EvolutionDriver(shape, examples, settings, score_scale(shape, pilot.gain), noise, job.workers)
    rows, nat = driver.rows // copies, driver.nat * copies
    work = settings.members * driver.rows * (shape.weights + 100 * shape.outputs * shape.units)
    generations = settings.generations if settings.preset.evolves else 0
    if by_units:
        prices = settings.weight_cost * pilot.price(rows) / noise**2 * (np.array(shape.weight_range) != 0)
        decays = integer_decays(shape, pilot.recipe.decay / noise**2, pilot.gain)
        evolution, step = driver.of_units(make_costs(shape, sample, prices, decays, nat)), VISIT
        if generations is None:
            generations = int(np.clip(_DEFAULT_WORK / work // step * step, step, _DEFAULT_GENERATIONS))
    else:
        evolution = driver.of_networks()
        generations = _THESIS_GENERATIONS if generations is None else generations
        step = max(min(-(-generations // _CURVE_POINTS), int(_WORK_BETWEEN_LOOKS / work)), 1)
    return evolve_islands(
        job, evolution, job.checkpoint.saved.island_count, start, generations, step
    ), rows * nat
