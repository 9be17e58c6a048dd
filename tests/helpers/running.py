"""Random networks, models and rows, and a way to run the command line."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from pisigma.model import Encoder, Model, Network, Number, Target

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
PISIGMA = str(Path(sys.executable).with_name("pisigma"))


def pisigma(*arguments, status=0, timeout=600, **options):
    """Run the installed command, check its exit status, and give the finished process."""
    command = [PISIGMA, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def pisigma_json(*arguments, **options):
    return json.loads(pisigma(*arguments, "--json", **options).stdout)


def random_network(shape, seed=0):
    allowed = shape.weight_range
    return Network(
        shape, np.random.default_rng(seed).integers(allowed.start, allowed.stop, shape.weight_dims)
    )


def random_inputs(shape, rows, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.integers(shape.input_range.start, shape.input_range.stop, (rows, shape.inputs))
    inputs[:, list(shape.flags)] = rng.integers(2, size=(rows, len(shape.flags))) * shape.one
    return inputs.astype(np.int16)


def plain_model(network):
    """A model whose columns x0, x1, ... go into the network as they are."""
    shape = network.shape
    seen = shape.input_range[0], shape.input_range[-1]
    columns = tuple(Number(f"x{index}", 0.0, 1.0, 0.0, seen) for index in range(shape.inputs))
    classes = tuple(f"c{index:03}" for index in range(shape.classes))
    return Model(Encoder(shape.input_bits, columns), network, Target("class", classes))


def write_table(path, columns, labels=None):
    """Write [row, column] values as a CSV with the header x0, x1, ..., class."""
    header = [f"x{index}" for index in range(len(columns[0]))]
    rows = [[str(value) for value in row] for row in columns]
    if labels is not None:
        header, rows = (
            [*header, "class"],
            [[*row, str(label)] for row, label in zip(rows, labels, strict=True)],
        )
    path.write_text("".join(",".join(row) + "\n" for row in [header, *rows]))
    return path
