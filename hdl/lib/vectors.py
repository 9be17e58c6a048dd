"""Inputs and weights that drive a core to its limits."""

import numpy as np

from ...model import Network, Shape


def extreme_inputs(network: Network, count: int, seed: int = 0) -> np.ndarray:
    """[row, input] encoded inputs. Every few rows repeat the kinds, so a short run still has each of them."""
    shape, rng = network.shape, np.random.default_rng(seed)
    low, high = shape.input_range[0], shape.input_range[-1]
    rows = [np.full(shape.inputs, value) for value in (low, high, 0)]
    while len(rows) < count:
        unit = network.weights[rng.integers(shape.outputs), rng.integers(shape.units), 1 : 1 + shape.inputs]
        anywhere, mild = rng.integers(low, high + 1, (2, shape.inputs))
        mild >>= rng.integers(max(shape.input_bits - 1, 1))
        on_thresholds = mild.copy()
        for link in rng.permutation(np.array(shape.links, object)):
            on_thresholds[link.source] = min(link.threshold + rng.integers(2), high)
        rows += [mild, np.where(unit > 0, high, low), np.where(unit > 0, low, high), anywhere]
        rows += [on_thresholds if shape.links else rng.choice([low, high], shape.inputs)]
    inputs, flags = np.array(rows[:count], np.int16), list(shape.flags)
    inputs[:, flags] = (inputs[:, flags] > 0) * shape.one
    return inputs


def extreme_weights(shape: Shape, seed: int = 0) -> Network:
    """A network whose units are all lowest, all highest, all zero or random. Its last outputs tie."""
    rng, allowed = np.random.default_rng(seed), shape.weight_range
    weights = rng.integers(allowed.start, allowed.stop, shape.weight_dims)
    kinds = rng.integers(3 * shape.units + 3, size=shape.weight_dims[:2])
    for kind, value in enumerate([allowed[0], allowed[-1], 0]):
        weights[kinds == kind] = value
    weights[-1] = weights[max(shape.outputs - 2, 0)]
    return Network(shape, weights)
