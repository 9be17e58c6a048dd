"""Training rows in the units of a gate network's inputs, and noisy rows drawn from them without end."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model import Encoder, Number, Values
from ...model.arithmetic import input_range
from ..data.examples import Examples
from ..data.windows import extent

_NORMAL = np.random.default_rng(0).standard_normal(1 << 16, np.float32)
# Rows in a column's outer share are also sent further out, so that a reading off the scale acts as its end.
_OUTER = 0.004
_PROBES, _NEIGHBOURS = 400, 4000


@dataclass(frozen=True, eq=False)
class Source:
    """`values` are [input, row] inputs of the `encoder`, before they are rounded down and saturated.

    `ranges` has each input's extent, or 0 for a flag. Inputs with equal `columns` come from one column.
    """

    encoder: Encoder
    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    ranges: np.ndarray
    columns: np.ndarray

    @staticmethod
    def of(encoder: Encoder, columns: Sequence[Values], examples: Examples) -> "Source":
        values, place, owners = np.ascontiguousarray(encoder.encode(columns).T, np.float32), 0, []
        ranges, limit = np.zeros(len(values), np.float32), 2 ** (encoder.input_bits + 2)
        for column, own in zip(encoder.columns, columns, strict=True):
            if isinstance(column, Number):
                with np.errstate(over="ignore"):
                    exact = (column.filled(np.asarray(own)) - column.centre) * column.scale
                # An integer stands in the middle of its step, so that noise moves it either way alike.
                values[place] = exact.clip(-limit, limit) + _half_step(column)
                ranges[place] = np.ptp(extent(values[place]))
            owners += [place] * len(column.input_names)
            place = len(owners)
        return Source(encoder, values, examples.labels, examples.weights, ranges, np.array(owners))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Source":
        values = np.ascontiguousarray(self.values[:, rows])
        return dataclasses.replace(self, values=values, labels=self.labels[rows], weights=self.weights[rows])

    def inputs(self, values: np.ndarray, other: Encoder | None = None) -> np.ndarray:
        """[input, row] integers from such values: of the own encoder, or of an `other` on the same columns."""
        bounds = input_range((other or self.encoder).input_bits)
        if other:
            gains, offsets = np.transpose(
                [
                    (
                        new.scale / old.scale,
                        (old.centre - _half_step(old) / old.scale - new.centre) * new.scale,
                    )
                    if isinstance(old, Number) and isinstance(new, Number)
                    else (2.0 ** (other.input_bits - self.encoder.input_bits), 0)
                    for old, new in zip(self.encoder.input_columns, other.input_columns, strict=True)
                ]
            ).astype(np.float32)[..., None]
            values = values * gains + offsets
        values = values.clip(bounds[0], bounds[-1])
        return np.floor(values, out=values).astype(np.int16)

    def drawn(
        self, count: int, noise: float, spread: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """[input, row] values and their labels. Rows come as often as their weights say."""
        marks = (np.arange(count) + rng.random()) * (self._cumulative[-1] / count)
        rows = rng.permutation(self._cumulative.searchsorted(marks).clip(max=len(self) - 1))
        values, labels = self.values.take(rows, axis=1), self.labels[rows]
        if spread:
            first, second = self._mates(labels, rng), self._mates(labels, rng)
            gains = np.float32(spread / 2**0.5) * (self.ranges > 0)[:, None]
            values += gains * (self.values.take(first, axis=1) - self.values.take(second, axis=1))
            # Categories have no differences, so some are swapped for another row's.
            for column in np.unique(self.columns[self.ranges == 0]):
                own = np.flatnonzero((self.columns == column) & (self.ranges == 0))[:, None]
                swapped = np.flatnonzero(rng.random(count) < spread**2)
                values[own, swapped] = self.values[own, first[swapped]]
        if noise:
            normal = np.lib.stride_tricks.sliding_window_view(np.resize(_NORMAL, len(_NORMAL) + count), count)
            starts = rng.choice(len(_NORMAL), len(values), replace=False)
            values += normal[starts] * (np.float32(noise) * self.ranges)[:, None]
        for place, edge, end in self._unseen:
            outer = np.flatnonzero((values[place] - edge) * (end - edge) > 0)
            outer = outer[:: len(outer) // int(count * _OUTER + 1) + 2]
            values[place, outer] += rng.random(len(outer)) * (end - values[place, outer])
        return values, labels

    def margin(self) -> float:
        """How near, in ranges, rows of different classes come to each other, but for the nearest twentieth."""
        rng = np.random.default_rng(0)
        rows = rng.permutation(len(self))[:_NEIGHBOURS]
        bounds, labels = input_range(self.encoder.input_bits), self.labels[rows]
        points = self.values[:, rows].clip(bounds.start, bounds.stop).astype(float).T
        points /= np.where(self.ranges > 0, self.ranges, points.max(axis=0).clip(min=1))
        # Whole numbers add up exactly, in whatever order a library takes them.
        points = np.rint(1024 * points.clip(-64, 64))
        squares = (points**2).sum(axis=1)
        distances = squares[:_PROBES, None] + squares - 2 * points[:_PROBES] @ points.T
        distances[(labels[:_PROBES, None] == labels) | (distances == 0)] = np.inf
        nearest = distances.min(axis=1)
        return (
            float(np.quantile(nearest, 0.05, method="lower") ** 0.5 / 1024) if nearest.min() < np.inf else 0
        )

    def _mates(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random row of each of these classes."""
        counts = np.bincount(self.labels)
        return self._by_class[(counts.cumsum() - counts)[labels] + rng.integers(counts[labels])]

    @functools.cached_property
    def _by_class(self) -> np.ndarray:
        return self.labels.argsort(kind="stable")

    @functools.cached_property
    def _cumulative(self) -> np.ndarray:
        return self.weights.cumsum()

    @functools.cached_property
    def _unseen(self) -> list[tuple[int, float, float]]:
        """Each input whose rows stop well short of an end of its range: their edge, and that end."""
        bounds, found = input_range(self.encoder.input_bits), []
        for place in np.flatnonzero(self.ranges).tolist():
            own = self.values[place]
            for share, farthest, end in (
                (_OUTER, own.min(), bounds.start),
                (1 - _OUTER, own.max(), bounds.stop),
            ):
                if (end - farthest) * np.sign(share - 0.5) > len(bounds) / 16:
                    found.append((place, float(np.quantile(own, share) - 1e-3 * np.sign(share - 0.5)), end))
        return found


def _half_step(column: Number) -> float:
    return column.scale / 2 if column.integers else 0
