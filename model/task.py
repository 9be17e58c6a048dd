"""What a network is for: choosing a class, or giving a value. Each task knows its outputs and its losses."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True)
class Classification:
    """The choice of one of `classes`. Labels are class indices, and scores are proportional to logits."""

    classes: int
    classifies: ClassVar[bool] = True
    measure: ClassVar[str] = "accuracy"

    @property
    def outputs(self) -> int:
        """Two classes share one score."""
        return self.classes if self.classes > 2 else 1

    def errors(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (decide(logits) != labels).astype(np.float64)

    def losses(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Cross-entropy, in nats."""
        return -log_probabilities(logits)[np.arange(len(labels)), labels]

    def risks(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The mean of the error and the steadier Brier score."""
        misses = np.exp(log_probabilities(logits))
        misses[np.arange(len(labels)), labels] -= 1
        return (self.errors(logits, labels) + (misses**2).sum(axis=1) / 2) / 2

    def divergence(self, wanted: np.ndarray, logits: np.ndarray) -> float:
        """How far `logits` are from the `wanted` ones, up to a constant."""
        return float(-(np.exp(log_probabilities(wanted)) * log_probabilities(logits)).sum())


@dataclass(frozen=True)
class Regression:
    """The prediction of one value, which is a linear function of the score."""

    classes: ClassVar[int] = 0
    classifies: ClassVar[bool] = False
    measure: ClassVar[str] = "r2"
    outputs: ClassVar[int] = 1

    def errors(self, values: np.ndarray, labels: np.ndarray, /) -> np.ndarray:
        return (values[:, 0] - labels) ** 2

    risks = errors

    def losses(self, values: np.ndarray, labels: np.ndarray, /) -> np.ndarray:
        return self.errors(values, labels) / 2

    def divergence(self, wanted: np.ndarray, values: np.ndarray, /) -> float:
        return float(((wanted - values) ** 2).sum())


Task = Classification | Regression


def task_of(classes: int) -> Task:
    """The task of a model with so many classes. A file stores none for a regression."""
    return Classification(classes) if classes else Regression()


def decide(scores: np.ndarray) -> np.ndarray:
    """Class indices from [row, output] scores. A tie goes to the lowest index."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > 0).astype(np.intp)
    return scores.argmax(axis=1)


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    """[row, class] log-probabilities. One logit stands for the second of two classes."""
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
