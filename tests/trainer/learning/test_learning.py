"""The learner's twin, and `pisigma learn` with and without boards."""

import itertools
import runpy

import numpy as np
import pytest
from board_support import random_model, running_board
from learning_support import random_controls, random_samples
from running import ROOT, pisigma, pisigma_json, plain_model, random_sparse, write_table
from sklearn.datasets import make_classification, make_friedman1

from pisigma.boards.driver import Driver
from pisigma.model import Model, Shape, decide
from pisigma.model.learning import MEMBERS, learning_program, row_losses
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor
from pisigma.trainer.learning.defaults import blank, default_controls, stratified
from pisigma.trainer.learning.islands import run_until
from pisigma.trainer.learning.twin import Twin

FIXED = {"decay": 2, "jitter": 0, "random_state": 0}


@pytest.mark.parametrize("seed", range(20))
def test_the_twins_loss_is_the_references_and_serving_only_improves(seed):
    rng = np.random.default_rng(seed)
    network = random_sparse(seed)
    samples = random_samples(network, int(rng.integers(1, 300)), seed)
    twin, controls = Twin(network), random_controls(network, samples, rng)
    twin.start(controls, samples)
    program, network = learning_program(network), twin.serving()
    for generation in range(10):
        (status,) = run_until([twin], generation * MEMBERS)
        best = program.with_weights(twin.member(status.best))
        assert status.best_loss == row_losses(best, samples, controls).sum()
        if twin.serving() != network:
            before, network = row_losses(network, samples, controls).sum(), twin.serving()
            assert row_losses(network, samples, controls).sum() < before


@pytest.mark.parametrize("classes", [2, 4])
def test_the_error_count_counts_wrong_classes_ties_included(classes):
    model = random_model(Shape.create(2, classes, [1], weight_bits=2, input_bits=2))
    samples = random_samples(model.network, 200)
    wrong = decide(model.network.scores(samples[:, 1:])) != samples[:, 0]
    controls = default_controls(model, samples, count_errors=True)
    assert np.array_equal(row_losses(model.network, samples, controls), wrong)


def test_four_bit_parity_is_learnt_from_nothing():
    bits = np.array(list(itertools.product((0, 1), repeat=4)))
    samples = np.column_stack([bits.sum(axis=1) % 2, 128 * bits - 64])
    model, solved = blank(random_model(Shape.create(4, 2, [4]))), 0
    for seed in range(10):
        twin = Twin(model.network)
        twin.start(default_controls(model, samples, seed, random_start=True), samples)
        run_until([twin], 40_000)
        solved += np.array_equal(decide(twin.serving().scores(samples[:, 1:])), samples[:, 0])
    assert solved >= 9


def test_adapting_changes_only_weights_and_biases_and_from_scratch_any_zero():
    model = plain_model(random_sparse(3, classes=3))
    samples, learnt = random_samples(model.network, 50), []
    for start in model, blank(model):
        twin = Twin(start.network)
        twin.start(default_controls(start, samples, random_start=True), samples)
        network = learning_program(start.network).with_weights(twin.member(0))
        units = zip(network.units, Twin(model.network).serving().units, strict=True)
        learnt.append({feature for new, old in units for feature in new.keys() - old.keys()})
    assert learnt[0] == {0} < learnt[1]


def test_a_stratified_sample_keeps_proportions_and_rare_classes():
    labels = np.repeat([0, 1, 2], [9000, 999, 1])
    chosen = stratified(labels, 100, True, seed=0)
    assert len(set(chosen)) == 100
    assert np.bincount(labels[chosen]) == pytest.approx([89, 10, 1], abs=1) and 2 in labels[chosen]


