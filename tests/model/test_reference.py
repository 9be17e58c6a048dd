"""The reference arithmetic and the input encoding, against values worked out by hand or in plain integers."""

import functools
import math
from fractions import Fraction

import numpy as np
import pytest
from msgspec.structs import replace
from running import random_inputs, random_network, random_sparse

from pisigma.model import (
    Arithmetic,
    Bit,
    Coded,
    DenseNetwork,
    Flag,
    Gate,
    InputError,
    Link,
    One,
    Scaled,
    Shape,
    Term,
    Threshold,
    Wire,
    decide,
)
from pisigma.model.dense import expand
from pisigma.model.program import Program
from pisigma.model.summary import feature_counts
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.data.scaling import fit_encoder


def test_a_score_by_hand():
    shape = Shape.create(2, 0, (1, 2), links=[Link(1, 10)])
    network = DenseNetwork(shape, np.array([[[1, 2, 0, 0], [0, 31, 0, -1], [-3, 0, 5, 0]]])).sparse()
    # 64 - 2 * 100 = -136, and (-3100 - 64) * (-192 + 55) >> 10 = 423. At the threshold the link is off.
    assert network.scores(np.array([[-100, 11], [-100, 10]])).tolist() == [[-136 + 423], [-136 + 429]]


def plain_scores(network, row):
    """The rules of docs/formats.md, in Python's unbounded numbers."""
    form = network.arithmetic
    one = 2 ** max(form.feature_bits - 2, 0)

    @functools.cache
    def value(feature):
        match feature:
            case Scaled(input=at, shift=shift):
                return row[at] // 2**shift
            case Flag(input=at):
                return one * bool(row[at])
            case Threshold(input=at, above=above):
                return one * (row[at] > above)
            case Bit(input=at, place=place):
                return row[at] // 2**place % 2
            case Wire(feature=number):
                return value(network.features[number])
            case Gate(bits=bits, table=table):
                return one * (table >> sum(2**place for place, bit in enumerate(bits) if value(bit)) & 1)
        return one

    def narrowed(exact, shift, bits):
        shifted = max(exact // 2**shift, 1) if form.keeps_sign and exact > 0 else exact // 2**shift
        return min(max(shifted, -(2 ** (bits - 1))), 2 ** (bits - 1) - 1)

    def term_value(term):
        sums = [sum(w * value(network.features[at]) for at, w in unit.items()) for unit in term.units]
        product, *others = (narrowed(exact, form.unit_shift, form.unit_bits) for exact in sums)
        for other in others:
            product = narrowed(product * other, form.product_shift, form.product_bits)
        return Fraction(product, 2**term.shift)

    return [math.floor(sum(map(term_value, terms))) for terms in network.outputs]


def test_the_reference_equals_plain_integers():
    for seed in range(200):
        network = random_sparse(seed, layered=seed % 4 == 3)
        inputs = random_inputs(network, 12, seed)
        numbers = [at for at in range(network.inputs) if at not in network.flags]
        inputs[0, numbers], inputs[1, numbers] = network.input_range[0], network.input_range[-1]
        assert network.scores(inputs).tolist() == [plain_scores(network, row) for row in inputs.tolist()]


def test_other_forms_of_a_network_give_its_scores():
    for seed in range(60):
        network = random_sparse(seed, layered=seed % 4 == 3)
        inputs, program = random_inputs(network, 30, seed), Program(network)
        scores, read = network.scores(inputs), network.read_inputs or [0]
        assert np.array_equal(network.on_inputs(read).scores(inputs[:, read]), scores)
        lean = network.without_idle_parts()
        for other in lean, program.with_weights([step.weight for step in program.weighted]):
            assert np.array_equal(other.scores(inputs), scores)
        assert all(at in lean.needed_features for at, f in enumerate(lean.features) if isinstance(f, Gate))


def test_a_gate_has_a_name_and_a_column_of_the_dense_weights():
    bits = Threshold(0, 5), Flag(1)
    gates = Gate.conjunction(bits, [False, True]), Gate(bits, 0b0110)
    assert [gate.name(["a", "b"]) for gate in gates] == [
        "a <= 5 and b",
        "(a > 5 and not b) or (a <= 5 and b)",
    ]
    plain = random_network(Shape.create(2, 0, (1,), flags=[1]))
    features = *plain.features, *gates, bits[0]
    network = replace(plain, features=features, outputs=((Term(({3: 7, 4: -2, 5: 1},)),),))
    assert network.weights.tolist() == [[[0, 0, 0, 1, 7, -2]]]
    inputs, again = random_inputs(network, 30), DenseNetwork(network.shape, network.weights).sparse()
    assert np.array_equal(again.scores(inputs), network.scores(inputs))


def test_the_dense_view_of_layered_gates_takes_low_bits_for_zeros():
    plain = random_sparse(0, inputs=2, classes=0, arithmetic=Arithmetic.standard(6, 2), input_bits=8)
    first, second = Gate((Bit(0, 7), Bit(1, 6), Bit(1, 2)), 0x96), Gate((Wire(1), Bit(0, 6)), 0b0110)
    features = One(), first, Threshold(1, 63), second
    network = replace(plain, features=features, outputs=((Term(({2: 3, 3: -5},)),),))
    inputs, dense = random_inputs(network, 40) >> 6, DenseNetwork(network.shape, network.weights).sparse()
    assert np.array_equal(dense.scores(inputs), network.scores(inputs << 6))
    assert feature_counts(network) == {"gate": 2, "threshold": 1}


def test_extremes_saturate_and_never_wrap():
    shape = Shape.create(100, 3, (1, 2, 3))
    network = DenseNetwork(shape, np.full(shape.weight_dims, -32)).sparse()
    scores = network.scores(np.array([[-128] * 100, [127] * 100]))
    assert scores[:, 0].tolist() == [3 * 32767, -32768 + 32767 - 32768]
    assert int(scores.max()) in network.score_range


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
