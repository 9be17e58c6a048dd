"""Held-out rows and folds."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter

from pisigma.model import Coded
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.data.splits import Split


def dataset(values, codes):
    columns = tuple(np.asarray(values, float).reshape(len(codes), -1).T)
    labels = Coded(np.asarray(codes), tuple(map(str, range(max(codes) + 1))))
    return Dataset(tuple(map(str, range(len(columns)))), columns, "class", labels)


def hold_out(data, share, seed, groups=None, ordered=False):
    data = replace(data, groups=groups)
    return Split.of(data, "ordered" if ordered else "auto").hold_out(data, share, seed)


def fold_numbers(data, count, seed, groups=None, ordered=False):
    data = replace(data, groups=groups)
    return Split.of(data, "ordered" if ordered else "auto").folds(data, count, seed)


def drifting(rng, rows, columns, memory=0.999):
    return lfilter([1], [1, -memory], rng.normal(size=(rows, columns)), axis=0)


def parity(bits, repeats):
    patterns = np.array(list(product((0, 1), repeat=bits)) * repeats)
    return patterns, dataset(patterns, patterns.sum(axis=1) % 2)


@pytest.mark.parametrize("seed", range(5))
def test_splits_are_stratified_and_rare_classes_stay_in_training(seed):
    codes = np.repeat([0, 1, 2, 3, 4], [400, 1, 100, 2, 1])
    data = dataset(np.arange(len(codes)), codes)
    train, test = hold_out(data, 0.25, seed)
    assert sorted([*train, *test]) == list(range(len(codes)))
    assert np.bincount(codes[test])[[0, 2]].tolist() == [100, 25]
    assert set(codes[train]) == set(codes)
    folds = fold_numbers(data, 5, seed)
    assert np.bincount(folds[codes == 2]).tolist() == [20] * 5
    assert np.array_equal(test, hold_out(data, 0.25, seed)[1])
    assert not np.array_equal(test, hold_out(data, 0.25, seed + 1)[1])


@pytest.mark.parametrize("ordered", [False, True])
def test_duplicates_stay_together_whatever_their_labels(ordered):
    rng = np.random.default_rng(0)
    distinct = np.where(rng.random((300, 3)) < 0.05, np.nan, rng.normal(size=(300, 3)))
    picks = np.sort(rng.integers(300, size=900)) if ordered else rng.integers(300, size=900)
    data = dataset(distinct[picks], rng.integers(2, size=900))
    train, test = hold_out(data, 0.2, 0, ordered=ordered)
    assert 140 < len(test) < 220
    assert not set(picks[train]) & set(picks[test])
    assert len(set(zip(picks, fold_numbers(data, 5, 0, ordered=ordered), strict=True))) == len(set(picks))


def test_groups_stay_together():
    groups = np.arange(300) % 10
    data = dataset(np.arange(300), np.arange(300) // 150)
    train, test = hold_out(data, 0.2, 0, groups)
    assert len(set(groups[test])) == 2
    assert not set(groups[train]) & set(groups[test])
    assert len(set(zip(groups, fold_numbers(data, 5, 0, groups), strict=True))) == 10
    assert len(hold_out(data, 0.2, 0, groups % 2)[1]) == 150


def test_ordered_holds_out_the_end():
    data = dataset(np.arange(100), np.arange(100) % 2)
    assert hold_out(data, 0.2, 0, ordered=True)[1].tolist() == list(range(80, 100))
    assert fold_numbers(data, 4, 0, ordered=True).tolist() == np.repeat(range(4), 25).tolist()


@pytest.mark.parametrize(("bits", "repeats"), [(2, 50), (4, 2), (8, 5)])
def test_a_repeated_truth_table_keeps_every_pattern_in_training(bits, repeats):
    patterns, data = parity(bits, repeats)
    train, test = hold_out(data, 0.2, 0)
    assert len(test) == round(0.2 * len(data))
    folds = fold_numbers(data, 5, 0)
    for rows in (train, *(folds != fold for fold in range(5))):
        assert len(np.unique(patterns[rows], axis=0)) == 2**bits


def test_a_tiny_truth_table_has_no_row_to_spare():
    assert [len(rows) for rows in hold_out(parity(2, 1)[1], 0.25, 0)] == [4, 0]


def test_regression_holds_out_the_whole_range():
    values = np.arange(200.0)
    test = hold_out(Dataset(("x",), (values,), "y", values), 0.2, 0)[1]
    assert np.bincount(test // 20).tolist() == [4] * 10


def logs(rng):
    labels = np.repeat(rng.permutation([0, 1] * 10), 50)
    yield drifting(rng, 1000, 8), labels
    yield drifting(rng, 1000, 3, 0.8), labels
    yield np.column_stack([rng.normal(size=(1000, 12)), drifting(rng, 1000, 1)]), labels
    yield np.column_stack([np.arange(1000), drifting(rng, 1000, 4)]), labels
    yield np.rint(drifting(rng, 1000, 3) / 4), labels
    # Four devices take turns, and then one recording for each class.
    yield drifting(rng, 250, 12).reshape(1000, 3), labels
    yield drifting(rng, 1000, 5), np.sort(labels)


def lists(rng):
    labels, values = np.sort(rng.integers(4, size=1000)), rng.normal(size=(1000, 6))
    yield values + 5 * labels[:, None], labels
    yield values[:40] + 5 * labels[::25, None], labels[::25]
    values[:, 1] = values[:, 0] ** 3 + 0.1 * values[:, 1]
    yield values[np.argsort(values[:, 0])], rng.permutation(labels)
    yield values[np.lexsort([values[:, 0], labels])], labels
    grid = np.array(list(product(range(10), repeat=3)))
    yield grid, grid.sum(axis=1) % 3
    yield grid[np.argsort(labels := grid.sum(axis=1) // 10, kind="stable")], np.sort(labels)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("tables", "by"), [(logs, "stretches"), (lists, "rows")])
def test_logs_are_split_by_stretches_and_sorted_lists_by_rows(tables, by, seed):
    for number, (values, labels) in enumerate(tables(np.random.default_rng(seed))):
        data = dataset(values, labels)
        split = Split.of(data)
        train, test = split.hold_out(data, 0.2, seed)
        assert split.by == by, number
        assert 0.08 < len(test) / len(data) < 0.35 and set(labels[train]) == set(labels[test]), number
        if by == "stretches":
            assert np.isin(test - 1, train).sum() <= 10, number
            assert np.count_nonzero(np.diff(split.folds(data, 6, seed))) <= 40, number


@pytest.mark.parametrize("copies", [2, 3, 10])
@pytest.mark.parametrize("values", [2, 1000])
def test_copies_of_a_table_never_straddle_a_split(copies, values):
    rng = np.random.default_rng(0)
    picks = rng.permutation(np.tile(np.arange(150), copies))
    data = dataset(rng.integers(values, size=(150, 30))[picks], picks % 2)
    train, test = hold_out(data, 0.2, 0)
    assert len(test) and not set(picks[train]) & set(picks[test])


def test_an_idle_pattern_among_measurements_is_on_both_sides():
    rng = np.random.default_rng(0)
    idle = rng.random(500) < 0.4
    train, test = hold_out(dataset(rng.normal(size=(500, 3)) * ~idle[:, None], idle * 1), 0.2, 0)
    assert idle[train].mean() == pytest.approx(idle[test].mean(), abs=0.02)


def test_a_noisy_sweep_keeps_both_its_ends_in_training():
    rng = np.random.default_rng(0)
    force = np.linspace(0, 100, 500) + rng.normal(size=500)
    data = Dataset(("adc",), (40 * force + rng.normal(size=500),), "force", force)
    test = hold_out(data, 0.2, 0)[1]
    assert np.ptp(test) == len(test) - 1 and 100 < test[0] < test[-1] < 400
