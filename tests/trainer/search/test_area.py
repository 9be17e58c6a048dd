"""Training within a number of LUTs, the front of accuracy against area, and `inspect`."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from running import PISIGMA, pisigma, pisigma_json, plain_model, random_network, write_table
from sklearn.datasets import load_wine

from pisigma.hdl import FlashableCore
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.synthesis import cell_models, synthesise
from pisigma.hdl.lib.verilog import to_verilog
from pisigma.hdl.options import CoreOptions
from pisigma.model import InputError, Link, Model, Shape
from pisigma.model.summary import feature_counts
from pisigma.sim.verify import verify
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor

# For tests of what a search keeps to, and not of what it finds.
BRIEF = {"epochs": 50, "islands": 1, "population": 4, "random_state": 0}
BRIEF_FLAGS = "--epochs=50", "--islands=1", "--population=4"


def frozen(model):
    return synthesise(Assembly(model, CoreOptions.trained_for(model)).verilog, dsp=True)


def ring(rows, seed):
    """Classes that no line separates, in two of six columns. One of those has gaps."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 6))
    labels = np.hypot(x[:, 1], x[:, 4]) > 1.15
    x[rng.random(rows) < 0.02, 1] = np.nan
    return x, labels


def test_a_budget_holds_after_synthesis_and_the_netlist_answers(tmp_path):
    trained = pisigma_json("train", "wine", "--max-luts", 45, "-o", tmp_path / "model.json")
    model = Model.load(tmp_path / "model.json")
    found = frozen(model)
    assert trained["accuracy"] > 0.85 and found.luts <= 45 and (found.dsps, found.rams) == (0, 0)
    described = pisigma_json("inspect", tmp_path / "model.json")
    assert described["luts"] == trained["luts"] == pytest.approx(found.luts, rel=0.15)

    netlist, wine = tmp_path / "netlist.v", load_wine(as_frame=True).data
    netlist.write_text(f"`define NO_ICE40_DEFAULT_ASSIGNMENTS\n{cell_models().read_text()}\n{found.netlist}")
    columns = [wine[name].to_numpy() for name in model.encoder.names]
    verdict = verify(model, columns, CoreOptions(frozen=True), netlist, seconds=None, simulator="icarus")
    assert (verdict.rows, verdict.mismatches, verdict.cycles_per_row) == (178, 0, 1)


@pytest.mark.thorough
def test_the_search_finds_a_curved_boundary_in_few_luts():
    fitted = PiSigmaClassifier(max_luts=40, random_state=0).fit(*ring(250, 0))
    assert fitted.score(*ring(2000, 1)) > 0.85
    assert frozen(fitted.model_).luts <= 40


@pytest.mark.thorough
def test_regression_buys_precision_with_luts():
    x = np.random.default_rng(0).integers(0, 4096, (1200, 2))
    y = x[:, 0] * (1 + x[:, 1] / 8000)
    small, large = (
        PiSigmaRegressor(max_luts=luts, random_state=0).fit(x[:200], y[:200]) for luts in (25, 200)
    )
    errors = [1 - fitted.score(x[200:], y[200:]) for fitted in (small, large)]
    assert errors[1] < errors[0] / 4 and errors[1] < 0.003
    assert frozen(small.model_).luts <= 25 and frozen(large.model_).luts <= 200


def test_given_options_hold():
    options = {"orders": (1, 2), "input_bits": 3, "weight_bits": 3, "max_weights": 12, "jitter": 0.1}
    network = PiSigmaClassifier(max_luts=80, **BRIEF, **options).fit(*ring(100, 0)).model_.network
    assert [len(term.units) for term in network.outputs[0]] == [1, 2]
    assert (network.input_bits, network.arithmetic.weight_bits) == (3, 3)
    assert network.nonzero_weights <= 12 and set(feature_counts(network)) <= {"scaled", "flag"}


@pytest.mark.thorough
def test_a_finished_run_leaves_all_of_its_work_in_the_checkpoint(tmp_path):
    for name in "first", "second":
        done = pisigma("train", "iris", "--max-luts=30", "--checkpoint=run.ckpt", "-o", name, cwd=tmp_path)
    assert "Resuming" in done.stderr and "Searching" not in done.stderr
    assert (tmp_path / "first").read_text() == (tmp_path / "second").read_text()


@pytest.mark.thorough
def test_categories_and_any_number_of_ranks_give_one_model(tmp_path):
    rng = np.random.default_rng(0)
    rows = zip(rng.choice(["red", "green", "blue"], 300), rng.standard_normal(300).round(2), strict=True)
    lines = [f"{colour},{size},{'yes' if colour == 'red' or size > 0.7 else 'no'}\n" for colour, size in rows]
    (tmp_path / "table.csv").write_text("colour,size,class\n" + "".join(lines))
    command = "train", "table.csv", "--max-luts", "20", "-o"
    assert pisigma_json(*command, "alone.json", cwd=tmp_path)["accuracy"] > 0.9
    launcher = Path(sys.executable).with_name("mpiexec"), "-n", "2", PISIGMA
    subprocess.run([*launcher, *command, "ranks.json"], cwd=tmp_path, check=True, timeout=600)
    assert (tmp_path / "alone.json").read_text() == (tmp_path / "ranks.json").read_text()


