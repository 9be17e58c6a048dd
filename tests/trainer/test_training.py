"""What each method, and the default search, can learn."""

import itertools

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, make_circles

from pisigma.model import Coded, InputError
from pisigma.model.program import Capacity
from pisigma.model.summary import feature_counts
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.job import Job
from pisigma.trainer.settings import Settings
from pisigma.trainer.strategies import STRATEGIES
from pisigma.trainer.training import train

FIXED = {"decay": 2.0, "jitter": 0.0, "islands": 1, "random_state": 0}


def parity(bits):
    x = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    return x, x.sum(axis=1) % 2


def wide_table():
    columns = tuple(np.random.default_rng(0).random((200, 30)))
    return Dataset(tuple(map(str, range(200))), columns, labels=Coded(np.arange(30) % 3, tuple("xyz")))


def held_out_score(estimator, x, y, rows):
    return estimator.fit(x[:rows], y[:rows]).score(x[rows:], y[rows:])


@pytest.mark.parametrize(
    "strategy, crossover", list(itertools.product(STRATEGIES, ["binomial", "exponential"]))
)
def test_the_thesis_method_solves_parity_and_stops(strategy, crossover):
    x, y = parity(3)
    fitted = PiSigmaClassifier(
        method="thesis", orders=3, strategy=strategy, crossover=crossover, random_state=0
    )
    assert fitted.fit(x, y).score(x, y) == 1
    assert fitted.n_evaluations_ < 40 * 1000


def test_the_thesis_method_does_not_stop_on_a_flat_loss():
    x, y = np.array([[0], [0], [1], [1]]), [0, 1, 0, 1]
    fitted = PiSigmaClassifier(method="thesis", orders=2, population=10, generations=50, random_state=0).fit(
        x, y
    )
    assert fitted.n_evaluations_ == 10 * 51


@pytest.mark.parametrize("activation", ["binary", "analog"])
@pytest.mark.parametrize("rule", [None, "randomised", "asynchronous", "simultaneous"])
def test_each_activation_and_rule_learns_a_product(rule, activation):
    x = np.random.default_rng(0).uniform(-1, 1, (1500, 3))
    method = "gradient" if rule else "thesis"
    estimator = PiSigmaClassifier(
        method=method, orders=2, rule=rule, activation=activation, islands=2, random_state=0
    )
    assert held_out_score(estimator, x, x[:, 0] * x[:, 1] > 0, 500) > 0.9


def test_a_rule_that_diverges_says_so():
    options = {"method": "gradient", "orders": 3, "rule": "simultaneous", "activation": "binary"}
    with pytest.raises(ValueError, match="diverged"):
        PiSigmaClassifier(**options, learning_rate=5).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("bits, orders", [(2, "auto"), (6, "auto"), (10, 10)])
def test_the_default_solves_parity(bits, orders):
    x, y = parity(bits)
    assert PiSigmaClassifier(orders=orders, random_state=0).fit(x, y).score(x, y) == 1


@pytest.mark.thorough
def test_the_search_keeps_a_linear_problem_small():
    x = np.random.default_rng(0).standard_normal((3000, 12))
    estimator = PiSigmaClassifier(random_state=0)
    assert held_out_score(estimator, x, x[:, 0] + x[:, 1] > 0.5, 1000) > 0.98
    assert estimator.model_.network.nonzero_weights <= 2 * (1 + x.shape[1])


def test_links_learn_a_rule_of_thresholds():
    x = np.random.default_rng(0).standard_normal((3000, 4))
    y = (np.abs(x[:, 0]) > 1) ^ (np.abs(x[:, 0]) > 0.5) | (x[:, 1] > 1.2)
    plain, linked = (PiSigmaClassifier(orders=1, links=links, **FIXED) for links in (None, 6))
    assert held_out_score(plain, x, y, 1500) < 0.75 and set(feature_counts(plain.model_.network)) == {
        "scaled"
    }
    assert held_out_score(linked, x, y, 1500) > 0.97
    counts = feature_counts(linked.model_.network)
    assert 5 <= counts["threshold"] <= 6 and "gate" not in counts


def test_a_ridge_network_grows_until_it_is_good_enough():
    x, y = make_circles(1500, noise=0.03, factor=0.6, random_state=0)
    estimator = PiSigmaClassifier(orders="ridge", **FIXED)
    assert held_out_score(estimator, x, y, 700) > 0.99
    orders = estimator.model_.shape.orders
    assert orders == tuple(range(1, len(orders) + 1)) and 2 <= len(orders) <= 4


