"""Pruning an integer network, a share of its weights at a time, until its program fits a core."""

from collections.abc import Callable

import numpy as np

from ...model import DenseNetwork, Shape
from ...model.dense import expand
from ...model.task import log_probabilities
from ..data.examples import Examples
from ..job import Job
from .gradient import Descent, input_scale, integer_decays, rounded
from .hyperparameters import steps_for
from .pilot import Pilot
from .starts import refitted

_SHARE_EACH_ROUND = 0.15
_CURVATURE_ROWS = 2000
# A row that is classed surely still counts for this much, since new rows will be less sure.
_LEAST_CURVATURE = 0.01


def thinned(
    job: Job, pilot: Pilot, network: DenseNetwork, examples: Examples, excess: Callable[[DenseNetwork], int]
) -> DenseNetwork:
    """`network`, less the weights of least effect and refitted, once it has no `excess` of weights."""
    if not (over := excess(network)):
        return network
    shape, descent = network.shape, Descent(network.shape, examples, job.stream("thinning"))
    sample, weights = examples.sample(_CURVATURE_ROWS)[0], network.weights / shape.weight_range.stop
    decays = integer_decays(shape, pilot.recipe.decay, pilot.gain) / len(examples)
    steps = steps_for(len(examples), shape.weights) // (8 if job.cut_short else 1)
    while over and network.nonzero_weights:
        job.progress("Pruning to fit the core", network.nonzero_weights - over, network.nonzero_weights)
        count = min(over, int(_SHARE_EACH_ROUND * network.nonzero_weights) + 1)
        weights = _without(count, shape, weights * (network.weights != 0), sample, pilot.gain, decays)
        weights = refitted(descent, pilot, weights, steps if count == over else steps // 3)
        network = rounded(shape, weights)
        over = excess(network)
    return network


def _without(
    count: int, shape: Shape, weights: np.ndarray, sample: Examples, gain: float, decays: np.ndarray
) -> np.ndarray:
    """Optimal brain surgeon within each unit: as a weight goes, the unit's others make up for it."""
    # einsum, unlike BLAS, gives the same sums on any number of threads.
    features = expand(shape, sample.inputs).T * input_scale(shape)
    units = np.einsum("ouf,fr->our", weights, features)
    bends = np.ones((shape.outputs, len(sample)))
    if shape.task.classifies:
        logits = gain * sum(units[:, term].prod(axis=1) for term in shape.terms)
        chances = np.exp(log_probabilities(np.transpose(logits)))[:, -shape.outputs :].T
        bends = chances * (1 - chances) + _LEAST_CURVATURE
    inverses, harms = {}, np.full(weights.shape, np.inf)
    for output, term in ((output, term) for output in range(shape.outputs) for term in shape.terms):
        for unit in term:
            slopes = gain * units[output, [other for other in term if other != unit]].prod(axis=0)
            own, rows = np.flatnonzero(weights[output, unit]), bends[output] * slopes**2 * sample.weights
            hessian = np.einsum("fr,gr->fg", features[own] * rows, features[own]) / len(sample)
            hessian += np.diag(1e-4 * hessian.diagonal() + decays[unit] + 1e-12)
            inverse = np.linalg.inv(hessian)
            inverses[output, unit] = own, inverse
            harms[output, unit, own] = weights[output, unit, own] ** 2 / inverse.diagonal()
    weights = weights.copy()
    for _ in range(count):
        output, unit, feature = map(int, np.unravel_index(harms.argmin(), harms.shape))
        own, inverse = inverses[output, unit]
        column, kept = inverse[:, np.searchsorted(own, feature)], own != feature
        weights[output, unit, own] -= weights[output, unit, feature] * column / column[~kept]
        weights[output, unit, feature], harms[output, unit, feature] = 0, np.inf
        inverse = (inverse - np.outer(column, column) / column[~kept])[np.ix_(kept, kept)]
        inverses[output, unit] = own[kept], inverse
        harms[output, unit, own[kept]] = weights[output, unit, own[kept]] ** 2 / inverse.diagonal()
    return weights
