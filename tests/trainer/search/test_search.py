"""The one search, as its users see it: gates, budgets, effort and the archive."""

import numpy as np
import pytest
from running import pisigma, pisigma_json, write_table
from sklearn.datasets import load_digits

from pisigma.boards.definitions import BOARDS
from pisigma.hdl.options import CoreOptions
from pisigma.model import Coded, Encoder, Number, Shape, decide
from pisigma.model.area import most_luts
from pisigma.model.summary import feature_counts
from pisigma.model.task import task_of
from pisigma.trainer import PiSigmaClassifier
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.data.examples import Examples
from pisigma.trainer.fit.budget import Budget
from pisigma.trainer.fit.candidate import Candidate
from pisigma.trainer.fit.gradient import Rows
from pisigma.trainer.fit.lowering import committee_of
from pisigma.trainer.fit.recipe import Recipe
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


def test_noisy_labels_on_every_bit_pattern_are_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(900, 7))
    assert len(np.unique(x, axis=0)) == 128
    fitted = PiSigmaClassifier(**BRIEF, random_state=0).fit(x, x[:, 0] ^ (rng.random(900) < 0.3))
    assert fitted.score(x, x[:, 0]) > 0.95


def test_a_stop_before_the_search_still_gives_a_middling_network():
    x, y = load_digits(return_X_y=True)
    assert PiSigmaClassifier(time_limit=0.001).fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.94


def test_a_decay_and_a_noise_that_were_asked_for_hold_for_parity_too():
    x = np.arange(64)[:, None] >> np.arange(6) & 1
    chosen = (
        PiSigmaClassifier(decay=0.7, jitter=0.05, **BRIEF).fit(x, x.sum(axis=1) % 2).model_.history.chosen
    )
    assert (chosen["decay"], chosen["jitter"]) == (0.7, 0.05)


def test_the_widest_arithmetic_keeps_its_sums_within_their_limit():
    x = np.random.default_rng(0).standard_normal((2000, 440))
    options = {"input_bits": 16, "weight_bits": 8, "orders": 1, "links": 200, "decay": 0.5, "jitter": 0.05}
    fitted = PiSigmaClassifier(**options, epochs=10, generations=0, islands=1).fit(x, x[:, 0] > 0)
    assert fitted.score(x, x[:, 0] > 0) > 0.95


def test_a_generous_lut_budget_is_not_spent_on_a_small_table():
    fitted = PiSigmaClassifier(max_luts=20_000, **BRIEF, generations=0).fit(*boxes(60))
    assert most_luts(fitted.model_.network) < 1000


def test_a_committee_s_logits_are_the_mean_of_its_networks():
    x, y = boxes(300)
    examples, rng = Examples(x.astype(np.int16) - 50, y, np.ones(300), task_of(3)), np.random.default_rng(0)
    budget, rows = Budget(template=Shape.create(8, 3, (1,)), rows=300), Rows(examples, 8)
    recipe = Recipe(size=60, order=3, gates=0.5, depth=3, unit_bits=11)
    encoder = Encoder(8, tuple(Number(f"x{place}", 0, 1, 0, None) for place in range(8)))
    seats = [Candidate(recipe, budget, encoder, rows, 100, rng).rounded() for _ in range(3)]
    *alone, together = (
        own.network(encoder, examples.task).scores(examples.inputs) * own.scale.step
        for own in [*seats, committee_of(seats)]
    )
    assert np.ptp(alone, axis=0).max() > 0.1
    assert together == pytest.approx(np.mean(alone, axis=0))


def test_classes_that_are_products_of_two_wide_sums_are_found():
    rng = np.random.default_rng(0)
    x, (first, second) = rng.standard_normal((3000, 100)), rng.standard_normal((2, 12, 5))
    y = ((x[:, :12] @ first + 1) * (x[:, :12] @ second)).argmax(axis=1)
    fitted = PiSigmaClassifier(islands=1, population=4, random_state=0).fit(x[:800], y[:800])
    assert fitted.score(x[800:], y[800:]) > 0.75
