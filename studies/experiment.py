"""A study's repeated runs, over threads or ranks, and their training and scoring."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..model import Coded, Model
from ..support.progress import Progress
from ..support.seeds import stream
from ..trainer.cluster.workers import Workers
from ..trainer.data.dataset import Dataset
from ..trainer.data.metrics import accuracy_with_interval
from ..trainer.data.prediction import predict
from ..trainer.job import Job
from ..trainer.settings import Settings
from ..trainer.training import train
from .findings import Baseline

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

# Of one method. A run can take less time than handing it to a thread does.
_MAX_BATCHES = 50
_PILOT_RUNS = 8


@dataclass(frozen=True)
class Experiment:
    """One execution of a study: its workers, seeds and data.

    `runs` is for the thesis method and the float networks. `data` is the folder of the public tables.
    """

    workers: Workers
    runs: int
    seed: int
    data: Path | None
    progress: Progress

    def fewer(self, factor: int) -> "Experiment":
        """For our default method, whose search takes far longer than a run of the thesis's."""
        return replace(self, runs=max(self.runs // factor, min(self.runs, 2)))

    def pilots(self) -> "Experiment":
        """A few runs on other seeds, to choose what the study then measures."""
        return replace(self, runs=min(self.runs, _PILOT_RUNS), seed=self.seed + 1)

    def seeds(self) -> list[int]:
        return stream(self.seed, "runs").integers(2**31, size=self.runs).tolist()

    def repeat(self, stage: str, methods: Mapping[Key, Callable[[int], Result]]) -> dict[Key, list[Result]]:
        """Call each method with each run's seed. Every rank gets all results, whoever worked them out."""
        seeds, size = self.seeds(), -(-self.runs // _MAX_BATCHES)
        batches = [
            (key, seeds[first : first + size]) for key in methods for first in range(0, self.runs, size)
        ]
        done = count(1)
        self.progress(stage, 0, len(batches))
        results = self.workers.map(
            lambda batch: list(map(methods[batch[0]], batch[1])),
            batches,
            progress=lambda *_: self.progress(stage, next(done), len(batches)),
        )
        found: dict[Key, list[Result]] = {key: [] for key in methods}
        for (key, _), result in zip(batches, results, strict=True):
            found[key] += result
        return found


def fit(data: Dataset, seed: int, **options: Any) -> Model:
    """What `pisigma train` gives with the usual encoding, on the calling thread alone."""
    return train(data, Job(Settings(seed=seed, **options).checked(), Workers(1), usual_encoding=True))


def predictions(model: Model, data: Dataset) -> np.ndarray:
    """Indices into the levels of `data`'s labels."""
    return Coded(predict(model, data), model.target.classes).positions_in(labels_of(data).levels)


def accuracy(model: Model, data: Dataset) -> float:
    return percent_right(predictions(model, data), data)


def percent_right(predicted: np.ndarray, data: Dataset) -> float:
    return 100 * accuracy_with_interval(predicted == labels_of(data).codes)[0]


def class_shares(data: Dataset) -> np.ndarray:
    return np.bincount(labels_of(data).codes) / len(data)


def majority_baseline(data: Dataset, as_error: bool = False) -> Baseline:
    """The accuracy, or the error, in percent of a model that ignores its inputs."""
    right = 100 * float(class_shares(data).max())
    return Baseline(100 - right if as_error else right, "always answering the commonest class")


def labels_of(data: Dataset) -> Coded:
    assert isinstance(data.labels, Coded)
    return data.labels
