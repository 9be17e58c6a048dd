"""Whether a table is a log, in which each row resembles its neighbours, or a list of separate cases."""

import numpy as np

from ...model import Coded, Values
from .dataset import Dataset

# A long table is judged by so many stretches of so many rows, and a wide one by so many columns.
_STRETCHES, _STRETCH_ROWS, _MAX_COLUMNS = 20, 500, 200
# Several devices may take turns to log, so a row's own predecessor can lie a few rows back.
_MAX_LAG = 8
# Neighbours are alike above these correlations: the columns' mean, or that of any one column.
_ALIKE_ON_AVERAGE, _ALIKE_IN_ONE = 0.5, 0.8
# On a few rows, chance reaches this many standard errors in one of many columns.
_STANDARD_ERRORS = 4.5
# A column with fewer rows than this away from its commonest value could be alike by coincidence.
_FEWEST_UNUSUAL_ROWS = 10
# A sort key with longer runs than this cuts the table into parts. One with shorter runs is a trend.
_PART_ROWS = 10
# Where the keys leave fewer neighbours tied than this, any column would pass for a further key.
_LEAST_TIED = 0.2


def neighbours_are_alike(data: Dataset) -> bool:
    """Whether columns follow their own last values, by more than the class or any sorting explains."""
    columns = [_numbers(column) for column in data.columns[:: -(-len(data.columns) // _MAX_COLUMNS)]]
    labels = [] if data.labels is None else [_numbers(data.labels)]
    keys, parts, has_trend = _sort_keys([*labels, *columns], len(data))
    if isinstance(data.labels, Coded):
        parts = parts * len(data.labels.levels) + data.labels.codes
    rows = _sampled_rows(len(data))
    rows = rows[np.argsort(parts[rows], kind="stable")]
    parts = np.unique(parts[rows], return_inverse=True)[1]
    unsorted = (column for index, column in enumerate(columns, len(labels)) if index not in keys)
    varied = (values for column in unsorted if _varies_enough(values := column[rows]))
    found = np.array([_autocorrelation(values, parts, has_trend) for values in varied] or [0])
    chance = _STANDARD_ERRORS / len(rows) ** 0.5
    return bool(found.mean() > max(_ALIKE_ON_AVERAGE, chance) or found.max() > max(_ALIKE_IN_ONE, chance))


def _numbers(column: Values) -> np.ndarray:
    """Categories are numbered as they first appear, so that a column in runs counts as sorted."""
    if not isinstance(column, Coded):
        return column
    codes = column.codes + 1
    firsts = np.zeros(len(column.levels) + 1, np.intp)
    firsts[codes[::-1]] = np.arange(len(codes))[::-1]
    return firsts[codes]


def _sort_keys(columns: list[np.ndarray], rows: int) -> tuple[set[int], np.ndarray, bool]:
    """The columns that the table is sorted by, each row's part, and whether a key varies within the parts."""
    keys: set[int] = set()
    tied = within_part = np.ones(rows - 1, bool)
    while tied.sum() >= _LEAST_TIED * rows:
        found = [i for i, column in enumerate(columns) if i not in keys and _is_sorted(column, tied)]
        if not found:
            break
        keys.update(found)
        for index in found:
            tied = tied & (columns[index][1:] == columns[index][:-1])
            if np.count_nonzero(~tied) * _PART_ROWS < rows:
                within_part = tied
    return keys, np.append(0, np.cumsum(~within_part)), within_part is not tied


def _is_sorted(column: np.ndarray, tied: np.ndarray) -> bool:
    """Whether it only rises, or only falls, between the rows that earlier keys leave tied."""
    # Nearly every column shows within its first rows that it is no key.
    for end in _STRETCH_ROWS, len(tied):
        earlier, later, counted = column[:-1][:end], column[1:][:end], tied[:end]
        if ((later > earlier) & counted).any() and ((later < earlier) & counted).any():
            return False
    return True


def _sampled_rows(rows: int) -> np.ndarray:
    if rows <= _STRETCHES * _STRETCH_ROWS:
        return np.arange(rows)
    starts = np.linspace(0, rows - _STRETCH_ROWS, _STRETCHES).astype(int)
    return (starts[:, None] + np.arange(_STRETCH_ROWS)).ravel()


def _varies_enough(values: np.ndarray) -> bool:
    return len(values) - np.unique(values, return_counts=True)[1].max() >= _FEWEST_UNUSUAL_ROWS


def _autocorrelation(values: np.ndarray, parts: np.ndarray, has_trend: bool) -> float:
    """The highest over the lags. Ranks within each part keep outliers and the parts' levels out of it."""
    levels = np.unique(values, return_inverse=True)[1]
    _, levels, counts = np.unique(parts * len(values) + levels, return_inverse=True, return_counts=True)
    ranks = _centred((np.cumsum(counts) - counts / 2)[levels], parts)
    if has_trend:
        places = _centred(np.arange(len(values), dtype=np.float64), parts)
        slopes = np.bincount(parts, ranks * places) / np.bincount(parts, places**2).clip(min=1)
        ranks -= slopes[parts] * places
    return float(max(ranks[lag:] @ ranks[:-lag] for lag in range(1, _MAX_LAG + 1)) / (ranks @ ranks + 1))


def _centred(values: np.ndarray, parts: np.ndarray) -> np.ndarray:
    return values - (np.bincount(parts, values) / np.bincount(parts))[parts]
