"""A model's answers for a table, from software or a board."""

import numpy as np

from ..model import Model
from ..trainer.data.dataset import Dataset
from ..trainer.data.prediction import predict
from .console import progress


def answers_for(model: Model, data: Dataset, port: str | None, baud: int, scores: bool) -> np.ndarray:
    """What `predict` gives. With a `port`, it comes from a board that holds this very model."""
    if port is None:
        return predict(model, data, scores)
    from ..boards.driver import Driver

    inputs, scores = (
        model.encoder.encode(data.named(model.encoder.names)),
        scores or not model.task.classifies,
    )
    with Driver(port, baud) as board, progress() as report:
        return board.predict(model, inputs, scores, lambda done: report("asking the board", done, len(data)))
