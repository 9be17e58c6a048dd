"""Encoded training rows: all that the search, the fits and the islands know of a table."""

from dataclasses import dataclass, replace

import numpy as np

from ...model import Task

# Each of these many cells costs two bytes in every fit that is running.
_MAX_SAMPLE_CELLS = 40_000_000


@dataclass(frozen=True, eq=False)
class Examples:
    """Encoded rows. `labels` are class indices or standardised values, and `weights` average 1."""

    inputs: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    task: Task

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(self.inputs[rows], self.labels[rows], self.weights[rows], self.task)

    def select(self, inputs: np.ndarray) -> "Examples":
        return self if len(inputs) == self.inputs.shape[1] else replace(self, inputs=self.inputs[:, inputs])

    def sample(self, limit: int) -> tuple["Examples", np.ndarray]:
        """About `limit` rows and their numbers. Rare classes keep more rows, each of less weight."""
        limit = min(limit, _MAX_SAMPLE_CELLS // self.inputs.shape[1])
        if len(self) <= limit:
            return self, np.arange(len(self))
        chance = np.full(len(self), limit / len(self))
        if self.task.classifies:
            assured = limit / (8 * self.task.classes) / np.bincount(self.labels)[self.labels]
            chance = np.maximum(chance, assured).clip(max=1)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(self)) < chance)
        weights = self.weights[rows] / chance[rows]
        return replace(self.take(rows), weights=weights / weights.mean()), rows

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def error(self, logits: np.ndarray) -> float:
        """The share of wrong classes, or the mean squared error."""
        return self.mean(self.task.errors(logits, self.labels))

    def loss(self, logits: np.ndarray) -> float:
        return self.mean(self.task.losses(logits, self.labels))

    def risk(self, logits: np.ndarray) -> float:
        return self.mean(self.task.risks(logits, self.labels))

    def sharpness(self, logits: np.ndarray, factors: np.ndarray) -> float:
        """The one of `factors` on the logits that calibrates them best. A regression's values stay."""
        return (
            float(min(factors, key=lambda factor: self.loss(logits * factor))) if self.task.classifies else 1
        )
