"""The learner in a bitstream's gateware, on the virtual board, against its twin."""

from dataclasses import replace
from unittest import mock

import msgspec
import numpy as np
import pytest
from board_support import Wire, random_model, sparse_model
from learning_support import learner_on, random_controls, random_samples, state_of
from running import random_inputs

from pisigma.boards.driver import Driver
from pisigma.hdl.link.protocol import Space, TurnFlags
from pisigma.model import CheckError, InputError, Shape
from pisigma.model.learning import NO_BUDGET, Controls, learning_program, row_losses
from pisigma.model.program import Capacity, ImageFormat
from pisigma.sim.virtual import VirtualBoard
from pisigma.trainer.learning.defaults import blank
from pisigma.trainer.learning.islands import run_islands, run_until
from pisigma.trainer.learning.twin import Twin

SMALL = Capacity(steps=900, classes=5, terms=3, input_bits=16, gates=True)
SHAPE = Shape.create(3, 3, [2])
NETWORK = random_model(SHAPE).network
CONTROLS = Controls(seed=12345, crossover=3000, toll=0, margin=100, shift=5, window=20)


def small_board():
    """Three lanes leave gaps among the weights, and a small ring soon wraps."""
    return VirtualBoard.create(SMALL, lanes=3, ring_words=512)


def started(model, controls, samples, board=None, port=None):
    both = learner_on(board or small_board(), model, port), Twin(model.network)
    for learner in both:
        learner.start(controls, samples)
    return both


def test_one_board_equals_the_twin_over_random_models_and_controls():
    board, changed = small_board(), 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        model = sparse_model(seed) if seed % 8 else blank(sparse_model(seed))
        samples = random_samples(model.network, int(rng.integers(1, 14)), seed)
        chip, twin = started(model, random_controls(model.network, samples, rng), samples, board)
        run_until([chip, twin], 30)
        assert state_of(chip) == state_of(twin), seed
        chip.stop(twin.serving())
        assert chip.driver.holds(replace(model, network=twin.serving()))
        changed += twin.serving() != model.network
    assert changed > 20


def test_it_is_still_equal_after_ten_thousand_trials():
    samples = random_samples(NETWORK, 20)
    samples[:4, 0] = (samples[:4, 0] + 1) % 3
    chip, twin = started(random_model(SHAPE), CONTROLS, samples)
    run_until([chip, twin], 10_000)
    assert chip.status().trials == 10_000
    assert state_of(chip) == state_of(twin)


def test_new_rows_push_old_ones_out_and_refresh_the_losses():
    samples = random_samples(NETWORK, 400)
    chip, twin = started(random_model(SHAPE), CONTROLS, samples[:20])
    for step, end in enumerate(range(27, 300, 7), 1):
        run_until([chip, twin], 5 * step)
        for learner in chip, twin:
            learner.add_samples(samples[end - 7 : end])
        status, _ = run_until([chip, twin], 5 * step)
        best = learning_program(NETWORK).with_weights(chip.member(status.best))
        assert status.best_loss == row_losses(best, samples[end - 20 : end], CONTROLS).sum()


def test_rows_and_questions_can_arrive_while_it_learns():
    model, samples = random_model(SHAPE), random_samples(NETWORK, 150)
    chip, _ = started(model, CONTROLS, samples[:20])
    chip.allow(NO_BUDGET)
    for batch in np.split(samples[20:], 10):
        chip.add_samples(batch)
    assert chip.status().working
    assert len(chip.driver.predict(model, samples[:, 1:], any_weights=True)) == len(samples)
    (status,) = run_until([chip], 0)
    assert status.trials > 0
    best = learning_program(NETWORK).with_weights(chip.member(status.best))
    assert status.best_loss == row_losses(best, samples[-20:], CONTROLS).sum()


def test_answering_changes_nothing_that_is_learnt():
    model, inputs = random_model(SHAPE), random_inputs(SHAPE, 5)
    chip, twin = started(model, CONTROLS, random_samples(NETWORK, 20))
    served = [model.network.scores(inputs)]
    for trials in range(301):
        run_until([twin], trials)
        served.append(twin.serving().scores(inputs))
    chip.allow(300)
    answers = []
    while chip.status().working:
        answers.append(chip.driver.predict(model, inputs, scores=True, any_weights=True))
    assert len(np.unique(answers, axis=0)) > 3
    for answer in answers:
        assert (np.array(served) == answer).all(axis=2).any(axis=0).all()
    assert state_of(chip) == state_of(twin)


