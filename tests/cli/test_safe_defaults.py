"""With default settings, a printed score predicts new data, and no model is lost or mixed with another."""

import os
import signal

import made_up
import numpy as np
import pandas as pd
import pytest
from cluster_support import ENDLESS, NO_SEARCH, finish, started, train_command, wait_for_line
from running import PISIGMA, pisigma, pisigma_json
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pisigma.model import InputError, Model
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor

SMALL = "--orders", "1,2,2", "--decay", 0.1, "--jitter", 0, "--islands", 1, "--generations", 20
LINEAR = {"orders": 1, "decay": 0.1, "jitter": 0.0, "islands": 1, "generations": 20, "random_state": 0}


def printed_and_fresh(table, folder, *options):
    training, fresh = made_up.written(table, folder)
    printed = pisigma_json("train", training, "-o", folder / "model.json", *options)
    return printed, pisigma_json("evaluate", folder / "model.json", fresh)


def headline(result):
    return result.get("accuracy", result.get("r2"))


@pytest.mark.parametrize(
    ("table", "least", "options"),
    [
        (made_up.protocol, 0.985, ()),
        (made_up.sevenseg, 1, ()),
        (made_up.codes, 0.97, ()),
        (made_up.set_points, 1, SMALL),
        (made_up.sorted_opcodes, 0.99, SMALL),
    ],
)
def test_repeated_patterns_are_all_trained_on(table, least, options, tmp_path):
    printed, fresh = printed_and_fresh(table, tmp_path, *options)
    assert headline(printed) >= least and headline(fresh) >= least
    assert "repeat" in printed["split"]


@pytest.mark.parametrize(
    ("table", "most"), [(made_up.log, 0.7), (made_up.shifts, 0.55), (made_up.wandering_label, 0.2)]
)
def test_a_label_that_no_sensor_predicts_scores_near_chance(table, most, tmp_path):
    printed, _ = printed_and_fresh(table, tmp_path, *SMALL)
    assert headline(printed) <= most and "stretches" in printed["split"]


def test_the_estimators_validate_on_stretches_too():
    frame = made_up.log(np.random.default_rng(0))[0].drop(columns="timestamp")
    fitted = PiSigmaClassifier(orders=(1, 2, 2), islands=1, epochs=10, generations=0, random_state=0)
    attempts = fitted.fit(frame.drop(columns="state"), frame.state).model_.history.attempts
    assert max(attempt.score for attempt in attempts) < 0.65


@pytest.mark.parametrize("table", [made_up.rare_peaks, made_up.rare_dips, made_up.two_peaks])
def test_real_peaks_in_a_label_are_learnt(table, tmp_path):
    options = () if table is made_up.rare_peaks else SMALL
    assert printed_and_fresh(table, tmp_path, *options)[1]["r2"] > 0.999


def test_a_score_stands_beside_its_baseline_and_its_weakest_class(tmp_path):
    printed, fresh = printed_and_fresh(made_up.rare, tmp_path, *SMALL)
    assert printed["baseline"] == pytest.approx(0.985, abs=0.005)
    assert fresh["weakest_class"] == "fault" and fresh["weakest_recall"] == fresh["recall"]["fault"] < 0.2
    for arguments in ("train", "rare.csv", *SMALL), ("evaluate", "model.json", "rare-test.csv"):
        lines = dict(
            line.split(None, 1) for line in pisigma(*arguments, cwd=tmp_path).stdout.splitlines()[:3]
        )
        assert "always answering ok" in lines["Baseline"] and lines["Weakest"].startswith("fault")


def test_a_regressions_score_stands_beside_its_baseline_and_its_largest_error(tmp_path):
    _, fresh = printed_and_fresh(made_up.two_peaks, tmp_path, *SMALL)
    truth = pd.read_csv(tmp_path / "two_peaks-test.csv").power
    predicted = pisigma_json("predict", "model.json", "two_peaks-test.csv", cwd=tmp_path)["predictions"]
    assert fresh["baseline_rmse"] == pytest.approx(truth.std(ddof=0))
    assert fresh["largest_error"] == pytest.approx((truth - predicted).abs().max())
    assert "Baseline" in pisigma("run", "two_peaks.csv", *SMALL, cwd=tmp_path).stdout


@pytest.mark.parametrize("sizes", [(100, 100, 100), (270, 30), (20, 200, 10, 70)])
def test_an_ordered_split_of_a_sorted_file_scores_every_class(sizes, tmp_path):
    labels = np.repeat(list("dbca")[: len(sizes)], sizes)
    values = np.random.default_rng(0).normal(size=(300, 2)) + 4 * (labels[:, None] == ["b", "c"])
    pd.DataFrame(values).add_prefix("s").assign(kind=labels).to_csv(tmp_path / "sorted.csv", index=False)
    result = pisigma_json("train", "sorted.csv", *SMALL, "--split", "ordered", cwd=tmp_path)
    assert set(result["recall"]) == set(labels) and result["rows"] == 60


@pytest.mark.parametrize("cell", ["", "#DIV/0!", "NaN"])
def test_cells_that_prediction_fills_are_counted(cell, tmp_path):
    made_up.written(made_up.set_points, tmp_path)
    pisigma("train", "set_points.csv", *SMALL, cwd=tmp_path)
    (tmp_path / "new.csv").write_text(f"s0,s1,s2,s3\n0,0,0,0\n{cell},0,0,0\n{cell},0,{cell},0\n")
    done = pisigma("predict", "model.json", "new.csv", cwd=tmp_path)
    assert len(done.stdout.split()) == 3 and "3 values missing" in done.stderr and "s0 (2)" in done.stderr