def drift_files(folder, estimator, inputs, labels):
    """A model, and 512 labelled rows and a test table from before and after a drift."""
    estimator.fit(inputs[:2000], labels[:2000]).model_.save(folder / "model.json")
    rng = np.random.default_rng(0)
    gains, offsets = rng.uniform(0.7, 1.3, inputs.shape[1]), rng.normal(0, 0.7, inputs.shape[1])
    moved = inputs.mean(axis=0) + (inputs - inputs.mean(axis=0)) * gains + offsets * inputs.std(axis=0)
    for name, values in ("still", inputs), ("moved", moved):
        write_table(folder / f"{name}.csv", values[:512], labels[:512])
        write_table(folder / f"{name}-test.csv", values[2000:], labels[2000:])
    return folder


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    data = make_classification(
        4000, 6, n_informative=5, n_redundant=0, n_classes=3, class_sep=1.5, random_state=0
    )
    return drift_files(tmp_path_factory.mktemp("a space"), PiSigmaClassifier(orders=(2,), **FIXED), *data)


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    data = make_friedman1(4000, 5, noise=0.5, random_state=0)
    return drift_files(tmp_path_factory.mktemp("values"), PiSigmaRegressor(orders=(1, 2, 2), **FIXED), *data)


@pytest.mark.parametrize(("task", "measure"), [("classes", "accuracy"), ("values", "r2")])
def test_learn_wins_back_what_drift_cost_and_does_no_harm_without_it(task, measure, request):
    folder = request.getfixturevalue(task)
    before, after = {}, {}
    for name in "still", "moved":
        result = pisigma_json("learn", "model.json", f"{name}.csv", "-o", f"{name}.json", cwd=folder)
        assert result["trials"] == 5000 and result["loss"] <= result["loss_before"]
        for found, model in (before, "model.json"), (after, f"{name}.json"):
            found[name] = pisigma_json("evaluate", model, f"{name}-test.csv", cwd=folder)[measure]
    assert before["moved"] < before["still"] - 0.1
    assert after["moved"] - before["moved"] >= 0.85 * (before["still"] - before["moved"])
    assert after["still"] >= before["still"] - 0.01


@pytest.mark.thorough
def test_boards_give_the_twins_model_and_serve_it(classes, tmp_path):
    def learnt(name, *options):
        common = "model.json", "moved.csv", "--rows", 40, "--trials", 300, "--seed", 3
        result = pisigma_json("learn", *common, "-o", tmp_path / name, *options, cwd=classes)
        return result, Model.load(tmp_path / name)

    with running_board("--learn") as (_, first), running_board("--learn") as (_, second):
        (on_chip, model), (on_twin, twins) = learnt("chip.json", "--port", first), learnt("twin.json")
        assert model == twins != Model.load(classes / "model.json")
        assert on_chip["trials"] == 300 and on_chip["cycles"] == pytest.approx(on_twin["cycles"], rel=0.15)

        result, model = learnt("chips.json", "--port", first, "--port", second, "--from-scratch")
        assert result["trials"] == 600
        assert model == learnt("twins.json", "--islands", 2, "--from-scratch")[1]
        for port in first, second:
            with Driver(port) as board:
                assert board.holds(model)


def test_too_many_rows_are_sampled_and_it_says_so(classes, tmp_path):
    done = pisigma(
        "learn", "model.json", "moved-test.csv", "--trials", 8, "-o", tmp_path / "new.json", cwd=classes
    )
    assert "stratified sample of 1,000 of the 2,000 rows" in done.stderr


def test_what_cannot_work_is_refused(classes, tmp_path):
    def refusal(table, *options):
        return pisigma("learn", "model.json", table, *options, cwd=classes, status=2).stderr

    out = "-o", tmp_path / "new.json"
    assert "model.json" in refusal("moved.csv", "-o", "model.json")
    assert "no class '7'" in refusal(write_table(tmp_path / "other.csv", np.eye(6), [0, 1, 2, 7, 0, 1]), *out)
    with running_board() as (_, port):
        assert "has no learner" in refusal("moved.csv", *out, "--port", port)
        assert "twice" in refusal("moved.csv", *out, "--port", port, "--port", port)
    assert not out[1].exists()
    assert "no room" in pisigma("build", "--board", "icestick", "--learn", "--out", tmp_path, status=2).stderr


@pytest.mark.thorough
def test_the_drift_example_recovers_and_draws_it(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples/drift.py"))["main"](tmp_path / "drift.png")
    lines = [line for line in capsys.readouterr().out.splitlines() if line.endswith("%")]
    trained, *later = (float(line.split()[-1][:-1]) for line in lines)
    assert max(later[::2]) < trained - 10 and min(later[1::2]) > trained - 5
    assert (tmp_path / "drift.png").read_bytes().startswith(b"\x89PNG")
