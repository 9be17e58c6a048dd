"""The last stage of training: islands evolve the integer weights against the exact integer model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..data.examples import Examples
from ..fit.gradient import integer_decays, score_scale
from ..fit.pilot import Pilot
from ..job import Job
from ..kernels import losses
from .archipelago import Archipelago, Outcome
from .island import VISIT, UnitEvolution, WholeEvolution
from .objective import make_costs, make_objective, row_weights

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
    if settings.method != "default" or not pilot.recipe.jitter or len(sample) > _SMALL_TABLE_ROWS:
        copies = 1
    elif examples is not None:
        deviation = pilot.recipe.jitter * shape.one / 2
        examples = examples.jittered(copies, deviation, shape.input_range, job.stream("jitter"))
    seen, nat, own = _distributed(job, examples)
    rows, nat = seen // copies, nat * copies
    kind = losses.ENTROPY if shape.task.classifies else losses.SQUARED
    plain = settings.method == "thesis" or settings.classical
    if plain and shape.task.classifies:
        kind = losses.TANH if settings.activation == "analog" else losses.THRESHOLD
    objective = make_objective(shape, own, kind, score_scale(shape, pilot.gain), noise)
    work = settings.members * seen * (shape.weights + 100 * shape.outputs * shape.units)
    if settings.method == "default":
        prices = settings.weight_cost * pilot.price(rows) / noise**2 * (np.array(shape.weight_range) != 0)
        decays = integer_decays(shape, pilot.recipe.decay / noise**2, pilot.gain)
        evolution = UnitEvolution(shape, objective, settings, make_costs(shape, sample, prices, decays, nat))
        step = VISIT
        generations = int(np.clip(_DEFAULT_WORK / work // step * step, step, _DEFAULT_GENERATIONS))
    else:
        evolution = WholeEvolution(shape, objective, settings, int(settings.target_error * rows * nat))
        generations = _THESIS_GENERATIONS if settings.generations is None else settings.generations
        step = max(min(-(-generations // _CURVE_POINTS), int(_WORK_BETWEEN_LOOKS / work)), 1)
    if settings.generations is not None:
        generations = settings.generations
    archipelago = Archipelago(job, evolution, job.checkpoint.saved.island_count)
    archipelago.populate(start)
    return archipelago.run(0 if settings.method == "gradient" else generations, step), rows * nat


def _distributed(job: Job, examples: Examples | None) -> tuple[int, float, Examples]:
    """The number of rows, the loss that is one nat, and the rows that this rank evaluates."""
    workers, parts = job.workers, None
    if examples is not None:
        weights, nat = row_weights(examples.weights)
        weighted = replace(examples, weights=weights)
        shares = workers.size if job.settings.master_worker else 1
        parts = [(len(examples), nat, weighted.take(slice(rank, None, shares))) for rank in range(shares)]
    return workers.deal(parts) if job.settings.master_worker else workers.share(parts or [])[0]
