"""A model's answers for a table, from software or a board."""

import numpy as np

from ..model import Model, decide
from ..trainer.data import prediction as scoring
from ..trainer.data.dataset import Dataset
from .link import board_answers

_BATCH_VALUES = 2**24


def answers_for(model: Model, data: Dataset, port: str | None, baud: int, scores: bool) -> np.ndarray:
    """Class indices, or [row, output] scores if they are asked for or the model is a regression."""
    scores = scores or not model.task.classifies

    def encoded(rows: slice) -> np.ndarray:
        return model.encoder.encode(data.take(rows).named(model.encoder.names))

    if port is not None:
        return board_answers(model, encoded(slice(None)), port, baud, scores)
    step = _BATCH_VALUES // max(model.shape.fan_in, model.shape.outputs)
    starts = range(0, len(data), step)
    batches = (scoring.scores(model.network, encoded(slice(start, start + step))) for start in starts)
    return np.concatenate([batch if scores else decide(batch) for batch in batches])
