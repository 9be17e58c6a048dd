"""Random shapes for the tests of the cores."""

from pisigma.model import Link, Shape
from pisigma.model.arithmetic import input_range


def random_shape(rng):
    """Half have the standard shifts and widths, and half have any."""

    def between(low, high):
        return int(rng.integers(low, high + 1))

    inputs, input_bits = between(1, 7), between(1, 16)
    bounds = input_range(input_bits)
    links = [
        Link(between(0, inputs - 1), between(bounds[0], bounds[-1]) >> between(0, 3))
        for _ in range(between(0, 3))
    ]
    layout = {
        "inputs": inputs,
        "classes": int(rng.choice([0, 2, 2, 3, 5])),
        "orders": tuple(between(1, 3) for _ in range(between(1, 3))),
        "weight_bits": between(2, 8),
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
