"""The compiled integer kernels against the reference, on every instruction set that this machine has."""

import os
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from running import pisigma, random_inputs, random_network, random_sparse

from pisigma.model import DenseNetwork, Link, Shape
from pisigma.model.dense import expand
from pisigma.trainer.data.examples import Examples
from pisigma.trainer.data.prediction import compiled
from pisigma.trainer.evolution.island import WholeEvolution
from pisigma.trainer.evolution.objective import make_objective, row_weights
from pisigma.trainer.kernels import losses
from pisigma.trainer.kernels.target import AVAILABLE, ISA
from pisigma.trainer.settings import Settings


def random_shape(rng, classes=None, terms=None):
    inputs, input_bits = int(rng.integers(1, 70)), int(rng.choice([1, 2, 4, 7, 8, 8, 8, 9, 16]))
    shape = Shape.create(
        inputs,
        int(rng.choice([0, 2, 2, 3, 7])) if classes is None else classes,
        rng.integers(1, 6, terms or rng.integers(1, 4)).tolist(),
        weight_bits=int(rng.integers(2, 9)),
        input_bits=input_bits,
    )
    bounds = shape.input_range
    links = tuple(Link(int(rng.integers(inputs)), int(rng.choice(bounds))) for _ in range(rng.integers(4)))
    if rng.random() < 0.5:
        unit_bits = int(rng.integers(2, 17))
        shifts = {"unit_shift": int(rng.integers(12)), "product_shift": int(rng.integers(12))}
        shape = replace(shape, unit_bits=unit_bits, product_bits=int(rng.integers(unit_bits, 17)), **shifts)
    return replace(shape, links=links)


def measured(network, examples, kind, scale=1.0):
    """The kernel's loss of one network, in nats."""
    weights, nat = row_weights(examples.weights)
    task = make_objective(
        network.shape, Examples(examples.inputs, examples.labels, weights, examples.task), kind, scale
    )
    evolution = WholeEvolution(network.shape, task, Settings(method="thesis", population=4).checked())
    island = evolution.found(0, network.weights, np.random.default_rng(0))
    evolution.measure(island)
    return island.loss / nat


def labelled(shape, rows, rng):
    labels = rng.integers(shape.classes, size=rows) if shape.classes else rng.standard_normal(rows)
    return Examples(random_inputs(shape, rows, rng), labels, rng.choice([0.5, 1, 2], rows), shape.task)


def signs(examples, outputs):
    return np.where(examples.labels[:, None] == (np.arange(outputs) if outputs > 1 else 1), 1, -1)


def test_scores_equal_the_reference():
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = random_shape(rng)
        inputs, network = random_inputs(shape, int(rng.integers(3, 400)), rng), random_network(shape, rng)
        inputs[0], inputs[1], inputs[2] = shape.input_range[0], shape.input_range[-1], 0
        extremes = [np.full(shape.weight_dims, shape.weight_range[end]) for end in (0, -1)]
        for weights in (network.weights, network.weights * (rng.random(shape.weight_dims) < 0.1), *extremes):
            network = DenseNetwork(shape, weights).sparse()
            assert np.array_equal(compiled(network)(inputs), network.scores(inputs)), shape


def test_sparse_scores_equal_the_reference():
    for seed in range(300):
        network = random_sparse(seed)
        inputs = random_inputs(network, 1 + seed, seed)
        assert np.array_equal(compiled(network)(inputs), network.scores(inputs)), seed


@pytest.mark.thorough
def test_a_cold_cache_gives_the_model_of_a_warm_one(tmp_path):
    options = "--orders=2", "--decay=2", "--jitter=0", "--method=gradient", "--epochs=20"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for name in "cold", "warm":
        done = pisigma("train", "iris", *options, "-o", tmp_path / name, env=environment)
        assert ("Compiling the descend kernel" in done.stderr) == (name == "cold")
    assert (tmp_path / "cold").read_text() == (tmp_path / "warm").read_text()


def test_a_long_table_is_packed_in_order():
    shape = Shape.create(5, 3, (1, 2))
    network, inputs = random_network(shape), random_inputs(shape, 20_001)
    assert np.array_equal(compiled(network)(inputs), network.scores(inputs))


def test_threshold_loss_counts_wrong_outputs():
    rng = np.random.default_rng(1)
    for _ in range(100):
        shape = random_shape(rng, classes=int(rng.choice([2, 4])))
        network, examples = random_network(shape, rng), labelled(shape, int(rng.integers(1, 400)), rng)
        high = network.scores(examples.inputs) > 0
        if len(shape.orders) == 1:
            sums = np.einsum(
                "rf,ouf->rou", expand(shape, examples.inputs).astype(int), network.weights.astype(int)
            )
            high = np.sign(sums).prod(axis=2) > 0
        wrong = (high != (signs(examples, shape.outputs) > 0)).sum(axis=1)
        assert measured(network, examples, losses.THRESHOLD) == wrong @ examples.weights


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_smooth_losses_are_close_to_the_true_ones(classes):
    rng, shape = np.random.default_rng(2), Shape.create(9, classes, (1, 2))
    network, examples = random_network(shape, rng), labelled(shape, 700, rng)
    logits = network.scores(examples.inputs) / 8192
    kind, errors = losses.SQUARED, examples.task.losses(logits, examples.labels)
    if classes:
        kind, errors = losses.TANH, ((signs(examples, shape.outputs) - np.tanh(logits)) ** 2).sum(axis=1) / 4
    assert measured(network, examples, kind, 1 / 8192) == pytest.approx(errors @ examples.weights, rel=0.02)


@pytest.mark.parametrize("isa", [isa for isa in AVAILABLE if isa != ISA])
@pytest.mark.thorough
def test_the_other_instruction_sets(isa):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        os.path.dirname(__file__),
        "-k",
        "not other_instruction and not cold_cache",
    ]
    done = subprocess.run(command, env=os.environ | {"PISIGMA_ISA": isa}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
