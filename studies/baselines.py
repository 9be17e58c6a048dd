"""Networks that exist only in software, with float weights, to compare ours with. All have two classes."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

from ..trainer.data.dataset import Dataset
from .experiment import labels_of, percent_right
from .synthetic import as_numbers

# The epochs are a budget that we set. A filter around each fit would not be safe on threads.
warnings.filterwarnings("ignore", category=ConvergenceWarning)

HIDDEN_UNITS, PRODUCT_UNITS = 8, 4
CHAPTER_BATCH, CHAPTER_UPDATES = 20, 10_000
_STARTS = 4
_DECAY = 0.01


class FloatPeer(NamedTuple):
    """A trained network with float weights.

    `predict` takes [row, input] floats and gives class numbers. `curve` is the loss in each epoch.
    """

    predict: Callable[[np.ndarray], Any]
    weights: int
    curve: tuple[float, ...] = ()

    def accuracy(self, data: Dataset) -> float:
        return percent_right(self.predict(as_numbers(data)), data)


Fitter = Callable[[np.ndarray, np.ndarray, int], FloatPeer]


def fit_float(fitter: Fitter, data: Dataset, seed: int) -> FloatPeer:
    return fitter(as_numbers(data), labels_of(data).codes, seed)


def chapter_perceptron(inputs: np.ndarray, labels: np.ndarray, seed: int) -> FloatPeer:
    """Two logistic hidden units, by backpropagation with eta = 0.1 and momentum 0.5."""
    epochs = CHAPTER_UPDATES * CHAPTER_BATCH // len(inputs)
    network = MLPClassifier(
        (2,),
        "logistic",
        solver="sgd",
        alpha=0,
        batch_size=CHAPTER_BATCH,  # pyright: ignore[reportArgumentType]
        learning_rate_init=0.1,
        momentum=0.5,
        nesterovs_momentum=False,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=seed,
    )
    return _perceptron(network, inputs, labels)._replace(curve=tuple(network.loss_curve_))


def perceptron(inputs: np.ndarray, labels: np.ndarray, seed: int) -> FloatPeer:
    network = MLPClassifier(
        (HIDDEN_UNITS,), "tanh", solver="lbfgs", alpha=0.1, max_iter=500, random_state=seed
    )
    return _perceptron(network, inputs, labels)


def _perceptron(network: MLPClassifier, inputs: np.ndarray, labels: np.ndarray) -> FloatPeer:
    fitted = make_pipeline(StandardScaler(), network).fit(inputs, labels)
    return FloatPeer(fitted.predict, sum(part.size for part in [*network.coefs_, *network.intercepts_]))


def second_order(inputs: np.ndarray, labels: np.ndarray, seed: int) -> FloatPeer:
    """One unit with a weight for every monomial up to degree 2. The square of a flag is the flag itself."""
    flags = bool(np.isin(inputs, (0, 1)).all())
    unit = LogisticRegression(max_iter=500, random_state=seed)
    monomials = PolynomialFeatures(2, interaction_only=flags, include_bias=False)
    fitted = make_pipeline(StandardScaler(), monomials, unit).fit(inputs, labels)
    return FloatPeer(fitted.predict, unit.coef_.size + 1)


def product_units(inputs: np.ndarray, labels: np.ndarray, seed: int) -> FloatPeer:
    """A bias plus the sum of w_j * prod_i x_i^p_ji. Powers need positive inputs, so they span 1/2 to 2."""
    scaler = MinMaxScaler((0.5, 2), clip=True).fit(inputs)  # pyright: ignore[reportArgumentType]
    logs, rng = np.log(scaler.transform(inputs)), np.random.default_rng(seed)

    def forward(weights: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        exponents = logs @ weights[PRODUCT_UNITS + 1 :].reshape(-1, PRODUCT_UNITS)
        products = np.exp(exponents.clip(max=50))
        return products, weights[0] + products @ weights[1 : PRODUCT_UNITS + 1]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        products, logits = forward(weights, logs)
        errors = expit(logits) - labels
        powers = logs.T @ (errors[:, None] * products * weights[1 : PRODUCT_UNITS + 1])
        gradient = np.concatenate([[errors.sum()], errors @ products, powers.ravel()])
        loss = np.logaddexp(0, logits).sum() - logits @ labels + _DECAY * weights @ weights / 2
        return loss, gradient + _DECAY * weights

    count = 1 + PRODUCT_UNITS * (1 + inputs.shape[1])
    starts = rng.normal(0, inputs.shape[1] ** -0.5, (_STARTS, count))
    fits = [
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 500})
        for start in starts
    ]
    best = min(fits, key=lambda fit: fit.fun).x
    return FloatPeer(lambda rows: forward(best, np.log(scaler.transform(rows)))[1] > 0, count)
