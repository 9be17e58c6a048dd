"""Random networks, models and rows, and a way to run the command line."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from pisigma.model import (
    Arithmetic,
    Bit,
    Category,
    Coded,
    DenseNetwork,
    Encoder,
    Flag,
    Gate,
    Model,
    Network,
    Number,
    One,
    Scaled,
    Target,
    Term,
    Threshold,
    Wire,
)
from pisigma.model.arithmetic import input_one, input_range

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


def random_dense(shape, seed=0):
    allowed = shape.weight_range
    return DenseNetwork(
        shape, np.random.default_rng(seed).integers(allowed.start, allowed.stop, shape.weight_dims)
    )


def random_network(shape, seed=0):
    return random_dense(shape, seed).sparse()


def random_sparse(seed, inputs=None, classes=None, arithmetic=None, input_bits=None, layered=False):
    """A network with every kind of feature, each output's own terms, shifts, and short and empty units.

    If it is `layered`, more gates read inputs' bits and earlier gates, and inputs may have any more bits.
    """
    rng = np.random.default_rng(seed)
    inputs, classes = (
        inputs or int(rng.integers(1, 9)),
        int(rng.choice([0, 2, 3, 5])) if classes is None else classes,
    )
    if arithmetic is None:
        unit_bits = int(rng.integers(2, 17))
        arithmetic = Arithmetic(
            weight_bits=int(rng.integers(2, 9)),
            feature_bits=int(rng.choice([1, 2, 5, 8, 8, 12, 16])),
            unit_shift=int(rng.integers(6)),
            unit_bits=unit_bits,
            product_shift=int(rng.integers(unit_bits)),
            product_bits=int(rng.integers(unit_bits, 17)),
            keeps_sign=classes == 2 and bool(rng.integers(2)),
        )
    bits = arithmetic.feature_bits
    if layered and bits > 1:
        input_bits = input_bits or int(rng.integers(bits, 17))
    input_bits = input_bits or (16 if bits == 8 and rng.random() < 0.5 else bits)
    bounds, allowed = input_range(input_bits), [weight for weight in arithmetic.weight_range if weight]
    own = [Flag(at) if at % 4 == 3 else Scaled(at, input_bits - bits) for at in range(inputs)]
    cuts = [bounds[0], bounds[-1], *rng.integers(bounds[0], bounds[-1] + 1, 6).tolist()]
    thresholds = {Threshold(int(rng.integers(inputs)), cut): None for cut in cuts if rng.random() < 0.5}
    choices = [*thresholds, *(each for each in own if isinstance(each, Flag))]
    choices += [Threshold(int(rng.integers(inputs)), cut) for cut in cuts]

    def gate():
        chosen = tuple(choices[at] for at in rng.integers(len(choices), size=rng.integers(1, 5)))
        cases = 1 << len(chosen)
        return Gate(chosen, int(1 << rng.integers(cases) if rng.random() < 0.7 else rng.integers(1 << cases)))

    features = One(), *own, *thresholds, *{gate(): None for _ in range(rng.choice([0, 3, 6]))}
    weighted = list(range(len(features)))
    if layered:
        features = with_layers(features, choices, inputs, input_bits, rng)
        weighted += [at for at in range(len(weighted), len(features)) if rng.random() < 0.4]

    def unit():
        share = rng.choice([0.15, 0.5, 0.9, 1])
        return {at: int(rng.choice(allowed)) for at in weighted if rng.random() < share}

    def term():
        return Term(tuple(unit() for _ in range(rng.integers(1, 4))), int(rng.choice([0, 0, 0, 1, 3, 6])))

    outputs = tuple(
        tuple(term() for _ in range(rng.integers(1, 4))) for _ in range(classes if classes > 2 else 1)
    )
    return Network(
        inputs=inputs,
        input_bits=input_bits,
        classes=classes,
        arithmetic=arithmetic,
        features=features,
        outputs=outputs,
    )


def with_layers(features, conditions, inputs, input_bits, rng):
    """The features, and then gates of any table. Many read the one just before, so some lie deep."""
    features = list(features)

    def bit():
        gates = [at for at, feature in enumerate(features) if isinstance(feature, Gate)]
        kind = rng.choice(["bit", "wire", "condition"], p=[0.45, 0.45, 0.1])
        if kind == "wire" and gates:
            return Wire(gates[-1] if rng.random() < 0.3 else int(rng.choice(gates)))
        if kind == "condition":
            return conditions[rng.integers(len(conditions))]
        return Bit(int(rng.integers(inputs)), int(rng.integers(input_bits)))

    for size in rng.choice([1, 2, 3, 4, 4, 4], rng.integers(8, 25)).tolist():
        features.append(Gate(tuple(bit() for _ in range(size)), int(rng.integers(1 << (1 << size)))))
    return tuple(features)


def gated_network(gates=12, inputs=6, classes=3, input_bits=8, share=0.3, seed=0):
    """Paths of decision trees over shared thresholds, in sparse terms of orders 1 and 2."""
    rng, top = np.random.default_rng(seed), 1 << input_bits - 2
    cuts = [Threshold(at % inputs, int(rng.integers(-top, top))) for at in range(3 * inputs)]
    features = [One(), *map(Scaled, range(inputs))]
    for size in rng.integers(2, 5, gates):
        bits = [cuts[at] for at in rng.choice(len(cuts), size, replace=False)]
        features.append(Gate.conjunction(bits, (rng.random(size) < 0.5).tolist()))

    def unit():
        weights = rng.choice([-8, -3, -1, 1, 2, 4], len(features)).tolist()
        return {at: weight for at, weight in enumerate(weights) if not at or rng.random() < share}

    outputs = tuple(
        (Term((unit(),)), Term((unit(), unit())))[: 1 + (output == 1)]
        for output in range(classes if classes > 2 else 1)
    )
    return Network(
        inputs=inputs,
        input_bits=input_bits,
        classes=classes,
        arithmetic=Arithmetic.standard(6, input_bits),
        features=tuple(features),
        outputs=outputs,
    )


def random_inputs(network, rows, seed=0):
    """For a network or a shape."""
    rng, flags = np.random.default_rng(seed), list(network.flags)
    inputs = rng.integers(network.input_range.start, network.input_range.stop, (rows, network.inputs))
    inputs[:, flags] = rng.integers(2, size=(rows, len(flags))) * input_one(network.input_bits)
    return inputs.astype(np.int16)


def plain_model(network):
    """A model whose columns x0, x1, ... go into the network as they are. A flag's column is `on` or `off`."""
    seen = network.input_range[0], network.input_range[-1]
    columns = tuple(
        Category(f"x{at}", ("on",), ("off",))
        if at in network.flags
        else Number(f"x{at}", 0.0, 1.0, 0.0, seen)
        for at in range(network.inputs)
    )
    classes = tuple(f"c{index:03}" for index in range(network.classes))
    return Model(Encoder(network.input_bits, columns), network, Target("class", classes))


def plain_columns(network, rows, seed=0):
    """Random values of `plain_model`'s columns."""
    return [
        Coded((values > 0).astype(np.int32), ("off", "on")) if at in network.flags else values.astype(float)
        for at, values in enumerate(random_inputs(network, rows, seed).T)
    ]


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
