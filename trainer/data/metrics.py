"""Measures of how good predictions are: accuracy, R² and their intervals."""

import math

import numpy as np

_Z_95 = 1.959963984540054
_ROUNDING = 1e-12
_WORST_RATIO = 1e50
_BOOTSTRAP_DRAWS, _BOOTSTRAP_ROWS = 200, 5000


def accuracy_with_interval(right: np.ndarray) -> tuple[float, float, float]:
    """The share of rows that are `right`, and the ends of its 95% interval."""
    correct = int(right.sum())
    return correct / len(right), *wilson_interval(correct, len(right))


def r_squared_with_interval(truth: np.ndarray, predicted: np.ndarray) -> tuple[float, float, float]:
    """R² and its 95% bootstrap interval. A long table has shorter draws, whose spread is scaled."""
    rows, value = min(len(truth), _BOOTSTRAP_ROWS), r_squared(truth, predicted)
    draws = np.random.default_rng(0).integers(len(truth), size=(_BOOTSTRAP_DRAWS, rows))
    reach = np.quantile([r_squared(truth[draw], predicted[draw]) - value for draw in draws], [0.025, 0.975])
    low, high = (value + reach * (rows / len(truth)) ** 0.5).tolist()
    return value, low, high


def wilson_interval(correct: int, rows: int) -> tuple[float, float]:
    """The 95% interval of an accuracy. Unlike the normal one, it holds on few rows and near 100%."""
    centre = correct + _Z_95**2 / 2
    reach = _Z_95 * math.sqrt(correct * (rows - correct) / rows + _Z_95**2 / 4)
    low, high = ((centre + sign * reach) / (rows + _Z_95**2) for sign in (-1, 1))
    return (low if correct else 0.0), (high if correct < rows else 1.0)


def r_squared(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The share of the variance that is explained. A constant `truth` gives 1 if it is met, else 0."""
    error, spread = rms(truth - predicted), deviation(truth)
    if not spread:
        return float(error <= _ROUNDING * abs(truth[0]))
    return 1 - min(error / spread, _WORST_RATIO) ** 2


def rms(values: np.ndarray) -> float:
    """The root mean square, also of values whose squares would underflow or overflow."""
    unit = math.ldexp(1, math.frexp(np.abs(values).max())[1] - 1)
    return float(np.sqrt(np.mean((values / unit) ** 2))) * unit


def deviation(values: np.ndarray) -> float:
    """Exactly 0 for equal values, whose mean may be a rounding error away from them."""
    return rms(values - values.mean()) if np.ptp(values) else 0.0
