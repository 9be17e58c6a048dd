"""The migration of the first release's checkpoints, whose runs dealt rows by other rules.

They also took every far label of a regression as a glitch. Such a checkpoint holds fits to those very rows
and labels, so its run goes on by the same rules.
"""

import hashlib
import logging
from dataclasses import dataclass
from os import PathLike

import msgspec
import numpy as np

from ...model import Encoder, Target
from ..cluster.checkpoint import saved_settings
from .dataset import Dataset
from .patterns import Patterns, numbered
from .splits import Split


@dataclass(frozen=True)
class FirstReleaseSplit(Split):
    """Equal rows stay together, except in a truth table, and the ordered split takes the file's end."""

    def _blocks(self, data: Dataset) -> tuple[np.ndarray, np.ndarray | None]:
        if data.groups is not None:
            return numbered(data.groups)[0], None
        patterns = Patterns(data)
        if patterns.are_few and patterns.form_truth_table:
            return np.arange(len(data)), patterns.numbers
        return patterns.numbers, None

    def _by_class(self, data: Dataset) -> bool:
        return False


def split_for(data: Dataset, asked: str, checkpoint: str | PathLike[str] | None) -> Split:
    """`Split.of`, unless the run resumes from a checkpoint that is older than the `split` setting."""
    settings = saved_settings(checkpoint) if checkpoint else {}
    if not settings or "split" in settings:
        return Split.of(data, asked)
    logging.getLogger("pisigma").info(
        f"{checkpoint} is from release 0.1, and its run goes on with that release's held-out rows and labels"
    )
    return FirstReleaseSplit("ordered" if asked == "ordered" else "rows")


def first_fingerprint(encoder: Encoder, target: Target, *arrays: np.ndarray | None) -> str:
    """Version 1 knew a table by its encoded [input, row] inputs, labels, folds and weights."""
    digest = hashlib.sha256(msgspec.json.encode((encoder, target)))
    for array in arrays:
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
