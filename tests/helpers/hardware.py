"""Random shapes for the tests of the cores."""

from pisigma.hdl import Capacity
from pisigma.model import Link, Shape
from pisigma.model.arithmetic import input_range

SMALL = Capacity(inputs=7, weights=500, classes=5, order=3, terms=3, links=3, input_bits=16)


def random_shape(rng, capacity=SMALL):
    """Half have the standard shifts and widths, and half have any."""

    def between(low, high):
        return int(rng.integers(low, high + 1))

    inputs, input_bits = between(1, capacity.inputs), between(1, capacity.input_bits)
    bounds = input_range(input_bits)
    links = [
        Link(between(0, inputs - 1), between(bounds[0], bounds[-1]) >> between(0, 3))
        for _ in range(between(0, capacity.links))
    ]
    layout = {
        "inputs": inputs,
        "classes": int(rng.choice([0, 2, 2, 3, capacity.classes])),
        "orders": tuple(between(1, capacity.order) for _ in range(between(1, capacity.terms))),
        "weight_bits": between(2, capacity.weight_bits),
        "input_bits": input_bits,
        "links": tuple(links),
    }
    if rng.random() < 0.5:
        return Shape.create(**layout)
    unit_bits = between(2, 16)
    return Shape(
        **layout,
        unit_shift=between(0, min(input_bits + 3, 15)),
        unit_bits=unit_bits,
        product_shift=between(0, unit_bits - 1),
        product_bits=between(unit_bits, 16),
    )
