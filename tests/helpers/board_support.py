"""Models of many shapes, a wire that goes wrong on purpose, and a running `pisigma board`."""

import subprocess
from contextlib import contextmanager

from running import PISIGMA, plain_model, random_network, random_sparse

from pisigma.model import Shape

PENDIGITS = Shape.create(16, 10, [2])


def random_model(shape, seed=0):
    return plain_model(random_network(shape, seed))


def sparse_model(seed, **options):
    return plain_model(random_sparse(seed, **options))


class Wire:
    """Stands between a driver and a board, and counts the bytes each way.

    `fault` is `(kind, direction, position)`: that byte is flipped, dropped, preceded by noise, or the first
    that a cut wire loses.
    """

    def __init__(self, board, fault=None, rng=None):
        self.board, self.fault, self.rng = board, fault, rng
        self.name, self.baudrate, self.close = board.name, board.baudrate, board.close
        self.counts = {"out": 0, "back": 0}
        self.struck, self.delivered = False, b""

    def write(self, data):
        self.delivered += (data := self._carry(data, "out"))
        self.board.write(data)

    def read_until(self, expected, size):
        return self._carry(self.board.read_until(expected, size), "back")

    def _carry(self, data, direction):
        kind, where, position = self.fault or (None, None, -1)
        at = position - self.counts[direction]
        self.counts[direction] += len(data)
        if self.struck and kind == "cut":
            return b""
        if where != direction or not 0 <= at < len(data):
            return data
        self.struck = True
        match kind:
            case "flip":
                return data[:at] + bytes([data[at] ^ 1 << self.rng.integers(8)]) + data[at + 1 :]
            case "drop":
                return data[:at] + data[at + 1 :]
            case "noise":
                return data[:at] + self.rng.bytes(self.rng.integers(1, 300)) + data[at:]
        return data[:at]


@contextmanager
def running_board(*arguments):
    """The process and its port."""
    command = [PISIGMA, "board", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = process.stdout.readline().strip()
            assert port, process.stderr.read()
            yield process, port
        finally:
            process.kill()
