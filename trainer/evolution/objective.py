"""What evolution minimises: an integer loss over the rows, plus a cost for each weight."""

from functools import partial

import numpy as np

from ...model import Shape
from ...model.dense import expand
from ..data.examples import Examples
from ..kernels import losses
from ..kernels.packing import layout_of, pack, padded
from ..kernels.unitwise import Costs

_PARTNERS = 8
_CORRELATION_CELLS = 500_000
_COLUMNS_AT_ONCE = 1024


def row_weights(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Integer weights for the rows, and how much loss then stands for one nat."""
    one = min(losses.WEIGHT_ONE, losses.MAX_ROW_WEIGHT / weights.max())
    return np.rint(weights * one).clip(min=1), losses.LOSS_ONE * one / losses.WEIGHT_ONE


def make_objective(
    shape: Shape, examples: Examples, kind: int, scale: float, noise: float = 1.0
) -> losses.Objective:
    """`examples` must have `row_weights`. A score times `scale` is a logit, or a value with that `noise`."""
    labels = (
        examples.labels if shape.task.classifies else np.rint(examples.labels / scale).clip(-(2**29), 2**29)
    )
    gain = int(np.clip(round(scale / noise * 2**20), 1, 2**27))
    rows = pack(layout_of(shape), examples.inputs, partial(expand, shape))
    weights = padded(examples.weights, np.int32)
    return losses.Objective(
        layout_of(shape), rows, padded(labels, np.int32), weights, kind, gain, 2**29 // gain
    )


def make_costs(shape: Shape, examples: Examples, prices: np.ndarray, decays: np.ndarray, nat: float) -> Costs:
    """`prices` is in nats, as [fan_in, weight value from the lowest]. `decays` are as `Descent`'s."""
    limit = shape.weight_range.stop
    table = np.rint(np.broadcast_to(prices, (shape.fan_in, 2 * limit)).clip(max=2**30 / shape.fan_in) * nat)
    expanded = expand(shape, examples.sample(max(_CORRELATION_CELLS // shape.fan_in, 256))[0].inputs)
    means = expanded.mean(axis=0)
    partners, slopes = _stand_ins(expanded - means)
    per_square = decays.reshape(-1) * nat / (2 * limit**2)
    return Costs(table.astype(np.int64, order="C"), per_square, partners, slopes, means / shape.one)


def weight_costs(costs: Costs, shape: Shape, genes: np.ndarray) -> int:
    weights = genes[: shape.weights].reshape(shape.weight_dims).astype(np.int64)
    prices = costs.prices[np.arange(shape.fan_in), weights + shape.weight_range.stop]
    return int(prices.sum() + (costs.decays[:, None] * (weights * weights)).astype(np.int64).sum())


def _stand_ins(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the others that correlate most with it, and its regression slope on each."""
    # Whole numbers make the products exact, so every BLAS gives the same partners.
    centred = np.rint(centred * 4)
    variances = (centred**2).sum(axis=0) + 1
    partners, slopes = [], []
    for first in range(0, len(variances), _COLUMNS_AT_ONCE):
        covariances = centred[:, first : first + _COLUMNS_AT_ONCE].T @ centred
        np.fill_diagonal(covariances[:, first:], 0)
        partners.append(
            np.argsort(-(covariances**2) / variances, axis=1, kind="stable")[:, :_PARTNERS].copy()
        )
        slopes.append(np.take_along_axis(covariances / variances, partners[-1], axis=1))
    return np.concatenate(partners), np.concatenate(slopes)
