"""The one search, as its users see it: gates, budgets, effort and the archive."""

import numpy as np
import pytest
from running import pisigma, pisigma_json, write_table

from pisigma.boards.definitions import BOARDS
from pisigma.hdl.options import CoreOptions
from pisigma.model import Coded, decide
from pisigma.model.area import most_luts
from pisigma.model.summary import feature_counts
from pisigma.trainer import PiSigmaClassifier
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.job import Job
from pisigma.trainer.settings import Settings
from pisigma.trainer.training import train

# For tests of what a search keeps to, and not of what it finds.
BRIEF = {"epochs": 15, "islands": 1, "population": 4}


def boxes(rows, seed=0):
    """Two boxes of three sides each, in eight columns."""
    x = np.random.default_rng(seed).integers(0, 100, (rows, 8))
    first = (x[:, 0] > 40) & (x[:, 1] < 60) & (x[:, 2] > 30)
    return x, np.where(first, 1, 2 * ((x[:, 3] < 70) & (x[:, 4] > 35) & (x[:, 5] < 65)))


@pytest.fixture(scope="module")
def searched():
    return PiSigmaClassifier(epochs=40, islands=1, random_state=0).fit(*boxes(800))


def test_gates_are_found_where_a_rule_needs_them(searched):
    assert searched.score(*boxes(3000, 1)) > 0.98
    assert "gate" in feature_counts(searched.model_.network)


def test_the_archive_has_a_rising_front_and_ends_in_the_choice(searched):
    history = searched.model_.history
    *others, chosen = history.attempts
    assert chosen.decay == history.chosen["decay"]
    assert chosen.score == pytest.approx(searched.score(*boxes(3000, 1)), abs=0.03)
    smallest, best = min(others, key=lambda one: one.weights), max(others, key=lambda one: one.score)
    assert smallest.weights < best.weights and smallest.score < best.score


def test_a_raw_core_takes_a_model_of_another_search(searched):
    first = PiSigmaClassifier(orders=1, decay=2, jitter=0, random_state=0).fit(*boxes(200, 2)).model_
    capacity = CoreOptions(raw_inputs=True, capacity="steps=1000,operands=255").layout(first).capacity
    assert CoreOptions(raw_inputs=True).layout(searched.model_, capacity).program.needs_gates


def test_the_learner_adapts_a_searched_model_in_its_core(searched, tmp_path):
    (x, y), model = boxes(300, 3), searched.model_
    model.save(tmp_path / "model.json")
    # The chip moves no threshold, so the boxes stay and trade their classes.
    write_table(tmp_path / "drifted.csv", x, -y % 3)
    result = pisigma_json("learn", "model.json", "drifted.csv", "-o", "new.json", cwd=tmp_path)
    assert result["accuracy"] > result["accuracy_before"] + 0.2
    pisigma("verilog", "model.json", "--learn", "--out", "rtl", cwd=tmp_path)
    pisigma("export", "new.json", "--for", "rtl", cwd=tmp_path)


@pytest.mark.parametrize("most", [12, 40])
def test_a_limit_on_weights_also_bounds_the_conditions_of_gates(most):
    model = PiSigmaClassifier(max_weights=most, random_state=0, **BRIEF).fit(*boxes(600)).model_
    program = CoreOptions().layout(model).program
    assert program.needs_gates and max(model.network.nonzero_weights, len(program.operands)) <= most


def test_a_limit_on_luts_counts_the_gates():
    network = PiSigmaClassifier(max_luts=40, random_state=0, **BRIEF).fit(*boxes(600)).model_.network
    assert "gate" in feature_counts(network) and most_luts(network) <= 40


@pytest.mark.parametrize(
    ("board", "lanes", "learn"), [("icestick", 1, False), ("icebreaker", 4, False), ("tangnano9k", 1, True)]
)
def test_a_search_for_a_board_fits_it(board, lanes, learn):
    (x, y), fill = boxes(600), "biases" if learn else "none"
    data = Dataset(tuple("abcdefgh"), tuple(x.T.astype(float)), labels=Coded(y, tuple("xyz")))
    capacity, _ = BOARDS[board].capacities(learn, lanes)
    model = train(data, Job(Settings(**BRIEF).checked(), capacity=capacity, lanes=lanes, fill=fill))
    assert capacity.program(model.network, lanes, fill=fill).needs_gates == capacity.gates
    inputs = model.encoder.encode(data.named(model.encoder.names))
    assert np.mean(decide(model.network.scores(inputs)) == y) > 0.9


def test_effort_does_more_work_and_gives_one_model_on_any_threads(tmp_path):
    write_table(tmp_path / "boxes.csv", *boxes(100))

    def evaluations(name, *options):
        options = "--epochs=3", "--population=3", "--links=0", "--generations=0", "-o", name, *options
        return pisigma_json("train", "boxes.csv", *options, cwd=tmp_path)["evaluations"]

    usual, more = evaluations("usual"), evaluations("more", "--effort=4", "--jobs=1")
    assert more == evaluations("again", "--effort=4", "--jobs=3") > 2.5 * usual
    assert (tmp_path / "more").read_text() == (tmp_path / "again").read_text()
