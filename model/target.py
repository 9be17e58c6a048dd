"""What a network's scores mean."""

import numpy as np
from msgspec import Struct

from ..support.errors import InputError
from ..support.limits import MAX_TARGET
from .task import Task, task_of


class Target(Struct, frozen=True, forbid_unknown_fields=True):
    """What the scores mean.

    `score * scale + offset` is the predicted value in regression, which has no `classes`. In
    classification it is a logit, and the offset is 0.
    """

    name: str
    classes: tuple[str, ...] = ()
    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if len(set(self.classes)) != len(self.classes):
            raise InputError("two classes have the same name")
        if not (0 < self.scale <= 10 * MAX_TARGET and abs(self.offset) <= 10 * MAX_TARGET):
            raise InputError("the target needs a positive scale and an offset, neither of them huge")

    @property
    def task(self) -> Task:
        return task_of(len(self.classes))

    def values(self, scores: np.ndarray) -> np.ndarray:
        """Regression's predictions, from [row, 1] scores."""
        return scores[:, 0] * self.scale + self.offset
