"""Samples, controls and boards for the tests of the learner."""

import numpy as np
from running import random_inputs

from pisigma.boards.driver import Driver
from pisigma.boards.learning import BoardLearner
from pisigma.model import decide
from pisigma.model.learning import MEMBERS, Controls, learning_program
from pisigma.sim.virtual import VirtualBoard


def random_samples(network, rows, seed=0):
    """Labelled by this network with other weights, so that there is something to learn."""
    inputs, program, allowed = (
        random_inputs(network, rows, seed),
        learning_program(network),
        network.arithmetic.weight_range,
    )
    weights = np.random.default_rng(1000).integers(allowed.start, allowed.stop, len(program.weighted))
    scores = program.with_weights(weights).scores(inputs)
    labels = decide(scores) if network.classes else scores[:, 0].clip(-(2**15), 2**15 - 1)
    return np.column_stack([labels, inputs]).astype(np.int16)


def random_controls(network, samples, rng):
    spread = int(np.abs(network.scores(samples[:, 1:])).mean())
    flags = ("count_errors", "random_base", "copy_base", "random_start")
    return Controls(
        seed=int(rng.integers(2**31)),
        crossover=min(int(rng.integers(2**15, 2**18)) // len(learning_program(network).weighted), 2**16 - 1),
        toll=int(rng.choice([0, 0, 1, 20])),
        margin=int(rng.choice([0, 1, 100, 255])),
        shift=max(spread.bit_length() - int(rng.integers(4, 9)), 0),
        window=len(samples),
        **{flag: bool(rng.random() < (0.2 if flag == "count_errors" else 0.5)) for flag in flags},
    )


def learner_on(board: VirtualBoard, model, port=None):
    return BoardLearner(Driver(port or board), model, wait=lambda: board.run(100_000))


def state_of(learner):
    status = learner.status()
    population = [learner.member(index).tolist() for index in range(MEMBERS)]
    return status.trials, status.best, status.best_loss, population, learner.serving()