def test_a_budget_too_small_for_any_network_says_so(tmp_path):
    with pytest.raises(InputError, match="max_luts must be at least"):
        PiSigmaClassifier(max_luts=1).fit(*ring(50, 0))
    options = "--orders", 3, "--input-bits", 8, "--jitter", 0, *BRIEF_FLAGS, "-o", tmp_path / "model.json"
    assert "constant answer" in pisigma("train", "iris", "--max-luts", 3, *options).stderr
    assert frozen(Model.load(tmp_path / "model.json")).luts <= 3


def test_a_time_limit_still_gives_a_model_that_fits(tmp_path):
    result = pisigma_json(
        "train", "digits", "--max-luts", 300, "--time-limit", 0.001, "-o", tmp_path / "m.json"
    )
    assert result["stopped_early"] and result["luts"] <= 300 and result["accuracy"] > 0.8


def test_a_checkpoint_gives_the_same_model_without_fitting_again(tmp_path, monkeypatch):
    # This search saves only as time passes, and so short a run may end before its first save.
    monkeypatch.setattr("pisigma.trainer.cluster.checkpoint.Checkpoint.due", True)
    options = {"max_luts": 25, "orders": 1, "checkpoint": tmp_path / "run.ckpt", **BRIEF}
    first = PiSigmaClassifier(**options).fit(*ring(60, 0)).model_
    monkeypatch.setattr(
        "pisigma.trainer.fit.gradient.Descent.run", lambda *_, **__: pytest.fail("fitted again")
    )
    again = PiSigmaClassifier(**options).fit(*ring(60, 0)).model_
    assert first == again and first.history == again.history
    options["checkpoint"].unlink()
    with pytest.raises(pytest.fail.Exception, match="fitted again"):
        PiSigmaClassifier(**options).fit(*ring(60, 0))


def test_pareto_writes_a_rising_front(tmp_path):
    x = np.random.default_rng(0).integers(0, 100, (400, 8))
    write_table(tmp_path / "sums.csv", x, x.sum(axis=1) > 400)
    options = "--pareto", "--max-luts", 40, *BRIEF_FLAGS, "-o", "a model.json"
    result = pisigma_json("train", "sums.csv", *options, cwd=tmp_path)
    front = result["front"]
    assert len(front) > 1 and front[-1]["luts"] <= 40
    for key in "luts", "validation":
        assert (np.diff([point[key] for point in front]) > 0).all()
    assert Model.load(tmp_path / front[-1]["model"]) == Model.load(tmp_path / "a model.json")
    assert pisigma_json("inspect", front[0]["model"], cwd=tmp_path)["luts"] == front[0]["luts"]
    with (tmp_path / "a model-pareto" / "front.csv").open() as table:
        assert [int(row["luts"]) for row in csv.DictReader(table)] == [point["luts"] for point in front]


@pytest.mark.parametrize(
    ("shape", "lanes", "dsp"),
    [
        (Shape.create(16, 10, (2,)), 1, True),
        (Shape.create(16, 10, (2,)), 1, False),
        (Shape.create(40, 0, (1, 2, 3), links=[Link(3, 9), Link(20, -50)]), 3, True),
    ],
)
def test_inspect_describes_a_model_and_estimates_its_core(tmp_path, shape, lanes, dsp):
    model, path = plain_model(random_network(shape)), tmp_path / "model.json"
    model.save(path)
    described = pisigma_json("inspect", path, "--lanes", lanes, *[] if dsp else ["--no-dsp"])
    expected = {
        "weights": np.count_nonzero(model.network.weights),
        "nonzero_weights": np.count_nonzero(model.network.weights),
        "weight_bits": 6,
        "orders": list(shape.orders),
        "columns": [f"x{index}" for index in range(shape.inputs)],
        "classes": list(model.target.classes),
    }
    assert {key: described[key] for key in expected} == expected
    core = FlashableCore(model, lanes=lanes, dsp=dsp)
    found = synthesise(to_verilog(core), dsp=dsp)
    assert described["luts"] == described["flashable"]["luts"] == pytest.approx(found.luts, rel=0.15)
    assert (described["dsps"], described["rams"]) == (found.dsps, found.rams)
    assert (described["cycles_per_row"], described["frozen"]["cycles_per_row"]) == (core.cycles_per_row, 1)
    assert f"{model.network.nonzero_weights} not zero, of 6 bits" in pisigma("inspect", path).stdout
