"""A pool of noisy rows as columns of bits, from which each sweep takes a stretch."""

from typing import NamedTuple

import numpy as np

from ...model import Encoder, Network, decide
from ..data.prediction import compiled
from .recipe import Wiring
from .signals import Signals, padded
from .source import Source

_CELLS_AT_ONCE = 1 << 20


class Teacher(NamedTuple):
    """A Pi-Sigma network that labels rows, with its own encoder."""

    encoder: Encoder
    network: Network


class Pool(NamedTuple):
    """[signal, word] and [class, word] bits."""

    columns: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return 64 * self.labels.shape[1]


def pool_of(
    source: Source,
    signals: Signals,
    recipe: Wiring,
    teacher: Teacher | None,
    classes: int,
    rows: int,
    rng: np.random.Generator,
) -> Pool:
    parts, scores = [], teacher and compiled(teacher.network)
    step = min(max(padded(_CELLS_AT_ONCE / len(source.values)), 4096), 32768)
    for start in range(0, rows, step):
        values, labels = source.drawn(min(step, rows - start), recipe.noise, recipe.spread, rng)
        if teacher and scores:
            labels = decide(scores(source.inputs(values, teacher.encoder).T))
        labelled = np.packbits(labels == np.arange(classes)[:, None], axis=1, bitorder="little")
        parts.append((signals.columns(source.inputs(values)), labelled.view(np.int64)))
    return Pool(*(np.hstack(own) for own in zip(*parts, strict=True)))
