"""Layered networks, whose gates read inputs' bits and other gates, in the flashable core and on boards."""

from dataclasses import replace

import numpy as np
import pytest
from board_support import running_board
from running import (
    gated_network,
    pisigma,
    plain_columns,
    plain_model,
    random_inputs,
    random_sparse,
    write_table,
)

from pisigma.boards.definitions import BOARDS
from pisigma.boards.driver import Driver
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.vectors import extreme_inputs
from pisigma.hdl.link.image import BoardImage
from pisigma.hdl.link.protocol import Identity
from pisigma.hdl.options import CoreOptions
from pisigma.model import (
    Arithmetic,
    Bit,
    Encoder,
    Gate,
    InputError,
    Model,
    Network,
    Number,
    One,
    Target,
    Term,
    Threshold,
    Wire,
)
from pisigma.sim.verify import verify, verify_assembly

# With these, a score is the plain sum of the weights of the gates that hold.
COUNTING = Arithmetic(
    weight_bits=8, feature_bits=2, unit_shift=0, unit_bits=16, product_shift=0, product_bits=16
)


def counting(gates, inputs, input_bits):
    """A regression in which any one wrong gate changes the score."""
    unit = {number: 1 + number % 127 for number in range(1, len(gates) + 1)}
    layout = {"inputs": inputs, "input_bits": input_bits, "classes": 0, "arithmetic": COUNTING}
    return Network(**layout, features=(One(), *gates), outputs=((Term((unit,)),),))


def chain(length, inputs=4):
    """Each gate reads the two before it, an input's bit, and a threshold that may never be passed."""
    rng, gates = np.random.default_rng(0), [Gate((Bit(0, 0),), 0b10), Gate((Bit(1, 7),), 0b01)]
    for number in range(3, length + 1):
        bit, cut = Bit(number % inputs, number % 7), Threshold(0, 127 if number % 3 else 0)
        gates.append(Gate((Wire(number - 1), Wire(number - 2), bit, cut), int(rng.integers(1 << 16))))
    return counting(gates, inputs, 8)


def check(model, options, columns):
    verdict, core = verify(model, columns, options, seconds=0.3), Assembly(model, options).core
    assert verdict.first_mismatch is None and verdict.reloaded
    assert (verdict.cycles_per_row, verdict.latency) == (core.cycles_per_row, core.latency)


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (chain(30), {"lanes": 8}),
        (random_sparse(0, layered=True), {"bus": "axi-lite"}),
        (random_sparse(1, layered=True), {"raw_inputs": True}),
        (random_sparse(2, layered=True), {"lanes": 3, "dsp": False}),
    ],
)
def test_the_verilog_equals_the_reference(network, options):
    check(plain_model(network), CoreOptions(**options), plain_columns(network, 12))


def test_every_bit_of_a_raw_input_is_scaled_and_saturated_as_in_software():
    columns = (
        Number("base", 2000.0, 13 / 32, 2000.0, (0, 4095)),
        Number("volts", 0.25, 40.0, 0.0, None),
        Number("near", 3.0, 24.0, 3.0, (0, 4095), minus="base"),
    )
    gates = [Gate((Bit(at, place),), 0b10) for at in range(3) for place in range(10)]
    model = Model(Encoder(10, columns), counting([*gates, *chain(9, 3).features[3:]], 3, 10), Target("y", ()))
    rng = np.random.default_rng(0)
    base = rng.integers(30, 4000, 30).astype(float)
    check(model, CoreOptions(raw_inputs=True), [base, rng.normal(0, 9, 30), base + rng.integers(-30, 30, 30)])


def test_a_core_with_layers_loads_a_model_of_conjunctions_but_not_the_reverse(tmp_path):
    flat, options = plain_model(gated_network(inputs=3)), CoreOptions(capacity="600")
    layered = plain_model(random_sparse(0, 3, 3, flat.network.arithmetic, 8, layered=True))
    (tmp_path / "core.v").write_text(Assembly(layered, options).verilog)
    design = Assembly(flat, options, options.layout(layered).capacity)
    verify_assembly(design, plain_columns(flat.network, 8), tmp_path / "core.v", load=True).require_match()
    with pytest.raises(InputError, match=r"layers of gates \(room for none; write a core for this model"):
        options.layout(layered, options.layout(flat).capacity)


def test_extreme_rows_turn_on_a_gate_that_few_rows_do():
    ands = [Gate(tuple(Bit(at, place) for place in range(3)), 0x80) for at in range(2)]
    network = counting([*ands, Gate((Wire(1), Wire(2), Bit(0, 3)), 0x08)], 2, 8)
    assert network.feature_values(extreme_inputs(network, 24))[:, -1].any()


def test_a_board_trades_steps_for_the_layers_that_its_model_needs():
    board, model = BOARDS["icebreaker"], plain_model(chain(100))
    assert board.capacities(False, 1, gated_network()) == board.capacities(False)
    capacity, _ = board.capacities(False, 1, model.network)
    identity = Identity(name="board", capacity=capacity, clock_hz=1)
    assert capacity.steps < board.capacity.steps and Identity.unpack(identity.pack()) == identity
    BoardImage(identity, model)
    with pytest.raises(InputError, match=r"layers of gates .* give this model to `build`"):
        BoardImage(replace(identity, capacity=board.capacity), model)
    with pytest.raises(InputError, match="too little RAM for this model's gates"):
        board.capacities(False, 1, chain(600))


@pytest.mark.thorough
def test_a_virtual_board_that_starts_with_layers_takes_other_models(tmp_path):
    plain_model(chain(600)).save(tmp_path / "model.json")
    with running_board(tmp_path / "model.json") as (_, port), Driver(port) as driver:
        for network in chain(600), gated_network(), *(random_sparse(seed, layered=True) for seed in range(9)):
            driver.flash(model := plain_model(network))
            inputs = random_inputs(network, 20)
            assert np.array_equal(driver.predict(model, inputs, scores=True), network.scores(inputs))


def test_like_refuses_a_layered_model(tmp_path):
    plain_model(network := chain(5)).save(tmp_path / "model.json")
    write_table(tmp_path / "rows.csv", random_inputs(network, 40), np.arange(40) / 3)
    done = pisigma("train", "rows.csv", "--like", "model.json", "-o", "new.json", cwd=tmp_path, status=2)
    assert "--like cannot retrain" in done.stderr
