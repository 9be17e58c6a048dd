"""`run` and `train`, from the command line."""

import json
import os

import numpy as np
import pytest
from running import pisigma, pisigma_json, write_table
from sklearn.datasets import load_wine

from pisigma.cli.main import COMMANDS
from pisigma.model import Model
from pisigma.trainer import PiSigmaClassifier

QUICK = "--orders", "1,2", "--decay", 2, "--jitter", 0


def test_run_goes_from_a_table_to_verified_verilog(tmp_path):
    folder = tmp_path / "a folder"
    folder.mkdir()
    x, y = load_wine(return_X_y=True)
    names = np.array(["007", "1.0", "dry white"])[y]
    write_table(folder / "train set.csv", x[::2], names[::2])
    write_table(folder / "test set.csv", x[1::2], names[1::2])
    result = pisigma_json(
        "run", "train set.csv", "--test", "test set.csv", *QUICK, "--out", "the out", cwd=folder
    )
    weights = Model.load(folder / "the out/model.json").network.nonzero_weights
    assert (result["rows"], result["mismatches"]) == (89, 0)
    assert weights <= result["cycles_per_row"] <= 1.1 * weights
    assert all((folder / name).stat().st_size for name in result["files"])
    assert {"model.json", "pisigma_core.v", "report.html"} <= {
        path.name for path in (folder / "the out").iterdir()
    }
    predicted = pisigma("predict", "the out/model.json", "test set.csv", cwd=folder).stdout.splitlines()
    assert result["accuracy"] == np.mean(predicted == names[1::2]) > 0.9


def test_regression_is_verified_too(tmp_path):
    summary = pisigma("run", "diabetes", *QUICK, "--frozen", "--out", tmp_path).stdout
    assert "R²" in summary and "held-out rows" in summary and "0 mismatches" in summary


def test_the_command_line_and_the_estimator_give_one_model(tmp_path):
    x, y = load_wine(return_X_y=True)
    table, path = write_table(tmp_path / "wine.csv", x, y), tmp_path / "model.json"
    brief = {"effort": 2, "epochs": 5, "population": 3, "islands": 1, "generations": 5}
    options = (f"--{name}={value}" for name, value in brief.items())
    result = pisigma_json("train", table, "--test", table, *options, "--seed", 5, "-o", path)
    fitted = PiSigmaClassifier(**brief, random_state=5).fit(x, y)
    assert Model.load(path) == fitted.model_ and Model.load(path).history.settings["effort"] == 2
    assert result["evaluations"] == fitted.n_evaluations_
    described = pisigma_json("inspect", path)
    shared = "features", "links", "orders", "weights", "weight_bytes", "steps", "operands", "cycles_per_row"
    assert [result[key] for key in shared] == [described[key] for key in shared]


def test_test_rows_never_change_the_model(tmp_path):
    x, y = load_wine(return_X_y=True)
    table, other = write_table(tmp_path / "a.csv", x, y), write_table(tmp_path / "b.csv", 3 * x, y[::-1])
    for test in (table, other):
        pisigma("train", table, "--test", test, *QUICK, "-o", test.with_suffix(".json"))
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()


def test_the_recorded_recipe_trains_without_a_search(tmp_path):
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    pisigma("train", "iris", "--epochs", 100, "--islands", 1, "-o", first)
    chosen = json.loads(first.read_text())["history"]["chosen"]
    options = (f"--{name.replace('_', '-')}={value}" for name, value in chosen.items())
    result = pisigma_json("train", "iris", *options, "-o", second)
    assert result["accuracy"] > 0.85 and result["weights"] <= chosen["max_weights"]
    assert not Model.load(second).history.attempts


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["train", "missing.csv"], "missing.csv"),
        (["train", "iris", "--orders", "2;3"], "orders must be"),
        (["train", "iris", "--orders", "99"], "order must be from 1 to 16"),
        (["train", "iris", "--weight-bits", "1"], "from 2 to 8"),
        (["train", "iris", "--population", "2"], "population"),
        (["train", "iris", "--effort", "0"], "effort must be from 1"),
        (["train", "iris", "--holdout", "nan"], "--holdout must be"),
        (["train", "iris", "-o", "."], "folder"),
        (["train", "table.csv", "-o", "table.csv"], "input"),
        (["train", "table.csv"], "nothing to learn"),
        (["train", "diabetes", "--class-weight", "balanced"], "regression"),
        (["run", "iris", "--board", "breadboard"], "icebreaker"),
        (["run", "iris", "--out", "table.csv"], "cannot write"),
    ],
)
def test_bad_input_gets_its_cause_and_status_2(tmp_path, arguments, cause):
    table = write_table(tmp_path / "table.csv", [[1.5], [2.5], [0.5]], "aaa")
    before = table.read_bytes()
    done = pisigma(*arguments, status=2, cwd=tmp_path)
    assert cause in done.stderr.split("error:")[1] and not done.stdout
    assert list(tmp_path.iterdir()) == [table] and table.read_bytes() == before


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_text_has_an_example(command):
    assert f"  pisigma {command} " in pisigma(command, "--help").stdout.split("Example")[1]


def test_a_network_too_large_for_the_board_is_refused_before_training(tmp_path):
    done = pisigma(
        "run", "digits", "--orders", "1,2,2,2,3", "--board", "icestick", "--out", tmp_path / "out", status=2
    )
    assert "5 terms (room for 4" in done.stderr and not list(tmp_path.iterdir())


def test_training_goes_on_with_standard_error_closed(tmp_path):
    result = pisigma_json("train", "iris", *QUICK, "--out", tmp_path / "m", preexec_fn=lambda: os.close(2))
    assert result["weights"] == Model.load(tmp_path / "m").network.nonzero_weights


def test_a_failed_run_leaves_the_earlier_files_as_one_set(tmp_path):
    out, tools = tmp_path / "out", tmp_path / "tools"
    pisigma("run", "iris", *QUICK, "--out", out)
    earlier = {path: path.read_bytes() for path in out.iterdir()}
    tools.mkdir()
    (tools / "vvp").write_text("#!/bin/sh\nexit 1\n")
    (tools / "vvp").chmod(0o755)
    broken = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    assert "model.new.json" in pisigma("run", "wine", *QUICK, "--out", out, env=broken, status=1).stderr
    assert {path: path.read_bytes() for path in earlier} == earlier
    kept = (out / "model.new.json").read_bytes()
    pisigma("run", "wine", *QUICK, "--out", out)
    assert set(out.iterdir()) == set(earlier) and (out / "model.json").read_bytes() == kept


@pytest.mark.thorough
def test_run_lists_the_boards_files_beside_its_own(tmp_path):
    result = pisigma_json("run", "iris", *QUICK, "--board", "arty-a7", "--out", tmp_path)
    assert sorted(result["files"]) == sorted(map(str, tmp_path.iterdir()))


def test_waves_may_come_before_the_model(tmp_path):
    pisigma("train", "iris", *QUICK, "-o", "model.json", cwd=tmp_path)
    result = pisigma_json("sim", "--waves", "model.json", "iris", cwd=tmp_path)
    assert (tmp_path / result["waves"]).stat().st_size
