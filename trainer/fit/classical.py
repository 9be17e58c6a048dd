"""Training by the classical rules, and then plain rounding."""

import numpy as np

from ...model import InputError, Shape
from ...model.dense import expand
from ..cluster.stopping import must_stop
from ..data.examples import Examples
from ..kernels.rules import RULES, learn
from ..settings import Settings
from .pruning import random_weights

_DEFAULT_PRESENTATIONS = 300_000
_RETRIES = 8


def fit_by_rule(shape: Shape, examples: Examples, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """[output, unit, fan_in] float weights."""
    inputs = np.ascontiguousarray(expand(shape, examples.inputs) * np.float32(2 / shape.one))
    epochs = settings.epochs or int(np.clip(_DEFAULT_PRESENTATIONS / len(examples), 2, 3000))
    analog = bool(shape.task.classifies) and settings.activation != "binary"
    rate = settings.learning_rate or (0.3 if analog else 0.03) / float((inputs**2).sum(axis=1).mean())
    ends, sums = np.array([term.stop for term in shape.terms], np.int64), np.zeros(shape.units)
    rule, random = RULES.index(str(settings.rule)), rng.integers(2**63, size=1, dtype=np.uint64)
    for _ in range(1 if settings.learning_rate else _RETRIES):
        orders, rates = np.tile(np.repeat(shape.orders, shape.orders), shape.outputs), rate * examples.weights
        weights = random_weights(orders, shape.fan_in, shape.units, rng).reshape(shape.weight_dims)
        for output in range(shape.outputs):
            targets = examples.labels.astype(np.float64)
            if shape.task.classifies:
                targets = np.where(targets == (output if shape.outputs > 1 else 1), 1.0, -1.0)
            for _ in range(epochs):
                order = rng.permutation(len(examples))
                learn(weights[output], ends, inputs, targets, rates, order, rule, analog, sums, random)
                if must_stop():
                    break
        if np.abs(weights).max() < 1e4:
            return weights
        rate /= 4
    raise InputError(f"the {settings.rule} rule diverged; give a smaller learning rate")
