"""The trainer finds an encoding that keeps what the label depends on, and otherwise leaves the usual one."""

import numpy as np
import pandas as pd
import pytest
from running import pisigma

from pisigma.model import Model
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor

ROWS, TRAINING = 2000, 1000
PINNED = {"orders": 1, "links": 8, "decay": 0.01, "jitter": 0, "generations": 10}
QUICK = {"links": 0, "decay": 0.003, "jitter": 0, "method": "gradient", "islands": 1}


def fitted(columns, labels, rows=TRAINING, **options):
    """The model of the first rows, and its answers for the others beside the right ones."""
    table, kind = pd.DataFrame(columns), PiSigmaRegressor if labels.dtype.kind == "f" else PiSigmaClassifier
    estimator = kind(n_jobs=1, **options).fit(table[:rows], labels[:rows])
    return estimator.model_, estimator.predict(table[rows:]), labels[rows:]


@pytest.fixture
def uniform():
    rng = np.random.default_rng(1)
    return lambda low, high: rng.uniform(low, high, ROWS)


@pytest.mark.parametrize("decades, integers", [(6, False), (12, False), (6, True)])
def test_classes_over_decades(uniform, decades, integers):
    values = np.floor(10 ** uniform(0, decades)) if integers else 10 ** uniform(0, decades) / 1e9
    labels = np.digitize(values, np.quantile(values, [0.2, 0.4, 0.6]))
    _, found, right = fitted({"other": uniform(0, 1), "leak": values}, labels, **PINNED)
    assert np.mean(found == right) > 0.97


def test_a_stated_raw_range_keeps_integers_linear(uniform):
    values = np.floor(2 ** uniform(0, 16))
    model, found, right = fitted(
        {"adc": values}, np.digitize(values, [20, 300]), raw_range="0:65535", **PINNED
    )
    assert not model.encoder.numbers[0].logarithm and np.mean(found == right) > 0.9


@pytest.mark.parametrize("either_way", [False, True])
def test_a_small_difference_of_large_columns(uniform, either_way):
    common, difference = uniform(200, 3900).round(), uniform(-12, 12).round()
    columns = {"a": common, "other": uniform(0, 4000), "b": common + difference}
    _, found, right = fitted(columns, (abs(difference) if either_way else difference) > 6, **PINNED)
    assert np.mean(found == right) > 0.97


@pytest.mark.parametrize(
    "options", [PINNED, {"max_luts": 120, "orders": 1, "input_bits": 4, "epochs": 50, "islands": 1}]
)
def test_a_gap_is_the_fault(uniform, options):
    gone, other = uniform(0, 1) < 0.1, uniform(0, 1)
    columns = {"a": np.where(gone, np.nan, uniform(0, 4).round()), "b": other}
    _, found, right = fitted(columns, np.where(gone, 2, other > 0.7), rows=300, **options)
    assert np.array_equal(found == 2, right == 2)


def test_a_rare_gap_in_a_regression_is_no_glitch(uniform):
    gone, a, b = uniform(0, 1) < 0.015, uniform(0, 4).round(), uniform(0, 10)
    labels = np.where(gone, 500, a + b)
    _, found, right = fitted({"a": np.where(gone, np.nan, a), "b": b}, labels, **QUICK | {"orders": 1})
    assert np.abs(found - right).max() < 25


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_does_not_saturate(uniform, sign):
    tail, other = sign * np.random.default_rng(2).lognormal(3, 1.2, ROWS), uniform(0, 50)
    _, found, right = fitted({"tail": tail, "other": other}, 3 * tail + 2 * other, **QUICK)
    assert np.mean((found - right) ** 2) < 0.01 * right.var()


def test_a_calibration_is_finer_than_its_adc_within_any_limit(uniform):
    adc, heat = uniform(0, 4095).round(), uniform(0, 50)
    table = {"adc": adc, "heat": heat}, 0.25 * adc + 1e-5 * adc**2 - 0.3 * heat
    first, found, right = fitted(*table, **QUICK)
    assert np.sqrt(np.mean((found - right) ** 2)) < 0.3
    again, found, _ = fitted(*table, **QUICK, like=first)
    assert np.sqrt(np.mean((found - right) ** 2)) < 0.3
    assert (again.target, again.network.arithmetic) == (first.target, first.network.arithmetic)
    small = fitted(*table, **QUICK, max_weights=12, input_bits=8)[0]
    assert small.network.nonzero_weights <= 12 and small.encoder.input_bits == 8


@pytest.mark.parametrize("cuts, bits", [([2050], 8), ([700, 2050, 3333], 16), ([150, 2050, 3990], 16)])
def test_cuts_on_a_12_bit_column_are_exact(cuts, bits):
    adc = np.append(np.random.default_rng(0).permutation(4096), np.arange(4096))
    model, found, right = fitted({"adc": adc}, np.digitize(adc, cuts), rows=4096, **PINNED)
    assert np.array_equal(found, right)
    assert model.network.arithmetic.feature_bits == 8 and model.encoder.input_bits <= bits
    again, found, _ = fitted({"adc": adc}, np.digitize(adc, cuts), rows=4096, like=model, **PINNED)
    assert np.array_equal(found, right) and again.encoder == model.encoder


def test_a_cut_on_a_16_bit_column_is_exact(uniform):
    adc = np.where(uniform(0, 1) < 0.3, uniform(40080, 40120), uniform(0, 65535)).round()
    _, found, right = fitted({"adc": adc}, adc > 40101, **PINNED)
    assert np.array_equal(found, right)


def test_causes_that_do_not_matter_leave_the_usual_encoding(uniform):
    signal, common = uniform(-1, 1), uniform(0, 1000)
    columns = {"signal": signal, "a": common, "b": common + uniform(0, 1), "wide": 10 ** uniform(0, 6)}
    columns["gaps"] = np.where(uniform(0, 1) < 0.1, np.nan, uniform(0, 1))
    model = fitted(columns, signal + uniform(-0.5, 0.5) > 0, **PINNED)[0]
    assert not model.history.encoding and model.encoder.input_bits == 8


def test_the_choice_is_told_and_a_checkpoint_repeats_it(uniform, tmp_path):
    common, difference = uniform(100, 900), uniform(0, 4)
    table = pd.DataFrame({"a": common + difference, "b": common, "state": np.where(difference > 2, "x", "o")})
    table.to_csv(tmp_path / "t.csv", index=False)
    options = (
        "train",
        tmp_path / "t.csv",
        "--orders",
        1,
        "--epochs",
        10,
        "--checkpoint",
        tmp_path / "run.ckpt",
        "-o",
    )
    assert "the difference b - a" in pisigma(*options, tmp_path / "first.json").stdout
    pisigma(*options, tmp_path / "second.json", "--jobs", 1)
    assert Model.load(tmp_path / "first.json") == Model.load(tmp_path / "second.json")
