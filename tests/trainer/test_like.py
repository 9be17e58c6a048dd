"""`--like`: a retrain keeps what a written core cannot change, and fits that core."""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cluster_support import run, train_command
from msgspec import structs
from running import DATA, gated_network, pisigma, pisigma_json, plain_model
from sklearn.base import clone
from sklearn.datasets import load_digits

from pisigma.hdl.options import CoreOptions
from pisigma.model import Encoder, InputError, Model, Network, Number, One, Scaled, Target, Term
from pisigma.model.arithmetic import Arithmetic
from pisigma.model.program import interface_of
from pisigma.model.raw import RawPort
from pisigma.model.summary import feature_counts
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor

FIXED = {"decay": 2.0, "jitter": 0.0, "islands": 1, "generations": 10, "random_state": 0}
FLAGS = "--decay=2", "--jitter=0", "--islands=1", "--generations=10"


def assert_same_core(old, new, capacity=None, learn=False):
    """The new model loads into the old one's core, and by itself asks for that very core."""
    assert interface_of(new) == interface_of(old)
    for lanes in 1, 2, 4:
        core = CoreOptions(lanes=lanes, capacity=capacity, learn=learn).layout(old)
        core.program_of(new.network)
        if any(column.integers for column in old.encoder.numbers):
            CoreOptions(lanes=lanes, capacity=capacity, raw_inputs=True).layout(old).program_of(
                new.network, RawPort(new.encoder)
            )
        if not learn:
            assert CoreOptions(lanes=lanes).layout(new).capacity == core.capacity


