"""The synthetic tables of the studies."""

import itertools
from typing import NamedTuple

import numpy as np

from ..model import Coded
from ..support.seeds import stream
from ..trainer.data.dataset import Dataset

# The values that each of a MONK robot's six attributes can take.
_MONK_VALUES = 3, 3, 2, 3, 4, 2
# Training rows, and those of them that have the wrong label, in the original problems.
MONK_SIZES = {1: (124, 0), 2: (169, 0), 3: (122, 6)}
GAUSSIAN_TEST_ROWS = 32_000
BAYES_CENTRE = -2 / 3, 0.0
BAYES_RADIUS = float(np.sqrt(16 / 9 + 8 / 3 * np.log(4)))

_DIGITS = """
..####.. ....#... ..####.. ..####.. .....#.. .######. ..####.. .######. ..####.. ..####..
.#....#. ..###... .#....#. .#....#. ....##.. .#...... .#....#. ......#. .#....#. .#....#.
.#....#. ....#... ......#. ......#. ...#.#.. .#...... .#...... .....#.. .#....#. .#....#.
.#....#. ....#... .....#.. ...###.. ..#..#.. .#####.. .#####.. ....#... ..####.. .#....#.
.#....#. ....#... ...##... ......#. .#...#.. ......#. .#....#. ....#... .#....#. ..#####.
.#....#. ....#... ..#..... ......#. .######. ......#. .#....#. ...#.... .#....#. ......#.
.#....#. ....#... .#...... .#....#. .....#.. .#....#. .#....#. ...#.... .#....#. .#....#.
..####.. ....#... .######. ..####.. .....#.. ..####.. ..####.. ...#.... ..####.. ..####..
"""
# How far to the right each row of an italic digit lies.
_SLANT = 1, 1, 0, 0, 0, 0, -1, -1


class TrainTest(NamedTuple):
    """A table, split into rows to train on and rows to test on."""

    training: Dataset
    test: Dataset


def table(values: np.ndarray, labels: np.ndarray, categorical: bool = False) -> Dataset:
    """From [row, column] numbers, or codes from 0, and class numbers."""

    def coded(codes: np.ndarray, first: int) -> Coded:
        return Coded(codes.astype(np.int32), tuple(str(first + code) for code in range(int(codes.max()) + 1)))

    columns = tuple(coded(column, 1) if categorical else column.astype(np.float64) for column in values.T)
    return Dataset(
        tuple(f"x{index + 1}" for index in range(len(columns))), columns, "class", coded(labels, 0)
    )


def parity(bits: int) -> Dataset:
    patterns = np.array(list(itertools.product((0, 1), repeat=bits)))
    return table(patterns, patterns.sum(axis=1) % 2)


def monk(problem: int, seed: int) -> TrainTest:
    """All 432 robots to test on, and a random draw of them to train on."""
    robots = np.array(list(itertools.product(*map(range, _MONK_VALUES))))
    a1, a2, _, a4, a5, _ = robots.T + 1
    labels = {
        1: (a1 == a2) | (a5 == 1),
        2: (robots == 0).sum(axis=1) == 2,
        3: ((a5 == 3) & (a4 == 1)) | ((a5 != 4) & (a2 != 3)),
    }[problem]
    count, wrong = MONK_SIZES[problem]
    rows = stream(seed, "monk", problem).permutation(len(robots))[:count]
    training = table(robots[rows], labels[rows] ^ (np.arange(count) < wrong), categorical=True)
    return TrainTest(training, table(robots, labels, categorical=True))


def bitmaps() -> tuple[np.ndarray, np.ndarray]:
    """The upright digits and the italic ones, each as [digit, row, column] bits."""
    upright = (
        np.array([list(map(list, line.split())) for line in _DIGITS.strip().splitlines()]) == "#"
    ).swapaxes(0, 1)
    italic = np.stack([np.roll(upright[:, row], shift, axis=1) for row, shift in enumerate(_SLANT)], axis=1)
    return upright, italic


def numfont() -> TrainTest:
    return TrainTest(*(table(digits.reshape(10, -1), np.arange(10)) for digits in bitmaps()))


def two_gaussians(seed: int, training_rows: int = 8_000) -> TrainTest:
    """Class 0 is N((0, 0), I), and class 1 is N((2, 0), 4I). They are equally many."""

    def draw(purpose: str, rows: int) -> Dataset:
        labels = np.arange(rows) % 2
        points = stream(seed, purpose).normal(size=(rows, 2)) * (1 + labels[:, None])
        points[:, 0] += 2 * labels
        return table(points, labels)

    return TrainTest(draw("training points", training_rows), draw("test points", GAUSSIAN_TEST_ROWS))


def bayes_rule(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points - BAYES_CENTRE, axis=1) > BAYES_RADIUS


def as_numbers(data: Dataset) -> np.ndarray:
    """[row, input] floats for the software baselines. A category is one-hot."""
    return np.column_stack(
        [
            np.eye(len(column.levels))[column.codes] if isinstance(column, Coded) else column
            for column in data.columns
        ]
    )
