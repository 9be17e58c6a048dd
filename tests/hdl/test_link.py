"""The real driver against the real gateware, through its UART pins."""

import itertools
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from board_support import PENDIGITS, Wire, random_model, sparse_model
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from running import DATA, plain_model, random_dense, random_inputs

from pisigma.boards.channel import Request
from pisigma.boards.definitions import BOARDS
from pisigma.boards.driver import Driver
from pisigma.hdl.link import protocol
from pisigma.hdl.link.protocol import Counters, Operation, Space, frame
from pisigma.model import CheckError, InputError, Link, Model, Shape, decide
from pisigma.sim.virtual import CAPACITY, VirtualBoard
from pisigma.trainer.tables import ReadOptions, read_for

SMALL = Shape.create(3, 3, [2])
RELEASED = DATA / "released"
# The identity of an iCEBreaker that release 76bb6cc built.
RELEASED_IDENTITY = bytes.fromhex(
    "01000001001bb7000100100e000080004000200008100808696365627265616b6572000000000000"
)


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
    inputs = random_inputs(model.network, rows)
    scores = model.network.scores(inputs)
    assert np.array_equal(driver.predict(model, inputs, scores=True), scores)
    if model.network.classes:
        assert np.array_equal(driver.predict(model, inputs), decide(scores))


@given(st.lists(st.sampled_from(b"\x7e\x7d\x5e\x5d\x0a\x00") | st.integers(0, 255), min_size=1).map(bytes))
def test_a_frame_has_one_end_and_reads_back(body):
    assert frame(body).index(protocol.END) == len(frame(body)) - 1
    assert protocol.unframe(frame(body)) == body


def test_the_bytes_of_the_documented_example(board):
    board.write(bytes.fromhex("01 10 01 00 00 05 e3 99 aa 7e"))
    assert drain(board) == bytes.fromhex("01 90 02 13 58 cc 61 7e")


def test_a_new_board_says_what_it_holds(board):
    driver = Driver(board)
    assert (driver.identity.name, driver.identity.capacity) == ("virtual", CAPACITY)
    assert driver.counters() == Counters(0, 0, 0)
    assert not driver.holds(random_model(SMALL))


def test_one_board_takes_any_model_in_turn(board):
    driver = Driver(board)
    for model in map(sparse_model, range(60)):
        driver.flash(model)
        assert_answers(driver, model)
    assert driver.channel.repeats == 0


def test_every_released_model_gives_its_recorded_scores(board):
    driver = Driver(board)
    runs, recorded = (json.loads((RELEASED / f"{name}.json").read_text()) for name in ("runs", "scores"))
    for name, scores in recorded.items():
        model = Model.load(RELEASED / f"{name}.json")
        table = RELEASED / runs[name.partition("-cut-in-")[0]]["table"]
        data = read_for(model, str(table), ReadOptions(), labelled=False).data
        inputs = model.encoder.encode(data.named(model.encoder.names))[: len(scores)]
        driver.flash(model)
        assert driver.predict(model, inputs, scores=True).tolist() == scores, name


def test_zeros_and_unread_columns_take_no_room(board):
    dense = random_dense(Shape.create(2_000, 10, [2]))
    dense.weights[..., np.arange(2_001) % 500 > 0] = 0
    driver, model = Driver(wire := Wire(board)), plain_model(dense.sparse())
    driver.flash(model)
    assert wire.counts["out"] < 500
    assert_answers(driver, model)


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


@pytest.mark.thorough
def test_lanes_change_no_answer():
    driver = Driver(VirtualBoard.create(lanes=3))
    for model in map(sparse_model, range(20)):
        driver.flash(model)
        assert_answers(driver, model)


