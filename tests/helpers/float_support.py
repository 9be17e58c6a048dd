"""Random networks in the trainer's own form, and rows for them."""

import numpy as np
from running import plain_model, random_network

from pisigma.model import Shape
from pisigma.model.arithmetic import input_range
from pisigma.trainer.data.examples import Examples
from pisigma.trainer.fit.floats import FloatNetwork
from pisigma.trainer.kernels.trees import DEPTH


def random_floats(rng, inputs, outputs, bits=8):
    """With gates of one to four literals, and each output's own terms of orders 1 to 3."""
    top = input_range(bits).stop // 2
    gates = np.zeros((DEPTH, DEPTH, 3), np.int32)
    for count, gate in enumerate(gates, 1):
        sources = np.sort(rng.choice(inputs, count, replace=False))
        gate[:count] = np.c_[sources, rng.integers(-top, top, count), rng.choice([-1, 1], count)]
    owners = np.append(np.arange(outputs), rng.integers(outputs, size=outputs + 1))
    network, _ = FloatNetwork.empty(inputs, outputs).with_gates(gates)
    network, units = network.with_terms(owners, rng.integers(1, 4, len(owners)))
    features = rng.integers(network.feature_count, size=5 * len(units))
    return network.with_weights(units.repeat(5), features, rng.normal(0, 0.3, len(features)))


def random_examples(rng, rows, inputs, task, bits=8):
    bounds = input_range(bits)
    labels = rng.integers(task.classes, size=rows) if task.classifies else rng.standard_normal(rows)
    values = rng.integers(bounds.start, bounds.stop, (rows, inputs)).astype(np.int16)
    return Examples(values, labels, rng.choice([0.5, 1, 1.5], rows), task)


def reference_of(rounded, task):
    """The model's network, whose plain arithmetic every kernel must equal."""
    shape = Shape.create(rounded.integers.inputs, 2, (1,), input_bits=rounded.scale.arithmetic.feature_bits)
    return rounded.network(plain_model(random_network(shape)).encoder, task)
