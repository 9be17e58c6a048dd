"""The float kernels against plain NumPy, and against the integer model that they stand in for."""

import numpy as np
import pytest
from float_support import random_examples, random_floats, reference_of
from msgspec.structs import replace

from pisigma.model import Arithmetic
from pisigma.model.task import task_of
from pisigma.trainer.fit.floats import MEAN
from pisigma.trainer.fit.gradient import BATCH_ROWS, Descent, Rows, Scale
from pisigma.trainer.fit.lowering import Rounded

INPUTS = 5


def plain_logits(network, weights, inputs):
    """Of 8-bit inputs, on which 64 is the constant one."""
    gates = [
        np.all([(inputs[:, source] > above) == (sense > 0) for source, above, sense in gate if sense], axis=0)
        for gate in network.gates
    ]
    features = 2 * np.vstack([np.ones(len(inputs)), inputs.T / 64, *gates])
    units, logits = np.zeros((len(network.unit_terms), len(inputs))), np.zeros((network.outputs, len(inputs)))
    np.add.at(units, network.units, weights[:, None] * features[network.features])
    for term, output in enumerate(network.term_outputs):
        logits[output] += units[network.unit_terms == term].prod(axis=0)
    return logits.T


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_gradient_is_the_slope_of_the_loss(classes):
    rng, task, decay = np.random.default_rng(classes), task_of(classes), 3.0
    for _ in range(5):
        network = random_floats(rng, INPUTS, task.outputs)
        examples, weights = random_examples(rng, BATCH_ROWS, INPUTS, task), network.weights.astype(float)

        def loss(weights, network=network, examples=examples):
            losses = task.losses(plain_logits(network, weights, examples.inputs), examples.labels)
            return (losses @ examples.weights + decay * weights @ weights / 2) / len(examples)

        slopes = np.array(
            [loss(weights + step) - loss(weights - step) for step in 1e-5 * np.eye(len(weights))]
        )
        slopes /= 2e-5
        # At a rate of zero, Adam's mean settles on the gradient.
        found = Descent(Rows(examples, 8), rng, decay).run(network, np.zeros(200)).state[MEAN]
        assert found == pytest.approx(slopes, abs=0.01 * np.abs(slopes).max())


def test_logits_are_those_of_the_plain_network():
    rng = np.random.default_rng(0)
    for count in 1, 63, 64, 65, 300:
        network, rows = (
            random_floats(rng, INPUTS, 3),
            Rows(random_examples(rng, count, INPUTS, task_of(3)), 8),
        )
        expected = plain_logits(network, network.weights, rows.examples(slice(count)).inputs)
        noisy = Descent(rows, rng, jitter=0.5, gate_jitter=0.5)
        assert noisy.logits(network) == pytest.approx(expected, abs=1e-4)


def test_fixed_weights_stay_and_none_passes_its_limit():
    rng = np.random.default_rng(1)
    network, rows = random_floats(rng, INPUTS, 1), Rows(random_examples(rng, 200, INPUTS, task_of(2)), 8)
    network, free = (
        network.with_values(network.weights.clip(-0.1, 0.1)),
        rng.random(len(network.weights)) < 0.5,
    )
    after = Descent(rows, rng).run(network, np.full(50, 0.05), free=free, limits=0.125).weights
    assert (after[~free] == network.weights[~free]).all() and (after != network.weights)[free].mean() > 0.8
    assert np.abs(after).max() == 0.125


def test_a_fit_sees_the_integer_models_rounding_and_saturation():
    rng, task = np.random.default_rng(3), task_of(3)
    arithmetic = replace(Arithmetic.standard(6, 4), unit_bits=7, product_bits=9)
    # A gain of 1 keeps every float exact.
    scale = Scale(arithmetic, 2.0**-arithmetic.product_shift)
    for _ in range(40):
        network = random_floats(rng, INPUTS, 3, bits=4)
        rounded = Rounded(network.with_values(rng.integers(-32, 32, len(network.weights))), scale)
        rows = Rows(random_examples(rng, 200, INPUTS, task, bits=4), 4)
        scores = reference_of(rounded, task).scores(rows.examples(slice(200)).inputs)
        assert np.array_equal(Descent(rows, rng, scale=scale).logits(rounded.floats) / scale.step, scores)
