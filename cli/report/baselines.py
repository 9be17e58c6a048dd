"""Baselines: simpler models on the same rows. None is scored on a row that it was fitted to."""

import warnings
from typing import NamedTuple

import numpy as np

from ...model import Coded, InputError, Values
from ...model.arithmetic import input_one
from ...trainer.data.dataset import Dataset
from ...trainer.data.scaling import fit_encoder
from ...trainer.data.splits import Split

_FOLDS = 3
_INPUT_BITS = 8
# Rows x inputs x classes in one fit: about a second of work.
_WORK = 3e7
_MIN_ROWS, _MAX_ROWS = 2_000, 20_000


class Baselines(NamedTuple):
    """Predictions for the test rows: indices into their labels' levels, or values. `method` is a sentence."""

    constant: np.ndarray
    linear: np.ndarray
    method: str


def baselines(training: Dataset | None, test: Dataset) -> Baselines | None:
    """Fitted to `training`, or without it by cross-validation, which takes enough rows to split."""
    if training is not None:
        constant, linear, rows = _predictions(training, test)
        which = f"the {rows:,}" if rows == len(training) else f"{rows:,} of the {len(training):,}"
        return Baselines(constant, linear, f"The baselines were fitted to {which} training rows.")
    folds = Split.of(test).folds(test, _FOLDS, 0)
    held = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    if len(held) < 2:
        return None
    constant, linear = np.empty((2, len(test)))
    for rows in held:
        others = np.delete(np.arange(len(test)), rows)
        constant[rows], linear[rows], _ = _predictions(test.take(others), test.take(rows))
    return Baselines(
        constant, linear, f"The baselines are from {len(held)}-fold cross-validation on these rows."
    )


def _predictions(training: Dataset, test: Dataset) -> tuple[np.ndarray, np.ndarray, int]:
    """The constant and the linear model's predictions, and the number of rows that they were fitted to."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    width = sum(len(column.levels) if isinstance(column, Coded) else 1 for column in training.columns)
    outputs = len(training.labels.levels) if isinstance(training.labels, Coded) else 1
    most = int(np.clip(_WORK / width / outputs, _MIN_ROWS, _MAX_ROWS))
    if len(training) > most:
        training = training.take(np.random.default_rng(0).choice(len(training), most, replace=False))
    labels = training.labels
    assert labels is not None and test.labels is not None
    if isinstance(labels, Coded):
        targets, fitter = labels.codes, LogisticRegression(max_iter=100, tol=1e-3)
        usual = np.bincount(targets).argmax()
    else:
        targets, fitter, usual = labels, Ridge(), labels.mean()
    constant = linear = np.full(len(test), usual)
    try:
        encoder = fit_encoder(training, _INPUT_BITS)
    except InputError:
        encoder = None
    if encoder and np.ptp(targets):
        # Single precision is quicker, but would round off a regression's labels too.
        scale = (np.float32 if isinstance(labels, Coded) else np.float64)(2 / input_one(_INPUT_BITS))

        def inputs(data: Dataset) -> np.ndarray:
            return encoder.encode(data.named(encoder.names)) * scale

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            fitter.fit(inputs(training), targets)
        starts = range(0, len(test), most)
        linear = np.concatenate([fitter.predict(inputs(test.take(slice(at, at + most)))) for at in starts])
    return _like(constant, labels, test.labels), _like(linear, labels, test.labels), len(training)


def _like(predicted: np.ndarray, fitted: Values, wanted: Values) -> np.ndarray:
    if isinstance(fitted, Coded) and isinstance(wanted, Coded):
        return Coded(predicted, fitted.levels).positions_in(wanted.levels)
    return predicted
