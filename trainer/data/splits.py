"""Choosing rows to hold out, so that a score on them says how the model does on new rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...model import Coded
from .dataset import Dataset
from .order import neighbours_are_alike
from .patterns import Patterns, numbered

FOLDS = 6
_REGRESSION_STRATA = 10
# The end of a file stands for a class of at least so many rows if its last fifth holds this share of them.
_FIFTH, _FAIR_SHARES, _JUDGED_CLASS_ROWS = 0.2, (0.05, 0.6), 5
# A label that follows the row's number this closely is a sweep, whose end the model must see.
_SWEEP_CORRELATION = 0.9
# Up to this share of rows may be the only one of their pattern, and still every pattern is trained on.
_LONE_SHARE = 0.02


@dataclass(frozen=True)
class Split:
    """The way in which a table's rows are dealt, both for the final score and for the search's folds.

    `stretches` and `ordered` take neighbouring rows together, and `stretches` avoids cutting a label's run.
    Equal rows stay on one side, unless they are `repeats`. A table's `groups` always do.
    """

    by: Literal["rows", "stretches", "ordered"] = "rows"
    repeats: bool = False

    @staticmethod
    def of(data: Dataset, asked: str = "auto") -> "Split":
        """The split that suits the table. `asked` is the option: auto, random or ordered."""
        by = "ordered" if asked == "ordered" else "rows"
        if data.groups is not None:
            return Split(by)
        patterns = Patterns(data)
        repeats = patterns.recur
        # Patterns that are sorted, or listed in turn, have no time in them however alike neighbours are.
        listed = repeats and (patterns.come_in_one_run_each or np.ptp(patterns.counts) <= 1)
        return Split(
            "stretches" if asked == "auto" and not listed and neighbours_are_alike(data) else by, repeats
        )

    def describe(self, data: Dataset) -> str:
        if data.groups is not None:
            return "the last groups" if self.by == "ordered" else "whole groups, at random"
        if self.by == "rows":
            return "single rows, at random" + "; they repeat a few patterns, as new rows will" * self.repeats
        whose = "each class's" if self._by_class(data) else "the file's"
        if self.by == "ordered":
            return f"stretches of {whose} rows, with the last held out"
        return f"stretches of {whose} rows, because neighbouring rows are alike"

    def deals(self, rows: int) -> int:
        """How often to deal the folds. Small tables are dealt several times, because one deal is noisy."""
        return 1 if self.by != "rows" or rows > 1500 else 2 if rows > 400 else 3

    def folds(self, data: Dataset, count: int, seed: int) -> np.ndarray:
        """Each row's fold, stratified. With few groups or distinct rows, the last folds may be empty."""
        blocks, patterns = self._blocks(data)
        if self.by != "rows":
            starts = self._places(data, blocks, 1 / count)[0]
            return np.unique((starts * count + 1e-9).astype(int), return_inverse=True)[1][blocks]
        fold_of = np.empty(blocks.max() + 1, np.intp)
        fold_of[_dealing_order(data, blocks, patterns, seed)] = np.arange(len(fold_of)) % count
        return fold_of[blocks]

    def hold_out(self, data: Dataset, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The training rows and the held-out rows.

        Every class keeps a training row, and so does every pattern that recurs. There may then be no row
        left to hold out.
        """
        blocks, patterns = self._blocks(data)
        if self.by == "rows":
            order = _dealing_order(data, blocks, patterns, seed)
            held = np.empty(len(order), bool)
            held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
            held[order[-1]] |= not held.any()
        else:
            middles = self._places(data, blocks, share)[1]
            held = middles > 1 - share
            if self.by == "stretches" and _is_sweep(data):
                held = np.abs(middles - 0.5) < share / 2
            held[-1] |= not held.any()
        held[0] &= not held.all()
        for kinds in (patterns, data.labels.codes if isinstance(data.labels, Coded) else None):
            if kinds is not None:
                present, firsts = np.unique(kinds, return_index=True)
                held[blocks[firsts[~np.isin(present, kinds[~held[blocks]])]]] = False
        return np.flatnonzero(~held[blocks]), np.flatnonzero(held[blocks])

    def _blocks(self, data: Dataset) -> tuple[np.ndarray, np.ndarray | None]:
        """A number for each row that rows which stay together share, and the patterns that training needs."""
        if data.groups is not None:
            return numbered(data.groups)[0], None
        patterns, rows = Patterns(data), np.arange(len(data))
        if not self.repeats:
            return numbered(np.where(patterns.common, -1 - rows, patterns.numbers))[0], None
        if self.by != "rows" and not patterns.are_few:
            return rows, None
        # Where many rows are the only one of their pattern, many new rows will be new patterns too.
        lone = patterns.counts[patterns.numbers] == 1
        needed = ~lone | patterns.are_few | (lone.mean() <= _LONE_SHARE)
        return rows, np.where(needed, patterns.numbers, len(data))

    def _by_class(self, data: Dataset) -> bool:
        """Whether each class gives its own stretch, since the file's end lacks some or has most of one."""
        if not isinstance(data.labels, Coded):
            return False
        totals = np.bincount(data.labels.codes)
        late = np.bincount(data.labels.codes[round((1 - _FIFTH) * len(data)) :], minlength=len(totals))
        # A small class can miss the end by chance, but not with its rows in one or two runs.
        runs = np.bincount(data.labels.codes[_run_starts(data.labels.codes)], minlength=len(totals))
        judged = totals >= np.minimum(_JUDGED_CLASS_ROWS * runs, 6 * _JUDGED_CLASS_ROWS)
        unfair = (late < _FAIR_SHARES[0] * totals) | (late > _FAIR_SHARES[1] * totals)
        return bool((judged & unfair).any())

    def _places(self, data: Dataset, blocks: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Where each block starts and has its middle, from 0 to 1 through the file or through its class."""
        sizes, firsts = np.bincount(blocks), np.unique(blocks, return_index=True)[1]
        labels = data.labels.codes if isinstance(data.labels, Coded) else data.labels
        assert labels is not None
        strata = labels[firsts] if self._by_class(data) else np.zeros(len(sizes), np.intp)
        totals, order = np.bincount(strata, sizes), np.argsort(strata, kind="stable")
        before = np.empty(len(sizes))
        before[order] = np.cumsum(sizes[order]) - sizes[order]
        starts, lengths = (
            (before - (np.cumsum(totals) - totals)[strata]) / totals[strata],
            sizes / totals[strata],
        )
        middles = starts + lengths / 2
        if self.by == "stretches":
            # The rest of a run that is cut gives its label away, so one that is not too long goes whole.
            runs = np.cumsum(_run_starts(labels[firsts])) - 1
            whole = np.bincount(runs, lengths)[runs] <= 1.75 * share
            middles = np.where(
                whole, (np.bincount(runs, middles * sizes) / np.bincount(runs, sizes))[runs], middles
            )
            starts = middles
        return starts, middles


def _run_starts(values: np.ndarray) -> np.ndarray:
    return np.append(True, values[1:] != values[:-1])


def _is_sweep(data: Dataset) -> bool:
    if data.labels is None or isinstance(data.labels, Coded) or not np.ptp(data.labels):
        return False
    ranks = np.unique(data.labels, return_inverse=True)[1]
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > _SWEEP_CORRELATION)


def _dealing_order(data: Dataset, blocks: np.ndarray, patterns: np.ndarray | None, seed: int) -> np.ndarray:
    """The blocks by class, then by size, then at random, so that dealing them out in turn is fair."""
    sizes = np.bincount(blocks)
    strata = np.zeros(len(sizes), np.intp)
    if isinstance(data.labels, Coded):
        strata[blocks] = data.labels.codes
    elif data.labels is not None:
        edges = np.quantile(data.labels, np.arange(1, _REGRESSION_STRATA) / _REGRESSION_STRATA)
        strata[blocks] = np.searchsorted(edges, data.labels)
    if patterns is not None:
        strata = strata * (len(data) + 1) + patterns
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    return shuffled[np.argsort((strata * 64 + np.frexp(sizes)[1])[shuffled], kind="stable")]
