"""A network's scores, by whichever of the two equal implementations is quicker."""

import sys

import numpy as np

from ...model import Network

# The reference does about this many multiply-adds in the time that Numba takes to start.
_WORTH_STARTING = 300_000_000
_ROWS_AT_ONCE = 4096


def scores(network: Network, inputs: np.ndarray) -> np.ndarray:
    """[row, output] scores of [row, input] encoded inputs."""
    started = "pisigma.trainer.kernels.forward" in sys.modules
    if started or len(inputs) * network.shape.weights > _WORTH_STARTING:
        return compiled_scores(network, inputs)
    parts = np.array_split(inputs, len(inputs) // _ROWS_AT_ONCE + 1)
    return np.concatenate([network.scores(part) for part in parts])


def compiled_scores(network: Network, inputs: np.ndarray) -> np.ndarray:
    from ..kernels.forward import predict
    from ..kernels.lanes import BLOCK
    from ..kernels.packing import aligned_zeros, gene_rows, layout_of, pack

    shape = network.shape
    rows, genes = pack(shape, inputs), gene_rows(1, shape.weights)[0]
    genes[: shape.weights] = network.weights.reshape(-1)
    blocks = aligned_zeros((len(rows), shape.outputs, BLOCK), np.int32)
    predict(layout_of(shape), rows, genes, np.zeros(shape.outputs * shape.units, np.int32), blocks)
    return blocks.swapaxes(1, 2).astype(np.int64, order="C").reshape(-1, shape.outputs)[: len(inputs)]