def plant(rows, seed=0):
    """Three classes that need a product of two columns, a category, and nothing of `spare`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(500, 100, (rows, 3)).round(), columns=["flow", "heat", "spare"])
    frame["site"] = rng.choice(["north", "south"], rows)
    crossed = (frame.flow - 500) * (frame.heat - 500) > 0
    return frame.assign(state=np.where(frame.site == "north", "idle", np.where(crossed, "worn", "good")))


@pytest.fixture(scope="module")
def old_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("like")
    table = plant(200)
    table.loc[::20, "heat"] = -1
    table[["state", *table.columns[:-1]]].to_csv(folder / "old.csv", index=False)
    options = "--label=state", "--missing=-1", "--orders=1", "--weight-bits=5", "--raw-range=0:4095"
    pisigma("train", folder / "old.csv", *options, *FLAGS, "-o", folder / "old.json")
    return folder / "old.json"


@pytest.fixture(scope="module")
def digits():
    x, y = load_digits(return_X_y=True)
    return x, y, PiSigmaClassifier(orders=1, **FIXED | {"weight_cost": 3}).fit(x[:200], y[:200])


def test_a_retrain_reads_the_table_as_the_old_model_did_and_may_replace_it(old_file, tmp_path):
    table, path = plant(900, 1).assign(extra=range(900), shift=np.arange(900) // 30), tmp_path / "m.json"
    table.loc[::30, "heat"] = -1
    table.iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    shutil.copy(old_file, path)
    options = "--like", path, "-o", path, "--orders=1,2", "--group=shift", *FLAGS, "--json"
    done = pisigma("train", tmp_path / "new.csv", *options)
    old, new, result = Model.load(old_file), Model.load(path), json.loads(done.stdout)
    assert "Missing: 30 cells, in heat" in done.stderr and "group" in result["split"]
    assert result["accuracy"] > 0.9 and result["steps"] == CoreOptions().layout(new).program.steps
    assert (new.encoder, new.reading) == (old.encoder, old.reading) and new.encoder.missing == (-1,)
    assert new.network.arithmetic == old.network.arithmetic
    assert tmp_path.name not in path.read_text()
    assert_same_core(old, new)


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda table: table.drop(columns="spare"), [], "lacks the column 'spare'"),
        (lambda table: table.replace("worn", "broken"), [], "also holds 'broken'"),
        (None, ["--input-bits=4"], "--input-bits, which is 8"),
        (None, ["--weight-bits=6"], "--weight-bits, which is 5"),
        (None, ["--raw-range=0:1023"], "--raw-range, which is 0:4095"),
        (None, ["--max-luts=100"], "frozen"),
        (None, ["--pareto"], "frozen"),
        (None, ["--drop=flow"], "--drop cannot"),
        (None, ["--task=regress"], "--task regress"),
        (None, ["--orders=8,8,8"], "too few for 72 units"),
        (None, ["--capacity=lots"], "--capacity must be"),
    ],
)
def test_what_needs_another_core_is_refused(old_file, tmp_path, change, options, reason):
    (change or pd.DataFrame)(plant(60)).to_csv(tmp_path / "new.csv", index=False)
    done = pisigma("train", "new.csv", "--like", old_file, *options, cwd=tmp_path, status=2)
    assert reason in done.stderr and not (tmp_path / "model.json").exists()


def test_a_capacity_needs_a_model_to_be_like(tmp_path):
    assert "--like" in pisigma("train", "iris", "--capacity=2x", cwd=tmp_path, status=2).stderr


def test_a_checkpoint_belongs_to_the_old_model_and_not_to_its_path(old_file, tmp_path):
    plant(200, 2).to_csv(tmp_path / "new.csv", index=False)
    shutil.copy(old_file, tmp_path / "moved.json")
    replace(Model.load(old_file), capacity=(1000, 100)).save(tmp_path / "roomy.json")
    command = "train", "new.csv", "--orders=2", *FLAGS, "--checkpoint=run.ckpt", "--like"
    pisigma(*command, old_file, "-o", "first.json", cwd=tmp_path)
    assert "Resuming" in pisigma(*command, "moved.json", "-o", "second.json", cwd=tmp_path).stderr
    assert (tmp_path / "first.json").read_text() == (tmp_path / "second.json").read_text()
    assert "room was" in pisigma(*command, "roomy.json", cwd=tmp_path, status=2).stderr


def test_a_larger_network_is_pruned_until_it_fits(digits):
    x, y, first = digits
    old, options = first.model_, FIXED | {"orders": (1, 2), "jitter": 0.2}
    free, kept = (PiSigmaClassifier(like=like, **options).fit(x[:1300], y[:1300]) for like in (None, old))
    with pytest.raises(InputError, match="steps"):
        CoreOptions().layout(old).program_of(free.model_.network)
    assert_same_core(old, kept.model_)
    assert_same_core(old, kept.model_, learn=True)
    assert kept.score(x[1300:], y[1300:]) > first.score(x[1300:], y[1300:]) + 0.03
    again = clone(kept).set_params(like=kept.model_, orders=1).fit(x[:300], y[:300])
    assert_same_core(old, again.model_)


@pytest.mark.parametrize("unit_bits", [11, 16])
@pytest.mark.parametrize("has_gates", [False, True])
def test_a_search_fits_a_core_of_either_width_with_or_without_gates(unit_bits, has_gates):
    network = gated_network(gates=2 * has_gates, inputs=4)
    old = plain_model(
        structs.replace(network, arithmetic=structs.replace(network.arithmetic, unit_bits=unit_bits))
    )
    old = replace(old, target=structs.replace(old.target, scale=2.5 / 1024))
    x = np.random.default_rng(0).integers(-64, 64, (1000, 4))
    y = np.array(old.target.classes)[np.where((x[:, 0] > 0) & (x[:, 1] < 20), 2, x[:, 2] > 0)]
    fitted = PiSigmaClassifier(like=old, epochs=30, islands=1, random_state=0).fit(x[:500], y[:500])
    assert fitted.score(x[500:], y[500:]) > 0.93
    assert ("gate" in feature_counts(fitted.model_.network)) == has_gates
    assert_same_core(old, fitted.model_)
    assert_same_core(old, fitted.model_, learn=True)


def test_a_capacity_asks_for_the_larger_core(digits):
    x, y, first = digits
    new = PiSigmaClassifier(like=first.model_, capacity=1000, orders=(1, 2), **FIXED).fit(x, y).model_
    assert new.network.nonzero_weights > CoreOptions().layout(first.model_).capacity.steps
    assert_same_core(first.model_, new, "1000")


def test_a_chain_of_retrains_applies_a_capacity_factor_once(old_file, tmp_path):
    shutil.copy(old_file, tmp_path / "model.json")
    options = "--like=model.json", "--capacity=16x", "--orders=2,3", "-o", "model.json", *FLAGS
    for _ in range(2):
        pisigma("train", old_file.with_suffix(".csv"), *options, cwd=tmp_path)
        assert_same_core(Model.load(old_file), Model.load(tmp_path / "model.json"), "16x")


def test_more_terms_than_the_core_holds_are_refused(old_file, tmp_path):
    options = "--like", old_file, "--orders", ",".join("1" * 17), *FLAGS
    done = pisigma("train", old_file.with_suffix(".csv"), *options, cwd=tmp_path, status=2)
    assert "17 terms (room for 16" in done.stderr


@pytest.mark.parametrize("kind", [int, float, str])
def test_a_class_that_the_new_rows_lack_keeps_its_output(digits, kind):
    x, y, first = digits
    fitted = PiSigmaClassifier(like=first.model_, orders=1, class_weight="balanced", **FIXED)
    fitted = pickle.loads(pickle.dumps(fitted.fit(x[y != 3], y[y != 3].astype(kind))))
    assert fitted.classes_.tolist() == list(map(kind, range(10)))
    assert fitted.predict_proba(x[:5]).shape == (5, 10)
    assert fitted.score(x[y != 3], y[y != 3].astype(kind)) > 0.9
    assert_same_core(first.model_, fitted.model_)


def test_an_estimator_takes_columns_by_name_or_by_position(old_file):
    table, old = plant(400, 3), Model.load(old_file)
    x, estimator = table.drop(columns="state"), PiSigmaClassifier(like=old_file, orders=2, **FIXED)
    for given in x.iloc[:, ::-1], x.to_numpy():
        assert estimator.fit(given, table.state).score(given, table.state) > 0.9
        assert_same_core(old, estimator.model_)
    for wrong, reason in (x.iloc[:, 1:], "lacks 'flow'"), (x.to_numpy()[:, 1:], "3 columns"):
        with pytest.raises(InputError, match=reason):
            estimator.fit(wrong, table.state)
    with pytest.raises(InputError, match="not regression"):
        PiSigmaRegressor(like=old).fit(x, x.flow)


def test_a_regression_keeps_its_scale_and_offset():
    x = np.random.default_rng(0).uniform(-1, 1, (900, 3))
    y, options = 40 + 5 * x[:, 0] + 3 * x[:, 1] * x[:, 2], FIXED | {"orders": (1, 2), "decay": 0.01}
    old = PiSigmaRegressor(**options).fit(x[:100], y[:100]).model_
    drifted = 1.3 * y - 11
    fitted = PiSigmaRegressor(like=old, **options).fit(x[:600], drifted[:600])
    assert fitted.model_.target == old.target and fitted.score(x[600:], drifted[600:]) > 0.995
    assert_same_core(old, fitted.model_)


def test_a_search_keeps_inputs_that_are_wider_than_the_features():
    network = Network(
        inputs=2,
        input_bits=16,
        classes=2,
        arithmetic=Arithmetic.standard(),
        features=(One(), Scaled(0, 8)),
        outputs=((Term(({1: 1},)),),),
    )
    columns = tuple(Number(name, 0.0, 8192.0, 0.0, None) for name in ("x0", "x1"))
    old = Model(Encoder(16, columns), network, Target("class", ("False", "True")))
    x = np.random.default_rng(0).standard_normal((900, 2))
    y = (np.abs(x[:, 0]) < 0.5) | (x[:, 1] > 1)
    fitted = PiSigmaClassifier(like=old, **FIXED).fit(x[:500], y[:500])
    assert fitted.score(x[500:], y[500:]) > 0.96 and "threshold" in feature_counts(fitted.model_.network)
    assert_same_core(old, fitted.model_)


@pytest.mark.parametrize("name", ["luts", "regression-luts", "narrow", "thesis"])
def test_a_version_1_model_keeps_its_own_arithmetic(name, tmp_path):
    folder = DATA / "released"
    made, path = json.loads((folder / "runs.json").read_text())[name], folder / f"{name}.json"
    options = "--like", path, "--orders=1,2", *FLAGS, "-o", tmp_path / "new.json"
    result = pisigma_json("train", folder / made["table"], *options)
    old, new = Model.load(path), Model.load(tmp_path / "new.json")
    assert new.network.arithmetic == structs.replace(old.network.arithmetic, keeps_sign=False)
    measure = "accuracy" if "accuracy" in made else "r2"
    assert result[measure] > made[measure] - 0.1
    assert_same_core(old, new)


def test_ranks_give_the_model_of_one_process(old_file, tmp_path):
    plant(200, 2).to_csv(tmp_path / "new.csv", index=False)
    options = tmp_path / "new.csv", "--like", old_file, "--orders=3,3,3", *FLAGS, "--islands=2"
    for ranks in 0, 2:
        run(train_command(ranks, *options, "-o", tmp_path / f"{ranks}.json"))
    assert (tmp_path / "0.json").read_text() == (tmp_path / "2.json").read_text()
