"""Gradient fits: first in floats, then with the integer model's rounding in the forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model import DenseNetwork, Shape
from ...model.dense import expand
from ..cluster.stopping import must_stop
from ..data.examples import Examples
from ..kernels.descent import Activations, Batches, Parameters, Rounding, bias_correction, descend
from ..kernels.lanes import BLOCK
from ..kernels.packing import aligned_zeros, blocks_for, padded

BATCH_ROWS = 128
FLOAT_RATE = 0.02
# Weights times rows: a few tenths of a second.
_WORK_BETWEEN_LOOKS = 2_000_000_000


@dataclass(frozen=True, eq=False)
class FloatNetwork:
    """Weights whose scores are logits, for inputs scaled so that `shape.one` is 2."""

    shape: Shape
    weights: np.ndarray


class Descent:
    """One shape and its rows, laid out once for any number of runs of Adam.

    Without `gain` the weights are a `FloatNetwork`'s. With it they are integer weights divided by
    `weight_range.stop`, the arithmetic is the integer model's, and a score times `score_scale` is a logit.
    """

    def __init__(self, shape: Shape, examples: Examples, rng: np.random.Generator) -> None:
        self.shape, self.rng, self.rows = shape, rng, len(examples)
        self.order = rng.permutation(self.rows)
        self.examples = examples.take(self.order)
        seen = expand(shape, self.examples.inputs[:2048]) * np.float32(2 / shape.one)
        self.means, self.deviations = seen.mean(axis=0), seen.std(axis=0)
        self.means[0] = 0
        self.blocks = aligned_zeros((blocks_for(self.rows), shape.inputs, BLOCK), np.int16)
        filled = np.pad(self.examples.inputs, ((0, -self.rows % BLOCK), (0, 0)))
        self.blocks[:] = filled.reshape(-1, BLOCK, shape.inputs).swapaxes(1, 2)
        counts = shape.fan_in, shape.outputs * shape.units, shape.outputs * shape.units, shape.outputs
        self.seen = Activations(*(aligned_zeros((count, BLOCK), np.float32) for count in counts))

    def run(
        self,
        weights: np.ndarray,
        steps: int,
        rate: float,
        decays: np.ndarray | float,
        *,
        gain: float | None = None,
        allowed: Sequence[int] | None = None,
        free: np.ndarray | float = 1.0,
        jitter: float = 0.0,
        link_jitter: float = 0.0,
        batch_rows: int = BATCH_ROWS,
    ) -> np.ndarray:
        """Minimise the total loss plus `decays * weights**2 / 2`, at a rate that falls to zero.

        `allowed` limits the integers that weights round to. A weight whose `free` is 0 stays as it is.
        `jitter` and `link_jitter` are the noise on the inputs and on the links, in standard deviations.
        """
        # Centred inputs keep the bias out of the other weights' way. The integer model has no centring.
        means = self.means if gain is None else np.zeros_like(self.means)
        state = self._state(_moving_bias(weights, means), gain, allowed, free, np.divide(decays, self.rows))
        batch = min(batch_rows // BLOCK, len(self.blocks))
        form, data = self._batches(gain, means, len(self.blocks) / batch / self.rows, jitter, link_jitter)
        epochs = np.tile(np.arange(len(self.blocks)), (steps * batch // len(self.blocks) + 1, 1))
        schedule = self.rng.permuted(epochs, axis=1).reshape(-1)[: steps * batch].reshape(steps, batch)
        counted = np.arange(1, steps + 1)
        rates = rate * bias_correction(counted) * np.cos(counted / (steps + 1) * np.pi / 2) ** 2
        at_once = _WORK_BETWEEN_LOOKS // (batch * BLOCK * (weights.size + 100)) + 1
        for first in range(0, steps, at_once):
            if first and must_stop():
                break
            part = slice(first, first + at_once)
            descend(form, data, state, self.seen, schedule[part], rates[part], _NO_LOGITS)
        return _moving_bias(state.weights[: weights.size].reshape(weights.shape), -means)

    def logits(self, weights: np.ndarray, gain: float | None = None) -> np.ndarray:
        """[row, output] logits, with the rows in the order in which they were given."""
        form, data = self._batches(gain, np.zeros_like(self.means), 1, 0, 0)
        blocks = aligned_zeros((len(self.blocks), self.shape.outputs, BLOCK), np.float32)
        state = self._state(weights, gain, None, 1, 0)
        descend(form, data, state, self.seen, np.zeros((0, 1), np.int64), np.zeros(0), blocks)
        logits = np.empty((self.rows, self.shape.outputs))
        logits[self.order] = blocks.swapaxes(1, 2).reshape(-1, self.shape.outputs)[: self.rows]
        return logits

    def loss(self, weights: np.ndarray, gain: float | None = None) -> float:
        return self.examples.loss(self.logits(weights, gain)[self.order])

    def _state(
        self,
        weights: np.ndarray,
        gain: float | None,
        allowed: Sequence[int] | None,
        free: np.ndarray | float,
        decays: np.ndarray | float,
    ) -> Parameters:
        levels = np.zeros(0, np.float32)
        if gain is not None:
            weights = weights.clip(-1, 1)
            levels = (_levels(self.shape, allowed) / self.shape.weight_range.stop).astype(np.float32)
        own, moving, decaying = (
            padded(np.broadcast_to(part, weights.shape), np.float32) for part in (weights, free, decays)
        )
        return Parameters(
            own, moving, decaying, levels, *(aligned_zeros(own.shape, np.float32) for _ in range(4))
        )

    def arithmetic(self, gain: float | None) -> Rounding:
        shape = self.shape
        ends = np.array([term.stop for term in shape.terms], np.int64)
        if gain is None:
            return Rounding(ends, 2.0**40, 256.0, 256.0, 1.0, not shape.task.classifies)
        grid = 2.0**shape.product_shift
        limits = shape.arithmetic.unit_range.stop / grid, shape.arithmetic.product_range.stop / grid
        return Rounding(ends, grid, *limits, float(gain), not shape.task.classifies)

    def _batches(
        self, gain: float | None, means: np.ndarray, row_share: float, jitter: float, link_jitter: float
    ) -> tuple[Rounding, Batches]:
        shape, form = self.shape, self.arithmetic(gain)
        scale = 2 / shape.one if gain is None else input_scale(shape)
        labels = padded(self.examples.labels, np.float32)
        weights = padded(self.examples.weights * row_share, np.float32)
        links = np.array([(link.source, link.threshold) for link in shape.links], np.int64).reshape(-1, 2)
        random = self.rng.integers(2**63, size=1, dtype=np.uint64)
        return form, Batches(
            self.blocks,
            float(shape.one),
            links,
            jitter * shape.one / 2,
            link_jitter * shape.one / 2,
            _NOISE,
            random,
            scale,
            means.astype(np.float32),
            labels,
            weights,
        )


_NOISE = np.random.default_rng(0).standard_normal(4096, np.float32)
_NO_LOGITS = np.zeros((0, 1, BLOCK), np.float32)


def _moving_bias(weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The same units, for inputs from which `means` have been taken."""
    moved = weights.astype(np.float64)
    moved[..., 0] += (moved * means).sum(axis=-1) / 2
    return moved


