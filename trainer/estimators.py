"""scikit-learn estimators. Their parameters are the command line's options."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from ..model import Category, Coded, InputError, Model, Values, decide
from ..model.task import log_probabilities
from ..support.wording import listed, quoted
from .cluster.mpi import joined
from .cluster.stopping import Stop
from .cluster.workers import Workers
from .data.dataset import Dataset, distinct_names
from .data.frames import columns_of, marked, typed
from .data.like import earlier_model
from .data.prediction import column_scores
from .job import Job
from .settings import Options, Settings
from .training import train

_SPARSE_CELLS_AT_ONCE = 1 << 24


@dataclass(kw_only=True, repr=False, eq=False)
class _PiSigma(Options, BaseEstimator):
    """What the classifier and the regressor share."""

    categorical: str | Sequence[str | int] | None = None
    mpi: bool = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _fit(
        self, X: Any, labels: Values, y: Any, weights: np.ndarray | None, groups: Any, like: Model | None
    ) -> Self:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        options = {option.name: getattr(self, option.name) for option in fields(Options)}
        options["like"] = like
        if isinstance(self.class_weight, Mapping):
            # As keys, 1, 1.0 and True are one label, but as text they are three.
            own = {label: label for label in getattr(self, "classes_", ())}
            options["class_weight"] = {own.get(key, key): value for key, value in self.class_weight.items()}
        jobs = None if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        with joined(jobs) if self.mpi else closing(Workers(jobs)) as workers:
            settings = Settings(**options, seed=workers.share(int(seed)), jobs=jobs).checked()
            job = Job(settings, workers, Stop(settings.time_limit))
            data = self._dataset(X, labels, y, groups, like)
            if weights is not None:
                data = replace(data, weights=weights).take(np.flatnonzero(weights))
            header, named = (*data.names, data.label_name), hasattr(self, "feature_names_in_")
            model = train(data, job)
            self.model_ = replace(
                model, header=header, named=like.named if like else named, reading=(like or model).reading
            )
        self.n_evaluations_ = self.model_.history.evaluations
        return self

    def _dataset(self, X: Any, labels: Values, y: Any, groups: Any, like: Model | None) -> Dataset:
        columns = columns_of(X)
        validate_data(self, X, skip_check_array=True)
        check_consistent_length(columns[0], labels.codes if isinstance(labels, Coded) else labels, groups)
        names = self._names_like(like) if like else self._names()
        categorical = marked(self.categorical, names) | _categorical_dtypes(X, names)  # pyright: ignore
        kinds = dict.fromkeys(categorical, True)
        kinds |= {c.name: isinstance(c, Category) for c in like.encoder.columns} if like else {}
        values = [typed(column, name, kinds.get(name)) for name, column in zip(names, columns, strict=True)]
        values = [part if isinstance(part, Coded) else part.astype(np.float64) for part in values]
        label_name = (
            like.target.name
            if like
            else distinct_names([*names, str(getattr(y, "name", None) or "class")])[-1]
        )
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        return Dataset(names, tuple(values), label_name, labels, groups)

    def _names(self) -> tuple[str, ...]:
        unnamed = (f"x{index}" for index in range(self.n_features_in_))  # pyright: ignore
        return tuple(getattr(self, "feature_names_in_", unnamed))

    def _names_like(self, like: Model) -> tuple[str, ...]:
        """The columns' own names, or else the model's in their order."""
        names, needed = self._names(), like.encoder.names
        if not (like.named and hasattr(self, "feature_names_in_")):
            layouts = [[name for name in like.header if name != like.target.name], needed]
            if not (fitting := [layout for layout in layouts if len(layout) == len(names)]):
                raise InputError(f"X has {len(names)} columns, and like needs {len(layouts[0] or needed)}")
            return tuple(fitting[0])
        if absent := [quoted(name) for name in needed if name not in names]:
            raise InputError(f"X lacks {listed(absent, 6)}, which like needs")
        return names

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if (
            issparse(X)
            and X.ndim == 2
            and X.shape[0] > (step := _SPARSE_CELLS_AT_ONCE // max(X.shape[1], 1) + 1)
        ):
            X = X.tocsr()
            return np.concatenate(
                [self._scores(X[first : first + step]) for first in range(0, X.shape[0], step)]
            )
        columns = columns_of(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        names, encoder = self._names() if self.like is None else self.model_.header[:-1], self.model_.encoder
        by_name = dict(zip(names, columns, strict=True))
        values = [typed(by_name[c.name], c.name, isinstance(c, Category)) for c in encoder.columns]
        return column_scores(self.model_, values)


def _checked_weights(sample_weight: Any, labels: np.ndarray) -> np.ndarray | None:
    if sample_weight is None:
        return None
    return _check_sample_weight(sample_weight, labels, dtype=np.float64, ensure_non_negative=True)


def _classes_like(like: Model, found: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """The `found` labels as the model spells them, and all of the model's classes as labels of their type."""
    kind = type(found[:1].tolist()[0])
    convert = {bool: lambda text: text.lower() in ("true", "1"), int: int, float: float}.get(kind, str)
    try:
        labels = {convert(name): name for name in like.target.classes}
    except ValueError:
        labels = {}
    if len(labels) < len(like.target.classes):
        raise InputError(f"y holds no labels such as like's classes, {listed(like.target.classes, 6)}")
    classes = np.array([*labels], object if found.dtype == object else None)
    return tuple(labels.get(label, str(label)) for label in found.tolist()), classes