def test_it_rests_at_the_target_and_wakes_when_the_rows_change():
    model, samples = random_model(SHAPE), random_samples(NETWORK, 20)
    target = int(row_losses(model.network, samples, CONTROLS).sum()) // 2
    chip, twin = started(model, msgspec.structs.replace(CONTROLS, target=target), samples)
    first, _ = run_until([chip, twin], NO_BUDGET)
    assert first.best_loss <= target and state_of(chip) == state_of(twin)
    samples[:, 0] = (samples[:, 0] + 1) % 3
    chip.add_samples(samples)
    (second,) = run_until([chip], first.trials + 2000)
    assert second.trials > first.trials and second.best_loss <= target


def test_islands_of_boards_equal_islands_of_twins():
    model, samples = random_model(SHAPE), random_samples(NETWORK, 20)
    controls = [msgspec.structs.replace(CONTROLS, seed=seed) for seed in (11111, 987654321)]
    chips, twins = zip(*(started(model, each, samples) for each in controls), strict=True)
    run_islands(chips, 600)
    run_islands(twins, 600)
    assert list(map(state_of, chips)) == list(map(state_of, twins))
    alone = Twin(model.network)
    alone.start(controls[0], samples)
    run_until([alone], 600)
    assert state_of(alone) != state_of(twins[0])


def test_flashing_stops_it_and_the_flashed_model_stays():
    board, other = small_board(), random_model(Shape.create(5, 2, [1, 3]))
    chip, _ = started(random_model(SHAPE), CONTROLS, random_samples(NETWORK, 20), board)
    chip.allow(NO_BUDGET)
    board.run(20_000)
    Driver(board).flash(other)
    board.run(100_000)
    inputs = random_inputs(other.network, 5)
    assert np.array_equal(Driver(board).predict(other, inputs, scores=True), other.network.scores(inputs))
    with pytest.raises(CheckError, match="another model was flashed"):
        chip.status()


def test_a_cut_load_halts_it_and_is_refused_whenever_it_comes():
    board, model, inputs = small_board(), random_model(SHAPE), random_inputs(SHAPE, 5)
    driver = Driver(board)
    image = driver.image_of(sparse_model(1))
    records, (first, steps) = image.format.bursts(image.program)
    for seed in range(6):
        chip, _ = started(model, CONTROLS, random_samples(NETWORK, 20), board)
        chip.allow(NO_BUDGET)
        board.run(20_000 + 37 * seed)
        cut = [records, (first, [0] * len(steps))]
        with mock.patch.object(ImageFormat, "bursts", return_value=cut[seed % 2 :]):
            driver.load_spare(image)
        turn = driver.read(Space.TURN, 1)[0] & TurnFlags.TURN
        driver.write(Space.TURN, bytes([turn ^ TurnFlags.TURN]))
        assert driver.read(Space.TURN, 1)[0] == turn | TurnFlags.REFUSED
        answers = driver.predict(model, inputs, scores=True, any_weights=True)
        assert np.array_equal(answers, chip.serving().scores(inputs))


def test_from_scratch_is_refused_where_a_step_for_every_weight_does_not_fit():
    model = random_model(Shape.create(100, 5, [2]))
    with pytest.raises(InputError, match=r"from scratch every weight takes a step.* steps \(room for 900"):
        learner_on(small_board(), blank(model))


@pytest.mark.parametrize("direction", ["out", "back"])
def test_a_damaged_frame_neither_loses_nor_repeats_a_row(direction):
    model, samples, board = random_model(SHAPE), random_samples(NETWORK, 20), small_board()
    for position in range(60, 900, 23):
        wire = Wire(board, ("flip", direction, position), np.random.default_rng(position))
        chip, twin = started(model, CONTROLS, samples, board, wire)
        run_until([chip, twin], 8)
        assert state_of(chip) == state_of(twin), position


def test_too_many_rows_are_refused():
    chip = learner_on(small_board(), random_model(SHAPE))
    with pytest.raises(InputError, match="room for 112"):
        chip.start(msgspec.structs.replace(CONTROLS, window=113), random_samples(NETWORK, 113))
