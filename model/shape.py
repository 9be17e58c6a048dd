"""The one description of a network's layout and number formats.

The reference, the kernels, the Verilog and the C export take every width and shift from here.
"""

from collections.abc import Iterable, Sequence
from typing import Self

from msgspec import Struct

from ..support import limits
from ..support.errors import InputError, require_between
from .task import Task, task_of

DSP_BITS = 16


def signed_range(bits: int) -> range:
    return range(-(1 << bits - 1), 1 << bits - 1)


def signed_bits(values: range) -> int:
    """The narrowest two's complement width that holds every one of `values`."""
    return max((value if value >= 0 else ~value).bit_length() for value in (values[0], values[-1])) + 1


def input_range(input_bits: int) -> range:
    """Inputs are signed, except that a single bit is 0 or 1."""
    return range(2) if input_bits == 1 else signed_range(input_bits)


def input_one(input_bits: int) -> int:
    """The power of two that a bias multiplies, and the value of a flag or link that is on."""
    return 1 << max(input_bits - 2, 0)


class Link(Struct, frozen=True, forbid_unknown_fields=True, order=True):
    """A functional link: an extra input that is `one` when `inputs[source] > threshold`, else 0."""

    source: int
    threshold: int


class Shape(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The layout and the number formats of a dense network.

    Each output is a sum of terms, and term `t` is a product of `orders[t]` summing units. A unit's weights
    multiply `(one, *inputs, *links)`. Its sum is shifted right by `unit_shift` and saturated to `unit_bits`.
    Each multiplication in a term is followed likewise by `product_shift` and `product_bits`. `classes` is 0
    for regression. `flags` lists the inputs that are only ever 0 or `one`.
    """

    inputs: int
    classes: int
    orders: tuple[int, ...]
    weight_bits: int
    input_bits: int
    unit_shift: int
    unit_bits: int
    product_shift: int
    product_bits: int
    links: tuple[Link, ...] = ()
    flags: tuple[int, ...] = ()

    @classmethod
    def create(
        cls,
        inputs: int,
        classes: int,
        orders: Sequence[int],
        *,
        weight_bits: int = 6,
        input_bits: int = 8,
        links: Iterable[Link] = (),
        flags: Iterable[int] = (),
    ) -> Self:
        """A shape with the standard shifts.

        They depend on the two widths alone, so a retrained network fits the core built for the old one.
        A full-scale weight times a typical input is the fixed point's 1.0, which leaves a unit or a
        product at least five bits of headroom in a DSP block's 16.
        """
        point = weight_bits - 1 + max(input_bits - 3, 0)
        unit_shift = max(point - (DSP_BITS - 6), 0)
        return cls(
            inputs=inputs,
            classes=classes,
            orders=tuple(orders),
            weight_bits=weight_bits,
            input_bits=input_bits,
            unit_shift=unit_shift,
            unit_bits=DSP_BITS,
            product_shift=point - unit_shift,
            product_bits=DSP_BITS,
            links=tuple(links),
            flags=tuple(flags),
        )

    def __post_init__(self) -> None:
        require_between("weight_bits", self.weight_bits, 2, 8)
        require_between("input_bits", self.input_bits, 1, 16)
        require_between("the number of inputs", self.inputs, 1, limits.MAX_INPUTS)
        require_between("the number of links", len(self.links), 0, limits.MAX_LINKS)
        if self.classes:
            require_between("the number of classes", self.classes, 2, limits.MAX_CLASSES)
        require_between("the number of terms", len(self.orders), 1, limits.MAX_TERMS)
        for order in self.orders:
            require_between("a term's order", order, 1, limits.MAX_ORDER)
        require_between("the number of weights", self.weights, 1, limits.MAX_WEIGHTS)
        require_between("unit_shift", self.unit_shift, 0, 15)
        require_between("product_shift", self.product_shift, 0, 15)
        require_between("unit_bits", self.unit_bits, 2, DSP_BITS)
        require_between("product_bits", self.product_bits, self.unit_bits, DSP_BITS)
        for link in self.links:
            require_between("a link's source", link.source, 0, self.inputs - 1)
            require_between("a link's threshold", link.threshold, self.input_range[0], self.input_range[-1])
        for flag in self.flags:
            require_between("a flag's input", flag, 0, self.inputs - 1)
        if self.sum_bits > limits.MAX_SUM_BITS:
            raise InputError(
                f"a sum of {self.fan_in:,} products needs {self.sum_bits} bits, and the limit is "
                f"{limits.MAX_SUM_BITS}; use fewer input bits or weight bits"
            )

    @property
    def task(self) -> Task:
        return task_of(self.classes)

    @property
    def outputs(self) -> int:
        """Scores for each row."""
        return self.task.outputs

    @property
    def units(self) -> int:
        """Summing units for each output."""
        return sum(self.orders)

    @property
    def fan_in(self) -> int:
        """Weights of one unit: the bias, then one for each input, then one for each link."""
        return 1 + self.inputs + len(self.links)

    @property
    def weight_dims(self) -> tuple[int, int, int]:
        return self.outputs, self.units, self.fan_in

    @property
    def weights(self) -> int:
        return self.outputs * self.units * self.fan_in

    @property
    def weight_bytes(self) -> int:
        return -(-self.weights * self.weight_bits // 8)

    @property
    def terms(self) -> list[range]:
        """The units of each term."""
        ends = [sum(self.orders[: term + 1]) for term in range(len(self.orders))]
        return [range(end - order, end) for end, order in zip(ends, self.orders, strict=True)]

    @property
    def keeps_sign(self) -> bool:
        """Two classes and one term: no shift takes a positive value to zero, so signs give the class."""
        return self.classes == 2 and len(self.orders) == 1

    @property
    def one(self) -> int:
        return input_one(self.input_bits)

    @property
    def input_range(self) -> range:
        return input_range(self.input_bits)

    @property
    def weight_range(self) -> range:
        return signed_range(self.weight_bits)

    @property
    def sum_range(self) -> range:
        """What a unit's sum, or any part of it, can reach with any inputs and any weights."""
        weights, inputs = self.weight_range, self.input_range
        corners = [w * x for w in (weights[0], weights[-1]) for x in (inputs[0], inputs[-1])]
        return range(min(corners) * self.fan_in, max(corners) * self.fan_in + 1)

    @property
    def sum_bits(self) -> int:
        return signed_bits(self.sum_range)

    @property
    def unit_range(self) -> range:
        return signed_range(self.unit_bits)

    @property
    def product_range(self) -> range:
        return signed_range(self.product_bits)

    @property
    def score_range(self) -> range:
        """What a score, or any part of it, can reach."""
        terms = [self.unit_range if order == 1 else self.product_range for order in self.orders]
        return range(sum(term[0] for term in terms), sum(term[-1] for term in terms) + 1)

    @property
    def score_bits(self) -> int:
        return signed_bits(self.score_range)
