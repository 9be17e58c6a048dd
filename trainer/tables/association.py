"""Measures of how much one column says about another."""

import numpy as np

from ...model import Coded, Values

_BINS = 10
SAMPLE_ROWS = 2_000


def thinned(rows: np.ndarray) -> np.ndarray:
    """An evenly spaced sample, large enough to judge by."""
    return rows[:: len(rows) // SAMPLE_ROWS + 1]


def quantile_bins(values: np.ndarray) -> np.ndarray:
    """Each value's tenth of the column. Equal values share a bin."""
    return np.searchsorted(np.sort(values), values) * _BINS // len(values)


def explained_share(groups: np.ndarray, values: Values) -> float:
    """The share of the values' variance that lies between the groups, less what chance would give."""
    if isinstance(values, Coded):
        parts = (values.codes[:, None] == np.unique(values.codes)).astype(float)
    else:
        groups, parts = groups[np.isfinite(values)], values[np.isfinite(values), None]
    present, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(groups) <= len(present) or not (variance := parts.var(axis=0).sum()):
        return 0.0
    sums = np.zeros((len(present), parts.shape[1]))
    np.add.at(sums, groups, parts)
    within = ((parts - (sums / sizes[:, None])[groups]) ** 2).sum() / (len(groups) - len(present))
    return float(1 - within / (variance * len(groups) / (len(groups) - 1)))
