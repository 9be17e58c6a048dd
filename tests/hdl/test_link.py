"""The real driver against the real gateware, through its UART pins."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from board_support import PENDIGITS, Wire, random_model, random_shape
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from running import random_inputs

from pisigma.boards.channel import Request
from pisigma.boards.driver import Driver
from pisigma.hdl.link import protocol
from pisigma.hdl.link.protocol import Counters, Operation, Space, frame
from pisigma.model import CheckError, InputError, Link, Network, Shape, decide
from pisigma.sim.virtual import CAPACITY, VirtualBoard

SMALL = Shape.create(3, 3, [2])


@pytest.fixture(scope="module")
def library():
    return VirtualBoard.create().library


@pytest.fixture
def board(library):
    return VirtualBoard(library, 8)


def drain(board):
    sent = b""
    while not board.idle:
        sent += board.run(10_000)
    return sent


def assert_answers(driver, model, rows=20):
    inputs = random_inputs(model.shape, rows)
    scores = model.network.scores(inputs)
    assert np.array_equal(driver.predict(model, inputs, scores=True), scores)
    if model.shape.classes:
        assert np.array_equal(driver.predict(model, inputs), decide(scores))


@given(st.lists(st.sampled_from(b"\x7e\x7d\x5e\x5d\x0a\x00") | st.integers(0, 255), min_size=1).map(bytes))
def test_a_frame_has_one_end_and_reads_back(body):
    assert frame(body).index(protocol.END) == len(frame(body)) - 1
    assert protocol.unframe(frame(body)) == body


def test_the_bytes_of_the_documented_example(board):
    board.write(bytes.fromhex("01 10 01 00 00 05 e3 99 aa 7e"))
    assert drain(board) == bytes.fromhex("01 90 01 a9 09 c5 f8 7e")


def test_a_new_board_says_what_it_holds(board):
    driver = Driver(board)
    assert (driver.identity.name, driver.identity.capacity) == ("virtual", CAPACITY)
    assert driver.counters() == Counters(0, 0, 0)
    assert not driver.holds(random_model(SMALL))


def test_one_board_takes_any_shape_in_turn(board):
    driver, rng = Driver(board), np.random.default_rng(0)
    for seed in range(40):
        model = random_model(random_shape(rng, inputs=30, classes=12), seed)
        driver.flash(model)
        assert_answers(driver, model)
    assert driver.channel.repeats == 0


@pytest.mark.parametrize(
    "shape",
    [
        Shape.create(128, 32, [1]),
        Shape.create(128, 10, [6]),
        Shape.create(256, 0, [1], input_bits=16, weight_bits=8, links=[Link(i, i) for i in range(250)]),
        Shape.create(1, 256, [16]),
        Shape.create(124, 2, [4] * 64),
    ],
)
def test_shapes_at_the_edge_of_the_capacity(board, shape):
    driver, model = Driver(board), random_model(shape)
    driver.flash(model)
    assert_answers(driver, model, rows=4)


def test_lanes_change_no_answer():
    driver, rng = Driver(VirtualBoard.create(lanes=3)), np.random.default_rng(1)
    for seed in range(10):
        model = random_model(random_shape(rng), seed)
        driver.flash(model)
        assert_answers(driver, model)


def test_rows_of_framing_bytes_long_batches_and_no_rows(board):
    driver, model = Driver(board), random_model(Shape.create(1, 3, [2]))
    driver.flash(model)
    for inputs in np.resize([0x7E, 0x7D, -128, 127], (700, 1)), np.zeros((0, 1), int):
        assert np.array_equal(driver.predict(model, inputs, scores=True), model.network.scores(inputs))
    for inputs in np.full((1, 1), 128), np.zeros((1, 2), int), np.zeros((1, 1)):
        with pytest.raises(InputError):
            driver.predict(model, inputs)


def test_only_this_very_model_is_accepted(board):
    driver, model = Driver(board), random_model(SMALL)
    driver.flash(model)
    assert driver.holds(replace(model, target=structs.replace(model.target, offset=0)))
    weights = model.network.weights.copy()
    weights[-1, -1, -1] ^= 1
    first, *others = model.encoder.columns
    for other in [
        replace(model, network=Network(SMALL, weights)),
        replace(model, target=structs.replace(model.target, classes=("a", "b", "c"))),
        replace(
            model,
            encoder=structs.replace(model.encoder, columns=(structs.replace(first, scale=2.0), *others)),
        ),
    ]:
        with pytest.raises(CheckError, match="does not hold this model"):
            driver.predict(other, random_inputs(SMALL, 1))


def test_a_reset_during_a_batch_is_noticed(board, library):
    wire, model = Wire(board), random_model(SMALL)
    driver = Driver(wire)
    driver.flash(model)

    def reset(rows_done):
        wire.board = VirtualBoard(library, 8)

    with pytest.raises(CheckError, match="does not hold this model"):
        driver.predict(model, random_inputs(SMALL, 400), report=reset)


def test_a_model_that_does_not_fit_changes_nothing(board):
    driver, model = Driver(board), random_model(SMALL)
    driver.flash(model)
    with pytest.raises(InputError, match="300 inputs"):
        driver.flash(random_model(Shape.create(300, 2, [1])))
    assert_answers(driver, model)


def test_a_bad_read_back_stops_the_switch(board):
    class Forgetful(Driver):
        def write(self, space, data, offset=0):
            super().write(space, data[:-3] if space == Space.SPARE_IMAGE else data, offset)

    old = random_model(SMALL)
    Driver(board).flash(old)
    with pytest.raises(CheckError, match="read back"):
        Forgetful(board).flash(random_model(SMALL, 1))
    assert_answers(Driver(board), old)


def test_errors_are_counted_and_need_no_reset(board):
    good = frame(protocol.REQUEST_HEADER.pack(1, Operation.READ, 255, 0))
    for noise in good[1:], bytes(4) + good[-1:], frame(bytes(2_000)):
        board.write(noise)
        assert drain(board) == b""
    board.write(good * 3)
    assert drain(board).count(protocol.END) == protocol.SLOTS
    assert Driver(board).counters() == Counters(bad_bytes=0, damaged_frames=2, dropped_frames=2)


def test_no_sound_request_can_hang_the_board_or_touch_its_model(board):
    driver, model, rng = Driver(board), random_model(SMALL), np.random.default_rng(0)
    driver.flash(model)
    for code in set(range(256)) - {Operation.WRITE | Space.TURN}:
        board.write(frame(bytes([0, code, rng.integers(9)]) + rng.bytes(rng.integers(2, 9))))
        assert drain(board).count(protocol.END) == 1
    assert_answers(driver, model)


def test_a_reply_of_the_wrong_length_is_refused(board):
    with pytest.raises(CheckError, match="1 bytes where 2"):
        list(Driver(board).channel.exchange([Request(Operation.READ, 1, reply_bytes=2)]))


def test_another_protocol_version_is_refused(board, monkeypatch):
    monkeypatch.setattr(protocol, "VERSION", 2)
    with pytest.raises(CheckError, match="speaks protocol 1"):
        Driver(board)


def test_a_host_at_the_wrong_rate_is_told(library):
    with pytest.raises(CheckError, match="--baud"):
        Driver(VirtualBoard(library, 16))


def test_a_flash_cut_at_any_byte_leaves_the_old_model(board):
    old, new = random_model(SMALL), random_model(Shape.create(2, 2, [1, 2]), 1)
    Driver(board).flash(old)
    for position in itertools.count():
        wire, message = Wire(board, ("cut", "out", position)), ""
        try:
            Driver(wire).flash(new)
        except CheckError as error:
            message = str(error)
        arrived = [protocol.unframe(part + b"~") for part in wire.delivered.split(b"~")[:-1]]
        switched = any(body and body[1] == Operation.WRITE | Space.TURN for body in arrived)
        assert not (switched and "keeps its old model" in message)
        assert_answers(driver := Driver(board), new if switched else old, rows=2)
        if not message:
            break
        if switched:
            driver.flash(old)
    assert switched and position > 150


def test_a_thousand_faults_give_no_wrong_answer_and_no_half_model(board):
    rng, outcomes = np.random.default_rng(0), Counter()
    models = [random_model(random_shape(rng), seed) for seed in range(12)]
    Driver(board).flash(old := models[0])

    def session(wire, model):
        driver, inputs = Driver(wire), random_inputs(model.shape, 12, outcomes.total())
        driver.flash(model)
        assert np.array_equal(driver.predict(model, inputs, scores=True), model.network.scores(inputs))

    lengths = []
    for model in models:
        session(wire := Wire(board), old := model)
        lengths.append(wire.counts)

    while outcomes.total() < 1_000:
        index = rng.integers(len(models))
        new, kind, direction = (
            models[index],
            rng.choice(["flip", "drop", "noise", "cut"]),
            rng.choice(["out", "back"]),
        )
        wire = Wire(board, (kind, direction, rng.integers(lengths[index][direction])), rng)
        try:
            session(wire, new)
            old = new
        except CheckError:
            assert kind == "cut"
            driver = Driver(board)
            old = new if driver.holds(new) else old
            assert_answers(driver, old, rows=3)
        outcomes[kind] += wire.struck
    assert min(outcomes.values()) > 200


def test_flashing_is_quick_and_batches_fill_the_wire(board):
    """In bit times, so it holds at any rate."""
    model, inputs = random_model(PENDIGITS), random_inputs(PENDIGITS, 1_500)
    (driver := Driver(board)).flash(model)
    assert (flashed := board.cycles) / board.bit_cycles < 0.2 * 115_200
    driver.predict(model, inputs)
    assert inputs.size * 10 * board.bit_cycles > 0.8 * (board.cycles - flashed)
