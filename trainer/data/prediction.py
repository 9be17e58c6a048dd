"""A model's answers for a table, from the reference or the equal kernel, whichever is quicker."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from ...model import Model, Network, Values, decide
from .dataset import Dataset

# The reference does about this many multiply-adds in the time that Numba takes to start.
_WORTH_STARTING = 300_000_000
_REFERENCE_ROWS = 4096
# A batch is encoded while its columns are still in the cache, and never takes much memory.
_CELLS_IN_CACHE, _BATCH_VALUES = 2**17, 2**24


def predict(model: Model, data: Dataset, scores: bool = False) -> np.ndarray:
    """Class indices, or [row, output] scores if they are asked for or the model is a regression."""
    batches = _batches(model, data.named(model.encoder.names))
    return np.concatenate(list(batches if scores or not model.task.classifies else map(decide, batches)))


def column_scores(model: Model, columns: Sequence[Values]) -> np.ndarray:
    """[row, output] scores, from the values of the encoder's columns."""
    return np.concatenate(list(_batches(model, columns)))


def _batches(model: Model, columns: Sequence[Values]) -> Iterator[np.ndarray]:
    shape, rows = model.shape, len(columns[0])
    step = min(max(_CELLS_IN_CACHE // len(columns), 2048), _BATCH_VALUES // max(shape.fan_in, shape.outputs))
    if "pisigma.trainer.kernels.forward" in sys.modules or rows * shape.weights > _WORTH_STARTING:
        scores = compiled_scores
    else:
        scores, step = Network.scores, min(step, _REFERENCE_ROWS)
    for start in range(0, rows, step):
        yield scores(
            model.network, model.encoder.encode([column[start : start + step] for column in columns])
        )


def compiled_scores(network: Network, inputs: np.ndarray) -> np.ndarray:
    from ..kernels.forward import predict as kernel
    from ..kernels.lanes import BLOCK
    from ..kernels.packing import aligned_zeros, gene_rows, layout_of, pack

    shape = network.shape
    rows, genes = pack(shape, inputs), gene_rows(1, shape.weights)[0]
    genes[: shape.weights] = network.weights.reshape(-1)
    blocks = aligned_zeros((len(rows), shape.outputs, BLOCK), np.int32)
    kernel(layout_of(shape), rows, genes, np.zeros(shape.outputs * shape.units, np.int32), blocks)
    return blocks.swapaxes(1, 2).astype(np.int64, order="C").reshape(-1, shape.outputs)[: len(inputs)]