def _levels(shape: Shape, allowed: Sequence[int] | None) -> np.ndarray:
    """The nearest allowed integer to each half-step from -1 to 1."""
    limit = shape.weight_range.stop
    choices = np.array(shape.weight_range if allowed is None else allowed)
    middles = np.arange(-2 * limit, 2 * limit + 1) / 2 + 0.25
    return choices[np.abs(middles[:, None] - choices).argmin(axis=1)]


def input_scale(shape: Shape) -> float:
    """The scale of the inputs at which `product_shift` is the binary point of units and products."""
    return shape.weight_range.stop / 2 ** (shape.unit_shift + shape.product_shift)


def _unit_orders(shape: Shape) -> np.ndarray:
    return np.repeat(shape.orders, shape.orders)[:, None]


def score_scale(shape: Shape, gain: float) -> float:
    return gain / 2**shape.product_shift


def integer_decays(shape: Shape, decay: float, gain: float) -> np.ndarray:
    """[unit, 1] decays for the integer arithmetic that match `decay` on a float network."""
    return decay * (gain ** (1 / _unit_orders(shape)) * input_scale(shape) * shape.one / 2) ** 2


def random_weights(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    # Higher orders start larger, because a product of many small factors has no slope.
    size = 0.1 ** (1 / _unit_orders(shape)) * shape.units ** (-0.5 / _unit_orders(shape))
    return rng.standard_normal(shape.weight_dims) * size / np.sqrt(shape.fan_in + 3)


def rescaled(network: FloatNetwork, gain: float) -> np.ndarray:
    """The same function as weights for the integer arithmetic, with a term's units made equally large."""
    shape = network.shape
    weights = network.weights * 2 / (input_scale(shape) * shape.one)
    sizes = (weights**4).sum(axis=2, keepdims=True) ** 0.25 + 1e-30
    for term in shape.terms:
        units = slice(term.start, term.stop)
        shared = np.exp(np.log(sizes[:, units]).mean(axis=1, keepdims=True) - np.log(gain) / len(term))
        weights[:, units] *= shared / sizes[:, units]
    return weights


def choose_gain(network: FloatNetwork, examples: Examples) -> float:
    """The gain at which rounding and clipping the weights does the least harm."""
    descent = Descent(network.shape, examples.sample(2048)[0], np.random.default_rng(0))
    peaks = np.abs(rescaled(network, 1)).max(axis=2, keepdims=True) ** _unit_orders(network.shape)
    gains = float(np.clip(peaks.max(), 2**-4, 2**16)) * 2 ** np.arange(-6, 3, 0.5)
    # Distance from the float logits, unlike the loss, cannot reward a change of temperature.
    wanted = descent.logits(network.weights)
    harms = [network.shape.task.divergence(wanted, descent.logits(rescaled(network, g), g)) for g in gains]
    return float(gains[np.argmin(harms)])


def rounded(shape: Shape, weights: np.ndarray, allowed: Sequence[int] | None = None) -> DenseNetwork:
    """The integer network that `Descent` saw in `weights`."""
    half_steps = np.float32(2 * shape.weight_range.stop)
    places = (weights.clip(-1, 1).astype(np.float32) * half_steps + half_steps).astype(np.intp)
    return DenseNetwork(shape, _levels(shape, allowed)[places])


def quantise(
    descent: Descent, network: FloatNetwork, gain: float, steps: int, decay: float, **options: Any
) -> DenseNetwork:
    """Round a float network, after `steps` in which it learns to live with the rounding."""
    shape = network.shape
    rate, decays = min(0.15 / shape.weight_range.stop, FLOAT_RATE), integer_decays(shape, decay, gain)
    return rounded(shape, descent.run(rescaled(network, gain), steps, rate, decays, gain=gain, **options))
