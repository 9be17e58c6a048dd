"""The reference arithmetic and the input encoding, against values worked out by hand or in plain integers."""

import math

import numpy as np
import pytest
from msgspec.structs import replace
from running import random_inputs, random_network

from pisigma.model import Coded, InputError, Link, Network, Shape, decide
from pisigma.model.dense import expand
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.data.scaling import fit_encoder


def test_a_score_by_hand():
    shape = Shape.create(2, 0, (1, 2), links=[Link(1, 10)])
    network = Network(shape, np.array([[[1, 2, 0, 0], [0, 31, 0, -1], [-3, 0, 5, 0]]]))
    # 64 - 2 * 100 = -136, and (-3100 - 64) * (-192 + 55) >> 10 = 423. At the threshold the link is off.
    assert network.scores(np.array([[-100, 11], [-100, 10]])).tolist() == [[-136 + 423], [-136 + 429]]


def test_extremes_saturate_and_never_wrap():
    shape = Shape.create(100, 3, (1, 2, 3))
    network = Network(shape, np.full(shape.weight_dims, -32))
    scores = network.scores(np.array([[-128] * 100, [127] * 100]))
    assert scores[:, 0].tolist() == [3 * 32767, -32768 + 32767 - 32768]
    assert scores.max() == shape.score_range[-1]


def test_a_lone_two_class_term_has_the_sign_of_the_exact_product():
    shape = replace(Shape.create(3, 2, (7,), weight_bits=2), unit_shift=6, product_shift=12)
    for seed in range(20):
        network, inputs = random_network(shape, seed), random_inputs(shape, 200, seed) // 8
        sums = expand(shape, inputs).astype(int) @ network.weights[0].T
        assert np.sign(network.scores(inputs)[:, 0]).tolist() == [
            np.sign(math.prod(row)) for row in np.sign(sums)
        ]


def test_ties_go_to_the_lowest_class_and_zero_to_the_first():
    assert decide(np.array([[1, 5, 5], [2, 2, 2]])).tolist() == [1, 0]
    assert decide(np.array([[-1], [0], [1]])).tolist() == [0, 0, 1]


def test_a_sum_that_could_overflow_is_refused():
    with pytest.raises(InputError, match="33 bits"):
        Shape.create(600, 2, (1,), weight_bits=8, input_bits=16)


def encoded(values, input_bits=8):
    encoder = fit_encoder(Dataset(("x",), (values,)), input_bits)
    return encoder, encoder.encode([values])


def test_missing_values_take_the_median_or_no_category():
    inputs = encoded(np.array([1, 2, np.nan, 9, 2, 4, 1.5]))[1]
    assert inputs[2] == inputs[1]
    encoder, inputs = encoded(Coded(np.array([0, 1, -1]), ("red", "blue")))
    assert encoder.input_names == ["x=blue", "x=red"]
    assert inputs.tolist() == [[0, 64], [64, 0], [0, 0]]


@pytest.mark.parametrize("scale, offset", [(1, 0), (1e-12, 0), (1e12, 0), (0.01, 1.7e9)])
def test_outliers_and_units_leave_the_bulk_its_resolution(scale, offset):
    values = np.random.default_rng(0).standard_normal(2000)
    values[:30], values[30] = 1e6, np.inf
    inputs = encoded(values * scale + offset)[1][:, 0]
    assert (inputs[:31] == 127).all()
    assert 20 < inputs[31:].std() < 40 and np.corrcoef(inputs[31:], values[31:])[0, 1] > 0.999


def test_the_rare_values_of_a_sparse_column_stay_apart():
    values = np.zeros(5000)
    values[:12] = np.arange(1, 13)
    inputs = encoded(values)[1][:, 0]
    assert len(set(inputs[:6])) == 6 and inputs[-1] not in inputs[:12]


@pytest.mark.parametrize("input_bits", range(1, 17))
def test_integer_columns_encode_exactly_in_integers(input_bits):
    rng = np.random.default_rng(input_bits)
    for spread in (1, 3, 100, 2**20):
        values = rng.integers(7 * spread, 8 * spread + 1, 300)
        encoder, inputs = encoded(values.astype(float), input_bits)
        gain, offset, shift = encoder.columns[0].integer_form()
        assert encoder.columns[0].unsaturated(values).tolist() == [
            v * gain + offset >> shift for v in values.tolist()
        ]
        assert len(np.unique(inputs)) > 1
