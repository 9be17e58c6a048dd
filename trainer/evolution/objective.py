"""What evolution minimises: an integer loss over the rows."""

from functools import partial
from typing import Any

import numpy as np

from ...model import Shape
from ...model.dense import expand
from ..data.examples import Examples
from ..kernels import losses
from ..kernels.packing import layout_of, pack, padded


def row_weights(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Integer weights for the rows, and how much loss then stands for one nat."""
    one = min(losses.WEIGHT_ONE, losses.MAX_ROW_WEIGHT / weights.max())
    return np.rint(weights * one).clip(min=1), losses.LOSS_ONE * one / losses.WEIGHT_ONE


def scoring_of(
    layout: Any, examples: Examples, kind: int, scale: float, noise: float, rows: np.ndarray
) -> losses.Objective:
    """`examples` must have `row_weights`. A score times `scale` is a logit, or a value with that `noise`."""
    labels = examples.labels
    labels = labels if examples.task.classifies else np.rint(labels / scale).clip(-(2**29), 2**29)
    gain, weights = int(np.clip(round(scale / noise * 2**20), 1, 2**27)), padded(examples.weights, np.int32)
    return losses.Objective(layout, rows, padded(labels, np.int32), weights, kind, gain, 2**29 // gain)


def make_objective(
    shape: Shape, examples: Examples, kind: int, scale: float, noise: float = 1.0
) -> losses.Objective:
    """The same for a dense shape, whose rows are packed."""
    rows = pack(layout_of(shape), examples.inputs, partial(expand, shape))
    return scoring_of(layout_of(shape), examples, kind, scale, noise, rows)
