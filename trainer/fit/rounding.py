"""Rounding a float network's weights to integers, a share at a time, while the others make up for it."""

from collections.abc import Sequence

import numpy as np

from ...model import Arithmetic
from .budget import digit_counts
from .floats import FloatNetwork
from .gradient import Descent, Scale, falling_rates
from .lowering import Rounded

# The share of each unit's weights that is fixed after each round, the largest first and the bias last.
_FIXED_SHARES = 0.2, 0.4, 0.6, 0.8, 0.99
_TRIAL_ROWS = 768


def balanced(network: FloatNetwork) -> FloatNetwork:
    """The same function, with a term's units made equally large."""
    sizes = (
        np.bincount(network.units, network.weights.astype(float) ** 4, len(network.unit_terms)) ** 0.25
        + 1e-30
    )
    shared = np.exp(np.bincount(network.unit_terms, np.log(sizes)) / network.orders)
    return network.with_values(network.weights * (shared[network.unit_terms] / sizes)[network.units])


def gains_for(network: FloatNetwork, arithmetic: Arithmetic) -> list[Scale]:
    """Scales around the one at which the largest weight just fits."""
    integers = np.abs(network.weights) * Scale(arithmetic, 2.0**-arithmetic.product_shift).to_integers(
        network
    )
    peaks = (integers / arithmetic.weight_range.stop) ** network.unit_orders[network.units]
    step = float(np.clip(peaks.max(initial=0), 2**-4, 2**16)) / 2**arithmetic.product_shift
    return [Scale(arithmetic, step * 2**power) for power in np.arange(-6, 2, 0.5).tolist()]


def nearest(network: FloatNetwork, scale: Scale, digits: int = 0) -> Rounded:
    """Each weight rounded by itself. But for the biases, they have at most `digits` signed powers of two."""
    allowed, exact = scale.arithmetic.weight_range, network.weights * scale.to_integers(network)
    integers = np.rint(exact).clip(allowed[0], allowed[-1])
    if digits:
        levels = np.array(allowed)[digit_counts(allowed) <= digits]
        few = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, exact)]
        integers = np.where(network.features > 0, few, integers)
    return Rounded(network.with_values(integers), scale)


def least_harmful(network: FloatNetwork, descent: Descent, scales: Sequence[Scale], digits: int = 0) -> Scale:
    """The scale at which rounding and clipping the weights does the least harm."""
    if len(scales) == 1:
        return scales[0]
    count, task = min(len(descent.rows), _TRIAL_ROWS), descent.rows.task
    # Distance from the float logits, unlike the loss, cannot reward a change of temperature.
    wanted = descent.logits(network, count)

    def harm(scale: Scale) -> float:
        rounded = nearest(network, scale, digits).floats
        return task.divergence(wanted, descent.at(scale).logits(rounded, count))

    return min(scales, key=harm)


def rounded(
    network: FloatNetwork, descent: Descent, scale: Scale, digits: int, rate: float, steps: int
) -> Rounded:
    """The integers, after `steps` in all."""
    descent, limits = descent.at(scale), limits_of(network, scale)
    order = np.lexsort((-np.abs(network.weights) * (network.features > 0), network.units))
    counts = np.bincount(network.units)
    places = np.empty(len(order))
    places[order] = (np.arange(len(order)) - (counts.cumsum() - counts)[network.units]) / counts[
        network.units
    ]
    places[network.features == 0] = 1
    for share in _FIXED_SHARES:
        fixed = places < share
        network = network.with_values(
            np.where(fixed, nearest(network, scale, digits).floats.weights, network.weights)
        )
        rates = falling_rates(rate, steps // len(_FIXED_SHARES) + 1)
        network = descent.run(network, rates, free=~fixed, limits=np.where(fixed, np.inf, limits))
    return nearest(network, scale, digits)


def limits_of(network: FloatNetwork, scale: Scale) -> np.ndarray:
    """The largest float weights that the integers can stand for."""
    return (scale.arithmetic.weight_range.stop - 0.5) / scale.to_integers(network)
