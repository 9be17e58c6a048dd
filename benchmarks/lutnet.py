"""A LUT network on 8-bit columns, and its trainer: the peer of the area benchmark.

The architecture is that of Differentiable Weightless Networks (DWN, arXiv 2410.11112): a thermometer code,
one layer of LUT4s, a count for each class, and the argmax. In the hybrid form a LUT may feed several
classes, with weights of 1, 2 or 4 of either sign.

The trainer is ours, not the paper's gradient. It takes one LUT out, finds each row's change in cross-entropy
if the LUT fired, chooses inputs from a histogram over every column and threshold, and sets each entry of the
table by the sign of its sum. A new comparator has a price. Fresh noise in each sweep anneals the search.
"""

from typing import NamedTuple

import numpy as np
from lutnet_kernels import UNUSED, WEIGHT_CELLS, class_scores, sweep

_NOISE_POOL = 2**22
_WARM_UP_SWEEPS = 3


class Options(NamedTuple):
    """Give `per_class` LUTs for a DWN, or `cells` for a hybrid: its budget, less the argmax.

    A column has up to `z` thresholds, in its top `grid` bits. `noise` is a share of the range, `rows` are
    those of a sweep, `tau_cap` limits the softmax's scale, and `thrift` scales a DWN's price of a comparator.
    """

    per_class: int = 0
    cells: int = 0
    noise: float = 0.08
    grid: int = 4
    z: int = 31
    tau_cap: float = 1.5
    thrift: float = 1.0
    sweeps: int = 120
    rows: int = 8000


class Luts(NamedTuple):
    """Each LUT's four `columns`, its `cuts` as places in their thresholds, its table and its weights."""

    columns: np.ndarray
    cuts: np.ndarray
    tables: np.ndarray
    weights: np.ndarray
    biases: np.ndarray


class LutNetwork(NamedTuple):
    """`thresholds` has each column's, in rising order. A comparator gives `value >= threshold`."""

    thresholds: list[np.ndarray]
    luts: Luts

    def scores(self, rows):
        """[class, row]."""
        levels = np.array([level[x] for level, x in zip(_levels(self.thresholds), rows.T, strict=True)])
        return class_scores(levels, *self.luts)

    def predict(self, rows):
        return self.scores(rows).argmax(axis=0)

    @property
    def priced_cells(self):
        """The size that the trainer prices, which leaves out the argmax."""
        live = self.luts.cuts != UNUSED
        cost = _comparator_cells(self.thresholds)
        used = np.zeros(cost.shape, bool)
        used[self.luts.columns[live], self.luts.cuts[live]] = True
        return float(_size(self.luts, cost, used))


def fit(rows, labels, options, seed=0):
    """From [row, column] bytes and class numbers."""
    rng, classes, hybrid = np.random.default_rng(seed), labels.max() + 1, options.cells > 0
    thresholds = [_thresholds(column, options.grid, options.z) for column in rows.T]
    levels, cost = _levels(thresholds), _comparator_cells(thresholds)
    users = np.zeros(cost.shape, np.int64)
    comparators = users, cost, np.array([len(own) for own in thresholds])
    count = int(options.cells / 2.5) if hybrid else options.per_class * classes
    luts = _blank_luts(count, classes, alive=count // 2 if hybrid else count)
    values = np.ascontiguousarray(rows.T, np.float32)
    pool = (rng.standard_normal(_NOISE_POOL, np.float32) * (255 * options.noise) + 0.5).astype(np.float32)
    tau, push = 0.5, 1.0
    for step in range(options.sweeps):
        done, warm = step / options.sweeps, step >= _WARM_UP_SWEEPS
        # More rows give less heat.
        drawn = int(options.rows * (0.4 if done < 0.5 else 1 if done < 0.9 else 3))
        picked, by_column = _noisy_rows(rng, values, levels, pool, drawn)
        scores = class_scores(by_column, *luts)
        scores = scores - scores.max(axis=0)
        right = scores[labels[picked], np.arange(drawn)]
        odds = np.exp(tau * np.arange(0, scores.min() - 1, -1))[-scores]
        total = odds.sum(axis=0)
        loss, mean = np.mean(np.log(total) - tau * right), (odds * scores).sum(axis=0) / total

        size = _size(luts, cost, users > 0)
        if hybrid and warm:
            # The price steers the size to a target that starts above the budget.
            push *= np.clip((size / (options.cells * (1 + max(0.6 - done, 0)))) ** 0.7, 0.85, 1.15)
        price = drawn * loss / max(size, options.cells) * (0.5 * (push * warm if hybrid else options.thrift))
        births = count // 6 if hybrid and done < 0.95 else 0
        table = np.ascontiguousarray(by_column.T), by_column, labels[picked]
        sweep(*table, odds, tuple(luts), comparators, tau, price, hybrid, births, seed * 1000 + step)
        if warm:
            # A damped Newton step on the softmax's scale.
            bend = np.mean((odds * scores * scores).sum(axis=0) / total - mean**2)
            tau = float(np.clip(tau * 1.01 - 0.5 * np.mean(mean - right) / bend, 0.1, options.tau_cap))
    alive = luts.weights.any(axis=1)
    return LutNetwork(thresholds, Luts(*(part[alive] for part in luts[:-1]), luts.biases))


def _thresholds(column, grid, z):
    """Quantiles, rounded to the top `grid` bits, and the middle of the range, which is free."""
    step, low, high = 256 >> grid, column.min(), column.max()
    inner = column[(column > low) & (column < high)]
    quantiles = np.quantile(inner, (np.arange(z) + 0.5) / z) if len(inner) else np.empty(0)
    found = np.unique(np.r_[np.round(quantiles / step) * step, 128]).astype(int)
    return found[(found > low) & (found <= high)]


def _levels(thresholds):
    """[column, byte]: how many of the column's thresholds the byte reaches."""
    return np.array([np.searchsorted(own, np.arange(256), "right") for own in thresholds], np.uint8)


def _comparator_cells(thresholds):
    """[column, cut]. The top bit is free, and a LUT4 takes three more."""
    cost = np.zeros((len(thresholds), max(map(len, thresholds))))
    for column, own in enumerate(thresholds):
        cost[column, : len(own)] = np.ceil((7 - np.log2(own & -own)) / 3)
    return cost


def _blank_luts(count, classes, alive):
    weights = np.zeros((count, classes), np.int64)
    weights[np.arange(alive), np.arange(alive) % classes] = 1
    columns, cuts = np.zeros((count, 4), np.int64), np.full((count, 4), UNUSED, np.uint8)
    return Luts(columns, cuts, np.zeros((count, 16), np.uint8), weights, np.zeros(classes, np.int64))


def _noisy_rows(rng, values, levels, pool, count):
    """The numbers of `count` rows, and their levels under fresh noise as [column, row]."""
    width, rows = values.shape
    picked = np.concatenate([rng.permutation(rows) for _ in range(-(-count // rows))])[:count]
    noisy = np.empty((width, count), np.uint8)
    for column, start in enumerate(rng.integers(len(pool) - count, size=width)):
        moved = values[column][picked] + pool[start : start + count]
        noisy[column] = levels[column][np.clip(moved, 0, 255).astype(np.uint8)]
    return picked, noisy


def _size(luts, cost, used):
    gates = ((luts.cuts != UNUSED).sum(axis=1) > 1) & luts.weights.any(axis=1)
    return (cost * used).sum() + gates.sum() + WEIGHT_CELLS * (luts.weights != 0).sum()