@pytest.mark.parametrize(
    ("command", "number"), [("train", signal.SIGINT), ("train", signal.SIGTERM), ("run", signal.SIGINT)]
)
def test_an_interrupted_training_leaves_the_earlier_model(command, number, tmp_path):
    good = tmp_path / "model.json"
    pisigma("train", "wine", *SMALL, "-o", good)
    before = good.read_bytes()
    where = good if command == "train" else tmp_path
    with started([PISIGMA, command, "iris", *NO_SEARCH, *ENDLESS, "--out", where]) as process:
        wait_for_line(process, "Evolving")
        os.kill(process.pid, number)
        finish(process)
    assert good.read_bytes() == before
    assert len(Model.load(tmp_path / "model.new.json").encoder.names) == 4


def test_an_interrupted_job_of_two_ranks_leaves_the_earlier_model(tmp_path):
    (tmp_path / "model.json").write_text("the earlier model")
    with started(train_command(2, "iris", *NO_SEARCH, *ENDLESS), cwd=tmp_path) as process:
        wait_for_line(process, "Evolving")
        os.kill(process.pid, signal.SIGINT)
        assert "model.new.json" in finish(process).stderr
    assert (tmp_path / "model.json").read_text() == "the earlier model"


@pytest.mark.parametrize("second", ["run", "run by another path", "verilog"])
def test_two_commands_never_mix_their_files_in_one_folder(second, tmp_path):
    out = tmp_path / "out"
    pisigma("train", "wine", *SMALL, cwd=tmp_path)
    (tmp_path / "link").symlink_to(out)
    arguments = ("verilog", "model.json") if second == "verilog" else ("run", "wine", *SMALL)
    with started([PISIGMA, "run", "iris", *NO_SEARCH, *ENDLESS, "--out", out]) as first:
        wait_for_line(first, "Evolving")
        done = pisigma(*arguments, "--out", "link" if "path" in second else out, cwd=tmp_path, status=2)
        assert "another pisigma command" in done.stderr
    # The first was killed, which frees the folder.
    pisigma(*arguments, "--out", out, cwd=tmp_path)
    assert not list(out.glob(".*"))


@pytest.mark.parametrize(
    ("mode", "option"),
    [
        ("--max-luts 100", "--start random"),
        ("--pareto front", "--start random"),
        ("--method thesis", "--effort 2"),
        ("--method thesis", "--weight-cost 2"),
        ("--method gradient", "--population 20"),
        ("--method gradient --rule randomised", "--jitter 0.1"),
        ("--seed 1", "--target-error 0.1"),
        ("--test iris", "--holdout 0.3"),
        ("--max-luts 100", "--raw-inputs"),
    ],
)
def test_an_option_that_a_mode_cannot_honour_is_refused(mode, option, tmp_path):
    done = pisigma("run", "iris", *mode.split(), *option.split(), status=2, cwd=tmp_path)
    assert option.split()[0] in done.stderr and not list(tmp_path.iterdir())


@pytest.fixture
def overlapping():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    return x, x[:, 0] + rng.normal(size=300) > 1.2


def test_sample_weights_count_as_in_scikit_learn(overlapping):
    x, y = overlapping
    weights = np.where(y, 20.0, 1.0)
    plain, third, named = (
        PiSigmaClassifier(**LINEAR).fit(x, y, *given, **by_name).predict(x).sum()
        for given, by_name in (((), {}), ((weights,), {}), ((), {"sample_weight": list(weights)}))
    )
    assert third == named > 3 * plain
    with pytest.raises(ValueError, match="egative"):
        PiSigmaClassifier(**LINEAR).fit(x, y, -weights)


def test_a_row_of_no_weight_is_as_good_as_absent(overlapping):
    x, kept = overlapping
    values = np.where(kept, x[:, 1], 1e6 * x[:, 2])
    weighted = PiSigmaRegressor(**LINEAR).fit(x, values, sample_weight=kept * 3)
    assert weighted.model_ == PiSigmaRegressor(**LINEAR).fit(x[kept], values[kept]).model_


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.lil_array])
def test_sparse_input_is_the_same_as_dense(form, overlapping):
    x, y = overlapping
    x = x * (x > 0)
    dense, fitted = (PiSigmaClassifier(**LINEAR).fit(given, y) for given in (x, form(x)))
    assert fitted.model_ == dense.model_ and (fitted.predict(form(x)) == dense.predict(x)).all()
    assert (
        make_pipeline(OneHotEncoder(), PiSigmaClassifier(**LINEAR)).fit(x.round(), y).score(x.round(), y)
        > 0.75
    )


def test_a_sparse_matrix_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit"):
        PiSigmaClassifier().fit(sparse.csr_array((10**6, 10**4)), np.arange(10**6) % 2)


def test_a_nullable_label_keeps_its_type(overlapping):
    x, y = overlapping
    classes = PiSigmaClassifier(**LINEAR).fit(x, pd.Series(y, dtype="boolean")).classes_
    assert classes.dtype == bool and classes.tolist() == [False, True]
