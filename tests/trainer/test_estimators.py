"""The estimators, as scikit-learn and its users call them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import r2_score, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pisigma.model import InputError, Model
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor
from pisigma.trainer.data.metrics import r_squared

QUICK = {"orders": (1, 2), "decay": 1.0, "jitter": 0.0, "islands": 1, "generations": 20, "random_state": 0}


def random_training(estimator):
    reason = "as in scikit-learn's forests and SGD, repeating a row changes the random draws"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [PiSigmaClassifier(**QUICK), PiSigmaRegressor(**QUICK)], expected_failed_checks=random_training
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def mixed_frame(rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "volts": rng.normal(3.3, 0.1, rows),
            "colour": rng.choice(["red", "blue", None], rows),
            "code": pd.Categorical(rng.choice([10, 20, 30], rows)),
            "armed": rng.random(rows) < 0.5,
            "count": pd.array(rng.choice([1, 2, None], rows), dtype="Int64"),
            "constant": 5,
        }
    )
    return frame, pd.Series(
        np.where((frame.colour == "red") ^ (frame.code == 20), "fault", "fine"), name="state"
    )


def test_a_frame_with_text_and_gaps_trains_pickles_and_saves(tmp_path):
    frame, labels = mixed_frame()
    fitted = PiSigmaClassifier(**QUICK).fit(frame, labels)
    assert pickle.loads(pickle.dumps(fitted)).predict(frame).tolist() == labels.tolist()
    names = fitted.model_.encoder.input_names
    assert names == ["volts", "colour=blue", "colour=red", "code=10", "code=20", "code=30", "armed", "count"]
    fitted.model_.save(tmp_path / "model.json")
    assert Model.load(tmp_path / "model.json") == fitted.model_
    assert fitted.predict(frame.assign(colour="green", code=20)).tolist() == ["fault"] * len(frame)


def test_a_stray_word_among_numbers_is_an_error():
    frame, labels = mixed_frame()
    for volts in (frame.volts.astype(object), frame.volts.astype(str)):
        volts[7] = "overload"
        with pytest.raises(InputError, match=r"volts.*overload"):
            PiSigmaClassifier(**QUICK).fit(frame.assign(volts=volts), labels)


def test_codes_in_an_array_can_be_marked_as_categories():
    x = np.random.default_rng(0).integers(1, 4, (200, 2))
    fitted = PiSigmaClassifier(**QUICK, categorical=[1]).fit(x, x[:, 1] == 2)
    assert fitted.model_.encoder.input_names == ["x0", "x1=1", "x1=2", "x1=3"]
    assert (fitted.predict(x.astype(float)) == (x[:, 1] == 2)).all()


def test_a_grid_search_over_a_pipeline():
    x, y = load_wine(return_X_y=True)
    grid = {"pisigmaclassifier__orders": [(1,), (2,)], "pisigmaclassifier__weight_bits": [3, 6]}
    search = GridSearchCV(make_pipeline(StandardScaler(), PiSigmaClassifier(**QUICK)), grid, cv=3).fit(x, y)
    assert search.best_score_ > 0.93


@pytest.mark.parametrize("classes", [2, 4])
def test_chances_are_calibrated_and_agree_with_predict(classes):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((21_500, 25))
    y = (1.5 * x[:, :classes] + rng.gumbel(size=(len(x), classes))).argmax(axis=1)
    fitted = PiSigmaClassifier(**QUICK | {"orders": (1,), "decay": 0.1}).fit(x[:1500], y[:1500])
    chances, predicted = fitted.predict_proba(x[1500:]), fitted.predict(x[1500:])
    assert (chances.argmax(axis=1) == predicted).all()
    assert chances.max(axis=1).mean() == pytest.approx((predicted == y[1500:]).mean(), abs=0.04)


def test_balanced_weights_find_a_rare_class():
    rng = np.random.default_rng(0)
    y = rng.random(12_000) < 0.02
    x = rng.standard_normal((len(y), 2)) + y[:, None]
    fits = [
        PiSigmaClassifier(**QUICK, class_weight=weight).fit(x[:4000], y[:4000])
        for weight in (None, "balanced")
    ]
    plain, balanced = (recall_score(y[4000:], fit.predict(x[4000:])) for fit in fits)
    assert plain < 0.2 and balanced > 0.65


def test_the_seed_and_not_the_threads_decides_the_model():
    x, y = load_iris(return_X_y=True)
    options = QUICK | {"islands": 3, "generations": 60}
    one, two, other = (
        PiSigmaClassifier(**options | change).fit(x, y).model_
        for change in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert one == two != other


@pytest.mark.parametrize(
    "options, message",
    [
        ({"orders": (0,)}, "order must be from 1"),
        ({"orders": "two"}, "orders must be"),
        ({"weight_bits": 9}, "weight_bits must be from 2 to 8"),
        ({"weight_bits": 2.5}, "must be an integer"),
        ({"method": "magic"}, "method must be one of"),
        ({"strategy": "rand/2", "population": 5}, "at least 6"),
        ({"max_weights": 10}, "at least 18"),
        ({"cr": float("nan")}, "cr must be from"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(InputError, match=message):
        PiSigmaClassifier(**QUICK | options).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("name", [None, "volts"])
def test_a_column_may_have_the_labels_name(tmp_path, name):
    frame, labels = mixed_frame()
    fitted = PiSigmaClassifier(**QUICK).fit(frame.rename(columns={"colour": "class"}), labels.rename(name))
    fitted.model_.save(tmp_path / "model.json")
    assert Model.load(tmp_path / "model.json").target.name == f"{name or 'class'} (2)"


def test_flags_may_have_gaps():
    frame = pd.DataFrame({"armed": pd.array([True, False, None, False] * 10)})
    labels = [1, 0, 0, 0] * 10
    assert PiSigmaClassifier(**QUICK).fit(frame, labels).predict(frame).tolist() == labels


@pytest.mark.parametrize("kind", [int, float, bool])
def test_a_class_weight_finds_an_equal_label(kind):
    x, y = np.arange(40).reshape(-1, 1) // 4, np.array([0, 0, 0, 1] * 10, kind)
    assert PiSigmaClassifier(**QUICK, class_weight={1: 50}).fit(x, y).predict(x).all()


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**300])
def test_the_labels_unit_does_not_change_a_regression(unit):
    x = np.random.default_rng(0).standard_normal((80, 2))
    y = x[:, 0] * x[:, 1] + x[:, 0]
    plain, scaled = (PiSigmaRegressor(**QUICK).fit(x, y * factor).predict(x) for factor in (1, unit))
    assert (scaled / unit).tolist() == plain.tolist()
    assert r_squared(y * unit, scaled) == pytest.approx(r2_score(y, plain), abs=1e-12)


def test_a_constant_label_is_met_despite_rounding():
    x, y = np.random.default_rng(0).standard_normal((70, 2)), np.full(70, 0.1)
    assert r_squared(y[:30], PiSigmaRegressor(**QUICK).fit(x, y).predict(x[:30])) == 1
    assert r_squared(y, y + 0.01) == 0


@pytest.mark.parametrize("codes", [[-9999], [65535], [-9999, 9998, 9999]])
def test_a_common_code_far_from_the_readings_leaves_them_their_resolution(codes):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((600, 1))
    y, coded = x[:, 0] > 0, rng.random(len(x)) < 0.3
    x[coded, 0] = rng.choice(codes, coded.sum())
    inputs = PiSigmaClassifier(**QUICK).fit(x, y).model_.encoder.encode(list(x.T))
    assert len(np.unique(inputs[~coded])) > 100 and set(inputs[coded, 0]) <= {-128, 127}


def test_a_wild_label_does_not_ruin_a_regression(caplog):
    x = np.random.default_rng(0).random((300, 1))
    y = 3 * x[:, 0]
    assert PiSigmaRegressor(**QUICK).fit(x, y).score(x, y) > 0.99 and not caplog.text
    assert PiSigmaRegressor(**QUICK).fit(x, np.r_[1e5, -4e4, y[2:]]).score(x, y) > 0.99
    assert "2 of 300 rows" in caplog.text
