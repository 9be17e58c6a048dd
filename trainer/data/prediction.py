"""A model's answers for a table, from the reference or the equal kernel, whichever is quicker."""

import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...model import Encoder, Model, Network, Values, decide
from .dataset import Dataset

# The reference does about this many multiply-adds in the time that Numba takes to start.
_WORTH_STARTING = 300_000_000
_REFERENCE_ROWS = 4096
# A batch is encoded while its columns are still in the cache, and never takes much memory.
_CELLS_IN_CACHE, _BATCH_VALUES = 2**17, 2**24
# A gate takes some twenty calls of NumPy, which only a long batch repays.
_LAYERED_ROWS = 2**14


def predict(model: Model, data: Dataset, scores: bool = False) -> np.ndarray:
    """Class indices, or [row, output] scores if they are asked for or the model is a regression."""
    batches = _batches(model, data.named(model.encoder.names))
    return np.concatenate(list(batches if scores or not model.task.classifies else map(decide, batches)))


def read_encoder(model: Model) -> Encoder:
    """The part of the model's encoder that the scores depend on."""
    return model.encoder.select(model.network.read_inputs or [0])[0]


def column_scores(model: Model, columns: Sequence[Values]) -> np.ndarray:
    """[row, output] scores, from the values of the encoder's columns."""
    return np.concatenate(list(_batches(model, columns)))


def _batches(model: Model, columns: Sequence[Values]) -> Iterator[np.ndarray]:
    rows = len(columns[0])
    if rows > _REFERENCE_ROWS and len(model.network.read_inputs) < model.network.inputs:
        by_name, model = dict(zip(model.encoder.names, columns, strict=True)), model.without_unread_columns()
        columns = [by_name[name] for name in model.encoder.names]
    network = model.network
    widest = max(network.inputs, len(network.features), len(network.outputs))
    step = max(_CELLS_IN_CACHE // len(columns), 2048)
    if "pisigma.trainer.kernels.sparse" in sys.modules or rows * network.nonzero_weights > _WORTH_STARTING:
        scores = compiled(network)
    else:
        scores, step = network.scores, min(step, _REFERENCE_ROWS)
    step = min(_LAYERED_ROWS if network.is_layered else step, _BATCH_VALUES // widest)
    for start in range(0, rows, step):
        yield scores(model.encoder.encode([column[start : start + step] for column in columns]))


def compiled(network: Network) -> Callable[[np.ndarray], np.ndarray]:
    """The kernel's equal of `network.scores`."""
    from ..kernels.sparse import Formats, scores_of, sums_of

    form, sums = Formats.of(network.arithmetic, len(network.outputs)), sums_of(network)

    def scores(inputs: np.ndarray) -> np.ndarray:
        features = network.feature_values(inputs, only_needed=True).T[network.read_features]
        return scores_of(form, sums, features).astype(np.int64, order="C")

    return scores
