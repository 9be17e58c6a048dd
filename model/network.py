"""The reference arithmetic. Kernels, Verilog and C must equal it bit for bit."""

from dataclasses import dataclass

import numpy as np

from ..support.errors import InputError
from .shape import Shape


def narrow(values: np.ndarray, shift: int, bounds: range, keeps_sign: bool) -> np.ndarray:
    """Shift right, rounding down, and saturate. With `keeps_sign`, a positive value stays at least 1."""
    shifted = values >> shift
    if keeps_sign:
        shifted = np.where((values > 0) & (shifted == 0), 1, shifted)
    return np.clip(shifted, bounds[0], bounds[-1])


def expand(shape: Shape, inputs: np.ndarray) -> np.ndarray:
    """What the weights multiply, as [row, fan_in]: the bias constant, the inputs and the links."""
    expanded = np.empty((len(inputs), shape.fan_in), np.int16, order="F")
    expanded[:, 0] = shape.one
    expanded[:, 1 : 1 + shape.inputs] = inputs
    for column, link in enumerate(shape.links, 1 + shape.inputs):
        expanded[:, column] = (inputs[:, link.source] > link.threshold) * np.int16(shape.one)
    return expanded


@dataclass(frozen=True, eq=False)
class Network:
    """A shape and its integer weights, as [output, unit, fan_in]."""

    shape: Shape
    weights: np.ndarray

    def __post_init__(self) -> None:
        weights, allowed = np.asarray(self.weights), self.shape.weight_range
        if weights.shape != self.shape.weight_dims:
            raise InputError(f"the weights have shape {weights.shape}, not {self.shape.weight_dims}")
        outside = (weights < allowed[0]) | (weights > allowed[-1]) | (weights != weights // 1)
        if outside.any():
            raise InputError(
                f"weight {weights[outside][0]} is out of range: "
                f"{self.shape.weight_bits} bits hold the integers {allowed[0]} to {allowed[-1]}"
            )
        object.__setattr__(self, "weights", weights.astype(np.int8, order="C"))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Network)
            and self.shape == other.shape
            and np.array_equal(self.weights, other.weights)
        )

    @property
    def nonzero_weights(self) -> int:
        return int(np.count_nonzero(self.weights))

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """[row, output] scores of [row, input] encoded inputs."""
        shape = self.shape
        expanded = expand(shape, inputs).astype(np.int64, order="C")
        scores = np.zeros((len(inputs), shape.outputs), np.int64)
        for term in shape.terms:
            sums = [expanded @ self.weights[:, unit].T.astype(np.int64) for unit in term]
            product, *factors = [
                narrow(s, shape.unit_shift, shape.unit_range, shape.keeps_sign) for s in sums
            ]
            for factor in factors:
                product = narrow(product * factor, shape.product_shift, shape.product_range, shape.keeps_sign)
            scores += product
        return scores