def test_the_icestick_takes_a_model_that_fills_it():
    capacity = BOARDS["icestick"].capacity
    dense = random_dense(Shape.create(126, 12, [1]))
    dense.weights[dense.weights == 0] = 1
    driver, model = Driver(VirtualBoard.create(capacity, dsp=False)), plain_model(dense.sparse())
    program = driver.image_of(model).program
    assert (len(program.operands), program.steps) == (capacity.operands - 1, capacity.steps - 5)
    driver.flash(model)
    assert_answers(driver, model, rows=3)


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
    (changed := random_dense(SMALL)).weights[-1, -1, -1] ^= 1
    shifted = tuple((structs.replace(term, shift=1),) for (term,) in model.network.outputs)
    rounder = structs.replace(model.network.arithmetic, unit_shift=3)
    first, *others = model.encoder.columns
    for other in [
        replace(model, network=changed.sparse()),
        replace(model, network=structs.replace(model.network, outputs=shifted)),
        replace(model, network=structs.replace(model.network, arithmetic=rounder)),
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
    for shape, message in [
        (Shape.create(600, 2, [1]), "operands"),
        (Shape.create(509, 2, [8], input_bits=16), "509 inputs of 16 bits"),
    ]:
        with pytest.raises(InputError, match=message):
            driver.flash(random_model(shape))
        assert not driver.holds(random_model(shape))
    assert_answers(driver, model)


class Tampered(Wire):
    """Each request goes as the sound frames of the bodies that `change` gives for it."""

    def __init__(self, board, change):
        super().__init__(board)
        self.change = change

    def write(self, data):
        for body in self.change(protocol.unframe(data.removeprefix(protocol.ABORT))):
            super().write(frame(body))


def is_load(body):
    return body[1] & 0xF0 == Operation.LOAD


@pytest.mark.parametrize(
    "spoil",
    [
        lambda body: body[:-1] + bytes([body[-1] ^ 1]),
        lambda body: body[:2] + bytes([body[2] - 1]) + body[3:],
        lambda body: body[:3] + bytes([body[3] + 1]) + body[4:],
    ],
    ids=["damaged", "cut", "moved"],
)
def test_an_image_that_fails_the_check_is_refused(board, spoil):
    old, new = random_model(SMALL), random_model(SMALL, 1)
    Driver(board).flash(old)
    wire = Tampered(board, lambda body: [spoil(body) if body[1] == Operation.LOAD | 1 else body])
    with pytest.raises(CheckError, match="refused the model"):
        Driver(wire).flash(new)
    assert_answers(driver := Driver(board), old)
    driver.flash(new)
    assert_answers(driver, new)


def test_a_long_image_arrives_though_requests_are_lost_and_doubled(board):
    rng, model = np.random.default_rng(0), random_model(Shape.create(60, 10, [4]))
    wire = Tampered(board, lambda body: [body] * (rng.choice([0, 1, 1, 2]) if is_load(body) else 1))
    for _ in range(3):
        (driver := Driver(wire)).flash(model)
        assert driver.channel.repeats
        assert_answers(driver, model, rows=2)


def test_a_reset_during_a_flash_leaves_no_model_under_another_s_name(library):
    model = random_model(SMALL)
    for requests in itertools.count(1):
        sent = itertools.count()

        def reset(body, requests=requests, sent=sent):
            if next(sent) == requests:
                drain(wire.board)
                wire.board = VirtualBoard(library, 8)
            return [body]

        driver = Driver(wire := Tampered(VirtualBoard(library, 8), reset))
        try:
            driver.flash(model)
        except CheckError:
            assert not driver.holds(model)
            continue
        if next(sent) <= requests:
            break
        assert_answers(driver, model, rows=2)
    assert requests > 5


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


def test_a_board_with_the_released_bitstream_is_told_to_rebuild():
    class Released:
        name, baudrate, close = "old", 115_200, lambda self: None

        def write(self, data):
            tag, code, count, *_ = protocol.unframe(data.removeprefix(protocol.ABORT))
            assert code == 0x10
            self.reply = frame(bytes([tag, 0x90]) + RELEASED_IDENTITY.ljust(count, b"\0")[:count])

        def read_until(self, expected, size):
            return self.reply

    with pytest.raises(CheckError, match=r"speaks protocol 1.*Rebuild its bitstream"):
        Driver(Released())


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
    models = [sparse_model(seed, inputs=1 + seed % 4) for seed in range(12)]
    Driver(board).flash(old := models[0])

    def session(wire, model):
        driver, inputs = Driver(wire), random_inputs(model.network, 12, outcomes.total())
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