def _categorical_dtypes(X: Any, names: Sequence[str]) -> set[str]:
    """Columns that a data frame marks as categories, even if their values look like numbers."""
    dtypes = X.dtypes if hasattr(X, "columns") else [None] * len(names)
    return {
        name
        for name, dtype in zip(names, dtypes, strict=True)
        if str(dtype).lower().startswith(("categor", "enum"))
    }


class PiSigmaClassifier(ClassifierMixin, _PiSigma):
    """A small integer Pi-Sigma network, found by differential evolution of gradient fits.

    `pisigma train --help` describes the parameters. Besides those, `categorical` marks columns whose numbers
    are codes (`"all"`, names or positions from 0), and `mpi=True` makes `fit` a collective call of all
    MPI ranks. Fitting sets `model_`, `classes_` and `n_evaluations_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """A row of weight 0 is left out. Rows with equal `groups` stay on one side of every split."""
        labels = check_array(column_or_1d(y, warn=True), dtype=None, ensure_2d=False, input_name="y")  # pyright: ignore
        check_classification_targets(labels)
        weights = _checked_weights(sample_weight, labels)
        if getattr(getattr(y, "dtype", None), "kind", None) in ("b", "i", "u"):
            # A nullable column's booleans and integers have come out of the check as floats.
            labels = labels.astype(getattr(y.dtype, "numpy_dtype", labels.dtype))
        self.classes_ = np.unique(labels if weights is None else labels[weights > 0])
        codes = np.searchsorted(self.classes_, labels).astype(np.int32)
        levels, like = tuple(map(str, self.classes_)), earlier_model(self.like)
        if like and like.task.classifies:
            levels, self.classes_ = _classes_like(like, self.classes_)
        return self._fit(X, Coded(codes, levels), y, weights, groups, like)

    def predict(self, X: Any) -> np.ndarray:
        indices = decide(self._scores(X))
        return self.classes_[indices]

    def decision_function(self, X: Any) -> np.ndarray:
        """The integer scores, scaled to calibrated logits. Two classes have one."""
        logits = self._scores(X) * self.model_.target.scale
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(log_probabilities(self._scores(X) * self.model_.target.scale))


class PiSigmaRegressor(RegressorMixin, _PiSigma):
    """The same network and parameters as `PiSigmaClassifier`, with its one score scaled to a value."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """A row of weight 0 is left out. Rows with equal `groups` stay on one side of every split."""
        labels = check_array(column_or_1d(y, warn=True), dtype=np.float64, ensure_2d=False, input_name="y")  # pyright: ignore
        return self._fit(
            X, labels, y, _checked_weights(sample_weight, labels), groups, earlier_model(self.like)
        )

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return self.model_.target.values(scores)
