"""Telling a regression's real peaks from glitches, one of which would outweigh every other label."""

import logging
from collections.abc import Sequence

import numpy as np

from ...model import Coded, Values
from .scaling import near_range

_WILD_SHARE = 0.02
_FOLDS, _MAX_CELLS = 5, 2_000_000


def wild_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose labels lie far from the rest, if they are few, and the labels limited to the rest."""
    limited = labels.clip(*near_range(labels))
    wild = np.flatnonzero(limited != labels)
    return (wild, limited) if len(wild) <= max(_WILD_SHARE * len(labels), 1) else (wild[:0], labels)


def without_glitches(
    name: str, labels: np.ndarray, inputs: np.ndarray, columns: Sequence[Values]
) -> np.ndarray:
    """The labels as they are, unless neither `inputs` nor gaps in the `columns` set the far ones apart."""
    wild, limited = wild_labels(labels)
    if not len(wild):
        return labels
    gaps = [np.isnan(c) for c in columns if not isinstance(c, Coded) and np.isnan(c[wild]).any()]
    inputs = np.column_stack([inputs, *gaps]) if gaps else inputs
    if _stand_out(inputs, wild) or _are_predictable(inputs, wild):
        return labels
    logging.getLogger("pisigma").warning(
        f"In {len(wild):,} of {len(labels):,} rows the label {name!r} lies far from the rest, as "
        f"{labels[wild[0]]:g} does, and no column tells those rows apart. Training takes them as glitches"
    )
    return limited


def _stand_out(inputs: np.ndarray, wild: np.ndarray) -> bool:
    """Whether one of them lies at the end of an input's range that few other rows reach."""
    for ends in inputs.min(axis=0), inputs.max(axis=0):
        reached = np.flatnonzero((inputs[wild] == ends).any(axis=0))
        others = (inputs[:, reached] == ends[reached]).sum(axis=0) - len(wild)
        if (others <= max(len(wild), len(inputs) // 100)).any():
            return True
    return False


def _are_predictable(inputs: np.ndarray, wild: np.ndarray) -> bool:
    """Whether a decision tree finds one of them, from the others."""
    from sklearn.tree import DecisionTreeClassifier

    others = np.delete(np.arange(len(inputs)), wild)[:: inputs.size // _MAX_CELLS + 1]
    for fold in range(min(_FOLDS, len(wild)) if len(wild) > 1 else 0):
        held = wild[fold::_FOLDS]
        rows = np.append(others, np.setdiff1d(wild, held))
        tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
        if tree.fit(inputs[rows], np.arange(len(rows)) >= len(others)).predict(inputs[held]).any():
            return True
    return False
