"""Layered gate networks and raw columns made at random, and a planned circuit's answers."""

import numpy as np

from pisigma.model import (
    Arithmetic,
    Encoder,
    Gate,
    Model,
    Network,
    Number,
    One,
    Scaled,
    Target,
    Term,
    Threshold,
)
from pisigma.model.circuit import FALSE, TRUE, Lut
from pisigma.model.features import Bit, Wire

WEIGHTS = (1,), (1, 2), (1, 2, 4), (1, 1, 1), (1, 1, 2, 2), (1, -1, 1, 2, 1, 1), (1,) * 7, (1,) * 15


def gate_model(seed, classes=None, weights=None):
    """Gates on bits, thresholds and earlier gates of 8-bit columns, and each score a small sum of them."""
    rng, inputs = np.random.default_rng(seed), 6
    classes = classes or int(rng.choice([2, 2, 3, 4, 7, 10]))
    weights = weights or WEIGHTS[rng.integers(len(WEIGHTS))]
    outputs = classes if classes > 2 else 1
    features = [One(), *(Scaled(place, 6) for place in range(inputs))]
    first = len(features)

    def bit():
        kind, place = rng.random(), int(rng.integers(inputs))
        if kind < 0.3 and len(features) > first:
            return Wire(int(rng.integers(first, len(features))))
        return (
            Threshold(place, int(rng.integers(-128, 128)))
            if kind < 0.4
            else Bit(place, int(rng.integers(4, 8)))
        )

    while len(features) < first + 2 * outputs * len(weights):
        count = int(rng.choice([2, 3, 4, 4, 4]))
        features.append(Gate(tuple(bit() for _ in range(count)), int(rng.integers(1 << (1 << count)))))
    has_bias, has_sums = classes == 2 or rng.random() < 0.3, rng.random() < 0.2

    def unit():
        read = rng.choice(range(1 if has_sums else first, len(features)), len(weights), replace=False)
        bias = -(sum(weights) // 2) + int(rng.integers(-1, 2))
        return dict(zip(read.tolist(), weights, strict=True)) | ({0: bias} if has_bias and bias else {})

    network = Network(
        inputs=inputs,
        input_bits=8,
        classes=classes,
        arithmetic=Arithmetic(
            weight_bits=6, feature_bits=2, unit_shift=0, unit_bits=16, product_shift=0, product_bits=16
        ),
        features=tuple(features),
        outputs=tuple((Term((unit(),)),) for _ in range(outputs)),
    )
    columns = tuple(Number(f"x{place}", 128.0, 1.0, 0.0, (0, 255)) for place in range(inputs))
    return Model(Encoder(8, columns, (0, 255)), network, Target("y", tuple(map(str, range(classes)))))


def random_encoder(network, seed):
    """Integer columns with any gains and centres, some as differences, beside one that is sent encoded."""
    rng, columns = np.random.default_rng(seed), []
    raw_range = [None, (0, 255), (0, 4095), (-128, 127), (-3, 900)][rng.integers(5)]
    for place in range(network.inputs):
        scale = float(rng.choice([1, 1, 3, 5, 11]) * 2.0 ** (network.input_bits - rng.integers(4, 12)))
        centre = float(rng.choice([0, 128, 64, rng.integers(-200, 800) / 4]))
        is_raw = place != 2
        minus = "x0" if place and is_raw and rng.random() < 0.25 else None
        columns.append(Number(f"x{place}", centre, scale, 0.0, (0, 100) if is_raw else None, minus=minus))
    return Encoder(network.input_bits, tuple(columns), raw_range)


def circuit_answers(circuit, sent):
    """The scores and the classes for [row, input] integers, one cell at a time."""
    zeros = np.zeros(len(sent), np.int64)
    values = {FALSE: zeros, TRUE: zeros + 1}
    values |= {bit: sent[:, index].astype(np.int64) >> at & 1 for bit, (index, at) in circuit.ports.items()}

    def number(bits):
        return sum((values[bit] << place for place, bit in enumerate(bits)), zeros)

    for cell in circuit.cells:
        if isinstance(cell, Lut):
            values[cell.output] = cell.table >> number(cell.inputs) & 1
        else:
            total = number(cell.left) + values[cell.enable] * (number(cell.right) + values[cell.carry])
            outputs = enumerate([*cell.sums, cell.carry_out])
            values |= {bit: (total >> place ^ bit) & 1 for place, bit in outputs if bit}
    scores = [number(score.bits) - (number(score.bits[-1:]) << len(score.bits)) for score in circuit.scores]
    return np.transpose(scores), number(circuit.winner)
