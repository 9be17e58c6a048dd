"""A plain fit of a small dense shape, with no pruning."""

from collections.abc import Sequence

import numpy as np

from ...model import Shape
from ..data.examples import Examples
from .floats import FloatNetwork
from .gradient import Descent, Rows, falling_rates
from .lowering import from_dense
from .pruning import random_weights

RATE = 0.02


def plain_fit(shape: Shape, descent: Descent, steps: int, inputs: Sequence[int] = ()) -> FloatNetwork:
    """The shape reads these of the rows' `inputs`, or all of them."""
    orders = np.tile(np.repeat(shape.orders, shape.orders), shape.outputs)
    weights, count = random_weights(orders, shape.fan_in, shape.units, descent.rng), len(descent.rows.inputs)
    return descent.run(from_dense(shape, weights, inputs or range(count), count), falling_rates(RATE, steps))


def logits_for(network: FloatNetwork, examples: Examples, bits: int) -> np.ndarray:
    """[row, output] logits, in the examples' own order."""
    rows, logits = Rows(examples, bits), np.empty((len(examples), network.outputs))
    logits[rows.order] = Descent(rows, np.random.default_rng(0)).logits(network)
    return logits
