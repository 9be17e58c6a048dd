"""Placing a column's few levels where they tell most about the label."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from ...model import Number, Task
from ...model.arithmetic import input_range
from .scaling import short_fractions

# With more bits than this, the usual placement loses nothing.
MAX_CHOSEN_BITS = 5
_QUANTILES = np.linspace(0.01, 0.99, 24)
_MAX_ROWS, _MAX_GROUPS, _VALUE_GROUPS = 4000, 64, 8


def _information(counts: np.ndarray) -> np.ndarray:
    """Mutual information of level and group, up to a constant, from [placement, level, group] counts."""
    chances = (counts + 1) / (counts + 1).sum(axis=2, keepdims=True)
    return (counts * np.log(chances)).sum(axis=(1, 2))


def _separation(counts: np.ndarray) -> np.ndarray:
    """The share of the levels' variance that lies between the groups, which is what one weight can use."""
    levels = np.arange(counts.shape[1])[:, None]
    centred = levels - (counts * levels).sum(axis=(1, 2), keepdims=True) / counts[0].sum()
    between = ((counts * centred).sum(axis=1) ** 2 / counts.sum(axis=1)).sum(axis=1)
    return between / ((counts * centred**2).sum(axis=(1, 2)) + 1)


CRITERIA: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "information": _information,
    "separation": _separation,
}


def label_groups(labels: np.ndarray, task: Task) -> np.ndarray:
    """Classes, or ranges of a continuous label."""
    if task.classifies:
        return labels % _MAX_GROUPS
    return np.searchsorted(np.quantile(labels, np.arange(1, _VALUE_GROUPS) / _VALUE_GROUPS), labels)


def best_placement(
    column: Number, values: np.ndarray, groups: np.ndarray, bits: int, criterion: str
) -> Number:
    """The column with its first and last thresholds at the pair of quantiles that suits the criterion."""
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[:: len(rows) // _MAX_ROWS + 1]
    rows = rows[np.argsort(values[rows], kind="stable")]
    ordered, levels = values[rows], input_range(bits)
    distinct = np.unique(ordered)
    if len(distinct) < 3:
        return column
    # Thresholds lie between values, so that shortening them to binary fractions moves few rows.
    above = np.searchsorted(distinct, np.quantile(ordered, _QUANTILES)).clip(1, len(distinct) - 1)
    cuts = np.unique((distinct[above - 1] + distinct[above]) / 2)
    if len(cuts) < 2:
        return column
    first, last = (cuts[index] for index in np.triu_indices(len(cuts), 1))
    steps = (last - first) / max(len(levels) - 2, 1)
    ends = np.searchsorted(ordered, first[:, None] + steps[:, None] * np.arange(len(levels) - 1))
    members = groups[rows, None] == np.unique(groups[rows])
    below = np.pad(members.cumsum(axis=0), [(1, 0), (0, 0)])
    counts = np.diff(below[np.pad(ends, [(0, 0), (1, 1)], constant_values=(0, len(rows)))], axis=1)
    best = CRITERIA[criterion](counts).argmax()
    # One threshold leaves the scale free, and a large one makes the centre's fraction fine.
    step = float(steps[best] if bits > 1 else steps.min())
    centre, scale = short_fractions(float(first[best]) - levels[1] * step, 1 / step)
    return replace(column, centre=centre, scale=scale)
