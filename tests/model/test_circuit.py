"""The frozen core's plan: equal to the reference in every form, and no larger than it need be."""

import numpy as np
import pytest
from circuit_support import circuit_answers, gate_model, random_encoder
from msgspec.structs import replace
from running import random_inputs, random_sparse

from pisigma.hdl.lib.vectors import extreme_inputs, extreme_weights
from pisigma.model import Arithmetic, Encoder, Gate, Number, One, Scaled, Term, Threshold, decide
from pisigma.model.area import most_cells
from pisigma.model.circuit import FrozenForm, plan
from pisigma.model.circuit.circuit import control_cells
from pisigma.model.features import Bit
from pisigma.model.raw import RawPort


def check(network, form, sent, encoded):
    circuit, expected = plan(network, form), network.scores(encoded)
    scores, winners = circuit_answers(circuit, sent)
    if form.scores:
        assert np.array_equal(scores, np.sign(expected) if network.decides_by_signs else expected), network
    assert not network.classes or np.array_equal(winners, decide(expected)), network
    given_in = {bit: stage for cell, stage in circuit.staged for bit in cell.outputs}
    assert all(given_in.get(bit, 0) <= min(stages) for bit, stages in circuit.read_in.items())
    assert all(stage < max(circuit.stages, 1) for stage in given_in.values())


def some_form(network, seed, raw=None):
    stages = [None, None, None, 0, 1, 2, 9][seed % 7]
    return FrozenForm(
        raw, scores=seed % 2 == 0 or not network.classes, stages=stages, saves_luts=seed % 3 == 0
    )


@pytest.mark.parametrize("kind", ["any formats", "standard formats", "extreme weights", "two classes"])
def test_plans_equal_the_reference(kind):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        standard = Arithmetic.standard(int(rng.integers(2, 9)), int(rng.integers(1, 17)))
        network = random_sparse(
            seed + 100 * len(kind),
            classes=2 if kind == "two classes" else 12 if seed % 20 == 0 else None,
            arithmetic=standard if kind == "standard formats" else None,
        )
        if kind == "extreme weights":
            network = extreme_weights(network, seed)
        inputs = np.vstack([extreme_inputs(network, 300, seed), random_inputs(network, 300, seed)])
        check(network, some_form(network, seed), inputs, inputs)


def test_plans_of_layered_gates_equal_the_reference():
    for seed in range(60):
        model = gate_model(seed, classes=20 if seed % 30 == 1 else None)
        sent = np.random.default_rng(seed).integers(256, size=(1000, model.network.inputs))
        check(model.network, some_form(model.network, seed, RawPort(model.encoder)), sent, sent - 128)


def test_raw_columns_are_exact_for_any_gain_centre_and_range():
    for seed in range(90):
        network = gate_model(seed, 3).network if seed % 4 == 0 else random_sparse(seed, inputs=4)
        raw, inputs = RawPort(random_encoder(network, seed)), random_inputs(network, 500, seed)
        check(network, some_form(network, seed // 4, raw), *raw.near(inputs))


def reading(*features):
    """A network of two classes that answers with its last feature."""
    network = gate_model(0, 2).network
    return replace(network, inputs=1, features=(One(), *features), outputs=((Term(({len(features): 1},)),),))


def raw_form(centre, scale, top):
    return FrozenForm(
        RawPort(Encoder(8, (Number("x", centre, scale, 0.0, (0, top)),), (0, top))), scores=False
    )


@pytest.mark.parametrize(
    ("features", "form", "luts"),
    [
        ([Gate(tuple(Bit(0, place) for place in (0, 5, 6, 7)), 0x1234)], raw_form(128.0, 1.0, 255), 1),
        ([Gate(tuple(Bit(0, place) for place in (0, 5, 6, 7)), 0x1234)], raw_form(2048.0, 1 / 16, 4095), 1),
        ([Scaled(0, 6)], raw_form(2048.0, 1 / 16, 4095), 1),
        ([Threshold(0, 15)], raw_form(128.0, 1.0, 255), 1),
        ([Threshold(0, 17)], raw_form(128.0, 1.0, 255), 2),
        ([Threshold(0, 17)], raw_form(1000.25, 11 / 128, 4095), 4),
    ],
    ids=["bits", "top bits", "scaled", "coarse threshold", "fine threshold", "threshold with a gain"],
)
def test_a_raw_column_takes_only_its_comparators(features, form, luts):
    assert most_cells(reading(*features), form) <= control_cells(1, False) + luts


@pytest.mark.parametrize(("weights", "cells"), [((1,), 10), ((1, 2), 31), ((1, 2, 4), 45), ((1,) * 15, 252)])
def test_counting_votes_and_choosing_among_ten_classes_is_small(weights, cells):
    count = 10 * len(weights)
    network = replace(
        gate_model(0, 2).network,
        inputs=count,
        classes=10,
        features=(One(), *(Gate((Bit(place, 0),), 0b10) for place in range(count))),
        outputs=tuple(
            (Term((dict(enumerate(weights, first + 1)),)),) for first in range(0, count, len(weights))
        ),
    )
    assert most_cells(network, FrozenForm(scores=False, stages=0)) <= cells + 2
