"""Rows with equal inputs: which they are, and whether new rows will repeat them too."""

import math
from functools import cached_property

import numpy as np

from ...model import Coded, Values
from .dataset import Dataset

_ODD = np.uint64(0x9E3779B97F4A7C15)
# A column with more values than this is a measurement, and not a state or a code.
_STATE_VALUES = 10
# Rows meet by chance where the columns' values have at most so many combinations for each pattern seen.
_COMBINATIONS_EACH = 20
_TINY_TRUTH_TABLE = 32
# A pattern with this share of the rows, such as an idle sensor's zeros, recurs whatever the others do.
_COMMON_SHARE, _COMMON_ROWS = 0.05, 10


class Patterns:
    """The distinct rows of a table's inputs. `numbers` has each row's, in order of first appearance."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self.numbers, self._firsts = numbered(_fingerprints(data))
        self.counts = np.bincount(self.numbers)

    @cached_property
    def _values(self) -> list[int]:
        return [len(np.unique(_numbers(column[self._firsts]))) for column in self._data.columns]

    @property
    def form_truth_table(self) -> bool:
        """Whether the columns are states, and nearly every combination of them is listed."""
        if len(self.counts) > 2**16 or max(self._values) > _STATE_VALUES:
            return False
        return len(self.counts) * 10 >= 9 * math.prod(self._values)

    @property
    def are_few(self) -> bool:
        """Whether they repeat, and so often beside their number that they are the table's whole subject."""
        rows, patterns = len(self.numbers), len(self.counts)
        if rows < 2 * patterns:
            return patterns <= _TINY_TRUTH_TABLE and self.form_truth_table
        return patterns**2 <= 4 * rows or self.form_truth_table

    @property
    def recur(self) -> bool:
        """Whether equal rows are separate events, as new rows will be, and not copies of one measurement."""
        rows, counts = len(self.numbers), self.counts
        if self.are_few or rows < 2 * len(counts):
            return self.are_few
        measured = [
            values
            for values, column in zip(self._values, self._data.columns, strict=True)
            if values > _STATE_VALUES and not isinstance(column, Coded)
        ]
        # Copies come in equal numbers, or nearly. Events are common or rare, and few are seen only once.
        by_chance = math.prod(measured if np.ptp(counts) else self._values) <= _COMBINATIONS_EACH * len(
            counts
        )
        return by_chance or bool(counts.var() > 3 * counts.mean() and np.sum(counts == 1) <= rows / 10)

    @property
    def common(self) -> np.ndarray:
        """Which rows have a pattern that recurs even in a table of measurements."""
        return (self.counts >= max(_COMMON_SHARE * len(self.numbers), _COMMON_ROWS))[self.numbers]

    @property
    def come_in_one_run_each(self) -> bool:
        return bool((np.diff(self.numbers) >= 0).all())


def lists_every_bit_pattern(inputs: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the rows hold every pattern of two-valued inputs, each with one label: the whole truth."""
    high = inputs == inputs.max(axis=0)
    if 2 ** inputs.shape[1] > len(inputs) or not (high | (inputs == inputs.min(axis=0))).all():
        return False
    numbers, firsts = numbered(high @ (1 << np.arange(inputs.shape[1])))
    return len(firsts) == 2 ** inputs.shape[1] and bool((labels[firsts][numbers] == labels).all())


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's number in order of first appearance, and the row at which each number first appears."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse], np.sort(firsts)


def _numbers(column: Values) -> np.ndarray:
    return column.codes if isinstance(column, Coded) else column


def _fingerprints(data: Dataset) -> np.ndarray:
    """64 bits for each row, equal for rows with equal inputs."""
    prints = np.zeros(len(data), np.uint64)
    for column in data.columns:
        # Adding zero turns -0.0 into 0.0.
        prints ^= np.add(_numbers(column), 0.0, dtype=np.float64).view(np.uint64)
        prints ^= prints >> np.uint64(32)
        prints *= _ODD
        prints ^= prints >> np.uint64(29)
    return prints