def test_a_weight_budget_holds_and_is_spent_on_useful_columns():
    x, y = load_digits(return_X_y=True)
    estimator = PiSigmaClassifier(orders=1, max_weights=160, **FIXED)
    assert held_out_score(estimator, x, y, 1300) > 0.83
    assert estimator.model_.network.nonzero_weights <= 160


def test_evolution_removes_weights():
    x, y = load_digits(return_X_y=True)
    fitted, evolved = (
        PiSigmaClassifier(orders=2, method=method, **FIXED | {"jitter": 0.2})
        for method in ("gradient", "default")
    )
    assert held_out_score(evolved, x, y, 1300) > held_out_score(fitted, x, y, 1300) - 0.02
    assert evolved.model_.network.nonzero_weights < 0.75 * fitted.model_.network.nonzero_weights


def test_evolution_rescues_two_bit_weights():
    estimator = PiSigmaClassifier(orders=2, weight_bits=2, **FIXED | {"jitter": 0.2})
    assert held_out_score(estimator, *load_digits(return_X_y=True), 1300) > 0.88


def test_evolution_alone_learns_from_a_random_start():
    x, y = load_iris(return_X_y=True)
    assert PiSigmaClassifier(orders=2, start="random", **FIXED).fit(x, y).score(x, y) > 0.95


@pytest.mark.parametrize("input_bits", [1, 3, 16])
def test_any_input_width_trains(input_bits):
    x = np.random.default_rng(0).choice([-1, 1], (900, 5)) + np.random.default_rng(1).normal(0, 0.1, (900, 5))
    estimator = PiSigmaClassifier(orders=(1, 2), input_bits=input_bits, **FIXED)
    assert held_out_score(estimator, x, x[:, 0] * x[:, 1] > 0, 500) == 1


@pytest.mark.thorough
def test_regression_calibrates_a_sensor():
    counts, heat = np.random.default_rng(0).uniform([0, -20], [4095, 80], (2000, 2)).T
    pressure = 900 + 0.05 * counts + 6e-6 * counts**2 - 1e-4 * counts * heat
    assert held_out_score(PiSigmaRegressor(random_state=0), np.c_[counts, heat], pressure, 600) > 0.9995


def test_one_row_of_each_class_is_learned():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(10, 64))
    fitted = PiSigmaClassifier(random_state=0).fit(x, np.arange(10))
    assert fitted.predict(x ^ (rng.random(x.shape) < 0.1)).tolist() == list(range(10))


def test_a_circle_fits_in_twelve_weights():
    x, y = make_circles(1000, noise=0.03, factor=0.6, random_state=0)
    assert held_out_score(PiSigmaClassifier(max_weights=12, random_state=0), x, y, 300) > 0.99


def test_a_class_of_one_row_trains():
    x, y = load_iris(return_X_y=True)
    y[0] = 3
    fitted = PiSigmaClassifier(orders=1, random_state=0).fit(x, y)
    assert fitted.classes_.tolist() == [0, 1, 2, 3] and fitted.score(x, y) > 0.93


def test_the_search_stays_within_a_boards_capacity():
    x, y = load_iris(return_X_y=True)
    data = Dataset(tuple("abcd"), tuple(x.T), labels=Coded(y, tuple("xyz")))
    room = Capacity(steps=17, classes=3, terms=2)
    model = train(data, Job(Settings(islands=1, epochs=200).checked(), capacity=room))
    assert room.program(model.network).steps <= 17
    assert max(attempt.weights for attempt in model.history.attempts) <= 17
    assert (
        np.mean(model.network.scores(model.encoder.encode(data.named(model.encoder.names))).argmax(1) == y)
        > 0.9
    )


@pytest.mark.parametrize(
    ("room", "options", "reason"),
    [
        (Capacity(steps=500, classes=2), {}, "3 classes"),
        (Capacity(steps=500, classes=3, weight_bits=4), {}, "--weight-bits 4"),
        (Capacity(steps=500, classes=3, operands=256), {"orders": [16] * 6}, "fewer --orders"),
    ],
)
def test_what_no_pruning_fits_into_a_board_is_refused(room, options, reason):
    with pytest.raises(InputError, match=reason):
        train(wide_table(), Job(Settings(**options).checked(), capacity=room))


def test_a_table_with_more_columns_than_a_board_has_operands_loses_some():
    room = Capacity(steps=1000, classes=3)
    model = train(wide_table(), Job(Settings(orders=1, decay=2, jitter=0).checked(), capacity=room))
    assert len(room.program(model.network).operands) < room.operands < len(wide_table().names)
