"""Gradient descent on a sparse float network."""

import copy
import functools
from dataclasses import dataclass, replace

import numpy as np

from ...model import Arithmetic
from ...model.arithmetic import input_one, input_range
from ..cluster.stopping import must_stop
from ..data.examples import Examples
from ..kernels.descent import Activations, Batches, Parameters, Rounding, descend, survey
from ..kernels.lanes import BLOCK
from ..kernels.packing import aligned_zeros, blocks_for
from ..kernels.trees import BINS, Levels
from .floats import FloatNetwork

BATCH_ROWS = 128
# Weights times rows: a few tenths of a second.
_WORK_BETWEEN_LOOKS = 1_000_000_000
_FLOAT_LIMIT = 256.0
_NO_FEATURES = np.zeros(0, np.int64)
_NOISE = np.random.default_rng(0).standard_normal(4096, np.float32)


class Rows:
    """Examples, shuffled and laid out once for any number of fits.

    The inputs have `finer` more bits than the `bits` that the network reads, so that noise can move them
    across an edge. `spreads` is the noise on each at a jitter of 1, in steps of those `bits`.
    """

    def __init__(
        self, examples: Examples, bits: int, finer: int = 0, spreads: np.ndarray | None = None
    ) -> None:
        self.bits, self.finer, self.task = bits, finer, examples.task
        self.order = np.random.default_rng(0).permutation(len(examples))
        wrapped = examples.take(np.resize(self.order, len(examples) + BLOCK))
        self.inputs = np.ascontiguousarray(wrapped.inputs.T, np.int16)
        self.labels, self.weights = wrapped.labels.astype(np.float32), wrapped.weights.astype(np.float32)
        self.spreads = np.full(len(self.inputs), input_one(bits) / 2) if spreads is None else spreads

    def __len__(self) -> int:
        return len(self.order)

    def examples(self, rows: np.ndarray | slice) -> Examples:
        """These of the shuffled rows, as the network reads them."""
        bounds, labels = input_range(self.bits), self.labels[rows]
        inputs = (self.inputs[:, rows] >> self.finer).clip(bounds[0], bounds[-1]).T
        return Examples(
            inputs, labels.astype(np.intp if self.task.classifies else float), self.weights[rows], self.task
        )

    @functools.cached_property
    def levels(self) -> Levels:
        """For trees. An input with too many values has levels that hold about as many rows as each other."""
        inputs = self.examples(slice(len(self))).inputs.T
        ends = np.zeros((2, len(inputs), BINS), int)
        levels = Levels(np.zeros(inputs.shape, np.uint8), np.zeros(len(inputs), int), *ends)
        for source, column in enumerate(inputs):
            tops = values = np.unique(column)
            if len(values) > BINS:
                tops = np.unique(np.sort(column)[np.arange(1, BINS + 1) * len(column) // BINS - 1])
            levels.ranks[source], levels.counts[source] = np.searchsorted(tops, column), len(tops)
            ends[:, source, : len(tops)] = values[np.r_[0, np.searchsorted(values, tops[:-1]) + 1]], tops
        return levels


@dataclass(frozen=True)
class Scale:
    """An integer arithmetic, and the logit or value that one unit of its scores stands for."""

    arithmetic: Arithmetic
    step: float

    @property
    def gain(self) -> float:
        return self.step * 2**self.arithmetic.product_shift

    def unit_scales(self, network: FloatNetwork) -> np.ndarray:
        return self.gain ** (-1 / network.unit_orders)

    def to_integers(self, network: FloatNetwork) -> np.ndarray:
        """The factor that takes each float weight to the integer model's."""
        arithmetic = self.arithmetic
        factor = 2 / arithmetic.one * 2 ** (arithmetic.unit_shift + arithmetic.product_shift)
        return factor * self.unit_scales(network)[network.units]


@dataclass(eq=False)
class Descent:
    """Adam on some rows. It minimises the total loss plus `decay * weight**2 / 2` for each weight.

    With a `scale`, units and products are rounded and saturated as the integer model's. `jitter`, `blur` and
    `gate_jitter` are the noise on the inputs, on the thresholds and on the gates, in standard deviations.
    """

    rows: Rows
    rng: np.random.Generator
    decay: float = 0.0
    jitter: float = 0.0
    blur: float = 0.0
    gate_jitter: float = 0.0
    scale: Scale | None = None
    batch_rows: int = BATCH_ROWS

    def __post_init__(self) -> None:
        self.row = int(self.rng.integers(len(self.rows)))
        self.random = self.rng.integers(2**63, size=1, dtype=np.uint64)
        self._noisy, self._exact = self._batches(True), self._batches(False)
        self._room = aligned_zeros((0, BLOCK), np.float32)

    def at(self, scale: Scale) -> "Descent":
        other = copy.copy(self)
        other.scale = scale
        return other

    def run(
        self,
        network: FloatNetwork,
        rates: np.ndarray,
        free: np.ndarray | float = 1.0,
        penalties: np.ndarray | float = 0.0,
        limits: np.ndarray | float = 1e6,
    ) -> FloatNetwork:
        """The network after a step of each of `rates`. `penalties` add to the decay."""
        state, count = network.state.copy(), len(network.weights)
        each = np.zeros((4, count), np.float32)
        each[0], each[1], each[2] = free, (self.decay + penalties) / len(self.rows), limits
        given = network.wiring(), self._form(network), self._noisy, Parameters(*state, *each)
        seen = self._activations(network)
        at_once = _WORK_BETWEEN_LOOKS // (self.batch_rows * (count + 100)) + 1
        for first in range(0, len(rates), at_once):
            if must_stop() and first:
                break
            part = rates[first : first + at_once].astype(np.float32)
            self.row = descend(*given, seen, part, self.row, self.batch_rows // BLOCK)
        return replace(network, state=state)

    def logits(self, network: FloatNetwork, count: int | None = None) -> np.ndarray:
        """[row, output] logits without noise, of the first `count` of the shuffled rows, or of all."""
        count = count or len(self.rows)
        return self._survey(network, count, 0)[0].swapaxes(1, 2).reshape(-1, network.outputs)[:count]

    def slopes(self, network: FloatNetwork, count: int, first: int) -> np.ndarray:
        """The weighted loss's [output, row] slopes along the logits of `count` rows from `first`."""
        slopes = self._survey(network, count, first, as_slopes=True)[0]
        return np.ascontiguousarray(slopes.swapaxes(0, 1).reshape(network.outputs, -1)[:, :count])

    def promise(self, network: FloatNetwork, offered: np.ndarray, count: int) -> np.ndarray:
        """How much a weight on each `offered` feature would help in each unit: a score test on some rows."""
        sums = self._survey(network, count, self.row, offered, as_slopes=True)[1]
        return sums[:-1, :-1] ** 2 / (sums[-1, :-1] + 0.05 * count) / (np.sqrt(sums[:-1, -1:]) + 1e-12)

    def _survey(
        self,
        network: FloatNetwork,
        count: int,
        first: int,
        offered: np.ndarray = _NO_FEATURES,
        as_slopes: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        found = np.empty((blocks_for(count), network.outputs, BLOCK), np.float32)
        sums = np.zeros((len(network.unit_terms) + 1, len(offered) + 1), np.float32)
        given = network.wiring(offered), self._form(network), self._noisy if len(offered) else self._exact
        survey(*given, network.weights, self._activations(network), first, as_slopes, found, offered, sums)
        return found, sums

    def _activations(self, network: FloatNetwork) -> Activations:
        features, units, outputs = network.feature_count, len(network.unit_terms), network.outputs
        if len(self._room) < (needed := features + 2 * units + outputs):
            self._room = aligned_zeros((2 * needed, BLOCK), np.float32)
        rest = self._room[features:needed]
        return Activations(self._room[:features], rest[:units], rest[units:-outputs], rest[-outputs:])

    def _form(self, network: FloatNetwork) -> Rounding:
        if not self.scale:
            return Rounding(
                np.ones(len(network.unit_terms), np.float32), 0.0, _FLOAT_LIMIT, _FLOAT_LIMIT, 1.0
            )
        arithmetic, scales = self.scale.arithmetic, self.scale.unit_scales(network).astype(np.float32)
        grid = 2.0**arithmetic.product_shift
        limits = arithmetic.unit_range.stop / grid, arithmetic.product_range.stop / grid
        return Rounding(scales, grid, *limits, float(self.scale.gain))

    def _batches(self, noisy: bool) -> Batches:
        rows, bounds = self.rows, input_range(self.rows.bits)
        return Batches(
            rows.inputs,
            rows.labels,
            rows.weights,
            not rows.task.classifies,
            2.0**-rows.finer,
            float(bounds[0]),
            float(bounds[-1]),
            2 / input_one(rows.bits),
            (rows.spreads * self.jitter * noisy).astype(np.float32),
            (rows.spreads * self.blur * noisy).astype(np.float32),
            float(self.gate_jitter * noisy),
            _NOISE,
            self.random,
        )


def falling_rates(rate: float, steps: int) -> np.ndarray:
    return rate * np.cos(np.arange(1, steps + 1) / (steps + 1) * np.pi / 2) ** 2
